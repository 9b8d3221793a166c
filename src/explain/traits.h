/* The few ways in which a cluster stands out from all the rows, and from its neighbours. */
#ifndef EXPLAIN_TRAITS_H
#define EXPLAIN_TRAITS_H

#include "explain/profile.h"

#define MOST_TRAITS 3

/* In standard deviations: the least difference that is called high or low. */
#define NOTABLE 0.25

/* As a trait's level: the trait is having no value. */
#define MISSING_LEVEL (-1)

typedef struct Trait {
    const Feature *feature;
    int level;       /* of a category, or MISSING_LEVEL, or else 0 */
    int other;       /* the cluster that it is told against, or ALL_CLUSTERS */
    int direction;   /* against all the rows: 1 for high or common, -1 for low or rare, or else 0 */
    double strength; /* in standard deviations */
} Trait;

#define MOST_RIVALS 2

/* The clusters that one could be mistaken for. */
typedef struct Rivals {
    int count;
    int clusters[MOST_RIVALS];
    double least_strength; /* of a difference from them that is worth a trait */
} Rivals;

/* For each cluster: its nearest, and the nearest of any others that have it as theirs. */
Rivals *find_rivals(const Profile *profile);

/* Returns how many it chose, which is 0 if no feature varies. */
int choose_traits(const Profile *profile, int cluster, Rivals rivals, Trait chosen[MOST_TRAITS]);

/* How far a cluster lies from all the rows in a trait. */
double trait_z_score(const Profile *profile, int cluster, Trait trait);

/*
 * profile_z_score, but small if the means that the reader will see are alike.  Under a logarithm a
 * cluster can be well above the typical row, and hardly above the mean.
 */
double visible_z_score(const Profile *profile, int cluster, int other, const Feature *number);

double share_z_score(double share, double other_share);

/* The share of one level of a category, among the rows that have any. */
double level_share(const Profile *profile, int cluster, const Feature *category, int level);

/* Whether a number is only ever 0 or 1; and the share of it that is 1. */
bool is_flag(const Profile *profile, const Feature *number);
double flag_share(const Profile *profile, int cluster, const Feature *flag);

#endif
