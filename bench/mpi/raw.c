/* Each collective as a program in C would call it on two ranks, with floats. ranks.py loads this
 * into its own job, so that both sides use the same MPI and the same memory. */
#include <mpi.h>
#include <string.h>

#define WORLD MPI_COMM_WORLD

double raw_time(const char *name, float *input, float *output, int count, int calls);

static void ping_pong(int rank, float *data, int count)
{
    for (int sender = 0; sender < 2; sender++)
        if (rank == sender)
            MPI_Send(data, count, MPI_FLOAT, 1 - rank, 0, WORLD);
        else
            MPI_Recv(data, count, MPI_FLOAT, 1 - rank, 0, WORLD, MPI_STATUS_IGNORE);
}

static void call(const char *name, int rank, float *input, float *output, int count)
{
    int half = count / 2;
    if (!strcmp(name, "all_reduce"))
        MPI_Allreduce(MPI_IN_PLACE, input, count, MPI_FLOAT, MPI_SUM, WORLD);
    else if (!strcmp(name, "reduce"))
        MPI_Reduce(rank ? input : MPI_IN_PLACE, input, count, MPI_FLOAT, MPI_SUM, 0, WORLD);
    else if (!strcmp(name, "broadcast"))
        MPI_Bcast(input, count, MPI_FLOAT, 0, WORLD);
    else if (!strcmp(name, "all_gather"))
        MPI_Allgather(input, half, MPI_FLOAT, output, half, MPI_FLOAT, WORLD);
    else if (!strcmp(name, "reduce_scatter"))
        MPI_Reduce_scatter_block(input, output, half, MPI_FLOAT, MPI_SUM, WORLD);
    else if (!strcmp(name, "all_to_all"))
        MPI_Alltoall(input, half, MPI_FLOAT, output, half, MPI_FLOAT, WORLD);
    else if (!strcmp(name, "gather"))
        MPI_Gather(input, half, MPI_FLOAT, output, half, MPI_FLOAT, 0, WORLD);
    else if (!strcmp(name, "scatter"))
        MPI_Scatter(input, half, MPI_FLOAT, output, half, MPI_FLOAT, 0, WORLD);
    else if (!strcmp(name, "send, recv"))
        ping_pong(rank, input, count);
    else
        MPI_Barrier(WORLD);
}

/* Returns the seconds until the last rank is done. */
double raw_time(const char *name, float *input, float *output, int count, int calls)
{
    int rank;
    MPI_Comm_rank(WORLD, &rank);
    MPI_Barrier(WORLD);
    double start = MPI_Wtime();
    for (int i = 0; i < calls; i++)
        call(name, rank, input, output, count);
    double seconds = MPI_Wtime() - start;
    MPI_Allreduce(MPI_IN_PLACE, &seconds, 1, MPI_DOUBLE, MPI_MAX, WORLD);
    return seconds;
}
