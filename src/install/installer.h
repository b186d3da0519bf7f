/* The operations that each installer provides. To add an installer, define them in a file of its
 * own and add a row to the table in model/provider.h. */
#pragma once

#include "catalog/spack_index.h"
#include "install/hash_pins.h"
#include "install/integrity.h"
#include "install/refusal.h"
#include "model/package_change.h"

typedef struct {
    Stack *stack;
    Steps steps;
    Packages preferred; /* their versions are kept where they can be */
    Packages likely;    /* to be in the answer, so that they may be installed meanwhile */
    const SpackIndex *spack_index; /* if the stack's packages are Spack's */
    bool is_locked;                /* the stack comes from a lock, and is not to be resolved */
    bool is_upgrade;
    bool is_dry_run;      /* only the versions are wanted, and nothing lasting is installed */
    bool needs_no_python; /* a dry run that does not even get an interpreter */
    bool is_for_lock;     /* a dry run that finds every package, with its hashes */
} ResolveRequest;

/* A directory of downloads, and the command that empties it. */
typedef struct {
    const char *owner;
    const char *path;
    Command clean; /* with no arguments, the directory is removed */
} Cache;
typedef ARRAY(Cache) Caches;

/* How a change is made to an environment that dodai may not have created. */
typedef struct {
    bool by_pip;             /* the environment's own pip may be used in place of uv */
    const char *constraints; /* a file of them, or NULL */
    ProjectHashes hashes;
} ChangeOptions;

typedef struct {
    /* Gets what the installer needs before it can resolve or install the stack. May be NULL. */
    bool (*prepare)(const Workspace *workspace, const ResolveRequest *request, Refusal *refusal);
    /* Finds the exact packages of a stack. It may create the environment on the way. */
    bool (*resolve)(const Workspace *workspace, const ResolveRequest *request, Packages *packages,
                    Refusal *refusal);
    /* Runs a step that creates the environment, unless resolving has done that already. */
    bool (*create)(const Workspace *workspace, const Stack *stack, const Step *step,
                   Integrity *integrity);
    /* Installs or removes packages in an environment that exists. May be NULL. */
    bool (*change)(const Workspace *workspace, const ChangeOptions *options,
                   const PackageChange *change);
    /* Returns the variables under which packages are compiled in the environment. May be NULL. */
    Pairs (*activate)(const Workspace *workspace);
    /* Adds its caches. May be NULL. */
    void (*caches)(const Context *ctx, Caches *caches);
} InstallerOps;

const InstallerOps *installer_ops(Installer installer);
/* Returns the caches of all installers, and dodai's own. */
Caches caches_find(const Context *ctx);
