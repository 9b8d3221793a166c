/* Ranking the centres by their distance from a row, and splitting the lead among the features. */
#include "kmeans/explanation.h"

#include "features/place.h"

#include <math.h>

static int nearest_first(const void *first, const void *second)
{
    const Membership *a = first;
    const Membership *b = second;

    if (a->cost != b->cost)
        return a->cost < b->cost ? -1 : 1;
    return a->cluster - b->cluster;
}

Membership *rank_clusters(const Predictor *predictor)
{
    const int k = predictor->model.tally.k;
    const double *squared = predictor_distances(predictor);
    Membership *ranked = palloc(k * sizeof(Membership));
    const double *prices = predictor->model.prices;
    double lowest_price = prices != NULL ? prices[0] : 0;
    double total = 0;

    for (int cluster = 0; cluster < k; cluster++) {
        const double price = prices != NULL ? prices[cluster] : 0;

        ranked[cluster] = (Membership){.cluster = cluster,
                                       .squared_distance = squared[cluster],
                                       .cost = squared[cluster] + price};
        lowest_price = fmin(lowest_price, price);
    }
    qsort(ranked, k, sizeof(Membership), nearest_first);
    for (int i = 0; i < k; i++)
        ranked[i].cost -= lowest_price;
    for (int i = 0; i < k; i++) {
        ranked[i].membership = ranked[i].cost > 0 ? ranked[0].cost / ranked[i].cost : 1;
        total += ranked[i].membership;
    }
    for (int i = 0; i < k; i++)
        ranked[i].membership /= total;
    return ranked;
}

/* The term of one of a feature's slots in the squared distance to a centre. */
static double slot_term(const Predictor *predictor, int cluster, const Feature *feature, int slot)
{
    const Space *space = &predictor->model.features.space;
    const double *centre = predictor->model.centres + (size_t)cluster * space_centre_width(space);
    double x = predictor->position[slot];
    double sum = 0;

    if (isnan(x))
        return 0;
    if (slot < space->numbers)
        return (x - centre[slot]) * (x - centre[slot]);
    for (int level = 0; level < feature->level_count; level++) {
        double difference = (level == x) - centre[space->numbers + feature->first_level + level];

        sum += difference * difference;
    }
    return sum * space->mismatch[feature->slot - space->numbers] / 2;
}

static double term(const Predictor *predictor, int cluster, const Feature *feature)
{
    int slots[MOST_FEATURE_SLOTS];
    const int count = feature_slots(feature, slots);
    double sum = 0;

    for (int i = 0; i < count; i++)
        sum += slot_term(predictor, cluster, feature, slots[i]);
    return sum;
}

const char *row_value(const Predictor *predictor, const Feature *feature)
{
    double x = predictor->row[feature->slot];

    if (isnan(x))
        return NULL;
    if (is_category(feature))
        return predictor->model.features.labels[feature->first_level + (int)x];
    if (feature->place != NULL)
        return place_text(x, predictor->row[feature->place->longitude]);
    return number_to_text(feature->column->kind, x);
}

static const char *typical_value(const Profile *profile, int cluster, const Feature *feature)
{
    if (feature->place == NULL)
        return profile_typical(profile, cluster, feature);

    const MeanPlace mean = profile_place(profile, cluster, feature->place);

    return isnan(mean.latitude) ? NULL : place_text(mean.latitude, mean.longitude);
}

static int largest_first(const void *first, const void *second)
{
    const Reason *a = first;
    const Reason *b = second;

    if (a->contribution != b->contribution)
        return a->contribution > b->contribution ? -1 : 1;
    return (a->feature > b->feature) - (a->feature < b->feature);
}

Reason *explain_row(const Predictor *predictor, int *count)
{
    const Profile profile = model_profile(&predictor->model);
    const Membership *ranked = rank_clusters(predictor);
    int own = ranked[0].cluster;
    int next = ranked[predictor->model.tally.k > 1].cluster;
    Reason *reasons = palloc(profile.feature_count * sizeof(Reason));

    *count = 0;
    for (int i = 0; i < profile.feature_count; i++) {
        const Feature *feature = &profile.features[i];

        if (!is_longitude(feature))
            reasons[(*count)++] = (Reason){
                feature, row_value(predictor, feature), typical_value(&profile, own, feature),
                term(predictor, next, feature) - term(predictor, own, feature)};
    }
    qsort(reasons, *count, sizeof(Reason), largest_first);
    return reasons;
}
