/* Uses the time in which uv waits for the index: makes the venv, and installs from uv's cache the
 * packages that are likely to stay. It decides nothing, since what it has guessed wrong is removed,
 * and what it has failed at is left for the install to meet again and to report. */
#pragma once

#include "base/threads.h"
#include "install/workspace.h"

typedef struct {
    const char *env;
    Packages guessed;
    Command create, fill;
    Task task;
} Preparation;

Action venv_creation(const Workspace *workspace);

/* `wheels` are about to be resolved, and `likely` are locked packages. */
bool preparation_start(Preparation *preparation, const Workspace *workspace,
                       const PackageStep *wheels, Packages likely);
/* Leaves no environment, or one that has only some of `resolved`, from the very same files. */
bool preparation_finish(Preparation *preparation, Context *ctx, Packages resolved);
