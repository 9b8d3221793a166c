/* Vector types and operations at the width being built.  Only *_kernels.c files include this. */
#ifndef ENGINE_RUNTIME_VECTORS_H
#define ENGINE_RUNTIME_VECTORS_H

#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <immintrin.h>
#endif

#ifndef SIMD_WIDTH
#define SIMD_WIDTH baseline
#endif
#define SIMD_JOIN(table, width) table##_##width
#define SIMD_EXPAND(table, width) SIMD_JOIN(table, width)
#define SIMD_NAME(table) SIMD_EXPAND(table, SIMD_WIDTH)

/* SIMD_EMULATE_512 builds the widest layout from narrower instructions, to test it on any CPU. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#define X86(operation) _mm512_##operation
#elif defined(SIMD_EMULATE_512)
#define VECTOR_BYTES 64
#elif defined(__AVX2__)
#define VECTOR_BYTES 32
#define X86(operation) _mm256_##operation
#elif defined(__x86_64__)
#define VECTOR_BYTES 16
#define X86(operation) _mm_##operation
#else
#define VECTOR_BYTES 16
#endif

#define FLOAT_LANES (VECTOR_BYTES / 4)
#define DOUBLE_LANES (VECTOR_BYTES / 8)

#define KERNEL_INLINE static inline __attribute__((always_inline))

/* Comparing Floats gives Ints, and comparing Doubles gives Longs: all bits set where true. */
typedef float Floats __attribute__((vector_size(VECTOR_BYTES)));
typedef int32_t Ints __attribute__((vector_size(VECTOR_BYTES)));
typedef double Doubles __attribute__((vector_size(VECTOR_BYTES)));
typedef int64_t Longs __attribute__((vector_size(VECTOR_BYTES)));

/* load and store need no alignment.  min and max give b where either is NaN. */
#define VECTOR_OPERATIONS(name, Vector, Mask, Scalar)                                              \
    KERNEL_INLINE Vector name##_load(const Scalar *from)                                           \
    {                                                                                              \
        Vector vector;                                                                             \
        memcpy(&vector, from, sizeof vector);                                                      \
        return vector;                                                                             \
    }                                                                                              \
    KERNEL_INLINE void name##_store(Scalar to[], Vector vector)                                    \
    {                                                                                              \
        memcpy(to, &vector, sizeof vector);                                                        \
    }                                                                                              \
    KERNEL_INLINE Vector name##_all(Scalar value)                                                  \
    {                                                                                              \
        return value - (Vector){0};                                                                \
    }                                                                                              \
    KERNEL_INLINE Vector name##_select(Mask mask, Vector yes, Vector no)                           \
    {                                                                                              \
        return (Vector)((mask & (Mask)yes) | (~mask & (Mask)no));                                  \
    }

VECTOR_OPERATIONS(floats, Floats, Ints, float)
VECTOR_OPERATIONS(ints, Ints, Ints, int32_t)
VECTOR_OPERATIONS(doubles, Doubles, Longs, double)
VECTOR_OPERATIONS(longs, Longs, Longs, int64_t)

#ifdef X86
#define floats_min(a, b) ((Floats)X86(min_ps)(a, b))
#define floats_max(a, b) ((Floats)X86(max_ps)(a, b))
#define doubles_min(a, b) ((Doubles)X86(min_pd)(a, b))
#define doubles_max(a, b) ((Doubles)X86(max_pd)(a, b))
#else
#define floats_min(a, b) floats_select((a) < (b), a, b)
#define floats_max(a, b) floats_select((a) > (b), a, b)
#define doubles_min(a, b) doubles_select((a) < (b), a, b)
#define doubles_max(a, b) doubles_select((a) > (b), a, b)
#endif

/* Load into a register.  Left alone, gcc may load a value again for each use. */
KERNEL_INLINE Floats floats_load_once(const float *from)
{
    Floats values = floats_load(from);

#ifdef X86
    __asm__("" : "+v"(values));
#endif
    return values;
}

/* a * b + c, fused where the CPU can.  Its rounding varies, so it may only feed a filter. */
KERNEL_INLINE Floats floats_multiply_add(Floats a, Floats b, Floats c)
{
#if defined(X86) && defined(__FMA__)
    return X86(fmadd_ps)(a, b, c);
#else
    return a * b + c;
#endif
}

/* Zero where x is NaN, and the value otherwise. */
KERNEL_INLINE Floats where_present(Floats x, Floats value)
{
    return (Floats)((Ints)value & (x <= __builtin_inff()));
}

/* Store as floats, cut off at plus or minus the limit.  A NaN stays. */
KERNEL_INLINE void store_narrowed(float *to, Doubles values, double limit)
{
    typedef float HalfFloats __attribute__((vector_size(VECTOR_BYTES / 2)));

    values = doubles_min(doubles_all(limit), values);
    values = doubles_max(doubles_all(-limit), values);

    HalfFloats narrowed = __builtin_convertvector(values, HalfFloats);

    memcpy(to, &narrowed, sizeof narrowed);
}

/* Store (from - origin) * zoom in that way. */
KERNEL_INLINE void narrow_numbers(float *to, const double *from, const double *origin, double zoom,
                                  double limit, int count)
{
    if (count < DOUBLE_LANES) {
        for (int j = 0; j < count; j++) {
            const double value = (from[j] - origin[j]) * zoom;

            to[j] = (float)(value > limit ? limit : value < -limit ? -limit : value);
        }
        return;
    }

    /* The last vector overlaps the one before. */
    for (int step = 0; step < count; step += DOUBLE_LANES) {
        const int j = step < count - DOUBLE_LANES ? step : count - DOUBLE_LANES;

        store_narrowed(to + j, (doubles_load(from + j) - doubles_load(origin + j)) * zoom, limit);
    }
}

KERNEL_INLINE double least_lane(Doubles vector)
{
    double lanes[DOUBLE_LANES];

    doubles_store(lanes, vector);
    for (int half = DOUBLE_LANES / 2; half > 0; half /= 2) {
        for (int lane = 0; lane < half; lane++)
            lanes[lane] = lanes[lane] < lanes[lane + half] ? lanes[lane] : lanes[lane + half];
    }
    return lanes[0];
}

/* A bit per lane, lane 0 lowest. */
KERNEL_INLINE uint32_t ints_bits(Ints mask)
{
#if defined(__AVX512F__)
    return _mm512_movepi32_mask((__m512i)mask);
#elif defined(X86)
    return (uint32_t)X86(movemask_ps)((Floats)mask);
#else
    uint32_t bits = 0;

    for (int lane = 0; lane < FLOAT_LANES; lane++)
        bits |= (uint32_t)(mask[lane] < 0) << lane;
    return bits;
#endif
}

/*
 * Call a KERNEL_INLINE function with a small count as a constant, so that its loops unroll.  That
 * is slow to compile, and the emulated width is never timed.
 */
#ifdef SIMD_EMULATE_512
#define CALL_UNROLLED(function, count, ...) function(count, __VA_ARGS__)
#else
#define CALL_UNROLLED(function, count, ...)                                                        \
    ((count) == 2   ? function(2, __VA_ARGS__)                                                     \
     : (count) == 3 ? function(3, __VA_ARGS__)                                                     \
     : (count) == 4 ? function(4, __VA_ARGS__)                                                     \
     : (count) == 5 ? function(5, __VA_ARGS__)                                                     \
     : (count) == 6 ? function(6, __VA_ARGS__)                                                     \
     : (count) == 7 ? function(7, __VA_ARGS__)                                                     \
     : (count) == 8 ? function(8, __VA_ARGS__)                                                     \
                    : function(count, __VA_ARGS__))
#endif

#endif
