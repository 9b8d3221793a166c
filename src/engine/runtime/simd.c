/* Finding the widest vectors that the CPU has. */
#include "engine/runtime/simd.h"

SimdLevel simd_level;

SimdLevel simd_widest(void)
{
#if defined(__x86_64__)
    __builtin_cpu_init();
    if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") ||
        !__builtin_cpu_supports("bmi2"))
        return SIMD_BASELINE;
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512dq") &&
        __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vl"))
        return SIMD_AVX512;
    return SIMD_AVX2;
#else
    return SIMD_BASELINE;
#endif
}

__attribute__((constructor)) static void use_widest(void)
{
    simd_level = simd_widest();
}
