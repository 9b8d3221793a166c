/*
 * A row's score is the root mean square of its features' z-scores within its cluster.
 *
 * The distance to the centroid will not do.  A missing value adds nothing to it, so the emptiest
 * rows look the most typical; here one counts as ordinary, with a z-score of 1.  And a row that is
 * odd enough gets a centroid of its own; here so small a cluster is no norm to judge by.
 */
#include "kmeans/outlier.h"

#include "utils/memutils.h"

#include "kmeans/explanation.h"

#include <float.h>
#include <math.h>

/*
 * A cluster is a norm if it has so many rows and such a share of them all, or else is not far below
 * the average size.
 */
#define NORM_ROWS 10
#define NORM_SHARE 0.001
#define NORM_SHARE_OF_AVERAGE 0.2

/* A feature that never varies within a cluster is taken to keep this share of its variance. */
#define LEAST_VARIANCE_SHARE 0.001

typedef struct Norms {
    Profile profile;
    bool *is_norm;             /* per cluster */
    double *variances;         /* per number, of its positions within those clusters */
    double *surprisals;        /* [k][levels]: a level's squared z-score */
    double *unseen_surprisals; /* [k][categories]: that of a level that no row had */
} Norms;

static void choose_norms(Norms *norms)
{
    const Tally *tally = &norms->profile.summary.tally;
    const ClusterTotals *all = profile_totals(&norms->profile, ALL_CLUSTERS);
    const double least_share =
        fmin(fmax(NORM_ROWS / all->rows, NORM_SHARE), NORM_SHARE_OF_AVERAGE / tally->k);

    for (int cluster = 0; cluster < tally->k; cluster++)
        norms->is_norm[cluster] = tally->totals[cluster].weight >= least_share * all->weight;
}

static double pooled_variance(const Norms *norms, int number)
{
    const Summary *summary = &norms->profile.summary;
    const Moments *all = &norms->profile.overall.moments[number];
    Moments norms_together = {0};
    double within = 0;

    for (int cluster = 0; cluster < summary->tally.k; cluster++) {
        const Moments own = profile_cell(&norms->profile, cluster, number);

        if (norms->is_norm[cluster]) {
            within += own.position_squares;
            moments_merge(&norms_together, &own);
        }
    }
    if (!(norms_together.position_squares > 0))
        return all->weight > 0 ? all->position_squares / all->weight : 0;
    return fmax(within, LEAST_VARIANCE_SHARE * norms_together.position_squares) /
           norms_together.weight;
}

/*
 * For a Gaussian, z^2 is 1 plus twice the surprisal less the entropy, and the same serves for a
 * level.  One more row, spread over the levels, gives a share to those that the cluster lacks.
 * Returns the value for such a level.
 */
static double measure_surprisals(const Profile *profile, int cluster, const Feature *category,
                                 double *surprisals)
{
    const ClusterTotals *totals = profile_totals(profile, cluster);
    const double weight = profile_shares(profile, cluster, category, surprisals);
    const double rows = weight > 0 ? weight * fmax(totals->rows / totals->weight, 1) : 0;
    double entropy = 0;

    for (int level = 0; level < category->level_count; level++) {
        const double count = rows > 0 ? rows * surprisals[level] : 0;
        const double share = (count + 1.0 / category->level_count) / (rows + 1);

        surprisals[level] = -log(share);
        entropy -= share * log(share);
    }
    for (int level = 0; level < category->level_count; level++)
        surprisals[level] = fmax(1 + 2 * (surprisals[level] - entropy), 0);
    return 1 + 2 * (log(Max(category->level_count, 1) * (rows + 1)) - entropy);
}

static Norms *norms_of(const Model *model)
{
    const Space *space = &model->features.space;
    const size_t levels = space_levels(space);
    Norms *norms = palloc(sizeof(Norms));

    *norms = (Norms){model_profile(model), palloc(model->tally.k * sizeof(bool)),
                     palloc(space->numbers * sizeof(double)),
                     palloc(model->tally.k * levels * sizeof(double)),
                     palloc((size_t)model->tally.k * space->categories * sizeof(double))};
    choose_norms(norms);
    for (int j = 0; j < space->numbers; j++)
        norms->variances[j] = pooled_variance(norms, j);
    for (int i = 0; i < norms->profile.feature_count; i++) {
        const Feature *feature = &norms->profile.features[i];

        for (int cluster = 0; is_category(feature) && cluster < model->tally.k; cluster++)
            norms->unseen_surprisals[(size_t)cluster * space->categories + feature->slot -
                                     space->numbers] =
                measure_surprisals(&norms->profile, cluster, feature,
                                   norms->surprisals + cluster * levels + feature->first_level);
    }
    return norms;
}

static int nearest_norm(const Predictor *predictor)
{
    double sqdist;
    int nearest = predictor_nearest(predictor, &sqdist);

    if (predictor->norms->is_norm[nearest])
        return nearest;

    const double *sqdists = predictor_distances(predictor);

    sqdist = INFINITY;
    for (int cluster = 0; cluster < predictor->model.tally.k; cluster++) {
        if (predictor->norms->is_norm[cluster] && sqdists[cluster] < sqdist) {
            sqdist = sqdists[cluster];
            nearest = cluster;
        }
    }
    return nearest;
}

/* Caps keep a far value from moving the centroids, but it is what we are looking for. */
static double uncapped_position(const Predictor *predictor, int number)
{
    const Space *space = &predictor->model.features.space;
    const double value = predictor->row[number];

    return space->low != NULL && (value < space->low[number] || value > space->high[number])
               ? signed_log(value, space->log_unit[number]) * space->scale[number]
               : predictor->position[number];
}

/* Whether a feature has any effect on the model. */
static bool counts(const Norms *norms, const Feature *feature)
{
    const Space *space = &norms->profile.summary.features.space;
    int slots[MOST_FEATURE_SLOTS];
    bool has_effect = false;

    for (int i = feature_slots(feature, slots) - 1; i >= 0; i--)
        has_effect |=
            slots[i] < space->numbers
                ? norms->variances[slots[i]] > 0
                : feature->level_count > 1 && space->mismatch[slots[i] - space->numbers] > 0;
    return has_effect;
}

static const char *unseen_level(const Predictor *predictor, const Feature *feature)
{
    const int category = feature->slot - predictor->model.features.space.numbers;

    return is_category(feature) ? predictor->vocabulary.unseen[category] : NULL;
}

/* NaN if the row lacks the feature, unless that is itself a trait. */
static double squared_z_score(const Predictor *predictor, int cluster, const Feature *feature)
{
    const Space *space = &predictor->model.features.space;
    const Norms *norms = predictor->norms;
    const double *centre = predictor->model.centres + (size_t)cluster * space_centre_width(space);
    const double level = predictor->position[feature->slot];
    int slots[MOST_FEATURE_SLOTS];
    const int count = feature_slots(feature, slots);
    double squares = 0;
    double variance = 0;

    if (unseen_level(predictor, feature) != NULL)
        return norms->unseen_surprisals[(size_t)cluster * space->categories + feature->slot -
                                        space->numbers];
    if (is_category(feature) && !isnan(level))
        return norms
            ->surprisals[(size_t)cluster * space_levels(space) + feature->first_level + (int)level];
    for (const int *slot = slots + is_category(feature); slot < slots + count; slot++) {
        const double difference = uncapped_position(predictor, *slot) - centre[*slot];

        if (!isnan(difference)) {
            squares += difference * difference;
            variance += norms->variances[*slot];
        }
    }
    return variance > 0 ? squares / variance : NAN;
}

void prepare_for_outliers(Predictor *predictor)
{
    MemoryContext caller = MemoryContextSwitchTo(GetMemoryChunkContext(predictor));

    predictor->vocabulary.unseen =
        palloc0(predictor->model.features.space.categories * sizeof(char *));
    predictor->norms = norms_of(&predictor->model);
    MemoryContextSwitchTo(caller);
}

void forget_unseen_levels(Predictor *predictor)
{
    for (int j = 0; j < predictor->model.features.space.categories; j++) {
        if (predictor->vocabulary.unseen[j] != NULL)
            pfree(predictor->vocabulary.unseen[j]);
        predictor->vocabulary.unseen[j] = NULL;
    }
}

Oddity row_oddity(const Predictor *predictor)
{
    const Profile *profile = &predictor->norms->profile;
    const int cluster = nearest_norm(predictor);
    Oddity oddity = {0};
    double largest = -1;
    double sum = 0;
    int counted = 0;

    for (const Feature *feature = profile->features;
         feature < profile->features + profile->feature_count; feature++) {
        if (!counts(predictor->norms, feature))
            continue;

        const double squared = squared_z_score(predictor, cluster, feature);

        counted++;
        sum += isnan(squared) ? 1 : squared;
        if (squared > largest) {
            largest = squared;
            oddity.feature = feature;
        }
    }
    oddity.score = counted > 0 ? sqrt(fmin(sum, DBL_MAX) / counted) : 0;
    if (oddity.feature != NULL)
        oddity.value = unseen_level(predictor, oddity.feature) != NULL
                           ? pstrdup(unseen_level(predictor, oddity.feature))
                           : row_value(predictor, oddity.feature);
    return oddity;
}
