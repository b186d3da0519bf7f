#include "up/bytecode.h"

#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/walk.h"
#include "env/inventory.h"

/* The start of a .pyc file, by PEP 552. Python takes it only for a source of that time and size. */
typedef struct {
    uint32_t magic, flags, source_time, source_size;
} Header;

#define CACHE "__pycache__/"

typedef struct {
    const char *from, *to; /* a directory of the old environment and of the new */
} Transfer;

/* An installer that copies its files gives them a new time, so the bytecode needs that too. */
static void copy_for(Arena *arena, const char *from, const char *to, const struct stat *old,
                     const struct stat *source)
{
    enum {
        LIMIT = 64 << 20
    };
    size_t length;
    Header header;
    char *bytes = file_read_bytes(arena, from, LIMIT, &length);
    if (!bytes || length < sizeof header)
        return;
    memcpy(&header, bytes, sizeof header);
    if (header.flags || header.source_time != (uint32_t)old->st_mtime ||
        header.source_size != (uint32_t)old->st_size)
        return;
    header.source_time = (uint32_t)source->st_mtime;
    memcpy(bytes, &header, sizeof header);
    int file = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, source->st_mode & 0666);
    if (file < 0)
        return;
    bool is_whole = write(file, bytes, length) == (ssize_t)length;
    if (close(file) != 0 || !is_whole)
        unlink(to);
}

static bool have_same_text(Arena *arena, const char *first, const char *second)
{
    const char *text = file_read_regular(arena, first), *other = file_read_regular(arena, second);
    return text && other && text_equal(text, other);
}

static void module_transfer(Arena *arena, const Transfer *directory, const char *name)
{
    const char *stem = text_until(arena, name, "."),
               *cached = text_format(arena, "%s" CACHE "%s", directory->from, name),
               *fresh = text_format(arena, "%s" CACHE "%s", directory->to, name),
               *old_path = text_format(arena, "%s%s.py", directory->from, stem),
               *path = text_format(arena, "%s%s.py", directory->to, stem);
    struct stat old, source;
    if (stat(old_path, &old) != 0 || stat(path, &source) != 0)
        return;
    bool is_one_file = old.st_ino == source.st_ino && old.st_dev == source.st_dev;
    /* Many of conda's packages come with their bytecode. */
    if (is_one_file && (link(cached, fresh) == 0 || errno == EEXIST))
        return;
    Arena contents = {0};
    if (is_one_file || (!path_lexists(fresh) && have_same_text(&contents, old_path, path)))
        copy_for(&contents, cached, fresh, &old, &source);
    arena_free(&contents);
}

static void cache_transfer(Arena *arena, const Transfer *directory)
{
    Strings names = directory_list(arena, text_format(arena, "%s" CACHE, directory->from));
    mkdir(text_format(arena, "%s" CACHE, directory->to), 0777);
    array_each (name, names)
        if (text_ends(*name, ".pyc"))
            module_transfer(arena, directory, *name);
}

static void directory_transfer(Arena *arena, void *shared, Visit *visit)
{
    const Transfer *top = shared;
    Transfer directory = {text_format(arena, "%s/%s", top->from, visit->path),
                          text_format(arena, "%s/%s", top->to, visit->path)};
    /* Nothing is written behind a link, as into the system's own torch. */
    struct stat status;
    if (lstat(text_copy(arena, directory.to, strlen(directory.to) - 1), &status) != 0 ||
        !S_ISDIR(status.st_mode))
        return;
    for (DirectoryEntry entry; visit_next(visit, &entry);)
        if (S_ISDIR(entry.type) && text_equal(entry.name, "__pycache__"))
            cache_transfer(arena, &directory);
        else if (S_ISDIR(entry.type))
            visit_descend(arena, visit, entry.name);
}

void bytecode_carry_over(const char *old_env, const char *env)
{
    Arena arena = {0};
    const char *from = env_site_packages(&arena, old_env), *to = env_site_packages(&arena, env);
    /* Another Python has other bytecode. */
    if (*from && text_equal(text_after(from, old_env), text_after(to, env))) {
        /* Under conda, the standard library is there too. */
        Transfer top = {path_directory(&arena, from), path_directory(&arena, to)};
        tree_walk(&arena, top.from, directory_transfer, &top);
    }
    arena_free(&arena);
}
