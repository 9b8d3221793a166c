/* Turning sizes and shares into limits on rows or weight, and refusing those that cannot be met. */
#include "kmeans/size_limits.h"

#include "miscadmin.h"

#include "engine/sizes/prices.h"

#include <math.h>

/* 7% of 100 rows is 7, though the product is a little more. */
#define ROUNDING 1e-12

static bool is_share(double size)
{
    return size > 0 && size < 1;
}

/* The limits that hold for any k, and the total that they are of. */
static SizeLimits limits_as_given(const KmeansOptions *options, const Points *points, double *total)
{
    const double least = options->min_size;
    const double most = options->max_size;
    bool weights_differ = false;
    double weight = 0;

    for (int64 i = 0; points->weights != NULL && i < points->count; i++) {
        CHECK_FOR_INTERRUPTS();
        weights_differ |= points->weights[i] != points->weights[0];
        weight += points->weights[i];
    }
    if (weights_differ && (options->is_balanced || is_share(least) || is_share(most))) {
        if (least >= 1 || most >= 1)
            ereport(
                ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("cannot limit both the rows and the weight of a cluster"),
                errdetail("With weights, a share or \"balanced\" limits the weight, and a size "
                          "of 1 or more limits the rows."),
                errhint("Give \"%s\" as a share, below 1.", least >= 1 ? "min_size" : "max_size"));
        *total = weight;
        return (SizeLimits){true, least * weight, most > 0 ? most * weight : INFINITY};
    }
    *total = (double)points->count;
    return (SizeLimits){false, is_share(least) ? ceil(least * *total * (1 - ROUNDING)) : least,
                        is_share(most) ? floor(most * *total * (1 + ROUNDING))
                        : most > 0     ? most
                                       : INFINITY};
}

static double fewest_clusters(SizeLimits limits, double total)
{
    return fmax(ceil(total / limits.most * (1 - ROUNDING)), 1);
}

static double most_clusters(SizeLimits limits, double total)
{
    return floor(total / limits.least * (1 + ROUNDING));
}

static char *amount(SizeLimits limits, double size)
{
    return limits.by_weight ? psprintf("a weight of %.10g", size)
                            : psprintf("%.0f %s", size, size == 1 ? "row" : "rows");
}

SizeLimits size_limits(const KmeansOptions *options, const Points *points, int k)
{
    double total;
    const SizeLimits limits = limits_as_given(options, points, &total);

    if (k > most_clusters(limits, total))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"min_size\" cannot be met with k = %d", k),
                errdetail("At least %s in each cluster makes %s, and the total is %s.",
                          amount(limits, limits.least), amount(limits, k * limits.least),
                          amount(limits, total)),
                errhint("Lower \"min_size\" or k."));
    k = (int)Min(k, points->count);
    if (k < fewest_clusters(limits, total))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"max_size\" cannot be met with k = %d", k),
                errdetail("At most %s in each cluster makes %s, and the total is %s.",
                          amount(limits, limits.most), amount(limits, k * limits.most),
                          amount(limits, total)),
                errhint("Raise \"max_size\" or k."));
    if (k > MAX_PRICED_CLUSTERS)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("with size limits, k can be at most %d", MAX_PRICED_CLUSTERS),
                errhint("Make a few large clusters, and then cluster within each."));
    if (!options->is_balanced)
        return limits;
    return limits.by_weight ? (SizeLimits){true, total / k, total / k}
                            : (SizeLimits){false, floor(total / k), ceil(total / k)};
}

void narrow_to_limits(const KmeansOptions *options, const Points *points, int *least_k, int *most_k)
{
    double total;
    const SizeLimits limits = limits_as_given(options, points, &total);

    *most_k = (int)fmax(fmin(*most_k, most_clusters(limits, total)), *least_k);
    size_limits(options, points, *most_k);
    *least_k = (int)fmax(*least_k, fewest_clusters(limits, total));
}

bool enforce_limits(Host *host, const Points *points, KmeansSettings settings, SizeLimits limits,
                    KmeansFit *fit)
{
    if (limits_excess(limits, &fit->tally) == 0)
        return false;
    settings.k = (int)Min(settings.k, points->count);
    limit_fit(host, points, &settings, limits, fit);
    return true;
}

bool report_excess(SizeLimits limits, const Tally *tally)
{
    const double excess = limits.by_weight ? limits_excess(limits, tally) : 0;
    const bool is_balanced = limits.least == limits.most;
    double lightest = INFINITY;
    double heaviest = 0;

    if (excess == 0)
        return false;
    for (int cluster = 0; cluster < tally->k; cluster++) {
        lightest = fmin(lightest, tally->totals[cluster].weight);
        heaviest = fmax(heaviest, tally->totals[cluster].weight);
    }
    ereport(is_balanced ? NOTICE : WARNING,
            errmsg("a cluster's weight misses %s by %.6g, because rows are not split",
                   is_balanced                        ? "an equal share"
                   : heaviest - limits.most >= excess ? "\"max_size\""
                                                      : "\"min_size\"",
                   excess),
            errdetail("The clusters weigh from %.10g to %.10g, of %.10g in all.", lightest,
                      heaviest, tally_totals(tally).weight));
    return true;
}

void refuse_size_limits(const KmeansOptions *options, const char *reason)
{
    if (has_size_limits(options))
        option_refuse(options->is_balanced    ? "balanced"
                      : options->min_size > 0 ? "min_size"
                                              : "max_size",
                      reason);
}

void order_equal_points(Host *host, const Points *points, qsort_arg_comparator compare, void *keys)
{
    for (int64 first = 0, end; first < points->count; first = end) {
        end = end_of_equals(host, points, first);
        if (end - first > 1)
            qsort_interruptible(points->origins + first, end - first, sizeof(int32), compare, keys);
    }
}
