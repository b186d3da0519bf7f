#include "spec/project_files.h"

#include "base/file.h"
#include "spec/from_file.h"
#include "spec/node.h"

Strings project_files_find(Arena *arena, const char *directory)
{
    Strings found = {0}, patterns = STRINGS("dodai.yaml", "pyproject.toml", "requirements.txt",
                                            "*requirements*.txt", "requirements*.in",
                                            "requirements/*.txt", "environment.y*ml");
    array_each (pattern, patterns) {
        Strings paths = directory_glob(arena, directory, *pattern);
        array_each (path, paths)
            if (path_is_regular(*path))
                strings_add_once(arena, &found, *path);
    }
    Node own;
    if (yaml_try_read(arena, path_join(arena, directory, "dodai.yaml"), &own) &&
        path_is_regular(path_join(arena, directory, node_text(&own, "from"))))
        strings_add_once(arena, &found, path_join(arena, directory, node_text(&own, "from")));
    return found;
}

bool project_file_read(Context *ctx, const Catalog *catalog, const char *path, Spec *spec)
{
    const char *yaml;
    if (!spec_read(ctx, catalog, path, spec, &yaml))
        return false;
    if (spec->from.value && spec->from.where.file)
        spec->from.value =
            path_join(ctx->arena, path_directory(ctx->arena, path), spec->from.value);
    if (!spec_complete(ctx, catalog, NULL, spec))
        return false;
    array_each (target, spec->targets)
        array_each (line, target->packages)
            array_push(ctx->arena, &spec->packages, *line);
    return true;
}

/* Whether a pyproject.toml says what the project needs, and is not only for its tools' settings.
 * One that cannot be read counts, so that its error is shown. */
static bool names_dependencies(Arena *arena, const char *path)
{
    Node root;
    return !toml_try_read(arena, path, &root) ||
           node_child(&root, "project.dependencies").children.count ||
           node_find(&root, "tool.poetry.dependencies") ||
           strings_contain(node_texts(arena, &root, "project.dynamic"), "dependencies");
}

Strings project_files_to_follow(Arena *arena)
{
    Strings found = {0}, names = STRINGS("requirements.txt", "environment.yml", "environment.yaml");
    const char *pyproject = "pyproject.toml";
    Node root;
    if (path_is_regular(pyproject) && names_dependencies(arena, pyproject))
        array_push(arena, &found, pyproject);
    array_each (name, names)
        if (path_is_regular(*name))
            array_push(arena, &found, *name);
    if (!found.count && toml_try_read(arena, pyproject, &root) &&
        (node_find(&root, "project") || node_find(&root, "dependency-groups") ||
         node_find(&root, "build-system")))
        array_push(arena, &found, pyproject);
    return found;
}
