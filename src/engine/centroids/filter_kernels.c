/*
 * The float32 filter, in k * columns steps a row.  It is a matrix product of a panel of rows, one
 * row per lane, with a tile of centres, fused with the search for each row's two lowest scores.
 * filter.c defines the score, and bounds its rounding error g.
 */
#include "engine/centroids/filter.h"
#include "engine/centroids/panels.h"

#include <math.h>

/* A row or a centre that was cut off at FILTER_LIMIT gives an upper bound above this. */
#define TRUSTED_LIMIT 0x1p76F
/* Added to an upper bound, to cover any terms that underflowed. */
#define SLACK 0x1p-100F

/*
 * What a scan has to handle.  Each combination in use is compiled on its own.  FIRST_TILE marks the
 * first tile, whose first centre is the best so far without a comparison.
 */
enum { WITH_MISSING = 1, WITH_LEVELS = 2, WITH_ALL_BOUNDS = 4, FIRST_TILE = 8 };

/* The two best scores so far, for a panel. */
typedef struct BestTwo {
    Floats best[PANEL_VECTORS];
    Floats second[PANEL_VECTORS];
    Ints labels[PANEL_VECTORS];
    Floats lengths[PANEL_VECTORS]; /* |x|^2 */
} BestTwo;

/* What the categories add for a tile of centres: looked up row by row, then transposed. */
KERNEL_INLINE void sum_levels(const Filter *filter, const float *panel, int first,
                              float costs[TILE_CENTRES][PANEL_ROWS])
{
    const size_t stride = centres_stride(filter->k);
    const float *table = filter->level_costs + first;
    const float *levels = panel + filter->space->numbers * PANEL_ROWS;
    const int categories = filter->space->categories;

    for (size_t row = 0; row < PANEL_ROWS; row += 4) {
        Quad sums[4] = {0};

        for (int j = 0; j < categories; j++) {
            for (int i = 0; i < 4; i++) {
                uint32_t level;
                Quad cost;

                memcpy(&level, levels + j * PANEL_ROWS + row + i, sizeof level);
                memcpy(&cost, table + level * stride, sizeof cost);
                sums[i] += cost;
            }
        }
        store_transposed(&costs[0][row], sums);
    }
}

/*
 * With missing values, only the features that a row has may count in |c|^2.  So it is added term by
 * term: with f = -2c, a feature's share of the score is f (x + f (1 - g) / 4).
 */
KERNEL_INLINE void score_tile(const Filter *filter, const float *panel, int first, int centres,
                              int with, Floats scores[TILE_CENTRES][PANEL_VECTORS])
{
    const size_t numbers = filter->space->numbers;
    const float *factors = filter_factors(filter, first);
    const Floats quarter = floats_all((1 - filter->error) / 4);

    for (int c = 0; c < centres; c++) {
        for (int v = 0; v < PANEL_VECTORS; v++)
            scores[c][v] = floats_all(with & WITH_MISSING ? 0 : filter->offsets[first + c]);
    }
    for (size_t j = 0; j < numbers; j++) {
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            Floats x = floats_load_once(panel + j * PANEL_ROWS + v * FLOAT_LANES);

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

KERNEL_INLINE void run_tile(const Filter *filter, const float *panel, int first, int centres,
                            int with, BestTwo *best_two, float *all_bounds)
{
    float costs[TILE_CENTRES][PANEL_ROWS];
    Floats scores[TILE_CENTRES][PANEL_VECTORS];

    if (with & WITH_LEVELS)
        sum_levels(filter, panel, first, costs);
    score_tile(filter, panel, first, centres, with, scores);
    for (int c = 0; c < centres; c++) {
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            Floats score = scores[c][v];

            if (with & WITH_LEVELS)
                score += floats_load(&costs[c][v * FLOAT_LANES]);
            if (with & WITH_ALL_BOUNDS)
                floats_store(all_bounds + (size_t)(first + c) * BLOCK_ROWS + v * FLOAT_LANES,
                             roots(lower_bound(filter, score, best_two->lengths[v])) * ROUND_DOWN);
            if (with & FIRST_TILE && c == 0) {
                best_two->best[v] = score;
                continue;
            }
            best_two->labels[v] =
                ints_select(score < best_two->best[v], ints_all(first + c), best_two->labels[v]);
            best_two->second[v] =
                floats_min(best_two->second[v], floats_max(best_two->best[v], score));
            best_two->best[v] = floats_min(best_two->best[v], score);
        }
    }
}

KERNEL_INLINE BestTwo start_panel(const Filter *filter, const float *panel, int with)
{
    BestTwo best_two;

    for (int v = 0; v < PANEL_VECTORS; v++) {
        best_two.best[v] = best_two.second[v] = floats_all(INFINITY);
        best_two.labels[v] = ints_all(0);
        best_two.lengths[v] = floats_all(0);
    }
    for (int j = 0; j < filter->space->numbers; j++) {
        for (size_t v = 0; v < PANEL_VECTORS; v++) {
            Floats x = floats_load(panel + j * PANEL_ROWS + v * FLOAT_LANES);

            x = with & WITH_MISSING ? where_present(x, x) : x;
            best_two.lengths[v] = floats_multiply_add(x, x, best_two.lengths[v]);
        }
    }
    return best_two;
}

/*
 * The best centre's squared distance D is below score + (1 + g) |x|^2 + 2g |c|^2, and |c|^2 is
 * below 2 |x|^2 + 2D.  One more g on each side pays for rounding the bounds themselves.
 */
KERNEL_INLINE uint64_t end_panel(const Filter *filter, const BestTwo *best_two, size_t row,
                                 FilterResult *result)
{
    const Floats widen = floats_all(1 + 6 * filter->error);
    uint64_t ambiguous = 0;

    for (int v = 0; v < PANEL_VECTORS; v++, row += FLOAT_LANES) {
        Floats lower = lower_bound(filter, best_two->second[v], best_two->lengths[v]);
        Floats upper = floats_multiply_add(best_two->lengths[v], widen, best_two->best[v]);

        upper = floats_multiply_add(upper, widen, floats_all(SLACK));
        ints_store(result->labels + row, best_two->labels[v]);
        floats_store(result->upper + row, upper);
        floats_store(result->lower + row, lower);
        ambiguous |= (uint64_t)ints_bits(upper >= floats_min(lower, floats_all(TRUSTED_LIMIT)))
                     << row;
    }
    return ambiguous;
}

KERNEL_INLINE void scan(const Filter *shared, const float *block, int with, FilterResult *result,
                        float *all_bounds, Prefetch prefetch)
{
    /* Local copies, which no store can seem to change. */
    const Space space = *shared->space;
    Filter filter = *shared;
    const int prefetch_share =
        prefetch.count > 0 ? PANEL_ROWS / (filter.k / TILE_CENTRES + 1) + 1 : 0;
    uint64_t ambiguous = 0;

    filter.space = &space;
    for (size_t row = 0; row < BLOCK_ROWS; row += PANEL_ROWS) {
        const float *panel = block + row * space_columns(&space);
        float *bounds = with & WITH_ALL_BOUNDS ? all_bounds + row : NULL;
        BestTwo best_two = start_panel(&filter, panel, with);
        int first = 0;

        if (with == 0 && filter.k >= TILE_CENTRES) {
            prefetch_rows(&prefetch, prefetch_share);
            run_tile(&filter, panel, 0, TILE_CENTRES, FIRST_TILE, &best_two, bounds);
            first = TILE_CENTRES;
        }
        for (; first + TILE_CENTRES <= filter.k; first += TILE_CENTRES) {
            prefetch_rows(&prefetch, prefetch_share);
            run_tile(&filter, panel, first, TILE_CENTRES, with, &best_two, bounds);
        }
        prefetch_rows(&prefetch, prefetch_share);
        if (filter.k - first == 3)
            run_tile(&filter, panel, first, 3, with, &best_two, bounds);
        else if (filter.k - first == 2)
            run_tile(&filter, panel, first, 2, with, &best_two, bounds);
        else if (filter.k - first == 1)
            run_tile(&filter, panel, first, 1, with, &best_two, bounds);
        ambiguous |= end_panel(&filter, &best_two, row, result);
    }
    result->ambiguous = ambiguous;
}

static void label(const Filter *filter, const float *block, FilterResult *result, Prefetch prefetch)
{
    if (filter->has_missing && filter->space->categories > 0)
        scan(filter, block, WITH_MISSING | WITH_LEVELS, result, NULL, prefetch);
    else if (filter->has_missing)
        scan(filter, block, WITH_MISSING, result, NULL, prefetch);
    else if (filter->space->categories > 0)
        scan(filter, block, WITH_LEVELS, result, NULL, prefetch);

    else
        scan(filter, block, 0, result, NULL, prefetch);
}

static void label_with_bounds(const Filter *filter, const float *block, FilterResult *result,
                              float *lower)
{
    if (filter->has_missing)
        scan(filter, block, WITH_ALL_BOUNDS | WITH_MISSING, result, lower, (Prefetch){0});
    else
        scan(filter, block, WITH_ALL_BOUNDS, result, lower, (Prefetch){0});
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

static void margins(const FilterResult *result, float *to)
{
    for (int row = 0; row < BLOCK_ROWS; row += FLOAT_LANES) {
        Floats upper = floats_load(result->upper + row);
        Floats lower = floats_min(floats_load(result->lower + row), floats_all(TRUSTED_LIMIT));

        floats_store(to + row, roots(lower) * ROUND_DOWN - roots(upper) * ROUND_UP);
    }
}

static uint64_t shrink_margins(float *margins, const int32_t *labels, const float *losses)
{
    uint64_t spent = 0;

    for (int row = 0; row < BLOCK_ROWS; row += FLOAT_LANES) {
        Floats loss = {0};

        for (int lane = 0; lane < FLOAT_LANES; lane++)
            loss[lane] = losses[labels[row + lane]];

        Floats margin = (floats_load(margins + row) - loss) * ROUND_DOWN;

        floats_store(margins + row, margin);
        spent |= (uint64_t)ints_bits(margin <= 0) << row;
    }
    return spent;
}

const FilterKernels SIMD_NAME(filter_kernels) = {label, label_with_bounds, copy_labels, margins,
                                                 shrink_margins};
