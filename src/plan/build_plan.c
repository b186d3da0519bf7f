#include "plan/build_plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/digest.h"
#include "base/file.h"
#include "base/secret.h"
#include "catalog/index.h"
#include "plan/action.h"

enum {
    RPATH_PADDING = 400
};

static const double GIGABYTE = 1e9;

const char *capabilities_join(Arena *arena, Gpus gpus)
{
    Strings capabilities = {0};
    array_each (gpu, gpus)
        if (gpu->capability)
            strings_add_once(arena, &capabilities, capability_text(arena, gpu->capability));
    strings_sort(capabilities);
    return strings_join(arena, capabilities, " ");
}

const char *location_subdirectory(Arena *arena, const char *location, const char *root)
{
    const char *part = text_between(arena, location, "subdirectory=", "&");
    return part ? path_join(arena, root, part) : root;
}

static const char *yes_if(bool condition)
{
    return condition ? "yes" : NULL;
}

static void fields_set(Fields *fields, Pairs values)
{
    array_each (value, values)
        pairs_set(fields->ctx->arena, &fields->values, value->key, value->value);
}

static Fields package_fields(const Context *ctx, const BuildRecipe *package)
{
    const Build *build = package->build;
    Fields fields = recipe_fields(ctx, &package->tables, &package->recipe, build->asked.options);
    fields_set(&fields, PAIRS({"version", build->version}, {"tag", build->tag},
                              {"is_folder", yes_if(package->source.is_directory)}));
    return fields;
}

static Fields request_fields(const Context *ctx, const BuildRequest *request)
{
    const BuildTarget *target = &request->target;
    Fields fields = package_fields(ctx, &request->package);
    fields_set(&fields, target->frameworks);
    fields_set(&fields, PAIRS({"python", target->python}, {"cuda", target->cuda},
                              {"capabilities", target->capabilities},
                              {"has_cuda_code", yes_if(target->has_cuda_code)},
                              {"uses_ninja", yes_if(target->uses_ninja)}));
    return fields;
}

static Fields plan_fields(const Context *ctx, const BuildPlan *plan)
{
    const Toolchain *tools = &plan->toolchain;
    Fields fields = request_fields(ctx, &plan->request);
    fields_set(&fields,
               PAIRS({"cc", tools->cc}, {"cxx", tools->cxx}, {"gcc_version", tools->gcc_version},
                     {"sysroot_arch", tools->sysroot_arch},
                     {"has_system_python", yes_if(tools->has_system_python)},
                     {"has_older_libstdcxx", yes_if(tools->older_libstdcxx)},
                     {"mpicc", tools->mpicc}, {"cuda_home", tools->cuda_home},
                     {"any_toolkit", tools->any_toolkit}, {"any_stubs", tools->any_stubs},
                     {"nccl_include", tools->nccl_include}, {"cudnn_include", tools->cudnn_include},
                     {"cudnn_lib", tools->cudnn_lib}, {"work", plan->place.work},
                     {"prefix", plan->place.prefix}, {"jobs", plan->place.jobs}));
    return fields;
}

/* Returns the last line of that key, so that a recipe's own overrides the common one, or "". */
static const char *recipe_value(Fields *fields, const char *key)
{
    Strings lines = recipe_lines(fields, key);
    return lines.count ? *array_last(lines) : "";
}

static void vendor_source_locate(const Context *ctx, const Catalog *catalog, Pairs indexes,
                                 BuildRecipe *package)
{
    Arena *arena = ctx->arena;
    BuildSource *source = &package->source;
    Fields fields = package_fields(ctx, package);
    Version version = version_of(package->build->version);
    Strings revisions = recipe_lines(&fields, "git"), hashes = recipe_lines(&fields, "sha256");
    source->location = index_page(
        ctx, catalog, indexes, source->vendor,
        PAIRS({"version", version.text}, {"series", version_prefix(arena, &version, 2)}));
    if (revisions.count) {
        source->location = text_format(arena, "git+%s@%s", source->location, revisions.items[0]);
        source->is_branch = !package->build->commit && revision_moves(revisions.items[0]);
    }
    if (!source->sha256 && hashes.count)
        source->sha256 = hashes.items[0];
}

BuildRecipe build_recipe_load(const Context *ctx, const Catalog *catalog, Pairs indexes,
                              const Build *build)
{
    Arena *arena = ctx->arena;
    const char *own = build->asked.source;
    BuildRecipe package = {build, recipe_load(ctx, build->asked.name),
                           filter_tables_read(ctx, catalog), .source = {own, build->sha256}};
    package.is_general = text_equal(package.recipe.name, GENERAL_RECIPE);
    package.makes_prefix = recipe_makes_prefix(&package.recipe);

    BuildSource *source = &package.source;
    source->is_directory = own && !text_after(own, "git+") &&
                           location_packing(arena, own) == PACKING_NONE &&
                           (!strstr(own, "://") || text_after(own, "file://"));
    source->vendor = own ? NULL : text_or(stanza_text(package.recipe.own, "index"), NULL);
    if (source->vendor)
        vendor_source_locate(ctx, catalog, indexes, &package);
    if (source->location && !source->sha256)
        source->sha256 = text_between(arena, source->location, "sha256=", "&");
    return package;
}

bool build_request_make(Context *ctx, const BuildRecipe *package, BuildTarget target,
                        BuildRequest *request)
{
    *request = (BuildRequest){*package, target};
    Fields fields = request_fields(ctx, request);
    Strings refusals = recipe_lines(&fields, "refuse"), patches = recipe_lines(&fields, "patch"),
            needs = {0};
    if (refusals.count)
        return fail(ctx, STATUS_USAGE, "%s", refusals.items[0]);
    array_each (name, patches) {
        const char *text = recipe_file(ctx, *name);
        if (!text)
            return false;
        array_push(ctx->arena, &request->patches, (Pair){*name, text});
    }
    if (patches.count && !package->build->asked.editable)
        strings_add(ctx->arena, &needs, "patch");
    strings_add_all(ctx->arena, &needs, recipe_list(&fields, "needs"));
    request->needs = needs_parse(ctx->arena, needs);
    if (package->makes_prefix)
        request->needs.flags |= NEED_NO_PYTHON_HEADERS;
    request->needs.gcc = recipe_value(&fields, "gcc");
    request->reads = recipe_list(&fields, "reads");
    request->memory_per_job = strtod(recipe_value(&fields, "memory"), NULL) * GIGABYTE;
    return true;
}

static void prepend_add(Arena *arena, BuildPlan *plan, const char *name, const char *text,
                        const char *separator)
{
    if (text_empty(text))
        return;
    array_each (earlier, plan->prepends)
        if (text_equal(earlier->name, name) && text_equal(earlier->separator, separator)) {
            earlier->text = text_format(arena, "%s%s%s", text, separator, earlier->text);
            return;
        }
    array_push(arena, &plan->prepends, (Prepend){name, text, separator});
}

/* The package's options override the recipe's variables, and both override the spec's `env`. */
static void variables_plan(Fields *fields, BuildPlan *plan)
{
    Arena *arena = fields->ctx->arena;
    const BuildRequest *request = &plan->request;
    plan->variables = python_isolated_variables(arena);
    array_each (variable, request->target.variables)
        if (!text_after(variable->key, "PYTHON"))
            pairs_set(arena, &plan->variables, variable->key, variable->value);
    recipe_variables(fields, request->package.build->asked.options, &plan->variables);

    Pairs additions = recipe_assignments(fields, "add");
    array_each (addition, additions)
        prepend_add(arena, plan, addition->key, addition->value, " ");
    prepend_add(arena, plan, "CPATH", strings_join(arena, plan->toolchain.cpath, ":"), ":");
    prepend_add(arena, plan, "PATH", strings_join(arena, plan->toolchain.path, ":"), ":");
    if (request->package.makes_prefix)
        return;

    const char *tools = path_join(arena, plan->place.work, "tools");
    prepend_add(arena, plan, "PATH", path_join(arena, tools, "bin"), ":");
    pairs_set(arena, &plan->variables, "PYTHONPATH", tools);
    pairs_set(arena, &plan->variables, "PYTHONUNBUFFERED", "1");
    /* This makes room in each library's search path, which wheel_finish.py rewrites in place. */
    prepend_add(arena, plan, "LDFLAGS", text_format(arena, "-Wl,-rpath,/%0*d~", RPATH_PADDING, 0),
                " ");
}

void build_request_record(Arena *arena, const BuildRequest *request, Build *build)
{
    build->patches = build->against = (Strings){0};
    array_each (patch, request->patches)
        array_push(arena, &build->patches, digest_text(arena, patch->value));
    array_each (framework, request->target.frameworks)
        array_push(arena, &build->against, framework->key);
}

BuildPlan build_plan_make(const Context *ctx, const BuildRequest *request,
                          const Toolchain *toolchain, BuildPlace place)
{
    Arena *arena = ctx->arena;
    BuildPlan plan = {*request, *toolchain, place};
    Fields fields = plan_fields(ctx, &plan);

    plan.disk = strtod(recipe_value(&fields, "disk"), NULL) * GIGABYTE;
    Strings headers = recipe_lines(&fields, "header");
    array_each (line, headers) {
        Strings words = text_split(arena, *line, " ");
        pairs_set(arena, &plan.headers, words.items[0], *array_last(words));
    }
    plan.system_header_flags = text_split(arena, fields_get(&fields, "system_headers"), " ");
    plan.system_library_flags = text_split(arena, fields_get(&fields, "system_libraries"), " ");
    plan.tools = recipe_list(&fields, "tools");
    strings_add_all(arena, &plan.tools, toolchain->wheels);
    variables_plan(&fields, &plan);
    plan.settings = recipe_lines(&fields, "setting");
    array_each (statement, request->package.recipe.own)
        if (text_equal(statement->key, "run"))
            array_push(arena, &plan.commands, recipe_command(&fields, statement));

    plan.modules = recipe_list(&fields, "module");
    plan.assertions = recipe_lines(&fields, "assert");
    plan.links = recipe_list(&fields, "link");
    plan.requires = recipe_list(&fields, "requires");
    plan.exports = recipe_assignments(&fields, "export");
    return plan;
}
