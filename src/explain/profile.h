/* Statistics that follow from a model's tally.  NaN stands for one that is undefined. */
#ifndef EXPLAIN_PROFILE_H
#define EXPLAIN_PROFILE_H

#include "kmeans/model.h"

#define ALL_CLUSTERS (-1)

typedef struct Profile {
    const Model *model;
    const Feature *features; /* in the user's order */
    int feature_count;
    Tally overall; /* of all the rows, as one cluster */
} Profile;

Profile profile_of(const Model *model);

/* The sum of squared distances to the overall mean. */
double profile_total_squares(const Profile *profile);

/* The share of it that the clusters account for. */
double profile_explained(const Profile *profile);

/* The same for one feature: its R^2. */
double profile_importance(const Profile *profile, const Feature *feature);

/* In all that follows, cluster counts from 0, or is ALL_CLUSTERS. */

/* The sum of the squared distances from the rows to their mean. */
double profile_squares(const Profile *profile, int cluster);

const ClusterTotals *profile_totals(const Profile *profile, int cluster);
const Moments *profile_moments(const Profile *profile, int cluster, const Feature *number);

/* A number's mean in the user's units, and its sample standard deviation. */
double profile_mean(const Profile *profile, int cluster, const Feature *number);
double profile_deviation(const Profile *profile, int cluster, const Feature *number);

/* The share of each level of a category, among the rows that have one.  Returns their weight. */
double profile_shares(const Profile *profile, int cluster, const Feature *category, double *shares);

/* The sample standard deviation of a 0/1 flag with this share, among rows of this weight. */
double profile_share_deviation(const Profile *profile, int cluster, double share, double weight);

/* A category's commonest level, or -1 if no row has one. */
int profile_commonest(const Profile *profile, int cluster, const Feature *category);

/* A mean as the text of its kind, or a category's commonest level; NULL if there is none. */
const char *profile_typical(const Profile *profile, int cluster, const Feature *feature);

#endif
