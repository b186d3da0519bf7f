/* A project's directory and its generations: whole environments, of which `.venv` names one.
 *
 *     dodai.yaml  dodai.lock  .venv -> .dodai/gen/N
 *     .dodai/gen/N/         an environment; its dodai/ holds its spec, its lock and its record
 *     .dodai/build/N/       scratch files while it is made
 *     .dodai/spack/         what Spack has concretized and not yet installed
 *     .dodai/bundle/        the bundle that was last installed, unpacked
 *     .dodai/logs/N.log     the output of what failed
 *     .dodai/saved/         the user's files that dodai has had to move out of the way
 */
#pragma once

#include <time.h>

#include "base/user_file.h"

#define BUNDLE_STORE "bundle"
/* While a bundle is installed, this directory of the project has the files that it has replaced. It
 * lies outside `.dodai`, which may be on another disk, so that a rename puts them back. */
#define BUNDLE_REPLACED ".dodai-replaced"
#define BUNDLE_MANIFEST "manifest.json"

typedef struct {
    const char *directory; /* a real path */
    const char *spec;
    const char *lock;
    const char *link;
    const char *state;
} Project;

typedef struct {
    unsigned number;
    const char *path;
    /* The fields below come from its record, which is written last. A generation without a record
     * is unfinished. */
    bool finished;
    const char *made_at; /* the path that its scripts and links were made for */
    const char *created;
    const char *target; /* the one of its lock's `targets` that it holds, if there are any */
    const char *summary;
    const char *change;    /* how it differs from the generation that was current before it */
    const char *contents;  /* lock_contents_digest() */
    const char *sources;   /* a digest of the local directories that it was made from */
    const char *addresses; /* a digest of its sources that depend on variables */
    Strings shipped;       /* the files and directories of those that were installed */
    Strings editable;      /* editable_layout() of each editable package */
    bool checked_on_gpu;
    bool spec_imported; /* dodai.yaml was written from another file, and is dodai's to rewrite */
    bool passed_over;   /* it lost a benchmark against the current one, and was never used */
    Strings inventory;
} Generation;

typedef ARRAY(Generation) Generations;

typedef enum {
    GENERATION_PARTIAL,   /* dodai was cut off while it made or removed it; nobody has used it */
    GENERATION_INSTALLED, /* it may have been used, even if its record is lost */
    GENERATION_FOREIGN,   /* nothing shows that it is dodai's, as after `uv venv --clear` */
} GenerationKind;

Project project_at(Arena *arena, const char *directory);
bool project_here(Context *ctx, Project *project);
/* Finds the nearest project that has generations, from the current directory upwards. */
bool project_find(Context *ctx, Project *project);
/* Fails if `.venv` is something that dodai did not make. */
bool project_owns_link(Context *ctx, const Project *project);
/* Waits until no other dodai is changing the project, and keeps them out until this one ends.
 * Fails if `.dodai` is a directory of the user's. */
bool project_lock(Context *ctx, const Project *project);

Generation generation_read(Arena *arena, const Project *project, unsigned number);
/* Returns the generation that `.venv` leads to. If there is none, its number is 0. */
Generation generation_current(Arena *arena, const Project *project);
/* Finds the finished generation at a real path, and its project. */
bool generation_at(Arena *arena, const char *path, Project *project, Generation *generation);
/* Returns all generations, finished or not, with the oldest first. */
Generations generations_list(Arena *arena, const Project *project);
/* Returns the path of a file that dodai keeps in the generation, such as "dodai.lock". */
const char *generation_file(Arena *arena, const Generation *generation, const char *name);
const char *generation_scratch(Arena *arena, const Project *project, const Generation *generation);
/* Returns the time at which it was finished, or 0 if its record does not say. */
time_t generation_time(const Generation *generation);
GenerationKind generation_kind(Arena *arena, const Generation *generation);
/* Returns the directory of the project that made the generation, if that is another project which
 * shares `.dodai` through a link. Otherwise returns NULL. */
const char *generation_other_owner(Arena *arena, const Project *project,
                                   const Generation *generation);

/* Starts the generation of that number: creates its scratch directory and marks it as partial. */
bool generation_begin(Context *ctx, const Project *project, unsigned number,
                      Generation *generation);
/* Stores a file in the generation, with no more readers than the `original` has. */
bool generation_store(Context *ctx, const Generation *generation, const char *name,
                      const char *text, const char *original);
/* Writes the generation's record. The caller must have flushed its files to disk. */
bool generation_finish(Context *ctx, Generation *generation);
/* Removes its records, so that half a generation is never taken for a whole one. */
bool generation_invalidate(Context *ctx, const Generation *generation);
bool generation_remove(Context *ctx, const Project *project, const Generation *generation);
/* Describes the replacement of the project's spec or lock by `text`. */
UserFile project_file(Arena *arena, const Project *project, const char *path, const char *text);
/* Like project_file(), with the text of the generation's copy, which may be missing. */
UserFile project_file_from(Arena *arena, const Project *project, const char *path,
                           const Generation *generation);
/* Warns if a spec that is to be written has a literal secret. */
void spec_secrets_report(const Context *ctx, const char *text);
/* Writes the project's spec or lock. All `files` are staged before the first is replaced. */
bool project_files_write(Context *ctx, const Project *project, UserFiles files);
/* Makes the generation current, clears its `passed_over`, and writes the `files`. All of them are
 * staged before the first is replaced, so a full disk changes nothing. */
bool generation_switch(Context *ctx, const Project *project, Generation *generation,
                       UserFiles files);

/* Marks the generation as in use until this process and all its descendants have ended. */
void generation_hold(Arena *arena, const Generation *generation);
/* Describes the processes that use the generation, including a hold from another host. */
Strings generation_users(Arena *arena, const Generation *generation);
