/* The silhouette window function. */
#include "call/group.h"

#include "miscadmin.h"
#include "windowapi.h"

#include "engine/validity/silhouette.h"
#include "input/label_map.h"
#include "pg/backend.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_silhouette);

enum { FEATURES, CLUSTER, OPTIONS };

static void read_start(Options *options, Json json)
{
    if (json_is_object(json))
        option_refuse("start",
                      "The silhouette scales the features itself, and not as a model did.");
}

/* The options that made the labels may be passed along, though they cannot change their score. */
static const OptionKey option_keys[] = {
    {"start", read_start}, {"effort", NULL}, {"max_iterations", NULL}, {"tolerance", NULL},
    {"order_by", NULL},    {"method", NULL}, {"leaves", NULL},         {0}};
static const OptionTable option_table = {
    .algorithm = "the silhouette", .keys = option_keys, .size = sizeof(Options)};

typedef struct RowLabels {
    LabelMap *labels;
    int32_t *numbers; /* per row that has a label */
} RowLabels;

static RowLabels *row_labels_create(FunctionCallInfo fcinfo, const RowGroup *group)
{
    MemoryContext previous = MemoryContextSwitchTo(group->context);
    RowLabels *own = palloc(sizeof(RowLabels));

    own->labels = label_map_create(group->host, get_fn_expr_argtype(fcinfo->flinfo, CLUSTER),
                                   PG_GET_COLLATION());
    own->numbers =
        host_alloc(group->host, WinGetPartitionRowCount(PG_WINDOW_OBJECT()), sizeof(int32_t));
    MemoryContextSwitchTo(previous);
    return own;
}

static bool read_label(FunctionCallInfo fcinfo, RowGroup *group)
{
    if (group->state == NULL)
        group->state = row_labels_create(fcinfo, group);

    const RowLabels *own = group->state;
    bool is_null;
    Datum label = WinGetFuncArgInPartition(PG_WINDOW_OBJECT(), CLUSTER, (int)group->row_count,
                                           WINDOW_SEEK_HEAD, false, &is_null, NULL);

    if (!is_null)
        own->numbers[group->row_count] = label_map_add(own->labels, label)->number;
    return !is_null;
}

static void *silhouettes_of_rows(RowGroup *group, Prepared *prepared)
{
    const RowLabels *own = group->state;
    const Points *points = &prepared->points;
    Host *host = group->host;
    double *of_rows = host_alloc(host, group->row_count, sizeof(double));
    int32_t *labels = host_alloc(host, points->count, sizeof(int32_t));
    const ScoredLabels labelling = {own->labels->count, labels,
                                    host_alloc(host, points->count, sizeof(double))};

    host_require_memory(host,
                        silhouette_memory(host, points->space, points->count, 1, labelling.k));
    for (int64 i = 0; i < group->row_count; i++) {
        CHECK_FOR_INTERRUPTS();
        of_rows[i] = NAN;
        if (i < points->count)
            labels[i] = own->numbers[points->origins[i]];
    }
    measure_silhouettes(host, points, &labelling, 1);
    for (int64 i = 0; i < points->count; i++) {
        CHECK_FOR_INTERRUPTS();
        of_rows[points->origins[i]] = labelling.silhouettes[i];
    }
    return of_rows;
}

Datum cluster_silhouette(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = FEATURES,
                                        .options = OPTIONS,
                                        .admit_row = read_label,
                                        .option_table = &option_table,
                                        .memory_hint = "Or score a sample of the rows."};
    const double *score = group_window_item(fcinfo, &signature, silhouettes_of_rows, sizeof *score);

    if (score == NULL || isnan(*score))
        PG_RETURN_NULL();
    PG_RETURN_FLOAT8(*score);
}
