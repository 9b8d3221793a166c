/* Labelling rows under prices. */
#include "engine/sizes/prices.h"

int priced_nearest(const Centres *centres, const double *prices, const double *position,
                   double *squared_distance)
{
    double sqdists[MAX_PRICED_CLUSTERS];

    if (prices == NULL)
        return centres_nearest(centres, position, squared_distance);
    assert(centres->k <= MAX_PRICED_CLUSTERS);
    centres_distances(centres, position, sqdists);

    const int cluster = cheapest_cluster(sqdists, prices, centres->k);

    *squared_distance = sqdists[cluster];
    return cluster;
}

void priced_label(Host *host, Labeller *labeller, const double *prices)
{
    const Centres *centres = labeller->centres;
    const int64_t columns = centres->numbers + centres->categories;
    double sqdist;

    labeller_label(host, labeller);
    for (int i = 0; prices != NULL && i < labeller->count; i++) {
        host_check_at(host, i, columns * centres->k);
        if (labeller->labels[i] != OUT_OF_REACH)
            labeller->labels[i] =
                priced_nearest(centres, prices, labeller->positions + i * columns, &sqdist);
    }
}
