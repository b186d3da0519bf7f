#include "model/spec.h"

#include "base/digest.h"
#include "base/secret.h"
#include "base/variable.h"

static const SettingField fields[] = {
    {NULL, "python", offsetof(Spec, python)},
    {NULL, "installer", offsetof(Spec, installer)},
    {NULL, "exclude-newer", offsetof(Spec, exclude_newer)},
    {"target", "os", offsetof(Spec, target.os)},
    {"target", "gpu", offsetof(Spec, target.gpu)},
    {"target", "driver", offsetof(Spec, target.driver)},
    {"target", "arch", offsetof(Spec, target.arch)},
};
const SettingFields setting_fields = {fields, COUNT_OF(fields)};

Setting *spec_setting(const Spec *spec, const SettingField *field)
{
    return (Setting *)((const char *)spec + field->offset);
}

Installer spec_installer(const Spec *spec)
{
    Installer installer = INSTALLER_UV;
    installer_parse(text_or(spec->installer.value, ""), &installer);
    return installer;
}

bool spec_describes_target(const Spec *spec)
{
    const TargetSpec *target = &spec->target;
    return target->os.value || target->gpu.value || target->driver.value || target->arch.value;
}

const NamedTarget *spec_named_target(const Spec *spec, const char *name)
{
    array_each (target, spec->targets)
        if (text_equal(target->name, name))
            return target;
    return NULL;
}

bool spec_uses_index(const Spec *spec, const char *name)
{
    array_each (target, spec->targets)
        if (spec_uses_index(&(Spec){.packages = target->packages}, name))
            return true;
    array_each (package, spec->packages)
        if (text_equal(package->index, name))
            return true;
    array_each (constraint, spec->constraints)
        if (text_equal(constraint->index, name))
            return true;
    return false;
}

Requirements spec_origins(Arena *arena, const Spec *spec)
{
    Requirements lines = {0};
    array_each (package, spec->packages)
        array_push(arena, &lines, *package);
    array_each (constraint, spec->constraints) {
        if (!constraint->index && !constraint->hashes.count && !constraint->source)
            continue;
        Requirement *asked = requirements_find(lines, constraint->name);
        if (!asked) {
            array_push(arena, &lines, *constraint);
            array_last(lines)->is_constraint = true;
        } else if (!asked->source) {
            asked->source = asked->index ? NULL : constraint->source;
            asked->index = text_or(asked->index, constraint->index);
            asked->hashes = asked->hashes.count ? asked->hashes : constraint->hashes;
        }
    }
    return lines;
}

const char *spec_indexes_digest(Arena *arena, const Spec *spec)
{
    Strings addresses = {0};
    array_each (index, spec->indexes)
        if (strings_contain(STRINGS("default", "extra", "links", "conda"), index->key) ||
            spec_uses_index(spec, index->key))
            array_push(arena, &addresses, text_format(arena, "%s=%s", index->key, index->value));
    strings_sort(addresses);
    return digest_text(
        arena, secrets_replace(arena, logins_remove(arena, strings_join(arena, addresses, " "))));
}

Strings spec_variables(Arena *arena, const Spec *spec)
{
    Strings names = {0};
    array_each (index, spec->indexes)
        variable_names_collect(arena, index->value, &names);
    array_each (package, spec->packages)
        variable_names_collect(arena, text_or(package->source, ""), &names);
    array_each (constraint, spec->constraints)
        variable_names_collect(arena, text_or(constraint->source, ""), &names);
    array_each (target, spec->targets)
        array_each (package, target->packages)
            variable_names_collect(arena, text_or(package->source, ""), &names);
    array_each (variable, spec->env)
        variable_names_collect(arena, variable->value, &names);
    return names;
}

static void digest_add(Buffer *text, const char *key, const char *value)
{
    if (!text_empty(value))
        buffer_format(text, "%s=%s\n", key, value);
}

static void digest_add_requirements(Buffer *text, const char *key, Requirements list)
{
    array_each (requirement, list) {
        digest_add(text, key,
                   logins_remove(text->arena, requirement_for_pip(text->arena, requirement)));
        digest_add(text, "build", requirement->build);
        digest_add(text, "provider", provider_name(requirement->provider));
        digest_add(text, "variants", requirement->variants);
        digest_add(text, "index", requirement->index);
        digest_add(text, "channel", requirement->channel);
        digest_add(text, "import", requirement->skips_import ? "no" : NULL);
        if (requirement->override)
            digest_add(text, "override",
                       requirement->override == OVERRIDE_REMOVES ? "removes" : "replaces");
        array_each (hash, requirement->hashes)
            digest_add(text, "sha256", *hash);
        array_each (option, requirement->options)
            digest_add(text, option->key, option->value);
    }
}

/* Locks store this digest, so it must never change for an existing spec. */
const char *spec_digest(Arena *arena, const Spec *spec)
{
    Buffer text = {arena};
    Spec plain = *spec;
    plain.installer.value = installer_name(spec_installer(spec));
    array_each (field, setting_fields) {
        const char *value = spec_setting(&plain, field)->value;
        digest_add(&text, field->key, text_lower(arena, text_or(value, "")));
    }
    digest_add_requirements(&text, "package", spec->packages);
    digest_add_requirements(&text, "constraint", spec->constraints);
    if (installer_uses_spack(spec_installer(spec))) {
        digest_add(&text, "python-variants", spec->python_variants);
        array_each (setting, spec->spack)
            digest_add(&text, setting->key, setting->value);
        array_each (external, spec->externals)
            digest_add(&text, external->key, external->value);
    }
    return digest_text(arena, buffer_text(&text));
}
