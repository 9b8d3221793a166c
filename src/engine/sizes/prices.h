/*
 * Labels under prices: a row goes to the least squared distance plus price, with ties to the lower
 * number.  The clusters are then the cells of a power diagram, and so still convex.
 */
#ifndef ENGINE_SIZES_PRICES_H
#define ENGINE_SIZES_PRICES_H

#include "engine/centroids/labeller.h"

static inline int cheapest_cluster(const double *sqdists, const double *prices, int k)
{
    double least = sqdists[0] + prices[0];
    int cheapest = 0;

    for (int cluster = 1; cluster < k; cluster++) {
        const double cost = sqdists[cluster] + prices[cluster];

        cheapest = cost < least ? cluster : cheapest;
        least = cost < least ? cost : least;
    }
    return cheapest;
}

/* No model with prices has more clusters: the work of a fit grows with the square. */
#define MAX_PRICED_CLUSTERS 500

/*
 * As centres_nearest, which it is if the prices are NULL.  The squared distance has no price in it.
 */
int priced_nearest(const Centres *centres, const double *prices, const double *position,
                   double *squared_distance);

/* As labeller_label, which it is if the prices are NULL. */
void priced_label(Host *host, Labeller *labeller, const double *prices);

#endif
