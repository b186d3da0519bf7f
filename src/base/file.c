#include "base/file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <ftw.h>
#include <limits.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/unicode.h"

enum {
    PROGRAM_TEXT_LIMIT = 64 << 20
};

const char *path_join(Arena *arena, const char *directory, const char *name)
{
    if (*name == '/')
        return name;
    size_t length = strlen(directory);
    char *path = arena_new(arena, char, length + strlen(name) + 2), *end = stpcpy(path, directory);
    if (!length || end[-1] != '/')
        *end++ = '/';
    stpcpy(end, name);
    return path;
}

const char *path_directory(Arena *arena, const char *path)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return ".";
    return slash == path ? "/" : text_copy(arena, path, (size_t)(slash - path));
}

const char *path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *path_normalize(Arena *arena, const char *path)
{
    Strings parts = {0};
    for (const char *part; *(path += strspn(path, "/")); path += strlen(part)) {
        part = text_until(arena, path, "/");
        if (text_equal(part, ".."))
            parts.count -= parts.count > 0;
        else if (!text_equal(part, "."))
            array_push(arena, &parts, part);
    }
    return text_format(arena, "/%s", strings_join(arena, parts, "/"));
}

const char *path_real(Arena *arena, const char *path)
{
    char real[PATH_MAX];
    return realpath(path, real) ? text_copy(arena, real, strlen(real)) : NULL;
}

const char *path_link_target(Arena *arena, const char *path)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);
    return length < 0 ? NULL : text_copy(arena, target, (size_t)length);
}

bool path_lexists(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0;
}

bool path_exists(const char *path)
{
    return access(path, F_OK) == 0;
}

bool path_is_directory(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

bool path_is_regular(const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode);
}

bool path_is_program(const char *path)
{
    return access(path, X_OK) == 0 && !path_is_directory(path);
}

char *file_read_bytes(Arena *arena, const char *path, size_t limit, size_t *length)
{
    /* Opening does not wait for a FIFO's writer; reading does wait for a pipe's. */
    int file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file < 0)
        return NULL;
    fcntl(file, F_SETFL, 0);

    /* With room for all of a regular file, the buffer is never moved. */
    struct stat status;
    size_t size =
        fstat(file, &status) == 0 && (size_t)status.st_size <= limit ? (size_t)status.st_size : 0;
    Buffer bytes = {arena, arena_new(arena, char, size + 1), 0, size + 1};
    char chunk[1 << 16];
    ssize_t count = size ? read(file, bytes.bytes, size) : 0;
    bytes.length = count > 0 ? (size_t)count : 0;
    while (count >= 0 && bytes.length <= limit && (count = read(file, chunk, sizeof chunk)) > 0)
        buffer_append(&bytes, chunk, (size_t)count);
    int problem = bytes.length > limit ? EFBIG : count < 0 ? errno : 0;
    close(file);
    errno = problem;
    *length = bytes.length;
    return problem ? NULL : buffer_text(&bytes);
}

const char *file_read(Arena *arena, const char *path)
{
    size_t length;
    return file_read_bytes(arena, path, PROGRAM_TEXT_LIMIT, &length);
}

const char *file_read_regular(Arena *arena, const char *path)
{
    struct stat status;
    return stat(path, &status) == 0 && S_ISREG(status.st_mode) ? file_read(arena, path) : NULL;
}

const char *file_read_input(Context *ctx, const char *path, size_t limit)
{
    /* `up` reads its input again once it holds the project, and a pipe would then be empty. */
    struct stat status;
    if (stat(path, &status) == 0 && !S_ISREG(status.st_mode)) {
        error_set_at(ctx, (Location){path}, "not a file, but %s",
                     S_ISDIR(status.st_mode) ? "a directory"
                                             : "a pipe or a device; save its text to a file");
        return NULL;
    }
    size_t length;
    const char *text = file_read_bytes(ctx->arena, path, limit, &length);
    if (!text) {
        error_set_at(ctx, (Location){path}, "%s",
                     errno == EFBIG
                         ? text_format(ctx->arena, "larger than the limit of %zu KiB", limit >> 10)
                         : strerror(errno));
        return NULL;
    }
    if (text_after(text, "\xff\xfe") || text_after(text, "\xfe\xff")) {
        char *decoded = arena_new(ctx->arena, char, 2 * length + UTF8_LONGEST);
        length =
            utf16_decode(&(Utf16){.big_endian = *text == '\xfe'}, (Bytes){text, length}, decoded);
        text = decoded;
    }
    if (strlen(text) != length) {
        error_set_at(ctx, (Location){path}, "not UTF-8 text: it holds a NUL byte");
        return NULL;
    }
    for (const char *rest; (rest = text_after(text, "\xef\xbb\xbf"));)
        text = rest;
    return text;
}

const char *file_try_read_input(Arena *arena, const char *path, size_t limit)
{
    return file_read_input(&(Context){arena}, path, limit);
}

static bool fail_to(Context *ctx, const char *verb, const char *path)
{
    return fail(ctx, STATUS_FAILED, "cannot %s %s: %s", verb, path, strerror(errno));
}

/* Writes the whole text, and closes the file. */
static bool write_whole(int file, const char *text)
{
    if (file < 0)
        return false;
    size_t left = strlen(text);
    for (ssize_t count; left && (count = write(file, text, left)) > 0; left -= (size_t)count)
        text += count;
    int problem = errno;
    bool closed = close(file) == 0;
    if (left)
        errno = problem;
    return closed && !left;
}

static StagedFile staged_beside(Arena *arena, const char *path)
{
    const char *name = text_format(arena, ".%s.dodai-new", path_name(path));
    StagedFile staged = {path_join(arena, path_directory(arena, path), name), path};
    file_discard(&staged);
    return staged;
}

/* Removes all permissions of the group and of others if they cannot read the original. */
static mode_t mode_within(mode_t mode, const struct stat *original, gid_t group)
{
    bool others_read = original->st_mode & S_IROTH,
         group_reads = group == original->st_gid ? original->st_mode & S_IRGRP : others_read;
    return mode & (S_IRWXU | (group_reads ? S_IRWXG : 0) | (others_read ? S_IRWXO : 0));
}

/* Returns the POSIX ACL of a file, which is empty if it has none. With an ACL, the group bits of
 * the mode are a limit on its entries, and not the access of the owning group. */
static Bytes acl_read(Arena *arena, const char *path)
{
    ssize_t size = getxattr(path, ACL_ATTRIBUTE, NULL, 0);
    char *acl = arena_new(arena, char, size > 0 ? (size_t)size : 1);
    size = size > 0 ? getxattr(path, ACL_ATTRIBUTE, acl, (size_t)size) : 0;
    return (Bytes){acl, size > 0 ? (size_t)size : 0};
}

bool path_is_same(const char *left, const char *right)
{
    struct stat first, second;
    return stat(left, &first) == 0 && stat(right, &second) == 0 && first.st_dev == second.st_dev &&
           first.st_ino == second.st_ino;
}

bool path_has_acl(const char *path)
{
    return getxattr(path, ACL_ATTRIBUTE, NULL, 0) > 0;
}

/* Compares two ACLs except for the entries that the mode sets: the owner's, the mask and others'.
 */
static bool acl_entries_equal(Bytes left, Bytes right)
{
    struct posix_acl_xattr_entry entry;
    if (left.size != right.size)
        return false;
    for (size_t at = sizeof(struct posix_acl_xattr_header); at + sizeof entry <= left.size;
         at += sizeof entry) {
        memcpy(&entry, left.data + at, sizeof entry);
        if (!(entry.e_tag & (ACL_USER_OBJ | ACL_MASK | ACL_OTHER)) &&
            memcmp(&entry, right.data + at, sizeof entry) != 0)
            return false;
    }
    return true;
}

/* Gives the file the ACL of the one that it replaces, or else of its original, in place of one that
 * it has inherited from its directory. Returns whether its mode may have group bits. */
static bool acl_give(Arena *arena, int file, const char *replaced, const char *private_original)
{
    if (!replaced && !private_original)
        return true;
    Bytes acl = acl_read(arena, replaced ? replaced : private_original);
    if (!acl.size)
        fremovexattr(file, ACL_ATTRIBUTE);
    else if (fsetxattr(file, ACL_ATTRIBUTE, acl.data, acl.size, 0) != 0)
        return false;
    Bytes allowed = private_original ? acl_read(arena, private_original) : acl;
    return acl_entries_equal(acl, allowed);
}

/* Runs before the file holds anything. Only root can give a file away, and only a member can give
 * it to a group; some file systems have no permissions at all. */
static void permissions_give(Arena *arena, int file, const char *replaced, mode_t most,
                             const char *original)
{
    struct stat own, old, source;
    bool replaces = lstat(replaced, &old) == 0 && S_ISREG(old.st_mode),
         has_original = original && stat(original, &source) == 0,
         is_private = has_original && !(source.st_mode & S_IROTH);
    if (replaces && fchown(file, old.st_uid, old.st_gid) != 0)
        (void)!fchown(file, (uid_t)-1, old.st_gid);
    if (!replaces && is_private)
        (void)!fchown(file, (uid_t)-1, source.st_gid);
    if (fstat(file, &own) != 0)
        return;
    mode_t mode =
        (replaces ? old.st_mode : own.st_mode) & (most | S_IXUSR | S_IXGRP | S_IXOTH) & ACCESSPERMS;
    if (!acl_give(arena, file, replaces ? replaced : NULL, is_private ? original : NULL))
        mode &= ~(mode_t)S_IRWXG;
    if (replaces && own.st_gid != old.st_gid)
        mode = mode_within(mode, &old, own.st_gid);
    fchmod(file, has_original ? mode_within(mode, &source, own.st_gid) : mode);
}

bool file_stage(Context *ctx, const char *path, const char *text, mode_t mode, const char *original,
                StagedFile *staged)
{
    *staged = staged_beside(ctx->arena, path);
    int file = open(staged->temporary, O_WRONLY | O_CREAT | O_EXCL | O_DSYNC | O_CLOEXEC, mode);
    if (file >= 0)
        permissions_give(ctx->arena, file, path, mode, original);
    if (write_whole(file, text))
        return true;
    fail_to(ctx, "write", path);
    file_discard(staged);
    return false;
}

void file_stage_permissions(Arena *arena, const StagedFile *staged, const char *original)
{
    int file = open(staged->temporary, O_RDONLY | O_CLOEXEC);
    struct stat own, given;
    if (file < 0)
        return;
    bool is_program = fstat(file, &own) == 0 && (own.st_mode & S_IXUSR);
    permissions_give(arena, file, staged->destination, 0666, original);
    if (is_program && fstat(file, &given) == 0)
        fchmod(file, (given.st_mode & ACCESSPERMS) | S_IXUSR);
    close(file);
}

bool directory_make_for(Context *ctx, const char *path, const char *original)
{
    int directory = mkdir(path, ACCESSPERMS) == 0 ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    struct stat made, given;
    if (directory < 0 || fstat(directory, &made) != 0)
        return fail_to(ctx, "create", path);
    permissions_give(ctx->arena, directory, path, 0666, original);
    /* Whoever may read may also enter. */
    if (fstat(directory, &given) == 0)
        fchmod(directory, (given.st_mode & 0666) | (given.st_mode & 0444) >> 2 | S_IRWXU |
                              (made.st_mode & S_ISGID));
    close(directory);
    return true;
}

bool file_stage_link(Context *ctx, const char *path, const char *target, StagedFile *staged)
{
    *staged = staged_beside(ctx->arena, path);
    return symlink(target, staged->temporary) == 0 || fail_to(ctx, "create", path);
}

bool file_commit(Context *ctx, const StagedFile *staged)
{
    return rename(staged->temporary, staged->destination) == 0 ||
           fail_to(ctx, "replace", staged->destination);
}

void file_discard(const StagedFile *staged)
{
    if (staged->temporary)
        unlink(staged->temporary);
}

bool file_replace(Context *ctx, const char *path, const char *text, mode_t mode)
{
    StagedFile staged;
    bool replaced = file_stage(ctx, path, text, mode, NULL, &staged) && file_commit(ctx, &staged);
    file_discard(&staged);
    return replaced;
}

bool file_write(Context *ctx, const char *path, const char *text)
{
    return write_whole(open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), text) ||
           fail_to(ctx, "write", path);
}

bool file_try_write(Arena *arena, const char *path, const char *text)
{
    return directory_try_create(arena, path_directory(arena, path)) &&
           file_write(&(Context){arena}, path, text);
}

bool file_append(Context *ctx, const char *path, const char *text)
{
    return write_whole(open(path, O_WRONLY | O_APPEND | O_CLOEXEC), text) ||
           fail_to(ctx, "write", path);
}

static bool path_flush(Context *ctx, const char *path, int (*flush)(int))
{
    int file = open(path, O_RDONLY | O_CLOEXEC);
    /* EINVAL is the answer of a file system that has nothing to flush a directory to. */
    bool is_flushed =
        (file >= 0 && (flush(file) == 0 || errno == EINVAL)) || fail_to(ctx, "flush", path);
    close(file);
    return is_flushed;
}

bool filesystem_flush(Context *ctx, const char *path)
{
    return path_flush(ctx, path, syncfs);
}

bool file_flush(Context *ctx, const char *path)
{
    return path_flush(ctx, path, fdatasync);
}

bool directory_flush(Context *ctx, const char *path)
{
    return path_flush(ctx, path, fsync);
}

Strings directory_list(Arena *arena, const char *path)
{
    Strings names = {0};
    DIR *directory = opendir(path);
    if (!directory)
        return names;
    for (const struct dirent *entry; (entry = readdir(directory));)
        if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
            array_push(arena, &names, text_copy(arena, entry->d_name, strlen(entry->d_name)));
    closedir(directory);
    strings_sort(names);
    return names;
}

static void glob_step(Arena *arena, const char *directory, const char *pattern, Strings *paths)
{
    if (!strpbrk(pattern, "*?[")) {
        const char *path = path_join(arena, directory, pattern);
        if (path_exists(path))
            array_push(arena, paths, path);
        return;
    }
    DIR *listing = opendir(directory);
    if (!listing)
        return;
    for (const struct dirent *entry; (entry = readdir(listing));)
        if (fnmatch(pattern, entry->d_name, FNM_PERIOD) == 0)
            array_push(arena, paths, path_join(arena, directory, entry->d_name));
    closedir(listing);
}

/* This avoids glob(3), which would bring in NSS for `~user`. */
Strings directory_glob(Arena *arena, const char *directory, const char *pattern)
{
    Strings paths = {0}, parts = text_split(arena, pattern, "/");
    array_push(arena, &paths, text_or(directory, "/"));
    array_each (part, parts) {
        Strings deeper = {0};
        array_each (path, paths)
            glob_step(arena, *path, *part, &deeper);
        paths = deeper;
    }
    strings_sort(paths);
    return paths;
}

bool directory_create(Context *ctx, const char *path)
{
    if (path_is_directory(path))
        return true;
    if (!directory_create(ctx, path_directory(ctx->arena, path)))
        return false;
    return mkdir(path, 0777) == 0 || (errno == EEXIST && path_is_directory(path)) ||
           fail_to(ctx, "create", path);
}

bool directory_try_create(Arena *arena, const char *path)
{
    return directory_create(&(Context){arena}, path);
}

const char *directory_temporary(Context *ctx)
{
    const char *parent = text_or(context_variable(ctx, "TMPDIR"), "/tmp");
    char *path = text_format(ctx->arena, "%s/dodai.XXXXXX", parent);
    return mkdtemp(path) || fail_to(ctx, "make a directory in", parent)
               ? path_real(ctx->arena, path)
               : NULL;
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk)
{
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

bool directory_discard(const char *path)
{
    enum {
        OPEN_DIRECTORIES = 32
    };
    return !path || !path_lexists(path) ||
           nftw(path, remove_entry, OPEN_DIRECTORIES, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) == 0;
}

bool directory_remove(Context *ctx, const char *path)
{
    return directory_discard(path) || fail_to(ctx, "remove", path);
}
