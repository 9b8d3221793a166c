/* The functions that fit k-means. */
#include "kmeans/kmeans_fit.h"

#include "features/notices.h"
#include "features/place.h"
#include "kmeans/predictor.h"
#include "kmeans/size_limits.h"
#include "kmeans/source_points.h"
#include "pg/backend.h"
#include "pg/results.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_kmeans);
PG_FUNCTION_INFO_V1(cluster_kmeans_transition);
PG_FUNCTION_INFO_V1(cluster_kmeans_final);
PG_FUNCTION_INFO_V1(cluster_kmeans_fit);
PG_FUNCTION_INFO_V1(cluster_kmeans_labels);
PG_FUNCTION_INFO_V1(cluster_kmeans_steps);

#define MEMORY_HINT                                                                                \
    "Or use kmeans_fit(), which works within the limit, and label the rows with kmeans_predict()."

#define SOURCE_MEMORY_HINT "Or use a smaller k, or fewer features."

static const Signature source_signature = {.features = 0,
                                           .k = 1,
                                           .columns = 2,
                                           .options = 3,
                                           .option_table = &kmeans_option_table,
                                           .memory_hint = SOURCE_MEMORY_HINT};

static void *fit_labels(RowGroup *group, Prepared *prepared)
{
    KmeansFit fit = fit_prepared(kmeans_options(group->options), group->host, prepared, group->k);

    return label_rows(&group->dataset, prepared, &fit);
}

/* Refuse before the fit what model_store, or the caller's check if any, would refuse after it. */
static void check_model(const RowGroup *group, const Prepared *prepared, ModelCheck check)
{
    const int k = (int)Min(group->k, prepared->points.count);

    model_check_size(&prepared->features.space, k);
    if (check != NULL)
        check(&prepared->features.space, k);
}

static Datum fit_model(RowGroup *group, Prepared *prepared)
{
    check_model(group, prepared, NULL);

    KmeansFit fit = fit_prepared(kmeans_options(group->options), group->host, prepared, group->k);
    Model model = model_of_fit(&prepared->features, &fit);

    return PointerGetDatum(model_store(&model));
}

Datum cluster_kmeans(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 0,
                                        .k = 1,
                                        .options = 2,
                                        .weight = 3,
                                        .option_table = &kmeans_option_table,
                                        .memory_hint = MEMORY_HINT};
    const uint16 *label = group_window_item(fcinfo, &signature, fit_labels, sizeof *label);

    if (label == NULL || *label == 0)
        PG_RETURN_NULL();
    PG_RETURN_INT32(*label);
}

Datum cluster_kmeans_transition(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 1,
                                        .k = 2,
                                        .options = 3,
                                        .weight = 4,
                                        .option_table = &kmeans_option_table,
                                        .memory_hint = MEMORY_HINT};

    return group_transition(fcinfo, &signature);
}

Datum cluster_kmeans_final(PG_FUNCTION_ARGS)
{
    return group_final(fcinfo, fit_model);
}

static double fit_memory(const Host *host, const KmeansOptions *options, const Space *space,
                         int64 count, int k)
{
    return kmeans_fit_memory(host, space, count, k);
}

/* Shorter ids come first, which puts whole numbers in their order, and NULL comes last. */
static int compare_ids(const void *first, const void *second, void *ids)
{
    const char *a = ((const Ids *)ids)->texts[*(const int32 *)first];
    const char *b = ((const Ids *)ids)->texts[*(const int32 *)second];

    if (a == NULL || b == NULL)
        return (a == NULL) - (b == NULL);
    return strlen(a) != strlen(b) ? (strlen(a) < strlen(b) ? -1 : 1) : strcmp(a, b);
}

/* If labels is given and the rows are in memory, it gets the fit's own, as from label_rows. */
static Model fit_source(const SourcePoints *points, const uint16 **labels)
{
    RowGroup *group = points->call.group;

    if (points->sampled != NULL)
        return sampled_fit(points->sampled, group->k);

    KmeansFit fit =
        fit_prepared(kmeans_options(group->options), group->host, points->prepared, group->k);

    if (labels != NULL && fit.prices != NULL)
        order_equal_points(group->host, &points->prepared->points, compare_ids, group->ids);
    if (labels != NULL)
        *labels = label_rows(&group->dataset, points->prepared, &fit);
    return model_of_fit(&points->prepared->features, &fit);
}

Datum kmeans_fit_checked(FunctionCallInfo fcinfo, ModelCheck check)
{
    MemoryContext caller = begin_work();
    SourcePoints points = source_points(fcinfo, &source_signature, fit_memory);

    fcinfo->isnull = points.prepared == NULL;
    if (fcinfo->isnull)
        return end_work(caller, NULL);
    check_model(points.call.group, points.prepared, check);

    Model model = fit_source(&points, NULL);

    return end_work(caller, model_store(&model));
}

Datum cluster_kmeans_fit(PG_FUNCTION_ARGS)
{
    return kmeans_fit_checked(fcinfo, NULL);
}

typedef struct LabelWriter {
    Results *results;
    Predictor *predictor; /* NULL if there is no model */
    int key;
    FmgrInfo *key_output;
} LabelWriter;

/* The cluster counts from 1, and is 0 for a row with no position.  The predictor holds the row. */
static void add_label(const LabelWriter *writer, const char *id, int cluster, double squared)
{
    Results *results = writer->results;

    results_begin_row(results);
    results_add_text(results, id);
    if (cluster > 0) {
        results_add(results, Int32GetDatum(cluster));
        results_add_double(results, predictor_distance(writer->predictor, cluster - 1, squared));
    } else {
        results_add_null(results);
        results_add_null(results);
    }
    results_end_row(results);
}

/* The fit has labelled the row, so only its distance is left to measure. */
static void label_kept_row(const LabelWriter *writer, const RowGroup *group, int64 index,
                           int cluster)
{
    const Rows *rows = &group->dataset.rows;
    Predictor *predictor = writer->predictor;
    double squared = 0;

    if (cluster > 0) {
        const double *row = rows_read(rows, index, group->dataset.widened);

        memcpy(predictor->row, row, rows->width * sizeof(double));
        space_place_known(&predictor->model.features.space, row, predictor->position);
        squared = predictor_sqdist_to(predictor, cluster - 1);
    }
    add_label(writer, group->ids->texts[index], cluster, squared);
}

static void label_scanned_row(void *context, const Datum *values, const bool *nulls)
{
    const LabelWriter *writer = context;
    const int key = writer->key;
    double squared = 0;
    const int cluster =
        writer->predictor != NULL && predictor_read(writer->predictor, values, nulls)
            ? predictor_nearest(writer->predictor, &squared) + 1
            : 0;

    add_label(writer, nulls[key] ? NULL : id_to_text(writer->key_output, values[key]), cluster,
              squared);
}

/* The rows were not kept, so read them once more. */
static void label_source(LabelWriter *writer, const SourcePoints *points)
{
    Layout layout = points->sampled != NULL ? points->sampled->query.layout : points->call.layout;
    int kept = 0;

    for (int i = 0; i < layout.field_count; i++) {
        if (layout.fields[i].length > 0)
            layout.fields[kept++] = layout.fields[i];
    }
    layout.field_count = kept;
    writer->key = points->call.key_attribute;
    writer->key_output = &points->call.group->ids->output;

    Selection selection = source_select(&points->call.source, &layout, &writer->key);

    if (writer->predictor != NULL)
        writer->predictor->layout = layout;
    source_scan(selection, label_scanned_row, writer);
}

Datum cluster_kmeans_labels(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 0,
                                        .id = 1,
                                        .k = 2,
                                        .columns = 3,
                                        .options = 4,
                                        .option_table = &kmeans_option_table,
                                        .memory_hint = SOURCE_MEMORY_HINT};
    LabelWriter writer = {.results = results_open(fcinfo)};
    MemoryContext caller = begin_work();
    SourcePoints points = source_points(fcinfo, &signature, fit_memory);
    const RowGroup *group = points.call.group;
    const uint16 *labels = NULL;

    if (points.prepared != NULL) {
        Model model = fit_source(&points, &labels);

        writer.predictor = predictor_create(&model);
    }
    for (int64 i = 0; i < group->row_count; i++)
        label_kept_row(&writer, group, i, labels != NULL ? labels[i] : 0);
    if (!points.is_in_memory)
        label_source(&writer, &points);
    return end_work(caller, NULL);
}

typedef struct StepWriter {
    Results *results;
    const FeatureSpace *features;
    const Points *points;
    uint16 *last_labels; /* from 1 */
    int64 *arrivals;     /* per cluster */
} StepWriter;

/* Where a centre lies in the user's units, without the noise of scaling there and back. */
static double centre_in_units(const Space *space, const KmeansFit *step, int cluster, int number)
{
    double coordinate = step->centres[(size_t)cluster * space_centre_width(space) + number];
    const Moments *moments = &step->tally.moments[(size_t)cluster * space->numbers + number];

    if (space->scale[number] == 0)
        return moments->weight > 0 ? moments->mean : NAN;
    if (space->metric == METRIC_COSINE ||
        (space->scale[number] == 1 && space->log_unit[number] == 0))
        return coordinate;
    return strtod(psprintf("%.15g", space_unplace(space, number, coordinate)), NULL);
}

static void write_step(void *context, const KmeansFit *step)
{
    const StepWriter *writer = context;
    const FeatureSpace *features = writer->features;
    const Space *space = &features->space;
    Results *results = writer->results;

    memset(writer->arrivals, 0, step->k * sizeof(int64));
    for (int64 i = 0; i < writer->points->count; i++) {
        writer->arrivals[step->labels[i]] += writer->last_labels[i] != step->labels[i] + 1;
        writer->last_labels[i] = (uint16)(step->labels[i] + 1);
    }
    for (int cluster = 0; cluster < step->k; cluster++) {
        results_begin_row(results);

        double *centroid = palloc(space->numbers * sizeof(double));

        for (int j = 0; j < space->numbers; j++)
            centroid[j] = centre_in_units(space, step, cluster, j);
        for (const Column *column = features->columns;
             column < features->columns + features->column_count; column++) {
            if (column->kind == KIND_TIME)
                centroid[column->slot] = time_of_direction(centroid[column->derived_slot],
                                                           centroid[column->derived_slot + 1]);
            if (has_sphere(column->coordinates)) {
                const PlaceSlots place =
                    place_of_column(features->columns, features->column_count, column);

                centroid[place.latitude] = coordinate_of_direction(centroid + place.sphere, false);
                centroid[place.longitude] = coordinate_of_direction(centroid + place.sphere, true);
            }
        }
        results_add(results, Int32GetDatum(step->iterations));
        results_add(results, Int32GetDatum(cluster + 1));
        results_add_doubles(results, centroid, numeric_feature_count(features));
        results_add(results, Int64GetDatum((int64)step->tally.totals[cluster].rows));
        results_add_double(results, step->tally.totals[cluster].sse);
        results_add(results, Int64GetDatum(writer->arrivals[cluster]));
        results_end_row(results);
    }
}

Datum cluster_kmeans_steps(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    Signature signature = source_signature;

    signature.memory_hint =
        "Or iterate with kmeans_step_agg(), which needs no memory for the rows.";

    RowGroup *group = group_from_source(fcinfo, &signature);
    Prepared *prepared = group_prepare(group);

    refuse_size_limits(kmeans_options(group->options),
                       "The steps are plain Lloyd iterations. Use kmeans_fit().");
    if (prepared != NULL) {
        StepWriter writer = {results, &prepared->features, &prepared->points,
                             host_alloc_zero(group->host, prepared->points.count, sizeof(uint16)),
                             NULL};
        KmeansSettings settings =
            fit_settings(kmeans_options(group->options), group->host, prepared, group->k);

        writer.arrivals = palloc(settings.k * sizeof(int64));
        settings.observer = write_step;
        settings.observer_context = &writer;

        const KmeansFit fit = kmeans_fit_points(group->host, &prepared->points, &settings);

        host_join_threads(group->host);
        notice_fewer_clusters(group->host, fit.k, group->k);
    }
    return end_work(caller, NULL);
}
