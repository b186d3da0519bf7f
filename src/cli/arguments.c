/* Defines the options of all commands, and parses a command line into Arguments. */
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "cli/subcommand.h"

const Option options[OPTION_COUNT] = {
    [OPTION_FILE] = {"file", 'f', "FILE",
                     "a dodai.yaml, requirements.txt, environment.yml or pyproject.toml"},
    [OPTION_GROUP] = {"group", 0, "NAME,...", "an extra or a dependency group of pyproject.toml",
                      "--extra"},
    [OPTION_PYTHON] = {"python", 0, "VERSION", "such as 3.12, 3.12.4 or \">=3.10\""},
    [OPTION_INSTALLER] = {"installer", 0, "NAME", "uv (the default), conda or spack"},
    [OPTION_GPU] = {"gpu", 0, "GPU", "a name, a compute capability, a list of them, or none"},
    [OPTION_DRIVER] = {"driver", 0, "VERSION",
                       "NVIDIA's driver; with --gpu and without this, it is chosen too"},
    [OPTION_OS] = {"os", 0, "NAME", "such as ubuntu24.04, debian12 or rocky9"},
    [OPTION_ARCH] = {"arch", 0, "NAME", "x86_64 or aarch64"},
    [OPTION_TARGET] = {"target", 0, "NAME",
                       "one of the spec's `targets`; by default the first that runs here"},
    [OPTION_DIFF_TARGET] = {"target", 0, "NAME", "compare only this target of a lock"},
    [OPTION_UPGRADE] = {"upgrade", 0, NULL,
                        "choose the newest versions again: of PKG, or with none of all"},
    [OPTION_LOCKED] = {"locked", 0, NULL, "exactly what dodai.lock says, or fail"},
    [OPTION_OFFLINE] = {"offline", 0, NULL,
                        "ask no index, even about packages outside the catalog"},
    [OPTION_KERNEL] = {"kernel", 0, NULL, "add ipykernel and register a Jupyter kernel"},
    [OPTION_CPU_CHECK] = {"cpu-check", 0, NULL,
                          "install for a GPU that is not here, as on a login node"},
    [OPTION_NO_DOCTOR] = {"no-doctor", 0, NULL, "do not have doctor examine the new environment"},
    [OPTION_BUNDLE] = {"bundle", 0, "FILE", "install what `dodai bundle` wrote, with no network"},
    [OPTION_BUNDLE_OUTPUT] = {"output", 'o', "FILE", "the tar file to write"},
    [OPTION_OUTPUT] = {"output", 'o', "PATH",
                       "write into this directory or file instead of to stdout"},
    [OPTION_DRY_RUN] = {"dry-run", 'n', NULL, "only show what would be done"},
    [OPTION_IMAGE] = {"image", 0, "NAME", "what the container image is called (default: stack)"},
    [OPTION_COMMAND] = {"command", 0, "TEXT",
                        "the job for slurm and k8s (default: python train.py)"},
    [OPTION_REPLACE_DRIVER] = {"replace-driver", 0, NULL,
                               "replace NVIDIA's driver although it works"},
    [OPTION_KEEP] = {"keep", 0, "N", "also keep the N newest of the other generations"},
    [OPTION_CACHES] = {"caches", 0, NULL, "also empty the caches, which other projects share"},
    [OPTION_KEEP_CACHES] = {"keep-caches", 0, NULL,
                            "touch nothing outside the project, not even Spack's unused packages"},
    [OPTION_FORCE_REMOVAL] = {"force", 0, NULL,
                              "also remove generations that may be in use where dodai cannot look"},
    [OPTION_KEEP_PACKAGE] = {"keep", 0, "PKG,...", "leave these packages as they are"},
    [OPTION_IMPORTS] = {"imports", 0, NULL, "also import the packages, which runs their code"},
    [OPTION_WHY] = {"why", 0, "LIBRARY", "show the search that picks the copy of a library"},
    [OPTION_BUG_REPORT] = {"report", 0, "FILE",
                           "also write a file for a bug report, with no names or credentials"},
    [OPTION_ENV] = {"env", 0, "ENV", "have doctor confirm the cause in this environment"},
    [OPTION_RUN_ENV] = {"env", 0, "ENV",
                        "in this environment: a directory, an interpreter or conda's name"},
    [OPTION_CAUSE] = {"cause", 0, "ID", "show the page of a cause"},
    [OPTION_LIST] = {"list", 0, NULL, "list the causes"},
    [OPTION_RANKS] = {"num-proc", 0, "N", "how many ranks; by default one in each slot",
                      "-np --np"},
    [OPTION_HOSTS] = {"hosts", 'H', "[HOST:SLOTS,...]",
                      "on these hosts; with no list, on Slurm's or on the spec's"},
    [OPTION_HOSTFILE] = {"hostfile", 0, "FILE", "on the hosts in this file, as `NAME slots=N`",
                         "-hostfile"},
    [OPTION_PORT] = {"ssh-port", 'p', "PORT", "the port of the hosts' sshd"},
    [OPTION_IDENTITY] = {"ssh-identity-file", 'i', "FILE", "the key to log in with"},
    [OPTION_FORWARD] = {"forward", 'x', "NAME,...", "send these secret variables to the hosts too"},
    [OPTION_INTERFACE] = {"network-interface", 0, "NAME,...", "join the hosts through one of these",
                          "--network-interfaces"},
    [OPTION_LAUNCHER] = {"launcher", 0, "NAME", "mpirun, torchrun, horovodrun or srun"},
    [OPTION_FORCE] = {"force", 0, NULL, "start although the hosts' packages or scripts differ"},
    [OPTION_STALL] = {"stall", 0, "SECONDS",
                      "say who waits for whom after so long: 300; 0 for never"},
    [OPTION_STALL_EXIT] = {"stall-exit", 0, NULL, "end the job when it has stalled"},
    [OPTION_TRAIN] = {"train", 0, NULL, "also train a small CNN, alone and data-parallel"},
    [OPTION_DATA] = {"data", 0, "DIR",
                     "train on the four IDX files there, instead of downloading MNIST"},
    [OPTION_ACCURACY] = {"accuracy", 0, "PERCENT",
                         "what training must reach: 98 on MNIST, else 83"},
    [OPTION_ONLY] = {"only", 0, "WORD,...", "only the stages with one of these in their name"},
    [OPTION_DEADLINE] = {"deadline", 0, "SECONDS",
                         "after which a stage, a workload or an import counts as hung"},
    [OPTION_ALL_PAIRS] = {"all-pairs", 0, NULL, "measure the link between every two hosts"},
    [OPTION_WRITE_EXAMPLES] = {"write-examples", 0, "DIR", "only write the training scripts there"},
    [OPTION_BENCH] = {"bench", 0, NULL, "measure a new generation against the current one"},
    [OPTION_WORKLOAD] = {"workload", 0, "NAME,...",
                         "bert, cnn, matmul or all-reduce; also bert-train, cnn-eval"},
    [OPTION_PRECISION] = {"precision", 0, "NAME,...", "fp32, fp16, bf16 or apex"},
    [OPTION_MODEL] = {"model", 0, "NAME",
                      "fine-tune this model of the Hugging Face hub, or of a directory"},
    [OPTION_BATCH] = {"batch", 0, "N", "samples in a step (default: 8)"},
    [OPTION_METRIC] = {"metric", 0, "NAME,...",
                       "a speed that COMMAND prints; 1/NAME if less is faster"},
    [OPTION_SECONDS] = {"seconds", 0, "N", "take about so long in all (default: 120)"},
    [OPTION_ROUNDS] = {"rounds", 0, "N", "exactly so many, each with new processes"},
    [OPTION_MAX_SLOWDOWN] = {"max-slowdown", 0, "PERCENT",
                             "refuse what is clearly slower by more than this"},
    [OPTION_SAVE] = {"save", 0, "FILE",
                     "write the measurements as JSON, which `bench` reads again"},
    [OPTION_MARKDOWN] = {"markdown", 0, "[FILE.md]", "print or write the result as Markdown",
                         .files = "*.md *.markdown"},
    [OPTION_HTML] = {"html", 0, "[FILE.html]", "print or write the result as one web page",
                     .files = "*.html *.htm"},
    [OPTION_JSON] = {"json", 0, NULL, "print the result as JSON"},
    [OPTION_STRICT] = {"strict", 0, NULL, "exit with 1 after a warning"},
    [OPTION_YES] = {"yes", 'y', NULL, "answer yes to any question"},
    [OPTION_QUIET] = {"quiet", 'q', NULL, "show no progress and no notes"},
    [OPTION_VERBOSE] = {"verbose", 'v', NULL, "show more"},
    [OPTION_HELP] = {"help", 'h', NULL, "show this help"},
};

static bool option_has_alias(Arena *arena, const Option *option, const char *written)
{
    return strings_contain(text_split(arena, option->aliases, " "), written);
}

/* Returns the length of the option's name at the start of the word. */
static size_t name_length(Arena *arena, const Subcommand *subcommand, const char *word)
{
    const char *name = text_until(arena, word, "=");
    bool is_long = word[1] == '-';
    for (size_t id = 0; id < OPTION_COUNT; id++)
        is_long |= subcommand->options >> id & 1 && option_has_alias(arena, &options[id], name);
    return is_long ? strlen(name) : 2;
}

/* After `--hosts` or `--html`, a word is the value only if it could not be an operand. */
static bool value_follows(Arena *arena, const Subcommand *subcommand, const Option *option,
                          const char *written, const char *next)
{
    if (option->files)
        return *next != '-' &&
               patterns_match(text_split(arena, option->files, " "), text_lower(arena, next));
    if (option->value[0] != '[' || written[1] != '-')
        return !text_after(next, "--");
    return *next != '-' &&
           (subcommand->runs_operands || (strpbrk(next, ",:") && !strpbrk(next, "/<>=")));
}

/* Abbreviations are refused, since one that works today could break when an option is added. */
const Option *option_find(Context *ctx, const Subcommand *subcommand, const char *written)
{
    Strings names = {0};
    for (size_t id = 0; id < OPTION_COUNT; id++) {
        const Option *option = &options[id];
        if (!subcommand_takes(subcommand, id))
            continue;
        array_push(ctx->arena, &names, text_format(ctx->arena, "--%s", option->name));
        if (text_equal(written, *array_last(names)) ||
            (written[1] == option->letter && !written[2]) ||
            option_has_alias(ctx->arena, option, written))
            return option;
    }
    error_set_unknown(ctx, (Location){0}, "option", written, names);
    ctx->error.hints = (Strings){0};
    error_add_hint(ctx, "see `dodai %s --help`", subcommand->name);
    return NULL;
}

/* Reads the option at `*at`, and moves on past its value. */
static bool option_read(Context *ctx, const Subcommand *subcommand, Strings words, size_t *at,
                        Arguments *arguments)
{
    const char *word = words.items[*at];
    size_t length = name_length(ctx->arena, subcommand, word);
    const char *written = text_copy(ctx->arena, word, length);
    const char *value = word[length] ? word + length + (word[length] == '=') : NULL;
    const Option *option = option_find(ctx, subcommand, written);
    if (!option)
        return false;
    if (!option->value && value)
        return fail(ctx, STATUS_USAGE, "%s takes no value, but `%.80s` gives one", written, word);
    if (option->value && !value && *at + 1 < words.count &&
        value_follows(ctx->arena, subcommand, option, written, words.items[*at + 1]))
        value = words.items[++*at];
    bool is_bare = option->value && !value && option->value[0] == '[' && written[1] == '-';
    const char *next = *at + 1 < words.count ? words.items[*at + 1] : "-";
    if (is_bare && !option->files && *next != '-' && *next != '.' && !strpbrk(next, "/<>="))
        return fail(ctx, STATUS_USAGE,
                    "`%s %.80s` is unclear: write `-%c %.80s` if that is a host, else put it first",
                    written, next, option->letter, next);
    if (is_bare)
        value = "";
    else if (option->value && text_empty(value))
        return fail(ctx, STATUS_USAGE, "%s needs a value: %s", written, option->help);
    const char **slot = &arguments->values[option - options];
    if (option->value && *slot && strstr(option->value, ",..."))
        value = text_format(ctx->arena, "%s,%s", *slot, value);
    else if (option->value && *slot && !text_equal(*slot, value))
        return fail(ctx, STATUS_USAGE, "%s is given twice, as `%.80s` and as `%.80s`", written,
                    *slot, value);
    *slot = option->value ? value : option->name;
    return true;
}

bool arguments_parse(Context *ctx, const Subcommand *subcommand, Strings words,
                     Arguments *arguments)
{
    bool ended = false;
    for (size_t at = 0; at < words.count; at++) {
        const char *word = words.items[at];
        if (ended || word[0] != '-' || !word[1]) {
            array_push(ctx->arena, &arguments->operands, word);
            ended |= subcommand->runs_operands;
        } else if (text_equal(word, "--")) {
            ended = arguments->has_dashes = true;
            arguments->before_dashes = arguments->operands.count;
        } else if (!option_read(ctx, subcommand, words, &at, arguments)) {
            return false;
        }
    }
    if (arguments->operands.count <= subcommand->most_operands || arguments->values[OPTION_HELP])
        return true;
    error_set(ctx, STATUS_USAGE, "unexpected argument `%.80s`",
              arguments->operands.items[subcommand->most_operands]);
    return fail_hint(ctx, "see `dodai %s --help`", subcommand->name);
}

bool arguments_request(Context *ctx, const Arguments *arguments, Strings packages, Request *request)
{
    const char *const *values = arguments->values;
    *request = (Request){
        .file = values[OPTION_FILE],
        .packages = packages,
        .groups = text_split(ctx->arena, values[OPTION_GROUP], ","),
        .settings = {.python = {values[OPTION_PYTHON]},
                     .installer = {values[OPTION_INSTALLER]},
                     .target = {{values[OPTION_OS]},
                                {values[OPTION_GPU]},
                                {values[OPTION_DRIVER]},
                                {values[OPTION_ARCH]}}},
        .target = values[OPTION_TARGET],
        .upgrade = values[OPTION_UPGRADE] != NULL,
        .locked = values[OPTION_LOCKED] != NULL,
    };
    return !(request->upgrade && request->locked) ||
           fail(ctx, STATUS_USAGE, "--upgrade changes the lock, which --locked forbids");
}

const char *arguments_operand(const Arguments *arguments)
{
    return arguments->operands.count ? arguments->operands.items[0] : NULL;
}

int findings_status(const Arguments *arguments, Findings findings)
{
    Severity least = arguments->values[OPTION_STRICT] ? SEVERITY_WARNING : SEVERITY_ERROR;
    array_each (finding, findings)
        if (finding->severity >= least)
            return STATUS_NO;
    return STATUS_OK;
}

const Option *arguments_any(const Arguments *arguments, OptionSet among)
{
    for (size_t id = 0; id < OPTION_COUNT; id++)
        if (among >> id & 1 && arguments->values[id])
            return &options[id];
    return NULL;
}

bool arguments_are_distributed(const Arguments *arguments)
{
    return arguments_any(arguments, TAKES_LAUNCH) != NULL;
}

bool arguments_placement(Context *ctx, const Arguments *arguments, Placement *placement)
{
    const char *const *values = arguments->values;
    const char *hosts = values[OPTION_HOSTS], *identity = values[OPTION_IDENTITY];
    unsigned port = 1;
    *placement = (Placement){
        .host_options = {text_or(hosts, NULL), values[OPTION_HOSTFILE]},
        .needs_hosts = hosts || values[OPTION_PORT] || identity,
        .login = {values[OPTION_PORT], identity ? path_real(ctx->arena, identity) : NULL,
                  values[OPTION_FORWARD]},
        .interface = values[OPTION_INTERFACE],
        .launcher = values[OPTION_LAUNCHER],
        .is_forced = values[OPTION_FORCE] != NULL,
    };
    if ((values[OPTION_RANKS] &&
         !argument_number(ctx, "-np", values[OPTION_RANKS], &placement->host_options.ranks)) ||
        (values[OPTION_PORT] && !argument_number(ctx, "the port", values[OPTION_PORT], &port)))
        return false;
    if (values[OPTION_RANKS] && !placement->host_options.ranks)
        return fail(ctx, STATUS_USAGE, "-np must be at least 1");
    if (!port || port > UINT16_MAX)
        return fail(ctx, STATUS_USAGE, "the port must be from 1 to %d", UINT16_MAX);
    return !identity || placement->login.identity ||
           fail(ctx, STATUS_USAGE, "there is no key file %s", identity);
}

bool argument_number(Context *ctx, const char *what, const char *text, unsigned *number)
{
    enum {
        MAX_DIGITS = 9
    };
    size_t digits = strspn(text, "0123456789");
    *number = (unsigned)strtoul(text, NULL, 10);
    return (digits && digits <= MAX_DIGITS && !text[digits]) ||
           fail(ctx, STATUS_USAGE, "%s must be a number, not `%.80s`", what, text);
}

bool arguments_deadline(Context *ctx, const Arguments *arguments, unsigned *seconds)
{
    const char *text = arguments->values[OPTION_DEADLINE];
    if (text && !argument_number(ctx, "--deadline", text, seconds))
        return false;
    return !text || *seconds || fail(ctx, STATUS_USAGE, "--deadline must be at least 1");
}
