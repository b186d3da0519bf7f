/* Walks a tree of directories, a level at a time and on all processors. It follows no link. */
#pragma once

#include <dirent.h>
#include <sys/types.h>

#include "base/text.h"

typedef struct {
    const char *path; /* below the top, with a slash at its end; "" for the top itself */
    int descriptor;   /* -1 if the directory cannot be read, and then it has no entries */
    void *found;      /* the visitor's result */
    DIR *listing;
    Strings below;
} Visit;

typedef ARRAY(Visit) Visits;

typedef struct {
    const char *name; /* valid until the next entry is read */
    mode_t type;      /* for S_ISDIR() and the like */
} DirectoryEntry;

typedef void Visitor(Arena *arena, void *shared, Visit *visit);

/* Returns the visits, each after that of its parent. `top` itself may be a link. */
Visits tree_walk(Arena *arena, const char *top, Visitor *visitor, void *shared);
/* Reads the next entry other than `.` and `..`. Returns false at the end. */
bool visit_next(Visit *visit, DirectoryEntry *entry);
/* Has a subdirectory visited too. */
void visit_descend(Arena *arena, Visit *visit, const char *name);
