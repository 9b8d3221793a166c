/*
 * A radius for DBSCAN, from the "sorted k-dist graph" of its paper: each point's distance to its
 * min_rows-th nearest, in order.  The curve is flat over the clusters and steep over the noise. Its
 * knee is taken as the point that lies farthest below the chord.
 */
#include "engine/density/density.h"

#include "engine/neighbors/k_nearest.h"
#include "engine/runtime/sorting.h"

/* Only a sample of the points is measured, against all.  It is smaller when min_rows is large. */
#define MOST_QUERIES 8192
#define FEWEST_QUERIES 128
#define MOST_NEIGHBOURS (1 << 21)

/* The chord ends here, so that a few far rows cannot move the knee. */
#define CURVE_SHARE 0.99

typedef struct CurvePoint {
    double distance;
    double weight; /* its own, and once they are sorted, that of all up to it */
} CurvePoint;

_Static_assert(sizeof(CurvePoint) == SORT_ITEM_BYTES, "for sort_by_key");

/* Distances of 0, those of rows with enough equals, are left out.  Returns 0 if all are. */
static double knee_of(CurvePoint *curve, int32_t count)
{
    for (; count > 0 && curve->distance == 0; count--)
        curve++;
    if (count == 0)
        return 0;
    for (int32_t i = 1; i < count; i++)
        curve[i].weight += curve[i - 1].weight;

    int32_t last = count - 1;

    while (last > 0 && curve[last].weight > CURVE_SHARE * curve[count - 1].weight)
        last--;

    const double rise = curve[last].distance - curve[0].distance;
    double deepest = 0;
    int32_t knee = last;

    for (int32_t i = 0; i < last; i++) {
        const double depth =
            curve[i].weight / curve[last].weight * rise - (curve[i].distance - curve[0].distance);

        if (depth > deepest) {
            deepest = depth;
            knee = i;
        }
    }
    return curve[knee].distance;
}

/* Where equal rows are clusters by themselves, a radius that keeps them apart. */
static double half_of_least_distance(Host *host, DensityIndex *index, int32_t *queries,
                                     int32_t count)
{
    Neighbour *nearest = host_alloc(host, index->points.count, sizeof(Neighbour));
    double least = INFINITY;

    search_nearest(host, &index->search, queries, count, nearest, NULL);
    for (int32_t i = 0; i < count; i++)
        least = nearest[queries[i]].cost > 0 ? fmin(least, nearest[queries[i]].cost) : least;
    host_free(host, nearest);
    return isinf(least) ? NAN : unique_distance(&index->points, least) / 2;
}

static double radius_for_quorum(Host *host, DensityIndex *index, const Quorum *quorum,
                                int32_t min_rows)
{
    const UniquePoints *points = &index->points;
    const int32_t count = (int32_t)smaller(
        points->count, larger(FEWEST_QUERIES, smaller(MOST_QUERIES, MOST_NEIGHBOURS / min_rows)));
    int32_t *queries = host_alloc(host, count, sizeof(int32_t));
    CurvePoint *curve = host_alloc(host, count, sizeof(CurvePoint));

    /* The points are in the tree's order, so a stride through them covers every region. */
    for (int32_t i = 0; i < count; i++)
        queries[i] = (int32_t)((int64_t)i * points->count / count);

    Neighbourhoods near = k_nearest(host, &index->search, quorum, queries, count, 0);

    for (int32_t i = 0; i < count; i++)
        curve[i] =
            (CurvePoint){unique_distance(points, near.radii[i]), points->weights[queries[i]]};
    neighbourhoods_free(host, &near);
    curve = sort_by_key(host, curve, count);

    double radius = knee_of(curve, count);

    if (radius == 0)
        radius = half_of_least_distance(host, index, queries, count);
    host_free_all(host, queries, curve);
    return radius;
}

double density_radius(Host *host, DensityIndex *index, int32_t min_rows)
{
    /* With a min_rows of 1 every row is a core row at any radius, and clusters grow as with 2. */
    Quorum quorum = quorum_create(host, &index->points, (int32_t)larger(min_rows, 2));

    host->stage = "measuring the distances to neighbours";

    const double radius =
        quorum.is_reachable ? radius_for_quorum(host, index, &quorum, min_rows) : NAN;

    quorum_free(host, &quorum);
    return radius;
}
