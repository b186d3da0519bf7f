#include "env/local_code.h"

#include "base/digest.h"
#include "base/file.h"
#include "base/json.h"
#include "env/file_record.h"
#include "env/inventory.h"
#include "model/requirement.h"

/* conda's packages name the directory in which their packager built them. */
static bool is_built_here(Arena *arena, const char *dist_info, const json_t *origin)
{
    if (!json_object_get(origin, "dir_info") && !json_object_get(origin, "vcs_info"))
        return false;
    const char *installer = file_read_regular(arena, path_join(arena, dist_info, "INSTALLER"));
    return !text_after(text_or(installer, ""), "conda");
}

/* Adds a line for a module. `sha256` is NULL if it is not known. */
static void module_add(Arena *arena, const char *path, const char *sha256, Strings *lines)
{
    Strings generated = STRINGS("version.py", "*_version*", "_build*", "*build_info*",
                                "build_config.py", "__config__.py");
    if (text_ends(path, ".py") && !patterns_match(generated, path_name(path)))
        array_push(arena, lines,
                   text_format(arena, "%s %s", path,
                               sha256 ? sha256 : text_or(digest_file(arena, path), "")));
}

/* Adds the modules of a package's directory. One with a dot in its name cannot be imported. */
static void modules_add(Arena *arena, const char *directory, Strings *lines)
{
    Strings names = directory_list(arena, directory);
    array_each (name, names) {
        const char *path = path_join(arena, directory, *name);
        if (text_matches(*name, "*.*"))
            module_add(arena, path, NULL, lines);
        else if (!path_link_target(arena, path))
            modules_add(arena, path, lines);
    }
}

/* An editable package's code stays in its `source`, where scripts and results lie beside it. So
 * only `src` counts, and what has one of the package's own names. */
static void editable_add(Arena *arena, Pair wheel, const char *source, Strings *lines)
{
    Strings names = text_split(
        arena, file_read_regular(arena, path_join(arena, wheel.value, "top_level.txt")), "\r\n");
    strings_add_once(arena, &names, text_replace(arena, wheel.key, "-", "_"));
    strings_add_once(arena, &names, "src");
    array_each (name, names) {
        modules_add(arena, path_join(arena, source, *name), lines);
        module_add(arena, text_format(arena, "%s/%s.py", source, *name), NULL, lines);
    }
}

static const char *code_digest(Arena *arena, const char *env, Pair wheel, const json_t *origin)
{
    Strings lines = {0};
    if (json_is_true(json_object_get(json_object_get(origin, "dir_info"), "editable"))) {
        editable_add(arena, wheel, location_path(arena, json_text(origin, "url")), &lines);
    } else {
        FileRecords files = files_of_wheel(arena, env, wheel.value);
        array_each (file, files)
            module_add(arena, path_join(arena, env, file->path), file->sha256, &lines);
    }
    strings_sort(lines);
    /* The environment may be named through a link on one host, and not on another. */
    return text_format(
        arena, "%.8s",
        digest_text(arena, text_replace(arena, strings_join(arena, lines, "\n"), env, "")));
}

Pairs env_local_code(Arena *arena, const char *env)
{
    Pairs code = {0}, wheels = env_wheels(arena, env);
    array_each (wheel, wheels) {
        const json_t *origin =
            json_parse(file_read_regular(arena, path_join(arena, wheel->value, "direct_url.json")));
        if (is_built_here(arena, wheel->value, origin))
            array_push(arena, &code, (Pair){wheel->key, code_digest(arena, env, *wheel, origin)});
    }
    return code;
}
