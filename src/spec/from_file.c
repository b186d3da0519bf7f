#include "spec/from_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/spelling.h"
#include "catalog/index.h"
#include "spec/import.h"
#include "spec/overrides.h"

FromFormat from_format(Arena *arena, const char *path)
{
    const char *name = text_lower(arena, path_name(path));
    if (text_ends(name, ".toml"))
        return FROM_PYPROJECT;
    return text_ends(name, ".yaml") || text_ends(name, ".yml") ? FROM_CONDA : FROM_PIP;
}

static bool requirements_file_read(const SpecReader *reader, const char *path)
{
    return pip_file_read(reader, path, (Location){0}, (PipOrigin){&reader->spec->packages}) ||
           (!patterns_match(STRINGS("*.txt", "*.in"), text_lower(reader->ctx->arena, path)) &&
            path_exists(path) &&
            fail_hint(reader->ctx, "a file is read as pip's requirements unless its name ends in "
                                   ".yaml, .yml or .toml"));
}

static bool tree_read(const SpecReader *reader, const char *path, FromFormat format)
{
    Context *ctx = reader->ctx;
    Node root;
    const char *text = import_text(reader, path);
    if (!text)
        return false;
    if (!(format == FROM_CONDA ? yaml_parse : toml_parse)(ctx, text, path, &root))
        return pasted_characters_hint(ctx, text);
    if (format == FROM_PYPROJECT)
        return pyproject_read(reader, &root);
    if (is_conda_file(&root))
        return conda_file_read(reader, &root);
    error_set_at(ctx, (Location){path}, "it is no conda environment file");
    return fail_hint(ctx,
                     "`from` takes a pyproject.toml, an environment.yml or a requirements file");
}

bool from_file_read(Context *ctx, const Catalog *catalog, const char *text, Spec *spec)
{
    const Spec own = *spec;
    const char *path = own.from.value;
    FromFormat format = from_format(ctx->arena, path);
    *spec = (Spec){.most_private_file = own.from.where.file, .has_groups = own.has_groups};
    strings_add_all(ctx->arena, &spec->groups, own.groups);
    if (own.from.where.file && !path_lexists(path))
        return fail_at(ctx, own.from.where, "`from` names %s, and there is no such file", path);
    if (own.groups.count && format != FROM_PYPROJECT)
        return fail_at(ctx, (Location){path}, "only a pyproject.toml has groups such as `%.80s`",
                       own.groups.items[0]);
    SpecReader reader = {ctx, catalog, spec, &(Import){path, text}, own.packages};
    return (format == FROM_PIP ? requirements_file_read(&reader, path)
                               : tree_read(&reader, path, format)) &&
           local_projects_tie(&reader) && import_finish(&reader) && reader_finish(&reader);
}

static bool has_version(const Requirement *line)
{
    return !text_empty(line->range.text) || line->source;
}

/* Returns a line of the file with what dodai.yaml says of that package. */
static Requirement line_refined(const Spec *spec, const Requirement *line, const Requirement *own)
{
    Requirement result = package_overlaid(spec, line, own);
    result.marker = has_version(own) ? own->marker : text_or(line->marker, own->marker);
    result.provider = own->provider ? own->provider : result.provider;
    result.index = text_or(own->index, result.index);
    result.channel = text_or(own->channel, result.channel);
    result.options = own->options;
    result.hashes = own->hashes.count ? own->hashes : result.hashes;
    result.skips_import = own->skips_import;
    result.is_project &= text_equal(result.source, line->source);
    return result;
}

/* An index may have an unrelated package of the name that the file takes from a source. */
static bool source_kept_check(const SpecReader *reader, const Requirement *line,
                              const Requirement *own)
{
    if (!line->source || own->source || own->index || !has_version(own) ||
        catalog_component(reader->catalog, own->name))
        return true;
    error_set_at(reader->ctx, own->where, "%s takes %s from a source of its own, not from an index",
                 line->where.file, own->name);
    return fail_hint(reader->ctx, "if the index's %s is the same package, add `index: default`",
                     own->name);
}

/* Adds a line of the file to `merged`. A line of dodai.yaml with a version replaces all the file's
 * lines for that package. */
static bool line_merge(const SpecReader *reader, Requirements lines, const Requirement *line,
                       Requirements *merged)
{
    Arena *arena = reader->ctx->arena;
    bool is_first = !*line->name || requirements_find(lines, line->name) == line, is_named = false;
    array_each (own, reader->spec->packages) {
        if (!requirement_same_package(line, own))
            continue;
        if (!source_kept_check(reader, line, own))
            return false;
        is_named = true;
        if (is_first || !has_version(own))
            array_push(arena, merged, line_refined(reader->spec, line, own));
    }
    if (!is_named)
        array_push(arena, merged, *line);
    return true;
}

static bool is_left_out(const SpecReader *reader, const Requirement *line)
{
    array_each (text, reader->spec->without) {
        const char *name = package_name_normal(reader->ctx->arena, *text);
        const Component *component = catalog_component(reader->catalog, name);
        if (text_equal(line->name, component ? component->name : name) ||
            text_equal(line->source, *text))
            return true;
    }
    return false;
}

/* Returns the name of a line's package, as far as that can be told without a build. */
static const char *line_name(Arena *arena, const Requirement *line)
{
    Node root;
    if (*line->name || !location_is_local(line->source))
        return requirement_likely_name(arena, line);
    const char *directory = location_path(arena, text_until(arena, line->source, "[#"));
    return toml_try_read(arena, path_join(arena, directory, "pyproject.toml"), &root) &&
                   *node_text(&root, "project.name")
               ? package_name_normal(arena, node_text(&root, "project.name"))
               : requirement_likely_name(arena, line);
}

/* Another package may need one that is left out, and must not get a namesake. */
static bool tie_keep(const SpecReader *reader, const Requirement *line)
{
    Requirement tie = {line->name,
                       line->spelled,
                       .range = {""},
                       .marker = line->marker,
                       .source = line->source,
                       .index = line->index,
                       .where = line->where};
    if (line->source && (!*line->name || line->editable)) {
        strings_add(reader->ctx->arena, &reader->spec->reserved,
                    line_name(reader->ctx->arena, line));
        return true;
    }
    return !(line->index || line->source) || reader_add(reader, &reader->spec->constraints, tie);
}

static bool is_listed(Requirements lines, const Requirement *own)
{
    array_each (line, lines)
        if (requirement_same_package(line, own))
            return true;
    return false;
}

static bool packages_merge(const SpecReader *reader, Spec *file)
{
    Arena *arena = reader->ctx->arena;
    Spec *spec = reader->spec;
    Requirements kept = {0}, merged = {0};
    array_each (line, file->packages) {
        if (line->provider == PROVIDER_CONDA && !installer_uses_conda(spec_installer(spec)))
            line->provider = PROVIDER_ANY;
        if (!is_left_out(reader, line))
            array_push(arena, &kept, *line);
        else if (!tie_keep(&(SpecReader){reader->ctx, reader->catalog, file}, line))
            return false;
    }
    array_each (line, kept)
        if (!line_merge(reader, kept, line, &merged))
            return false;
    array_each (own, spec->packages)
        if (!is_listed(kept, own))
            array_push(arena, &merged, *own);
    spec->packages = merged;
    return true;
}

/* Returns the file's lines and then dodai.yaml's. For one package, those of dodai.yaml replace the
 * file's, which keep only a tie to an index or a source. */
static Requirements bounds_merged(Arena *arena, Requirements of_file, Requirements own)
{
    Requirements merged = {0};
    array_each (line, of_file)
        if (!requirements_find(own, line->name))
            array_push(arena, &merged, *line);
    array_each (line, own) {
        const Requirement *tie = requirements_find(of_file, line->name);
        array_push(arena, &merged, *line);
        if (tie && !line->index && !line->source) {
            array_last(merged)->index = tie->index;
            array_last(merged)->source = tie->source;
            /* A source has one version, and a line cannot have both. */
            array_last(merged)->range = tie->source ? tie->range : line->range;
        }
    }
    return merged;
}

static Pairs indexes_merged(const SpecReader *reader, Pairs of_file)
{
    Arena *arena = reader->ctx->arena;
    Pairs merged = {0};
    Strings fixed = index_names(arena, reader->catalog);
    array_each (index, of_file)
        if (strings_contain(fixed, index->key) || spec_uses_index(reader->spec, index->key))
            array_push(arena, &merged, *index);
    array_each (own, reader->spec->indexes) {
        Strings addresses = text_split(arena, own->value, " "),
                more = text_split(arena, pairs_get(merged, own->key), " ");
        if (strings_contain(STRINGS("extra", "links"), own->key))
            array_each (address, more)
                strings_add_once(arena, &addresses, *address);
        pairs_set(arena, &merged, own->key, strings_join(arena, addresses, " "));
    }
    return merged;
}

static bool file_merge(const SpecReader *reader, Spec *file)
{
    Arena *arena = reader->ctx->arena;
    Spec *spec = reader->spec;
    array_each (field, setting_fields)
        if (!spec_setting(spec, field)->value && !(field->section && spec->targets.count))
            *spec_setting(spec, field) = *spec_setting(file, field);
    if (!packages_merge(reader, file))
        return false;
    spec->constraints = bounds_merged(arena, file->constraints, spec->constraints);
    spec->overrides = bounds_merged(arena, file->overrides, spec->overrides);
    spec->indexes = indexes_merged(reader, file->indexes);
    array_each (variable, spec->env)
        pairs_set(arena, &file->env, variable->key, variable->value);
    spec->env = file->env;
    spec->groups = file->groups;
    spec->reserved = file->reserved;
    spec->notes = file->notes;
    spec->most_private_file = file->most_private_file;
    return ties_check(reader, NULL);
}

/* A target's line is laid over the shared one, as that is over the file's. */
static bool target_lines_check(const SpecReader *reader)
{
    array_each (target, reader->spec->targets)
        array_each (own, target->packages)
            array_each (line, reader->spec->packages)
                if (requirement_same_package(line, own) && !source_kept_check(reader, line, own))
                    return false;
    return true;
}

/* A name is free again once a line says where it comes from. That of a component is known to be
 * safe. */
static Strings reserved_names(Arena *arena, const Catalog *catalog, const Spec *spec)
{
    Requirements lines = spec_origins(arena, spec);
    Strings names = {0};
    array_each (name, spec->reserved) {
        const Requirement *line = requirements_find(lines, *name);
        if (!text_empty(*name) && !catalog_component(catalog, *name) &&
            !(line && (line->source || line->index)))
            strings_add_once(arena, &names, *name);
    }
    return names;
}

bool spec_complete(Context *ctx, const Catalog *catalog, const char *text, Spec *spec)
{
    Spec file = *spec;
    if (spec->from.value && !(from_file_read(ctx, catalog, text, &file) &&
                              file_merge(&(SpecReader){ctx, catalog, spec}, &file)))
        return false;
    overrides_apply(ctx->arena, spec);
    spec->reserved = reserved_names(ctx->arena, catalog, spec);
    return target_lines_check(&(SpecReader){ctx, catalog, spec});
}

bool spec_complete_in(Context *ctx, const Catalog *catalog, const char *directory, const char *text,
                      Spec *spec)
{
    if (!spec->from.value)
        return spec_complete(ctx, catalog, text, spec);
    /* A file's paths become the spec's as they are written, so it is read from where `up` runs. */
    int here = open(".", O_PATH | O_CLOEXEC);
    bool has_entered = here >= 0 && chdir(directory) == 0,
         is_complete = has_entered && spec_complete(ctx, catalog, text, spec);
    if (!has_entered || fchdir(here) != 0)
        is_complete = fail(ctx, STATUS_FAILED, "cannot work in %s: %s", directory, strerror(errno));
    if (here >= 0)
        close(here);
    return is_complete;
}

/* Whether a key of dodai.yaml is one that the rendering of a complete spec stands for. */
static bool is_covered(const Node *rendered, const char *key)
{
    array_each (entry, rendered->children)
        if (spelling_same(entry->key, key))
            return true;
    return spelling_same(key, "from") || spelling_same(key, "groups") ||
           spelling_same(key, "without");
}

const char *spec_flatten(Context *ctx, const Catalog *catalog, const Spec *spec, const char *yaml)
{
    if (!spec->from.value)
        return yaml;
    Arena *arena = ctx->arena;
    Spec merged = *spec, again = {0};
    merged.from = (Setting){0};
    merged.python = spec->python_variants ? (Setting){0} : spec->python;
    Buffer text = {arena};
    buffer_add(&text, spec_render(arena, &merged));
    Node own, rendered;
    if (yaml_parse(ctx, yaml, "dodai.yaml", &own) &&
        yaml_parse(ctx, buffer_text(&text), "dodai.yaml", &rendered)) {
        array_each (entry, own.children)
            if (!is_covered(&rendered, entry->key)) {
                node_render(&text, entry, NOTATION_YAML);
                buffer_add(&text, "\n");
            }
        if (yaml_parse(ctx, buffer_text(&text), "dodai.yaml", &rendered) &&
            dodai_yaml_read(&(SpecReader){ctx, catalog, &again}, &rendered) &&
            spec_complete(ctx, catalog, NULL, &again) &&
            text_equal(spec_digest(arena, spec), spec_digest(arena, &again)))
            return buffer_text(&text);
    }
    error_set_at(ctx, (Location){spec->from.value},
                 "it holds a name or a path that dodai.yaml cannot");
    error_add_hint(ctx, "is the file saved as UTF-8?");
    return NULL;
}
