#include "project/shell.h"

#include "base/embedded.h"
#include "base/file.h"
#include "env/program.h"
#include "host/host.h"

/* Writes a start-up file, unless it is there. */
static bool startup_write(Context *ctx, const char *path, const char *template)
{
    const char *text = embedded_text(template);
    return text_equal(file_read(ctx->arena, path), text) ||
           (directory_create(ctx, path_directory(ctx->arena, path)) &&
            file_replace(ctx, path, text, 0666));
}

/* Leads zsh, bash and fish to the start-up files in `directory`. The user's own files may hand over
 * to any of them, so this does not go by $SHELL. */
static void startup_variables_set(const Context *ctx, const char *directory, Pairs *variables)
{
    Arena *arena = ctx->arena;
    const char *hook = ". \"$DODAI_STARTUP/.zshrc\" late",
               *prompt = text_replace(arena, text_or(context_variable(ctx, "PROMPT_COMMAND"), ":"),
                                      hook, ":"),
               *data =
                   text_or(context_variable(ctx, "XDG_DATA_DIRS"), "/usr/local/share:/usr/share");
    /* Within an outer `dodai shell` that has not read them, ZDOTDIR is not the user's. */
    pairs_set(arena, variables, "DODAI_ZDOTDIR",
              text_or(context_variable(ctx, "DODAI_ZDOTDIR"),
                      context_user_directory(ctx, "ZDOTDIR", ".")));
    pairs_set(arena, variables, "ZDOTDIR", directory);
    pairs_set(arena, variables, "DODAI_STARTUP", directory);
    pairs_set(arena, variables, "DODAI_PROMPT_COMMAND", hook);
    pairs_set(arena, variables, "PROMPT_COMMAND", text_format(arena, "%s\n%s", prompt, hook));
    pairs_set(arena, variables, "XDG_DATA_DIRS", text_format(arena, "%s:%s", directory, data));
}

/* Nothing is written into an environment that is not dodai's. */
static const char *startup_directory(Context *ctx, const Entry *entry)
{
    if (entry->generation.finished)
        return path_join(ctx->arena, entry->path, "dodai");
    const char *cache = host_cache_directory(ctx);
    return cache ? path_join(ctx->arena, cache, "shell") : directory_temporary(ctx);
}

/* What is typed into a shell cannot be checked, as the command of `run` is. */
static void strays_report(const Context *ctx, const Entry *entry, const Command *command)
{
    enum {
        MAX_NAMED = 4
    };
    Context inside = context_with(ctx, command->variables);
    Pairs programs = env_stray_programs(&inside, entry->path, "*");
    Strings strays = {0};
    array_each (program, programs)
        array_push(ctx->arena, &strays, program->key);
    if (strays.count)
        report(ctx, EVENT_WARNING, "%s would start another Python than %s",
               strings_brief(ctx->arena, strays, MAX_NAMED), entry->env.interpreter);
}

bool shell_command(Context *ctx, const Entry *entry, Command *command)
{
    Arena *arena = ctx->arena;
    const char *shell =
        text_or(context_variable(ctx, "SHELL"), text_or(program_find(ctx, "bash"), "/bin/sh"));
    const char *directory = startup_directory(ctx, entry);
    if (!directory)
        return false;
    const char *startup = path_join(arena, directory, ".zshrc");
    bool written = startup_write(ctx, startup, "data/templates/shell.sh") &&
                   startup_write(ctx, path_join(arena, directory, "fish/vendor_conf.d/dodai.fish"),
                                 "data/templates/shell.fish");
    if (!written)
        report(ctx, EVENT_WARNING, "your shell's start-up files may hide the environment: %s",
               error_text(arena, error_take(ctx)));

    Strings arguments = {0};
    strings_add(arena, &arguments, shell);
    if (written && text_equal(path_name(shell), "bash"))
        strings_add(arena, &arguments, "--rcfile", startup);
    if (text_equal(path_name(shell), "fish"))
        strings_add(arena, &arguments, "--init-command",
                    "set -gx PATH $DODAI_ENV/bin $PATH; functions --erase python python3 pip pip3");
    if (!env_program_check(ctx, entry->path,
                           STRINGS(path_join(arena, entry->path, "bin/python"))) ||
        !entry_command(ctx, entry, arguments, command))
        return false;
    if (!entry->generation.finished)
        strays_report(ctx, entry, command);
    pairs_set(arena, &command->variables, "DODAI_ENV", entry->path);
    if (written)
        startup_variables_set(ctx, directory, &command->variables);
    return true;
}
