/* The float32 filter: a row per lane, with the dot products and the search for the two best fused.
 */
#include "engine/centroids/filter.h"
#include "engine/centroids/strips.h"

#include <math.h>

/* A row or a centre that was cut off at FILTER_LIMIT gives an upper bound above this. */
#define TRUSTED_LIMIT 0x1p76F
/* Covers whatever underflows. */
#define SLACK 0x1p-100F

/*
 * What a scan has to handle.  Each combination in use is compiled on its own.  AS_FIRST marks the
 * first tile, whose first centre has no rival yet.
 */
enum { WITH_MISSING = 1, WITH_LEVELS = 2, WITH_ALL_BOUNDS = 4, AS_FIRST = 8 };

/* The two best scores so far, for a strip. */
typedef struct Race {
    Floats best[STRIP_VECTORS];
    Floats second[STRIP_VECTORS];
    Ints labels[STRIP_VECTORS];
    Floats lengths[STRIP_VECTORS]; /* |x|^2 */
} Race;

/* What the categories add for a tile of centres: looked up row by row, then turned on its side. */
KERNEL_INLINE void sum_levels(const Filter *filter, const float *strip, int first,
                              float costs[TILE_CENTRES][STRIP_ROWS])
{
    const size_t stride = centres_stride(filter->k);
    const float *table = filter->level_costs + first;
    const float *levels = strip + filter->space->numbers * STRIP_ROWS;
    const int categories = filter->space->categories;

    for (size_t row = 0; row < STRIP_ROWS; row += 4) {
        Quad sums[4] = {0};

        for (int j = 0; j < categories; j++) {
            for (int i = 0; i < 4; i++) {
                uint32_t level;
                Quad cost;

                memcpy(&level, levels + j * STRIP_ROWS + row + i, sizeof level);
                memcpy(&cost, table + level * stride, sizeof cost);
                sums[i] += cost;
            }
        }
        store_turned(&costs[0][row], sums);
    }
}

/* With gaps, a row's own features alone make up |c|^2: f (x + f (1 - g) / 4) for each f = -2c. */
KERNEL_INLINE void score_tile(const Filter *filter, const float *strip, int first, int centres,
                              int with, Floats scores[TILE_CENTRES][STRIP_VECTORS])
{
    const size_t numbers = filter->space->numbers;
    const float *factors = filter_factors(filter, first);
    const Floats quarter = floats_all((1 - filter->error) / 4);

    for (int c = 0; c < centres; c++) {
        for (int v = 0; v < STRIP_VECTORS; v++)
            scores[c][v] = floats_all(with & WITH_MISSING ? 0 : filter->offsets[first + c]);
    }
    for (size_t j = 0; j < numbers; j++) {
        for (size_t v = 0; v < STRIP_VECTORS; v++) {
            Floats x = floats_load_once(strip + j * STRIP_ROWS + v * FLOAT_LANES);

            for (int c = 0; c < centres; c++) {
                Floats factor = floats_all(factors[j * TILE_CENTRES + c]);
                Floats term = with & WITH_MISSING ? floats_multiply_add(where_present(x, quarter),
                                                                        factor, where_present(x, x))
                                                  : x;

                scores[c][v] = floats_multiply_add(term, factor, scores[c][v]);
            }
        }
    }
}

KERNEL_INLINE Floats roots(Floats squares)
{
    squares = floats_max(squares, floats_all(0));
    for (int lane = 0; lane < FLOAT_LANES; lane++)
        squares[lane] = sqrtf(squares[lane]);
    return squares;
}

KERNEL_INLINE Floats lower_bound(const Filter *filter, Floats score, Floats length)
{
    return floats_multiply_add(length, floats_all(1 - 2 * filter->error), score);
}

KERNEL_INLINE void run_tile(const Filter *filter, const float *strip, int first, int centres,
                            int with, Race *race, float *all_bounds)
{
    float costs[TILE_CENTRES][STRIP_ROWS];
    Floats scores[TILE_CENTRES][STRIP_VECTORS];

    if (with & WITH_LEVELS)
        sum_levels(filter, strip, first, costs);
    score_tile(filter, strip, first, centres, with, scores);
    for (int c = 0; c < centres; c++) {
        for (size_t v = 0; v < STRIP_VECTORS; v++) {
            Floats score = scores[c][v];

            if (with & WITH_LEVELS)
                score += floats_load(&costs[c][v * FLOAT_LANES]);
            if (with & WITH_ALL_BOUNDS)
                floats_store(all_bounds + (size_t)(first + c) * BLOCK_ROWS + v * FLOAT_LANES,
                             roots(lower_bound(filter, score, race->lengths[v])) * ROUND_DOWN);
            if (with & AS_FIRST && c == 0) {
                race->best[v] = score;
                continue;
            }
            race->labels[v] =
                ints_select(score < race->best[v], ints_all(first + c), race->labels[v]);
            race->second[v] = floats_min(race->second[v], floats_max(race->best[v], score));
            race->best[v] = floats_min(race->best[v], score);
        }
    }
}

KERNEL_INLINE Race start_race(const Filter *filter, const float *strip, int with)
{
    Race race;

    for (int v = 0; v < STRIP_VECTORS; v++) {
        race.best[v] = race.second[v] = floats_all(INFINITY);
        race.labels[v] = ints_all(0);
        race.lengths[v] = floats_all(0);
    }
    for (int j = 0; j < filter->space->numbers; j++) {
        for (size_t v = 0; v < STRIP_VECTORS; v++) {
            Floats x = floats_load(strip + j * STRIP_ROWS + v * FLOAT_LANES);

            x = with & WITH_MISSING ? where_present(x, x) : x;
            race.lengths[v] = floats_multiply_add(x, x, race.lengths[v]);
        }
    }
    return race;
}

/*
 * The best centre's squared distance D is below score + (1 + g) |x|^2 + 2g |c|^2, and |c|^2 is
 * below 2 |x|^2 + 2D.  One more g on each side pays for rounding the bounds themselves.
 */
KERNEL_INLINE uint64_t end_race(const Filter *filter, const Race *race, size_t row,
                                Verdict *verdict)
{
    const Floats widen = floats_all(1 + 6 * filter->error);
    uint64_t doubts = 0;

    for (int v = 0; v < STRIP_VECTORS; v++, row += FLOAT_LANES) {
        Floats lower = lower_bound(filter, race->second[v], race->lengths[v]);
        Floats upper = floats_multiply_add(race->lengths[v], widen, race->best[v]);

        upper = floats_multiply_add(upper, widen, floats_all(SLACK));
        ints_store(verdict->labels + row, race->labels[v]);
        floats_store(verdict->upper + row, upper);
        floats_store(verdict->lower + row, lower);
        doubts |= (uint64_t)ints_bits(upper >= floats_min(lower, floats_all(TRUSTED_LIMIT))) << row;
    }
    return doubts;
}

KERNEL_INLINE void scan(const Filter *shared, const float *block, int with, Verdict *verdict,
                        float *all_bounds, Prefetch prefetch)
{
    /* Local copies, which no store can seem to change. */
    const Space space = *shared->space;
    Filter filter = *shared;
    const int share = prefetch.count > 0 ? STRIP_ROWS / (filter.k / TILE_CENTRES + 1) + 1 : 0;
    uint64_t doubts = 0;

    filter.space = &space;
    for (size_t row = 0; row < BLOCK_ROWS; row += STRIP_ROWS) {
        const float *strip = block + row * space_columns(&space);
        float *bounds = with & WITH_ALL_BOUNDS ? all_bounds + row : NULL;
        Race race = start_race(&filter, strip, with);
        int first = 0;

        if (with == 0 && filter.k >= TILE_CENTRES) {
            prefetch_rows(&prefetch, share);
            run_tile(&filter, strip, 0, TILE_CENTRES, AS_FIRST, &race, bounds);
            first = TILE_CENTRES;
        }
        for (; first + TILE_CENTRES <= filter.k; first += TILE_CENTRES) {
            prefetch_rows(&prefetch, share);
            run_tile(&filter, strip, first, TILE_CENTRES, with, &race, bounds);
        }
        prefetch_rows(&prefetch, share);
        if (filter.k - first == 3)
            run_tile(&filter, strip, first, 3, with, &race, bounds);
        else if (filter.k - first == 2)
            run_tile(&filter, strip, first, 2, with, &race, bounds);
        else if (filter.k - first == 1)
            run_tile(&filter, strip, first, 1, with, &race, bounds);
        doubts |= end_race(&filter, &race, row, verdict);
    }
    verdict->doubts = doubts;
}

/* So few numbers stay in registers, while the centres come one at a time. */
KERNEL_INLINE void scan_narrow(int numbers, const Filter *shared, const float *block,
                               Verdict *verdict)
{
    Space space = {.numbers = numbers};
    Filter filter = *shared;
    uint64_t doubts = 0;

    filter.space = &space;
    for (size_t row = 0; row < BLOCK_ROWS; row += STRIP_ROWS) {
        const float *strip = block + row * numbers;
        Race race = start_race(&filter, strip, 0);

        run_tile(&filter, strip, 0, 1, AS_FIRST, &race, NULL);
        for (int centre = 1; centre < filter.k; centre++)
            run_tile(&filter, strip, centre, 1, 0, &race, NULL);
        doubts |= end_race(&filter, &race, row, verdict);
    }
    verdict->doubts = doubts;
}

static void judge(const Filter *filter, const float *block, Verdict *verdict, Prefetch prefetch)
{
    if (filter->has_missing && filter->space->categories > 0)
        scan(filter, block, WITH_MISSING | WITH_LEVELS, verdict, NULL, prefetch);
    else if (filter->has_missing)
        scan(filter, block, WITH_MISSING, verdict, NULL, prefetch);
    else if (filter->space->categories > 0)
        scan(filter, block, WITH_LEVELS, verdict, NULL, prefetch);
    else if (filter->space->numbers == 2)
        scan_narrow(2, filter, block, verdict);
    else if (filter->space->numbers == 3)
        scan_narrow(3, filter, block, verdict);
    else
        scan(filter, block, 0, verdict, NULL, prefetch);
}

static void judge_all(const Filter *filter, const float *block, Verdict *verdict, float *lower)
{
    if (filter->has_missing)
        scan(filter, block, WITH_ALL_BOUNDS | WITH_MISSING, verdict, lower, (Prefetch){0});
    else
        scan(filter, block, WITH_ALL_BOUNDS, verdict, lower, (Prefetch){0});
}

/* With tiles above 0, so many hold all the centres, and each is shuffled into the lanes. */
KERNEL_INLINE Floats rough_costs_of(const Filter *filter, const float *columns,
                                    const int32_t *labels, int tiles)
{
    const int numbers = filter->space->numbers;
    const float *factors[FLOAT_LANES];
    Floats sum = {0};

    for (int lane = 0; lane < FLOAT_LANES && tiles == 0; lane++)
        factors[lane] = filter_factors(filter, labels[lane]);
    for (size_t j = 0; j < (size_t)numbers; j++, columns += STRIP_ROWS) {
        Floats factor = {0};

        for (int lane = 0; lane < FLOAT_LANES && tiles == 0; lane++)
            factor[lane] = factors[lane][j * TILE_CENTRES];
        for (int first = 0; first < tiles * TILE_CENTRES; first += TILE_CENTRES) {
            const Floats own = floats_from_four(filter_factors(filter, first) + j * TILE_CENTRES,
                                                ints_load(labels));

            factor = first == 0 ? own : floats_select(ints_load(labels) >= first, own, factor);
        }

        Floats difference = floats_load(columns) + factor * 0.5F;

        sum += floats_max(difference * difference, floats_all(0));
    }
    for (int j = 0; j < filter->space->categories; j++, columns += STRIP_ROWS) {
        Ints levels = (Ints)floats_load(columns);

        for (int lane = 0; lane < FLOAT_LANES; lane++)
            sum[lane] +=
                filter
                    ->level_costs[(size_t)levels[lane] * centres_stride(filter->k) + labels[lane]];
    }
    return sum;
}

static void rough_costs(const Filter *filter, const float *block, const int32_t *labels,
                        double *costs)
{
    const double unzoom = 1 / (filter->zoom * filter->zoom);
    const int64_t tiles = divide_up(filter->k, TILE_CENTRES);

    for (int row = 0; row < BLOCK_ROWS; row += FLOAT_LANES) {
        const float *columns = block + row_offset(row, space_columns(filter->space));
        const Floats sum = tiles == 1   ? rough_costs_of(filter, columns, labels + row, 1)
                           : tiles == 2 ? rough_costs_of(filter, columns, labels + row, 2)
                           : tiles == 3 ? rough_costs_of(filter, columns, labels + row, 3)
                                        : rough_costs_of(filter, columns, labels + row, 0);

        for (int lane = 0; lane < FLOAT_LANES; lane++)
            costs[row + lane] = sum[lane] * unzoom;
    }
}

static uint64_t copy_labels(const int32_t *from, int32_t *to)
{
    uint64_t changed = 0;

    for (int row = 0; row < BLOCK_ROWS; row += FLOAT_LANES) {
        Ints labels = ints_load(from + row);

        changed |= (uint64_t)ints_bits(labels != ints_load(to + row)) << row;
        ints_store(to + row, labels);
    }
    return changed;
}

static void leads(const Verdict *verdict, float *to)
{
    for (int row = 0; row < BLOCK_ROWS; row += FLOAT_LANES) {
        Floats upper = floats_load(verdict->upper + row);
        Floats lower = floats_min(floats_load(verdict->lower + row), floats_all(TRUSTED_LIMIT));

        floats_store(to + row, roots(lower) * ROUND_DOWN - roots(upper) * ROUND_UP);
    }
}

static uint64_t shorten_leads(float *leads, const int32_t *labels, const float *losses)
{
    uint64_t gone = 0;

    for (int row = 0; row < BLOCK_ROWS; row += FLOAT_LANES) {
        Floats loss = {0};

        for (int lane = 0; lane < FLOAT_LANES; lane++)
            loss[lane] = losses[labels[row + lane]];

        Floats lead = (floats_load(leads + row) - loss) * ROUND_DOWN;

        floats_store(leads + row, lead);
        gone |= (uint64_t)ints_bits(lead <= 0) << row;
    }
    return gone;
}

const FilterKernels SIMD_NAME(filter_kernels) = {judge,       judge_all, rough_costs,
                                                 copy_labels, leads,     shorten_leads};
