#include "spec/workspace.h"

#include "base/file.h"
#include "model/requirement.h"

/* As in uv, only the nearest pyproject.toml above a project can be the root of its workspace. */
static PyProject *workspace_find(Arena *arena, Map *files, const char *path)
{
    const char *above = path_directory(arena, path), *own = text_or(path_real(arena, above), "/");
    for (const char *directory = own; !text_equal(directory, "/");) {
        directory = path_directory(arena, directory);
        above = text_equal(above, ".") ? ".." : path_join(arena, above, "..");
        path = path_join(arena, above, "pyproject.toml");
        if (!path_is_regular(path))
            continue;
        PyProject *parent = pyproject_load(arena, files, path);
        Node table = node_child(parent ? &parent->root : NULL, "tool.uv.workspace");
        const char *member = text_after(own, path_join(arena, directory, ""));
        return patterns_match(node_texts(arena, &table, "members"), member) &&
                       !patterns_match(node_texts(arena, &table, "exclude"), member)
                   ? parent
                   : NULL;
    }
    return NULL;
}

PyProject *pyproject_add(Arena *arena, Map *files, const Node *root)
{
    const char *path = root->where.file;
    PyProject *project = arena_new(arena, PyProject, 1);
    project->root = *root;
    *map_slot(arena, files, path) = project;
    *map_slot(arena, files, text_or(path_real(arena, path), path)) = project;
    project->workspace = workspace_find(arena, files, path);
    return project;
}

PyProject *pyproject_load(Arena *arena, Map *files, const char *path)
{
    PyProject *known = map_get(files, path);
    known = known ? known : map_get(files, text_or(path_real(arena, path), path));
    Node root;
    return known || !toml_try_read(arena, path, &root) ? known : pyproject_add(arena, files, &root);
}

Pairs workspace_members(Arena *arena, Map *files, PyProject *project)
{
    PyProject *top = project->workspace ? project->workspace : project;
    if (top->members.count)
        return top->members;
    const char *base = path_directory(arena, top->root.where.file);
    Map seen = {0};
    Strings patterns = node_texts(arena, &top->root, "tool.uv.workspace.members");
    array_each (pattern, patterns) {
        Strings directories = directory_glob(arena, base, *pattern);
        array_each (directory, directories) {
            if (!map_add(arena, &seen, text_or(path_real(arena, *directory), *directory)))
                continue;
            PyProject *member =
                pyproject_load(arena, files, path_join(arena, *directory, "pyproject.toml"));
            const char *name = package_name_normal(
                arena, node_text(member ? &member->root : NULL, "project.name"));
            if (*name)
                array_push(arena, &top->members, (Pair){name, *directory});
        }
    }
    return top->members;
}
