/* Evaluates a recipe, for `up`, `fix` and the exports alike. A recipe is read in the order in which
 * its fields become known: the package decides the source, the environment decides what the build
 * needs, and the toolchain that meets those needs decides the rest. */
#pragma once

#include "catalog/recipe.h"
#include "model/stack.h"
#include "plan/toolchain.h"

typedef struct {
    const char *location; /* as pip takes it; NULL for the index and for a bundled package */
    const char *sha256;   /* of an archive, if it is known */
    const char *vendor;   /* the row of indexes.tsv that gave the location, or NULL */
    bool is_branch;       /* the recipe names a branch, which `exclude-newer` pins to a day */
    bool is_directory;
} BuildSource;

/* A package with its recipe. */
typedef struct {
    const Build *build;
    Recipe recipe;
    FilterTables tables;
    BuildSource source;
    bool is_general;   /* the package has no recipe of its own */
    bool makes_prefix; /* it is installed by its own commands, and makes no wheel */
} BuildRecipe;

/* The environment that a package is compiled for. */
typedef struct {
    const char *env, *interpreter;
    const char *python;              /* its version */
    Pairs frameworks;                /* the version of each that the recipe is `against` */
    const char *cuda, *capabilities; /* both NULL unless there is a GPU to compile for */
    Pairs variables;                 /* the spec's `env` */
    bool has_cuda_code, uses_ninja;  /* what the source shows, for the general recipe */
} BuildTarget;

/* All that is known of a build before its toolchain is chosen. */
typedef struct {
    BuildRecipe package;
    BuildTarget target;
    Needs needs;
    Pairs patches;         /* the name and the text of each */
    Strings reads;         /* patterns of the user's variables that change the result */
    double memory_per_job; /* in bytes */
} BuildRequest;

/* Where a build runs. An export gives placeholders. */
typedef struct {
    const char *work;
    const char *prefix; /* for a recipe that makes no wheel */
    const char *jobs;
} BuildPlace;

/* Text that goes in front of the value that a variable has when the build starts. */
typedef struct {
    const char *name, *text, *separator;
} Prepend;

typedef struct {
    BuildRequest request;
    Toolchain toolchain;
    BuildPlace place;

    double disk;   /* in bytes */
    Pairs headers; /* each that must exist, and the Debian package that has it */
    /* The flags with which a compiler with a sysroot also searches the system: */
    Strings system_header_flags, system_library_flags;
    Strings tools;           /* Python packages that only the build needs */
    Pairs variables;         /* a NULL value unsets one */
    ARRAY(Prepend) prepends; /* these apply in order, after the `variables` */
    Strings settings;        /* for the build backend */
    ARRAY(Strings) commands; /* in place of a build backend */

    Strings modules;    /* patterns of the extensions that the wheel must contain */
    Strings assertions; /* Python expressions that must be true afterwards */
    Strings links;      /* patterns of the files in the prefix that an environment links to */
    Strings requires;   /* Python packages that the result needs beyond its own dependencies */
    Pairs exports;      /* variables that the result needs at run time */
} BuildPlan;

/* `indexes` are the spec's, and may name a mirror of the vendor's address. */
BuildRecipe build_recipe_load(const Context *ctx, const Catalog *catalog, Pairs indexes,
                              const Build *build);
/* Fails if the recipe refuses the target, or if one of its patches is missing. */
bool build_request_make(Context *ctx, const BuildRecipe *package, BuildTarget target,
                        BuildRequest *request);
/* Records in `build` what it is compiled against, and with which patches. */
void build_request_record(Arena *arena, const BuildRequest *request, Build *build);
BuildPlan build_plan_make(const Context *ctx, const BuildRequest *request,
                          const Toolchain *toolchain, BuildPlace place);

/* Returns the sorted capabilities of the GPUs, as BuildTarget has them. */
const char *capabilities_join(Arena *arena, Gpus gpus);
/* Returns the part of the source in `root` that is built. `location` may be NULL. */
const char *location_subdirectory(Arena *arena, const char *location, const char *root);
