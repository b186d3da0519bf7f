#include "up/resolution.h"

#include <string.h>

#include "base/secret.h"
#include "up/origins.h"

/* Whether a requirement refers to the package of that name or source. */
static bool requirement_is_for(Arena *arena, const Requirement *asked, const char *name,
                               const char *source)
{
    return *asked->name
               ? text_equal(asked->name, name)
               : source &&
                     text_equal(text_until(arena, source, "#"),
                                text_until(arena, secrets_replace(arena, asked->source), "#"));
}

/* Returns the hashes that the spec allows for a package, including a `#sha256=` in its address. No
 * hashes means any. A name may be on several lines, with different markers. */
static Strings hashes_allowed(Arena *arena, const Spec *spec, const char *name, const char *source)
{
    Strings allowed = {0};
    const Requirements lists[] = {spec->packages, spec->constraints};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        array_each (asked, lists[i]) {
            const char *fragment = asked->source ? strchr(asked->source, '#') : NULL;
            if ((!asked->hashes.count && !fragment) ||
                !requirement_is_for(arena, asked, name, source))
                continue;
            strings_add_all(arena, &allowed, asked->hashes);
            if (text_between(arena, fragment, "sha256=", "&"))
                strings_add(arena, &allowed,
                            text_lower(arena, text_between(arena, fragment, "sha256=", "&")));
        }
    return allowed;
}

const Choice *choice_without_allowed_hash(Arena *arena, const Spec *spec, const Stack *stack,
                                          Packages packages)
{
    array_each (choice, stack->choices) {
        const Package *package = choice->index ? choice_package(choice, packages) : NULL;
        Strings allowed =
            package ? hashes_allowed(arena, spec, package->name, package->source) : (Strings){0};
        if (allowed.count && !strings_common(arena, package->hashes, allowed).count)
            return choice;
    }
    return NULL;
}

static bool hashes_narrow(Context *ctx, const Spec *spec, Package *package)
{
    Arena *arena = ctx->arena;
    Strings allowed = hashes_allowed(arena, spec, package->name, package->source),
            common = strings_common(arena, package->hashes, allowed);
    if (!allowed.count || package->provider == PROVIDER_CONDA)
        return true;
    if (common.count) {
        package->hashes = common;
        return true;
    }
    error_set(ctx, STATUS_NO, "no file of %s %s has a hash that the spec allows", package->name,
              text_or(package->version, ""));
    strings_add(arena, &ctx->error.details,
                text_format(arena, "expected SHA-256: %s", strings_brief(arena, allowed, 2)),
                text_format(arena, "found: %s",
                            text_or(strings_brief(arena, package->hashes, 2),
                                    "none, as a directory or a commit has no hash")));
    return fail_hint(ctx,
                     "the file may have been tampered with. If you trust it, correct the hash");
}

static bool version_is_allowed(const Package *package, const Range *range, bool is_component)
{
    Version version = version_of(package->version);
    /* conda and Spack order anything but plain numbers in their own ways. */
    if (!version.text || range->foreign || package->provider == PROVIDER_SPACK ||
        (package->provider == PROVIDER_CONDA && version.text[strspn(version.text, "0123456789.")]))
        return true;
    /* A component's default build has no label, and a compiled package has a label of its own. */
    bool is_any_label = (is_component && !version.local) || package->provider == PROVIDER_SOURCE;
    return range_admits(range, &version, is_any_label ? range_build(range) : version.local);
}

/* Returns the package that stands for a line. Where a wheel and a package of conda's or Spack's
 * have its name, and the line does not say which it means, the wheel is meant if the other does not
 * fit. */
const Package *resolution_package_for(Packages contents, const Requirement *line)
{
    const Package *wheel = packages_find_from(contents, line->name, PROVIDER_WHEEL),
                  *other = packages_find_from(contents, line->spelled, PROVIDER_CONDA);
    other = other ? other : packages_find_from(contents, line->name, PROVIDER_CONDA);
    if (!wheel || !other)
        return wheel ? wheel : other;
    if (line->provider)
        return provider_has_own_names(line->provider) ? other : wheel;
    bool is_for_wheel = line->is_constraint || line->source || line->index || line->marker ||
                        line->hashes.count || !text_empty(line->extras);
    return is_for_wheel || !version_is_allowed(other, &line->range, false) ? wheel : other;
}

/* Returns the version of a component that no package stands for, if the line rules it out. The
 * version of a library inside a wheel follows from its framework. */
static const char *choice_mismatch(const Choice *choice, const Range *range)
{
    Version version = version_of(choice->version);
    bool is_allowed = !version.text || range->foreign || choice->provider == PROVIDER_WHEEL ||
                      choice->provider == PROVIDER_BUNDLED || choice->provider == PROVIDER_SPACK ||
                      range_admits(range, &version, range_build(range)) ||
                      range_meets_series(range, &version);
    return is_allowed ? NULL : choice->version;
}

/* Returns what the stack has in place of what a line asks for, or NULL if the line is satisfied. */
static const char *line_mismatch(const Context *ctx, const Inputs *inputs, const Stack *stack,
                                 Packages contents, const Requirement *line)
{
    Arena *arena = ctx->arena;
    if (!stack_marker_holds(arena, stack, line->marker, ""))
        return NULL;
    const Choice *choice = stack_choice(stack, line->name);
    choice = choice && !choice->is_named ? choice : NULL;
    const Package *package = choice && choice->package ? choice_package(choice, contents)
                                                       : resolution_package_for(contents, line);
    bool is_wheel = package && !provider_has_own_names(package->provider);
    if (line->source && !line->is_constraint) {
        if (origin_find(ctx, &inputs->project, line, contents))
            return NULL;
        return !package          ? "nothing"
               : package->source ? secrets_hide(arena, package->source)
                                 : text_format(arena, "%s from an index", package->version);
    }
    if (choice && !choice->package)
        return choice_mismatch(choice, &line->range);
    if (line->index && !line->is_constraint && !is_wheel)
        return package ? text_format(arena, "%s's package", provider_name(package->provider))
                       : "nothing";
    if (!package) {
        /* Under conda and Spack, another name may provide what was asked for. */
        bool may_be_absent = line->is_constraint || !installer_uses_wheels(stack->installer) ||
                             (!choice && catalog_component(&inputs->catalog, line->name));
        return may_be_absent ? NULL : "nothing";
    }
    if (!version_is_allowed(package, &line->range, choice != NULL))
        return package->version;
    if (line->hashes.count && package->provider == PROVIDER_WHEEL &&
        !strings_common(arena, package->hashes,
                        hashes_allowed(arena, &inputs->spec, package->name, package->source))
             .count)
        return "a file with another hash";
    return NULL;
}

Mismatch resolution_find_mismatch(const Context *ctx, const Inputs *inputs, const Stack *stack)
{
    Arena *arena = ctx->arena;
    const Spec *spec = &inputs->spec;
    Requirement python = {"python", "python"};
    bool has_python = spec->python.value && range_parse(arena, spec->python.value, &python.range);
    /* The request to the installer, which a lock does not keep, has the solver's own pins. */
    const Requirements lists[] = {
        spec->constraints, spec->packages, {&python, has_python}, stack->wheels.packages};
    Packages contents = stack_contents(arena, stack);
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        array_each (each, lists[i]) {
            Requirement line = *each;
            line.is_constraint = i == 0;
            line.provider = i + 1 == COUNT_OF(lists) ? PROVIDER_WHEEL : line.provider;
            const char *found = line_mismatch(ctx, inputs, stack, contents, &line);
            if (found)
                return (Mismatch){secrets_hide(arena, requirement_for_pip(arena, &line)), found};
        }
    return (Mismatch){0};
}

static bool request_check(Context *ctx, const Inputs *inputs, Stack stack, Packages packages)
{
    stack.packages = packages;
    Mismatch mismatch = resolution_find_mismatch(ctx, inputs, &stack);
    if (!mismatch.asked)
        return true;
    bool is_absent = text_equal(mismatch.found, "nothing");
    error_set(ctx, STATUS_NO, "%s was asked for %s, and chose %s", installer_name(stack.installer),
              mismatch.asked, mismatch.found);
    return fail_hint(ctx,
                     "look for `%s-dependencies` in pyproject.toml and uv.toml, and for %s; "
                     "make that agree with the spec",
                     is_absent ? "exclude" : "override", is_absent ? "UV_EXCLUDE" : "UV_OVERRIDE");
}

/* Checks a component's build, because `torch==2.9.1` also matches the 2.9.1+cpu of an extra index.
 */
static bool label_check(Context *ctx, const Spec *spec, Stack *stack, Packages packages,
                        Choice *choice)
{
    const Package *package = choice_package(choice, packages);
    const char *label = version_of(package ? package->version : NULL).local;
    if (!package || !label || package->source || text_empty(choice->build) || choice->index ||
        text_equal(label, choice->build) || !patterns_match(STRINGS("cpu*", "cu*", "rocm*"), label))
        return true;
    const Requirement *asked = requirements_find(spec->packages, choice->name);
    if (!stack->uses_gpu && !stack_choice(stack, "cuda") && !(asked && requirement_build(asked))) {
        choice->build = label;
        return true;
    }
    error_set(ctx, STATUS_NO, "dodai chose %s, but an index offers %s in its place",
              choice_describe(ctx->arena, choice), package->version);
    return fail_hint(ctx,
                     "to take it from the default index, write `%s: {index: default}` under "
                     "`packages`; to have that build, name its index as `indexes: {torch: ...}`",
                     choice->name);
}

/* conda knows nothing of constraints or of the project, and takes a dependency by its name. */
static bool own_name_check(Context *ctx, const Inputs *inputs, const Spec *spec, Packages packages,
                           const Package *package)
{
    const Requirement *bound = requirements_find(spec->constraints, package->name);
    bool is_own =
        strings_contain(spec->reserved, package->name) ||
        (bound && (bound->source || (bound->index && !text_equal(bound->index, "default"))));
    if (!is_own || package->provider != PROVIDER_CONDA ||
        catalog_component(&inputs->catalog, package->name) ||
        packages_find_from(packages, package->name, PROVIDER_WHEEL))
        return true;
    error_set(ctx, STATUS_NO, "the project has a %s of its own, but conda has brought in another",
              package->name);
    return fail_hint(
        ctx, "write `provider: wheel` for the packages that need %s, or use `--installer uv`",
        package->name);
}

bool resolution_check(Context *ctx, const Inputs *inputs, const Spec *spec, Stack *stack,
                      Packages packages)
{
    array_each (choice, stack->choices)
        if (!label_check(ctx, spec, stack, packages, choice))
            return false;
    array_each (package, packages)
        if (!own_name_check(ctx, inputs, spec, packages, package) ||
            !hashes_narrow(ctx, spec, package))
            return false;
    array_each (build, stack->builds)
        if (!hashes_narrow(ctx, spec,
                           &(Package){build->asked.name, build->version,
                                      .source = build->asked.source,
                                      .hashes = {&build->sha256, build->sha256 != NULL}}))
            return false;
    if (!request_check(ctx, inputs, *stack, packages))
        return false;
    origins_record(ctx, inputs, packages, stack->builds);
    return true;
}
