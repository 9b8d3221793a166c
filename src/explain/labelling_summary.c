/* Two passes, for the means and for the squares about them, with sums that no order can change. */
#include "explain/labelling_summary.h"

#include "engine/data/reproducible_sum.h"
#include "features/mistakes.h"

/* The sample by which features are scaled.  Wide rows get a smaller one. */
#define MOST_SCALING_ROWS 10000
#define MOST_SCALING_VALUES 200000
#define FEWEST_SCALING_ROWS 200

/* One number within one label. */
typedef struct LabelNumber {
    ReproducibleSum sum;
    Extent extent;
    int64 ticks;
    double mean;
} LabelNumber;

typedef struct Tallying {
    const Labelling *labelling;
    const int *exponents;
    const Space *space; /* NULL while the values are taken as they are */
    LabelNumber *cells; /* [k][numbers] */
    double *position;
} Tallying;

FeatureSpace labelling_scaled_features(const Labelling *labelling)
{
    const int most_rows = Max(MOST_SCALING_VALUES / labelling->spool.width, FEWEST_SCALING_ROWS);
    LabelledSample sample = labelling_sample(labelling, Min(most_rows, MOST_SCALING_ROWS), 0);
    Dataset dataset = labelling->dataset;

    dataset.is_pilot = true;
    for (int i = 0; i < sample.count; i++)
        memcpy(rows_append(dataset.host, &dataset.rows, sample.weights[i]), sample.rows[i],
               labelling->columns * sizeof(double));
    labelled_sample_free(dataset.host, &sample);

    Prepared *prepared = dataset_prepare(&dataset);

    if (prepared != NULL)
        points_free(dataset.host, &prepared->points);
    rows_free(dataset.host, &dataset.rows);

    const FeatureSpace features = prepared != NULL ? prepared->features : labelling->features;

    for (RowBlock block = {0};
         is_stretched(&features.space) && row_spool_next(&labelling->spool, &block);) {
        for_each_labelled (row, labelling, block)
            check_within_reach(&features.space, row);
    }
    return features;
}

int *weight_exponents(const Labelling *labelling)
{
    int *exponents = palloc0(labelling->k * sizeof(int));

    for (int label = 0; labelling->is_weighted && label < labelling->k; label++)
        exponents[label] = 60 - ilogb(labelling->weights[label]);
    return exponents;
}

static pg_attribute_always_inline void add_up(const Tallying *tallying, bool are_squares)
{
    const Labelling *labelling = tallying->labelling;
    const int numbers = labelling->features.space.numbers;

    for (RowBlock block = {0}; row_spool_next(&labelling->spool, &block);) {
        for_each_labelled (row, labelling, block) {
            if (row_label(labelling, row) == labelling->k)
                continue;

            LabelNumber *cell = tallying->cells + (size_t)row_label(labelling, row) * numbers;
            const int64 ticks = row_ticks(labelling, tallying->exponents, row);
            const double *values = row;

            if (tallying->space != NULL) {
                space_place(tallying->space, &values, 1, tallying->position);
                values = tallying->position;
            }
            for (int j = 0; j < numbers; j++, cell++) {
                const double value = values[j];

                if (isnan(value))
                    continue;
                if (are_squares) {
                    sum_add(&cell->sum,
                            (double)ticks * (value - cell->mean) * (value - cell->mean));
                    continue;
                }
                sum_add(&cell->sum, (double)ticks * value);
                cell->ticks += ticks;
                cell->extent.low = Min(cell->extent.low, value);
                cell->extent.high = Max(cell->extent.high, value);
            }
        }
    }
}

/* Leaves each cell with its mean, and the sum of squares about that. */
static void measure(const Tallying *tallying, size_t count)
{
    for (LabelNumber *cell = tallying->cells; cell < tallying->cells + count; cell++)
        *cell = (LabelNumber){.extent = {INFINITY, -INFINITY}};
    add_up(tallying, false);
    for (LabelNumber *cell = tallying->cells; cell < tallying->cells + count; cell++) {
        host_check_at(tallying->labelling->host, cell - tallying->cells, SUM_BINS);

        /* Rounding must not move the mean of equal values. */
        if (cell->ticks > 0)
            cell->mean = fmin(fmax(sum_total(&cell->sum) / (double)cell->ticks, cell->extent.low),
                              cell->extent.high);
        cell->sum = (ReproducibleSum){0};
    }
    add_up(tallying, true);
}

/* Fill in the moments of the positions, and those of the values too if they are their own. */
static void store_moments(const Tallying *tallying, Tally *tally)
{
    const int numbers = tallying->labelling->features.space.numbers;

    for (size_t i = 0; i < (size_t)tally->k * numbers; i++) {
        const LabelNumber *cell = &tallying->cells[i];
        const int exponent = -tallying->exponents[i / numbers];
        Moments *moments = &tally->moments[i];

        host_check_at(tallying->labelling->host, (int64)i, SUM_BINS);
        moments->weight = ldexp((double)cell->ticks, exponent);
        moments->position_mean = cell->mean;
        moments->position_squares = ldexp(sum_total(&cell->sum), exponent);
        if (tallying->space == NULL) {
            moments->mean = moments->position_mean;
            moments->squares = moments->position_squares;
        }
    }
}

static void count_levels(const Labelling *labelling, const int *exponents, Tally *tally)
{
    const Space *space = &labelling->features.space;
    const size_t levels = space_levels(space);
    int64 *ticks = host_alloc_zero(labelling->host, tally->k * levels, sizeof(int64));

    for (RowBlock block = {0}; levels > 0 && row_spool_next(&labelling->spool, &block);) {
        for_each_labelled (row, labelling, block) {
            const int label = row_label(labelling, row);
            const int64 own = label < tally->k ? row_ticks(labelling, exponents, row) : 0;

            for (int j = 0; j < space->categories && own > 0; j++) {
                if (!isnan(row[space->numbers + j]))
                    ticks[label * levels + space->level_start[j] + (int)row[space->numbers + j]] +=
                        own;
            }
        }
    }
    for (size_t i = 0; i < tally->k * levels; i++) {
        host_check_at(labelling->host, (int64)i, 1);
        tally->level_weights[i] = ldexp((double)ticks[i], -exponents[i / levels]);
    }
    host_free(labelling->host, ticks);
}

static Extent *copy_extents(Host *host, const LabelNumber *cells, size_t count)
{
    Extent *extents = host_alloc(host, count, sizeof(Extent));

    for (size_t i = 0; i < count; i++)
        extents[i] = cells[i].extent;
    return extents;
}

Summary labelling_summary(const Labelling *labelling, const FeatureSpace *features,
                          Extent **extents)
{
    Host *host = labelling->host;
    const size_t count = (size_t)labelling->k * features->space.numbers;
    Summary summary = {*features, tally_create(host, &features->space, labelling->k)};
    Tallying tallying = {.labelling = labelling,
                         .exponents = weight_exponents(labelling),
                         .cells = host_alloc(host, count, sizeof(LabelNumber)),
                         .position = palloc(labelling->columns * sizeof(double))};

    host->stage = "summing the rows of each label";
    measure(&tallying, count);
    store_moments(&tallying, &summary.tally);
    if (extents != NULL)
        *extents = copy_extents(host, tallying.cells, count);
    if (!space_changes_nothing(&features->space)) {
        tallying.space = &features->space;
        measure(&tallying, count);
        store_moments(&tallying, &summary.tally);
    }
    host_free(host, tallying.cells);
    count_levels(labelling, tallying.exponents, &summary.tally);
    for (int label = 0; label < labelling->k; label++)
        summary.tally.totals[label] = (ClusterTotals){.rows = (double)labelling->sizes[label],
                                                      .weight = labelling->weights[label]};

    const Profile profile = profile_of(&summary);

    for (int label = 0; label < labelling->k; label++)
        summary.tally.totals[label].sse = profile_squares(&profile, label);
    return summary;
}
