/* A communicator for some ranks of the world, with the memory that its collectives need. */
#include <stdlib.h>

#include "internal.h"

static int comm_create(const int *ranks, int count, MPI_Comm *comm)
{
    MPI_Group everyone, members;
    TRY(MPI_Comm_group(job_comm(), &everyone));
    int outcome = MPI_Group_incl(everyone, count, ranks, &members);
    MPI_Group_free(&everyone);
    TRY(outcome);
    outcome = MPI_Comm_create_group(job_comm(), members, SIGNAL_COUNT, comm);
    MPI_Group_free(&members);
    TRY(outcome);
    return MPI_Comm_set_errhandler(*comm, MPI_ERRORS_RETURN);
}

static void group_free(Group *group)
{
    free(group->sends);
    free(group->receives);
    free((void *)group->operands);
    free(group->requests);
    free(group->scratch);
    free(group);
}

static int group_join(Group *group, const int *ranks, bool takes_cuda)
{
    size_t size = (size_t)group->size;
    group->sends = calloc(size, sizeof *group->sends);
    group->receives = calloc(size, sizeof *group->receives);
    group->operands = calloc(size, sizeof *group->operands);
    group->requests = calloc(2 * size, sizeof(MPI_Request));
    if (!group->sends || !group->receives || !group->operands || !group->requests)
        return MPI_ERR_NO_MEM;
    TRY(comm_create(ranks, group->size, &group->comm));
    TRY(MPI_Comm_rank(group->comm, &group->rank));
    precheck_init(&group->precheck, group->rank, group->size);
    TRY(window_open(group));
    /* A loan cannot be copied into a GPU's memory. */
    return group_shares_memory(group) ? loans_open(group, !takes_cuda) : MPI_SUCCESS;
}

int group_open(const int *ranks, int count, bool takes_cuda, Group **opened)
{
    Group *group = malloc(sizeof *group);
    if (!group)
        return MPI_ERR_NO_MEM;
    *group = (Group){.size = count};
    int outcome = group_join(group, ranks, takes_cuda);
    if (outcome == MPI_SUCCESS)
        *opened = group;
    else
        group_free(group);
    return outcome;
}

bool group_shares_memory(const Group *group)
{
    return group->window.outboxes;
}

char *group_scratch(Group *group, int64_t bytes)
{
    if (bytes > group->scratch_bytes || !group->scratch) {
        free(group->scratch);
        group->scratch_bytes = (bytes / LINE_BYTES + 1) * LINE_BYTES;
        group->scratch = aligned_alloc(LINE_BYTES, (size_t)group->scratch_bytes);
    }
    return group->scratch;
}

void group_abandon(Group *group)
{
    group->is_pinned |= group->precheck.next >= 0;
    precheck_abandon(&group->precheck);
}

void group_close(Group *group)
{
    if (!job_is_running())
        return;
    window_close(group);
    if (group->is_pinned)
        return;
    MPI_Comm_free(&group->comm);
    group_free(group);
}
