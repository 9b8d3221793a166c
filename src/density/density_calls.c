/* The SQL functions of DBSCAN and HDBSCAN. */
#include "call/group.h"

#include "miscadmin.h"
#include "windowapi.h"

#include "density/fit.h"
#include "density/options.h"
#include "pg/backend.h"
#include "pg/results.h"

PG_FUNCTION_INFO_V1(cluster_dbscan);
PG_FUNCTION_INFO_V1(cluster_dbscan_labels);
PG_FUNCTION_INFO_V1(cluster_dbscan_radius);
PG_FUNCTION_INFO_V1(cluster_hdbscan);
PG_FUNCTION_INFO_V1(cluster_hdbscan_labels);

#define MEMORY_HINT                                                                                \
    "Or cluster each region apart, or round the features and give each distinct row its count as " \
    "a weight."

/* In a window's results, a row with no position. */
#define NO_LABEL (-1)

static double radius_from(NullableDatum argument)
{
    const double radius = argument.isnull ? NAN : DatumGetFloat8(argument.value);

    if (!(radius > 0) || isinf(radius))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("radius must be a finite number above 0, not %s",
                       argument.isnull ? "NULL" : psprintf("%g", radius)),
                errhint("dbscan_radius() suggests one, and hdbscan() needs none."));
    return radius;
}

static int rows_from(NullableDatum argument, const char *name, int least)
{
    if (argument.isnull || DatumGetInt32(argument.value) < least)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%s must be at least %d, not %s", name, least,
                       argument.isnull ? "NULL" : psprintf("%d", DatumGetInt32(argument.value))));
    return DatumGetInt32(argument.value);
}

static int min_rows_from(NullableDatum argument)
{
    return rows_from(argument, "min_rows", 1);
}

static int min_size_from(NullableDatum argument)
{
    return rows_from(argument, "min_size", 2);
}

/* The arguments that hold for all the rows.  In a window, it is the state of the group. */
typedef struct Parameters {
    double radius;  /* 0 for HDBSCAN */
    int rows;       /* min_rows or min_size */
    bool are_fixed; /* they cannot differ between rows */
} Parameters;

static bool is_hdbscan(Parameters parameters)
{
    return parameters.radius == 0;
}

static NullableDatum argument_of_row(FunctionCallInfo fcinfo, const RowGroup *group, int argument)
{
    NullableDatum result;

    result.value = WinGetFuncArgInPartition(PG_WINDOW_OBJECT(), argument, (int)group->row_count,
                                            WINDOW_SEEK_HEAD, false, &result.isnull, NULL);
    return result;
}

static bool needs_parameters(const RowGroup *group)
{
    return group->state == NULL || !((const Parameters *)group->state)->are_fixed;
}

static void keep_parameters(RowGroup *group, Parameters own, const char *rows_name)
{
    const Parameters *first = group->state;

    if (first == NULL) {
        group->state = MemoryContextAlloc(group->context, sizeof own);
        *(Parameters *)group->state = own;
    } else if (own.radius != first->radius || own.rows != first->rows) {
        group_refuse_change(own.rows != first->rows ? rows_name : "radius");
    }
}

static bool admit_dbscan_row(FunctionCallInfo fcinfo, RowGroup *group)
{
    if (unlikely(needs_parameters(group))) {
        Parameters own = {.are_fixed = get_fn_expr_arg_stable(fcinfo->flinfo, 1) &&
                                       get_fn_expr_arg_stable(fcinfo->flinfo, 2)};

        own.radius = radius_from(argument_of_row(fcinfo, group, 1));
        own.rows = min_rows_from(argument_of_row(fcinfo, group, 2));
        keep_parameters(group, own, "min_rows");
    }
    return true;
}

static bool admit_hdbscan_row(FunctionCallInfo fcinfo, RowGroup *group)
{
    if (unlikely(needs_parameters(group)))
        keep_parameters(group,
                        (Parameters){.rows = min_size_from(argument_of_row(fcinfo, group, 1)),
                                     .are_fixed = get_fn_expr_arg_stable(fcinfo->flinfo, 1)},
                        "min_size");
    return true;
}

static DensityFit fit_group(RowGroup *group, const Prepared *prepared, Parameters parameters)
{
    return is_hdbscan(parameters)
               ? fit_hdbscan(&group->dataset, prepared, parameters.rows)
               : fit_dbscan(&group->dataset, prepared, parameters.radius, parameters.rows);
}

static void *label_partition(RowGroup *group, Prepared *prepared)
{
    const DensityFit fit = fit_group(group, prepared, *(const Parameters *)group->state);
    int32 *labels = fit.point_of_row;

    for (int64 i = 0; i < group->row_count; i++) {
        CHECK_FOR_INTERRUPTS();
        labels[i] = labels[i] != NO_POINT ? fit.labels.clusters[labels[i]] : NO_LABEL;
    }
    return labels;
}

static Datum window_label(FunctionCallInfo fcinfo, const Signature *signature)
{
    const int32 *label = group_window_item(fcinfo, signature, label_partition, sizeof *label);

    if (label == NULL || *label == NO_LABEL)
        PG_RETURN_NULL();
    PG_RETURN_INT32(*label);
}

Datum cluster_dbscan(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 0,
                                        .options = 3,
                                        .weight = 4,
                                        .option_table = &dbscan_option_table,
                                        .memory_hint = MEMORY_HINT,
                                        .admit_row = admit_dbscan_row};

    return window_label(fcinfo, &signature);
}

Datum cluster_hdbscan(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 0,
                                        .options = 2,
                                        .weight = 3,
                                        .option_table = &hdbscan_option_table,
                                        .memory_hint = MEMORY_HINT,
                                        .admit_row = admit_hdbscan_row};

    return window_label(fcinfo, &signature);
}

/* The fit is zeroed if no row has a position. */
static void write_labels(Results *results, const RowGroup *group, DensityFit fit, bool has_scores)
{
    for (int64 i = 0; i < group->row_count; i++) {
        const int32 point = fit.point_of_row != NULL ? fit.point_of_row[i] : NO_POINT;

        results_begin_row(results);
        results_add_text(results, group->ids->texts[i]);
        if (point == NO_POINT) {
            for (int column = 0; column < (has_scores ? 3 : 2); column++)
                results_add_null(results);
        } else {
            results_add(results, Int32GetDatum(fit.labels.clusters[point]));
            if (has_scores) {
                results_add_double(results, fit.labels.strengths[point]);
                results_add_double(results, fit.labels.outlier_scores[point]);
            } else {
                results_add(results, BoolGetDatum(fit.labels.is_core[point]));
            }
        }
        results_end_row(results);
    }
}

static Datum source_labels(FunctionCallInfo fcinfo, const Signature *signature,
                           Parameters parameters)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    RowGroup *group = group_from_source(fcinfo, signature);
    const Prepared *prepared = group_prepare(group);
    const DensityFit fit =
        prepared != NULL ? fit_group(group, prepared, parameters) : (DensityFit){0};

    write_labels(results, group, fit, is_hdbscan(parameters));
    return end_work(caller, NULL);
}

Datum cluster_dbscan_labels(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 0,
                                        .id = 1,
                                        .columns = 4,
                                        .options = 5,
                                        .option_table = &dbscan_option_table,
                                        .memory_hint = MEMORY_HINT};
    const double radius = radius_from(fcinfo->args[2]);

    return source_labels(fcinfo, &signature,
                         (Parameters){radius, .rows = min_rows_from(fcinfo->args[3])});
}

Datum cluster_hdbscan_labels(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 0,
                                        .id = 1,
                                        .columns = 3,
                                        .options = 4,
                                        .option_table = &hdbscan_option_table,
                                        .memory_hint = MEMORY_HINT};

    return source_labels(fcinfo, &signature, (Parameters){.rows = min_size_from(fcinfo->args[2])});
}

Datum cluster_dbscan_radius(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 0,
                                        .columns = 2,
                                        .options = 3,
                                        .option_table = &dbscan_option_table,
                                        .memory_hint = MEMORY_HINT};
    const int min_rows = min_rows_from(fcinfo->args[1]);
    MemoryContext caller = begin_work();
    RowGroup *group = group_from_source(fcinfo, &signature);
    const Prepared *prepared = group_prepare(group);
    const double radius =
        prepared != NULL ? suggest_radius(&group->dataset, prepared, min_rows) : NAN;

    end_work(caller, NULL);
    if (isnan(radius))
        PG_RETURN_NULL();
    PG_RETURN_FLOAT8(radius);
}
