/* `dodai up`: choose versions, install them beside the current generation, check, and switch. */
#pragma once

#include "install/smoke_test.h"
#include "up/plan.h"
#include "up/upgrade.h"

typedef struct {
    Request request;
    bool kernel;
    bool cpu_check; /* the GPU that the stack is for is not on this machine */
    bool no_doctor;
    unsigned number; /* that the generation must have, as on other hosts; 0 for any */
    UpgradePolicy policy;
    const char *bundle; /* a file to take the project and its packages from, or NULL */
} UpOptions;

/* What was done to the current generation by hand. Each text is NULL if nothing was. */
typedef struct {
    bool is_known; /* finding out may take reading all its small files */
    const char *changes, *additions;
} HandEdits;

typedef struct {
    Inputs inputs;
    Plan plan; /* with a conflict in it, nothing else is set */
    Generation generation;
    const char *locked_contents; /* the stack's digest before a build has added to it */
    bool sources_changed;
    bool from_store; /* an unpacked bundle has all its files */
    HandEdits by_hand;
    bool must_move; /* to the number that is asked for */
    bool built;
    Strings written; /* the project's files that changed */
    Checks checks;
    double check_seconds;
    double integrity_seconds; /* of comparing the files with their records, and flushing them */
    const char *kernel;       /* its name in Jupyter, if it was asked for */
    UpgradeReport upgrade;    /* with objections, the rest tells of the generation that stays */
} Up;

bool up_run(Context *ctx, const UpOptions *options, Up *up);
