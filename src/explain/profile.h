/* Statistics that follow from a summary.  NaN stands for one that is undefined. */
#ifndef EXPLAIN_PROFILE_H
#define EXPLAIN_PROFILE_H

#include "explain/robust_moments.h"
#include "explain/summary.h"

#define ALL_CLUSTERS (-1)

typedef struct Profile {
    Summary summary;
    const Feature *features; /* in the user's order */
    int feature_count;
    Tally overall;                 /* of all the rows, as one cluster */
    RobustMoments *robust_overall; /* per number; NULL if no number has caps */
} Profile;

/* It points at the same arrays as the summary does. */
Profile profile_of(const Summary *summary);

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
Moments profile_cell(const Profile *profile, int cluster, int slot);

/* A pointer to a number's moments, which lasts until the end of the block. */
#define profile_moments(profile, cluster, number)                                                  \
    ((const Moments[]){profile_cell(profile, cluster, (number)->slot)})

/*
 * A number's mean in the user's units, and its sample standard deviation.  Those of a time of day
 * are the circular ones, and those of a latitude or a longitude are taken on the sphere.
 */
double profile_mean(const Profile *profile, int cluster, const Feature *number);
double profile_deviation(const Profile *profile, int cluster, const Feature *number);

MeanPlace profile_place(const Profile *profile, int cluster, const PlaceSlots *place);

/* One mean less another; for a time of day or a longitude, the shorter way round. */
double mean_difference(const Feature *feature, double mean, double other);

/* Its mean and population variance, undistorted by values past the caps, if there are any. */
double profile_robust_mean(const Profile *profile, int cluster, const Feature *number);
double profile_robust_variance(const Profile *profile, int cluster, const Feature *number);

/*
 * How far a cluster's mean lies above another's, in standard deviations of all the rows, measured
 * after scaling.  It is 0 where that disagrees in sign with the robust means, as it can under a
 * log.
 */
double profile_z_score(const Profile *profile, int cluster, int other, const Feature *number);

/* The share of the weight that has no value of a feature. */
double profile_missing_share(const Profile *profile, int cluster, const Feature *feature);

/* What was done to a feature, such as "log" or "standard, capped". */
const char *profile_transform_name(const Profile *profile, const Feature *feature);

/* The share of each level of a category, among the rows that have one.  Returns their weight. */
double profile_shares(const Profile *profile, int cluster, const Feature *category, double *shares);

/* The sample standard deviation of a 0/1 flag with this share, among rows of this weight. */
double profile_share_deviation(const Profile *profile, int cluster, double share, double weight);

/* A category's commonest level, or -1 if no row has one. */
int profile_commonest(const Profile *profile, int cluster, const Feature *category);

/* A mean as the text of its kind, or a category's commonest level; NULL if there is none. */
const char *profile_typical(const Profile *profile, int cluster, const Feature *feature);

#endif
