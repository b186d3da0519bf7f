/* Each pair of a type and an operation as MPI takes it. Where MPI lacks one or gets it wrong, it is
 * given the kernel. */
#include "internal.h"

static Reduction reductions[TYPE_COUNT * OPERATION_COUNT];

const Reduction *reduction_find(Type type, Operation operation)
{
    bool exists = type < TYPE_COUNT && operation < OPERATION_COUNT && KERNELS[type][operation];
    return exists ? &reductions[type * OPERATION_COUNT + operation] : NULL;
}

bool reduction_is_builtin(const Reduction *reduction)
{
    return reduction->is_builtin;
}

static bool mpi_computes(Type type, Operation operation)
{
    switch (type) {
    case TYPE_FLOAT16:
    case TYPE_BFLOAT16:
        return false;
    case TYPE_FLOAT32:
    case TYPE_FLOAT64:
        return operation == OPERATION_SUM || operation == OPERATION_PRODUCT;
    case TYPE_INT32:
    case TYPE_INT64:
        return operation != OPERATION_AVG;
    default:
        /* Open MPI's vector code saturates in these sums, where its scalar code wraps around. */
        return operation != OPERATION_AVG && operation != OPERATION_SUM;
    }
}

/* MPI passes no context but the type, so each reduction that comes here has a type of its own. */
static void kernel_apply(void *from, void *into, int *count, MPI_Datatype *type)
{
    const Reduction *reduction = reductions;
    while (reduction->type != *type)
        reduction++;
    reduction->kernel(into, (const void *[]){from, into}, 2, (int64_t)*count * reduction->width);
}

int reductions_define(void)
{
    const MPI_Datatype types[TYPE_COUNT] = {MPI_INT8_T,   MPI_UINT8_T, MPI_INT16_T,
                                            MPI_INT32_T,  MPI_INT64_T, MPI_UINT16_T,
                                            MPI_UINT16_T, MPI_FLOAT,   MPI_DOUBLE};
    const MPI_Op operations[OPERATION_COUNT] = {MPI_SUM,     MPI_PROD, MPI_MIN, MPI_MAX,
                                                MPI_OP_NULL, MPI_BAND, MPI_BOR, MPI_BXOR};
    MPI_Op by_kernel;
    TRY(MPI_Op_create(kernel_apply, true, &by_kernel));
    for (Type type = 0; type < TYPE_COUNT; type++)
        for (Operation operation = 0; operation < OPERATION_COUNT; operation++) {
            Reduction *reduction = &reductions[type * OPERATION_COUNT + operation];
            *reduction = (Reduction){KERNELS[type][operation], operations[operation], types[type],
                                     .is_builtin = mpi_computes(type, operation)};
            TRY(MPI_Type_size(types[type], &reduction->width));
            if (reduction->kernel && !reduction->is_builtin && operation != OPERATION_AVG) {
                reduction->operation = by_kernel;
                TRY(MPI_Type_dup(types[type], &reduction->type));
            }
        }
    return MPI_SUCCESS;
}
