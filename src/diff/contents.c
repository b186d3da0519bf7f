#include "diff/contents.h"

#include "base/secret.h"
#include "catalog/recipe.h"
#include "doctor/doctor.h"
#include "doctor/scan/packages.h"

enum {
    SHORT_HASH = 10
};

typedef struct {
    Arena *arena;
    const Catalog *catalog;
    Contents *contents;
} Reader;

Part *contents_find(const Contents *contents, const char *name)
{
    array_each (part, contents->parts)
        if (text_equal(part->name, name))
            return part;
    return NULL;
}

static const char *kind_of(const Reader *reader, const char *name, bool is_python)
{
    const Component *component = catalog_component(reader->catalog, name);
    if (component && text_equal(component->name, name))
        return component_kind_name(component);
    return is_python ? "python" : "other";
}

static void fact_add(const Reader *reader, const char *name, const char *version, const char *build)
{
    if (!text_empty(version) && !contents_find(reader->contents, name))
        array_push(reader->arena, &reader->contents->parts,
                   (Part){name, kind_of(reader, name, false), version, build});
}

static void machine_add(const Reader *reader, const Target *target)
{
    Strings gpus = {0};
    array_each (gpu, target->gpus)
        array_push(reader->arena, &gpus,
                   text_or(gpu->name, capability_text(reader->arena, gpu->capability)));
    fact_add(reader, "gpu", text_or(strings_join(reader->arena, gpus, ", "), "none"), NULL);
    fact_add(reader, "arch", target->arch, NULL);
    fact_add(reader, "os", target->os, NULL);
    fact_add(reader, "glibc", target->glibc.text, NULL);
    fact_add(reader, "driver", target->driver.text, NULL);
}

/* pytorch of conda and py-torch of Spack are both torch. */
static const char *name_common(const Reader *reader, const Package *package, bool *is_python)
{
    const char *name = package_name_normal(reader->arena, package->name);
    if (*package->name == '_')
        return package->name;
    const Component *component = catalog_component(reader->catalog, name);
    bool is_prefixed = package->provider != PROVIDER_WHEEL && package->provider != PROVIDER_CONDA &&
                       package->provider != PROVIDER_SOURCE && text_after(name, "py-");
    *is_python |= is_prefixed;
    if (component && (is_prefixed || text_equal(component->conda_name, name)))
        return component->name;
    return is_prefixed ? text_after(name, "py-") : name;
}

/* Returns what tells two packages of one version apart. A repository's code is known by its commit,
 * however its address is written, and a file's by its hash. */
static const char *build_identify(Arena *arena, const Package *package, const char *source)
{
    if (package->build || text_empty(package->version))
        return package->build;
    const char *label = text_between(arena, package->version, "+", ""), *commit;
    if (source && text_after(source, "git+")) {
        location_repository(arena, source, &commit);
        return text_trim(arena,
                         text_format(arena, "%s %.*s", text_or(label, ""), SHORT_HASH, commit));
    }
    if (!label && source && package->hashes.count == 1)
        return text_format(arena, "%s %.*s", source, SHORT_HASH, package->hashes.items[0]);
    return text_or(label, source);
}

/* A package replaces a fact of the same name. */
static Part *package_add(const Reader *reader, const Package *package, bool is_python)
{
    Arena *arena = reader->arena;
    const char *name = name_common(reader, package, &is_python);
    const char *version = text_or(package->version, "");
    const char *source = package->source ? secrets_hide(arena, package->source) : NULL;
    Part part = {name,
                 kind_of(reader, name, is_python),
                 text_or(text_until(arena, version, "+"), text_or(source, "unknown")),
                 build_identify(arena, package, source),
                 provider_name(package->provider),
                 true};
    Part *known = contents_find(reader->contents, name);
    if (!known) {
        array_push(arena, &reader->contents->parts, part);
        return array_last(reader->contents->parts);
    }
    if (!known->is_package) {
        part.build = text_or(part.build, known->build);
        *known = part;
    } else if (!text_equal(known->version, part.version)) {
        known->version = text_format(arena, "%s and %s", known->version, part.version);
    }
    return known;
}

static void dependency_add(const Reader *reader, Part *part, const char *name)
{
    array_each (other, reader->contents->parts)
        if (text_equal(text_equal(name, "mpi") ? other->kind : other->name, name))
            strings_add_once(reader->arena, &part->against, other->name);
}

static void build_add(Context *ctx, const Reader *reader, const Build *build)
{
    Recipe recipe = recipe_load(ctx, build->asked.name);
    FilterTables tables = filter_tables_read(ctx, reader->catalog);
    const char *pin = text_or(build->commit, build->asked.source ? build->sha256 : NULL);
    Strings traits = {0};
    if (pin)
        array_push(ctx->arena, &traits, text_format(ctx->arena, "%.*s", SHORT_HASH, pin));
    array_each (option, build->asked.options)
        array_push(ctx->arena, &traits,
                   text_format(ctx->arena, "%s=%s", option->key, option->value));
    Package package = {build->asked.name, build->version, strings_join(ctx->arena, traits, " "),
                       PROVIDER_SOURCE, .source = build->asked.source};
    Part *part = package_add(reader, &package, !recipe_makes_prefix(&recipe));
    if (recipe_makes_prefix(&recipe))
        return;
    Fields fields = recipe_fields(ctx, &tables, &recipe, build->asked.options);
    array_each (framework, build->against)
        dependency_add(reader, part, *framework);
    dependency_add(reader, part, "python");
    if (build->against.count) {
        dependency_add(reader, part, "cuda");
        Strings abis = catalog_abis(ctx->arena, reader->catalog);
        array_each (name, abis)
            dependency_add(reader, part, *name);
    }
    if (strings_contain(recipe_list(&fields, "needs"), "mpi"))
        dependency_add(reader, part, "mpi");
}

Contents contents_of_lock(Context *ctx, const Catalog *catalog, const Stack *stack)
{
    Contents contents = {.is_locked = true};
    Reader reader = {ctx->arena, catalog, &contents};
    machine_add(&reader, &stack->target);
    array_each (choice, stack->choices)
        if (!choice->is_named)
            fact_add(&reader, choice->name, choice->version, choice->build);
    /* In conda's lock, only the build marks a Python package: py311h5eee18b_0, pyhd8ed1ab_0. */
    array_each (package, stack->packages)
        package_add(&reader, package,
                    package->provider == PROVIDER_WHEEL ||
                        patterns_match(STRINGS("py*", "*py3*"), text_or(package->build, "")));
    array_each (build, stack->builds)
        build_add(ctx, &reader, build);
    return contents;
}

static void installed_add(const Reader *reader, const Installed *installed)
{
    array_each (each, installed->pythons) {
        const Distribution *is = *each, *conda = is->conda;
        if (!is->record || is->hidden)
            continue;
        const char *origin = text_or(distribution_origin(reader->arena, is).location, "");
        package_add(reader,
                    &(Package){is->name, is->version, conda ? conda->build : NULL,
                               conda ? PROVIDER_CONDA : PROVIDER_WHEEL,
                               .source = text_after(origin, "git+") ? origin : NULL},
                    true);
    }
    array_each (each, installed->condas)
        if (!(*each)->described.count)
            package_add(reader,
                        &(Package){(*each)->name, (*each)->version, (*each)->build, PROVIDER_CONDA},
                        false);
}

void contents_of_env(Context *ctx, const Catalog *catalog, Environment env, Contents *contents)
{
    Reader reader = {ctx->arena, catalog, contents};
    Diagnosis diagnosis = doctor_examine(
        ctx, &(DoctorOptions){catalog, .lists_compiled = true, .skips_imports = true}, env);
    *contents = (Contents){0};
    machine_add(&reader, &diagnosis.target);
    fact_add(&reader, "python", env.python.text, NULL);
    array_each (framework, diagnosis.frameworks)
        fact_add(&reader, "cuda", framework->cuda, NULL);
    array_each (library, diagnosis.libraries) {
        const Component *component = catalog_component(catalog, library->name);
        /* A library without a version is identified by its path, if that is outside the
         * environment. */
        const char *place =
            text_after(text_or(library->path, ""), env.prefix) ? NULL : library->path;
        fact_add(&reader,
                 component
                     ? component->name
                     : text_replace(ctx->arena, text_lower(ctx->arena, library->name), " ", "-"),
                 text_or(library->version, place), NULL);
    }
    installed_add(&reader, &diagnosis.installed);
    array_each (compiled, diagnosis.compiled) {
        Part *part = contents_find(contents, compiled->name);
        if (!part)
            continue;
        part->provider = provider_name(PROVIDER_SOURCE);
        array_each (name, compiled->against)
            dependency_add(&reader, part, *name);
    }
    Strings misfits = STRINGS("*-abi-mismatch", "extension-stale", "torchvision-mismatch");
    array_each (finding, diagnosis.findings) {
        Part *part = contents_find(contents, finding->package);
        if (part && finding->severity > SEVERITY_NOTE && patterns_match(misfits, finding->cause))
            part->misfit = text_or(part->misfit, finding->message);
    }
}

const char *contents_describe(Arena *arena, const Contents *contents)
{
    Strings words = {0};
    array_each (part, contents->parts)
        if (text_equal(part->kind, "framework"))
            array_push(arena, &words,
                       choice_describe(arena, &(Choice){part->name, part->version, part->build}));
    Strings platform = STRINGS("cuda", "python");
    array_each (name, platform) {
        const Part *part = contents_find(contents, *name);
        if (part)
            array_push(arena, &words, text_format(arena, "%s %s", part->name, part->version));
    }
    return strings_join(arena, words, ", ");
}

json_t *contents_json(const Contents *contents)
{
    json_t *parts = json_array();
    array_each (part, contents->parts) {
        json_t *object = json_object();
        json_put_text(object, "name", part->name);
        json_put_text(object, "kind", part->kind);
        json_put_text(object, "version", part->version);
        json_put_text(object, "build", part->build);
        json_put_text(object, "provider", part->provider);
        json_put(object, "package", json_boolean(part->is_package));
        if (part->against.count)
            json_put(object, "against", json_from_strings(part->against));
        json_put_text(object, "misfit", part->misfit);
        json_array_append_new(parts, object);
    }
    return json_pack("{sosbso}", "name", json_from_text(contents->name), "from_lock",
                     contents->is_locked, "parts", parts);
}

bool contents_parse(Arena *arena, const json_t *object, Contents *contents)
{
    *contents =
        (Contents){json_text(object, "name"), json_is_true(json_object_get(object, "from_lock"))};
    size_t index;
    const json_t *item;
    json_array_foreach (json_object_get(object, "parts"), index, item) {
        Part part = {json_text(item, "name"),       json_text(item, "kind"),
                     json_text(item, "version"),    json_text(item, "build"),
                     json_text(item, "provider"),   json_is_true(json_object_get(item, "package")),
                     json_strings(item, "against"), text_or(json_text(item, "misfit"), NULL)};
        if (!*part.name || !*part.version)
            return false;
        array_push(arena, &contents->parts, part);
    }
    return *contents->name;
}
