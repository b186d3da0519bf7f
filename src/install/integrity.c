#include "install/integrity.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/json.h"
#include "base/map.h"
#include "env/inventory.h"

const char *conda_record_path(const Workspace *workspace, const Package *package)
{
    return text_format(workspace->ctx->arena, "%s/conda-meta/%s-%s-%s.json", workspace->env,
                       package->name, package->version, package->build);
}

/* Returns the file that caches the hashes of a package's intact files. That spares hashing them
 * for each environment, and supplies the hashes that some wheels' RECORDs lack. Returns NULL for a
 * package whose contents no hash fixes. */
static const char *hash_cache_path(const Workspace *workspace, const Package *package,
                                   const char *dist_info)
{
    Arena *arena = workspace->ctx->arena;
    const char *cache = host_cache_directory(workspace->ctx),
               *tags = dist_info ? file_read(arena, path_join(arena, dist_info, "WHEEL")) : NULL;
    if (!cache || !package->hashes.count)
        return NULL;
    const char *identity =
        text_format(arena, "%s %s %s", strings_join(arena, package->hashes, " "), text_or(tags, ""),
                    path_name(path_directory(arena, env_site_packages(arena, workspace->env))));
    return text_format(arena, "%s/files/%s-%.20s", cache, package->name,
                       digest_text(arena, identity));
}

/* Returns false if there is no such cache. */
static bool hash_cache_apply(const Workspace *workspace, const char *path, const Package *package,
                             FileRecords records, bool rehashes_all)
{
    Arena *arena = workspace->ctx->arena;
    FileRecords cached;
    Map by_path = {0};
    if (!path || !file_records_load(arena, path, &cached))
        return false;
    array_each (known, cached)
        *map_slot(arena, &by_path, known->path) = known;
    array_each (record, records) {
        const FileRecord *known = map_get(&by_path, record->path);
        /* What an installer writes for one environment has no hash to carry over. */
        bool is_generated =
            package->provider == PROVIDER_CONDA ||
            patterns_match(STRINGS("RECORD", "direct_url.json"), path_name(record->path));
        if (!known || known->is_link != record->is_link || (!record->sha256 && is_generated))
            continue;
        record->other_sha256 = record->sha256;
        record->sha256 = known->sha256;
        record->state = rehashes_all ? (FileState){0} : known->state;
        record->state.links = 0; /* it has just gained one, whatever their number is now */
    }
    return true;
}

typedef struct {
    const Package *package;
    const char *cache;
    size_t first, count; /* of its records */
    bool is_cached;
} PackageFiles;

typedef struct {
    ARRAY(PackageFiles) packages;
    FileRecords records;
} Listing;

static FileRecords records_of(const Listing *listing, const PackageFiles *listed)
{
    return (FileRecords){listing->records.items + listed->first, listed->count};
}

/* With `is_fresh`, the packages have just been unpacked from archives whose hashes were checked. */
static Listing listing_check(const Workspace *workspace, Packages packages, bool is_fresh,
                             const Integrity *integrity)
{
    Arena *arena = workspace->ctx->arena;
    Pairs wheels = env_wheels(arena, workspace->env);
    Listing listing = {0};
    array_each (package, packages) {
        /* The system's files are not dodai's to judge, or to fetch again. */
        if (package->provider == PROVIDER_SYSTEM)
            continue;
        const char *dist_info =
            package->provider == PROVIDER_CONDA ? NULL : pairs_get(wheels, package->name);
        FileRecords own = dist_info ? files_of_wheel(arena, workspace->env, dist_info)
                                    : files_of_conda_package(arena, workspace->env,
                                                             conda_record_path(workspace, package));
        PackageFiles listed = {package, hash_cache_path(workspace, package, dist_info),
                               listing.records.count, own.count};
        if (!is_fresh)
            listed.is_cached =
                hash_cache_apply(workspace, listed.cache, package, own, integrity->rehashes_all);
        array_each (record, own) {
            /* Some wheels are published with a RECORD that is wrong. */
            record->sha256 = is_fresh ? NULL : record->sha256;
            array_push(arena, &listing.records, *record);
        }
        array_push(arena, &listing.packages, listed);
    }
    file_records_check(arena, workspace->env, listing.records);
    return listing;
}

/* Records the files of the intact packages, and returns the other packages. */
static Damage listing_accept(const Workspace *workspace, const Listing *listing, bool is_fresh,
                             Integrity *integrity)
{
    Arena *arena = workspace->ctx->arena;
    Damage damaged = {0};
    array_each (listed, listing->packages) {
        FileRecords records = records_of(listing, listed);
        const char *damage = is_fresh ? NULL : file_records_describe(arena, records);
        if (damage) {
            report(
                workspace->ctx, EVENT_WARNING,
                "the installer's copy of %s differs from its record (%s), so it is fetched again",
                listed->package->name, damage);
            array_push(arena, &damaged.packages, *listed->package);
            array_each (record, records)
                if (record->condition != FILE_INTACT)
                    array_push(arena, &damaged.paths,
                               path_join(arena, workspace->env, record->path));
            continue;
        }
        /* The next environment reads the small files in any case. */
        bool has_news = !listed->is_cached;
        array_each (record, records)
            if (record->condition == FILE_INTACT) {
                array_push(arena, &integrity->files, *record);
                has_news |= record->was_read && record->state.size > SMALL_FILE;
            }
        if (listed->cache && has_news)
            file_records_save(&(Context){arena}, listed->cache, records);
    }
    return damaged;
}

Damage damage_find(const Workspace *workspace, Packages packages, Integrity *integrity)
{
    double start = clock_seconds();
    Listing listing = listing_check(workspace, packages, false, integrity);
    Damage damaged = listing_accept(workspace, &listing, false, integrity);
    integrity->seconds += clock_seconds() - start;
    return damaged;
}

bool packages_match_lock(const Workspace *workspace, Packages packages)
{
    Context *ctx = workspace->ctx;
    Strings differences = env_differences(ctx->arena, workspace->env, packages);
    if (!differences.count)
        return true;
    error_set(ctx, STATUS_FAILED, "what the installer has installed is not what is locked");
    ctx->error.details = differences;
    return fail_hint(ctx, "look for a setting of the installer that changes what it installs, or "
                          "where");
}

void packages_record(const Workspace *workspace, Packages packages, Integrity *integrity)
{
    Listing listing = listing_check(workspace, packages, true, integrity);
    listing_accept(workspace, &listing, true, integrity);
}

bool packages_verify(const Workspace *workspace, Packages packages, Refetch *refetch,
                     const void *data, Integrity *integrity)
{
    if (!packages_match_lock(workspace, packages))
        return false;
    Damage damage =
        integrity->is_deferred ? (Damage){0} : damage_find(workspace, packages, integrity);
    if (!damage.packages.count)
        return true;
    if (!refetch(workspace, &damage, data) || !packages_match_lock(workspace, packages))
        return false;
    packages_record(workspace, damage.packages, integrity);
    return true;
}

static void background_run(Context *ctx, void *shared)
{
    BackgroundCheck *check = shared;
    check->workspace.ctx = ctx;
    check->is_intact =
        !damage_find(&check->workspace, check->packages, &check->integrity).packages.count;
    /* The flush before the switch then has little left to wait for. But each one also waits for
     * what other programs are writing, so two in a row would only take longer. */
    if (!check->is_awaited)
        filesystem_flush(ctx, check->workspace.env);
}

void background_check_start(BackgroundCheck *check, const Workspace *workspace, Packages packages,
                            const Integrity *integrity)
{
    *check = (BackgroundCheck){*workspace, packages, *integrity};
    task_start(&check->task, workspace->ctx, background_run, check);
}

bool background_check_finish(BackgroundCheck *check, Arena *arena, Integrity *integrity)
{
    double start = clock_seconds();
    check->is_awaited = true;
    task_join(&check->task, arena);
    integrity->seconds += clock_seconds() - start;
    integrity->files = check->is_intact ? check->integrity.files : (FileRecords){0};
    return check->is_intact;
}
