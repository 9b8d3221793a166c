/* The SQL function kmeans_elbow: a row for each k of the sweep. */
#include "validity/elbow_call.h"

#include "pg/backend.h"
#include "pg/results.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_kmeans_elbow);

/* A smaller sample of a large source cannot show whether its clusters stand apart. */
#define VERDICT_ROWS_PER_CLUSTER 100
#define BAR_WIDTH 40

static double sweep_memory(const Host *host, const KmeansOptions *options, const Space *space,
                           int64 count, int k)
{
    elbow_check(options, k);
    return kmeans_sweep_memory(host, space, count, k, options->effort);
}

static Elbow elbow_of_points(SourcePoints points)
{
    const RowGroup *group = points.call.group;

    if (kmeans_options(group->options)->min_k > group->k)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the option \"min_k\" must not be above max_k, which is %d", group->k),
                errhint("Raise max_k."));
    if (points.prepared == NULL)
        return (Elbow){.first = 1};

    Elbow elbow = elbow_sweep(kmeans_options(group->options), group->host, points.prepared,
                              points.sampled, group->k);

    /* A higher max_k is no use once "min_size" has ended the sweep. */
    if (elbow.suggestion.stops_short &&
        (elbow.count == group->k || !has_size_limits(kmeans_options(group->options))))
        ereport(
            NOTICE,
            errmsg_plural("the rows seem to have more than %d cluster",
                          "the rows seem to have more than %d clusters", elbow.count, elbow.count),
            elbow.suggestion.cuts_a_shape
                ? errhint("Raise max_k. If the clusters may be rings or chains, which k-means cuts "
                          "into pieces, try hdbscan().")
                : errhint("Raise max_k."));
    else if (elbow.suggestion.cuts_a_shape)
        ereport(NOTICE, errmsg("k-means cuts through a dense region at k = %d", elbow.suggestion.k),
                errhint("For clusters that are not round, try hdbscan()."));
    return elbow;
}

Elbow elbow_of_source(FunctionCallInfo fcinfo)
{
    static const Signature signature = {.features = 0,
                                        .k = 1,
                                        .columns = 2,
                                        .options = 3,
                                        .sample_rows_per_cluster = VERDICT_ROWS_PER_CLUSTER,
                                        .option_table = &elbow_option_table,
                                        .memory_hint = "Or use a lower max_k, or fewer features."};

    if (PG_ARGISNULL(signature.k) || PG_GETARG_INT32(signature.k) < 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("max_k must be at least 1"));
    return elbow_of_points(source_points(fcinfo, &signature, sweep_memory));
}

/* ASCII, which every encoding and terminal has.  Only an SSE of 0 has no bar. */
static const char *bar(double sse, double largest)
{
    const int width = sse > 0 ? (int)fmax(rint(BAR_WIDTH * fmin(sse / largest, 1)), 1) : 0;

    return memset(palloc0(width + 1), '#', width);
}

static void add_step(Results *results, const Elbow *elbow, int k)
{
    const ElbowStep *step = &elbow->steps[k - 1];
    const bool is_suggested = k == elbow->suggestion.k;

    results_begin_row(results);
    results_add(results, Int32GetDatum(k));
    results_add_double(results, step->scores.sse);
    results_add_double(results, step->scores.mean_distance);
    results_add_double(results, step->scores.explained);
    results_add_double(results, step->scores.intra_inter_ratio);
    results_add_double(results, step->silhouette);
    results_add_double(results, step->scores.calinski_harabasz);
    results_add_double(results, step->scores.davies_bouldin);
    results_add(results, BoolGetDatum(is_suggested));
    results_add_text(results, is_suggested ? verdict_names[elbow->suggestion.clarity] : NULL);
    results_add_text(results, bar(step->scores.sse, elbow->largest_sse));
    results_add(results, PointerGetDatum(model_store(&step->model)));
    results_end_row(results);
}

Datum cluster_kmeans_elbow(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    const Elbow elbow = elbow_of_source(fcinfo);

    for (int k = elbow.first; k <= elbow.count; k++)
        add_step(results, &elbow, k);
    return end_work(caller, NULL);
}
