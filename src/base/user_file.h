/* Writes files among the user's own: reports, exports, the spec and the lock. If replacing a file
 * would lose something, a backup is kept and a warning says where. A link is itself replaced, never
 * written through. */
#pragma once

#include "base/file.h"

typedef struct {
    const char *path;
    const char *text;     /* NULL to remove the file */
    mode_t mode;          /* the widest permissions that it may get; 0 means 0666 */
    const char *original; /* the source of the text, whose read permissions it must not exceed */
    /* For an output: a text that every file of its kind contains. dodai also records a digest of
     * each output that it writes, and so recognises an unchanged one. */
    const char *signature;
    /* For the spec or the lock: the contents that need no backup, and where other contents go. */
    Strings replaceable;
    const char *backup_directory;
} UserFile;

typedef ARRAY(UserFile) UserFiles;

/* What is at the path now. */
typedef enum {
    USER_FILE_ABSENT,      /* there is no file, or an empty one */
    USER_FILE_SAME,        /* it has the new text already */
    USER_FILE_REPLACEABLE, /* it is unchanged since dodai wrote it, or since this run read it */
    USER_FILE_EDITED,      /* it has the signature, but may have been edited */
    USER_FILE_FOREIGN,
    USER_FILE_STREAM, /* a pipe or a terminal, which an output is written to */
} UserFileState;

UserFileState user_file_state(const Context *ctx, const UserFile *file);
/* Writes the new text beside the file, which stays as it is until user_file_commit(). */
bool user_file_stage(Context *ctx, const UserFile *file, StagedFile *staged);
bool user_file_commit(Context *ctx, const UserFile *file, const StagedFile *staged);
/* Stages and commits. */
bool user_file_write(Context *ctx, const UserFile *file);

/* Returns the one of two paths that fewer users can read. The first may be NULL, and is returned if
 * they are alike. */
const char *path_more_private(const char *first, const char *second);
/* Creates the `directory` that `path` is to move to, and returns it. If others could reach the file
 * only after that move, it returns a directory within, which is closed to them. NULL on failure. */
const char *backup_directory_create(Context *ctx, const char *directory, const char *path);
