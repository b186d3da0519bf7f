/* Paths, files and directories. Only the functions that take the context report an error. */
#pragma once

#include <sys/types.h>

#include "base/context.h"

/* Returns `name` alone if it is absolute. */
const char *path_join(Arena *arena, const char *directory, const char *name);
const char *path_directory(Arena *arena, const char *path);
const char *path_name(const char *path);
/* Removes the `.` and `..` parts of an absolute path, without following links. */
const char *path_normalize(Arena *arena, const char *path);
/* Returns the path with all links resolved, or NULL if it does not exist. */
const char *path_real(Arena *arena, const char *path);
/* Returns the target of a symbolic link, or NULL if `path` is not a link. */
const char *path_link_target(Arena *arena, const char *path);
/* Whether the path exists, counting a dangling link as existing. */
bool path_lexists(const char *path);
bool path_exists(const char *path);
bool path_is_directory(const char *path);
bool path_is_regular(const char *path);
bool path_is_program(const char *path);
/* Whether both paths exist, and lead to one file or directory. */
bool path_is_same(const char *left, const char *right);
#define ACL_ATTRIBUTE "system.posix_acl_access"
bool path_has_acl(const char *path);

/* Returns the file's bytes and a NUL, or NULL with errno set (EFBIG if it exceeds `limit`). */
char *file_read_bytes(Arena *arena, const char *path, size_t limit, size_t *length);
/* Reads a text file that a program wrote. Returns NULL on failure. */
const char *file_read(Arena *arena, const char *path);
/* Like file_read(), but returns NULL for a FIFO or a device instead of blocking on it. */
const char *file_read_regular(Arena *arena, const char *path);
/* Reads a text file that a person wrote, and converts it to UTF-8 with no byte order mark. */
const char *file_read_input(Context *ctx, const char *path, size_t limit);
/* Like file_read_input(), for a file that is optional: it returns NULL without an error. */
const char *file_try_read_input(Arena *arena, const char *path, size_t limit);

/* A file that is written and flushed beside its destination, but not yet renamed into place. */
typedef struct {
    const char *temporary;
    const char *destination;
} StagedFile;

/* The new file gets the permissions of the one that it replaces, but is never more readable than
 * `original`, which may be NULL. A link at `path` is replaced, not followed. */
bool file_stage(Context *ctx, const char *path, const char *text, mode_t mode, const char *original,
                StagedFile *staged);
/* Gives a file that the caller has written itself the permissions that file_stage() would. */
void file_stage_permissions(Arena *arena, const StagedFile *staged, const char *original);
/* Makes a new directory with no more readers than the file whose contents it is to hold. */
bool directory_make_for(Context *ctx, const char *path, const char *original);
bool file_stage_link(Context *ctx, const char *path, const char *target, StagedFile *staged);
bool file_commit(Context *ctx, const StagedFile *staged);
void file_discard(const StagedFile *staged);
/* Replaces one of dodai's own files atomically: readers see either the old text or the new. */
bool file_replace(Context *ctx, const char *path, const char *text, mode_t mode);
/* Writes a file in place, which is safe only while nothing reads it. */
bool file_write(Context *ctx, const char *path, const char *text);
/* Like file_write(), for a file that dodai can do without. It creates the directory too. */
bool file_try_write(Arena *arena, const char *path, const char *text);
/* Appends to an existing file, such as a pipe. */
bool file_append(Context *ctx, const char *path, const char *text);

/* Waits until all that was written to the file system of `path` is on disk. For many files that is
 * far quicker than flushing each. */
bool filesystem_flush(Context *ctx, const char *path);
/* Waits until the contents of one file are on disk. */
bool file_flush(Context *ctx, const char *path);
/* Waits until the entries of one directory are on disk, as is needed after a rename. */
bool directory_flush(Context *ctx, const char *path);

/* Returns the sorted names in a directory, or none if it cannot be read. */
Strings directory_list(Arena *arena, const char *path);
/* Returns the paths that match a shell pattern under `directory`, which is taken literally. */
Strings directory_glob(Arena *arena, const char *directory, const char *pattern);
/* Both create a directory and its parents, unless it exists. */
bool directory_create(Context *ctx, const char *path);
bool directory_try_create(Arena *arena, const char *path);
/* Creates a new directory under TMPDIR. Returns NULL on failure. */
const char *directory_temporary(Context *ctx);
/* Removes a tree or a file without following links. A missing one is not an error. */
bool directory_remove(Context *ctx, const char *path);
/* Like directory_remove(), for cleaning up: it leaves the error alone. `path` may be NULL. */
bool directory_discard(const char *path);
