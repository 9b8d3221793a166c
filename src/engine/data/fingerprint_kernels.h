/* A quick sum that tells rows apart.  It is no hash until it has been scrambled. */
#ifndef ENGINE_DATA_FINGERPRINT_KERNELS_H
#define ENGINE_DATA_FINGERPRINT_KERNELS_H

#include "engine/runtime/simd.h"

#include <stdint.h>
#include <string.h>

/* There is an odd, random salt for each value. */
static inline uint64_t fingerprint(const double *values, const uint64_t *salts, int count)
{
    uint64_t sum = 0;

    for (int j = 0; j < count; j++) {
        uint64_t bits;

        memcpy(&bits, &values[j], sizeof bits);
        sum += (bits ^ bits >> 32) * salts[j];
    }
    return sum;
}

typedef struct FingerprintKernels {
    /* The same, for long rows. */
    uint64_t (*fingerprint)(const double *values, const uint64_t *salts, int count);
} FingerprintKernels;

SIMD_DECLARE(FingerprintKernels, fingerprint_kernels);

#endif
