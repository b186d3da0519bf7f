/* The arithmetic of each reduction, as torch does it. A kernel takes the inputs of all ranks at
 * once, so that it computes in a wider type than the ranks send, and rounds only once. */
#include <string.h>

#include "internal.h"

/* A loop with a call in it is not vectorised. */
#define INLINE static inline __attribute__((always_inline))

INLINE float float_of(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

INLINE uint32_t bits_of(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* The conversions round to even, and choose with masks so that their loops are vectorised. */
INLINE uint32_t pick(bool condition, uint32_t then, uint32_t otherwise)
{
    uint32_t mask = -(uint32_t)condition;
    return (then & mask) | (otherwise & ~mask);
}

enum {
    FLOAT_INFINITY = 0x7f800000,
    HALF_INFINITY = 0x7c00,
    HALF_REBIAS = (127 - 15) << 23,
};

INLINE float half_read(uint16_t half)
{
    int32_t size = half & 0x7fff;
    uint32_t shifted = (uint32_t)size << 13;
    uint32_t bits = pick(size < 0x400, bits_of((float)size * 0x1p-24F), shifted + HALF_REBIAS);
    bits = pick(size >= HALF_INFINITY, shifted | FLOAT_INFINITY, bits);
    return float_of(bits | (uint32_t)(half & 0x8000) << 16);
}

INLINE uint16_t half_write(float value)
{
    uint32_t size = bits_of(value) & 0x7fffffff;
    uint32_t normal = (size - HALF_REBIAS + 0xfff + (size >> 13 & 1)) >> 13;
    /* After adding 0.5, a float's last place has the value of a subnormal half's. */
    uint32_t subnormal = bits_of(float_of(size) + 0.5F) - bits_of(0.5F);
    uint32_t half = pick(float_of(size) < 0x1p-14F, subnormal, normal);
    half = pick(float_of(size) >= 0x1p16F, HALF_INFINITY, half);
    half = pick((int32_t)size > FLOAT_INFINITY, HALF_INFINITY | 0x200, half);
    return (uint16_t)(half | (bits_of(value) >> 16 & 0x8000));
}

INLINE float bfloat_read(uint16_t bfloat)
{
    return float_of((uint32_t)bfloat << 16);
}

/* A NaN computed from bfloats has no low bits, so it stays a NaN after rounding. */
INLINE uint16_t bfloat_write(float value)
{
    uint32_t bits = bits_of(value);
    return (uint16_t)((bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

/* A power of two scales without rounding, and this one keeps a sum of so many in range. */
static double scale_for(int ranks)
{
    double scale = 1;
    while (scale * ranks > 1)
        scale /= 2;
    return scale;
}

#define AS_IS(x) (x)
#define SCALED(x) (scale * (x))
#define BFLOAT_SCALED(x) ((float)scale * bfloat_read(x))

#define SUM(a, b) ((a) + (b))
#define PRODUCT(a, b) ((a) * (b))
/* As in torch, a NaN wins. With MPI's own, ranks may end with different results. */
#define FLOAT_MIN(a, b) ((a) < (b) ? (a) : (a) != (a) ? (a) : (b))
#define FLOAT_MAX(a, b) ((a) > (b) ? (a) : (a) != (a) ? (a) : (b))
#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define AND(a, b) ((a) & (b))
#define OR(a, b) ((a) | (b))
#define XOR(a, b) ((a) ^ (b))

#define MEAN(sum) ((sum) / ranks)
#define SCALED_MEAN(sum) ((sum) / (scale * ranks))
/* A double has bits to spare for the error of the reciprocal. */
#define FLOAT_MEAN(sum) ((float)((sum) * (1.0 / ranks)))
#define HALF_MEAN(sum) half_write((sum) / (float)ranks)
#define BFLOAT_MEAN(sum) bfloat_write((sum) / (float)(scale * ranks))

#ifdef __x86_64__
#define FOR_EACH_PROCESSOR __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_PROCESSOR
#endif

/* The partial results of this many elements stay in the first cache. */
enum {
    BLOCK = 512,
};

#define EACH_ELEMENT _Pragma("omp simd") for (int64_t i = 0; i < count; i++)

#define KERNEL(name, Stored, Computed, read, combine, write)                                       \
    static void name(void *output, const void *const *inputs, int ranks, int64_t bytes)            \
    {                                                                                              \
        __attribute__((unused)) const double scale = scale_for(ranks);                             \
        const int64_t length = bytes / (int64_t)sizeof(Stored);                                    \
        for (int64_t start = 0; start < length; start += BLOCK) {                                  \
            const int64_t count = least(length - start, BLOCK);                                    \
            const Stored *input = (const Stored *)inputs[0] + start;                               \
            const Stored *last = (const Stored *)inputs[ranks - 1] + start;                        \
            Stored *result = (Stored *)output + start;                                             \
            if (ranks == 2) {                                                                      \
                EACH_ELEMENT result[i] =                                                           \
                    (Stored)write(combine((Computed)read(input[i]), (Computed)read(last[i])));     \
                continue;                                                                          \
            }                                                                                      \
            Computed partial[BLOCK];                                                               \
            EACH_ELEMENT partial[i] = (Computed)read(input[i]);                                    \
            for (int rank = 1; rank < ranks - 1; rank++) {                                         \
                input = (const Stored *)inputs[rank] + start;                                      \
                EACH_ELEMENT partial[i] = combine(partial[i], (Computed)read(input[i]));           \
            }                                                                                      \
            EACH_ELEMENT result[i] = (Stored)write(combine(partial[i], (Computed)read(last[i])));  \
        }                                                                                          \
    }

#define FLOAT_KERNELS(name, Stored, Computed, read, write)                                         \
    FOR_EACH_PROCESSOR KERNEL(name##_sum, Stored, Computed, read, SUM, write)                      \
        KERNEL(name##_product, Stored, Computed, read, PRODUCT, write)                             \
            KERNEL(name##_min, Stored, Computed, read, FLOAT_MIN, write)                           \
                KERNEL(name##_max, Stored, Computed, read, FLOAT_MAX, write)

/* Sums and products wrap around, so signed and unsigned integers share them. */
#define WRAPPING_KERNELS(name, Unsigned)                                                           \
    KERNEL(name##_sum, Unsigned, Unsigned, AS_IS, SUM, AS_IS)                                      \
    KERNEL(name##_product, Unsigned, uint64_t, AS_IS, PRODUCT, AS_IS)

#define INTEGER_KERNELS(name, Stored, Wide)                                                        \
    KERNEL(name##_min, Stored, Stored, AS_IS, MIN, AS_IS)                                          \
    KERNEL(name##_max, Stored, Stored, AS_IS, MAX, AS_IS)                                          \
    KERNEL(name##_mean, Stored, Wide, AS_IS, SUM, MEAN)

/* clang-format off */
FLOAT_KERNELS(half, uint16_t, float, half_read, half_write)
FLOAT_KERNELS(bfloat, uint16_t, float, bfloat_read, bfloat_write)
FLOAT_KERNELS(float, float, float, AS_IS, AS_IS)
FLOAT_KERNELS(double, double, double, AS_IS, AS_IS)
FOR_EACH_PROCESSOR KERNEL(half_mean, uint16_t, float, half_read, SUM, HALF_MEAN)
FOR_EACH_PROCESSOR KERNEL(bfloat_mean, uint16_t, float, BFLOAT_SCALED, SUM, BFLOAT_MEAN)
FOR_EACH_PROCESSOR KERNEL(float_mean, float, double, AS_IS, SUM, FLOAT_MEAN)
KERNEL(double_mean, double, double, SCALED, SUM, SCALED_MEAN)
WRAPPING_KERNELS(bits8, uint8_t)
WRAPPING_KERNELS(bits16, uint16_t)
WRAPPING_KERNELS(bits32, uint32_t)
WRAPPING_KERNELS(bits64, uint64_t)
INTEGER_KERNELS(int8, int8_t, int32_t)
INTEGER_KERNELS(uint8, uint8_t, int32_t)
INTEGER_KERNELS(int16, int16_t, int64_t)
INTEGER_KERNELS(int32, int32_t, int64_t)
INTEGER_KERNELS(int64, int64_t, __int128)
KERNEL(bits_and, uint8_t, uint8_t, AS_IS, AND, AS_IS)
KERNEL(bits_or, uint8_t, uint8_t, AS_IS, OR, AS_IS)
KERNEL(bits_xor, uint8_t, uint8_t, AS_IS, XOR, AS_IS)

#define FLOAT_ROW(name) {name##_sum, name##_product, name##_min, name##_max, name##_mean}
#define INTEGER_ROW(name, bits) \
    {bits##_sum, bits##_product, name##_min, name##_max, name##_mean, bits_and, bits_or, bits_xor}

Kernel *const KERNELS[TYPE_COUNT][OPERATION_COUNT] = {
    [TYPE_INT8] = INTEGER_ROW(int8, bits8),
    [TYPE_UINT8] = INTEGER_ROW(uint8, bits8),
    [TYPE_INT16] = INTEGER_ROW(int16, bits16),
    [TYPE_INT32] = INTEGER_ROW(int32, bits32),
    [TYPE_INT64] = INTEGER_ROW(int64, bits64),
    [TYPE_FLOAT16] = FLOAT_ROW(half),
    [TYPE_BFLOAT16] = FLOAT_ROW(bfloat),
    [TYPE_FLOAT32] = FLOAT_ROW(float),
    [TYPE_FLOAT64] = FLOAT_ROW(double),
};
/* clang-format on */
