#include "base/user_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/digest.h"

enum {
    TEXT_LIMIT = 64 << 20
};

/* Returns the file that holds the digest of an output's last text, or NULL without a home. */
static const char *receipt_path(const Context *ctx, const UserFile *file)
{
    Arena *arena = ctx->arena;
    const char *state = context_user_directory(ctx, "XDG_STATE_HOME", ".local/state"),
               *directory = path_real(arena, path_directory(arena, file->path));
    if (!state || !directory || !file->signature)
        return NULL;
    return text_format(arena, "%s/dodai/written/%s", state,
                       digest_text(arena, path_join(arena, directory, path_name(file->path))));
}

/* Without a receipt, the next write only keeps a copy that it need not have kept. */
static void receipt_write(const Context *ctx, const UserFile *file)
{
    const char *path = receipt_path(ctx, file);
    if (path)
        file_try_write(ctx->arena, path, digest_text(ctx->arena, file->text));
}

static bool is_stream(const char *path)
{
    struct stat status;
    return patterns_match(STRINGS("/dev/stdout", "/dev/stderr", "/dev/fd/*", "/proc/self/fd/*"),
                          path) ||
           (stat(path, &status) == 0 && (S_ISFIFO(status.st_mode) || S_ISCHR(status.st_mode)));
}

UserFileState user_file_state(const Context *ctx, const UserFile *file)
{
    Arena *arena = ctx->arena;
    if (!path_lexists(file->path))
        return USER_FILE_ABSENT;
    if (file->signature && is_stream(file->path))
        return USER_FILE_STREAM;
    /* Its encoding alone is no reason to rewrite a file, or to keep it. */
    const char *present = file_try_read_input(arena, file->path, TEXT_LIMIT);
    if (present && file->text && text_equal(present, file->text))
        return USER_FILE_SAME;
    if (!present || path_link_target(arena, file->path))
        return USER_FILE_FOREIGN;
    if (!*present)
        return USER_FILE_ABSENT;
    const char *receipt = receipt_path(ctx, file);
    if (strings_contain(file->replaceable, present) ||
        (receipt && text_equal(file_read(arena, receipt), digest_text(arena, present))))
        return USER_FILE_REPLACEABLE;
    return file->signature && strstr(present, file->signature) ? USER_FILE_EDITED
                                                               : USER_FILE_FOREIGN;
}

static mode_t path_readers(const char *path)
{
    struct stat status;
    return path && stat(path, &status) == 0 && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode))
               ? status.st_mode & (S_IRGRP | S_IROTH)
               : S_IRGRP | S_IROTH;
}

const char *path_more_private(const char *first, const char *second)
{
    return path_readers(second) < path_readers(first) ? second : first;
}

const char *backup_directory_create(Context *ctx, const char *directory, const char *path)
{
    Arena *arena = ctx->arena;
    if (!directory_create(ctx, directory))
        return NULL;
    const char *real = text_or(path_real(arena, directory), directory), *closed = NULL;
    for (const char *above = path_real(arena, path_directory(arena, path));
         above && !text_after(real, path_join(arena, above, ""));
         above = path_directory(arena, above))
        closed = path_more_private(closed, above);
    if (!closed)
        return directory;
    /* Each user of a shared project needs one. */
    const char *own = text_format(arena, "%s/private-%u", directory, geteuid());
    if (mkdir(own, S_IRWXU) == 0 || errno == EEXIST)
        return own;
    error_set(ctx, STATUS_FAILED, "cannot create %s: %s", own, strerror(errno));
    return NULL;
}

/* Without a `directory`, the copy lies beside the file. */
static const char *backup_path(Arena *arena, const char *directory, const char *path,
                               unsigned number)
{
    return directory ? text_format(arena, "%s/%u-%s", directory, number, path_name(path))
                     : text_format(arena, "%s.~%u~", path, number);
}

/* Makes a hard link where possible, which keeps the owner and the mode and takes no space. */
static bool backup_make(Context *ctx, const char *path, const char *copy)
{
    if (linkat(AT_FDCWD, path, AT_FDCWD, copy, 0) == 0 || rename(path, copy) == 0)
        return true;
    const char *text = errno == EXDEV ? file_read_input(ctx, path, TEXT_LIMIT) : NULL;
    StagedFile staged;
    return text ? file_stage(ctx, copy, text, 0666, path, &staged) && file_commit(ctx, &staged)
                : fail(ctx, STATUS_FAILED, "cannot keep a copy of %s: %s", path, strerror(errno));
}

static bool backup_keep(Context *ctx, const UserFile *file)
{
    Arena *arena = ctx->arena;
    const char *target = path_link_target(arena, file->path), *copy,
               *here = path_join(arena, text_or(path_real(arena, "."), "/"), "");
    const char *shown = text_or(text_after(file->path, here), file->path);
    if (target) {
        report(ctx, EVENT_WARNING,
               "%s was a link to %s; the link is replaced, and that is untouched", shown, target);
        return true;
    }
    const char *digest = digest_file(arena, file->path), *directory = file->backup_directory;
    if (directory && !(directory = backup_directory_create(ctx, directory, file->path)))
        return false;
    unsigned number = 1;
    do
        copy = backup_path(arena, directory, file->path, number++);
    while (path_lexists(copy) && !(digest && text_equal(digest, digest_file(arena, copy))));
    if (!path_lexists(copy) &&
        !(backup_make(ctx, file->path, copy) && directory_flush(ctx, path_directory(arena, copy))))
        return false;
    report(ctx, EVENT_WARNING, "the %s that this replaces is kept as %s", shown,
           text_or(text_after(copy, here), copy));
    return true;
}

bool user_file_stage(Context *ctx, const UserFile *file, StagedFile *staged)
{
    UserFileState state = user_file_state(ctx, file);
    *staged = (StagedFile){0};
    if (path_is_directory(file->path))
        return fail(ctx, STATUS_USAGE, "cannot write %s: %s", file->path, strerror(EISDIR));
    return !file->text || state == USER_FILE_SAME || state == USER_FILE_STREAM ||
           file_stage(ctx, file->path, file->text, file->mode ? file->mode : 0666, file->original,
                      staged);
}

bool user_file_commit(Context *ctx, const UserFile *file, const StagedFile *staged)
{
    UserFileState state = user_file_state(ctx, file);
    if (state == USER_FILE_STREAM)
        return file_append(ctx, file->path, file->text);
    /* If the file already had the text at staging, nothing was staged, and later edits stay. */
    bool replaces = staged->temporary || !file->text;
    if (replaces && (state == USER_FILE_EDITED || state == USER_FILE_FOREIGN) &&
        !backup_keep(ctx, file))
        return false;
    if (!file->text)
        return directory_remove(ctx, file->path);
    if (replaces && !file_commit(ctx, staged))
        return false;
    receipt_write(ctx, file);
    return true;
}

bool user_file_write(Context *ctx, const UserFile *file)
{
    StagedFile staged;
    bool is_written = user_file_stage(ctx, file, &staged) && user_file_commit(ctx, file, &staged);
    file_discard(&staged);
    return is_written;
}
