/*
 * Making codes, and multiplying them.  A product runs along the bytes of a tile of rows and
 * centres, wherever those lie, so nothing is packed or transposed first.
 */
#include "engine/centroids/codes.h"
#include "engine/centroids/filter.h"
#include "engine/runtime/vectors.h"

#include <math.h>

/* No step is smaller, so that no product of two underflows. */
#define LEAST_STEP 0x1p-40F
/* Adding this and taking it off again rounds a float to an integer. */
#define ROUNDER 0x1.8p23F

static void narrow(const Frame *frame, const double *position, float *values)
{
    narrow_numbers(values, position, frame->origin, frame->magnification, FILTER_LIMIT,
                   frame->numbers);
    memset(values + frame->numbers, 0, (frame->stride - frame->numbers) * sizeof(float));
}

static double length(const Frame *frame, const float *values)
{
    const double unit = 1 / frame->magnification;
    const double *origin = frame->origin;
    double squares[16] = {0};
    double total = 0;
    int j = 0;

    for (; j + 16 <= frame->numbers; j += 16) {
        for (int lane = 0; lane < 16; lane++) {
            const double coordinate = origin[j + lane] + values[j + lane] * unit;

            squares[lane] += coordinate * coordinate;
        }
    }
    for (; j < frame->numbers; j++)
        total += (origin[j] + values[j] * unit) * (origin[j] + values[j] * unit);
    for (int lane = 0; lane < 16; lane++)
        total += squares[lane];
    return sqrt(total);
}

static void stretch(const Frame *frame, float *restrict values, double factor)
{
    const double shift = (factor - 1) * frame->magnification;
    const double *restrict origin = frame->origin;

    for (int j = 0, numbers = frame->numbers; j < numbers; j++)
        values[j] = (float)(values[j] * factor + origin[j] * shift);
}

KERNEL_INLINE float largest_magnitude(const float *values, size_t stride)
{
    Floats largest[4] = {0};
    float result = 0;

    for (size_t j = 0; j < stride; j += (size_t)4 * FLOAT_LANES) {
        for (size_t v = 0; v < 4; v++) {
            const Ints bits = (Ints)floats_load(values + j + v * FLOAT_LANES);

            largest[v] = floats_max((Floats)(bits & INT32_MAX), largest[v]);
        }
    }
    for (int v = 1; v < 4; v++)
        largest[0] = floats_max(largest[0], largest[v]);
    for (int lane = 0; lane < FLOAT_LANES; lane++)
        result = largest[0][lane] > result ? largest[0][lane] : result;
    return result;
}

static Code encode(const float *restrict values, size_t stride, int limit, int zero, void *bytes)
{
    const float wanted = largest_magnitude(values, stride) / (float)limit;
    const float step = wanted > LEAST_STEP ? wanted : LEAST_STEP;
    const float inverse = 1 / step;
    uint8_t *restrict to = bytes;
    int32_t sum = 0;
    int32_t squares = 0;

    for (size_t j = 0; j < stride; j++) {
        const float rounded = (values[j] * inverse + ROUNDER) - ROUNDER;
        const int32_t integer = (int32_t)(isnan(rounded) ? 0 : rounded);

        to[j] = (uint8_t)(integer + zero);
        sum += integer;
        squares += integer * integer;
    }
    return (Code){step, (float)squares * step * step, sum};
}

static Rounding rounding(const float *values, size_t stride, float step)
{
    const float inverse = 1 / step;
    Floats squares = {0};
    Floats errors = {0};
    Rounding total = {0};

    for (size_t j = 0; j < stride; j += FLOAT_LANES) {
        const Floats x = floats_load(values + j);
        const Floats error = x - ((x * inverse + ROUNDER) - ROUNDER) * step;

        squares += x * x;
        errors += error * error;
    }
    for (int lane = 0; lane < FLOAT_LANES; lane++) {
        total.squares += squares[lane];
        total.error += errors[lane];
    }
    return (Rounding){total.squares, sqrtf(total.error)};
}

KERNEL_INLINE Floats widen(const int8_t *bytes)
{
    Ints integers = {0};

#if defined(__AVX512F__)
    integers = (Ints)_mm512_cvtepi8_epi32(_mm_loadu_si128((const __m128i *)bytes));
#elif defined(X86) && defined(__AVX2__)
    integers = (Ints)_mm256_cvtepi8_epi32(_mm_loadl_epi64((const __m128i *)bytes));
#else
    for (int lane = 0; lane < FLOAT_LANES; lane++)
        integers[lane] = (int32_t)bytes[lane];
#endif
    return __builtin_convertvector(integers, Floats);
}

static void accumulate(const int8_t *const rows[4], const float factors[4], size_t stride,
                       float *restrict sums)
{
    const int8_t *const from[4] = {rows[0], rows[1], rows[2], rows[3]};
    const float by[4] = {factors[0], factors[1], factors[2], factors[3]};

    for (size_t j = 0; j < stride; j += FLOAT_LANES)
        floats_store(sums + j, floats_load(sums + j) +
                                   ((widen(from[0] + j) * by[0] + widen(from[1] + j) * by[1]) +
                                    (widen(from[2] + j) * by[2] + widen(from[3] + j) * by[3])));
}

#if defined(X86) && defined(__AVX2__)

/* As many rows as leave the sums of a tile in registers. */
#define TILE_ROWS (VECTOR_BYTES / 16)

#if defined(__AVX512F__)
typedef __m512i Bytes;
#else
typedef __m256i Bytes;
#endif

/* Add four products of bytes to each lane. */
KERNEL_INLINE Ints add_products(Ints sums, Bytes centre, Bytes row)
{
#if defined(__AVX512F__)
    /* As assembly, so that the compiler uses VNNI nowhere else. */
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(centre), "v"(row));
    return sums;
#else
    return sums + (Ints)_mm256_madd_epi16(_mm256_maddubs_epi16(centre, row), _mm256_set1_epi16(1));
#endif
}

KERNEL_INLINE Bytes add_pairs(Ints a, Ints b)
{
    return X86(add_epi32)(X86(unpacklo_epi32)((Bytes)a, (Bytes)b),
                          X86(unpackhi_epi32)((Bytes)a, (Bytes)b));
}

/* Store the total of the lanes of each of four vectors. */
KERNEL_INLINE void store_totals(int32_t *to, Ints a, Ints b, Ints c, Ints d)
{
    const Bytes first = add_pairs(a, b);
    const Bytes second = add_pairs(c, d);
    const Bytes all =
        X86(add_epi32)(X86(unpacklo_epi64)(first, second), X86(unpackhi_epi64)(first, second));
#if defined(__AVX512F__)
    const __m256i half =
        _mm256_add_epi32(_mm512_castsi512_si256(all), _mm512_extracti64x4_epi64(all, 1));
#else
    const __m256i half = all;
#endif

    _mm_storeu_si128((__m128i *)to, _mm_add_epi32(_mm256_castsi256_si128(half),
                                                  _mm256_extracti128_si256(half, 1)));
}

KERNEL_INLINE void multiply_tile(int row_count, const int8_t *const *rows,
                                 const uint8_t *const *centres, size_t stride, int32_t *to,
                                 size_t to_stride)
{
    Ints sums[TILE_ROWS][TILE_CENTRES];
    size_t j = 0;

    for (int i = 0; i < row_count; i++) {
        for (int c = 0; c < TILE_CENTRES; c++)
            sums[i][c] = ints_all(0);
    }
    do {
        Bytes row[TILE_ROWS];

        for (int i = 0; i < row_count; i++)
            row[i] = *(const Bytes *)(rows[i] + j);
        for (int c = 0; c < TILE_CENTRES; c++) {
            const Bytes centre = *(const Bytes *)(centres[c] + j);

            for (int i = 0; i < row_count; i++)
                sums[i][c] = add_products(sums[i][c], centre, row[i]);
        }
        j += VECTOR_BYTES;
    } while (j < stride);
    for (int i = 0; i < row_count; i++)
        store_totals(to + i * to_stride, sums[i][0], sums[i][1], sums[i][2], sums[i][3]);
}

#else

#define TILE_ROWS 2

KERNEL_INLINE void multiply_tile(int row_count, const int8_t *const *rows,
                                 const uint8_t *const *centres, size_t stride, int32_t *to,
                                 size_t to_stride)
{
    for (int i = 0; i < row_count; i++) {
        int32_t sums[TILE_CENTRES] = {0};

        /* A centre's bytes are below 128, and compilers do best when both sides are signed. */
        for (size_t j = 0; j < stride; j++) {
            for (int c = 0; c < TILE_CENTRES; c++)
                sums[c] += rows[i][j] * (int8_t)centres[c][j];
        }
        memcpy(to + i * to_stride, sums, sizeof sums);
    }
}

#endif

/*
 * A lone row waits on the cache, which follows a few long runs faster than many short ones.  So a
 * tile takes a centre from each quarter.  Returns how many centres it did.
 */
static int multiply_lone_row(const int8_t *row, const CodedCentres *centres, int count,
                             int32_t *products)
{
    const size_t stride = centres->stride;
    const size_t run = count / TILE_CENTRES;

    for (size_t index = 0; index < run; index++) {
        const uint8_t *tile[TILE_CENTRES];
        int32_t totals[TILE_CENTRES];

        for (size_t c = 0; c < TILE_CENTRES; c++)
            tile[c] = centres->codes + (c * run + index) * stride;
        multiply_tile(1, &row, tile, stride, totals, 0);
        for (size_t c = 0; c < TILE_CENTRES; c++)
            products[c * run + index] = totals[c];
    }
    return (int)run * TILE_CENTRES;
}

static void multiply(const int8_t *const *rows, int row_count, const CodedCentres *centres,
                     const uint16_t *listed, int count, int32_t *products)
{
    const size_t stride = centres->stride;
    const size_t to_stride = score_stride(count);

#if defined(__AVX512F__)
    if (!__builtin_cpu_supports("avx512vnni")) {
        code_kernels_avx2.multiply(rows, row_count, centres, listed, count, products);
        return;
    }
#endif

    const int done =
        row_count == 1 && listed == NULL ? multiply_lone_row(rows[0], centres, count, products) : 0;

    for (int first = done; first < count; first += TILE_CENTRES) {
        const uint8_t *tile[TILE_CENTRES];
        int32_t *to = products + first;
        int i = 0;

        for (int c = 0; c < TILE_CENTRES; c++) {
            const size_t index = smaller(first + c, count - 1);

            tile[c] = centres->codes + (listed != NULL ? listed[index] : index) * stride;
        }
        for (; i + TILE_ROWS <= row_count; i += TILE_ROWS)
            multiply_tile(TILE_ROWS, rows + i, tile, stride, to + i * to_stride, to_stride);
        for (; i < row_count; i++)
            multiply_tile(1, rows + i, tile, stride, to + i * to_stride, to_stride);
    }
}

static void score(const CodedCentres *shared, Code row, const int32_t *products, float per_length,
                  float per_error, float *scores)
{
    const CodedCentres centres = *shared;
    const int64_t end = divide_up(centres.k, SCORE_GROUPS) * SCORE_GROUPS;

    for (int64_t c = 0; c < end; c += FLOAT_LANES) {
        const Ints integers = ints_load(products + c) - CENTRE_CODE_ZERO * row.sum;
        const Floats dots =
            __builtin_convertvector(integers, Floats) * row.step * floats_load(centres.steps + c);
        const Floats slack = per_length * floats_load(centres.lengths + c) +
                             per_error * floats_load(centres.errors + c);

        floats_store(scores + c, floats_load(centres.squares + c) - 2 * (dots + slack));
    }
}

/* It is one of the groups' minima, and the groups are the same at every width. */
static float low_score(const float *scores, int k, int reached_by)
{
    float minima[SCORE_GROUPS];
    int32_t reached[SCORE_GROUPS];
    float low = INFINITY;

    for (int v = 0; v < SCORE_GROUPS; v += FLOAT_LANES) {
        Floats least = floats_load(scores + v);

        for (int c = SCORE_GROUPS; c < k; c += SCORE_GROUPS)
            least = floats_min(floats_load(scores + c + v), least);
        floats_store(minima + v, least);
    }
    for (int v = 0; v < SCORE_GROUPS; v += FLOAT_LANES) {
        Ints count = {0};

        for (int group = 0; group < SCORE_GROUPS; group++)
            count -= floats_load(minima + v) >= minima[group];
        ints_store(reached + v, count);
    }
    for (int group = 0; group < SCORE_GROUPS; group++) {
        const float candidate = reached[group] >= reached_by ? minima[group] : INFINITY;

        low = candidate < low ? candidate : low;
    }
    return low;
}

static int list_within(const float *scores, int k, float limit, uint16_t *listed)
{
    int count = 0;

    for (int first = 0; first < k; first += 64) {
        uint64_t bits = 0;

        for (int c = 0; c < 64 && first + c < k; c += FLOAT_LANES)
            bits |= (uint64_t)ints_bits(floats_load(scores + first + c) <= limit) << c;
        if (k - first < 64)
            bits &= ((uint64_t)1 << (k - first)) - 1;
        while (bits != 0)
            listed[count++] = (uint16_t)(first + pop_bit(&bits));
    }
    return count;
}

const CodeKernels SIMD_NAME(code_kernels) = {narrow,     length,   stretch, encode,    rounding,
                                             accumulate, multiply, score,   low_score, list_within};
