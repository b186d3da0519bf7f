#include "up/inputs.h"

#include <string.h>

#include "base/file.h"
#include "base/secret.h"
#include "base/variable.h"
#include "catalog/index.h"
#include "catalog/recipe.h"
#include "install/credentials.h"
#include "spec/from_file.h"
#include "spec/lock.h"
#include "spec/project_files.h"
#include "up/base.h"
#include "up/from_changes.h"
#include "up/from_choice.h"
#include "up/origins.h"
#include "up/partial_upgrade.h"
#include "up/targets.h"

enum {
    LOCK_SIZE_LIMIT = 64 << 20
};

static bool overlay_is_empty(const Spec *overlay)
{
    array_each (field, setting_fields)
        if (spec_setting(overlay, field)->value)
            return false;
    return !overlay->packages.count && !overlay->from.value && !overlay->has_groups &&
           !overlay->without.items;
}

/* Reads the lock. With `-f` and another project's dodai.yaml, the lock beside that file is read. */
static bool lock_input_read(Context *ctx, Inputs *inputs)
{
    const char *file = inputs->request.file, *path = path_name(inputs->project.lock);
    if (inputs->imported && text_equal(path_name(file), path_name(inputs->project.spec))) {
        const char *beside = path_join(ctx->arena, path_directory(ctx->arena, file), path);
        path = path_exists(beside) ? beside : path;
    }
    if (!path_lexists(path))
        return true;
    inputs->lock_text = file_read_input(ctx, path, LOCK_SIZE_LIMIT);
    inputs->lock_as_read = strchr(path, '/') ? NULL : inputs->lock_text;
    if (!inputs->lock_text || !lock_parse(ctx, inputs->lock_text, path, &inputs->locks))
        return false;
    inputs->lock = inputs->locks.items[0];
    return true;
}

/* Refuses to install the default stack in a subdirectory of another project. */
static bool outer_project_check(Context *ctx, const Inputs *inputs)
{
    Project outer;
    if (!project_find(ctx, &outer) || text_equal(outer.directory, inputs->project.directory)) {
        error_take(ctx);
        return true;
    }
    if (inputs->request.packages.count) {
        report(ctx, EVENT_NOTICE,
               "this directory is taken as a project of its own, apart from the one in %s",
               outer.directory);
        return true;
    }
    error_set(ctx, STATUS_USAGE,
              "this directory has no dodai.yaml, but lies within the project in %s",
              outer.directory);
    return fail_hint(ctx, "run dodai there, or name packages to start another project here");
}

/* A new project takes nothing from other tools' files that were not named. */
static void unread_origins_report(Context *ctx, const Inputs *inputs)
{
    Strings files = project_files_find(ctx->arena, inputs->project.directory);
    array_each (file, files) {
        Spec spec;
        bool has_origins =
            project_file_read(ctx, &inputs->catalog, *file, &spec) && spec.indexes.count;
        error_take(ctx);
        Requirements lines = spec_origins(ctx->arena, &spec);
        array_each (line, lines)
            has_origins |= line->source && requirements_find(inputs->spec.packages, line->name);
        const char *name = text_after(*file, path_join(ctx->arena, inputs->project.directory, ""));
        if (has_origins)
            report(ctx, EVENT_WARNING,
                   "%s names indexes or sources of its own, and a private name may come from a "
                   "public index without them; `-f %s` follows that file",
                   name, name);
    }
}

/* Removes the requested packages from the spec. A directory or a repository may be named by the
 * package that the lock says it holds. */
static bool removals_apply(Context *ctx, Inputs *inputs, Requirements *removed)
{
    Packages locked = stack_contents(ctx->arena, &inputs->lock);
    const char *file = text_or(inputs->spec.from.value, "dodai.yaml");
    Strings names = {0};
    array_each (package, inputs->spec.packages)
        array_push(ctx->arena, &names, text_or(package->name, package->source));
    array_each (text, inputs->request.removed) {
        Requirement gone;
        if (!requirement_parse(ctx, *text, (Location){0}, &gone))
            return false;
        const Component *component = catalog_component(&inputs->catalog, gone.name);
        const Package *known = packages_find(locked, gone.name);
        if (component && !requirements_find(inputs->spec.packages, gone.name))
            gone.name = component->name;
        if (known && known->source && !requirements_find(inputs->spec.packages, gone.name))
            array_each (package, inputs->spec.packages)
                if (!*package->name &&
                    text_after(known->source, text_until(ctx->arena, package->source, "@")))
                    gone = *package;
        const Requirement *present = requirements_find(inputs->spec.packages, gone.name);
        if (present && *gone.name && !component &&
            (present->source || present->provider == PROVIDER_SYSTEM ||
             (present->index && !text_equal(present->index, "default"))))
            array_push(ctx->arena, &inputs->removed_private, gone.name);
        if (spec_remove(ctx->arena, &inputs->spec, &gone))
            array_push(ctx->arena, removed, gone);
        else if (known)
            return fail(ctx, STATUS_USAGE,
                        "%s is not in %s; it is there because another package needs it",
                        known->name, file);
        else
            return fail_unknown(ctx, (Location){file}, "package", *text, names);
    }

    return true;
}

/* Refuses to replace a package's source by a version, since an index may have an unrelated package
 * of that name. */
static bool sources_kept_check(Context *ctx, const Inputs *inputs, const Spec *overlay)
{
    array_each (asked, overlay->packages) {
        const Requirement *present = requirements_find(inputs->spec.packages, asked->name);
        if (!present || !present->source || asked->source || !*asked->range.text ||
            catalog_component(&inputs->catalog, asked->name))
            continue;
        error_set_at(ctx, present->where, "%s comes from a source of its own, not from an index",
                     asked->name);
        return fail_hint(ctx, "if the index's %s is the same package, change that line yourself",
                         asked->name);
    }
    return true;
}

/* Adds the groups of the command line to those that the spec has. */
static bool groups_add(Context *ctx, const Inputs *inputs, Spec *overlay)
{
    Arena *arena = ctx->arena;
    Strings asked = inputs->request.groups;
    if (asked.count && !inputs->spec.from.value)
        return fail(ctx, STATUS_USAGE,
                    "--group is for a pyproject.toml, and the spec has no `from`");
    array_each (group, inputs->spec.groups)
        strings_add_once(arena, &overlay->groups, package_name_normal(arena, *group));
    size_t count = overlay->groups.count;
    array_each (group, asked)
        strings_add_once(arena, &overlay->groups, package_name_normal(arena, *group));
    overlay->has_groups = overlay->groups.count > count;
    return true;
}

/* Reads the spec in a file, and applies the command line to it. */
static bool spec_file_read(Context *ctx, Inputs *inputs, const char *path, Spec overlay)
{
    const Request *request = &inputs->request;
    const Catalog *catalog = &inputs->catalog;
    Requirements removed = {0};
    Spec own;
    if (!spec_read(ctx, catalog, path, &own, &inputs->yaml))
        return false;
    if (own.from.where.file && inputs->imported)
        own.from.value = overlay.from.value =
            from_path(ctx->arena, &inputs->project,
                      path_join(ctx->arena, path_directory(ctx->arena, path), own.from.value));
    inputs->spec = own;
    if (!spec_complete(ctx, catalog, NULL, &inputs->spec))
        return false;
    origins_infer_revisions(ctx->arena, inputs);
    if (!targets_edit_check(ctx, inputs, &overlay) || !removals_apply(ctx, inputs, &removed) ||
        !groups_add(ctx, inputs, &overlay))
        return false;
    if (request->upgrade)
        partial_upgrade_begin(ctx->arena, inputs, &overlay);
    if (overlay_is_empty(&overlay) && !removed.count)
        return true;
    if (!sources_kept_check(ctx, inputs, &overlay) ||
        (own.from.value && request->edits_from &&
         !from_changes_make(ctx, inputs, &own, &overlay, &removed)))
        return false;
    inputs->yaml = spec_edit(ctx, catalog, inputs->yaml, &overlay, removed);
    spec_overlay(ctx->arena, &own, &overlay);
    array_each (gone, removed)
        spec_remove(ctx->arena, &own, gone);
    /* An index leaves the text with its last package. */
    Spec edited;
    if (!inputs->yaml || !spec_parse(ctx, catalog, inputs->yaml, path, &edited))
        return false;
    own.indexes = edited.indexes;
    inputs->spec = own;
    return spec_complete(ctx, catalog, inputs->from_edit.after, &inputs->spec);
}

static bool spec_input_read(Context *ctx, Inputs *inputs)
{
    const Request *request = &inputs->request;
    const char *path = text_or(request->file, path_name(inputs->project.spec));
    Spec overlay = request->settings;
    bool has_file = request->file || path_lexists(path);
    if (!has_file && inputs->lock_text && overlay_is_empty(&overlay) && !request->packages.count &&
        !request->removed.count && !request->groups.count && !request->upgrade)
        return true;
    if (!has_file && !outer_project_check(ctx, inputs))
        return false;
    if (!has_file) {
        path = from_file_beside(ctx, request);
        has_file = path != NULL;
    }
    if (request->removed.count && !has_file)
        return fail(ctx, STATUS_USAGE, "there is no dodai.yaml here to remove anything from");
    Strings packages = {0};
    strings_add_all(ctx->arena, &packages,
                    has_file || request->packages.count
                        ? request->packages
                        : catalog_defaults(ctx->arena, &inputs->catalog));
    if (request->companion)
        array_push(ctx->arena, &packages, request->companion);
    if (!spec_from_arguments(ctx, &inputs->catalog, packages, &overlay))
        return false;
    if (has_file)
        return spec_file_read(ctx, inputs, path, overlay);
    inputs->spec = overlay;
    unread_origins_report(ctx, inputs);
    inputs->yaml = spec_render(ctx->arena, &inputs->spec);
    return groups_add(ctx, inputs, &overlay);
}

static bool variants_check(Context *ctx, const Inputs *inputs, const Requirement *package)
{
    Installer installer = spec_installer(&inputs->spec);
    const char *first = text_until(ctx->arena, package->variants, " ");
    if (installer_uses_spack(installer) && (package->provider == PROVIDER_WHEEL || package->source))
        return fail_at(ctx, package->where,
                       "`variants` are for Spack, which does not build %s here", package->spelled);
    if (installer_uses_spack(installer))
        return strchr("+~%^", *first) || strchr(first, '=') ||
               fail_at(ctx, package->where,
                       "`%.80s` is no variant; write +%.80s, ~%.80s or NAME=VALUE", first, first,
                       first);
    /* A spec with only the catalog's components can serve several installers. */
    if (catalog_component(&inputs->catalog, package->name)) {
        report(ctx, EVENT_NOTICE,
               "the variants of %s (%s) are for Spack, and %s has no use for them",
               package->spelled, package->variants, installer_name(installer));
        return true;
    }
    error_set_at(ctx, package->where, "`variants` are for Spack, and the installer is %s",
                 installer_name(installer));
    return fail_hint(ctx, "a build from source takes `options`");
}

/* A setting that the chosen installer would ignore is refused instead. */
static bool package_check(Context *ctx, const Inputs *inputs, const Requirement *package)
{
    bool known = catalog_component(&inputs->catalog, package->name) != NULL;
    Installer installer = spec_installer(&inputs->spec);
    if (package->provider == PROVIDER_SPACK && !installer_uses_spack(installer)) {
        error_set_at(ctx, package->where, "%s is to come from Spack, but the installer is %s",
                     package->spelled, installer_name(installer));
        return fail_hint(ctx, "write `installer: spack`");
    }
    if ((!installer_uses_conda(installer) && package->provider == PROVIDER_CONDA) ||
        (installer_uses_wheels(installer) && package->range.foreign &&
         !text_after(package->range.text, "==="))) {
        if (package->provider == PROVIDER_CONDA)
            error_set_at(ctx, package->where, "%s is to come from conda, but the installer is %s",
                         package->spelled, installer_name(installer));
        else
            error_set_at(ctx, package->where, "`%s` is no version that a Python package can have",
                         package->range.text);
        return fail_hint(ctx, "for conda's packages, write `installer: conda`");
    }
    bool is_wheel = installer_uses_wheels(installer) || package->provider == PROVIDER_WHEEL;
    if (package->channel && !known &&
        (is_wheel || package->source || !installer_uses_conda(installer))) {
        error_set_at(ctx, package->where,
                     "%s is to come from the channel %s, which only conda reads", package->spelled,
                     package->channel);
        return fail_hint(ctx, "if another index's %s is the same package, take its channel out",
                         package->spelled);
    }
    if (!known && is_wheel && package->build) {
        error_set_at(ctx, package->where,
                     "%s is not in the catalog, so dodai knows no builds of it", package->spelled);
        return fail_hint(ctx, "a wheel's build is part of its version: `%s==VERSION+%s`",
                         package->spelled, package->build);
    }
    if (!known && is_wheel && strchr(text_or(package->range.text, ""), '|')) {
        error_set_at(ctx, package->where, "uv takes no alternatives, as in `%s`",
                     package->range.text);
        return fail_hint(ctx, "give %s one range; `!=` leaves versions out of it",
                         package->spelled);
    }
    if (package->provider == PROVIDER_SYSTEM && (package->source || package->index))
        return fail_at(ctx, package->where, "the system's %s has no source and no index",
                       package->spelled);
    if (!known && (package->provider == PROVIDER_BUNDLED ||
                   (package->provider == PROVIDER_SYSTEM && installer_uses_spack(installer)))) {
        error_set_at(ctx, package->where,
                     "%s is not in the catalog, so its provider can only be wheel or %s",
                     package->spelled, installer_uses_spack(installer) ? "spack" : "conda");
        return installer_uses_spack(installer) &&
               fail_hint(ctx, "one that is installed goes under `spack: {externals: ...}`");
    }
    if (package->hashes.count && !is_wheel && package->provider != PROVIDER_SOURCE)
        return fail_at(ctx, package->where,
                       "`sha256` is for a wheel or a source archive; add `provider: wheel` to %s",
                       package->spelled);
    if (package->variants && !variants_check(ctx, inputs, package))
        return false;
    if (known && installer_uses_spack(installer) && package->options.count && !package->source) {
        error_set_at(ctx, package->where,
                     "`options` are for dodai's own recipes, and Spack builds %s",
                     package->spelled);
        return fail_hint(ctx, "Spack's builds take `variants`");
    }
    if (!requirement_is_built(ctx->arena, &inputs->catalog, package))
        return true;
    Recipe recipe = recipe_load(ctx, build_of(ctx->arena, *package).asked.name);
    return recipe_options_check(ctx, &recipe, package);
}

/* Registers the variables of the addresses as secrets, so that their values are masked in output.
 */
static void secrets_register(Context *ctx, const Inputs *inputs)
{
    Arena *arena = ctx->arena;
    ctx->secrets = spec_variables(arena, &inputs->spec);
    secret_settings_register(ctx, inputs->spec.env);
    array_each (stack, inputs->locks) {
        Packages locked = stack_contents(arena, stack);
        array_each (package, locked)
            variable_names_collect(arena, text_or(package->source, ""), &ctx->secrets);
    }
    array_each (variable, ctx->environment)
        if (text_after(variable->key, "DODAI_INDEX_"))
            variable_names_collect(arena, text_or(variable->value, ""), &ctx->secrets);
}

bool inputs_read(Context *ctx, const Request *request, Inputs *inputs)
{
    *inputs = (Inputs){*request};
    inputs->catalog = catalog_load(ctx);
    if (!project_here(ctx, &inputs->project))
        return false;
    if (!file_option_settle(ctx, &inputs->project, &inputs->request.file))
        return false;
    inputs->imported = inputs->request.file != NULL;
    inputs->spec_as_read = file_try_read_input(ctx->arena, inputs->project.spec, LOCK_SIZE_LIMIT);
    if (!lock_input_read(ctx, inputs) || !spec_input_read(ctx, inputs))
        return false;
    secrets_register(ctx, inputs);
    inputs->flat = spec_flatten(ctx, &inputs->catalog, &inputs->spec, inputs->yaml);
    if (inputs->yaml && !inputs->flat)
        return false;
    /* How the file is understood is news when the lock is about to follow the user's own edit. */
    if (!inputs->lock_text ||
        !(request->locked || request->edits_from || inputs_lock_is_fresh(ctx->arena, inputs)))
        array_each (note, inputs->spec.notes)
            report(ctx, EVENT_NOTICE, "%s", *note);
    if (request->for_spack && !installer_uses_spack(inputs_installer(inputs))) {
        if (!inputs->yaml)
            return fail(ctx, STATUS_USAGE, "dodai.lock is not Spack's, and there is no dodai.yaml");
        inputs->spec.installer.value = installer_name(INSTALLER_SPACK);
    }
    if (inputs->spec.python_variants &&
        !variants_check(ctx, inputs,
                        &(Requirement){"python", "python", .variants = inputs->spec.python_variants,
                                       .where = inputs->spec.python.where}))
        return false;
    array_each (package, inputs->spec.packages)
        if (!package_check(ctx, inputs, package))
            return false;
    array_each (target, inputs->spec.targets)
        array_each (package, target->packages)
            if (!package_check(ctx, inputs, package))
                return false;
    inputs->shared = inputs->spec;
    inputs->keeps_target = request->packages.count || request->removed.count || request->upgrade;
    inputs->host = host_probe(ctx, &inputs->catalog, PROBE_QUICK);
    inputs->machine = host_target(ctx->arena, &inputs->host);
    return base_find(ctx, inputs) && target_choose(ctx, inputs);
}

bool inputs_lock_is_fresh(Arena *arena, const Inputs *inputs)
{
    return inputs->lock_text &&
           (!inputs->yaml || lock_matches_spec(arena, &inputs->lock, &inputs->spec));
}

Installer inputs_installer(const Inputs *inputs)
{
    return inputs->yaml ? spec_installer(&inputs->spec) : inputs->lock.installer;
}

Query inputs_query(const Inputs *inputs)
{
    return (Query){&inputs->catalog,
                   &inputs->spec,
                   inputs->target,
                   inputs->distro,
                   .previous = inputs->preferred,
                   .upgraded = inputs->upgraded,
                   .base = inputs->base};
}

const Distro *inputs_distro(const Inputs *inputs, const Target *target)
{
    return text_equal(target->os, inputs->host.os) ? inputs->host.distro
                                                   : catalog_distro(&inputs->catalog, target->os);
}

Requirements inputs_asked(Arena *arena, const Inputs *inputs)
{
    if (inputs->yaml)
        return spec_origins(arena, &inputs->spec);
    Requirements tied = {0};
    array_each (package, inputs->lock.packages)
        if (package->index)
            array_push(arena, &tied, (Requirement){package->name, .index = package->index});
    return tied;
}

bool inputs_addresses_check(Context *ctx, const Inputs *inputs)
{
    Arena *arena = ctx->arena;
    Strings names = index_names(arena, &inputs->catalog);
    /* An index that only a constraint names may not be needed. */
    array_each (package, inputs->spec.packages)
        if (package->index)
            strings_add_once(arena, &names, package->index);
    array_each (name, names)
        if (!address_check(ctx, text_or(index_mirror(ctx, inputs->spec.indexes, *name), ""),
                           text_format(arena, "the index `%s`", *name)))
            return false;
    array_each (package, inputs->spec.packages)
        if (package->source &&
            !address_check(ctx, package->source, text_or(package->spelled, "a package")))
            return false;
    return true;
}
