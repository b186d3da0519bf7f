#include "model/stack.h"

#include <string.h>

#include "model/fit.h"
#include "model/marker.h"

const Stack *stacks_find(Stacks stacks, const char *name)
{
    array_each (stack, stacks)
        if (text_equal(stack->name, name))
            return stack;
    return NULL;
}

Strings stacks_names(Arena *arena, Stacks stacks)
{
    Strings names = {0};
    array_each (stack, stacks)
        if (stack->name)
            array_push(arena, &names, stack->name);
    return names;
}

Choice *stack_choice(const Stack *stack, const char *name)
{
    array_each (choice, stack->choices)
        if (text_equal(choice->name, name))
            return choice;
    return NULL;
}

Choice *stack_choice_for(const Stack *stack, const char *package)
{
    array_each (choice, stack->choices)
        if (choice->is_member && text_equal(choice->package, package))
            return choice;
    return stack_choice(stack, package);
}

void stack_add_on_top(Arena *arena, Stack *stack, Choice choice)
{
    array_push(arena, &stack->choices, choice);
    memmove(stack->choices.items + 1, stack->choices.items,
            (stack->choices.count - 1) * sizeof choice);
    stack->choices.items[0] = choice;
}

void stack_name_members(const Stack *stack, Requirements lines)
{
    array_each (line, lines) {
        const Choice *choice = stack_choice(stack, line->name);
        if (choice && choice->is_member)
            line->name = line->spelled = choice->package;
    }
}

const char *stack_python(Arena *arena, const Stack *stack)
{
    const Choice *python = stack_choice(stack, "python");
    Version series = version_of(python ? python->version : NULL);
    /* Only uv takes a Python that is installed. */
    const Target *target = installer_uses_wheels(stack->installer) ? &stack->target : &(Target){0};
    return series.text ? python_presumed(arena, target, &series, &stack->python) : NULL;
}

bool stack_select(Context *ctx, const Stack *stack, Requirements *list)
{
    const char *python = stack_python(ctx->arena, stack);
    LineSelection selection = {0};
    array_each (line, *list)
        if (!selection_add(ctx, &selection, line,
                           marker_truth(ctx->arena, line->marker, python, stack->target.arch)))
            return false;
    *list = selection.lines;
    return true;
}

bool stack_marker_holds(Arena *arena, const Stack *stack, const char *marker, const char *extra)
{
    if (text_empty(marker))
        return true;
    /* Machines that share a lock may have different patch releases of its Python. */
    Version python = version_of(stack_choice(stack, "python")->version);
    Strings patches = STRINGS("0", "99");
    array_each (patch, patches) {
        const char *release =
            text_format(arena, "%s.%s", version_prefix(arena, &python, 2), *patch);
        if (marker_truth_with_extra(arena, marker, release, stack->target.arch, extra) != TRUTH_YES)
            return false;
    }
    return true;
}

const Package *packages_find_from(Packages packages, const char *name, Provider provider)
{
    array_each (package, packages)
        if (text_equal(package->name, name) &&
            provider_has_own_names(package->provider) == provider_has_own_names(provider))
            return package;
    return NULL;
}

bool packages_have_same_files(Arena *arena, Packages packages, const Package *package)
{
    const Package *other = packages_find_from(packages, package->name, package->provider);
    return other && other->provider == package->provider && package->hashes.count &&
           text_equal(other->version, package->version) &&
           text_equal(strings_join(arena, other->hashes, " "),
                      strings_join(arena, package->hashes, " "));
}

const Package *packages_find(Packages packages, const char *name)
{
    const Package *wheel = packages_find_from(packages, name, PROVIDER_WHEEL);
    return wheel ? wheel : packages_find_from(packages, name, PROVIDER_CONDA);
}

const Package *package_counterpart(const Package *package, Packages own, Packages others)
{
    const Package *found = packages_find_from(others, package->name, package->provider);
    if (found)
        return found;
    found = packages_find(others, package->name);
    return found && !packages_find_from(own, found->name, found->provider) ? found : NULL;
}

const Package *choice_package(const Choice *choice, Packages packages)
{
    if (!choice->package)
        return NULL;
    /* No wheel is installed where conda or Spack has brought the package along. */
    const Package *found = packages_find_from(packages, choice->package, choice->provider);
    return found ? found : packages_find(packages, choice->package);
}

const char *choice_describe(Arena *arena, const Choice *choice)
{
    if (text_empty(choice->build))
        return text_format(arena, "%s %s", choice->name, choice->version);
    return text_format(arena, "%s %s (%s)", choice->name, choice->version, choice->build);
}

Strings stack_describe(Arena *arena, const Stack *stack, Requirements asked)
{
    Strings parts = {0}, named = {0};
    array_each (choice, stack->choices)
        if (choice->is_named)
            array_push(arena, &named, choice_describe(arena, choice));
        else if (!text_empty(choice->check) || text_equal(choice->name, "python") ||
                 requirements_find(asked, choice->name))
            array_push(arena, &parts, choice_describe(arena, choice));
    strings_sort(named);
    strings_add_all(arena, &parts, named);
    return parts;
}

/* Raises the target's glibc to `glibc` if a build with that need would not fit it. */
static bool glibc_raise(Target *target, const char *glibc)
{
    Version needed = version_of(glibc);
    bool is_raised = build_fit(&(BuildNeeds){.glibc = &needed}, target).misfits;
    if (is_raised)
        target->glibc = needed;
    return is_raised;
}

/* Names only the package that needs the newest glibc. */
static const char *glibc_misfit(Arena *arena, const Stack *stack, const Target *machine)
{
    const char *name = NULL;
    Target needed = *machine;
    array_each (choice, stack->choices)
        if (glibc_raise(&needed, choice->glibc))
            name = choice_describe(arena, choice);
    array_each (package, stack->packages)
        if (glibc_raise(&needed, package->glibc))
            name = text_format(arena, "%s %s", package->name, package->version);
    return name ? text_format(arena, "%s needs glibc %s, and %s has %s.", name, needed.glibc.text,
                              machine->os, machine->glibc.text)
                : NULL;
}

static const char *gpu_misfit(Arena *arena, const Choice *choice, const Target *machine)
{
    GpuCode code;
    gpu_code_parse(arena, text_or(choice->gpu_code, ""), &code);
    Version driver = version_of(choice->driver), ptx_driver = version_of(choice->ptx_driver);
    BuildNeeds needs = {.gpu_code = &code, .driver = &driver, .ptx_driver = &ptx_driver};
    Fit fit = build_fit(&needs, machine);
    if (fit.misfits & MISFIT_GPU_CODE)
        return text_format(arena, "%s has no code for %s.", choice_describe(arena, choice),
                           gpu_describe(arena, fit.gpu));
    if (fit.misfits & MISFIT_DRIVER && machine->gpus.count)
        return text_format(arena, "%s needs driver %s or newer, and the driver is %s.",
                           choice_describe(arena, choice), fit.driver->text, machine->driver.text);
    return NULL;
}

Strings stack_incompatibilities(Arena *arena, const Stack *stack, const Target *machine)
{
    Strings misfits = {0};
    if (build_fit(&(BuildNeeds){.arch = stack->target.arch}, machine).misfits)
        array_push(arena, &misfits,
                   text_format(arena, "It is for %s, and the processor is %s.", stack->target.arch,
                               machine->arch));
    const char *misfit = glibc_misfit(arena, stack, machine);
    if (misfit)
        array_push(arena, &misfits, misfit);
    if (!stack->uses_gpu)
        return misfits;
    if (machine->gpus.count == 0)
        array_push(arena, &misfits,
                   text_format(arena, "It is for %s, and there is no usable NVIDIA GPU.",
                               gpu_describe(arena, &stack->target.gpus.items[0])));
    array_each (choice, stack->choices)
        if ((misfit = gpu_misfit(arena, choice, machine)))
            array_push(arena, &misfits, misfit);
    return misfits;
}

const char *package_for_pip(Arena *arena, const Package *package)
{
    if (package->editable)
        return text_format(arena, "-e %s", package->source);
    if (package->source && !strstr(package->source, "://") && location_is_local(package->source))
        return package->source;
    if (package->source)
        return text_format(arena, "%s @ %s", package->name, package->source);
    return text_format(arena, "%s==%s", package->name, package->version);
}

Strings packages_pinned(Arena *arena, Packages packages)
{
    Strings pins = {0};
    array_each (package, packages)
        array_push(arena, &pins, text_format(arena, "%s==%s", package->name, package->version));
    return pins;
}

Packages stack_contents(Arena *arena, const Stack *stack)
{
    Packages contents = {0};
    array_each (package, stack->packages)
        array_push(arena, &contents, *package);
    array_each (build, stack->builds)
        array_push(arena, &contents,
                   (Package){build->asked.name, build->version, .provider = PROVIDER_SOURCE,
                             .source = build->asked.source, .editable = build->asked.editable,
                             .revision = build->revision, .requirements = build->requirements});
    return contents;
}

Build *builds_find(Builds builds, const char *name)
{
    array_each (build, builds)
        if (text_equal(build->asked.name, name))
            return build;
    return NULL;
}

Build build_of(Arena *arena, Requirement asked)
{
    Strings parts = text_split(arena, text_until(arena, text_or(asked.source, ""), "#?"), "/");
    const char *last = parts.count ? text_until(arena, *array_last(parts), "@.") : "";
    if (text_empty(asked.name))
        asked.name = asked.spelled =
            text_made_of(last, "-_") ? package_name_normal(arena, last) : "project";
    return (Build){asked};
}

const char *build_describe(Arena *arena, const Build *build)
{
    return build->version ? text_format(arena, "%s %s", build->asked.name, build->version)
                          : build->asked.name;
}

unsigned spack_job_gigabytes(const Stack *stack)
{
    return stack_choice(stack, "cuda") ? 4 : 2;
}
