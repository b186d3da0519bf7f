#include "up/succession.h"

#include <string.h>

#include "base/file.h"
#include "env/file_record.h"
#include "env/inventory.h"
#include "project/generations.h"

static bool has_plugins(Arena *arena, const char *dist_info)
{
    Strings lines = text_split(
        arena, file_read_regular(arena, path_join(arena, dist_info, "entry_points.txt")), "\n");
    array_each (line, lines)
        if (**line == '[' && !strings_contain(STRINGS("[console_scripts]", "[gui_scripts]"), *line))
            return true;
    return false;
}

static void change_add(Arena *arena, const char *name, const char *dist_info,
                       Succession *succession)
{
    bool is_old = text_after(dist_info, path_join(arena, succession->before->path, ""));
    map_add(arena, &succession->packages, "*"); /* for an import that has listed them all */
    map_add(arena, &succession->packages, text_replace(arena, name, "-", ""));
    succession->reaches_all |= has_plugins(arena, dist_info);
    Strings rows =
        text_split(arena, file_read_regular(arena, path_join(arena, dist_info, "RECORD")), "\n");
    array_each (row, rows) {
        const char *path = wheel_row_split(arena, text_trim(arena, *row)).path;
        bool is_outside = text_after(path, "..") || *path == '/';
        /* A library in the environment's own `lib` may be found in place of the system's. And
         * nothing tells which import has run a program in `bin`, or read a file in `share`. */
        succession->reaches_all |= is_outside ? is_old || strstr(path_name(path), ".so")
                                              : text_ends(text_until(arena, path, "/"), ".pth");
        if (!is_outside)
            map_add(arena, &succession->names, text_until(arena, path, "/."));
    }
}

/* Adds the packages of one side that the other does not have as they are. */
static void side_compare(Arena *arena, const char *env, Packages own, Packages others,
                         Succession *succession)
{
    Pairs wheels = env_wheels(arena, env);
    array_each (package, own) {
        if (packages_have_same_files(arena, others, package))
            continue;
        const char *dist_info =
            provider_has_own_names(package->provider) ? NULL : pairs_get(wheels, package->name);
        if (dist_info)
            change_add(arena, package->name, dist_info, succession);
        else
            succession->reaches_all = true;
    }
}

Succession succession_find(Context *ctx, const Generation *before, const char *env,
                           const Stack *stack)
{
    Arena *arena = ctx->arena;
    Stack old;
    if (!before || !before->finished || !generation_stack(ctx, before, &old)) {
        error_take(ctx); /* a damaged generation has proven nothing */
        return (Succession){0};
    }
    Succession succession = {before};
    Packages was = stack_contents(arena, &old), is = stack_contents(arena, stack);
    side_compare(arena, before->path, was, is, &succession);
    side_compare(arena, env, is, was, &succession);
    return succession;
}
