/* Memory that the ranks of a group share, with a part for each.
 *
 * It is a file of /dev/shm and not a window of MPI. Freeing one of those takes all of its ranks,
 * while each rank drops a group when it likes. Making one also starts every one-sided transport
 * that MPI has, and Open MPI's UCX then prints errors on a host that has no such network. */
#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "internal.h"

#define DIRECTORY "/dev/shm"

static bool group_is_on_host(const Group *group)
{
    MPI_Group members, residents, common;
    int count = 0;
    MPI_Comm_group(group->comm, &members);
    MPI_Comm_group(job_host_comm(), &residents);
    MPI_Group_intersection(members, residents, &common);
    MPI_Group_size(common, &count);
    MPI_Group_free(&common);
    MPI_Group_free(&residents);
    MPI_Group_free(&members);
    return count == group->size;
}

/* Data loaders need that file system too, and a container's is small. So half of it stays free. */
static int file_create(char *path, size_t bytes)
{
    struct statvfs space;
    if (statvfs(DIRECTORY, &space) != 0 ||
        space.f_bavail < space.f_blocks / 2 + bytes / space.f_frsize)
        return -1;
    return mkstemp(path);
}

/* Each rank allocates its own part, which then lies beside its processor, and cannot fail later. */
static char *file_map(const Group *group, int file, size_t part_bytes)
{
    if (file < 0 || posix_fallocate(file, (off_t)part_bytes * group->rank, (off_t)part_bytes) != 0)
        return NULL;
    char *memory =
        mmap(NULL, part_bytes * (size_t)group->size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

int segment_open(const Group *group, size_t part_bytes, void **opened)
{
    *opened = NULL;
    if (!group_is_on_host(group))
        return MPI_SUCCESS;
    size_t bytes = part_bytes * (size_t)group->size;
    char path[] = DIRECTORY "/dodai-mpi-XXXXXX";
    bool is_first = group->rank == 0;
    int file = is_first ? file_create(path, bytes) : -1;
    if (is_first && file < 0)
        path[0] = '\0';
    int outcome = MPI_Bcast(path, sizeof path, MPI_CHAR, 0, group->comm);
    if (!is_first && outcome == MPI_SUCCESS)
        file = open(path, O_RDWR | O_NOFOLLOW | O_CLOEXEC);
    char *memory = file_map(group, file, part_bytes);
    int have_all = memory != NULL;
    if (outcome == MPI_SUCCESS)
        outcome = MPI_Allreduce(MPI_IN_PLACE, &have_all, 1, MPI_INT, MPI_LAND, group->comm);
    if (file >= 0)
        close(file);
    if (is_first && file >= 0)
        unlink(path);
    if (outcome == MPI_SUCCESS && have_all)
        *opened = memory;
    else if (memory)
        munmap(memory, bytes);
    return outcome;
}

void segment_close(const Group *group, size_t part_bytes, void *memory)
{
    munmap(memory, part_bytes * (size_t)group->size);
}
