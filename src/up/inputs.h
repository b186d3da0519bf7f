/* What `plan`, `up` and `export` start from: the spec, the lock and the machine. */
#pragma once

#include "host/host.h"
#include "project/from_records.h"
#include "solve/solve.h"
#include "spec/foreign_lock.h"

/* What the command line says. */
typedef struct {
    const char *file; /* a file to read in place of dodai.yaml, or NULL */
    Strings packages;
    Strings removed;
    Strings groups;        /* of the spec's `from`, to install as well */
    bool edits_from;       /* the packages are added to that file, or removed from it */
    Strings wheels;        /* the names of those that conda was found to lack */
    const char *companion; /* a package that the command itself needs, or NULL */
    Spec settings;
    const char *target; /* the one of `targets` to take, or NULL for the first that fits */
    bool for_all_targets;
    bool may_lack_gpu; /* a target fits this machine even if its GPU is not here */
    bool upgrade;
    bool locked;
    bool for_spack; /* plan for Spack, whichever installer the spec names */
} Request;

typedef struct {
    Request request;
    Catalog catalog;
    Project project;

    Spec shared;      /* the spec with all its targets */
    Spec spec;        /* as it applies to the chosen one */
    const char *yaml; /* the spec as a dodai.yaml; NULL if there is only a lock */
    const char *flat; /* the same with its `from` merged in, so that it needs no other file */
    bool imported;    /* the spec came from another file, and not from the project's dodai.yaml */
    FromEdit from_edit;

    const char *lock_text; /* NULL if there is no lock */
    bool lock_is_new;      /* this run has resolved it, and has not written it yet */
    Stacks locks;
    Stack lock;              /* the chosen target's */
    Strings upgraded;        /* the packages that are to move while the rest stays as locked */
    Strings removed_private; /* removed packages that had an index or a source of their own */
    ForeignLock foreign;
    bool foreign_is_new;    /* dodai.lock was not made with that lock as it is now */
    const Stack *preferred; /* the versions to keep where possible; may be NULL */

    /* The project's own two files as they were at the start; NULL for one that was not there. */
    const char *spec_as_read, *lock_as_read;

    Host host;
    Target machine; /* the host, as far as a stack can use it */
    Target target;  /* the machine, overridden by the spec's `target` */
    const Distro *distro;
    const BasePython *base;     /* see up/base.h */
    const char *target_name;    /* NULL without `targets` */
    bool keeps_target;          /* the installed one comes first, since the request is a change */
    const char *target_warning; /* about that choice, or NULL */
} Inputs;

/* Reads the inputs, and applies the request to the spec in memory. It writes no file. */
bool inputs_read(Context *ctx, const Request *request, Inputs *inputs);
/* Whether the lock was made from this spec. */
bool inputs_lock_is_fresh(Arena *arena, const Inputs *inputs);
/* Returns the spec's installer, or the lock's if there is no spec. */
Installer inputs_installer(const Inputs *inputs);
/* Returns the solver's query for the inputs' target. */
Query inputs_query(const Inputs *inputs);
/* Returns the distribution of a target, or NULL if it is unknown. */
const Distro *inputs_distro(const Inputs *inputs, const Target *target);

/* Returns the spec's packages, or with no spec those that the lock ties to an index. */
Requirements inputs_asked(Arena *arena, const Inputs *inputs);
/* Fails if the address of an index or a package needs a variable that has no value. */
bool inputs_addresses_check(Context *ctx, const Inputs *inputs);
