/*
 * A sum of doubles that is the same in any order, to the last bit.
 *
 * Each term is added exactly, as an integer, to the bin of its exponent.  Only the few bins at and
 * below that of the largest term are kept, so what is lost is 2^-96 of that term or less, and is
 * lost in any order.  After Demmel and Nguyen, "Parallel Reproducible Summation" (2015).
 */
#ifndef ENGINE_DATA_REPRODUCIBLE_SUM_H
#define ENGINE_DATA_REPRODUCIBLE_SUM_H

#include <math.h>
#include <stdint.h>
#include <string.h>

#define SUM_BINS 4
#define EXPONENTS_PER_BIN 32

/* All zero is an empty sum.  It has room for 2^43 terms. */
typedef struct ReproducibleSum {
    __int128_t bins[SUM_BINS]; /* from the top bin down */
    int top;
} ReproducibleSum;

static inline void sum_raise_top(ReproducibleSum *sum, int top)
{
    const int rise = top - sum->top;

    for (int i = SUM_BINS - 1; i >= 0; i--)
        sum->bins[i] = i >= rise ? sum->bins[i - rise] : 0;
    sum->top = top;
}

/* The term must be finite. */
static inline void sum_add(ReproducibleSum *sum, double term)
{
    int64_t bits;

    memcpy(&bits, &term, sizeof bits);

    const int stored_exponent = (int)(bits >> 52 & 0x7ff);
    const int exponent = stored_exponent + (stored_exponent == 0);
    const int bin = exponent / EXPONENTS_PER_BIN;
    const int64_t sign = bits >> 63;
    const int64_t magnitude = (bits & ((1LL << 52) - 1)) | (int64_t)(stored_exponent != 0) << 52;

    if (__builtin_expect(bin > sum->top, 0))
        sum_raise_top(sum, bin);
    if (sum->top - bin < SUM_BINS)
        sum->bins[sum->top - bin] +=
            (__int128_t)((magnitude ^ sign) - sign) * (1LL << exponent % EXPONENTS_PER_BIN);
}

static inline double sum_total(const ReproducibleSum *sum)
{
    double total = 0;

    for (int i = 0; i < SUM_BINS; i++)
        total += ldexp((double)sum->bins[i], (sum->top - i) * EXPONENTS_PER_BIN - 1075);
    return total;
}

#endif
