/* Compares a generation that has just been installed with the one before it. What has stayed the
 * same needs no new proof. */
#pragma once

#include "base/map.h"
#include "model/stack.h"
#include "project/project.h"

typedef struct {
    const Generation *before; /* NULL if nothing carries over */
    /* Of the packages that have come, gone or changed: */
    Map packages;     /* their names, in letters and digits alone */
    Map names;        /* the top-level names that they have in site-packages, up to the first dot */
    bool reaches_all; /* one of them may act on any import, as by a .pth file or a plug-in */
} Succession;

/* `before` may be NULL. Otherwise its files must be unchanged. */
Succession succession_find(Context *ctx, const Generation *before, const char *env,
                           const Stack *stack);
