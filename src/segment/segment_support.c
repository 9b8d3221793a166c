/* What the segment functions, which are PL/pgSQL, share with the functions in C. */
#include "pg/results.h"

#include "miscadmin.h"
#include "utils/builtins.h"

#include "engine/centroids/centres.h"
#include "features/selection.h"
#include "kmeans/model.h"
#include "kmeans/start.h"
#include "pg/names.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_segment_relation);
PG_FUNCTION_INFO_V1(cluster_segment_match);
PG_FUNCTION_INFO_V1(cluster_segment_shifts);

/* No lock: two calls that both held a weak one could deadlock when the first adds its column. */
Datum cluster_segment_relation(PG_FUNCTION_ARGS)
{
    Oid relation = source_relation(text_to_cstring(PG_GETARG_TEXT_PP(0)), NoLock);

    fcinfo->isnull = !OidIsValid(relation);
    PG_RETURN_OID(relation);
}

Datum cluster_segment_match(PG_FUNCTION_ARGS)
{
    const char *name = text_to_cstring(PG_GETARG_TEXT_PP(0));
    const NameList *columns = source_column_names(PG_GETARG_ARRAYTYPE_P(1));
    int index = PG_GETARG_BOOL(2) ? name_index(name, columns->names, columns->count)
                                  : column_index(name, columns->names, columns->count);

    if (index < 0)
        PG_RETURN_NULL();
    PG_RETURN_TEXT_P(cstring_to_text(columns->names[index]));
}

static bool have_same_shape(const Model *a, const Model *b)
{
    return a->tally.k == b->tally.k && a->features.space.numbers == b->features.space.numbers &&
           a->features.space.categories == b->features.space.categories;
}

/* For each centroid: how far a refit moved it, and which of the earlier ones is nearest now. */
Datum cluster_segment_shifts(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    const Model earlier = PG_GETARG_MODEL(0);
    const Model later = PG_GETARG_MODEL(1);
    const Space *space = &later.features.space;
    const size_t width = space_centre_width(space);
    const double *starts = have_same_shape(&later, &earlier)
                               ? start_from_model(&earlier, &later.features, later.tally.k)
                               : NULL;

    for (int cluster = 0; starts != NULL && cluster < later.tally.k; cluster++) {
        const double *centre = later.centres + cluster * width;
        double own = centre_sqdist(space, centre, starts + cluster * width);
        double least = own;
        int nearest = cluster;

        CHECK_FOR_INTERRUPTS();
        for (int other = 0; other < later.tally.k; other++) {
            double sqdist = centre_sqdist(space, centre, starts + other * width);

            if (sqdist < least) {
                least = sqdist;
                nearest = other;
            }
        }
        results_begin_row(results);
        results_add(results, Int32GetDatum(cluster + 1));
        results_add_double(results, sqrt(own));
        results_add(results, Int32GetDatum(nearest + 1));
        results_end_row(results);
    }
    return (Datum)0;
}
