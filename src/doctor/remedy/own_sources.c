#include "doctor/remedy/own_sources.h"

#include <string.h>

#include "base/address.h"
#include "base/file.h"
#include "doctor/scan/packages.h"
#include "spec/node.h"
#include "spec/project_files.h"

typedef struct {
    Context ctx;
    const Catalog *catalog;
    Pairs sources;
    Strings directories; /* the local projects, in the order in which they are read */
} Search;

const char *prefix_project_directory(Arena *arena, const char *prefix)
{
    const char *state = strstr(prefix, "/.dodai/");
    return state ? text_copy(arena, prefix, (size_t)(state - prefix))
                 : path_directory(arena, prefix);
}

static void source_add(Search *search, const char *name, const char *source)
{
    Arena *arena = search->ctx.arena;
    name = package_name_normal(arena, text_or(name, ""));
    if (*name && text_made_of(name, "-") && !catalog_component(search->catalog, name) &&
        !pairs_get(search->sources, name))
        pairs_set(arena, &search->sources, name, secrets_hide(arena, source));
}

/* Queues the project at that path. Returns false if the path is no directory. */
static bool directory_add(Search *search, const char *path)
{
    const char *real = path_real(search->ctx.arena, path);
    if (!real || !path_is_directory(real))
        return false;
    strings_add_once(search->ctx.arena, &search->directories, real);
    return true;
}

static void line_add(Search *search, const char *directory, const Requirement *line)
{
    Arena *arena = search->ctx.arena;
    if (!line->source)
        return;
    const char *path =
        text_until(arena, text_or(text_after(line->source, "file:"), line->source), "[#");
    source_add(search, line->name, line->source);
    if (!directory_add(search, path_join(arena, directory, percent_decode(arena, path))))
        source_add(search, requirement_likely_name(arena, line), line->source);
}

/* A file that is invalid is skipped. */
static void spec_search(Search *search, const char *directory, const char *path)
{
    Spec spec;
    if (!project_file_read(&search->ctx, search->catalog, path, &spec)) {
        error_take(&search->ctx);
        return;
    }
    Requirements lines = spec_origins(search->ctx.arena, &spec);
    array_each (line, lines)
        line_add(search, directory, line);
}

/* Reads what a spec leaves out: the project's name, its extras and groups, and its workspace. */
static void pyproject_search(Search *search, const char *directory, const Node *root)
{
    Arena *arena = search->ctx.arena;
    source_add(search,
               text_or(node_text(root, "project.name"), node_text(root, "tool.poetry.name")),
               directory);
    Strings lines = node_texts(arena, root, "project.dependencies"),
            tables = STRINGS("project.optional-dependencies", "dependency-groups",
                             "tool.pdm.dev-dependencies");
    strings_add_all(arena, &lines, node_texts(arena, root, "tool.uv.dev-dependencies"));
    array_each (path, tables) {
        Node table = node_child(root, *path);
        array_each (list, table.children)
            array_each (item, list->children)
                array_push(arena, &lines, text_or(item->text, ""));
    }
    Requirement line;
    array_each (text, lines)
        if (requirement_read(arena, *text, &line))
            line_add(search, directory, &line);
    Strings patterns = node_texts(arena, root, "tool.uv.workspace.members");
    array_each (pattern, patterns) {
        Strings members = directory_glob(arena, directory, *pattern);
        array_each (member, members)
            directory_add(search, *member);
    }
}

/* setup.py is not run, so the name is its first `name = "..."`, or else the directory's own. */
static const char *setuptools_name(Arena *arena, const char *directory)
{
    const char *settings = text_or(file_read(arena, path_join(arena, directory, "setup.cfg")), ""),
               *script = file_read(arena, path_join(arena, directory, "setup.py"));
    const char *name = text_between(arena, text_replace(arena, settings, " ", ""), "\nname=", "\n");
    if (name || !script)
        return name;
    script = text_replace(arena, text_replace(arena, script, " ", ""), "'", "\"");
    Strings openings = STRINGS("(name=\"", "\nname=\"", "\tname=\"", ",name=\"");
    const char *call = text_or(strstr(script, "setup("), script), *first = NULL;
    array_each (opening, openings) {
        const char *found = strstr(call, *opening);
        first = found && (!first || found < first) ? found : first;
    }
    return text_or(text_between(arena, first, "\"", "\""), path_name(directory));
}

static void project_search(Search *search, const char *directory)
{
    Arena *arena = search->ctx.arena;
    Node root = {0};
    const char *path = path_join(arena, directory, "pyproject.toml");
    if (toml_try_read(arena, path, &root))
        pyproject_search(search, directory, &root);
    if (!*node_text(&root, "project.name"))
        source_add(search, setuptools_name(arena, directory), directory);
    if (path_is_regular(path))
        spec_search(search, directory, path);
}

Pairs own_sources_read(const Context *ctx, const Catalog *catalog, const Installed *installed,
                       const char *directory)
{
    Search search = {*ctx, catalog};
    array_each (each, installed->pythons) {
        const Distribution *dist = *each;
        Origin origin = dist->conda ? (Origin){0} : distribution_origin(ctx->arena, dist);
        if (origin.is_private)
            source_add(&search, dist->name, text_or(origin.location, "a file that is gone"));
    }
    directory_add(&search, directory);
    Strings files = project_files_find(ctx->arena, directory);
    array_each (file, files)
        if (!text_ends(*file, ".toml"))
            spec_search(&search, directory, *file);
    for (size_t i = 0; i < search.directories.count; i++)
        project_search(&search, search.directories.items[i]);
    return search.sources;
}
