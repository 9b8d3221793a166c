/* A sum of integers is the same in any order, so the compiler may vectorise it at each width. */
#include "engine/fingerprint_kernels.h"

#include "engine/vectors.h"

const FingerprintKernels SIMD_NAME(fingerprint_kernels) = {fingerprint};
