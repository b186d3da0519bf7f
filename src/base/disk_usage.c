#include "base/disk_usage.h"

#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>

#include "base/walk.h"

enum {
    BLOCK_BYTES = 512,
    FIRST_CAPACITY = 1024
};

/* What stat() says of a file that has several names. */
typedef struct {
    dev_t device;
    ino_t inode;
    nlink_t links;
    unsigned long long bytes;
} HardLink;

/* The entries of one directory. */
typedef struct {
    unsigned long long lone_bytes;
    ARRAY(HardLink) linked;
} Tally;

struct LinkedFile {
    dev_t device;
    ino_t inode;
    unsigned links_met; /* 0 in a free slot */
    unsigned last_directory;
};

static LinkedFile *slot_find(const LinkCounts *links, dev_t device, ino_t inode)
{
    size_t at = (size_t)((inode * UINT64_C(0x9e3779b97f4a7c15)) >> 32);
    for (;; at++) {
        LinkedFile *slot = &links->files[at % links->capacity];
        if (!slot->links_met || (slot->inode == inode && slot->device == device))
            return slot;
    }
}

static void link_counts_grow(LinkCounts *links)
{
    LinkCounts old = *links;
    links->capacity = old.capacity ? 2 * old.capacity : FIRST_CAPACITY;
    links->files = arena_new(links->arena, LinkedFile, links->capacity);
    for (size_t i = 0; i < old.capacity; i++)
        if (old.files[i].links_met)
            *slot_find(links, old.files[i].device, old.files[i].inode) = old.files[i];
}

static void link_count(LinkCounts *links, const HardLink *link, DiskUsage *usage)
{
    if (2 * links->count >= links->capacity)
        link_counts_grow(links);
    LinkedFile *file = slot_find(links, link->device, link->inode);
    links->count += !file->links_met;
    usage->size += file->last_directory == links->directories ? 0 : link->bytes;
    *file = (LinkedFile){link->device, link->inode, file->links_met + 1, links->directories};
    usage->freed += file->links_met == link->links ? link->bytes : 0;
}

static void entry_tally(Arena *arena, int directory, const char *name, Tally *tally)
{
    struct stat status;
    if (fstatat(directory, name, &status, AT_SYMLINK_NOFOLLOW) != 0)
        return;
    unsigned long long bytes = (unsigned long long)status.st_blocks * BLOCK_BYTES;
    if (status.st_nlink > 1 && !S_ISDIR(status.st_mode))
        array_push(arena, &tally->linked,
                   (HardLink){status.st_dev, status.st_ino, status.st_nlink, bytes});
    else
        tally->lone_bytes += bytes;
}

static void directory_tally(Arena *arena, void *shared, Visit *visit)
{
    (void)shared;
    Tally *tally = visit->found = arena_new(arena, Tally, 1);
    if (!*visit->path)
        entry_tally(arena, visit->descriptor, ".", tally);
    for (DirectoryEntry entry; visit_next(visit, &entry);) {
        entry_tally(arena, visit->descriptor, entry.name, tally);
        if (S_ISDIR(entry.type))
            visit_descend(arena, visit, entry.name);
    }
}

DiskUsage disk_usage_measure(LinkCounts *links, const char *directory)
{
    Arena scratch = {0};
    DiskUsage usage = {0};
    links->directories++;
    Visits visits = tree_walk(&scratch, directory, directory_tally, NULL);
    array_each (visit, visits) {
        const Tally *tally = visit->found;
        usage.size += tally->lone_bytes;
        usage.freed += tally->lone_bytes;
        array_each (link, tally->linked)
            link_count(links, link, &usage);
    }
    arena_free(&scratch);
    return usage;
}
