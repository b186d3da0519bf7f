/* The tables of pyproject.toml that give a project which stays with uv the same builds. No marker
 * tells uv which GPU a machine has, so what differs between the targets goes into an extra for
 * each. */
#include <string.h>

#include "base/digest.h"
#include "base/quote.h"
#include "base/secret.h"
#include "catalog/index.h"
#include "export/formats.h"
#include "model/marker.h"

/* What one target needs of one package. */
typedef struct {
    const Stack *stack;
    const char *name;
    const char *requirement; /* with its marker */
    const char *index;       /* the name of the table that serves it, or NULL */
    bool has_extras;
    bool is_targets_own; /* only this target asks for it, so nothing else would install it */
} Pin;

typedef struct {
    Context *ctx;
    Arena *arena;
    const Export *export;
    ARRAY(Pin) pins;
    Requirements origins; /* the lines of all targets that name an index, a source or a hash */
    Pairs indexes;        /* the name and the text of each table */
} Tables;

static const char *extra_of(Arena *arena, const Stack *stack)
{
    return package_name_normal(arena, text_or(stack->name, stack->uses_gpu ? "gpu" : "cpu"));
}

/* uv fills in no variable, and takes a login from UV_INDEX_NAME_USERNAME and _PASSWORD. */
static bool index_add(Tables *tables, const char *name, const char *address, const char *settings)
{
    Arena *arena = tables->arena;
    const char *public = logins_remove(arena, address);
    if (strstr(public, "${")) {
        error_set(tables->ctx, STATUS_USAGE,
                  "the address of the index `%s` has a variable, which uv does not fill in", name);
        return fail_hint(tables->ctx,
                         "use `dodai export requirements`, or give the token as a login");
    }
    const char *login = text_equal(public, address)
                            ? ""
                            : "# Its login goes into UV_INDEX_<NAME>_USERNAME and _PASSWORD.\n";
    pairs_set(arena, &tables->indexes, name,
              text_format(arena, "\n%s[[tool.uv.index]]\nname = %s\nurl = %s\n%s", login,
                          quote_yaml_text(arena, name), quote_yaml_text(arena, public), settings));
    return true;
}

/* uv takes a name from the first index that has it, and asks the default one last. */
static bool general_indexes_add(Tables *tables)
{
    Pairs kinds =
        PAIRS({"links", "format = \"flat\"\n"}, {"extra", ""}, {"default", "default = true\n"});
    /* `up` asks the public index last wherever it is named, which uv's tables cannot say. */
    if (export_addresses(tables->arena, tables->export, "extra").count &&
        export_addresses(tables->arena, tables->export, "default").count) {
        error_set(
            tables->ctx, STATUS_USAGE,
            "with both `default` and `extra`, uv may take a private name from the public index");
        return fail_hint(
            tables->ctx,
            "tie each private package to its index, or give the private index as `extra` alone");
    }
    array_each (kind, kinds) {
        Strings addresses = export_addresses(tables->arena, tables->export, kind->key);
        for (size_t i = 0; i < addresses.count; i++)
            if (!text_equal(addresses.items[i], NO_INDEX) &&
                !index_add(tables, text_format(tables->arena, "%s-%zu", kind->key, i + 1),
                           addresses.items[i], kind->value))
                return false;
    }
    return true;
}

static bool vendor_index_add(Tables *tables, const Choice *choice, const char **name)
{
    Arena *arena = tables->arena;
    const TargetSystem *system = &tables->export->system;
    const char *page = secrets_replace(
        arena, choice_page(tables->ctx, system->catalog, choice, system->spec->indexes));
    bool is_flat = !text_ends(page, text_format(arena, "/%s/", choice->package));
    const char *address =
        is_flat ? page : text_copy(arena, page, strlen(page) - strlen(choice->package) - 2);
    *name = package_name_normal(
        arena, text_format(arena, "%s-%s", choice->index,
                           choice->page ? digest_text(arena, page) + DIGEST_DIGITS - 8
                                        : text_or(choice->build, "wheels")));
    return index_add(tables, *name, address,
                     is_flat ? "format = \"flat\"\nexplicit = true\n" : "explicit = true\n");
}

static bool tied_index_add(Tables *tables, const char *name)
{
    const char *address = pairs_get(tables->export->system.spec->indexes, name),
               *links = text_after(text_or(address, ""), INDEX_OF_LINKS);
    return index_add(tables, name, text_or(links, text_or(address, "")),
                     links ? "format = \"flat\"\nexplicit = true\n" : "explicit = true\n");
}

static void pin_add(Tables *tables, const Stack *stack, Requirement line, const char *index)
{
    Arena *arena = tables->arena;
    Version python = version_of(stack_choice(stack, "python")->version);
    line.marker =
        text_format(arena, "%s and python_version == '%s'", export_platform_marker(arena, stack),
                    version_prefix(arena, &python, 2));
    array_push(arena, &tables->pins,
               (Pin){stack, line.name, requirement_for_pip(arena, &line), index,
                     !text_empty(line.extras)});
}

static bool is_wheel(const Tables *tables, const Stack *stack, const Requirement *line)
{
    const Component *component = catalog_component(tables->export->system.catalog, line->name);
    return *line->name && (!component || component_is_python(component)) &&
           stack_marker_holds(tables->arena, stack, line->marker, "");
}

static void bound_add(Tables *tables, const Stack *stack, const Requirement *bound)
{
    if (!bound->source && !bound->override && bound->range.clauses.count &&
        is_wheel(tables, stack, bound))
        pin_add(tables, stack, *bound, NULL);
}

/* pyproject.toml has the shared packages, but cannot know of a target's own. */
static void target_lines_add(Tables *tables, const Stack *stack)
{
    const NamedTarget *target = spec_named_target(tables->export->system.spec, stack->name);
    Requirements lines = target ? target->packages : (Requirements){0};
    array_each (line, lines) {
        if (!is_wheel(tables, stack, line) || builds_find(stack->builds, line->name))
            continue;
        bool is_pinned = false;
        array_each (pin, tables->pins)
            if (pin->stack == stack && text_equal(pin->name, line->name) &&
                catalog_component(tables->export->system.catalog, pin->name))
                is_pinned = pin->is_targets_own = true;
        if (is_pinned)
            continue;
        pin_add(tables, stack,
                (Requirement){line->name, .extras = line->extras, .range = line->range}, NULL);
        array_last(tables->pins)->is_targets_own = true;
    }
}

/* Pins what dodai has chosen to fit the machine, and leaves the rest to uv. */
static bool pins_add(Tables *tables, const Stack *stack)
{
    array_each (choice, stack->choices) {
        const Package *locked = choice_package(choice, stack->packages);
        const Requirement *asked =
            choice->package ? requirements_find(stack->wheels.packages, choice->package) : NULL;
        if (choice->provider != PROVIDER_WHEEL || !(locked || asked) ||
            (locked ? locked->source : asked->source) || (choice->is_named && !choice->driver))
            continue;
        Requirement line =
            locked ? requirement_bounded(tables->arena, locked->name, "==", locked->version)
                   : *asked;
        const char *index = NULL;
        line.extras = asked ? asked->extras : NULL;
        if (choice->index && !vendor_index_add(tables, choice, &index))
            return false;
        pin_add(tables, stack, line, index);
    }
    array_each (bound, stack->wheels.constraints)
        /* A framework pins NVIDIA's libraries itself. */
        if (!text_after(bound->name, "nvidia-"))
            bound_add(tables, stack, bound);
    array_each (bound, tables->export->system.spec->constraints)
        bound_add(tables, stack, bound);
    target_lines_add(tables, stack);
    return true;
}

/* Whether every target on its processor has the very same pin. A constraint takes no extras. */
static bool is_common(const Tables *tables, const Pin *pin)
{
    array_each (stack, tables->export->stacks) {
        bool has_it = !text_equal(stack->target.arch, pin->stack->target.arch);
        array_each (other, tables->pins)
            has_it |= other->stack == stack && text_equal(other->requirement, pin->requirement) &&
                      text_equal(other->index, pin->index);
        if (!has_it)
            return false;
    }
    return !pin->has_extras && !pin->is_targets_own;
}

static void list_write(Buffer *text, const char *key, Strings items)
{
    if (items.count)
        buffer_format(text, "%s = [\n    %s,\n]\n", key,
                      strings_join(text->arena, items, ",\n    "));
}

/* Writes each target's extra, and returns their names. A bound that only one target has would
 * install its package there, and is left out unless the stack has that anyway. */
static Strings extras_write(const Tables *tables, Buffer *text)
{
    Arena *arena = tables->arena;
    Strings names = {0};
    bool is_any = false;
    array_each (pin, tables->pins)
        is_any |= pin->is_targets_own ||
                  (!is_common(tables, pin) && stack_choice_for(pin->stack, pin->name));
    if (!is_any)
        return names;
    buffer_add(text, "\n[project.optional-dependencies]\n");
    array_each (stack, tables->export->stacks) {
        Strings lines = {0};
        array_each (pin, tables->pins)
            if (pin->stack == stack && !is_common(tables, pin) &&
                (pin->is_targets_own || stack_choice_for(stack, pin->name) ||
                 packages_find(stack->packages, pin->name)))
                strings_add_once(arena, &lines, quote_yaml_text(arena, pin->requirement));
        array_push(arena, &names, extra_of(arena, stack));
        list_write(text, *array_last(names), lines);
        if (!lines.count)
            buffer_format(text, "%s = []\n", *array_last(names));
    }
    return names;
}

/* Where the marker of an override is false, uv drops the package, and dodai only the override. */
static Strings overrides_render(const Tables *tables)
{
    Arena *arena = tables->arena;
    Strings overrides = {0};
    array_each (each, tables->export->system.spec->overrides) {
        Requirement line = *each;
        size_t holding = 0;
        array_each (stack, tables->export->stacks)
            holding += stack_marker_holds(arena, stack, line.marker, "");
        if (!holding && marker_truth(arena, line.marker, NULL, NULL) != TRUTH_NO)
            continue;
        if (holding && holding < tables->export->stacks.count)
            report(tables->ctx, EVENT_WARNING,
                   "uv leaves %s out on the targets that its override is not for", line.name);
        /* A path has its place under `sources`. */
        if (line.source && location_is_local(line.source))
            line.source = NULL;
        array_push(
            arena, &overrides,
            quote_yaml_text(arena, secrets_replace(arena, requirement_for_pip(arena, &line))));
    }
    return overrides;
}

static void settings_write(const Tables *tables, Strings extras, Buffer *text)
{
    Arena *arena = tables->arena;
    Strings common = {0}, rivals = {0};
    array_each (pin, tables->pins)
        if (is_common(tables, pin))
            strings_add_once(arena, &common, quote_yaml_text(arena, pin->requirement));
    /* uv looks a mere dependency up under `sources` only if the file has a bound on it. */
    array_each (origin, tables->origins)
        if (*origin->name)
            strings_add_once(arena, &common, text_format(arena, "\"%s>=0\"", origin->name));
    array_each (extra, extras)
        array_push(arena, &rivals, text_format(arena, "{ extra = \"%s\" }", *extra));
    buffer_add(text, "\n[tool.uv]\n");
    if (text_equal(pairs_get(tables->export->system.spec->indexes, "default"), NO_INDEX))
        buffer_add(text, "no-index = true\n");
    if (tables->export->system.spec->exclude_newer.value)
        buffer_format(text, "exclude-newer = \"%sT23:59:59Z\"\n",
                      tables->export->system.spec->exclude_newer.value);
    list_write(text, "constraint-dependencies", common);
    list_write(text, "override-dependencies", overrides_render(tables));
    if (rivals.count > 1)
        buffer_format(text, "conflicts = [[%s]]\n", strings_join(arena, rivals, ", "));
}

/* Returns the keys of a table under `sources` for an address or a path, or NULL if it has a secret.
 */
static const char *source_keys(Arena *arena, const Requirement *origin)
{
    const char *revision = NULL,
               *address = logins_remove(arena, text_until(arena, origin->source, "#")),
               *inside = text_between(arena, origin->source, "#subdirectory=", "&");
    if (text_has_secret(arena, address))
        return NULL;
    Buffer keys = {arena};
    if (text_after(address, "git+"))
        buffer_format(&keys, "git = %s",
                      quote_yaml_text(arena, location_repository(arena, address, &revision)));
    else if (location_is_local(address))
        buffer_format(&keys, "path = %s", quote_yaml_text(arena, location_path(arena, address)));
    else
        buffer_format(&keys, "url = %s", quote_yaml_text(arena, address));
    if (!text_empty(revision) && !text_equal(revision, "HEAD"))
        buffer_format(&keys, ", rev = %s", quote_yaml_text(arena, revision));
    if (inside)
        buffer_format(&keys, ", subdirectory = %s", quote_yaml_text(arena, inside));
    buffer_add(&keys, origin->editable ? ", editable = true" : "");
    return buffer_text(&keys);
}

static bool origin_write(Tables *tables, const Requirement *origin, Buffer *sources)
{
    Arena *arena = tables->arena;
    const char *keys = origin->source && *origin->name ? source_keys(arena, origin) : NULL;
    if (origin->index && !text_equal(origin->index, "default")) {
        if (!tied_index_add(tables, origin->index))
            return false;
        keys = text_format(arena, "index = \"%s\"", origin->index);
    }
    if (keys)
        buffer_format(sources, "%s = { %s }\n", quote_yaml_text(arena, origin->name), keys);
    if (!keys || origin->hashes.count)
        report(tables->ctx, EVENT_WARNING,
               "the tables lack the spec's %s of %s, so uv may take a namesake unless "
               "pyproject.toml has it",
               origin->hashes.count ? "hash"
               : origin->source     ? "source"
                                    : "index",
               text_or(origin->name, origin->source));
    return true;
}

static void origins_gather(Tables *tables)
{
    const Spec *spec = tables->export->system.spec;
    Requirements lines = spec_origins(tables->arena, spec);
    array_each (target, spec->targets)
        array_each (line, target->packages)
            if (stacks_find(tables->export->stacks, target->name))
                array_push(tables->arena, &lines, *line);
    /* The lock tells the name of a directory. */
    array_each (line, lines)
        array_each (package, tables->export->system.stack->packages)
            if (!*line->name && text_equal(package->source, line->source))
                line->name = package->name;
    array_each (line, lines)
        if ((line->index || line->source || line->hashes.count) && !line->is_project &&
            !text_equal(line->source, ".") &&
            !(*line->name && requirements_find(tables->origins, line->name)))
            array_push(tables->arena, &tables->origins, *line);
}

static bool sources_write(Tables *tables, Buffer *text)
{
    Arena *arena = tables->arena;
    Strings names = {0};
    Buffer sources = {arena};
    array_each (pin, tables->pins)
        if (pin->index)
            strings_add_once(arena, &names, pin->name);
    array_each (name, names) {
        Strings choices = {0};
        array_each (pin, tables->pins)
            if (pin->index && text_equal(pin->name, *name))
                strings_add_once(arena, &choices,
                                 text_format(arena, "{ index = \"%s\", marker = \"%s\"%s }",
                                             pin->index, export_platform_marker(arena, pin->stack),
                                             is_common(tables, pin)
                                                 ? ""
                                                 : text_format(arena, ", extra = \"%s\"",
                                                               extra_of(arena, pin->stack))));
        list_write(&sources, quote_yaml_text(arena, *name), choices);
    }
    array_each (origin, tables->origins)
        if (!strings_contain(names, origin->name) && !origin_write(tables, origin, &sources))
            return false;
    if (sources.length)
        buffer_format(text, "\n[tool.uv.sources]\n%s", buffer_text(&sources));
    return true;
}

bool export_uv(Context *ctx, const Export *export, Pairs *files)
{
    Arena *arena = ctx->arena;
    Tables tables = {ctx, arena, export};
    origins_gather(&tables);
    if (!general_indexes_add(&tables))
        return false;
    array_each (stack, export->stacks)
        if (!pins_add(&tables, stack))
            return false;
    Buffer body = {arena}, text = {arena};
    Strings extras = extras_write(&tables, &body);
    settings_write(&tables, extras, &body);
    if (!sources_write(&tables, &body))
        return false;
    array_each (index, tables.indexes)
        buffer_add(&body, index->value);

    buffer_add(&text, "# Written by `dodai export uv`. Add these tables to pyproject.toml.\n");
    array_each (stack, export->stacks) {
        Version python = version_of(stack_choice(stack, "python")->version);
        buffer_format(&text, "# For %s: uv sync --python %s%s%s\n",
                      target_describe(arena, &stack->target), version_prefix(arena, &python, 2),
                      extras.count ? " --extra " : "", extras.count ? extra_of(arena, stack) : "");
    }
    buffer_format(&text, "%s%s", export_omissions(arena, export), buffer_text(&body));
    pairs_set(arena, files, "uv-tables.toml", buffer_text(&text));
    return true;
}
