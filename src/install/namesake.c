#include "install/namesake.h"

#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "env/file_record.h"
#include "env/inventory.h"
#include "install/build/source.h"
#include "install/index_probe.h"
#include "install/remote_file.h"
#include "install/uv/indexes.h"
#include "install/uv/resolve.h"

enum {
    MOST_PER_SHARED = 4 /* it is other code unless the index has one in so many of its files */
};

/* What the public indexes have in the place of a known release. */
typedef enum {
    LISTING_SAME, /* or nothing speaks against that */
    LISTING_ABSENT,
    LISTING_OTHER_CODE,
} Listing;

/* What a wheel, a source archive or an installed package holds. */
typedef struct {
    FileRecords files;
    Map hashes, names;    /* of those files; a name has no directory */
    const char *metadata; /* NULL if it is not known */
    const char *tags;     /* NULL for a source archive */
} Contents;

static void contents_add(Arena *arena, Contents *contents, FileRecord file)
{
    if (!file.sha256 || strstr(file.path, ".dist-info/") || file_is_cache(file.path))
        return;
    array_push(arena, &contents->files, file);
    map_add(arena, &contents->hashes, file.sha256);
    map_add(arena, &contents->names, path_name(file.path));
}

/* Returns the values of a field of METADATA, PKG-INFO or WHEEL as one text. */
static const char *field_read(Arena *arena, const char *text, const char *field)
{
    Strings values = {0}, lines = text_lines(arena, text_or(text, ""));
    array_each (line, lines) {
        if (!**line)
            break;
        const char *value = text_trim(arena, text_or(text_after(*line, field), ""));
        if (*value && !text_equal(value, "UNKNOWN"))
            array_push(arena, &values, value);
    }
    strings_sort(values);
    return strings_join(arena, values, " ");
}

/* Returns the text of a file of a wheel's .dist-info, or NULL. */
static char *member_read(Context *ctx, Zip *zip, const char *name)
{
    enum {
        LIMIT = 64 << 20
    };
    array_each (member, zip->members) {
        if (!text_equal(strchr(member->path, '/'), text_format(ctx->arena, "/%s", name)) ||
            !strstr(member->path, ".dist-info/") || member->size > LIMIT)
            continue;
        ZipStream stream;
        zip_stream_open(ctx, zip, member, &stream);
        while (zip_stream_fill(&stream))
            continue;
        Bytes text = zip_stream_bytes(&stream);
        return stream.failed ? NULL : text_copy(ctx->arena, text.data, text.size);
    }
    return NULL;
}

/* The result is empty if the wheel cannot be read. */
static Contents contents_of_wheel(const Workspace *workspace, const WheelFile *wheel)
{
    Context *ctx = workspace->ctx;
    Arena *arena = ctx->arena;
    RemoteFile file = {uv_address_with_login(workspace, wheel->address),
                       path_join(arena, workspace->scratch, "namesake"), wheel->size};
    ZipSource source;
    Zip zip;
    if (!remote_file_open(ctx, &file, &source) || !zip_open(ctx, source, &zip))
        zip = (Zip){0};
    Contents contents = {.metadata = member_read(ctx, &zip, "METADATA"),
                         .tags = field_read(arena, member_read(ctx, &zip, "WHEEL"), "Tag:")};
    char *rows = member_read(ctx, &zip, "RECORD");
    for (char *line; (line = strsep(&rows, "\r\n"));)
        contents_add(arena, &contents, wheel_row_read(arena, line));
    remote_file_close(&file);
    error_take(ctx);
    return contents;
}

static Contents contents_of_source(Arena *arena, const char *tree)
{
    Contents contents = {.metadata = file_read_regular(arena, path_join(arena, tree, "PKG-INFO"))};
    FileRecords files = files_unrecorded(arena, tree, (FileRecords){0});
    array_each (file, files) {
        if (text_ends(file->path, ".py"))
            file->sha256 = digest_file(arena, path_join(arena, tree, file->path));
        contents_add(arena, &contents, *file);
    }
    return contents;
}

static const char *installed_record(const Workspace *workspace, const char *name)
{
    return pairs_get(env_wheels(workspace->ctx->arena, workspace->env), name);
}

/* It goes by the hashes with which the files were installed, and not by later edits. */
static Contents contents_installed(const Workspace *workspace, const char *dist_info)
{
    Arena *arena = workspace->ctx->arena;
    Contents contents = {
        .metadata = file_read_regular(arena, path_join(arena, dist_info, "METADATA")),
        .tags = field_read(arena, file_read_regular(arena, path_join(arena, dist_info, "WHEEL")),
                           "Tag:")};
    FileRecords files = files_of_wheel(arena, workspace->env, dist_info);
    array_each (file, files)
        if (file->state.size && strstr(file->path, "/site-packages/"))
            contents_add(arena, &contents, *file);
    return contents;
}

/* Whether a file of that name tells how it was built, and so differs from build to build. */
static bool is_generated(const char *path)
{
    return patterns_match(STRINGS("version*.py", "*_version*.py", "__config__.py", "*build_info.py",
                                  "*build_config.py", "*_pb2*.py"),
                          path_name(path));
}

/* A wheel for a platform is published once, and all its builds have the same Python files, but for
 * a few that are generated. */
static bool release_differs(const Workspace *workspace, const char *dist_info,
                            const Contents *offered)
{
    Arena *arena = workspace->ctx->arena;
    Contents own = contents_installed(workspace, dist_info);
    if (own.metadata && offered->metadata &&
        !text_equal(field_read(arena, own.metadata, "Summary:"),
                    field_read(arena, offered->metadata, "Summary:")))
        return true;
    /* conda's recipes patch many a public package. */
    const char *installer = file_read_regular(arena, path_join(arena, dist_info, "INSTALLER"));
    bool may_be_patched = text_after(text_or(installer, ""), "conda"),
         is_same_wheel = *own.tags && text_equal(own.tags, offered->tags), is_patched = false;
    size_t compared = 0, shared = 0;
    array_each (file, own.files) {
        bool is_code = text_ends(file->path, ".py"),
             is_shared = map_get(&offered->hashes, file->sha256);
        compared += is_code;
        shared += is_code && is_shared;
        is_patched |=
            !is_shared && !is_generated(file->path) &&
            (is_same_wheel || (is_code && map_get(&offered->names, path_name(file->path))));
    }
    return offered->files.count &&
           ((is_patched && !may_be_patched) || MOST_PER_SHARED * shared < compared);
}

/* Compares an installed package with the file that the index has for its release. */
static bool listing_compare(const Workspace *workspace, const Package *release, Listing *listing)
{
    const char *dist_info = installed_record(workspace, release->name);
    if (!dist_info || !(release->wheel.address || release->address))
        return true;
    Contents offered;
    if (release->wheel.address) {
        offered = contents_of_wheel(workspace, &release->wheel);
    } else {
        Build build = {{release->name, release->name,
                        .source = uv_address_with_login(workspace, release->address)},
                       .sha256 = release->hashes.count ? release->hashes.items[0] : NULL};
        const char *tree = source_fetch(workspace, NULL, &build);
        if (!tree)
            return false;
        offered = contents_of_source(workspace->ctx->arena, tree);
    }
    *listing = release_differs(workspace, dist_info, &offered) ? LISTING_OTHER_CODE : LISTING_SAME;
    return true;
}

/* The name of a component is known to be safe, and a tie says where the package is. */
static bool name_is_safe(const Workspace *workspace, const char *name)
{
    const Requirement *origin = requirements_find(workspace->origins, name);
    return catalog_component(workspace->catalog, name) || (origin && origin->index);
}

static bool listing_find(const Workspace *workspace, const char *name, const char *version,
                         Listing *listing)
{
    Context *ctx = workspace->ctx;
    *listing = LISTING_SAME;
    if (!version_of(version).text || name_is_safe(workspace, name))
        return true;
    Requirement pin =
        requirement_bounded(ctx->arena, name, "==", text_until(ctx->arena, version, "+"));
    Packages found = {0};
    Refusal refusal = {0};
    if (!uv_look_up(workspace, &(PackageStep){.wanted = {&pin, 1}}, (Packages){0}, &found,
                    &refusal)) {
        if (!refusal.kind)
            return false;
        *listing = refusal_take_absence(ctx, &refusal) ? LISTING_ABSENT : LISTING_SAME;
    } else if (found.count && !listing_compare(workspace, found.items, listing)) {
        return false;
    }
    /* A private index may drop its old releases, or replace them. */
    if (*listing != LISTING_SAME && early_index_has(workspace, name))
        *listing = LISTING_SAME;
    return true;
}

bool namesake_is_possible(const Workspace *workspace, const char *name, const char *version,
                          bool *is_possible)
{
    Listing listing;
    bool is_known = listing_find(workspace, name, version, &listing);
    *is_possible = listing != LISTING_SAME;
    return is_known;
}

static bool fail_namesake(Context *ctx, Listing listing, const char *name, const char *version)
{
    if (listing == LISTING_ABSENT)
        error_set(ctx, STATUS_NO,
                  "no index has %s %s, so another release may be somebody else's package", name,
                  version);
    else
        error_set(ctx, STATUS_NO,
                  "the index's %s %s has other code than the installed one, so it may be somebody "
                  "else's package",
                  name, version);
    return fail_hint(ctx, "name the index that it came from, as in PIP_EXTRA_INDEX_URL, or make "
                          "this change yourself");
}

bool namesakes_refuse(const Workspace *workspace, Packages planned, Packages known)
{
    array_each (package, planned) {
        const Package *release = packages_find(known, package->name);
        if (!release)
            continue;
        bool moves = !text_equal(release->version, package->version);
        Listing listing = LISTING_SAME;
        if ((moves || installed_record(workspace, release->name)) &&
            !listing_find(workspace, release->name, release->version, &listing))
            return false;
        if (listing == LISTING_OTHER_CODE || (listing == LISTING_ABSENT && moves))
            return fail_namesake(workspace->ctx, listing, release->name, release->version);
    }
    return true;
}

bool namesake_source_refuse(const Workspace *workspace, const char *name, const char *version,
                            const char *tree)
{
    const char *dist_info = installed_record(workspace, name);
    if (!dist_info || !version || name_is_safe(workspace, name))
        return true;
    Contents offered = contents_of_source(workspace->ctx->arena, tree);
    return !release_differs(workspace, dist_info, &offered) || early_index_has(workspace, name) ||
           fail_namesake(workspace->ctx, LISTING_OTHER_CODE, name, version);
}
