/* Finds an environment that was copied or moved. Its scripts still name the original, so its `pip`
 * installs there, and its `activate` leads there. */
#include "base/file.h"
#include "doctor/checks/check.h"
#include "env/program.h"
#include "env/shell_text.h"

enum {
    MAX_NAMED = 4
};

/* Returns the other directory that a venv's `activate` puts on PATH, or NULL. */
static const char *activated_elsewhere(Arena *arena, const char *prefix)
{
    Strings lines =
        text_split(arena, file_read_regular(arena, path_join(arena, prefix, "bin/activate")), "\n");
    array_each (line, lines) {
        const char *value =
            text_after(text_or(text_after(*line, "export "), *line), "VIRTUAL_ENV=");
        ShellCommands commands = shell_text_commands(arena, text_or(value, ""));
        const char *path = commands.count ? commands.items->items[0] : "";
        if (*path == '/' && !path_is_same(path, prefix))
            return path;
    }
    return NULL;
}

void check_moved(const Scan *scan, FindingSink *out)
{
    Arena *arena = scan->arena;
    const Environment *env = &scan->env;
    if (!scan->start || (env->kind != ENV_VENV && env->kind != ENV_CONDA))
        return;
    /* A conda environment has thousands of programs, and pip stands for them. */
    Context plain = context_with(scan->ctx, PAIRS({INTERPRETER_VARIABLE}));
    Pairs strays = env_stray_programs(&plain, env->prefix, env->kind == ENV_VENV ? "*" : "pip*");
    const char *activated = env->kind == ENV_VENV ? activated_elsewhere(arena, env->prefix) : NULL;
    if (!strays.count && !activated)
        return;
    const char *original =
        activated ? activated : path_directory(arena, path_directory(arena, strays.items->value));
    Finding *finding =
        finding_report(out, "environment-moved", SEVERITY_WARNING, NULL,
                       "the environment's scripts lead to %s, %s", original,
                       path_exists(original) ? "which is another environment" : "which is gone");
    Strings names = {0};
    array_each (stray, strays)
        array_push(arena, &names, stray->key);
    if (names.count)
        evidence_add(out, finding, "%s would start %s", strings_brief(arena, names, MAX_NAMED),
                     strays.items->value);
    if (activated)
        evidence_add(out, finding, "bin/activate puts %s/bin on PATH", activated);
    if (path_exists(path_join(arena, env->prefix, "dodai/generation.json")))
        advice_add(out, finding, "dodai up    # in the project, makes it anew from the lock");
}
