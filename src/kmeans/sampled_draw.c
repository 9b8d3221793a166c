/*
 * Drawing the sample, in a way that does not depend on the order of the rows.
 *
 * A survey measures every number, learns the levels and draws a small pilot.  A second pass draws
 * the sample: it favours rows far from a rough fit of the pilot, so that a few big spenders are not
 * lost, and counts the rows with very many copies exactly.  Logged numbers, and those with strays,
 * need a third pass for their standard deviations.
 */
#include "kmeans/sampled.h"

#include "miscadmin.h"

#include "engine/runtime/random.h"
#include "features/place_layout.h"
#include "pg/backend.h"

#include <float.h>
#include <math.h>

/* The survey's pilot has about as many rows as that of a fit in memory. */
#define PILOT_ROWS 2500
#define PILOT_ROWS_PER_CLUSTER 24
/* Centres from m rows a cluster leave the SSE about 1 / m too high, so few passes need follow. */
#define SAMPLE_ROWS_PER_CLUSTER 1500
/* A larger source gives one row in so many. */
#define SOURCE_ROWS_PER_SAMPLED 100
/*
 * If no larger sample than this fits in memory, the fit is refused: among 50 to 100 groups of very
 * unequal sizes, a sample of under 10 rows a cluster missed some, at many times the SSE.
 */
#define GOOD_ROWS 1000
#define GOOD_ROWS_PER_CLUSTER 50
/* Thousands of clusters of wide rows make do with what so much memory holds, down to a floor. */
#define GOOD_MEMORY (256.0 * 1024 * 1024)
#define FEWEST_ROWS 64
#define FEWEST_ROWS_PER_CLUSTER 4

/* The aggregate's state, its message and our own each hold the sample, twice over in parallel. */
#define SAMPLE_COPIES 7
/*
 * Aggregates can then carry few long rows.  Below so many a cluster, a local source is sampled by
 * this process, which holds two copies, and beside one a pass's model at so many bytes a cell.
 */
#define LONG_ROW_COLUMNS 64
#define THIN_ROWS_PER_CLUSTER 300
#define PASS_BYTES_PER_CELL 100
/* The sample's size is only expected, so its reservoir has room for so many times as much. */
#define SPARE_CAPACITY 1.5
/* Sizes of sample are tried this far apart. */
#define SIZE_STEP 1.05

typedef struct Sampler {
    Sampled *sampled;
    Dataset empty; /* has no rows, but knows every vector's length */
    Model outline; /* what a survey reads the rows by */
    int k;
    int rows_per_cluster; /* at the least */
    FitMemory memory;
    int most_rows;
    bool runs_here; /* see pass_query_run_here */
    KmeansPass *survey;
    Census census;
} Sampler;

typedef struct VectorProbe {
    Dataset *dataset;
    int field;
} VectorProbe;

static void size_by_first_value(void *context, const Datum *values, const bool *nulls)
{
    const VectorProbe *probe = context;
    int length;

    vector_open(probe->dataset->layout.fields[probe->field].type, values[0], &length);
    dataset_size_vector(probe->dataset, probe->field, length);
}

/* Passes over separate rows must agree on the layout from the start. */
static void size_vectors(Dataset *dataset, const Source *source)
{
    for (int i = 0; i < dataset->layout.field_count; i++) {
        int column = dataset->layout.fields[i].attribute + 1;

        if (dataset->layout.fields[i].length == 0)
            source_scan(
                (Selection){.query = psprintf("SELECT c%d FROM %s WHERE c%d IS NOT NULL LIMIT 1",
                                              column, source->from, column),
                            .count = 1,
                            .snapshot = source->snapshot},
                size_by_first_value, &(VectorProbe){dataset, i});
    }
}

static Model model_of_features(Host *host, const FeatureSpace *features)
{
    return (Model){.features = *features,
                   .centres = palloc0(space_centre_width(&features->space) * sizeof(double)),
                   .tally = tally_create(host, &features->space, 1)};
}

static bool is_float32(const Sampler *sampler)
{
    return sampler->runs_here && sampler->empty.rows.is_float32;
}

static double sample_memory_need(const Sampler *sampler, const Space *space, double rows)
{
    const double bytes =
        rows * reservoir_row_bytes(row_stride(space_columns(space), is_float32(sampler)));
    Host alone = *sampler->sampled->host;

    alone.threads = 1;

    const double fit = SIZE_STEP * sampler->memory(&alone, sampler->sampled->options, space,
                                                   (int64)rows, sampler->k);
    const double pass = PASS_BYTES_PER_CELL * (double)sampler->k * space_centre_width(space);

    if (!sampler->runs_here)
        return fmax(SAMPLE_COPIES * bytes, 2 * bytes + fit);
    return SIZE_STEP * bytes + fmax(bytes, fmax(fit, pass)) + pass_batch_memory(&alone) +
           points_memory((int64)rows, true);
}

/* A sample may come out smaller, and fewer rows can need more memory, so every size must fit. */
static double grow_to_limit(const Sampler *sampler, const Space *space, double rows, double most)
{
    while (rows < most && sample_memory_need(sampler, space, rows * SIZE_STEP) <=
                              (double)sampler->sampled->host->memory_limit)
        rows *= SIZE_STEP;
    return fmin(rows, most);
}

/* Choose where to sample, and the most rows.  It is an error if those are too few for k clusters.
 */
static void plan_sample(Sampler *sampler, const Space *space)
{
    Host *host = sampler->sampled->host;
    const double row_bytes = reservoir_row_bytes(space_columns(space));
    const double good = fmin(fmax(GOOD_ROWS, GOOD_ROWS_PER_CLUSTER * (double)sampler->k),
                             floor(GOOD_MEMORY / (SAMPLE_COPIES * row_bytes)));
    const double fewest = Max(sampler->rows_per_cluster * (double)sampler->k, FEWEST_ROWS);

    sampler->runs_here = false;

    double rows = grow_to_limit(sampler, space, fewest, (double)MAX_SAMPLE_BYTES / row_bytes);

    if (sampler->sampled->query.is_local && space_columns(space) >= LONG_ROW_COLUMNS &&
        rows < THIN_ROWS_PER_CLUSTER * (double)sampler->k) {
        sampler->runs_here = true;
        rows = grow_to_limit(sampler, space, fewest,
                             SPARE_CAPACITY * SAMPLE_ROWS_PER_CLUSTER * sampler->k);
    }
    host_require_memory(host, fmax(sample_memory_need(sampler, space, fewest),
                                   sample_memory_need(sampler, space, good)) -
                                  (double)host->memory_used);
    sampler->most_rows = (int)rows;
}

static ColumnStats *measure_all_rows(void *context, const Space *space)
{
    Sampler *sampler = context;
    Host *host = sampler->sampled->host;
    Model model = sampler->outline;

    model.features.space.log_unit = space->log_unit;
    model.features.space.scale = space->scale;
    model.features.space.low = space->low;
    model.features.space.high = space->high;

    const KmeansPass *pass = *kmeans_pass_run(&sampler->sampled->query, host, &model, 1,
                                              (PassRequest){.kind = PASS_SURVEY});

    return memcpy(host_alloc(host, space->numbers, sizeof(ColumnStats)), pass->column_stats,
                  space->numbers * sizeof(ColumnStats));
}

static void run_survey(Sampler *sampler)
{
    Sampled *sampled = sampler->sampled;
    PassRequest request = {
        .kind = PASS_SURVEY,
        .runs_here = sampler->runs_here,
        .is_float32 = is_float32(sampler),
        .seed = scramble(sampled->options->common.seed),
        .capacity = Min(Max(PILOT_ROWS, PILOT_ROWS_PER_CLUSTER * sampler->k), sampler->most_rows),
        .threshold = INFINITY,
    };

    request.buckets = Min(MAX_VOTE_BUCKETS, sampler->most_rows / 2);
    sampled->host->stage = "surveying the rows";
    sampler->survey =
        *kmeans_pass_run(&sampled->query, sampled->host, &sampler->outline, 1, request);
    sampler->census = (Census){.rows = sampler->survey->base.checksum.rows,
                               .whole_weights = sampler->survey->whole_weights,
                               .column_stats = sampler->survey->column_stats,
                               .context = sampler};
}

static void add_draw(Dataset *dataset, const KmeansPass *pass, const Reservoir *reservoir,
                     int index)
{
    const Draw *draw = &reservoir->draws[index];
    double weight = draw->copies * (draw->weight / reservoir_chance(reservoir, draw));

    CHECK_FOR_INTERRUPTS();
    dataset->has_copies |= draw->copies > 1;
    dataset_add_read(dataset,
                     row_doubles(reservoir->rows + (size_t)index * reservoir->width,
                                 pass->request.is_float32, dataset->rows.width, dataset->widened),
                     fmin(weight, 1e12 * MAX_WEIGHT));
}

/*
 * Whether a bucket's leader has so many copies that it would lead in any order of the rows.  Only
 * then may the sample use its exact count, or else the order would change the sample.
 */
static bool is_dominant(const Sampler *sampler, const Draw *leader)
{
    const KmeansPass *survey = sampler->survey;

    return leader != NULL &&
           vote_is_won_by(&survey->votes[bucket_of_hash(leader->hash, survey->request.buckets)],
                          leader->copies);
}

/* Weighted points from a pass's draws.  It frees the pass's reservoirs. */
static Prepared *prepare_sample(Sampler *sampler, KmeansPass *pass, bool is_pilot, Dataset *dataset)
{
    *dataset = sampler->empty;
    dataset->vocabulary = pass->base.vocabulary;
    dataset->census = &sampler->census;
    dataset->is_pilot = is_pilot;
    sampler->census.measure = is_pilot ? NULL : measure_all_rows;
    for (int i = 0; i < pass->leaders.count; i++) {
        if (is_dominant(sampler, &pass->leaders.draws[i]))
            add_draw(dataset, pass, &pass->leaders, i);
    }
    for (int i = 0; i < pass->sample.count; i++) {
        if (pass->leaders.count == 0 ||
            !is_dominant(sampler, reservoir_find(&pass->leaders, pass->sample.draws[i].hash)))
            add_draw(dataset, pass, &pass->sample, i);
    }
    reservoir_free(dataset->host, &pass->sample);
    reservoir_free(dataset->host, &pass->leaders);
    dataset_make_room(dataset);
    return dataset_prepare(dataset);
}

/* The weight of all the distinct rows, as the pilot suggests it. */
static double weight_of_distinct_rows(const Reservoir *pilot)
{
    double certain = 0;
    int uncertain = 0;

    /* Only whole numbers are added, since the draws' order would change any rounding. */
    for (int i = 0; i < pilot->count; i++) {
        double multiple = pilot->draws[i].weight * pilot->threshold;

        certain += multiple > 1 ? floor(fmin(multiple, SOURCE_ROWS_PER_SAMPLED)) : 0;
        uncertain += multiple <= 1;
    }
    return (certain + uncertain) / pilot->threshold;
}

static PassRequest sample_request(const Sampler *sampler, double distinct_weight)
{
    const KmeansPass *survey = sampler->survey;
    double rows = (double)survey->base.checksum.rows;
    double wanted =
        fmin(fmax(rows / SOURCE_ROWS_PER_SAMPLED, SAMPLE_ROWS_PER_CLUSTER * (double)sampler->k),
             sampler->most_rows / (sampler->runs_here ? 1 : SPARE_CAPACITY));
    uint64 *leaders = palloc(survey->request.buckets * sizeof(uint64));
    PassRequest request = survey->request;

    for (int i = 0; i < request.buckets; i++)
        leaders[i] = vote_is_promising(&survey->votes[i]) ? survey->votes[i].leader : 0;
    request.kind = PASS_SAMPLE;
    request.runs_here = sampler->runs_here;
    request.is_float32 = is_float32(sampler);
    request.leaders = leaders;
    request.capacity = (int)fmin(SPARE_CAPACITY * wanted, sampler->most_rows);

    /* The average row's importance is twice its weight. */
    request.threshold = rows <= request.capacity ? INFINITY : wanted / (2 * distinct_weight);
    return request;
}

static KmeansFit fit_pilot(const Sampler *sampler, const Prepared *pilot)
{
    Host *host = sampler->sampled->host;
    const KmeansOptions *options = sampler->sampled->options;
    KmeansSettings settings = {.k = (int)Min(sampler->k, pilot->points.count),
                               .seed = options->common.seed,
                               .effort = EFFORT_FAST,
                               .max_iterations = DEFAULT_MAX_ITERATIONS,
                               .tolerance = DEFAULT_TOLERANCE};

    /* The passes take a stored model. */
    model_check_size(pilot->points.space, settings.k);
    make_room_for(host, sampler->memory, options, &pilot->points, settings.k);

    KmeansFit fit = kmeans_fit_points(host, &pilot->points, &settings);

    host_join_threads(host);
    return fit;
}

static Prepared *draw_sample(Sampler *sampler)
{
    Sampled *sampled = sampler->sampled;
    Host *host = sampled->host;
    Dataset *dataset = palloc(sizeof(Dataset));

    sampled->is_whole = isinf(sampler->survey->sample.threshold);
    if (sampled->is_whole)
        return prepare_sample(sampler, sampler->survey, false, dataset);

    double weight = weight_of_distinct_rows(&sampler->survey->sample);
    Prepared *pilot = prepare_sample(sampler, sampler->survey, true, dataset);

    if (pilot == NULL)
        return NULL;

    /* Only now are the levels known, which a fit needs memory for. */
    plan_sample(sampler, &pilot->features.space);

    KmeansFit fit = fit_pilot(sampler, pilot);
    ClusterTotals totals = tally_totals(&fit.tally);
    Model rough = model_of_fit(&pilot->features, &fit);
    PassRequest request = sample_request(sampler, weight);

    request.typical_cost = fmax(totals.sse / totals.weight, DBL_MIN);
    points_free(host, &pilot->points);
    rows_free(host, &dataset->rows);
    host->stage = "sampling the rows";

    KmeansPass *pass = *kmeans_pass_run(&sampled->query, host, &rough, 1, request);

    kmeans_fit_free(host, &fit);
    sampled->is_whole = isinf(pass->sample.threshold);
    return prepare_sample(sampler, pass, false, dataset);
}

bool make_room_for(Host *host, FitMemory memory, const KmeansOptions *options, const Points *points,
                   int k)
{
    k = (int)Min(k, points->count);
    model_check_k(k);
    for (;; host->threads--) {
        if (host_has_memory(host, memory(host, options, points->space, points->count, k)))
            return true;
        if (host->threads == 1)
            return false;
    }
}

/* Survey the rows by the layout as it now is. */
static void survey_source(Sampler *sampler, SampleRequest order)
{
    Sampled *sampled = sampler->sampled;
    const FeatureSpace *inherited = sampler->empty.inherited;
    const FeatureSpace outline = inherited != NULL ? *inherited : dataset_outline(&sampler->empty);

    sampled->query =
        pass_query_create((PassAggregate){order.schema, "kmeans_pass_agg", "kmeans_model"},
                          order.source, &sampler->empty.layout);
    sampler->outline = model_of_features(sampled->host, &outline);
    plan_sample(sampler, &outline.space);
    run_survey(sampler);
}

/* If some place is incomplete or out of range, the survey must be made again. */
static void settle_places(Sampler *sampler, SampleRequest order)
{
    Host *host = sampler->sampled->host;
    Layout *layout = &sampler->empty.layout;

    if (!layout_settle_places(layout, place_counts_of(layout, sampler->census.column_stats), host))
        return;
    sampler->empty.rows.width = layout->numbers + layout->categories;
    reservoir_free(host, &sampler->survey->sample);
    host_free(host, sampler->survey->votes);
    survey_source(sampler, order);
}

Sampled *sample_source(Host *host, const KmeansOptions *options, SampleRequest order)
{
    Sampled *sampled = palloc0(sizeof(Sampled));
    Sampler sampler = {.sampled = sampled,
                       .k = Min(order.k, MAX_CLUSTERS),
                       .rows_per_cluster = Max(order.rows_per_cluster, FEWEST_ROWS_PER_CLUSTER),
                       .memory = order.memory};

    dataset_init(&sampler.empty, host, &options->common, order.layout);
    size_vectors(&sampler.empty, order.source);
    if (sampler.empty.rows.width == 0)
        return NULL;
    sampled->host = host;
    sampled->options = options;
    survey_source(&sampler, order);
    if (layout_has_unchecked_places(&sampler.empty.layout) && options->common.inherited == NULL)
        settle_places(&sampler, order);
    sampled->sample = draw_sample(&sampler);
    host_free(host, sampler.survey->votes);
    if (sampled->sample == NULL)
        return NULL;
    make_room_for(host, order.memory, options, &sampled->sample->points, order.k);
    return sampled;
}
