#include "env/users.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/file.h"
#include "base/threads.h"

static const char *process_file(Arena *arena, const char *pid, const char *name)
{
    return text_or(file_read(arena, text_format(arena, "/proc/%s/%s", pid, name)), "");
}

static bool process_mentions(const char *pid, const char *file, const char *needle, size_t length)
{
    enum {
        LIMIT = 16 << 20
    };
    Arena scratch = {0};
    size_t size;
    const char *bytes =
        file_read_bytes(&scratch, text_format(&scratch, "/proc/%s/%s", pid, file), LIMIT, &size);
    bool found = bytes && memmem(bytes, size, needle, length);
    arena_free(&scratch);
    return found;
}

static bool process_uses(Arena *arena, const char *pid, const char *env, bool only_running)
{
    const char *inside = text_format(arena, "%s/", env), *as_value = text_format(arena, "=%s", env);
    const char *program = process_file(arena, pid, "cmdline");
    bool is_python = text_after(path_name(program), "python");
    if ((!only_running || is_python) &&
        process_mentions(pid, "environ", as_value, strlen(as_value) + 1))
        return true;
    bool is_named = only_running ? text_after(program, inside) != NULL
                                 : process_mentions(pid, "cmdline", inside, strlen(inside));
    return is_named || process_mentions(pid, "maps", inside, strlen(inside));
}

typedef struct {
    /* The kernel shows mapped files by their real paths, while arguments stay as they were typed.
     */
    const char *env, *real;
    bool only_running;
    Strings pids;
    const char **descriptions; /* for each of those, or NULL if it is no user */
} UserSearch;

static void process_examine(Arena *arena, void *shared, size_t index)
{
    const UserSearch *search = shared;
    const char *pid = search->pids.items[index];
    if (process_uses(arena, pid, search->env, search->only_running) ||
        (!text_equal(search->real, search->env) &&
         process_uses(arena, pid, search->real, search->only_running)))
        search->descriptions[index] =
            text_format(arena, "%s (%s)", pid,
                        text_trim(arena, text_or(process_file(arena, pid, "comm"), "?")));
}

static Strings users_find(Arena *arena, const char *env, bool only_running)
{
    UserSearch search = {env, text_or(path_real(arena, env), env), only_running};
    Strings users = {0}, names = directory_list(arena, "/proc");
    const char *self = text_format(arena, "%d", getpid());
    array_each (name, names)
        if (isdigit((unsigned char)**name) && !text_equal(*name, self))
            array_push(arena, &search.pids, *name);
    search.descriptions = arena_new(arena, const char *, search.pids.count);
    thread_pool_for_each(&(ThreadPool){arena}, search.pids.count, process_examine, &search);
    for (size_t i = 0; i < search.pids.count; i++)
        if (search.descriptions[i])
            array_push(arena, &users, search.descriptions[i]);
    return users;
}

Strings env_users(Arena *arena, const char *env)
{
    return users_find(arena, env, false);
}

Strings env_processes(Arena *arena, const char *env)
{
    return users_find(arena, env, true);
}

/* Returns the name of the path's network file system, or NULL if it is local. */
static const char *network_filesystem(const char *path)
{
    static const struct {
        unsigned long magic;
        const char *name;
    } known[] = {
        {0x6969, "NFS"},        {0x0bd00bd0, "Lustre"}, {0x47504653, "GPFS"},
        {0x19830326, "BeeGFS"}, {0x00c36400, "CephFS"}, {0x18031977, "WekaFS"},
        {0xaad7aaea, "PanFS"},  {0xff534d42, "SMB"},    {0xfe534d42, "SMB"},
        {0x5346414f, "AFS"},    {0x6b414653, "AFS"},    {0x01161970, "GFS2"},
        {0x7461636f, "OCFS2"},  {0x65735546, "FUSE"},
    };
    struct statfs status;
    if (statfs(path, &status) == 0)
        for (size_t i = 0; i < COUNT_OF(known); i++)
            if ((unsigned long)status.f_type == known[i].magic)
                return known[i].name;
    return NULL;
}

static bool others_can_enter(Arena *arena, const char *path)
{
    struct stat status;
    for (; !text_equal(path, "/"); path = path_directory(arena, path))
        if (stat(path, &status) == 0 && !(status.st_mode & (S_IXGRP | S_IXOTH)))
            return false;
    return true;
}

static time_t process_start_time(Arena *arena, const char *pid)
{
    enum {
        START_FIELD = 19 /* counted from the one after the name */
    };
    Strings fields = text_split(arena, strrchr(process_file(arena, pid, "stat"), ')'), ") ");
    struct timespec up;
    clock_gettime(CLOCK_BOOTTIME, &up);
    long ticks = fields.count > START_FIELD ? strtol(fields.items[START_FIELD], NULL, 10) : 0;
    return time(NULL) - up.tv_sec + ticks / sysconf(_SC_CLK_TCK);
}

/* Guesses from another user's process's arguments, which anyone may read. A bare program name may
 * have been found in the environment through PATH, and a worker that renames itself has no path. */
static bool process_may_use(Arena *arena, const char *pid, const char *env)
{
    const char *program = process_file(arena, pid, "cmdline");
    if (!*program || (*program == '/' && !strstr(program, "/.venv/")))
        return false;
    return text_after(path_name(program), "python") || strstr(program, "::") ||
           path_is_program(text_format(arena, "%s/bin/%s", env, path_name(program)));
}

const char *env_hidden_use(Arena *arena, const char *env, time_t made)
{
    enum {
        CLOCK_SLACK = 2
    };
    const char *filesystem = network_filesystem(env);
    if (filesystem)
        return text_format(arena, "other hosts may be using it through %s", filesystem);
    bool is_shared = others_can_enter(arena, env);
    if (!path_exists("/proc/self") || (is_shared && !path_exists("/proc/1/stat")))
        return "the processes that may be using it are hidden";
    Strings pids = is_shared ? directory_list(arena, "/proc") : (Strings){0};
    array_each (pid, pids) {
        if (!isdigit((unsigned char)**pid) ||
            path_link_target(arena, text_format(arena, "/proc/%s/exe", *pid)) || errno != EACCES)
            continue;
        if (process_start_time(arena, *pid) + CLOCK_SLACK >= made &&
            process_may_use(arena, *pid, env))
            return text_format(arena, "another user's process %s (%s) may be using it", *pid,
                               text_trim(arena, process_file(arena, *pid, "comm")));
    }
    return NULL;
}
