/*
 * The three kinds of pass that k-means makes, each as the callbacks of a PassKind, and the request
 * that asks a worker or a shard for one.  A step and a sample take k * columns steps a row.
 */
#include "kmeans/pass_kinds.h"

#include "libpq/pqformat.h"

#include "engine/runtime/random.h"
#include "features/mistakes.h"
#include "input/citus.h"

#include <float.h>
#include <math.h>

/* Raise it with any change to a message, or to the hashes: shards may be upgraded one by one. */
#define MESSAGE_FORMAT 2

/* A shard first sends so many times its even share of a pilot, and a few rows more for chance. */
#define SHARD_SPARE 4
#define SHARD_EXTRA_ROWS 16

/* A row's cost counts as at most so many typical ones, so that its key stays above 0. */
#define MOST_RELATIVE_COST 1e100

/* Adding a batch to a tally costs several rows' time for each cluster that it has. */
#define BATCH_ROWS_PER_CLUSTER 16

/* A step that would gain less than this share of the SSE gains only rounding. */
#define SETTLED_SHARE 1e-12

/*
 * Label a batch, and measure its costs unless those are NULL.  Making a labeller lays out all the
 * centres, so a long pass keeps it between batches.  A short pass may be one group of many, and
 * frees it.
 */
static int32 *label_batch(KmeansPass *pass, const Points *batch, double *costs)
{
    const size_t columns = space_columns(batch->space);
    Labeller *labeller = &pass->labeller;
    int32 *labels = palloc(batch->count * sizeof(int32));

    if (labeller->capacity == 0)
        *labeller = labeller_create(pass->base.host, batch->space, pass->model.tally.k,
                                    pass->model.centres);
    for (int64 first = 0; first < batch->count; first += labeller->count) {
        labeller->count = (int)Min(labeller->capacity, batch->count - first);
        for (int i = 0; i < labeller->count; i++)
            memcpy(labeller->rows + i * columns, batch->rows[first + i], columns * sizeof(double));
        labeller_label(pass->base.host, labeller);
        pass->may_tie |= labeller->may_tie;
        for (int i = 0; i < labeller->count; i++) {
            const double *position = labeller->positions + i * columns;

            if ((labels[first + i] = labeller->labels[i]) == OUT_OF_REACH)
                refuse_out_of_reach();
            if (costs != NULL)
                centres_own_distances(labeller->centres, &position, &labeller->labels[i], 1,
                                      &costs[first + i]);
        }
    }
    return labels;
}

static Draw draw_of(const KmeansPass *pass, const Points *batch, int64 index)
{
    const double weight = points_weight(batch, index);

    return (Draw){
        scramble(pass_hash_row(&pass->base, batch->rows[index], weight) ^ pass->request.seed),
        weight, weight, 1};
}

static void offer(const KmeansPass *pass, Reservoir *reservoir, Draw draw, const double *row)
{
    if (pass->request.is_float32 && reservoir_key(&draw) < reservoir->threshold) {
        row_narrow(row, pass->model.features.space.numbers, (float *)pass->narrowed);
        row = pass->narrowed;
    }
    reservoir_offer(reservoir, draw, row);
}

static void add_step(Pass *base, const Points *batch, bool is_steady)
{
    KmeansPass *pass = (KmeansPass *)base;
    int32 *labels = label_batch(pass, batch, NULL);
    PointView view = view_of_points(base->host, batch);

    tally_add(base->host, &pass->tally, &view, pass->labeller.centres, labels);
    host_join_threads(base->host);
    view_free(base->host, &view);
    pfree(labels);
    if (!is_steady)
        labeller_free(base->host, &pass->labeller);
}

/* A tally is one block of doubles. */
static void write_step(const Pass *base, StringInfo out)
{
    const Tally *tally = &((const KmeansPass *)base)->tally;

    message_write_doubles(out, tally->totals, tally_bytes(&base->features->space, tally->k));
}

static void absorb_step(Pass *base, StringInfo in)
{
    KmeansPass *pass = (KmeansPass *)base;
    const Space *space = &base->features->space;
    Model other = pass->model;

    other.tally = tally_create(base->host, space, pass->tally.k);
    message_read_doubles(in, other.tally.totals, tally_bytes(space, pass->tally.k));
    model_check_range(&other);
    tally_merge(space, &pass->tally, &other.tally);
    tally_free(base->host, &other.tally);
}

static void add_survey(Pass *base, const Points *batch, bool is_steady)
{
    KmeansPass *pass = (KmeansPass *)base;
    Space unnormalised = *batch->space;

    unnormalised.metric = METRIC_EUCLIDEAN;

    ColumnStats *column_stats = measure_column_stats(base->host, batch, &unnormalised);

    for (int j = 0; j < unnormalised.numbers; j++)
        column_stats_merge(&pass->column_stats[j], &column_stats[j]);
    host_free(base->host, column_stats);
    for (int i = 0; i < batch->count && pass->request.buckets > 0; i++) {
        const Draw draw = draw_of(pass, batch, i);

        pass->whole_weights &= draw.weight == 1 || draw.weight == floor(draw.weight);
        vote_merge(&pass->votes[bucket_of_hash(draw.hash, pass->request.buckets)],
                   (Vote){draw.hash, 1, 1});
        offer(pass, &pass->sample, draw, batch->rows[i]);
    }
}

static void write_survey(const Pass *base, StringInfo out)
{
    const KmeansPass *pass = (const KmeansPass *)base;

    pq_sendint64(out, pass->whole_weights);
    for (int j = 0; j < pass->model.features.space.numbers; j++) {
        message_write_doubles(out, &pass->column_stats[j], offsetof(ColumnStats, has_between));
        pq_sendint64(out, pass->column_stats[j].has_between);
    }
    for (int i = 0; i < pass->request.buckets; i++) {
        message_write_count(out, pass->votes[i].total);
        message_write_count(out, pass->votes[i].lead);
        if (pass->votes[i].lead > 0)
            pq_sendint64(out, pass->votes[i].leader);
    }
    message_write_reservoir(out, &pass->sample);
}

static void absorb_survey(Pass *base, StringInfo in)
{
    KmeansPass *pass = (KmeansPass *)base;

    pass->whole_weights &= message_read_integer(in, 0, 1) == 1;
    for (int j = 0; j < pass->model.features.space.numbers; j++) {
        ColumnStats stats;

        message_read_doubles(in, &stats, offsetof(ColumnStats, has_between));
        stats.has_between = message_read_integer(in, 0, 1);
        message_expect(stats.rows >= 0 && stats.rows <= MOST_COUNT && isfinite(stats.lowest) &&
                       isfinite(stats.highest));
        column_stats_merge(&pass->column_stats[j], &stats);
    }
    for (int i = 0; i < pass->request.buckets; i++) {
        Vote vote = {.total = message_read_count(in)};

        vote.lead = message_read_count(in);
        vote.leader = vote.lead > 0 ? message_read_bits(in) : 0;
        vote_merge(&pass->votes[i], vote);
    }
    pass->lowest_sent_threshold =
        fmin(pass->lowest_sent_threshold, message_absorb_reservoir(base, in, &pass->sample));
}

/* A row's chance grows with its distance, so that a few far rows are all drawn. */
static void add_sample(Pass *base, const Points *batch, bool is_steady)
{
    KmeansPass *pass = (KmeansPass *)base;
    const PassRequest *request = &pass->request;
    double *costs = palloc(batch->count * sizeof(double));

    pfree(label_batch(pass, batch, costs));
    for (int i = 0; i < batch->count; i++) {
        Draw draw = draw_of(pass, batch, i);
        const double relative_cost = costs[i] / request->typical_cost;

        draw.importance *= 1 + Min(relative_cost, MOST_RELATIVE_COST);
        offer(pass, &pass->sample, draw, batch->rows[i]);
        if (pass->leaders.capacity > 0 &&
            request->leaders[bucket_of_hash(draw.hash, request->buckets)] == draw.hash)
            offer(pass, &pass->leaders, draw, batch->rows[i]);
    }
    pfree(costs);
    if (!is_steady)
        labeller_free(base->host, &pass->labeller);
}

static void write_sample(const Pass *base, StringInfo out)
{
    message_write_reservoir(out, &((const KmeansPass *)base)->leaders);
    message_write_reservoir(out, &((const KmeansPass *)base)->sample);
}

static void absorb_sample(Pass *base, StringInfo in)
{
    message_absorb_reservoir(base, in, &((KmeansPass *)base)->leaders);
    message_absorb_reservoir(base, in, &((KmeansPass *)base)->sample);
}

static const PassKind kinds[] = {
    [PASS_STEP] = {false, false, add_step, write_step, absorb_step},
    [PASS_SURVEY] = {true, true, add_survey, write_survey, absorb_survey},
    [PASS_SAMPLE] = {false, true, add_sample, write_sample, absorb_sample},
};

KmeansPass *kmeans_pass_create(Host *host, const Model *model, const PassRequest *request)
{
    const Space *space = &model->features.space;
    KmeansPass *pass = palloc(sizeof(KmeansPass));
    int leaders = 0;

    *pass = (KmeansPass){.model = *model,
                         .request = *request,
                         .may_tie = !request->runs_here,
                         .whole_weights = true,
                         .lowest_sent_threshold = INFINITY};
    pass->base = pass_create(&kinds[request->kind], host, &pass->model.features);
    if (request->kind == PASS_STEP) {
        pass->tally = request->runs_here ? model->tally : tally_create(host, space, model->tally.k);
        if (request->runs_here)
            tally_clear(host, space, &pass->tally);
        pass->base.most_batch_rows =
            Max(pass->base.most_batch_rows, BATCH_ROWS_PER_CLUSTER * model->tally.k);
        return pass;
    }

    const int stride = row_stride(space_columns(space), request->is_float32);

    pass->narrowed = request->is_float32 ? palloc0(stride * sizeof(double)) : NULL;
    pass->sample = reservoir_create(host, stride, request->capacity, request->threshold);
    if (request->kind == PASS_SURVEY) {
        pass->column_stats = palloc0(space->numbers * sizeof(ColumnStats));
        pass->votes = host_alloc_zero(host, request->buckets, sizeof(Vote));
        return pass;
    }
    for (int i = 0; i < request->buckets; i++)
        leaders += request->leaders[i] != 0;
    pass->leaders = reservoir_create(host, stride, leaders, INFINITY);
    return pass;
}

/* The aggregates draw samples of sent_capacity, which merge into one of the request's. */
static KmeansPass **run_scan(PassQuery *query, Host *host, const Model *models, int count,
                             PassRequest request, int sent_capacity)
{
    KmeansPass **passes = palloc(count * sizeof(KmeansPass *));
    PassCall *calls = palloc(count * sizeof(PassCall));
    StringInfoData message;

    request.has_weight = query->layout.weight.attribute >= 0;
    for (int i = 0; i < count; i++) {
        passes[i] = kmeans_pass_create(host, &models[i], &request);
        calls[i] = (PassCall){&passes[i]->base,
                              request.runs_here ? 0 : PointerGetDatum(model_store(&models[i]))};
    }
    if (request.runs_here) {
        const int threads = host->threads; /* a labeller may lower them */

        pass_query_run_here(query, calls, count);
        for (int i = 0; i < count; i++)
            labeller_free(host, &passes[i]->labeller);
        host->threads = threads;
        return passes;
    }
    request.capacity = sent_capacity;
    pq_begintypsend(&message);
    pass_request_write(&request, &message);
    pass_query_run(query, pq_endtypsend(&message), calls, count);
    return passes;
}

/*
 * Each of many shards would send a whole pilot, most of which the merge drops.  So they first send
 * a part.  The pilot is the same unless one of them held back a row below the merged threshold, as
 * where it has most of the rows; then they are asked again.
 */
KmeansPass **kmeans_pass_run(PassQuery *query, Host *host, const Model *models, int count,
                             PassRequest request)
{
    const int shards = OidIsValid(query->citus_table) ? citus_shard_count(query->citus_table) : 1;

    if (request.kind == PASS_SURVEY && request.capacity > 0 && shards > SHARD_SPARE) {
        const int part = request.capacity * SHARD_SPARE / shards + SHARD_EXTRA_ROWS;
        KmeansPass **passes =
            run_scan(query, host, models, count, request, Min(part, request.capacity));
        KmeansPass *survey = passes[0];

        Assert(count == 1);
        if (survey->sample.threshold < survey->lowest_sent_threshold ||
            isinf(survey->sample.threshold))
            return passes;
        reservoir_free(host, &survey->sample);
        host_free(host, survey->votes);
    }
    return run_scan(query, host, models, count, request, request.capacity);
}

void pass_request_write(const PassRequest *request, StringInfo out)
{
    pq_sendint64(out, MESSAGE_FORMAT);
    pq_sendint64(out, request->kind);
    pq_sendint64(out, request->has_weight);
    pq_sendint64(out, request->seed);
    pq_sendint64(out, request->capacity);
    pq_sendfloat8(out, request->threshold);
    pq_sendfloat8(out, request->typical_cost);
    pq_sendint64(out, request->buckets);
    for (int i = 0; request->kind == PASS_SAMPLE && i < request->buckets; i++) {
        if (request->leaders[i] != 0)
            pq_sendint64(out, request->leaders[i]);
    }
    pq_sendint64(out, 0);
}

PassRequest pass_request_read(StringInfo in, const Space *space)
{
    PassRequest request = {0};

    message_read_integer(in, MESSAGE_FORMAT, MESSAGE_FORMAT);
    request.kind = message_read_integer(in, PASS_STEP, PASS_SAMPLE);
    request.has_weight = message_read_integer(in, 0, 1);
    request.seed = message_read_bits(in);
    request.capacity = (int)message_read_integer(
        in, 0, (int64)(MAX_SAMPLE_BYTES / reservoir_row_bytes(space_columns(space))));
    request.threshold = message_read_double(in, 0, INFINITY);
    request.typical_cost = message_read_double(in, 0, DBL_MAX);
    request.buckets = (int)message_read_integer(in, 0, MAX_VOTE_BUCKETS);

    uint64 *leaders = palloc0((request.buckets + 1) * sizeof(uint64));

    for (uint64 hash; (hash = message_read_bits(in)) != 0;)
        leaders[bucket_of_hash(hash, request.buckets)] = hash;
    request.leaders = leaders;
    return request;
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
