/* Priority sampling of labelled rows, in two passes: one finds the rows with many copies. */
#include "explain/labelling.h"

#include "engine/data/hash.h"
#include "engine/runtime/random.h"

#define BUCKETS_PER_SAMPLED_ROW 4

/* Each label is drawn as if it had at least this part of an equal share of the weight. */
#define SMALLEST_SHARE 0.25

typedef struct CopyCounts {
    uint32 *buckets; /* the rows whose hash falls in each */
    uint64 count;
    double by_chance; /* so many different rows seldom share a bucket */
} CopyCounts;

static pg_attribute_always_inline uint64 hash_row(const Labelling *labelling, const double *row,
                                                  uint64 seed)
{
    bool has_missing;

    return scramble(hash_values(row, labelling->spool.width, &has_missing) + seed * HASH_STEP);
}

static uint32 *bucket_of(const CopyCounts *copies, uint64 hash)
{
    return &copies->buckets[(uint32)hash * copies->count >> 32];
}

static CopyCounts count_copies(const Labelling *labelling, int most_rows, uint64 seed)
{
    CopyCounts copies = {.count = (uint64)BUCKETS_PER_SAMPLED_ROW * most_rows};
    const double mean = (double)labelling->spool.count / (double)copies.count;

    copies.by_chance = mean + 3 * sqrt(mean);
    copies.buckets = host_alloc_zero(labelling->host, copies.count, sizeof(uint32));
    for (RowBlock block = {0}; row_spool_next(&labelling->spool, &block);) {
        for_each_labelled (row, labelling, block)
            ++*bucket_of(&copies, hash_row(labelling, row, seed));
    }
    return copies;
}

static double *label_importances(const Labelling *labelling)
{
    double *importances = palloc(labelling->k * sizeof(double));
    double total = 0;

    for (int label = 0; label < labelling->k; label++)
        total += labelling->weights[label];
    for (int label = 0; label < labelling->k; label++)
        importances[label] =
            fmin(fmax(1 / total, SMALLEST_SHARE / labelling->k / labelling->weights[label]), 1e250);
    return importances;
}

static Reservoir draw_rows(const Labelling *labelling, int most_rows, uint64 seed,
                           RowEmphasis emphasis)
{
    const CopyCounts copies = count_copies(labelling, most_rows, seed);
    const double *importances = label_importances(labelling);
    Reservoir reservoir =
        reservoir_create(labelling->host, labelling->spool.width, most_rows, INFINITY);

    for (RowBlock block = {0}; row_spool_next(&labelling->spool, &block);) {
        for_each_labelled (row, labelling, block) {
            if (row_label(labelling, row) == labelling->k)
                continue;

            const uint64 hash = hash_row(labelling, row, seed);
            const double weight = row_weight(labelling, row);
            const double excess = *bucket_of(&copies, hash) - copies.by_chance;
            const double importance =
                weight * importances[row_label(labelling, row)] * Max(excess, 1) *
                (emphasis.of != NULL ? emphasis.of(emphasis.context, row) : 1);
            const Draw draw = {hash, importance, weight, 1};

            /* Nearly every row ends here, with no call. */
            if (reservoir_key(&draw) < reservoir.threshold)
                reservoir_offer(&reservoir, draw, row);
        }
    }
    host_free(labelling->host, copies.buckets);
    return reservoir;
}

/* Scrambled again, since the rows that are drawn have low hashes unless they are important. */
#define ST_SORT sort_draws
#define ST_ELEMENT_TYPE DrawPointer
#define ST_COMPARE(a, b) (scramble((*(a))->hash) < scramble((*(b))->hash) ? -1 : *(a) != *(b))
#define ST_SCOPE static
#define ST_DEFINE
typedef const Draw *DrawPointer;
#include "lib/sort_template.h"

LabelledSample labelling_sample_emphasised(const Labelling *labelling, int most_rows, uint64 seed,
                                           RowEmphasis emphasis)
{
    Host *host = labelling->host;
    LabelledSample sample = {
        .reservoir =
            draw_rows(labelling, (int)Min(most_rows, labelling->spool.count), seed, emphasis)};
    const Reservoir *reservoir = &sample.reservoir;
    const Draw **draws = host_alloc(host, reservoir->count, sizeof(Draw *));

    sample.count = reservoir->count;
    sample.is_whole = isinf(reservoir->threshold);
    sample.rows = host_alloc(host, sample.count, sizeof(double *));
    sample.weights = host_alloc(host, sample.count, sizeof(double));
    for (int i = 0; i < sample.count; i++)
        draws[i] = &reservoir->draws[i];
    sort_draws(draws, sample.count);
    for (int i = 0; i < sample.count; i++) {
        const Draw *draw = draws[i];

        sample.rows[i] = reservoir->rows + (draw - reservoir->draws) * reservoir->width;
        sample.weights[i] = draw->weight * draw->copies / reservoir_chance(reservoir, draw);
        sample.has_copies |= draw->copies > 1;
    }
    host_free(host, draws);
    return sample;
}

LabelledSample labelling_sample(const Labelling *labelling, int most_rows, uint64 seed)
{
    return labelling_sample_emphasised(labelling, most_rows, seed, (RowEmphasis){0});
}

void labelled_sample_free(Host *host, LabelledSample *sample)
{
    reservoir_free(host, &sample->reservoir);
    host_free_all(host, sample->rows, sample->weights);
}

double labelled_sample_row_bytes(const Labelling *labelling)
{
    return reservoir_row_bytes(labelling->spool.width) + 3 * sizeof(double);
}
