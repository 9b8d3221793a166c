/* Reading a pass's rows into batches, so that the engine's kernels see many at once. */
#include "passes/pass.h"

#include "engine/data/hash.h"
#include "engine/runtime/random.h"
#include "features/mistakes.h"

/* A batch doubles, so that many small groups stay small.  It takes at most 1/16 of the limit. */
#define FIRST_BATCH_ROWS 16
#define MOST_BATCH_ROWS 4096
#define MOST_BATCH_BYTES (128 << 20)

/* A source that adds up floats in parallel rounds differently each time.  This allows for that. */
#define CHECKSUM_TOLERANCE 1e-9

Pass pass_create(const PassKind *kind, Host *host, const FeatureSpace *features)
{
    const Space *space = &features->space;

    return (Pass){.kind = kind,
                  .host = host,
                  .context = CurrentMemoryContext,
                  .features = features,
                  .vocabulary = vocabulary_create(space->categories, features, kind->learns_levels),
                  .checksum.sums = palloc0(sizeof(double) * 2 * space->numbers),
                  .most_batch_rows = MOST_BATCH_ROWS,
                  .batch.space = space,
                  .is_stretched = is_stretched(space)};
}

/* A level's code differs from pass to pass, so this hashes its label. */
static uint64 hash_levels(const Pass *pass, const double *row)
{
    const Space *space = pass->batch.space;
    uint64 hash = 0;

    for (int j = 0; j < space->categories; j++) {
        double code = row[space->numbers + j];

        hash = scramble(hash + 1 +
                        (isnan(code) ? 0 : pass->vocabulary.categories[j].levels[(int)code].hash));
    }
    return hash;
}

uint64 pass_hash_row(const Pass *pass, const double *row, double weight)
{
    bool has_missing;
    const uint64 hash = hash_values(row, pass->batch.space->numbers, &has_missing);

    return hash_one_more(hash + hash_levels(pass, row), MAX_FEATURES, weight);
}

/* Add the waiting rows to the checksum, and return those that have a position. */
static Points take_batch(Pass *pass)
{
    const Space *space = pass->batch.space;
    const int numbers = space->numbers;
    double *restrict sums = palloc0(sizeof(double) * 2 * numbers); /* apart, for less rounding */
    double *weights = pass->batch.weights;
    Points points = {.space = space, .rows = pass->batch.rows};

    for (int64 i = 0; i < pass->batch.count; i++) {
        const double *restrict row = pass->batch_values + i * space_columns(space);
        const double weight = weights[i];
        bool has_missing = SIMD_PICK(space_kernels)->add_to_sums(row, weight, numbers, sums);

        for (int j = numbers; j < space_columns(space); j++)
            has_missing |= isnan(row[j]);
        pass->checksum.levels += hash_levels(pass, row);
        if ((has_missing || space->metric == METRIC_COSINE) && !space_can_place(space, row))
            continue;
        points.has_missing |= has_missing;
        points.weights = weight != 1 ? weights : points.weights;
        points.rows[points.count] = row;
        weights[points.count++] = weight;
    }
    for (int j = 0; j < 2 * numbers; j++)
        pass->checksum.sums[j] += sums[j];
    pass->checksum.rows += pass->batch.count;
    pass->batch.count = 0;
    pfree(sums);
    return points;
}

static void hand_over(Pass *pass, bool is_steady)
{
    const Points points = take_batch(pass);

    if (points.count > 0)
        pass->kind->add(pass, &points, is_steady);
    host_join_threads(pass->host);
}

void pass_flush(Pass *pass)
{
    hand_over(pass, false);
}

void pass_end(Pass *pass)
{
    pass_flush(pass);
    host_free(pass->host, pass->batch_values);
    pass->batch_values = NULL;
    pass->batch_capacity = 0;
}

double pass_batch_memory(const Host *host)
{
    return fmin(MOST_BATCH_BYTES, (double)host->memory_limit / 16);
}

static void start_next_batch(Pass *pass)
{
    Host *host = pass->host;
    const size_t columns = space_columns(pass->batch.space);
    const size_t row_bytes = (columns + 1) * sizeof(double) + sizeof(double *);
    const int capacity = Max(2 * pass->batch_capacity, FIRST_BATCH_ROWS);
    const bool grows =
        pass->batch_capacity == 0 || (capacity <= pass->most_batch_rows &&
                                      host_has_memory(host, (double)(capacity * row_bytes)) &&
                                      (double)(capacity * row_bytes) <= pass_batch_memory(host));
    MemoryContext previous = MemoryContextSwitchTo(pass->context);

    hand_over(pass, !grows);
    if (grows) {
        host_free(host, pass->batch_values);
        pass->batch_values = host_alloc(host, capacity, row_bytes);
        pass->batch.weights = pass->batch_values + capacity * columns;
        pass->batch.rows = (const double **)(pass->batch.weights + capacity);
        pass->batch_capacity = capacity;
    }
    MemoryContextSwitchTo(previous);
}

void pass_add(Pass *pass, const Datum *values, const bool *nulls, double weight)
{
    Points *batch = &pass->batch;

    if (unlikely(batch->count == pass->batch_capacity))
        start_next_batch(pass);

    double *row = pass->batch_values + batch->count * space_columns(batch->space);

    weight = layout_read_weight(&pass->layout, values, nulls, weight);
    layout_read(&pass->layout, values, nulls, &pass->vocabulary, weight > 0, row);
    if (unlikely(pass->vocabulary.is_full))
        refuse_full_vocabulary(pass->features, &pass->vocabulary);
    if (unlikely(pass->is_stretched))
        check_within_reach(batch->space, row);
    if (weight > 0)
        batch->weights[batch->count++] = weight;
}

bool checksums_match(const Checksum *a, const Checksum *b, int numbers)
{
    for (int j = 0; j < 2 * numbers; j++) {
        if (!(fabs(a->sums[j] - b->sums[j]) <= CHECKSUM_TOLERANCE * a->sums[numbers + j % numbers]))
            return false;
    }
    return a->rows == b->rows && a->levels == b->levels;
}
