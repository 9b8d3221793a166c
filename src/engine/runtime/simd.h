/*
 * One kernel source, built for each vector width and picked at run time.
 *
 * A file named *_kernels.c defines one table of functions, as `const T SIMD_NAME(table) = {...}`.
 * Its header says SIMD_DECLARE(T, table), and callers use SIMD_PICK(table)->function(...).
 * Results must not depend on the width: give each lane its own row or centre, and let no sum run
 * across lanes.
 */
#ifndef ENGINE_RUNTIME_SIMD_H
#define ENGINE_RUNTIME_SIMD_H

typedef enum SimdLevel { SIMD_BASELINE, SIMD_AVX2, SIMD_AVX512 } SimdLevel;

/* The width in use: the CPU's widest, unless a test or a benchmark lowers it. */
extern SimdLevel simd_level;

SimdLevel simd_widest(void);

#if defined(__x86_64__)
#define SIMD_DECLARE(type, table) extern const type table##_baseline, table##_avx2, table##_avx512
#define SIMD_PICK(table)                                                                           \
    (simd_level == SIMD_AVX512 ? &table##_avx512                                                   \
     : simd_level == SIMD_AVX2 ? &table##_avx2                                                     \
                               : &table##_baseline)
#else
#define SIMD_DECLARE(type, table) extern const type table##_baseline
#define SIMD_PICK(table) (&table##_baseline)
#endif

#endif
