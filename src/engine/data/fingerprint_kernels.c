/* A sum of integers is the same in any order, so the compiler may vectorise it at each width. */
#include "engine/data/fingerprint_kernels.h"

#include "engine/runtime/vectors.h"

const FingerprintKernels SIMD_NAME(fingerprint_kernels) = {fingerprint};
