/*
 * A row's label and squared distance, for the segment functions.
 *
 * The planner is told to pass the fields of ROW(...) as arguments.  The SQL cannot do that itself:
 * only a call that matches exactly, as ROW(...) does "record", is safe from another role's
 * overloads.
 */
#include "kmeans/model_cache.h"

PG_FUNCTION_INFO_V1(cluster_segment_predict);
PG_FUNCTION_INFO_V1(cluster_segment_squared_distance);

/* The nearest cluster, from 1; or 0, with the call's result set to NULL. */
static int place(FunctionCallInfo fcinfo, double *squared_distance)
{
    const Predictor *predictor = NULL;
    bool is_placed = false;

    if (!PG_ARGISNULL(0) && PG_NARGS() > 2)
        predictor = predictor_for_fields(fcinfo, UNPACK_FIELDS, &is_placed);
    else if (!PG_ARGISNULL(0) && !PG_ARGISNULL(1))
        predictor = predictor_for_call(fcinfo, 0, 1, &is_placed);
    fcinfo->isnull = !is_placed;
    return is_placed ? predictor_nearest(predictor, squared_distance) + 1 : 0;
}

Datum cluster_segment_predict(PG_FUNCTION_ARGS)
{
    double squared_distance;

    PG_RETURN_INT32(place(fcinfo, &squared_distance));
}

Datum cluster_segment_squared_distance(PG_FUNCTION_ARGS)
{
    double squared_distance = 0;

    place(fcinfo, &squared_distance);
    PG_RETURN_FLOAT8(squared_distance);
}
