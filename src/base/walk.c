#include "base/walk.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/threads.h"

typedef struct {
    int top;
    Visitor *visitor;
    void *shared;
    Visit *level;
} Walk;

bool visit_next(Visit *visit, DirectoryEntry *entry)
{
    for (const struct dirent *next; visit->listing && (next = readdir(visit->listing));) {
        if (text_equal(next->d_name, ".") || text_equal(next->d_name, ".."))
            continue;
        struct stat status = {.st_mode = DTTOIF(next->d_type)};
        if (next->d_type == DT_UNKNOWN)
            fstatat(visit->descriptor, next->d_name, &status, AT_SYMLINK_NOFOLLOW);
        *entry = (DirectoryEntry){next->d_name, status.st_mode};
        return true;
    }
    return false;
}

void visit_descend(Arena *arena, Visit *visit, const char *name)
{
    array_push(arena, &visit->below, text_format(arena, "%s%s/", visit->path, name));
}

static void directory_visit(Arena *arena, void *shared, size_t index)
{
    const Walk *walk = shared;
    Visit *visit = &walk->level[index];
    visit->descriptor = openat(walk->top, text_or(visit->path, "."), O_DIRECTORY | O_CLOEXEC);
    visit->listing = visit->descriptor < 0 ? NULL : fdopendir(visit->descriptor);
    walk->visitor(arena, walk->shared, visit);
    if (visit->listing)
        closedir(visit->listing);
}

Visits tree_walk(Arena *arena, const char *top, Visitor *visitor, void *shared)
{
    Walk walk = {open(top, O_PATH | O_DIRECTORY | O_CLOEXEC), visitor, shared};
    Visits visits = {0};
    if (walk.top < 0)
        return visits;
    array_push(arena, &visits, (Visit){""});
    for (size_t done = 0, end; done < (end = visits.count);) {
        walk.level = visits.items + done;
        thread_pool_for_each(&(ThreadPool){arena}, end - done, directory_visit, &walk);
        for (; done < end; done++) {
            Strings below = visits.items[done].below;
            array_each (path, below)
                array_push(arena, &visits, (Visit){*path});
        }
    }
    close(walk.top);
    return visits;
}
