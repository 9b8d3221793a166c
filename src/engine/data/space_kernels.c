/*
 * Capping, logging, scaling and normalising rows.
 *
 * The logarithm is our own: it is several times quicker than the C library's, and a stored model
 * must give the same labels after that library changes.  Its error is a few units in the last
 * place.
 */
#include "engine/data/space_kernels.h"
#include "engine/data/sqdist.h"

#include <float.h>

typedef uint64_t Bits __attribute__((vector_size(VECTOR_BYTES)));

/* With 1 + y = m * 2^e and m near 1, the result is e ln 2 + 2 atanh((m - 1) / (m + 1)). */
KERNEL_INLINE Doubles log_one_plus(Doubles y)
{
    const uint64_t one = 0x3ff0000000000000U;
    const uint64_t root_half = 0x3fe6a09e667f3bcdU;
    Doubles sum = 1 + y;
    Bits exponent = ((Bits)sum - root_half) >> 52;
    Doubles inverse_power = (Doubles)(one - (exponent << 52));
    Doubles rounded_off = y - (sum - 1);
    Doubles f = (sum * inverse_power - 1) + rounded_off * inverse_power;
    Doubles s = f / (2 + f);
    Doubles z = s * s;
    Doubles z2 = z * z;
    Doubles odd = z * (2. / 3 + z2 * (2. / 7 + z2 * (2. / 11 + z2 * (2. / 15 + z2 * (2. / 19)))));
    Doubles even = z2 * (2. / 5 + z2 * (2. / 9 + z2 * (2. / 13 + z2 * (2. / 17 + z2 * (2. / 21)))));
    Doubles e = (Doubles)(exponent | (Bits)doubles_all(0x1p52)) - 0x1p52;

    return e * 0.6931471805599453 + (2 * s + s * (odd + even));
}

KERNEL_INLINE Doubles mirrored_log(Doubles ratio)
{
    const Bits sign_bit = (Bits)doubles_all(-0.0);
    Doubles size = (Doubles)((Bits)ratio & ~sign_bit);
    Doubles logged = log_one_plus(doubles_min(doubles_all(1e300), size));

    return (Doubles)((Bits)logged | ((Bits)ratio & sign_bit));
}

/* NaN stays NaN. */
KERNEL_INLINE double capped(double value, double low, double high)
{
    value = low > value ? low : value;
    return high < value ? high : value;
}

/* A row per lane.  count is a multiple of the lanes. */
KERNEL_INLINE void log_column(const Space *space, int number, const double *const *rows, int count,
                              double *positions)
{
    const size_t columns = space_columns(space);
    const double unit = space->log_unit[number];
    const double scale = space->scale[number];
    const Doubles low = doubles_all(space->low != NULL ? space->low[number] : -INFINITY);
    const Doubles high = doubles_all(space->low != NULL ? space->high[number] : INFINITY);

    for (int i = 0; i < count; i += DOUBLE_LANES) {
        Doubles values = {0};

        for (int lane = 0; lane < DOUBLE_LANES; lane++)
            values[lane] = rows[i + lane][number];
        values = doubles_max(low, values);
        values = doubles_min(high, values);
        values = mirrored_log(values / unit) * scale;
        for (int lane = 0; lane < DOUBLE_LANES; lane++)
            positions[(i + lane) * columns + number] = values[lane];
    }
}

/* A number per lane, for a row on its own. */
KERNEL_INLINE void log_row(const Space *space, const double *row, double *position)
{
    const int numbers = space->numbers;

    for (int first = 0; first < numbers; first += DOUBLE_LANES) {
        Doubles values = {0};
        Doubles units = {0};

        for (int lane = 0; lane < DOUBLE_LANES; lane++) {
            int j = first + lane < numbers ? first + lane : first;

            values[lane] =
                space->low != NULL ? capped(row[j], space->low[j], space->high[j]) : row[j];
            units[lane] = space->log_unit[j];
        }
        if (ints_bits((Ints)(units > 0)) == 0)
            continue;
        values = mirrored_log(values / doubles_select(units > 0, units, doubles_all(1)));
        for (int lane = 0; lane < DOUBLE_LANES; lane++) {
            if (first + lane < numbers && units[lane] > 0)
                position[first + lane] = values[lane] * space->scale[first + lane];
        }
    }
}

static __attribute__((noinline)) void place_logs(const Space *space, const double *const *rows,
                                                 int count, double *positions)
{
    const int in_vectors = count - count % DOUBLE_LANES;

    for (int j = 0; j < space->numbers && in_vectors > 0; j++) {
        if (space->log_unit[j] > 0)
            log_column(space, j, rows, in_vectors, positions);
    }
    for (int i = in_vectors; i < count; i++)
        log_row(space, rows[i], positions + (size_t)i * space_columns(space));
}

KERNEL_INLINE void scale_rows(int numbers, int categories, const Space *space, bool has_caps,
                              const double *const *rows, int count, double *restrict position)
{
    const double *restrict scale = space->scale;
    const double *restrict low = space->low;
    const double *restrict high = space->high;

    for (int i = 0; i < count; i++, position += numbers + categories) {
        const double *restrict row = rows[i];

        if (i + PREFETCH_ROWS < count) {
            __builtin_prefetch(rows[i + PREFETCH_ROWS]);
            __builtin_prefetch(rows[i + PREFETCH_ROWS] + numbers + categories - 1);
        }
        for (int j = 0; j < numbers; j++)
            position[j] = (has_caps ? capped(row[j], low[j], high[j]) : row[j]) * scale[j];

        /* Adding 0 keeps the compiler from calling memcpy for a few values. */
        for (int j = numbers; j < numbers + categories; j++)
            position[j] = row[j] + 0.0;
    }
}

/* Entry j goes to sum j % 4.  Stored models were measured in that order. */
static double squared_length(const double *position, int numbers)
{
    double sums[4] = {0};
    int j = 0;

    for (; j + 4 <= numbers; j += 4) {
        for (int lane = 0; lane < 4; lane++)
            sums[lane] += position[j + lane] * position[j + lane];
    }
    for (; j < numbers; j++)
        sums[j % 4] += position[j] * position[j];

    /* Missing values are rare, and slow to allow for. */
    if (isnan(sums[0] + sums[1] + sums[2] + sums[3])) {
        memset(sums, 0, sizeof sums);
        for (j = 0; j < numbers; j++)
            sums[j % 4] += present_square(position[j]);
    }
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

static void divide(double *position, int numbers, double divisor)
{
    for (int j = 0; j < numbers; j++)
        position[j] /= divisor;
}

static void normalise(double *position, int numbers)
{
    double squares = squared_length(position, numbers);

    /* The squares of a very short or very long vector are out of range. */
    if (squares < 1e-250 || isinf(squares)) {
        double largest = 0;

        for (int j = 0; j < numbers; j++)
            largest = fmax(largest, fabs(position[j]));
        if (largest == 0)
            return;
        divide(position, numbers, largest);
        squares = squared_length(position, numbers);
    }
    divide(position, numbers, sqrt(squares));
}

KERNEL_INLINE bool has_logs(const Space *space)
{
    int64_t logged = 0;

    for (int j = 0; j < space->numbers; j++)
        logged += space->log_unit[j] > 0;
    return logged > 0;
}

static void place(const Space *space, const double *const *rows, int count, double *positions)
{
    const int numbers = space->numbers;
    const int categories = space->categories;

    if (space->low == NULL && categories == 0)
        CALL_UNROLLED(scale_rows, numbers, 0, space, false, rows, count, positions);
    else if (space->low == NULL)
        CALL_UNROLLED(scale_rows, numbers, categories, space, false, rows, count, positions);
    else if (categories == 0)
        CALL_UNROLLED(scale_rows, numbers, 0, space, true, rows, count, positions);
    else
        CALL_UNROLLED(scale_rows, numbers, categories, space, true, rows, count, positions);
    if (has_logs(space))
        place_logs(space, rows, count, positions);
    for (int i = 0; i < count && space->metric == METRIC_COSINE; i++)
        normalise(positions + (size_t)i * numbers, numbers);
}

static double any_sqdist(const double *a, const double *b, int count)
{
    return sqdist(a, b, count);
}

static bool add_to_sums(const double *restrict row, double weight, int numbers,
                        double *restrict sums)
{
    double *restrict sizes = sums + numbers;
    int64_t missing = 0;

    for (int j = 0; j < numbers; j++) {
        const double product = weight * row[j];
        const double term = isnan(product) ? 0 : product;

        missing += isnan(product) != 0;
        sums[j] += term;
        sizes[j] += fabs(term);
    }
    return missing > 0;
}

static void widen(const float *restrict floats, int count, double *restrict doubles)
{
    for (int j = 0; j < count; j++)
        doubles[j] = floats[j];
}

static void narrow(const double *restrict doubles, int count, float *restrict floats)
{
    for (int j = 0; j < count; j++)
        floats[j] = (float)capped(doubles[j], -FLT_MAX, FLT_MAX) + 0.0F;
}

static bool copy_finite(const float *restrict from, int count, float *restrict to)
{
    int finite = 0;

    for (int j = 0; j < count; j++) {
        to[j] = from[j] + 0.0F;
        finite += fabsf(from[j]) <= FLT_MAX;
    }
    return finite == count;
}

const SpaceKernels SIMD_NAME(space_kernels) = {place, any_sqdist, add_to_sums,
                                               widen, narrow,     copy_finite};
