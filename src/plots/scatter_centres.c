/* The scatter of a model: a source's rows, each labelled by the nearest centre. */
#include "plots/scatter.h"

#include "engine/sizes/prices.h"
#include "features/mistakes.h"
#include "features/selection.h"
#include "pg/backend.h"

typedef struct ModelScan {
    ScatterSampler sampler;
    const Space *space;
    Layout layout;
    Vocabulary vocabulary;
    Labeller labeller;
    const double *prices;
    double rows;
} ModelScan;

static void sample_batch(ModelScan *scan)
{
    const size_t columns = space_columns(scan->space);
    Labeller *batch = &scan->labeller;

    priced_label(scan->sampler.host, batch, scan->prices);
    for (int i = 0; i < batch->count; i++) {
        if (batch->labels[i] == OUT_OF_REACH)
            refuse_out_of_reach();
        scatter_add(&scan->sampler, batch->rows + i * columns, batch->positions + i * columns,
                    batch->labels[i]);
    }
    batch->count = 0;
}

static void read_row(void *context, const Datum *values, const bool *nulls)
{
    ModelScan *scan = context;
    Labeller *batch = &scan->labeller;
    double *row = batch->rows + (size_t)batch->count * space_columns(scan->space);

    scan->rows++;
    layout_read(&scan->layout, values, nulls, &scan->vocabulary, false, row);
    if (space_can_place(scan->space, row) && ++batch->count == batch->capacity)
        sample_batch(scan);
}

Scatter scatter_of(const Profile *profile, const double *centres, const double *prices,
                   const Source *source, const char *x, const char *y)
{
    const FeatureSpace *features = &profile->summary.features;
    const int k = profile->summary.tally.k;
    Host *host = backend_host("Or plot a smaller model, or two features that x and y name.");
    int no_column = -1;

    if (k > MOST_SCATTERED_CLUSTERS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a plot can show at most %d clusters, and the model has %d",
                       MOST_SCATTERED_CLUSTERS, k),
                errhint("Plot a model with a smaller k."));

    ModelScan scan = {.sampler = scatter_begin(host, profile, x, y, false),
                      .space = &features->space,
                      .prices = prices};

    scan.layout = layout_match(&source->input, features);
    scan.vocabulary = vocabulary_create(features->space.categories, features, false);
    scan.labeller = labeller_create(host, &features->space, k, centres);
    source_scan(source_select(source, &scan.layout, &no_column), read_row, &scan);
    sample_batch(&scan);

    Scatter scatter = scatter_finish(&scan.sampler);

    scatter.rows = scan.rows;
    return scatter;
}
