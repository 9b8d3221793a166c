/*
 * The density at the saddle between every two clusters that touch, against that at their centres.
 *
 * valley.c averages over the clusters, and looks only towards each one's nearest neighbour.  An arc
 * of a ring may have a deep valley on that side, and still run on into the next arc.  So here every
 * border counts, and one that is about as dense as the clusters beside it is a cut.
 *
 * Take three slabs across the line between two means: one at each mean, and one on the border.  A
 * slab's density is the mean number of its rows that lie within a small radius of one of them.  A
 * plain count would not do: a slab along one side of a square holds many rows, and is no denser.
 *
 * It takes rows * k * columns steps, and up to 3 * MOST_KEPT^2 / 2 distances for each border.
 */
#include "engine/validity/saddle.h"

#include "engine/runtime/sorting.h"
#include "engine/validity/valley.h"

#include <math.h>
#include <stdlib.h>

/*
 * Tuned on rings, spirals, lines and outlines of 200 to 3,000 rows, whose densest border was at
 * least 0.85 as dense as a centre, and on the SIPU sets and Gaussian blobs 4 or more standard
 * deviations apart, where it was at most 0.79.
 */
#define CUT_DENSITY 0.82
#define SLAB_HALF_WIDTH 0.125 /* of the distance between the means */
#define WIDE_HALF_WIDTH 0.2   /* for clusters that have on average under SMALL_CLUSTER rows */
#define SMALL_CLUSTER 32
#define CLOSE_PAIRS 0.25 /* the share of the pairs at a centre that lie within the radius */
#define FEWEST_ROWS 5    /* in a slab; fewer show no density */
#define THINNEST_NECK 8  /* a border with so many times fewer rows than both centres is no cut */
#define MOST_KEPT 128

enum { MOST_PAIRS = MOST_KEPT * (MOST_KEPT - 1) / 2 };
#define NO_CLUSTER (-1)

typedef struct Slab {
    int64_t count;
    const double *rows[MOST_KEPT]; /* the first ones, which in the draws' order are a fair sample */
} Slab;

/* A row's two nearest means. */
typedef struct Nearest {
    int32_t first;
    int32_t second;
} Nearest;

typedef struct Saddles {
    const Points *draws;
    double *positions;
    const double *means;
    double half_width;
    Nearest *nearest;
    Centres *two_means;
    double *sqdists; /* room for MOST_PAIRS, or k */
} Saddles;

static double *position_of(const Saddles *saddles, int64_t draw)
{
    return saddles->positions + draw * space_columns(saddles->draws->space);
}

static double row_sqdist(const Space *space, const double *a, const double *b)
{
    double sum = 0;

    for (int j = 0; j < space->numbers; j++)
        sum += (a[j] - b[j]) * (a[j] - b[j]);
    for (int j = space->numbers; j < space_columns(space); j++)
        sum += a[j] != b[j] ? space->mismatch[j - space->numbers] : 0;
    return sum;
}

/* Write the squared distances between the kept rows, and return how many there are. */
static int pair_sqdists(Host *host, const Saddles *saddles, const Slab *slab)
{
    int pairs = 0;

    for (int i = 1; i < smaller(slab->count, MOST_KEPT); i++) {
        for (int j = 0; j < i; j++)
            saddles->sqdists[pairs++] =
                row_sqdist(saddles->draws->space, slab->rows[i], slab->rows[j]);
        host_check(host);
    }
    return pairs;
}

/* From the distances that pair_sqdists last wrote. */
static double density(const Saddles *saddles, const Slab *slab, int pairs, double squared_radius)
{
    int close = 0;

    for (int i = 0; i < pairs; i++)
        close += saddles->sqdists[i] <= squared_radius;
    return (double)(slab->count - 1) * close / pairs;
}

static bool is_as_dense(Host *host, const Saddles *saddles, const Slab *border, const Slab *centre)
{
    if (centre->count < FEWEST_ROWS || centre->count > THINNEST_NECK * border->count)
        return false;

    const int pairs = pair_sqdists(host, saddles, centre);

    qsort(saddles->sqdists, pairs, sizeof(double), compare_doubles);

    const double squared_radius = saddles->sqdists[(int)(CLOSE_PAIRS * pairs)];
    const double at_centre = density(saddles, centre, pairs, squared_radius);

    return density(saddles, border, pair_sqdists(host, saddles, border), squared_radius) >=
           CUT_DENSITY * at_centre;
}

static bool is_cut(Host *host, const Saddles *saddles, int a, int b)
{
    const Space *space = saddles->draws->space;
    const double *mean_a = saddles->means + (size_t)a * space_centre_width(space);
    const double *mean_b = saddles->means + (size_t)b * space_centre_width(space);
    const double apart = centre_sqdist(space, mean_a, mean_b);
    Slab slabs[3] = {0}; /* at a, on the border, and at b */

    centres_replace(saddles->two_means, 0, mean_a);
    centres_replace(saddles->two_means, 1, mean_b);
    for (int64_t i = 0; i < saddles->draws->count && apart > 0; i++) {
        const Nearest nearest = saddles->nearest[i];

        host_check_at(host, i, space_columns(space));
        if (nearest.first != a && nearest.first != b)
            continue;
        centres_distances(saddles->two_means, position_of(saddles, i), saddles->sqdists);

        const double along = (saddles->sqdists[0] - saddles->sqdists[1] + apart) / (2 * apart);
        const double place = rint(2 * along);

        if (place >= 0 && place <= 2 && fabs(along - place / 2) < saddles->half_width &&
            (place != 1 || nearest.second == a || nearest.second == b)) {
            Slab *slab = &slabs[(int)place];

            if (slab->count++ < MOST_KEPT)
                slab->rows[slab->count - 1] = position_of(saddles, i);
        }
    }
    return slabs[1].count >= FEWEST_ROWS && (is_as_dense(host, saddles, &slabs[1], &slabs[0]) ||
                                             is_as_dense(host, saddles, &slabs[1], &slabs[2]));
}

/* A row with a missing value has none, since it may lie on a border only for want of that value. */
static Nearest find_nearest(const Saddles *saddles, const Centres *means, int k, const double *row)
{
    const double *sqdists = saddles->sqdists;
    Nearest nearest = {0, NO_CLUSTER};

    for (int j = 0; saddles->draws->has_missing && j < space_columns(saddles->draws->space); j++) {
        if (isnan(row[j]))
            return (Nearest){NO_CLUSTER, NO_CLUSTER};
    }
    centres_distances(means, row, saddles->sqdists);
    for (int c = 1; c < k; c++) {
        if (sqdists[c] < sqdists[nearest.first])
            nearest = (Nearest){c, nearest.first};
        else if (nearest.second == NO_CLUSTER || sqdists[c] < sqdists[nearest.second])
            nearest.second = c;
    }
    return nearest;
}

bool cuts_a_shape(Host *host, const Points *draws, const Tally *tally, const double *centres)
{
    const int k = tally->k;
    double *means = plain_means(host, draws->space, tally, centres);
    Centres *all_means = centres_prepare(host, draws->space, k, means);
    int32_t *shared = host_alloc_zero(host, (size_t)k * k, sizeof(int32_t));
    const Saddles saddles = {
        draws,
        host_alloc(host, draws->count, space_columns(draws->space) * sizeof(double)),
        means,
        draws->count < SMALL_CLUSTER * (int64_t)k ? WIDE_HALF_WIDTH : SLAB_HALF_WIDTH,
        host_alloc(host, draws->count, sizeof(Nearest)),
        centres_prepare(host, draws->space, 2, means),
        host_alloc(host, larger(MOST_PAIRS, k), sizeof(double))};
    bool found = false;

    for (int64_t i = 0; i < draws->count; i++) {
        if (i % PREFETCH_ROWS == 0)
            space_place(draws->space, &draws->rows[i],
                        (int)smaller(PREFETCH_ROWS, draws->count - i), position_of(&saddles, i));

        const Nearest nearest = saddles.nearest[i] =
            find_nearest(&saddles, all_means, k, position_of(&saddles, i));

        if (nearest.first != NO_CLUSTER)
            shared[larger(nearest.first, nearest.second) * k +
                   smaller(nearest.first, nearest.second)]++;
        host_check_at(host, i, (int64_t)k * space_columns(draws->space));
    }
    for (int pair = 0; pair < k * k && !found; pair++)
        found = shared[pair] >= FEWEST_ROWS && is_cut(host, &saddles, pair / k, pair % k);
    centres_free(host, saddles.two_means);
    centres_free(host, all_means);
    host_free_all(host, saddles.sqdists, saddles.nearest, saddles.positions, shared, means);
    return found;
}

double saddle_memory(const Space *space, int64_t count, int k)
{
    return centres_memory(space, k) + centres_memory(space, 2) + points_memory(count, false) +
           (double)(count * (sizeof(Nearest) + space_columns(space) * sizeof(double))) +
           (double)(((size_t)k * (space_centre_width(space) + k) + MOST_PAIRS) * sizeof(double));
}
