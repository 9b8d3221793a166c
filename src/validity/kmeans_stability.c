/* The SQL function kmeans_stability: a row for each cluster of the fit at each k. */
#include "kmeans/source_points.h"

#include "miscadmin.h"

#include "engine/sampling/draws.h"
#include "engine/validity/stability.h"
#include "pg/backend.h"
#include "pg/results.h"

PG_FUNCTION_INFO_V1(cluster_kmeans_stability);

/* A source past the memory limit is sampled, and resamples of that must differ enough. */
#define SAMPLE_ROWS_PER_CLUSTER 100

enum { SOURCE_ARGUMENT, K_ARGUMENT, COLUMNS_ARGUMENT, OPTIONS_ARGUMENT, MAX_K_ARGUMENT };

/* The labels of a fit are kept while it is judged. */
static double memory_needed(const Host *host, const KmeansOptions *options, const Space *space,
                            int64 count, int k)
{
    return kmeans_fit_memory(host, space, count, k) +
           stability_memory(host, space, (double)count, k);
}

static int32 *label_points(Host *host, const Points *points, const Model *model)
{
    int32 *labels = host_alloc(host, points->count, sizeof(int32));
    Centres *centres = centres_prepare(host, points->space, model->tally.k, model->centres);
    double *position = palloc(space_columns(points->space) * sizeof(double));
    double sqdist;

    for (int64 i = 0; i < points->count; i++) {
        CHECK_FOR_INTERRUPTS();
        space_place(points->space, &points->rows[i], 1, position);
        labels[i] = centres_nearest(centres, position, &sqdist);
    }
    centres_free(host, centres);
    return labels;
}

/* What kmeans_fit would give, with the labels of the points that are in memory. */
static KmeansFit fit_to_judge(const SourcePoints *source, int k)
{
    const RowGroup *group = source->call.group;

    if (source->sampled == NULL)
        return fit_prepared(kmeans_options(group->options), group->host, source->prepared, k);

    const Model model = sampled_fit(source->sampled, k);

    return (KmeansFit){.k = model.tally.k,
                       .labels = label_points(group->host, &source->prepared->points, &model),
                       .tally = model.tally};
}

/* Returns false if the rows are too few for so many clusters. */
static bool add_clusters(Results *results, const SourcePoints *source, int k, bool is_first)
{
    Host *host = source->call.group->host;
    const KmeansOptions *options = kmeans_options(source->call.group->options);
    const Points *points = &source->prepared->points;
    const KmeansFit fit = fit_to_judge(source, k);

    if (fit.k < k && !is_first)
        return false;

    const double rows =
        source->sampled != NULL ? tally_totals(&fit.tally).rows : effective_rows(host, points);
    const Stability stability =
        measure_stability(host, &(Clustering){points, rows, fit.k, fit.labels}, options->resamples,
                          options->common.seed);

    for (int cluster = 0; cluster < fit.k; cluster++) {
        results_begin_row(results);
        results_add(results, Int32GetDatum(fit.k));
        results_add(results, Int32GetDatum(cluster + 1));
        results_add(results, Int64GetDatum((int64)fit.tally.totals[cluster].rows));
        results_add_double(results, stability.jaccards[cluster]);
        results_add_double(results, stability.noise_jaccard);
        results_add_text(results, firmness_names[stability.verdicts[cluster]]);
        results_end_row(results);
    }
    return fit.k == k;
}

Datum cluster_kmeans_stability(PG_FUNCTION_ARGS)
{
    const Signature signature = {.features = SOURCE_ARGUMENT,
                                 .k = PG_ARGISNULL(MAX_K_ARGUMENT) ? K_ARGUMENT : MAX_K_ARGUMENT,
                                 .columns = COLUMNS_ARGUMENT,
                                 .options = OPTIONS_ARGUMENT,
                                 .sample_rows_per_cluster = SAMPLE_ROWS_PER_CLUSTER,
                                 .option_table = &stability_option_table,
                                 .memory_hint = "Or use a smaller k, or fewer features."};
    const int first = k_from_argument(PG_GETARG_DATUM(K_ARGUMENT), PG_ARGISNULL(K_ARGUMENT));
    const int last = PG_GETARG_INT32(signature.k);
    Results *results = results_open(fcinfo);

    if (last < first)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("max_k must not be below k"), errhint("Leave it out to judge k alone."));
    if (last > MAX_STABILITY_K)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("stability can be measured for at most %d clusters", MAX_STABILITY_K),
                errhint("For more, compare fits of two samples with adjusted_rand_index()."));

    MemoryContext caller = begin_work();
    const SourcePoints source = source_points(fcinfo, &signature, memory_needed);
    Host *host = source.call.group->host;
    const size_t memory_before = host->memory_used;
    bool goes_on = source.prepared != NULL;

    notice_disallow(host, NOTICE_IDLE_CATEGORIES);
    for (int k = first; k <= last && goes_on; k++) {
        MemoryContext outer = begin_work();

        goes_on = add_clusters(results, &source, k, k == first);
        end_work(outer, NULL);
        host->memory_used = memory_before;
    }
    return end_work(caller, NULL);
}
