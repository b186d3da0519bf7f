/* Reads pyproject.toml. Static dependencies are read here, so that `plan` needs no uv. A project
 * that computes its dependencies is handed to uv as an editable install. */
#include <string.h>

#include "base/file.h"
#include "base/spelling.h"
#include "spec/groups.h"

typedef struct {
    const SpecReader *reader;
    const Node *root;
    const char *directory;
    const char *name;          /* normalised */
    Map entries;               /* the entries of the tables that are looked up by name */
    ARRAY(const Node *) taken; /* the groups and extras that were read already */
    GroupChoice groups;
} Project;

/* Returns a key that ignores the punctuation and letter case of the name. */
static const char *entry_key(Arena *arena, const char *path, const char *name)
{
    Strings words = text_split(arena, text_lower(arena, name), "-_. ");
    return text_format(arena, "%s %s", path, strings_join(arena, words, ""));
}

static void entries_gather(Project *project, const Node *root, Strings paths)
{
    Arena *arena = project->reader->ctx->arena;
    array_each (path, paths) {
        Node table = node_child(root, *path);
        array_each (entry, table.children) {
            void **first = map_slot(arena, &project->entries,
                                    entry_key(arena, *path, text_or(entry->key, "")));
            *first = *first || !entry->key ? *first : entry;
        }
    }
}

static const Node *entry_named(const Project *project, const char *path, const char *name)
{
    return map_get(&project->entries, entry_key(project->reader->ctx->arena, path, name));
}

static bool is_taken(const Project *project, const Node *list)
{
    array_each (taken, project->taken)
        if (*taken == list)
            return true;
    return false;
}

/* Whether a source is for an extra or a group that has not been read. */
static bool is_for_other_group(const Project *project, const Node *source)
{
    Pairs tables = PAIRS({"extra", EXTRAS_TABLE}, {"group", GROUPS_TABLE});
    array_each (table, tables)
        if (node_find(source, table->key) &&
            !is_taken(project, entry_named(project, table->value, node_text(source, table->key))))
            return true;
    return false;
}

/* Adds a requirement with its source. */
static bool sourced_add(const Project *project, Requirements *list, Requirement requirement)
{
    const SpecReader *reader = project->reader;
    const Node *entry = entry_named(project, "tool.uv.sources", requirement.name);
    entry = entry ? entry : entry_named(project, "tool.poetry.dependencies", requirement.name);
    Nodes sources = node_items(entry);
    array_each (source, sources) {
        const char *marker = source_marker(source);
        Truth applies;
        if ((source > sources.items && !import_count(reader, source->where)) ||
            !marker_check(reader->ctx, marker, source->where, &applies))
            return false;
        if (applies == TRUTH_NO || is_for_other_group(project, source))
            continue;
        /* A source under a marker that depends on the machine becomes a line of its own, which adds
         * to the plain one where the marker holds. */
        Requirement line = requirement;
        if (applies == TRUTH_UNKNOWN)
            line.marker = markers_join(reader->ctx->arena, line.marker, marker);
        if (!source_apply(reader, source, &line))
            return false;
        /* uv takes no bound that is editable. */
        line.editable &= list == &reader->spec->packages;
        if (!reader_add(reader, list, line))
            return false;
        if (applies == TRUTH_YES)
            return true;
    }
    return reader_add(reader, list, requirement);
}

static bool list_read(Project *project, const Node *items, Requirements *list);

static bool named_list_read(Project *project, const char *path, const char *name, Location where)
{
    const Node *items = entry_named(project, path, name);
    return items ? list_read(project, items, &project->reader->spec->packages)
                 : fail_at(project->reader->ctx, where, "[%s] has no `%.80s`", path, name);
}

static bool item_read(Project *project, const Node *item, Requirements *list)
{
    Context *ctx = project->reader->ctx;
    if (!import_count(project->reader, item->where))
        return false;
    if (node_find(item, "include-group"))
        return named_list_read(project, GROUPS_TABLE, node_text(item, "include-group"),
                               item->where);
    Requirement requirement;
    Truth applies;
    if (!node_expect(ctx, item, NODE_SCALAR, "a dependency") ||
        !requirement_parse(ctx, item->text, item->where, &requirement) ||
        !marker_check(ctx, requirement.marker, item->where, &applies))
        return false;
    if (applies == TRUTH_NO)
        return reader_add(project->reader, list, requirement);
    requirement.marker = applies == TRUTH_YES ? NULL : requirement.marker;
    if (!*project->name || !text_equal(requirement.name, project->name))
        return sourced_add(project, list, requirement);

    /* A project names itself to reuse its extras. */
    Strings extras = text_split(ctx->arena, requirement.extras, ",");
    array_each (extra, extras)
        if (!named_list_read(project, EXTRAS_TABLE, *extra, item->where))
            return false;
    return true;
}

static bool list_read(Project *project, const Node *items, Requirements *list)
{
    enum {
        MAX_LISTS = 100
    };
    Context *ctx = project->reader->ctx;
    if (!items || is_taken(project, items))
        return true;
    if (project->taken.count == MAX_LISTS)
        return fail_at(ctx, items->where, "more groups than the limit of %d", MAX_LISTS);
    array_push(ctx->arena, &project->taken, items);
    if (!node_expect(ctx, items, NODE_LIST, text_format(ctx->arena, "`%s`", items->key)))
        return false;
    array_each (item, items->children)
        if (!item_read(project, item, list))
            return false;
    return true;
}

/* Returns the series of Python that a .python-version names, if the project's range admits all of
 * it.
 */
static Setting python_pinned(const Project *project, const char *range)
{
    Arena *arena = project->reader->ctx->arena;
    const char *path = path_join(arena, project->directory, ".python-version"), *first = "";
    Strings lines = text_split(arena, file_try_read_input(arena, path, SPEC_SIZE_LIMIT), "\r\n");
    array_each (line, lines)
        first = *first || **line == '#' ? first : *line;
    Version named = version_of(first);
    if (!named.text || named.part_count < 2)
        return (Setting){0};
    const char *series = version_prefix(arena, &named, 2);
    Range allowed = range_of(arena, text_or(range, ""));
    Version oldest = version_of(series), newest = version_of(text_format(arena, "%s.99", series));
    return range_admits(&allowed, &oldest, NULL) && range_admits(&allowed, &newest, NULL)
               ? (Setting){series, {text_or(text_after(path, "./"), path), 1}}
               : (Setting){0};
}

/* A misspelled key is an error, since its dependencies would otherwise be dropped silently. */
static bool settings_read(const Project *project)
{
    Context *ctx = project->reader->ctx;
    Node table = node_child(project->root, "project"),
         python = node_child(&table, "requires-python");
    if (!node_expect(ctx, &table, NODE_MAP, "[project]") ||
        !node_expect(ctx, &python, NODE_SCALAR, "`requires-python`"))
        return false;
    Strings keys = STRINGS("dependencies", "requires-python", "optional-dependencies");
    array_each (entry, table.children)
        array_each (key, keys)
            if (!text_equal(text_lower(ctx->arena, entry->key), *key) &&
                spelling_distance(entry->key, *key) <= 2)
                return fail_unknown(ctx, entry->where, "key", entry->key, keys);

    Node date = node_child(project->root, "tool.uv.exclude-newer");
    const char *day = text_until(ctx->arena, text_or(date.text, ""), "T");
    if (strlen(day) == strlen("2021-11-09") && strchr(day, '-'))
        project->reader->spec->exclude_newer = (Setting){day, date.where};
    else if (*day)
        import_note(project->reader, date.where, "exclude-newer is left out, since it is no date");
    Setting pinned = python_pinned(project, python.text);
    return pinned.value ? reader_set_python(project->reader, pinned.value, pinned.where)
                        : reader_set_python(project->reader, python.text, python.where);
}

/* Whether only a build of the project tells its dependencies. */
static bool is_computed(Arena *arena, const Node *root)
{
    return (strings_contain(node_texts(arena, root, "project.dynamic"), "dependencies") ||
            (!node_find(root, "project") && node_find(root, "build-system"))) &&
           !node_find(root, "project.dependencies") &&
           !node_find(root, "tool.poetry.dependencies") &&
           !node_find(root, "tool.setuptools.dynamic.dependencies.file");
}

/* Adds the project itself where uv or Poetry would install it. */
static bool project_add(const Project *project)
{
    const SpecReader *reader = project->reader;
    const Node *root = project->root;
    Arena *arena = reader->ctx->arena;
    const char *setting =
        text_or(node_text(root, "tool.uv.package"), node_text(root, "tool.poetry.package-mode"));
    bool is_package =
        *setting ? text_equal(setting, "true") : node_find(root, "build-system") != NULL;
    Strings extras = project->groups.computed;
    Requirement itself = {project->name,    project->name,
                          .range = {""},    .source = import_path(arena, project->directory, "."),
                          .editable = true, .where = root->where};
    itself.is_project = !is_computed(arena, root) && !extras.count;
    if (itself.is_project && !(is_package && text_made_of(project->name, "-")))
        return true;
    if (!itself.is_project)
        import_note(reader, (Location){root->where.file},
                    "its %s are computed, so they show only after `up` has built the project",
                    is_computed(arena, root) ? "dependencies" : "extras");
    if (extras.count)
        itself.source =
            text_format(arena, "%s[%s]", itself.source, strings_join(arena, extras, ","));
    /* Its name says nothing of a build, even if the catalog has a component of that name. */
    if (catalog_component(reader->catalog, project->name) || !text_made_of(project->name, "-")) {
        itself.name = itself.spelled = "";
        itself.is_project = false;
    }
    return reader_add(reader, &reader->spec->packages, itself);
}

static bool dependencies_read(Project *project)
{
    const SpecReader *reader = project->reader;
    const Node *root = project->root;
    Arena *arena = reader->ctx->arena;
    Requirements *packages = &reader->spec->packages;
    Location file = {root->where.file};
    const Node *declared = node_find(root, "project.dependencies"),
               *poetry = node_find(root, "tool.poetry.dependencies");
    if (!node_find(root, "project") && !node_find(root, GROUPS_TABLE) && !poetry &&
        !node_find(root, "build-system"))
        return fail_at(reader->ctx, file, "it has no [project] table, so it names no dependencies");
    Requirements listed = {0};
    Strings files = node_texts(arena, root, "tool.setuptools.dynamic.dependencies.file");
    array_each (name, files)
        if (!pip_file_read(reader, path_join(arena, project->directory, *name), file,
                           (PipOrigin){&listed, .directory = project->directory}))
            return false;
    array_each (requirement, listed)
        if (!sourced_add(project, packages, *requirement))
            return false;
    return declared || !poetry ? list_read(project, declared, packages)
                               : poetry_read(reader, poetry, project->groups.optional);
}

static bool groups_read(Project *project)
{
    array_each (group, project->groups.chosen)
        if (!(group->is_poetry ? poetry_read(project->reader, group->node, (Strings){0})
                               : list_read(project, group->node, &project->reader->spec->packages)))
            return false;
    return true;
}

/* An exclusion is an override that never applies. */
static bool exclusions_read(const Project *project, const Node *root)
{
    const SpecReader *reader = project->reader;
    Node names = node_child(root, "tool.uv.exclude-dependencies");
    array_each (item, names.children) {
        Requirement excluded;
        if (item->kind != NODE_SCALAR)
            continue;
        if (!requirement_parse(reader->ctx, item->text, item->where, &excluded))
            return false;
        excluded.marker = "sys_platform == 'never'";
        if (!reader_add(reader, &reader->spec->overrides, excluded))
            return false;
    }
    return true;
}

/* Reads what uv takes only from the root of a workspace. */
static bool bounds_read(Project *project, const Node *root)
{
    Spec *spec = project->reader->spec;
    Node overrides = node_child(root, "tool.uv.override-dependencies");
    array_each (item, overrides.children)
        if (item->kind != NODE_SCALAR)
            import_note(project->reader, item->where,
                        "an override for one package's requirements is left to uv");
        else if (!item_read(project, item, &spec->overrides))
            return false;
    return exclusions_read(project, root) &&
           list_read(project, node_find(root, "tool.uv.constraint-dependencies"),
                     &spec->constraints);
}

static void leftovers_note(const Project *project)
{
    Arena *arena = project->reader->ctx->arena;
    Location file = {project->root->where.file};
    Strings groups = {0}, left = {0},
            others = STRINGS("tool.uv.pip", "tool.uv.torch-backend", "tool.pixi", "tool.hatch.envs",
                             "dependencies");
    array_each (group, project->groups.others)
        if (!is_taken(project, group->node))
            strings_add_once(arena, &groups, group->name);
    if (groups.count)
        import_note(project->reader, file, "`--group NAME` adds an extra or a group: %s",
                    strings_prose(arena, groups, "or"));
    array_each (path, others)
        if (node_find(project->root, *path))
            array_push(arena, &left, *path);
    if (left.count)
        import_note(project->reader, file,
                    "left out: %s; name the packages that you need of them after `dodai up`",
                    strings_join(arena, left, ", "));
}

bool pyproject_read(const SpecReader *reader, const Node *root)
{
    Arena *arena = reader->ctx->arena;
    Project project = {
        reader, root, .directory = path_directory(arena, root->where.file),
        .name = package_name_normal(
            arena, text_or(node_text(root, "project.name"), node_text(root, "tool.poetry.name")))};
    /* A member of a uv workspace inherits the sources and the indexes of its root. */
    PyProject *own = pyproject_add(arena, &reader->import->projects, root);
    const PyProject *parent = own->workspace;
    const Node *workspace = parent ? &parent->root : NULL;
    entries_gather(
        &project, root,
        STRINGS("tool.uv.sources", "tool.poetry.dependencies", GROUPS_TABLE, EXTRAS_TABLE));
    entries_gather(&project, workspace, STRINGS("tool.uv.sources"));
    if (!settings_read(&project) || !groups_choose(reader, root, &project.groups) ||
        !project_indexes_read(reader, root) || !project_indexes_read(reader, workspace) ||
        !dependencies_read(&project) || !groups_read(&project) || !project_add(&project) ||
        !bounds_read(&project, workspace ? workspace : root) || !unused_sources_tie(reader, root) ||
        !unused_sources_tie(reader, workspace) || !poetry_lock_tie(reader, root) ||
        !pdm_filters_tie(reader, root))
        return false;
    Pairs members = workspace_members(arena, &reader->import->projects, own);
    array_each (member, members)
        array_push(arena, &reader->spec->reserved, member->key);
    leftovers_note(&project);
    return true;
}
