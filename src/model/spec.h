/* What the user asks for: the contents of dodai.yaml. */
#pragma once

#include "model/requirement.h"

/* A value, and where it was written. */
typedef struct {
    const char *value;
    Location where;
} Setting;

/* What is left unset is taken from this machine. */
typedef struct {
    Setting os;
    Setting gpu;
    Setting driver;
    Setting arch;
} TargetSpec;

/* One of several machines that share the spec; see spec/targets.h. */
typedef struct {
    const char *name;
    TargetSpec machine;
    Requirements packages; /* that only it gets */
} NamedTarget;

typedef struct {
    Setting python;
    Setting installer;
    Requirements packages;
    Requirements constraints; /* these apply only if something needs the package */
    TargetSpec target;
    ARRAY(NamedTarget) targets;
    Strings hosts;
    Pairs env;
    Pairs indexes;
    Setting exclude_newer;
    Pairs system; /* what `provision` sets up; a switch that is off is `no` */
    /* The least readable of the files that the spec was imported from. */
    const char *most_private_file;
    /* For Spack. A value that is a list has a line for each item. */
    const char *python_variants;
    Pairs spack;
    Pairs externals; /* a package with its version, and its directory or modules */

    /* These take effect in spec_complete(). */
    Setting from;    /* another tool's file, which the rest adds to */
    Strings groups;  /* its extras and dependency groups */
    bool has_groups; /* or else its default groups are meant */
    Strings without; /* the names of its packages that are left out */
    Requirements overrides;
    /* The packages of the project's own that no line gives a source: those that are left out,
     * and the members of its workspace. No index may serve these names. */
    Strings reserved;
    Strings notes; /* on how that file was understood */
} Spec;

/* A key of dodai.yaml that holds one Setting. */
typedef struct {
    const char *section; /* the key that it lies under, or NULL at the top */
    const char *key;
    size_t offset;
} SettingField;

typedef ARRAY(const SettingField) SettingFields;
extern const SettingFields setting_fields;

Setting *spec_setting(const Spec *spec, const SettingField *field);
Installer spec_installer(const Spec *spec);
/* Whether it names a machine instead of leaving everything to this one. */
bool spec_describes_target(const Spec *spec);
/* Returns the one of its `targets` with that name, or NULL. */
const NamedTarget *spec_named_target(const Spec *spec, const char *name);
/* Whether a package is tied to the index of that name. */
bool spec_uses_index(const Spec *spec, const char *name);
/* Returns its packages, and the constraints that tie a name to an index, a source or hashes. */
Requirements spec_origins(Arena *arena, const Spec *spec);
/* Returns a digest that changes when a name may come from another index. It ignores secrets. */
const char *spec_indexes_digest(Arena *arena, const Spec *spec);
/* Returns the environment variables that its addresses and its `env` refer to. */
Strings spec_variables(Arena *arena, const Spec *spec);
/* Returns a digest that changes exactly when a complete spec asks for other packages or another
 * target. It ignores comments, `env`, `hosts`, `system` and the addresses of indexes. */
const char *spec_digest(Arena *arena, const Spec *spec);
