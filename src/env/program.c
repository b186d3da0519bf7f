#include "env/program.h"

#include <string.h>

#include "base/file.h"
#include "base/mapping.h"
#include "base/process.h"
#include "base/variable.h"
#include "env/shell_text.h"

enum {
    MAX_WRAPPERS = 5,
    WRAPPER_SIZE = 1024,
    LOGIN_SECONDS = 30,
};

/* Programs that run their operands as a command, each with those of its options whose value may be
 * the name of a program. Other options and values are told from the command by not being programs.
 */
static const Pair RUNNERS[] = {
    {"chrt"},
    {"compute-sanitizer"},
    {"env", "-u --unset -C --chdir"},
    {"exec", "-a"},
    {"flock"},
    {"gdb", "-ex -x"},
    {"ionice"},
    {"ltrace", "-e -o"},
    {"mpiexec", "-x"},
    {"mpirun", "-x"},
    {"ncu", "-o -k"},
    {"nice"},
    {"nohup"},
    {"nsys", "-o --output"},
    {"numactl"},
    {"prlimit"},
    {"setsid"},
    {"srun", "-J --job-name -p --partition -A --account -q --qos -o --output -e --error"},
    {"stdbuf"},
    {"strace", "-e -o"},
    {"taskset"},
    {"time", "-o --output"},
    {"timeout", "-s --signal"},
    {"valgrind"},
    {"watch"},
    {"xargs", "-a -I"},
    {"xvfb-run"},
};

/* A command on its way through wrappers. */
typedef struct {
    Context ctx; /* with the variables that they have set */
    const char *env;
    int depth; /* how many scripts lie between it and what the user typed */
} Trail;

static const char *command_other_python(Trail trail, Strings words);

static bool is_python_name(const char *program)
{
    return patterns_match(STRINGS("python", "python[0-9]*", "pypy*"), path_name(program));
}

/* Whether the program is a shim of asdf, mise or pyenv for a script of one of their Pythons. */
static bool is_python_shim(Arena *arena, const char *program)
{
    const char *shims = path_directory(arena, program);
    if (!text_equal(path_name(shims), "shims"))
        return false;
    Strings places = STRINGS("installs/python/*/bin", "versions/*/bin");
    array_each (place, places) {
        Strings bins = directory_glob(arena, path_directory(arena, shims), *place);
        array_each (bin, bins)
            if (path_exists(path_join(arena, *bin, path_name(program))) &&
                path_exists(path_join(arena, *bin, "python")))
                return true;
    }
    return false;
}

static bool is_within(const Trail *trail, const char *path)
{
    Arena *arena = trail->ctx.arena;
    const char *inside = path_join(arena, trail->env, ""),
               *directory = path_real(arena, path_directory(arena, path));
    return text_after(path, inside) ||
           (directory && text_after(path_join(arena, directory, ""), inside));
}

static const char *word_expand(const Trail *trail, const char *word)
{
    const char *rest = text_after(word, "~/");
    return variables_expand(&trail->ctx,
                            rest ? path_join(trail->ctx.arena, "${HOME}", rest) : word);
}

/* Applies a word of the form NAME=VALUE to the variables. Returns false for any other word. */
static bool assignment_apply(Trail *trail, const char *word)
{
    const char *name = text_until(trail->ctx.arena, word, "="), *equals = word + strlen(name);
    if (!*equals || !text_made_of(name, "_"))
        return false;
    trail->ctx = context_with(&trail->ctx, PAIRS({name, word_expand(trail, equals + 1)}));
    return true;
}

/* A PATH that the user has typed is a choice, as a program's own path is. */
static bool is_path_choice(const Trail *trail, const char *word)
{
    return !trail->depth && text_after(word, "PATH=");
}

static bool is_sourcing(Strings command)
{
    return strings_contain(STRINGS(".", "source"), command.items[0]);
}

/* Whether a command may change PATH in a way that its words do not show. */
static bool hides_path_change(Strings command)
{
    return is_sourcing(command) ||
           strings_contain(STRINGS("eval", "conda", "module"), command.items[0]);
}

/* Whether the command sources a file that leaves PATH alone, as a .env usually does. */
static bool sources_plain_file(const Trail *trail, Strings command)
{
    Arena *arena = trail->ctx.arena;
    const char *text = is_sourcing(command) && command.count > 1
                           ? file_read_regular(arena, word_expand(trail, command.items[1]))
                           : NULL;
    if (!text || patterns_match(STRINGS("PATH=*", "*[!A-Z_]PATH=*"), text))
        return false;
    ShellCommands inner = shell_text_commands(arena, text);
    array_each (each, inner)
        if (hides_path_change(*each))
            return false;
    return true;
}

/* Returns the first program of a few lines of shell that runs on another Python, or NULL. Of a
 * script, only the commands count that it hands over to: with `exec`, or with its own arguments. */
static const char *script_other_python(Trail trail, const char *text)
{
    Arena *arena = trail.ctx.arena;
    ShellCommands commands = shell_text_commands(arena, text);
    array_each (command, commands) {
        const char *first = command->items[0], *last = word_expand(&trail, *array_last(*command));
        if (text_equal(first, "export") || (command->count == 1 && strchr(first, '='))) {
            array_each (word, *command)
                if (assignment_apply(&trail, *word) && is_path_choice(&trail, *word))
                    return NULL;
        } else if (sources_plain_file(&trail, *command)) {
            continue;
        } else if (hides_path_change(*command)) {
            /* Nothing is known of PATH after these, except after a script's own `activate`. */
            if (!trail.depth || !text_ends(last, "/bin/activate"))
                return NULL;
            assignment_apply(&trail,
                             text_format(arena, "PATH=%s:${PATH}", path_directory(arena, last)));
        } else if (!trail.depth || text_equal(first, "exec") || strings_contain(*command, "$@") ||
                   strings_contain(*command, "${@}") || strings_contain(*command, "$*")) {
            const char *found = command_other_python(trail, *command);
            if (found)
                return found;
        }
    }
    return NULL;
}

/* Returns the start of a script, or "" for any other file. */
static const char *script_head(Arena *arena, const char *program, bool *is_whole)
{
    Mapping file = mapping_open(program);
    Bytes head = bytes_slice(file.bytes, 0, WRAPPER_SIZE);
    const char *text = bytes_start(head, "#!") ? bytes_text(arena, head) : "";
    *is_whole = head.size == file.bytes.size;
    mapping_close(&file);
    return text;
}

/* Returns the Python that a script's `#!` line names, or the next line for a long path, or NULL. */
static const char *script_python(Arena *arena, const char *program)
{
    const char *text = script_head(arena, program, &(bool){false}),
               *long_path = text_between(arena, text, "\n\'\'\'exec\' ", "\n");
    Strings words = long_path
                        ? text_split(arena, long_path, strchr("\"'", *long_path) ? "\"'" : " ")
                        : text_split(arena, text_until(arena, text, "\n"), "#! \t");
    return words.count && *words.items[0] == '/' && is_python_name(words.items[0]) ? words.items[0]
                                                                                   : NULL;
}

/* Returns the other Python that one of the environment's own programs starts, or NULL. The scripts
 * of a copy still name the original, and several Pythons may share a directory such as /usr/bin. */
static const char *stray_python(const Trail *trail, const char *program)
{
    Arena *arena = trail->ctx.arena;
    bool is_python = is_python_name(program) && !strchr(path_name(program), '-');
    const char *python = is_python ? program : script_python(arena, program),
               *own = context_variable(&trail->ctx, INTERPRETER_VARIABLE);
    if (!python)
        return NULL;
    if (own && is_within(trail, own))
        return path_is_same(python, own) ? NULL : python;
    const char *prefix = path_directory(arena, path_directory(arena, python));
    /* The original is gone if the environment was moved. */
    bool is_environment = !path_lexists(python) ||
                          path_exists(path_join(arena, prefix, "pyvenv.cfg")) ||
                          path_exists(path_join(arena, prefix, "conda-meta"));
    /* A link to another environment's program is meant to start that. */
    return is_environment && !path_is_same(prefix, trail->env) && !path_link_target(arena, program)
               ? python
               : NULL;
}

/* Whether a program is, or hands over to, a Python outside the environment. It follows the `#!`
 * line, and the commands of a short wrapper. */
static bool starts_other_python(Trail trail, const char *program)
{
    Arena *arena = trail.ctx.arena;
    if (trail.depth++ == MAX_WRAPPERS)
        return false;
    if (is_within(&trail, program))
        return stray_python(&trail, program);
    if (is_python_name(program) || is_python_shim(arena, program))
        return true;
    bool is_wrapper;
    const char *text = script_head(arena, program, &is_wrapper);
    /* These are what pip and uv write for a long path, and the shims of pyenv and asdf. */
    return patterns_match(
               STRINGS("*\'\'\'exec\' */python*", "*pyenv* exec *", "*asdf-plugin: python *"),
               text) ||
           command_other_python(trail, text_split(arena, text_until(arena, text, "\n"), "#! \t")) ||
           (is_wrapper && script_other_python(trail, text));
}

static const Pair *runner_find(const char *program)
{
    for (size_t i = 0; i < COUNT_OF(RUNNERS); i++)
        if (text_equal(RUNNERS[i].key, path_name(program)))
            return &RUNNERS[i];
    return NULL;
}

/* What `sh -c TEXT` is to do. */
typedef struct {
    const char *text; /* NULL for any other command */
    bool is_login;
} InlineScript;

static InlineScript inline_script(Strings words)
{
    if (!strings_contain(STRINGS("sh", "bash", "dash", "zsh", "ksh"), path_name(words.items[0])))
        return (InlineScript){0};
    bool has_text = false, is_login = false;
    size_t i = 1;
    for (; i < words.count && patterns_match(STRINGS("-*", "+*"), words.items[i]); i++) {
        const char *option = words.items[i];
        if (text_after(option, "--")) {
            is_login |= text_equal(option, "--login");
            i += strings_contain(STRINGS("--rcfile", "--init-file"), option);
            continue;
        }
        has_text |= strchr(option, 'c') != NULL;
        is_login |= strchr(option, 'l') != NULL;
        /* Each `o` takes a word, as in `-euo pipefail`. */
        for (; *option; option++)
            i += *option == 'o' || *option == 'O';
    }
    return (InlineScript){has_text && i < words.count ? words.items[i] : NULL,
                          is_login && !strings_contain(words, "--noprofile")};
}

/* A login shell's start-up files may set PATH anew, as Debian's do. Only running them tells. */
static void login_path_apply(Trail *trail, const char *shell)
{
    Command command = {STRINGS(shell, "-l", "-c", "printf '\\nPATH=%s\\n' \"$PATH\""),
                       .time_limit = LOGIN_SECONDS};
    Strings lines = text_split(trail->ctx.arena, process_run(&trail->ctx, &command).output, "\n");
    array_each (line, lines)
        if (text_after(*line, "PATH="))
            assignment_apply(trail, *line);
}

/* Returns the text that a runner gives to a shell, if `words` start with that, and else NULL. */
static const char *runner_script(const Pair *runner, Strings words)
{
    if (text_equal(runner->key, "flock") && words.count > 1 &&
        strings_contain(STRINGS("-c", "--command"), words.items[0]))
        return words.items[1];
    return text_equal(runner->key, "watch") && strchr(words.items[0], ' ') ? words.items[0] : NULL;
}

/* Returns the program of a command if that runs on another Python, and else NULL. */
static const char *command_other_python(Trail trail, Strings words)
{
    const Pair *runner = NULL;
    for (size_t i = 0; i < words.count; i++) {
        if (is_path_choice(&trail, words.items[i]))
            return NULL;
        if (assignment_apply(&trail, words.items[i]))
            continue;
        const char *word = word_expand(&trail, words.items[i]);
        Strings rest = {words.items + i, words.count - i};
        if (runner && runner_script(runner, rest))
            return script_other_python(trail, runner_script(runner, rest));
        if (runner && *word == '-') {
            i += strings_contain(text_split(trail.ctx.arena, runner->value, " "), word);
            continue;
        }
        if (runner_find(word)) {
            runner = runner_find(word);
            continue;
        }
        bool is_path = strchr(word, '/');
        const char *program = is_path ? word : program_find(&trail.ctx, word);
        if (runner && !(program && path_is_program(program)))
            continue;
        InlineScript script = inline_script(rest);
        if (script.text && script.is_login)
            login_path_apply(&trail, word);
        if (script.text)
            return script_other_python(trail, script.text);
        return program && (trail.depth || !is_path) && starts_other_python(trail, program) ? program
                                                                                           : NULL;
    }
    return NULL;
}

static bool fail_broken(Context *ctx, const char *program)
{
    error_set(ctx, STATUS_FAILED, "the environment's %s is broken: %s is no program",
              path_name(program), text_or(path_link_target(ctx->arena, program), program));
    return fail_hint(ctx, "`dodai up` makes a whole environment from the lock");
}

static bool fail_stray(Context *ctx, const char *program, const char *python)
{
    const char *own = context_variable(ctx, INTERPRETER_VARIABLE);
    error_set(ctx, STATUS_FAILED, "`%s` would start %s, which is not this environment's Python",
              path_name(program), own ? text_or(path_real(ctx->arena, python), python) : python);
    if (own)
        return fail_hint(ctx, "write `%s`, with `-m MODULE` for a package's program",
                         path_name(own));
    return fail_hint(
        ctx, "a copied or moved environment's scripts still name the original; use `python -m "
             "MODULE`, or make the environment anew");
}

Pairs env_stray_programs(const Context *ctx, const char *env, const char *pattern)
{
    Pairs strays = {0};
    Strings programs = directory_glob(ctx->arena, path_join(ctx->arena, env, "bin"), pattern);
    array_each (program, programs) {
        const char *python = stray_python(&(Trail){*ctx, env}, *program);
        if (python)
            array_push(ctx->arena, &strays, (Pair){path_name(*program), python});
    }
    return strays;
}

bool env_program_check(Context *ctx, const char *env, Strings arguments)
{
    Arena *arena = ctx->arena;
    /* Any program may start `python`, and would then get the next one on PATH. */
    const char *python = path_join(arena, env, "bin/python");
    if (!path_is_program(python) &&
        (path_lexists(python) || path_exists(path_join(arena, env, "dodai"))))
        return fail_broken(ctx, python);
    const char *name = arguments.items[0], *own = text_format(arena, "%s/bin/%s", env, name);
    if (!strchr(name, '/') && path_lexists(own) && !path_is_program(own))
        return fail_broken(ctx, own);
    Trail trail = {*ctx, env};
    const char *found = command_other_python(trail, arguments);
    if (!found)
        return true;
    if (is_within(&trail, found))
        return fail_stray(ctx, found, stray_python(&trail, found));
    if (path_is_program(text_format(arena, "%s/bin/%s", env, path_name(found)))) {
        error_set(ctx, STATUS_FAILED,
                  "the command would start %s in place of the environment's `%s`", found,
                  path_name(found));
        return fail_hint(ctx,
                         "a login shell or a wrapper leads there; leave out the shell's -l, or "
                         "give the program's full path");
    }
    error_set(ctx, STATUS_FAILED, "the environment has no `%s`, and %s runs on another Python",
              path_name(found), found);
    return fail_hint(ctx, "`dodai add` the package that has it; or, if you mean that program, "
                          "give its full path");
}
