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
#include "pg/backend.h"

#include <float.h>
#include <math.h>

#define PILOT_ROWS 2500
#define PILOT_ROWS_PER_CLUSTER 24
#define SAMPLE_ROWS_PER_CLUSTER 1500
#define FEWEST_ROWS 64
#define FEWEST_ROWS_PER_CLUSTER 4
#define SOURCE_ROWS_PER_SAMPLED 100

/* The aggregate's state, its message and our own each hold the sample, twice over in parallel. */
#define SAMPLE_COPIES 7
#define SPARE_CAPACITY 1.5
/* Sizes of sample are tried this far apart. */
#define SIZE_STEP 1.05

typedef struct Drawing {
    Sampled *sampled;
    Dataset empty; /* with every vector's length */
    Model outline; /* what a survey reads the rows by */
    int k;
    int rows_per_cluster; /* at the least */
    FitMemory memory;
    int most_rows;
    Pass *survey;
    Census census;
} Drawing;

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

static double sample_need(const Drawing *drawing, const Space *space, double rows)
{
    const double bytes = rows * reservoir_row_bytes(space_columns(space));
    Host alone = *drawing->sampled->host;

    alone.threads = 1;
    return fmax(SAMPLE_COPIES * bytes,
                2 * bytes + SIZE_STEP * drawing->memory(&alone, drawing->sampled->options, space,
                                                        (int64)rows, drawing->k));
}

/*
 * The most rows that a sample may have.  It is an error if that is too few for k clusters.  A
 * sample may come out smaller, and fewer rows can need more memory, so every size up to it must
 * fit.
 */
static int rows_that_fit(const Drawing *drawing, const Space *space)
{
    Host *host = drawing->sampled->host;
    const double most =
        (double)MAX_SAMPLE_BYTES / (double)reservoir_row_bytes(space_columns(space));
    double rows = Max(drawing->rows_per_cluster * (double)drawing->k, FEWEST_ROWS);

    host_require_memory(host, sample_need(drawing, space, rows) - (double)host->memory_used);
    while (rows < most &&
           sample_need(drawing, space, rows * SIZE_STEP) <= (double)host->memory_limit)
        rows *= SIZE_STEP;
    return (int)fmin(rows, most);
}

static ColumnStats *measure_all_rows(void *context, const Space *space)
{
    Drawing *drawing = context;
    Host *host = drawing->sampled->host;
    Model model = drawing->outline;

    model.features.space.log_unit = space->log_unit;
    model.features.space.scale = space->scale;
    model.features.space.low = space->low;
    model.features.space.high = space->high;

    const Pass *pass = *pass_query_run(&drawing->sampled->query, host, &model, 1,
                                       (PassRequest){.kind = PASS_SURVEY});

    return memcpy(host_alloc(host, space->numbers, sizeof(ColumnStats)), pass->column_stats,
                  space->numbers * sizeof(ColumnStats));
}

static void run_survey(Drawing *drawing)
{
    Sampled *sampled = drawing->sampled;
    PassRequest request = {
        .kind = PASS_SURVEY,
        .seed = scramble(sampled->options->common.seed),
        .capacity = Min(Max(PILOT_ROWS, PILOT_ROWS_PER_CLUSTER * drawing->k), drawing->most_rows),
        .threshold = INFINITY,
    };

    request.buckets = Min(MAX_VOTE_BUCKETS, drawing->most_rows / 2);
    sampled->host->stage = "surveying the rows";
    drawing->survey =
        *pass_query_run(&sampled->query, sampled->host, &drawing->outline, 1, request);
    drawing->census = (Census){.rows = drawing->survey->digest.rows,
                               .whole_weights = drawing->survey->whole_weights,
                               .column_stats = drawing->survey->column_stats,
                               .context = drawing};
}

static void add_draw(Dataset *dataset, const Reservoir *reservoir, int index)
{
    const Draw *draw = &reservoir->draws[index];
    double weight = draw->copies * (draw->weight / reservoir_chance(reservoir, draw));

    CHECK_FOR_INTERRUPTS();
    dataset->has_copies |= draw->copies > 1;
    memcpy(rows_append(dataset->host, &dataset->rows, fmin(weight, 1e12 * MAX_WEIGHT)),
           reservoir->rows + (size_t)index * reservoir->width, reservoir->width * sizeof(double));
}

/* Whether a pinned row turned out to be one that is pinned in any order. */
static bool is_dominant(const Drawing *drawing, const Draw *pinned)
{
    const Pass *survey = drawing->survey;

    return pinned != NULL &&
           vote_is_won_by(&survey->votes[bucket_of_hash(pinned->hash, survey->request.buckets)],
                          pinned->copies);
}

static Prepared *prepare_sample(Drawing *drawing, Pass *pass, bool is_pilot, Dataset *dataset)
{
    *dataset = drawing->empty;
    dataset->vocabulary = pass->vocabulary;
    dataset->census = &drawing->census;
    dataset->is_pilot = is_pilot;
    drawing->census.measure = is_pilot ? NULL : measure_all_rows;
    for (int i = 0; i < pass->pinned.count; i++) {
        if (is_dominant(drawing, &pass->pinned.draws[i]))
            add_draw(dataset, &pass->pinned, i);
    }
    for (int i = 0; i < pass->sample.count; i++) {
        if (pass->pinned.count == 0 ||
            !is_dominant(drawing, reservoir_find(&pass->pinned, pass->sample.draws[i].hash)))
            add_draw(dataset, &pass->sample, i);
    }
    reservoir_free(dataset->host, &pass->sample);
    reservoir_free(dataset->host, &pass->pinned);
    return dataset_prepare(dataset);
}

/* The weight of all the distinct rows, as the pilot suggests it. */
static double weight_of_distinct_rows(const Reservoir *pilot)
{
    double certain = 0;
    int uncertain = 0;

    /* Counted, not summed, where possible: the draws are in no fixed order. */
    for (int i = 0; i < pilot->count; i++) {
        double multiple = pilot->draws[i].weight * pilot->threshold;

        certain += multiple > 1 ? floor(fmin(multiple, SOURCE_ROWS_PER_SAMPLED)) : 0;
        uncertain += multiple <= 1;
    }
    return (certain + uncertain) / pilot->threshold;
}

static PassRequest sample_request(const Drawing *drawing, double distinct_weight)
{
    const Pass *survey = drawing->survey;
    double rows = (double)survey->digest.rows;
    double wanted =
        fmin(fmax(rows / SOURCE_ROWS_PER_SAMPLED, SAMPLE_ROWS_PER_CLUSTER * (double)drawing->k),
             drawing->most_rows / SPARE_CAPACITY);
    uint64 *pinned = palloc(survey->request.buckets * sizeof(uint64));
    PassRequest request = survey->request;

    for (int i = 0; i < request.buckets; i++)
        pinned[i] = vote_is_promising(&survey->votes[i]) ? survey->votes[i].leader : 0;
    request.kind = PASS_SAMPLE;
    request.pinned = pinned;
    request.capacity = (int)(SPARE_CAPACITY * wanted);

    /* The average row's importance is twice its weight. */
    request.threshold = rows <= request.capacity ? INFINITY : wanted / (2 * distinct_weight);
    return request;
}

static KmeansFit fit_pilot(const Drawing *drawing, const Prepared *pilot)
{
    Host *host = drawing->sampled->host;
    const KmeansOptions *options = drawing->sampled->options;
    KmeansSettings settings = {.k = (int)Min(drawing->k, pilot->points.count),
                               .seed = options->common.seed,
                               .effort = EFFORT_FAST,
                               .max_iterations = DEFAULT_MAX_ITERATIONS,
                               .tolerance = DEFAULT_TOLERANCE};

    make_room_for(host, drawing->memory, options, &pilot->points, settings.k);

    KmeansFit fit = kmeans_fit_points(host, &pilot->points, &settings);

    host_join_threads(host);
    return fit;
}

static Prepared *draw_sample(Drawing *drawing)
{
    Sampled *sampled = drawing->sampled;
    Host *host = sampled->host;
    Dataset *dataset = palloc(sizeof(Dataset));

    sampled->is_whole = isinf(drawing->survey->sample.threshold);
    if (sampled->is_whole)
        return prepare_sample(drawing, drawing->survey, false, dataset);

    double weight = weight_of_distinct_rows(&drawing->survey->sample);
    Prepared *pilot = prepare_sample(drawing, drawing->survey, true, dataset);

    if (pilot == NULL)
        return NULL;

    /* Only now are the levels known, which a fit needs memory for. */
    drawing->most_rows = rows_that_fit(drawing, &pilot->features.space);

    KmeansFit fit = fit_pilot(drawing, pilot);
    ClusterTotals totals = tally_totals(&fit.tally);
    Model rough = model_of_fit(&pilot->features, &fit);
    PassRequest request = sample_request(drawing, weight);

    request.typical_square = fmax(totals.sse / totals.weight, DBL_MIN);
    points_free(host, &pilot->points);
    rows_free(host, &dataset->rows);
    host->stage = "sampling the rows";

    Pass *pass = *pass_query_run(&sampled->query, host, &rough, 1, request);

    kmeans_fit_free(host, &fit);
    sampled->is_whole = isinf(pass->sample.threshold);
    return prepare_sample(drawing, pass, false, dataset);
}

bool make_room_for(Host *host, FitMemory memory, const KmeansOptions *options, const Points *points,
                   int k)
{
    k = (int)Min(k, points->count);
    model_check_size(points->space, k);
    for (;; host->threads--) {
        if (host_has_memory(host, memory(host, options, points->space, points->count, k)))
            return true;
        if (host->threads == 1)
            return false;
    }
}

Sampled *sample_source(Host *host, const KmeansOptions *options, SampleOrder order)
{
    Sampled *sampled = palloc0(sizeof(Sampled));
    Drawing drawing = {.sampled = sampled,
                       .k = Min(order.k, MAX_CLUSTERS),
                       .rows_per_cluster = Max(order.rows_per_cluster, FEWEST_ROWS_PER_CLUSTER),
                       .memory = order.memory};

    dataset_init(&drawing.empty, host, &options->common, order.layout);
    size_vectors(&drawing.empty, order.source);
    if (drawing.empty.rows.width == 0)
        return NULL;

    FeatureSpace outline = options->common.inherited != NULL ? *options->common.inherited
                                                             : dataset_outline(&drawing.empty);

    sampled->host = host;
    sampled->options = options;
    sampled->query = pass_query_create(order.schema, order.source, &drawing.empty.layout);
    drawing.outline = model_of_features(host, &outline);
    drawing.most_rows = rows_that_fit(&drawing, &outline.space);
    run_survey(&drawing);
    sampled->sample = draw_sample(&drawing);
    host_free(host, drawing.survey->votes);
    if (sampled->sample == NULL)
        return NULL;
    make_room_for(host, order.memory, options, &sampled->sample->points, order.k);
    return sampled;
}
