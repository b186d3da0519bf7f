/* A requirements file, for pip and uv alike. */
#include "base/file.h"
#include "catalog/index.h"
#include "export/formats.h"

static bool has_constrained_source(const Spec *spec, const char *name)
{
    const Requirement *constraint = requirements_find(spec->constraints, name);
    return constraint && constraint->source;
}

/* No line of the file can keep an installer from following the requirements that were overridden.
 */
static bool overrides_note(Context *ctx, const Export *export, const PackageStep *wheels,
                           Buffer *text)
{
    if (!export->system.spec->overrides.count && !export->system.stack->overridden.count)
        return true;
    if (!wheels->locked.count) {
        error_set(ctx, STATUS_USAGE, "without a lock, the file cannot hold the spec's overrides");
        return fail_hint(ctx, "run `dodai lock` first, or use `dodai export sh`");
    }
    buffer_add(text, "# Install with --no-deps, since some requirements are overridden.\n");
    report(ctx, EVENT_WARNING,
           "install this file with --no-deps, since some requirements are overridden; `dodai "
           "export pylock` needs no option");
    return true;
}

bool export_requirements(Context *ctx, const Export *export, Pairs *files)
{
    Arena *arena = ctx->arena;
    if (steps_find(export->steps, STEP_CREATE_CONDA) ||
        !steps_find(export->steps, STEP_INSTALL_WHEELS)) {
        error_set(ctx, STATUS_USAGE, "a requirements file cannot hold conda packages");
        return fail_hint(ctx, "use `dodai export sh`, or add `--installer uv`");
    }
    const PackageStep *wheels = &steps_find(export->steps, STEP_INSTALL_WHEELS)->packages;
    Buffer text = {arena};
    buffer_format(&text, "# Written by `dodai export requirements`, for Python %s on %s.\n",
                  steps_find(export->steps, STEP_CREATE_VENV)->python,
                  target_describe(arena, &export->system.stack->target));
    buffer_add(&text, export_omissions(arena, export));
    if (wheels->exclude_newer)
        buffer_format(&text, "# Install with uv's --exclude-newer %s.\n", wheels->exclude_newer);
    if (!overrides_note(ctx, export, wheels, &text))
        return false;
    buffer_add(&text, export_index_options(arena, export, wheels->pages));

    /* Directories and commits have no hashes. */
    bool has_hashes = wheels->locked.count > 0;
    array_each (package, wheels->locked)
        if (package->hashes.count == 0 && has_hashes) {
            has_hashes = false;
            report(ctx, EVENT_WARNING,
                   "the file has no hashes, since %s has none and pip wants all or none; `dodai "
                   "export sh` keeps them",
                   package->name);
        }
    /* pip takes the newest version on any of its indexes. */
    const Spec *spec = export->system.spec;
    bool has_links = pairs_get(spec->indexes, "links") != NULL;
    if ((has_links || export_addresses(arena, export, "extra").count > 1) && !has_hashes) {
        error_set(ctx, STATUS_USAGE, "without hashes, the file cannot put the spec's %s first",
                  has_links ? "`links`" : "private `extra` indexes");
        return fail_hint(ctx, "run `dodai up` first, or use `dodai export sh`");
    }
    Requirements origins = spec_origins(arena, spec);
    array_each (asked, origins)
        if ((!has_hashes && (asked->index || asked->hashes.count)) ||
            (!wheels->locked.count && has_constrained_source(spec, asked->name))) {
            error_set(ctx, STATUS_USAGE, "without hashes, the file cannot say which %s is meant",
                      asked->spelled);
            return fail_hint(ctx, "`dodai export sh` keeps them");
        }
    if (pairs_get(spec->indexes, "extra") && !has_hashes)
        report(ctx, EVENT_WARNING,
               "install this file with uv: without hashes, pip may take a private package's name "
               "from a public index");
    if (pairs_get(spec->indexes, "extra") && has_hashes)
        buffer_add(&text, "# The hashes say which file is meant, so uv may need --index-strategy "
                          "unsafe-first-match.\n");
    if (has_hashes)
        buffer_add(&text, wheels_render(arena, wheels));
    else
        buffer_format(&text, "%s\n",
                      strings_join(arena, package_step_items(arena, wheels, PROVIDER_WHEEL), "\n"));
    /* One file has no way to bound a package without asking for it. */
    Strings constraints = package_step_constraints(arena, wheels, PROVIDER_WHEEL);
    array_each (constraint, constraints)
        buffer_format(&text, "# Constraint: %s\n", *constraint);
    pairs_set(arena, files, "requirements.txt", buffer_text(&text));
    return true;
}
