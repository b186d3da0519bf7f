/* Resolves every target of a spec without installing it, with the same versions wherever they fit
 * all. A spec without `targets` has one. */
#pragma once

#include "up/plan.h"

typedef struct {
    Stacks stacks;     /* in the spec's order */
    const char *text;  /* of the lock; that of the inputs if nothing has changed */
    Pairs differences; /* each package whose version differs between the targets, and how */
    Conflict conflict; /* with any sentences in it, nothing else is set */
} Locking;

/* Under `--locked`, a lock that does not stand for every target is an error. */
bool locking_run(Context *ctx, const Inputs *inputs, Locking *locking);
/* Tells whether the lock stands for every target. It asks no index, and fails like locking_run().
 */
bool locking_is_current(Context *ctx, const Inputs *inputs, bool *is_current);
/* Gives the inputs the new lock in memory, and chooses their target again. */
bool locking_adopt(Context *ctx, const Locking *locking, Inputs *inputs);
/* Runs and adopts a locking, and makes the chosen target's plan. A conflict is left in the plan. */
bool locking_plan(Context *ctx, Inputs *inputs, Purpose purpose, Plan *plan);
/* Does the same for an install, but changes nothing if the lock stands for every target. */
bool locking_renew(Context *ctx, Inputs *inputs, Plan *plan, bool *is_renewed);
/* Like plan_make(), with the versions that all targets share as far as the catalog alone tells. */
bool plan_make_shared(Context *ctx, Inputs *inputs, Purpose purpose, Plan *plan);
