/*
 * If x and c round to X and C, then x.c = X.C + (x - X).C + x.(c - C).  By the Cauchy-Schwarz
 * inequality the last two terms are at most |x - X| |C| + |x| |c - C|, which bounds |x - c|^2 from
 * below.  The centre with the lowest bound is measured, and then each whose bound is within that.
 */
#include "engine/centroids/screen.h"

#include <math.h>
#include <string.h>

/* Covers any terms that underflowed. */
#define SLACK 0x1p-80

typedef struct Scratch {
    int8_t *codes;     /* [CODED_BATCH][stride] */
    float *values;     /* [stride] */
    int32_t *products; /* [CODED_BATCH][score_stride] */
    float *scores;
    uint16_t *listed;
} Scratch;

static size_t worker_bytes(const Space *space, int capacity)
{
    return (CODED_BATCH + sizeof(float)) * code_stride(space) +
           (CODED_BATCH + 2) * sizeof(float) * score_stride(capacity);
}

static Scratch scratch_of(const Screen *screen, int worker)
{
    const size_t scores = score_stride(screen->coded.k);
    Scratch scratch = {.codes = (int8_t *)screen->scratch + worker * screen->worker_bytes};

    scratch.values = (float *)(scratch.codes + CODED_BATCH * screen->frame.stride);
    scratch.products = (int32_t *)(scratch.values + screen->frame.stride);
    scratch.scores = (float *)(scratch.products + CODED_BATCH * scores);
    scratch.listed = (uint16_t *)(scratch.scores + scores);
    return scratch;
}

double screen_memory(const Space *space, int capacity, int workers)
{
    return frame_memory(space) + coded_centres_memory(space, capacity) +
           (double)(workers * worker_bytes(space, capacity));
}

Screen screen_create(Host *host, const PointView *view, int capacity, int workers)
{
    Screen screen = {.frame = frame_of_view(host, view),
                     .worker_bytes = worker_bytes(view->space, capacity)};

    screen.coded = coded_centres_create(host, view->space, capacity);
    screen.scratch = host_alloc_zero(host, workers, screen.worker_bytes);
    return screen;
}

void screen_free(Host *host, Screen *screen)
{
    coded_centres_free(host, &screen->coded);
    host_free_all(host, screen->frame.origin, screen->scratch);
}

/* What is left of |x|^2 + |c|^2 after paying for all float32 rounding, as in filter.c. */
static float trusted_share(const Screen *screen)
{
    return 1 - (float)(screen->frame.numbers + 16) * 0x1p-22F;
}

void screen_load(Host *host, Screen *screen, const Centres *centres)
{
    const CodeKernels *kernels = SIMD_PICK(code_kernels);
    CodedCentres *coded = &screen->coded;
    float *values = scratch_of(screen, 0).values;

    screen->exact = centres;
    coded_centres_resize(coded, centres->k);
    for (int c = 0; c < centres->k; c++) {
        kernels->narrow(&screen->frame, centres->by_centre + (size_t)c * centres->numbers, values);
        coded_centres_set(coded, c, values);

        const Rounding rounding = kernels->rounding(values, coded->stride, coded->steps[c]);

        coded->lengths[c] = sqrtf(coded->squares[c]);
        coded->errors[c] = rounding.error;
        coded->squares[c] = rounding.squares * trusted_share(screen);
        host_check_at(host, c, centres->numbers);
    }
}

Screen screen_of_centres(Host *host, const Space *space, const Centres *centres, int workers)
{
    const PointView stand_in = view_of_centres(host, space, centres->k, centres->by_centre);
    Screen screen = screen_create(host, &stand_in, centres->k, workers);

    host_free(host, stand_in.rows);
    screen_load(host, &screen, centres);
    return screen;
}

static int32_t label_scored(const Screen *screen, const Scratch *scratch, const double *position,
                            float squares, int64_t *measured)
{
    const CodeKernels *kernels = SIMD_PICK(code_kernels);
    const int k = screen->coded.k;
    const double zoom = screen->frame.magnification * screen->frame.magnification;
    double least;
    double second = INFINITY;

    kernels->list_within(scratch->scores, k, kernels->low_score(scratch->scores, k, 1),
                         scratch->listed);

    const int32_t first = scratch->listed[0];
    int32_t label = first;

    centres_own_distances(screen->exact, &position, &first, 1, &least);

    /* A distance near the range of a double, or of a float in the frame, is not for bounds. */
    if (!(least < 1e300 && least * zoom < 0x1p120))
        return UNDECIDED;

    const double limit = least * zoom * (1 + 0x1p-20) + SLACK - squares * trusted_share(screen);
    const int count = kernels->list_within(scratch->scores, k, (float)limit, scratch->listed);

    *measured += count;
    for (int i = 0; i < count; i++) {
        const int32_t c = scratch->listed[i];
        double distance;

        if (c == first)
            continue;
        centres_own_distances(screen->exact, &position, &c, 1, &distance);
        second = fmin(second, fmax(least, distance));
        label = distance < least ? c : label;
        least = fmin(least, distance);
    }
    return least < second * (1 - NEAR_TIE) ? label : UNDECIDED;
}

static void label_batch(const Screen *screen, const Scratch *scratch,
                        const double *const *positions, int count, int32_t *labels,
                        int64_t *measured)
{
    const CodeKernels *kernels = SIMD_PICK(code_kernels);
    const CodedCentres *coded = &screen->coded;
    const int8_t *rows[CODED_BATCH] = {0};
    Code codes[CODED_BATCH];
    Rounding roundings[CODED_BATCH];

    for (int i = 0; i < count; i++) {
        int8_t *bytes = scratch->codes + i * coded->stride;

        kernels->narrow(&screen->frame, positions[i], scratch->values);
        codes[i] = kernels->encode(scratch->values, coded->stride, ROW_CODE_LIMIT, 0, bytes);
        roundings[i] = kernels->rounding(scratch->values, coded->stride, codes[i].step);
        rows[i] = bytes;
    }
    kernels->multiply(rows, count, coded, NULL, coded->k, scratch->products);
    for (int i = 0; i < count; i++) {
        labels[i] = UNDECIDED;
        if (isnan(roundings[i].squares))
            continue;
        kernels->score(coded, codes[i], scratch->products + i * score_stride(coded->k),
                       roundings[i].error, sqrtf(roundings[i].squares), scratch->scores);
        labels[i] = label_scored(screen, scratch, positions[i], roundings[i].squares, measured);
    }
}

int64_t screen_label(const Screen *screen, int worker, const double *const *positions, int count,
                     int32_t *labels)
{
    const Scratch scratch = scratch_of(screen, worker);
    int64_t measured = 0;

    for (int first = 0; first < count; first += CODED_BATCH)
        label_batch(screen, &scratch, positions + first, (int)smaller(count - first, CODED_BATCH),
                    labels + first, &measured);
    return measured;
}
