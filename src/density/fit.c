/* Calling the engine's density methods, and saying what to try when they find nothing. */
#include "density/fit.h"

#include "density/options.h"
#include "features/place.h"
#include "pg/backend.h"

/* With less noise than this share, a single cluster is everything. */
#define LEAST_NOISE 0.01

/* Rounded up, since on a grid many rows lie at exactly the distance that was measured. */
static double rounded_radius(Host *host, DensityIndex *index, const Prepared *prepared,
                             int min_rows)
{
    const double exact =
        distance_for_user(&prepared->features, density_radius(host, index, min_rows));

    host_join_threads(host);
    if (isnan(exact))
        return NAN;

    const double nearest = strtod(psprintf("%.2e", exact), NULL);

    return nearest >= exact
               ? nearest
               : strtod(psprintf("%.2e", nearest + pow(10, floor(log10(exact)) - 2)), NULL);
}

static DensityIndex *index_of(const Dataset *dataset, const Prepared *prepared)
{
    return density_index(dataset->host, &dataset->rows, &prepared->points);
}

double suggest_radius(const Dataset *dataset, const Prepared *prepared, int min_rows)
{
    const double radius =
        rounded_radius(dataset->host, index_of(dataset, prepared), prepared, min_rows);

    if (isnan(radius))
        ereport(NOTICE, errmsg("these rows suggest no radius"),
                errdetail("They are fewer than min_rows, or all equal."));
    return radius;
}

/* Whether to give the notice now, which is once for a call. */
static bool claim_notice(Host *host, Notice notice)
{
    const bool is_allowed = notice_is_allowed(host, notice);

    notice_disallow(host, notice);
    return is_allowed;
}

static bool notice_too_few_rows(const DensityLabels *labels, const char *argument, int value)
{
    if (labels->total_weight >= value)
        return false;
    ereport(NOTICE, errmsg("every row is noise"),
            errdetail("The rows count as %g in all, and %s is %d.", labels->total_weight, argument,
                      value),
            errhint("Lower %s.", argument), errhidecontext(true));
    return true;
}

/* The suggested radius if it lies in the right direction, or else just that direction. */
static int errhint_radius(double suggested, double radius, bool must_grow)
{
    if (must_grow ? suggested > radius : suggested < radius)
        return errhint(
            "Try a radius of %g, as dbscan_radius() suggests. It is in metres for a place, and "
            "otherwise in the features' own units, unless the option \"scale\" is given.",
            suggested);
    return must_grow ? errhint("Try a larger radius, or a lower min_rows.")
                     : errhint("Try a smaller radius, a higher min_rows, or hdbscan().");
}

static void review_dbscan(Host *host, DensityIndex *index, const Prepared *prepared,
                          const DensityLabels *labels, double radius, int min_rows)
{
    if (labels->cluster_count == 0 && claim_notice(host, NOTICE_ALL_NOISE) &&
        !notice_too_few_rows(labels, "min_rows", min_rows)) {
        const double suggested = rounded_radius(host, index, prepared, min_rows);

        ereport(NOTICE, errmsg("every row is noise"),
                errdetail("No row has %d rows within a radius of %g.", min_rows, radius),
                errhint_radius(suggested, radius, true), errhidecontext(true));
    }
    if (labels->cluster_count == 1 && labels->noise_weight < LEAST_NOISE * labels->total_weight &&
        index->points.count > 1 && claim_notice(host, NOTICE_ONE_CLUSTER)) {
        const double suggested = rounded_radius(host, index, prepared, min_rows);

        ereport(
            NOTICE,
            errmsg("%s row is in one cluster", labels->noise_weight > 0 ? "nearly every" : "every"),
            errhint_radius(suggested, radius, false), errhidecontext(true));
    }
}

DensityFit fit_dbscan(const Dataset *dataset, const Prepared *prepared, double radius, int min_rows)
{
    Host *host = dataset->host;
    DensityIndex *index = index_of(dataset, prepared);
    const DensityLabels labels =
        dbscan(host, index, distance_in_space(&prepared->features, radius), min_rows);

    host_join_threads(host);
    review_dbscan(host, index, prepared, &labels, radius, min_rows);
    return (DensityFit){labels, index->point_of_row};
}

DensityFit fit_hdbscan(const Dataset *dataset, const Prepared *prepared, int min_size)
{
    Host *host = dataset->host;
    const int given_rows = hdbscan_options(dataset->options)->min_rows;
    const int min_rows = given_rows > 0 ? given_rows : min_size;
    DensityIndex *index = index_of(dataset, prepared);
    const DensityLabels labels = hdbscan(host, index, min_size, min_rows);

    host_join_threads(host);
    if (labels.cluster_count == 0 && claim_notice(host, NOTICE_ALL_NOISE) &&
        !notice_too_few_rows(&labels, "min_size", min_size) &&
        !notice_too_few_rows(&labels, "min_rows", min_rows))
        ereport(
            NOTICE, errmsg("every row is noise"),
            errdetail("At no density do the rows split into two groups of %d or more.", min_size),
            errhint("Try a lower min_size, or a lower \"min_rows\" in the options. If the rows "
                    "are one group, dbscan() can part it from its outliers."),
            errhidecontext(true));
    return (DensityFit){labels, index->point_of_row};
}
