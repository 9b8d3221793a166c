/* The functions that apply a model to one row. */
#include "kmeans/model_cache.h"

#include "utils/builtins.h"

#include "kmeans/explanation.h"
#include "kmeans/outlier.h"
#include "pg/results.h"

PG_FUNCTION_INFO_V1(cluster_kmeans_predict);
PG_FUNCTION_INFO_V1(cluster_kmeans_predict_row);
PG_FUNCTION_INFO_V1(cluster_kmeans_predict_array);
PG_FUNCTION_INFO_V1(cluster_kmeans_distance);
PG_FUNCTION_INFO_V1(cluster_kmeans_memberships);
PG_FUNCTION_INFO_V1(cluster_kmeans_explain);
PG_FUNCTION_INFO_V1(cluster_kmeans_outlier);

static inline Datum predict(FunctionCallInfo fcinfo, Unpacking unpacking)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();

    bool is_placed;
    const Predictor *predictor = unpacking == UNPACK_NONE
                                     ? predictor_for_call(fcinfo, 0, 1, &is_placed)
                                     : predictor_for_fields(fcinfo, unpacking, &is_placed);

    if (!is_placed)
        PG_RETURN_NULL();
    PG_RETURN_INT32(predictor_label(predictor) + 1);
}

Datum cluster_kmeans_predict(PG_FUNCTION_ARGS)
{
    return predict(fcinfo, UNPACK_NONE);
}

Datum cluster_kmeans_predict_row(PG_FUNCTION_ARGS)
{
    return predict(fcinfo, UNPACK_ROW);
}

Datum cluster_kmeans_predict_array(PG_FUNCTION_ARGS)
{
    return predict(fcinfo, UNPACK_ARRAY);
}

Datum cluster_kmeans_distance(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
        PG_RETURN_NULL();

    bool is_placed;
    const Predictor *predictor = predictor_for_call(fcinfo, 0, 1, &is_placed);
    int k = predictor->model.tally.k;
    double squared;

    if (!PG_ARGISNULL(2) && (PG_GETARG_INT32(2) < 1 || PG_GETARG_INT32(2) > k))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the model has no cluster %d", PG_GETARG_INT32(2)),
                errdetail("Its clusters are numbered from 1 to %d.", k));
    if (!is_placed)
        PG_RETURN_NULL();

    const int cluster =
        PG_ARGISNULL(2) ? predictor_nearest(predictor, &squared) : PG_GETARG_INT32(2) - 1;

    if (!PG_ARGISNULL(2))
        squared = predictor_sqdist_to(predictor, cluster);
    PG_RETURN_FLOAT8(predictor_distance(predictor, cluster, squared));
}

Datum cluster_kmeans_memberships(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    bool is_placed;
    const Predictor *predictor = predictor_for_call(fcinfo, 0, 1, &is_placed);
    const Membership *memberships = is_placed ? rank_clusters(predictor) : NULL;

    for (int i = 0; is_placed && i < predictor->model.tally.k; i++) {
        results_begin_row(results);
        results_add(results, Int32GetDatum(memberships[i].cluster + 1));
        results_add_double(results, predictor_distance(predictor, memberships[i].cluster,
                                                       memberships[i].squared_distance));
        results_add_double(results, memberships[i].membership);
        results_end_row(results);
    }
    return (Datum)0;
}

Datum cluster_kmeans_explain(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    bool is_placed;
    const Predictor *predictor = predictor_for_call(fcinfo, 0, 1, &is_placed);
    int count = 0;
    const Reason *reasons = is_placed ? explain_row(predictor, &count) : NULL;

    for (int i = 0; i < count; i++) {
        results_begin_row(results);
        results_add_text(results, whole_feature_name(reasons[i].feature));
        results_add_text(results, reasons[i].value);
        results_add_text(results, reasons[i].centroid);
        results_add_double(results, reasons[i].contribution);
        results_end_row(results);
    }
    return (Datum)0;
}

Datum cluster_kmeans_outlier(PG_FUNCTION_ARGS)
{
    bool is_placed;
    Predictor *predictor = predictor_for_call(fcinfo, 0, 1, &is_placed);

    if (predictor->norms == NULL) {
        prepare_for_outliers(predictor);
        predictor = predictor_for_call(fcinfo, 0, 1, &is_placed);
    }

    const Oddity oddity = is_placed ? row_oddity(predictor) : (Oddity){0};

    forget_unseen_levels(predictor);
    if (!is_placed)
        PG_RETURN_NULL();

    Datum values[] = {
        Float8GetDatum(oddity.score),
        oddity.feature != NULL ? CStringGetTextDatum(whole_feature_name(oddity.feature)) : 0,
        oddity.value != NULL ? CStringGetTextDatum(oddity.value) : 0};
    bool nulls[] = {false, oddity.feature == NULL, oddity.value == NULL};

    return single_row(fcinfo, values, nulls, lengthof(values));
}
