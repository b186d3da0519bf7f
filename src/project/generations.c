#include "project/generations.h"

#include "base/file.h"
#include "base/secret.h"
#include "base/variable.h"
#include "env/activation.h"
#include "env/inventory.h"
#include "host/host.h"
#include "project/from_records.h"
#include "spec/from_file.h"
#include "spec/lock.h"
#include "spec/targets.h"

bool generation_stack(Context *ctx, const Generation *generation, Stack *stack)
{
    const char *path = generation_file(ctx->arena, generation, "dodai.lock");
    Stacks stacks;
    if (!lock_parse(ctx, text_or(file_read(ctx->arena, path), ""), path, &stacks))
        return false;
    const Stack *own = stacks_find(stacks, generation->target);
    if (!own)
        return fail_at(ctx, (Location){path}, "damaged: it lacks the generation's target");
    *stack = *own;
    return true;
}

void generation_report_users(const Context *ctx, const Generation *generation)
{
    Strings users = generation->number ? generation_users(ctx->arena, generation) : (Strings){0};
    if (users.count)
        report(ctx, EVENT_NOTICE, "still running in generation %u, until restarted: %s",
               generation->number, strings_join(ctx->arena, users, ", "));
}

static bool generation_location_check(Context *ctx, const Generation *generation)
{
    if (text_empty(generation->made_at)) {
        error_set(ctx, STATUS_FAILED, "the record of generation %u is damaged: %s",
                  generation->number, generation_file(ctx->arena, generation, "generation.json"));
        return fail_hint(ctx, "`dodai up` makes a new one from the lock");
    }
    if (text_equal(generation->made_at, generation->path) ||
        text_equal(path_real(ctx->arena, generation->made_at),
                   path_real(ctx->arena, generation->path)))
        return true;
    error_set(ctx, STATUS_USAGE, "generation %u was made at %s, and an environment cannot be moved",
              generation->number, generation->made_at);
    return fail_hint(ctx, "`dodai up` makes a new one from the lock");
}

bool generation_require(Context *ctx, const Project *project, Generation *current)
{
    *current = generation_current(ctx->arena, project);
    if (current->finished && env_repair_was_cut_off(ctx->arena, current->path))
        report(ctx, EVENT_WARNING,
               "a repair of this environment was cut off; `dodai rollback .venv` restores it");
    if (current->finished)
        return generation_location_check(ctx, current);
    error_set(ctx, STATUS_USAGE, "there is no dodai environment here yet");
    return fail_hint(ctx, "run `dodai up` to make one");
}

static bool is_spec_of(Arena *arena, const Catalog *catalog, const Spec *spec, const Stack *stack)
{
    Spec own = spec_for_target(arena, catalog, spec, stack->name);
    return lock_matches_spec(arena, stack, &own);
}

/* Returns the spec's `env`. An edit of it applies at once, as long as the spec still describes this
 * generation. Otherwise the generation's own copy of the spec is used. */
static Pairs spec_env_for(Context *ctx, const Project *project, const Generation *generation,
                          const Stack *stack)
{
    Spec spec = {0};
    const char *yaml;
    Catalog catalog = catalog_load(ctx);
    if (path_exists(project->spec)) {
        if (!spec_read(ctx, &catalog, project->spec, &spec, &yaml) ||
            !spec_complete_in(ctx, &catalog, project->directory, NULL, &spec))
            report(ctx, EVENT_WARNING, "%s", error_text(ctx->arena, error_take(ctx)));
        else if (is_spec_of(ctx->arena, &catalog, &spec, stack))
            return spec.env;
        else
            report(
                ctx, EVENT_NOTICE,
                "%s%sdodai.yaml asks for something else than is installed; `dodai up` installs it",
                text_or(spec.from.value, ""), spec.from.value ? " or " : "");
    }
    const char *copy = generation_file(ctx->arena, generation, FLAT_SPEC);
    copy = path_exists(copy) ? copy : generation_file(ctx->arena, generation, "dodai.yaml");
    bool stored = spec_read(ctx, &catalog, copy, &spec, &yaml);
    /* A generation that was installed from a lock alone has no spec. */
    if (!stored)
        error_take(ctx);
    return stored ? spec.env : (Pairs){0};
}

/* Returns variables whose values are references to themselves, so that expanding leaves each
 * `${NAME}` in place. An unset variable with a default is left out, and so gets its default. */
static Pairs variables_as_references(const Context *ctx, Pairs variables)
{
    Arena *arena = ctx->arena;
    Strings names = {0};
    Pairs kept = {0};
    strings_add(arena, &names, "PATH");
    if (context_variable(ctx, "LD_LIBRARY_PATH"))
        strings_add(arena, &names, "LD_LIBRARY_PATH");
    array_each (variable, variables) {
        Reference found;
        for (const char *text = variable->value; reference_find(arena, text, &found);
             text = found.end)
            if (!found.fallback || context_variable(ctx, found.name))
                strings_add(arena, &names, found.name);
    }
    array_each (name, names)
        pairs_set(arena, &kept, *name, text_format(arena, "${%s}", *name));
    return kept;
}

bool generation_command(Context *ctx, const Project *project, const Generation *generation,
                        bool keeps_references, Strings arguments, Command *command)
{
    Stack stack;
    if (!generation_stack(ctx, generation, &stack))
        return false;
    Tools toolkits = stack_choice(&stack, "cuda") ? host_toolkits(ctx) : (Tools){0};
    Pairs variables = spec_env_for(ctx, project, generation, &stack);
    secret_settings_register(ctx, variables);
    Context parent = *ctx;
    if (keeps_references)
        parent.environment = variables_as_references(ctx, variables);
    if (!env_path_check(ctx, generation->path) ||
        (!keeps_references && !env_variables_check(ctx, variables)))
        return false;
    *command = env_command(&parent, generation->path, &stack, toolkits, variables, arguments);
    return true;
}

Generation generation_previous(Arena *arena, const Project *project, const Generation *current)
{
    Generation before = {0};
    Generations generations = generations_list(arena, project);
    array_each (generation, generations)
        if (generation->finished && !generation->passed_over &&
            !generation_other_owner(arena, project, generation) &&
            (!current->finished || generation->number < current->number))
            before = *generation;
    return before;
}

static bool fail_hint_numbers(Context *ctx, const Project *project)
{
    Strings numbers = {0};
    Generations generations = generations_list(ctx->arena, project);
    array_each (generation, generations)
        if (generation->finished)
            array_push(ctx->arena, &numbers, text_format(ctx->arena, "%u", generation->number));
    return numbers.count &&
           fail_hint(ctx, "this project has generation %s; `dodai list` describes them",
                     strings_prose(ctx->arena, numbers, "and"));
}

bool generation_numbered(Context *ctx, const Project *project, unsigned long number,
                         Generation *found)
{
    *found = generation_read(ctx->arena, project, (unsigned)number);
    if (found->finished && found->number == number)
        return generation_location_check(ctx, found);
    error_set(ctx, STATUS_USAGE, "there is no generation %lu", number);
    return fail_hint_numbers(ctx, project);
}

bool generation_pick(Context *ctx, const Project *project, const Generation *current,
                     unsigned number, Generation *picked)
{
    if (number) {
        if (!generation_numbered(ctx, project, number, picked))
            return false;
        const char *owner = generation_other_owner(ctx->arena, project, picked);
        return !owner ||
               fail(ctx, STATUS_USAGE, "generation %u belongs to the project in %s", number, owner);
    }
    *picked = generation_previous(ctx->arena, project, current);
    if (picked->finished)
        return generation_location_check(ctx, picked);
    error_set(ctx, STATUS_NO, "there is no earlier generation to go back to");
    return fail_hint_numbers(ctx, project);
}
