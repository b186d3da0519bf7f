/* Carries over what other tools' files say about where a package comes from, for the packages that
 * no line of the spec has tied to an index or a source yet. */
#include "base/file.h"
#include "base/spelling.h"
#include "catalog/index.h"
#include "spec/foreign_lock.h"
#include "spec/import.h"

/* A path counts only if it exists, since uv refuses a constraint on a missing one. */
static bool source_has_origin(Arena *arena, const Node *source)
{
    const char *path = node_text(source, "path");
    if (*path)
        return path_exists(path_join(arena, path_directory(arena, source->where.file), path));
    return node_find(source, "index") || node_find(source, "source") || node_find(source, "git") ||
           node_find(source, "url");
}

static bool is_tied(const Spec *spec, const char *name)
{
    array_each (package, spec->packages)
        if (text_equal(package->name, name) && (package->index || package->source))
            return true;
    const Requirement *constraint = requirements_find(spec->constraints, name);
    return constraint && !constraint->marker && (constraint->index || constraint->source);
}

/* Adds a constraint for one source of a package, unless its marker rules out Linux. */
static bool source_tie(const SpecReader *reader, const char *name, const Node *source)
{
    Requirement tie;
    Truth applies;
    if (!marker_check(reader->ctx, source_marker(source), source->where, &applies))
        return false;
    if (applies == TRUTH_NO || !source_has_origin(reader->ctx->arena, source))
        return true;
    if (!import_count(reader, source->where) ||
        !requirement_parse(reader->ctx, name, source->where, &tie))
        return false;
    tie.marker = applies == TRUTH_UNKNOWN ? source_marker(source) : NULL;
    /* A component's index is a choice of build, which the solver makes. */
    if (is_tied(reader->spec, tie.name) || catalog_component(reader->catalog, tie.name) ||
        source_is_vendors(reader, source))
        return true;
    if (!source_apply(reader, source, &tie))
        return false;
    tie.editable = false;
    return reader_add(reader, &reader->spec->constraints, tie);
}

static bool table_tie(const SpecReader *reader, Node table)
{
    array_each (entry, table.children) {
        Nodes sources = node_items(entry);
        array_each (source, sources)
            if (entry->key && !source_tie(reader, entry->key, source))
                return false;
    }
    return true;
}

bool unused_sources_tie(const SpecReader *reader, const Node *root)
{
    Node groups = node_child(root, "tool.poetry.group");
    array_each (group, groups.children)
        if (!table_tie(reader, node_child(group, "dependencies")))
            return false;
    return table_tie(reader, node_child(root, "tool.uv.sources")) &&
           table_tie(reader, node_child(root, "tool.poetry.dependencies"));
}

/* Ties a package to an index table of Poetry or PDM, or to the default index if `index` is NULL.
 * An indirect dependency is tied only if `indirect` is set. */
static bool index_tie(const SpecReader *reader, const char *name, const Node *index, bool indirect)
{
    Spec *spec = reader->spec;
    const Component *component = catalog_component(reader->catalog, name);
    if (is_tied(spec, name) || !text_made_of(name, "-") ||
        (component && (component->pinned || !component_is_python(component))) ||
        (index && index_is_vendors(reader->catalog, node_text(index, "url"))))
        return true;
    bool is_direct = false;
    array_each (package, spec->packages)
        if (text_equal(package->name, name)) {
            is_direct = true;
            if (!index_apply(reader, index, package))
                return false;
        }
    Requirement tie = {name, name, .range = {""}, .where = {reader->import->path}};
    return is_direct || !indirect ||
           (index_apply(reader, index, &tie) && reader_add(reader, &spec->constraints, tie));
}

/* Whether the index is asked before all others anyway, so that its packages need no tie. */
static bool is_asked_first(const SpecReader *reader, const Node *index)
{
    const char *extra = pairs_get(reader->spec->indexes, "extra");
    return index ? text_equal(text_until(reader->ctx->arena, text_or(extra, ""), " "),
                              node_text(index, "url"))
                 : !extra && !pairs_get(reader->spec->indexes, "links");
}

/* The installer fetches a page for each tied indirect dependency, one after another. That is too
 * slow for the index that serves most of a large lock, which is a mirror of the public one. */
static bool is_mirror(Packages locked, const char *index)
{
    enum {
        SMALL_LOCK = 20
    };
    size_t served = 0;
    array_each (package, locked)
        served += text_equal(package->index, index);
    return served > SMALL_LOCK && 2 * served > locked.count;
}

bool poetry_lock_tie(const SpecReader *reader, const Node *root)
{
    Node tables = node_child(root, "tool.poetry.source");
    if (!tables.children.count)
        return true;
    Packages locked = foreign_lock_try_read(reader->ctx->arena, root->where.file, "poetry.lock");
    /* If the project no longer uses the public index, entries from there are out of date. */
    if (poetry_uses_public_index(root) && !is_asked_first(reader, NULL))
        array_each (package, locked)
            if (text_equal(package->index, "default") &&
                !index_tie(reader, package->name, NULL, false))
                return false;
    array_each (table, tables.children) {
        const char *name = text_lower(reader->ctx->arena, node_text(table, "name"));
        if (!*node_text(table, "url") || is_asked_first(reader, table))
            continue;
        bool indirect = !is_mirror(locked, name);
        array_each (package, locked)
            if (text_equal(package->index, name) &&
                !index_tie(reader, package->name, table, indirect))
                return false;
    }
    return true;
}

/* PDM asks the sources that include a name, or else all that do not exclude it. The name is tied to
 * the first that includes it, or to the only one that is left. */
static bool pdm_name_tie(const SpecReader *reader, const Node *tables, const char *name)
{
    Arena *arena = reader->ctx->arena;
    const Node *included = NULL, *allowed = NULL;
    size_t allowers = 1; /* at first, only the public index */
    array_each (table, tables->children) {
        allowers -= allowers && spelling_same(node_text(table, "name"), "pypi");
        if (patterns_match(node_texts(arena, table, "include_packages"), name)) {
            included = included ? included : table;
        } else if (!patterns_match(node_texts(arena, table, "exclude_packages"), name)) {
            allowed = table;
            allowers++;
        }
    }
    const Node *only = included ? included : allowed;
    if (!included && (allowers != 1 || is_asked_first(reader, only)))
        return true;
    bool is_default = !only || spelling_same(node_text(only, "name"), "pypi");
    return index_tie(reader, name, only, included || !is_default);
}

bool pdm_filters_tie(const SpecReader *reader, const Node *root)
{
    Arena *arena = reader->ctx->arena;
    Node tables = node_child(root, "tool.pdm.source");
    Strings names = {0};
    bool has_filter = false;
    array_each (table, tables.children) {
        has_filter |= node_find(table, "include_packages") || node_find(table, "exclude_packages");
        strings_add_all(arena, &names, node_texts(arena, table, "include_packages"));
    }
    if (!has_filter)
        return true;
    /* Patterns can be applied only to the names that are known before resolving. */
    Packages locked = foreign_lock_try_read(arena, root->where.file, "pdm.lock");
    array_each (package, locked)
        array_push(arena, &names, package->name);
    array_each (package, reader->spec->packages)
        array_push(arena, &names, package->name);
    array_each (name, names)
        if (!import_count(reader, (Location){root->where.file}) ||
            !pdm_name_tie(reader, &tables, *name))
            return false;
    return true;
}

/* Returns the packages that uv applies a dependency's sources to. Its groups are not installed. */
static Strings declared_names(Arena *arena, const Node *root)
{
    Strings lines = node_texts(arena, root, "project.dependencies");
    strings_add_all(arena, &lines, node_texts(arena, root, "build-system.requires"));
    Node extras = node_child(root, "project.optional-dependencies"),
         sources = node_child(root, "tool.uv.sources");
    array_each (extra, extras.children)
        array_each (item, extra->children)
            array_push(arena, &lines, text_or(item->text, ""));
    /* Computed dependencies may be any of those that have a source. */
    if (!node_find(root, "project.dependencies"))
        array_each (entry, sources.children)
            array_push(arena, &lines, text_or(entry->key, ""));
    array_each (line, lines)
        *line =
            package_name_normal(arena, text_until(arena, text_trim(arena, *line), "[(=<>!~;@ "));
    return lines;
}

/* Adds a project's sources to a map by name, without replacing those that are in it. */
static void sources_index(Arena *arena, const PyProject *project, Map *sources)
{
    Node table = node_child(project ? &project->root : NULL, "tool.uv.sources");
    array_each (entry, table.children) {
        void **slot = map_slot(arena, sources, package_name_normal(arena, text_or(entry->key, "")));
        *slot = *slot ? *slot : entry;
    }
}

/* Ties a local project's dependencies to their indexes, and queues those that are directories.
 * uv itself follows a dependency's other sources, and they reach the lock. */
static bool local_project_tie(const SpecReader *reader, PyProject *project, Strings *queue)
{
    Arena *arena = reader->ctx->arena;
    Map by_name = {0};
    sources_index(arena, project, &by_name);
    sources_index(arena, project->workspace, &by_name);
    Strings names = declared_names(arena, &project->root);
    array_each (name, names) {
        if (!import_count(reader, project->root.where))
            return false;
        Nodes sources = node_items(map_get(&by_name, *name));
        array_each (source, sources) {
            if (node_find(source, "group"))
                continue;
            if (node_find(source, "index") && !source_tie(reader, *name, source))
                return false;
            if (node_find(source, "workspace"))
                array_push(
                    arena, queue,
                    pairs_get(workspace_members(arena, &reader->import->projects, project), *name));
            else if (node_find(source, "path"))
                array_push(arena, queue,
                           path_join(arena, path_directory(arena, source->where.file),
                                     node_text(source, "path")));
        }
    }
    return true;
}

bool local_projects_tie(const SpecReader *reader)
{
    Arena *arena = reader->ctx->arena;
    Strings queue = {0};
    Requirements origins = spec_origins(arena, reader->spec);
    array_each (line, origins)
        if (line->source && location_is_local(line->source) && !line->is_project)
            array_push(arena, &queue,
                       text_until(arena, text_or(text_after(line->source, "file://"), line->source),
                                  "[#"));
    Map seen = {0};
    for (size_t i = 0; i < queue.count; i++) {
        if (text_empty(queue.items[i]))
            continue;
        PyProject *project = pyproject_load(arena, &reader->import->projects,
                                            path_join(arena, queue.items[i], "pyproject.toml"));
        if (project && map_add(arena, &seen, project->root.where.file) &&
            !local_project_tie(reader, project, &queue))
            return false;
    }
    return true;
}
