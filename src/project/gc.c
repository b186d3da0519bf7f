#include "project/gc.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/json.h"
#include "base/map.h"
#include "env/users.h"
#include "project/changes.h"
#include "spec/lock.h"

/* Returns the reason why an old generation must stay, or NULL. */
static const char *generation_keep_reason(Arena *arena, const Generation *generation,
                                          bool is_forced)
{
    Strings users = generation_users(arena, generation);
    if (users.count)
        return text_format(arena, "is in use by %s", strings_prose(arena, users, "and"));
    const char *real = path_real(arena, generation->path);
    if (is_forced || !real || generation_kind(arena, generation) == GENERATION_PARTIAL)
        return NULL;
    const char *doubt = env_hidden_use(arena, real, generation_time(generation));
    return doubt ? text_format(arena, "is kept, since %s; --force removes it", doubt) : NULL;
}

/* Returns the user's files in a generation. If the generation is a link, they stay where they are.
 */
static Strings user_files_of(Arena *arena, const Generation *generation)
{
    GenerationKind kind = generation_kind(arena, generation);
    if (kind == GENERATION_PARTIAL || path_link_target(arena, generation->path))
        return (Strings){0};
    return kind == GENERATION_FOREIGN ? directory_list(arena, generation->path)
                                      : generation_user_files(arena, generation);
}

static void generations_collect(Arena *arena, const Project *project, const GcOptions *options,
                                GcPlan *plan)
{
    enum {
        MAX_NAMED = 3
    };
    Generations generations = generations_list(arena, project);
    Generation current = generation_current(arena, project);
    /* If `.venv` is gone, the newest generation stays in place of the current one. */
    unsigned keep = options->keep + !current.finished;
    for (size_t i = generations.count; i-- > 0;) {
        const Generation *generation = &generations.items[i];
        if (generation->number == current.number)
            continue;
        const char *owner = generation_other_owner(arena, project, generation);
        if (owner) {
            array_push(arena, &plan->spared,
                       text_format(arena, "generation %u belongs to the project in %s",
                                   generation->number, owner));
            continue;
        }
        Strings files = user_files_of(arena, generation);
        bool is_changed =
            files.count || (generation->finished && generation_changes(arena, generation));
        const char *name =
            text_format(arena, "%sgeneration %u%s", generation->finished ? "" : "unfinished ",
                        generation->number, is_changed ? " (changed by hand)" : "");
        bool is_kept = generation->finished && keep > 0;
        keep -= is_kept;
        const char *reason =
            is_kept ? "is kept" : generation_keep_reason(arena, generation, options->is_forced);
        if (reason)
            array_push(arena, &plan->spared, text_format(arena, "%s %s", name, reason));
        else
            array_push(arena, &plan->items,
                       (Garbage){GARBAGE_GENERATION, name, generation->path,
                                 .generation = *generation, .user_files = files});
        if (!reason && files.count)
            array_push(arena, &plan->spared,
                       text_format(arena, "your files in generation %u move to .dodai/saved/: %s",
                                   generation->number, strings_brief(arena, files, MAX_NAMED)));
    }
}

/* Returns the paths in `build` or `logs` that are named after a generation, as all of dodai's are.
 */
static Strings numbered_entries(Arena *arena, const char *directory)
{
    Strings paths = {0}, names = directory_list(arena, directory);
    const char *ending = text_equal(path_name(directory), "logs") ? ".log" : "";
    array_each (name, names) {
        size_t digits = strspn(*name, "0123456789");
        if (digits && text_equal(*name + digits, ending))
            array_push(arena, &paths, path_join(arena, directory, *name));
    }
    return paths;
}

static bool numbered_entries_remove(Context *ctx, const char *directory)
{
    Strings paths = numbered_entries(ctx->arena, directory);
    array_each (path, paths)
        if (!directory_remove(ctx, *path))
            return false;
    /* This fails, as it should, if the user has put anything there. */
    rmdir(directory);
    return true;
}

static void directories_collect(Arena *arena, const Project *project, GcPlan *plan)
{
    Pairs directories = PAIRS({"build", "build directories"}, {"logs", "logs"});
    array_each (directory, directories) {
        const char *path = path_join(arena, project->state, directory->key);
        if (numbered_entries(arena, path).count)
            array_push(arena, &plan->items, (Garbage){GARBAGE_DIRECTORY, directory->value, path});
    }
}

static bool is_leaving(const GcPlan *plan, const Generation *generation)
{
    array_each (item, plan->items)
        if (text_equal(item->path, generation->path))
            return true;
    return false;
}

/* Returns what still needs an unpacked bundle, or NULL. With no network, nothing else can make its
 * stack again. */
static const char *bundle_user(const Context *ctx, const Project *project, const GcPlan *plan)
{
    Arena *arena = ctx->arena;
    const char *manifest = file_read(
                   arena, path_join(arena, project->state, BUNDLE_STORE "/" BUNDLE_MANIFEST)),
               *held = json_text(json_parse(manifest), "stack"),
               *lock = file_read(arena, project->lock);
    Stacks stacks = {0};
    if (lock && lock_parse(&(Context){arena}, lock, project->lock, &stacks))
        array_each (stack, stacks)
            if (text_equal(held, lock_contents_digest(arena, stack)))
                return "dodai.lock";
    Generations generations = generations_list(arena, project);
    array_each (generation, generations)
        if (*held && text_equal(held, generation->contents) && !is_leaving(plan, generation))
            return text_format(arena, "generation %u", generation->number);
    return NULL;
}

/* An `up --bundle` that was killed leaves the other directories. */
static void bundles_collect(const Context *ctx, const Project *project, GcPlan *plan)
{
    Arena *arena = ctx->arena;
    Strings names = STRINGS(BUNDLE_STORE, BUNDLE_STORE ".new", BUNDLE_STORE ".old",
                            path_join(arena, project->directory, BUNDLE_REPLACED));
    array_each (name, names) {
        const char *path = path_join(arena, project->state, *name);
        if (!path_lexists(path))
            continue;
        const char *user = name == names.items ? bundle_user(ctx, project, plan) : NULL;
        if (user)
            array_push(arena, &plan->spared,
                       text_format(arena,
                                   "the unpacked bundle is kept, since it has the packages of %s",
                                   user));
        else
            array_push(arena, &plan->items, (Garbage){GARBAGE_CACHE, "unpacked bundle", path});
    }
}

/* An installer can be set to fill environments with symbolic links into its cache. */
static bool cache_is_linked(Arena *arena, const Project *project, const Cache *cache)
{
    Strings files =
        directory_glob(arena, project->state, "gen/*/lib/python3*/site-packages/pip/__init__.py");
    array_each (file, files)
        if (path_link_target(arena, *file) &&
            text_after(text_or(path_real(arena, *file), ""),
                       text_or(path_real(arena, cache->path), "?")))
            return true;
    return false;
}

static void spack_garbage_collect(const Context *ctx, const Project *project, GcScope scope,
                                  GcPlan *plan)
{
    Strings leaving = {0};
    array_each (item, plan->items)
        if (item->kind == GARBAGE_GENERATION)
            array_push(ctx->arena, &leaving, item->path);
    SpackGarbageList found =
        spack_garbage_find(ctx, project ? project->state : NULL, leaving, &plan->spared);
    array_each (spack, found)
        if (spack->is_packages || scope == GC_CACHES)
            array_push(ctx->arena, &plan->items,
                       (Garbage){GARBAGE_CACHE, spack->name, spack->path, .spack = spack});
}

static void caches_collect(const Context *ctx, const Project *project, GcPlan *plan)
{
    Arena *arena = ctx->arena;
    Caches caches = caches_find(ctx);
    array_each (cache, caches)
        if (project && cache_is_linked(arena, project, cache))
            array_push(
                arena, &plan->spared,
                text_format(arena,
                            "%s's cache is kept, since this project's files are links into it",
                            cache->owner));
        else
            array_push(arena, &plan->items,
                       (Garbage){GARBAGE_CACHE, text_format(arena, "%s's cache", cache->owner),
                                 cache->path, .clean = cache->clean});
}

/* Returns the bytes that removing a file or a directory would free. */
static unsigned long long unshared_size(Arena *arena, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0)
        return 0;
    if (S_ISDIR(status.st_mode))
        return disk_usage_measure(&(LinkCounts){arena}, path).freed;
    return status.st_nlink == 1 ? (unsigned long long)status.st_blocks * S_BLKSIZE : 0;
}

GcPlan gc_plan(const Context *ctx, const Project *project, const GcOptions *options)
{
    Arena *arena = ctx->arena;
    GcPlan plan = {0};
    if (project) {
        generations_collect(arena, project, options, &plan);
        directories_collect(arena, project, &plan);
        bundles_collect(ctx, project, &plan);
    }
    if (options->scope == GC_CACHES)
        caches_collect(ctx, project, &plan);
    if (options->scope != GC_PROJECT)
        spack_garbage_collect(ctx, project, options->scope, &plan);

    LinkCounts links = {arena};
    array_each (item, plan.items) {
        Strings directories = item->spack ? item->spack->directories
                              : item->kind == GARBAGE_DIRECTORY
                                  ? numbered_entries(arena, item->path)
                                  : STRINGS(item->path);
        array_each (directory, directories) {
            DiskUsage usage = disk_usage_measure(&links, *directory);
            item->usage.size += usage.size;
            item->usage.freed += usage.freed;
        }
        array_each (file, item->user_files) {
            unsigned long long size = unshared_size(arena, path_join(arena, item->path, *file));
            item->usage.freed -= size < item->usage.freed ? size : item->usage.freed;
        }
        plan.freed += item->usage.freed;
    }
    return plan;
}

/* Removes all under `path` but the paths in `kept`, the directories that lead to them, and the
 * directories that are empty, which a git repository needs. */
static bool tree_prune(Context *ctx, const char *path, const Map *kept)
{
    Arena *arena = ctx->arena;
    if (map_get(kept, path))
        return true;
    if (!path_is_directory(path) || path_link_target(arena, path))
        return directory_remove(ctx, path);
    Strings names = directory_list(arena, path);
    array_each (name, names)
        if (!tree_prune(ctx, path_join(arena, path, *name), kept))
            return false;
    /* This fails, as it should, if anything in the directory was kept. */
    if (names.count)
        rmdir(path);
    return true;
}

/* Takes dodai's files out of the generation, and moves what is left to .dodai/saved/. So the user's
 * directories keep their owners, modes and ACLs. */
static bool user_files_save(Context *ctx, const Project *project, const Generation *generation)
{
    Arena *arena = ctx->arena;
    Strings files = user_files_of(arena, generation);
    if (!files.count)
        return true;
    if (strings_contain(files, "."))
        return fail(ctx, STATUS_FAILED, "cannot read %s", generation->path);
    Map kept = {0};
    array_each (file, files)
        map_add(arena, &kept, path_join(arena, generation->path, *file));
    const char *directory, *saved = backup_directory_create(
                               ctx, path_join(arena, project->state, "saved"), generation->path);
    if (!saved)
        return false;
    unsigned number = 1;
    do
        directory = text_format(arena, "%s/%u-generation-%u", saved, number++, generation->number);
    while (path_lexists(directory));
    if (!generation_invalidate(ctx, generation) || !tree_prune(ctx, generation->path, &kept) ||
        (path_exists(generation->path) &&
         !file_commit(ctx, &(StagedFile){generation->path, directory})))
        return false;
    report(ctx, EVENT_WARNING, "your files of generation %u are now in %s", generation->number,
           text_after(directory, path_join(arena, project->directory, "")));
    return filesystem_flush(ctx, project->state);
}

static bool generation_discard(Context *ctx, const Project *project, const Generation *generation)
{
    return user_files_save(ctx, project, generation) && generation_remove(ctx, project, generation);
}

bool generation_reserve(Context *ctx, const Project *project, unsigned number,
                        Generation *generation)
{
    Arena *arena = ctx->arena;
    unsigned last = 0, current = generation_current(arena, project).number;
    Generations generations = generations_list(arena, project);
    array_each (old, generations) {
        /* No number is used twice, since a grandchild of a killed run may still be writing. */
        last = old->number;
        GenerationKind kind = generation_kind(arena, old);
        if (kind == GENERATION_FOREIGN && old->number == current)
            report(ctx, EVENT_WARNING,
                   "another tool has remade the environment behind .venv; it stays in %s, and the "
                   "new one follows the lock",
                   old->path);
        if (old->finished || old->number == current || kind == GENERATION_FOREIGN ||
            (kind == GENERATION_INSTALLED && generation_keep_reason(arena, old, false)))
            continue;
        if (!generation_discard(ctx, project, old))
            report(ctx, EVENT_WARNING, "the unfinished generation %u stays: %s", old->number,
                   error_text(arena, error_take(ctx)));
    }
    return generation_begin(ctx, project, number ? number : last + 1, generation);
}

static bool garbage_remove(Context *ctx, const Project *project, const Garbage *item)
{
    Command clean = item->clean;
    if (item->spack &&
        !spack_gc_command(ctx, project ? project->state : NULL, item->spack, &clean) &&
        item->spack->is_packages)
        return fail(ctx, STATUS_FAILED, "the Spack that filled %s is gone", item->path);
    if (project && item->kind == GARBAGE_GENERATION) {
        /* A process may have started while dodai waited for the user's answer. */
        if (generation_users(ctx->arena, &item->generation).count == 0)
            return generation_discard(ctx, project, &item->generation);
        report(ctx, EVENT_NOTICE, "%s has come into use, and stays", item->name);
        return true;
    }
    if (item->kind == GARBAGE_DIRECTORY)
        return numbered_entries_remove(ctx, item->path);
    if (!clean.arguments.count)
        return directory_remove(ctx, item->path);
    Outcome outcome = process_run(ctx, &clean);
    if (outcome.status == 0)
        return true;
    error_set(ctx, STATUS_FAILED, "could not empty %s", item->name);
    ctx->error.details = text_split(ctx->arena, outcome.errors, "\n");
    return false;
}

bool gc_run(Context *ctx, const Project *project, const GcPlan *plan)
{
    Strings left = {0}, reasons = {0};
    array_each (item, plan->items) {
        report(ctx, EVENT_STAGE, "Removing %s", item->name);
        if (garbage_remove(ctx, project, item))
            continue;
        array_push(ctx->arena, &left, item->name);
        array_push(ctx->arena, &reasons, ctx->error.message);
        strings_add_all(ctx->arena, &reasons, ctx->error.details);
    }
    if (!left.count)
        return true;
    error_set(ctx, STATUS_FAILED, "could not remove %s%s", strings_prose(ctx->arena, left, "and"),
              left.count < plan->items.count ? "; the rest is removed" : "");
    ctx->error.details = reasons;
    return false;
}
