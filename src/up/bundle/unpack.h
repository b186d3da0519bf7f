/* The first half of `dodai up --bundle`. */
#pragma once

#include "up/inputs.h"

/* A file of the project that a bundle has written or removed. */
typedef struct {
    const char *path;
    const char *digest; /* of what was written, or NULL */
    const char *copy;   /* of what was there before, or NULL */
} ReplacedFile;

/* What unpacking has changed, so that a failed install can take it back. */
typedef struct {
    const char *store;
    const char *earlier_store;
    const char *aside; /* the directory of the copies; NULL if nothing has changed */
    ARRAY(ReplacedFile) files;
    bool has_new_store;
} Unpacked;

/* Makes the bundle the store of the project in this directory, and writes the project's files from
 * it. `target` is NULL, or the name that its own must have. With `cpu_check`, its GPU need not be
 * here. bundle_settle() must follow, even after a failure. */
bool bundle_unpack(Context *ctx, const char *path, const char *target, bool cpu_check,
                   Unpacked *unpacked);
/* Lets the changes stand if the bundle is installed, and otherwise takes them back. */
void bundle_settle(const Context *ctx, const Unpacked *unpacked, bool is_installed);
