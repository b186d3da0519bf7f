/* Reads the tables that say where a package comes from: git, a path, a workspace or an index. */
#include <string.h>

#include "base/file.h"
#include "base/spelling.h"
#include "catalog/index.h"
#include "spec/import.h"

static PyProject *project_of(const SpecReader *reader, const Node *node)
{
    return map_get(&reader->import->projects, node->where.file);
}

const char *source_marker(const Node *source)
{
    return text_or(node_text(source, "marker"), node_text(source, "markers"));
}

static bool member_apply(const SpecReader *reader, const Node *source, Requirement *requirement)
{
    const char *directory =
        pairs_get(workspace_members(reader->ctx->arena, &reader->import->projects,
                                    project_of(reader, source)),
                  requirement->name);
    if (!directory)
        return fail_at(reader->ctx, requirement->where, "%s is no member of this file's workspace",
                       requirement->spelled);
    requirement->source = import_path(reader->ctx->arena, NULL, directory);
    requirement->editable = true;
    return true;
}

static const Node *index_name(const Node *source)
{
    return node_find(source, "index") ? node_find(source, "index") : node_find(source, "source");
}

/* Looks in the project's own file, and then in the root of its workspace. */
static const Node *index_find(const PyProject *project, const Node *name)
{
    Strings paths = STRINGS("tool.uv.index", "tool.poetry.source");
    const PyProject *files[] = {project, project->workspace};
    for (size_t i = 0; i < COUNT_OF(files) && files[i]; i++)
        array_each (path, paths) {
            Node indexes = node_child(&files[i]->root, *path);
            array_each (index, indexes.children)
                if (spelling_same(node_text(index, "name"), text_or(name->text, "")) &&
                    *node_text(index, "url"))
                    return index;
        }
    return NULL;
}

bool source_is_vendors(const SpecReader *reader, const Node *source)
{
    const Node *name = index_name(source),
               *index = name ? index_find(project_of(reader, source), name) : NULL;
    return index && index_is_vendors(reader->catalog, node_text(index, "url"));
}

bool index_apply(const SpecReader *reader, const Node *index, Requirement *requirement)
{
    Arena *arena = reader->ctx->arena;
    if (!index) {
        requirement->index = "default";
        return true;
    }
    const char *address = node_text(index, "url");
    if (!length_check(reader->ctx, "an address", address, index->where))
        return false;
    /* For a component, a vendor's index selects a build. That applies to the whole stack, or only
     * to this line if it has a marker. */
    if (catalog_component(reader->catalog, requirement->name) &&
        index_is_vendors(reader->catalog, address)) {
        const char *build = import_vendor_build(arena, address);
        if (!requirement->marker || !build)
            return import_index(reader, "extra", address, index->where);
        requirement->build = build;
    } else if (text_equal(address, pairs_get(reader->spec->indexes, "default")))
        requirement->index = "default";
    else
        import_tie(reader, node_text(index, "name"),
                   import_path(arena, path_directory(arena, index->where.file), address),
                   index_is_flat(index), requirement);
    return true;
}

bool source_apply(const SpecReader *reader, const Node *source, Requirement *requirement)
{
    Arena *arena = reader->ctx->arena;
    const Node *name = index_name(source);
    if (name) {
        const Node *index = index_find(project_of(reader, source), name);
        if (!index && !spelling_same(text_or(name->text, ""), "pypi"))
            return fail_at(reader->ctx, name->where, "the file defines no index named `%.80s`",
                           text_or(name->text, ""));
        return index_apply(reader, index, requirement);
    }

    const char *git = node_text(source, "git"), *directory = node_text(source, "subdirectory");
    const char *commit = text_or(node_text(source, "rev"),
                                 text_or(node_text(source, "tag"), node_text(source, "branch")));
    directory = *directory ? text_format(arena, "#subdirectory=%s", directory) : "";
    git = text_or(text_after(git, "git+"), git);
    /* Convert scp's user@host:path to a URL. */
    if (strchr(git, ':') && !strstr(git, "://"))
        git = text_format(arena, "ssh://%s", text_replace(arena, git, ":", "/"));

    if (*git) {
        requirement->source =
            text_format(arena, "git+%s%s%s%s", git, *commit ? "@" : "", commit, directory);
    } else if (*node_text(source, "url")) {
        requirement->source = text_format(arena, "%s%s", node_text(source, "url"), directory);
    } else if (*node_text(source, "path")) {
        requirement->source = import_path(arena, path_directory(arena, source->where.file),
                                          node_text(source, "path"));
        requirement->editable = node_is_true(source, "editable") || node_is_true(source, "develop");
    } else if (!node_is_true(source, "workspace")) {
        return true;
    } else if (!member_apply(reader, source, requirement)) {
        return false;
    }
    requirement->range = (Range){""};
    if (requirement->editable && !text_empty(requirement->extras))
        requirement->source =
            text_format(arena, "%s[%s]", requirement->source, requirement->extras);
    return length_check(reader->ctx, "a source", requirement->source, source->where);
}
