/* Bringing the segments within their size limits, by new prices for the same centroids. */
#include "segment/run/reading.h"

#include "miscadmin.h"

#include "kmeans/size_limits.h"
#include "pg/backend.h"

static int compare_key_hashes(const void *first, const void *second, void *hashes)
{
    const int32 i = *(const int32 *)first;
    const int32 j = *(const int32 *)second;
    const uint64 a = ((const uint64 *)hashes)[i];
    const uint64 b = ((const uint64 *)hashes)[j];

    return a != b ? (a < b ? -1 : 1) : i - j;
}

/* The rows that have a label, with equal ones in the order of their keys' hashes. */
static Points labelled_points(Host *host, Reading *reading, const Model *model, LabelSet set)
{
    const Rows rows = labelled_rows(host, reading, model, set);
    const Points points = points_from_rows(host, &rows, &model->features.space);
    uint64 *hashes = host_alloc(host, rows.count, sizeof(uint64));
    int64 index = 0;

    host_join_threads(host);
    for_each_row (row, reading->rows)
        hashes[index++] = row.state->key_hash;
    order_equal_points(host, &points, compare_key_hashes, hashes);
    host_free(host, hashes);
    return points;
}

/* Writes the prices, and returns whether any label changed. */
static bool reassign(Reading *reading, const Model *model, const KmeansOptions *options,
                     LabelSet set, double *prices)
{
    const int k = model->tally.k;
    Host *host = backend_host("Size limits need all the rows in memory.");
    const Points points = labelled_points(host, reading, model, set);
    int32 *places = host_alloc_zero(host, reading->rows->count, sizeof(int32)); /* from 1 */
    int32 *incumbents = host_alloc(host, points.count, sizeof(int32));
    const Tally sizes = {.k = k, .totals = palloc0(k * sizeof(ClusterTotals))};
    bool has_changed = false;
    int64 index = 0;

    /* With fewer rows than segments, some are empty whatever is done. */
    if (points.count < k && options->min_size == 0)
        return false;
    reading->limits = size_limits(options, &points, k);
    if (points.count < k)
        return false;
    for (int32 i = 0; i < points.count; i++) {
        CHECK_FOR_INTERRUPTS();
        places[points.origins[i]] = i + 1;
    }
    for_each_row (row, reading->rows) {
        const int32 point = places[index++] - 1;

        if (point < 0)
            continue;
        incumbents[point] = incumbent_of(row.state, k);
        sizes.totals[row.state->labels[set] - 1].rows++;
        sizes.totals[row.state->labels[set] - 1].weight += points_weight(&points, point);
    }
    if (model->prices == NULL && limits_excess(reading->limits, &sizes) == 0)
        return false;

    const int32 *labels =
        limit_labels(host, &points, k, model->centres, reading->limits, incumbents, prices);
    Model priced = *model;

    index = 0;
    for_each_row (row, reading->rows) {
        const int32 point = places[index++] - 1;

        has_changed |= point >= 0 && labels[point] != row.state->labels[set] - 1;
    }
    if (!has_changed)
        return false;

    /* Rows of no weight follow the prices. */
    priced.prices = prices;
    if (points.count < reading->rows->count)
        label_rows_by(reading, &priced, set);
    index = 0;
    for_each_row (row, reading->rows) {
        const int32 point = places[index++] - 1;

        if (point >= 0)
            row.state->labels[set] = labels[point] + 1;
    }
    return true;
}

bool restore_limits(Reading *reading, Model *model, LabelSet set)
{
    const KmeansOptions *options = size_options(reading->segmentation->record.options);

    if (!has_size_limits(options))
        return false;

    double *prices = palloc0(model->tally.k * sizeof(double));
    MemoryContext caller = begin_work();

    if (model->prices != NULL)
        memcpy(prices, model->prices, model->tally.k * sizeof(double));

    const bool has_changed = reassign(reading, model, options, set, prices);

    end_work(caller, NULL);
    if (has_changed)
        model->prices = prices;
    return has_changed;
}
