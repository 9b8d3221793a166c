#include "passes/pass.h"

#include "engine/centroids/assign.h"
#include "engine/data/hash.h"
#include "engine/runtime/random.h"
#include "features/mistakes.h"

#define FIRST_BATCH 16
#define LARGEST_BATCH 4096
#define BATCH_BYTES (16 << 20)

/* Keeps a key above 0, however far the row. */
#define MOST_REMOTENESS 1e100

#define DIGEST_TOLERANCE 1e-9
#define SETTLED_SHARE 1e-12

Pass *pass_create(Host *host, const Model *model, const PassRequest *request)
{
    Pass *pass = palloc0(sizeof(Pass));
    const Space *space = &pass->model.features.space;
    int pinned = 0;

    pass->host = host;
    pass->context = CurrentMemoryContext;
    pass->model = *model;
    pass->request = *request;
    pass->vocabulary =
        vocabulary_create(space->categories, &model->features, request->kind == PASS_SURVEY);
    pass->digest.sums = palloc0(sizeof(double) * 2 * space->numbers);
    pass->whole_weights = true;
    pass->batch.space = space;
    pass->is_stretched = is_stretched(space);
    if (request->kind == PASS_STEP) {
        pass->tally = tally_create(host, space, model->tally.k);
        return pass;
    }
    pass->sample =
        reservoir_create(host, space_columns(space), request->capacity, request->threshold);
    if (request->kind == PASS_SURVEY) {
        pass->column_stats = palloc0(space->numbers * sizeof(ColumnStats));
        pass->votes = host_alloc_zero(host, request->buckets, sizeof(Vote));
        return pass;
    }
    for (int i = 0; i < request->buckets; i++)
        pinned += request->pinned[i] != 0;
    pass->pinned = reservoir_create(host, space_columns(space), pinned, INFINITY);
    return pass;
}

/* Codes differ from pass to pass, so it is of the labels. */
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

static uint64 hash_row(const Pass *pass, int index)
{
    const double *row = pass->batch.rows[index];
    bool has_missing;
    uint64 hash =
        hash_values(row, pass->batch.space->numbers, &has_missing) + hash_levels(pass, row);

    return scramble(hash_one_more(hash, MAX_FEATURES, pass->batch.weights[index]) ^
                    pass->request.seed);
}

/* Digest the waiting rows, and keep those that have a position. */
static void sift_batch(Pass *pass)
{
    Points *batch = &pass->batch;
    const Space *space = batch->space;
    const int numbers = space->numbers;
    double *restrict sums = palloc0(sizeof(double) * 2 * numbers);
    int64 kept = 0;

    batch->has_missing = false;
    for (int64 i = 0; i < batch->count; i++) {
        const double *restrict row = pass->batch_values + i * space_columns(space);
        double weight = batch->weights[i];
        bool has_missing = false;

        for (int j = 0; j < numbers; j++) {
            double term = isnan(row[j]) ? 0 : weight * row[j];

            has_missing |= isnan(row[j]);
            sums[j] += term;
            sums[numbers + j] += fabs(term);
        }
        for (int j = numbers; j < space_columns(space); j++)
            has_missing |= isnan(row[j]);
        pass->digest.levels += hash_levels(pass, row);
        if ((has_missing || space->metric == METRIC_COSINE) && !space_can_place(space, row))
            continue;
        batch->has_missing |= has_missing;
        batch->rows[kept] = row;
        batch->weights[kept++] = weight;
    }
    for (int j = 0; j < 2 * numbers; j++)
        pass->digest.sums[j] += sums[j];
    pass->digest.rows += batch->count;
    batch->count = kept;
    pfree(sums);
}

/* The kernels are quicker without weights. */
static Points waiting_points(const Pass *pass)
{
    Points points = pass->batch;

    for (int64 i = 0; i < points.count; i++) {
        if (points.weights[i] != 1)
            return points;
    }
    points.weights = NULL;
    return points;
}

static void survey_batch(Pass *pass)
{
    const Points points = waiting_points(pass);
    Space unnormalised = *points.space;

    unnormalised.metric = METRIC_EUCLIDEAN;

    ColumnStats *column_stats = measure_column_stats(pass->host, &points, &unnormalised);

    for (int j = 0; j < unnormalised.numbers; j++)
        column_stats_merge(&pass->column_stats[j], &column_stats[j]);
    host_free(pass->host, column_stats);
    for (int i = 0; i < points.count && pass->request.buckets > 0; i++) {
        double weight = pass->batch.weights[i];
        uint64 hash = hash_row(pass, i);

        pass->whole_weights &= weight == 1 || weight == floor(weight);
        vote_merge(&pass->votes[bucket_of_hash(hash, pass->request.buckets)], (Vote){hash, 1, 1});
        reservoir_offer(&pass->sample, (Draw){hash, weight, weight, 1}, points.rows[i]);
    }
}

/* A row's chance grows with its distance, so that a few far rows are all drawn. */
static void sample_batch(Pass *pass, const Assigner *assigner)
{
    const PassRequest *request = &pass->request;
    double *squares = host_alloc(pass->host, pass->batch.count, sizeof(double));

    measure_costs(pass->host, assigner, squares);
    for (int i = 0; i < pass->batch.count; i++) {
        double weight = pass->batch.weights[i];
        double remoteness = squares[i] / request->typical_square;
        Draw draw = {hash_row(pass, i),
                     weight * (1 + (remoteness < MOST_REMOTENESS ? remoteness : MOST_REMOTENESS)),
                     weight, 1};

        reservoir_offer(&pass->sample, draw, pass->batch.rows[i]);
        if (pass->pinned.capacity > 0 &&
            request->pinned[bucket_of_hash(draw.hash, request->buckets)] == draw.hash)
            reservoir_offer(&pass->pinned, draw, pass->batch.rows[i]);
    }
    host_free(pass->host, squares);
}

static void assign_batch(Pass *pass)
{
    Host *host = pass->host;
    const Points points = waiting_points(pass);
    const int k = pass->model.tally.k;
    PointView view = view_of_points(host, &points);
    Assigner assigner = assigner_create(host, &view, k);

    assign(host, &assigner, k, pass->model.centres, NULL);
    if (pass->request.kind == PASS_SAMPLE)
        sample_batch(pass, &assigner);
    else
        tally_add(host, &pass->tally, &view, assigner.centres, assigner.labels);
    assigner_free(host, &assigner);
    view_free(host, &view);
}

void pass_flush(Pass *pass)
{
    sift_batch(pass);
    if (pass->batch.count > 0 && pass->request.kind == PASS_SURVEY)
        survey_batch(pass);
    else if (pass->batch.count > 0)
        assign_batch(pass);
    host_join_threads(pass->host);
    pass->batch.count = 0;
}

/* Many small groups stay small, and a large one soon has batches that suit the kernels. */
static void grow_batch(Pass *pass)
{
    Host *host = pass->host;
    const Space *space = pass->batch.space;
    const size_t row_bytes = space_columns(space) * sizeof(double);
    int capacity = Max(2 * pass->batch_capacity, FIRST_BATCH);

    if (pass->batch_capacity > 0 &&
        (capacity > LARGEST_BATCH ||
         (double)capacity * (double)row_bytes +
                 assigner_memory(host, space, capacity, pass->model.tally.k) >
             (double)Min(BATCH_BYTES, host->memory_limit / 16)))
        return;

    MemoryContext previous = MemoryContextSwitchTo(pass->context);

    host_free(host, pass->batch_values);
    pass->batch_values = host_alloc(host, capacity, row_bytes + sizeof(double) + sizeof(double *));
    pass->batch.weights = pass->batch_values + (size_t)capacity * space_columns(space);
    pass->batch.rows = (const double **)(pass->batch.weights + capacity);
    pass->batch_capacity = capacity;
    MemoryContextSwitchTo(previous);
}

void pass_add(Pass *pass, const Datum *values, const bool *nulls, double weight)
{
    Points *batch = &pass->batch;

    if (unlikely(batch->count == pass->batch_capacity)) {
        pass_flush(pass);
        grow_batch(pass);
    }

    double *row = pass->batch_values + batch->count * space_columns(batch->space);

    weight = layout_read_weight(&pass->layout, values, nulls, weight);
    layout_read(&pass->layout, values, nulls, &pass->vocabulary, weight > 0, row);
    if (unlikely(pass->vocabulary.is_full))
        refuse_full_vocabulary(&pass->model.features, &pass->vocabulary);
    if (unlikely(pass->is_stretched))
        check_within_reach(batch->space, row);
    if (weight > 0)
        batch->weights[batch->count++] = weight;
}

bool digests_match(const Digest *a, const Digest *b, int numbers)
{
    for (int j = 0; j < 2 * numbers; j++) {
        if (!(fabs(a->sums[j] - b->sums[j]) <= DIGEST_TOLERANCE * a->sums[numbers + j % numbers]))
            return false;
    }
    return a->rows == b->rows && a->levels == b->levels;
}

Model model_after_step(const Model *model, const Tally *tally)
{
    const Space *space = &model->features.space;
    size_t bytes = (size_t)tally->k * space_centre_width(space) * sizeof(double);
    double *centres = memcpy(palloc(bytes), model->centres, bytes);
    Model next = *model;

    tally_move_centres(space, tally, centres);
    next.centres = centres;
    next.tally = *tally;
    return next;
}

bool model_has_settled(const Model *model)
{
    double sse = tally_totals(&model->tally).sse;

    return sse - tally_squares_about(&model->features.space, &model->tally, model->centres) <=
           SETTLED_SHARE * sse;
}
