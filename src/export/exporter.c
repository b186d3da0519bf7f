#include "export/exporter.h"

#include "base/secret.h"
#include "base/spelling.h"
#include "base/variable.h"
#include "export/formats.h"
#include "model/placeholder.h"

static const Exporter exporters[] = {
    {"sh", "install.sh", export_sh, HOLDS_ALL},
    {"requirements", "requirements.txt", export_requirements, HOLDS_PACKAGES},
    {"pylock", "pylock.toml", export_pylock, HOLDS_PACKAGES, .needs = NEEDS_ADDRESSES},
    {"uv", "uv-tables.toml", export_uv, HOLDS_PACKAGES, .needs = NEEDS_ALL_TARGETS},
    {"dockerfile", "Dockerfile", export_dockerfile, HOLDS_ALL, .is_image = true},
    {"apptainer", "stack.def", export_apptainer, HOLDS_ALL, .is_image = true},
    {"ansible", "playbook.yml", export_ansible, HOLDS_ALL_IN_DIRECTORY},
    {"slurm", "job.sbatch", export_slurm, HOLDS_ALL, SPACK_TOO},
    {"k8s", "job.yaml", export_k8s, HOLDS_ALL},
    {"terraform", "main.tf", export_terraform, HOLDS_ALL_IN_DIRECTORY},
    {"spack", "spack.yaml", export_spack, HOLDS_PACKAGES, SPACK_ONLY},
};

Strings exporter_names(Arena *arena)
{
    Strings names = {0};
    for (size_t i = 0; i < COUNT_OF(exporters); i++)
        array_push(arena, &names, exporters[i].name);
    return names;
}

const Exporter *exporter_find(Context *ctx, const char *name)
{
    Pairs aliases = PAIRS({"docker", "dockerfile"}, {"singularity", "apptainer"},
                          {"sbatch", "slurm"}, {"kubernetes", "k8s"});
    for (size_t i = 0; i < COUNT_OF(exporters); i++)
        if (name && spelling_same(text_or(pairs_get(aliases, name), name), exporters[i].name))
            return &exporters[i];
    Strings names = exporter_names(ctx->arena);
    if (name)
        error_set_unknown(ctx, (Location){0}, "format", name, names);
    else
        error_set(ctx, STATUS_USAGE, "name a format: %s", strings_prose(ctx->arena, names, "or"));
    return NULL;
}

static Strings texts_redact(Arena *arena, Strings texts)
{
    Strings public = {0};
    array_each (text, texts)
        array_push(arena, &public, secrets_replace(arena, *text));
    return public;
}

static Requirements requirements_redact(Arena *arena, Requirements requirements)
{
    Requirements public = {0};
    array_each (requirement, requirements) {
        array_push(arena, &public, *requirement);
        if (requirement->source)
            array_last(public)->source = secrets_replace(arena, requirement->source);
    }
    return public;
}

/* Returns the step with a variable in place of each token that is written out. A lock has none. */
static Step step_redact(Arena *arena, Step step)
{
    step.summary = secrets_replace(arena, step.summary);
    if (step_needs_root(&step)) {
        step.root.address = step.root.address ? secrets_replace(arena, step.root.address) : NULL;
        step.root.packages = texts_redact(arena, step.root.packages);
        step.root.lines = texts_redact(arena, step.root.lines);
    } else if (step.kind == STEP_INSTALL_WHEELS) {
        PackageStep *wheels = &step.packages;
        wheels->wanted = requirements_redact(arena, wheels->wanted);
        wheels->constraints = requirements_redact(arena, wheels->constraints);
        wheels->pages = texts_redact(arena, wheels->pages);
        Pairs ties = wheels->page_ties;
        wheels->page_ties = (Pairs){0};
        array_each (tie, ties)
            pairs_set(arena, &wheels->page_ties, tie->key, secrets_replace(arena, tie->value));
    }
    return step;
}

static Steps steps_redact(Arena *arena, Steps steps, bool as_root)
{
    Steps public = {0};
    array_each (step, steps)
        if (step_needs_root(step) == as_root)
            array_push(arena, &public, step_redact(arena, *step));
    return public;
}

/* Returns the spec without its secrets. One in `env` becomes a variable of the same name. */
static Spec spec_redact(Context *ctx, const Spec *spec)
{
    Arena *arena = ctx->arena;
    Spec public = *spec;
    public.env = public.indexes = (Pairs){0};
    array_each (variable, spec->env) {
        const char *value = setting_redact(arena, *variable);
        if (!text_equal(value, variable->value))
            report(ctx, EVENT_WARNING,
                   "the value of %s looks like a secret, and is left out: set that variable where "
                   "the export is used",
                   variable->key);
        pairs_set(arena, &public.env, variable->key, value);
    }
    array_each (index, spec->indexes)
        pairs_set(arena, &public.indexes, index->key, secrets_replace(arena, index->value));
    return public;
}

static void token_variables_report(const Context *ctx, Pairs files)
{
    Strings names = {0}, tokens = {0};
    array_each (file, files)
        variable_names_collect(ctx->arena, text_replace(ctx->arena, file->value, REQUIRED "}", "}"),
                               &names);
    array_each (name, names)
        if (text_after(*name, "DODAI_") && !strings_contain(ctx->secrets, *name) &&
            variable_is_secret(ctx->arena, (Pair){*name, "its value"}))
            array_push(ctx->arena, &tokens, *name);
    if (tokens.count)
        report(
            ctx, EVENT_WARNING,
            "a token that is written out in the spec is left out: set %s where the export is used",
            strings_prose(ctx->arena, tokens, "and"));
}

/* Returns what in the spec leaves it to `up` to find which source of a name comes first, or NULL.
 */
static const char *index_order_doubt(const Export *export)
{
    const Spec *spec = export->system.spec;
    const char *extra = pairs_get(spec->indexes, "extra"),
               *links = pairs_get(spec->indexes, "links");
    if (extra && pairs_get(spec->indexes, "default"))
        return "both `default` and `extra`";
    if (spec->reserved.count)
        return "a package of the project's own that is left out";
    if ((extra || links) && steps_find(export->steps, STEP_CREATE_CONDA))
        array_each (package, spec->packages)
            if (!package->provider && !package->source &&
                !catalog_component(export->system.catalog, package->name))
                return "a Python index beside conda";
    return NULL;
}

/* Only a lock's hashes keep a public namesake out in every format. */
static bool ties_are_locked(Context *ctx, const Export *export)
{
    const Stack *stack = export->system.stack;
    const char *doubt = stack->packages.count ? NULL : index_order_doubt(export);
    if (doubt) {
        error_set(ctx, STATUS_USAGE,
                  "with %s, an export can keep a private name private only with a lock", doubt);
        return fail_hint(ctx, "run `dodai up` first");
    }
    Requirements origins = spec_origins(ctx->arena, export->system.spec);
    array_each (asked, origins) {
        const Build *build = builds_find(stack->builds, asked->name);
        if ((!asked->index && !asked->hashes.count) ||
            (stack->packages.count && (!build || build->sha256)))
            continue;
        error_set(ctx, STATUS_USAGE,
                  "%s is tied to %s, which an export can keep to only with a lock", asked->spelled,
                  asked->index ? "an index" : "its hashes");
        return fail_hint(ctx, "run `dodai up` first");
    }
    return true;
}

bool export_render(Context *ctx, const Exporter *exporter, Export export, Pairs *files)
{
    if (!ties_are_locked(ctx, &export))
        return false;
    Spec public = spec_redact(ctx, export.system.spec);
    export.system.spec = &public;
    export.system.env = PLACEHOLDER("env");
    export.system.work = PLACEHOLDER("work");
    export.machine = steps_redact(ctx->arena, export.machine, true);
    export.steps = steps_redact(ctx->arena, export.steps, false);
    const Step *manual = export_manual_step(ctx->arena, &export);
    if (manual && (exporter->render == export_sh || exporter->render == export_ansible))
        report(ctx, EVENT_WARNING, "NVIDIA has no package for this on %s, so do it first: %s",
               export.system.stack->target.os, manual->summary);
    *files = (Pairs){0};
    if (!exporter->render(ctx, &export, files))
        return false;
    token_variables_report(ctx, *files);
    return true;
}
