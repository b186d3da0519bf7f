/* Verifies that what an installer has put down is what the lock says, file by file. Installers link
 * environments to their caches and trust those, so a file that was edited in one environment would
 * otherwise turn up in every later one. */
#pragma once

#include <stdatomic.h>

#include "base/threads.h"
#include "env/file_record.h"
#include "install/workspace.h"

typedef struct {
    bool rehashes_all; /* even the files that stat() shows to be unchanged */
    bool is_deferred;  /* packages_verify() leaves the files to a BackgroundCheck */
    FileRecords files; /* those that have been found intact */
    double seconds;
} Integrity;

typedef struct {
    Packages packages;
    Strings paths; /* of their files that are not intact */
} Damage;

/* Fails unless the packages are installed in exactly these versions. */
bool packages_match_lock(const Workspace *workspace, Packages packages);
/* Records the files of the intact packages, and returns the other packages. */
Damage damage_find(const Workspace *workspace, Packages packages, Integrity *integrity);
/* Records the files of packages that were just unpacked from archives with checked hashes. */
void packages_record(const Workspace *workspace, Packages packages, Integrity *integrity);
/* Returns the path of a conda package's record in the environment. */
const char *conda_record_path(const Workspace *workspace, const Package *package);

/* Installs the damaged packages again, past the installer's cache. */
typedef bool Refetch(const Workspace *workspace, const Damage *damage, const void *data);
/* Does all of the above for wheels, and has `refetch` replace those that are damaged. */
bool packages_verify(const Workspace *workspace, Packages packages, Refetch *refetch,
                     const void *data, Integrity *integrity);

/* Compares files with their records in a thread beside other work. It repairs nothing. */
typedef struct {
    Workspace workspace;
    Packages packages;
    Integrity integrity;
    Task task;
    atomic_bool is_awaited;
    bool is_intact;
} BackgroundCheck;

void background_check_start(BackgroundCheck *check, const Workspace *workspace, Packages packages,
                            const Integrity *integrity);
/* Returns whether all files are intact, and then gives their records to `integrity`. */
bool background_check_finish(BackgroundCheck *check, Arena *arena, Integrity *integrity);
