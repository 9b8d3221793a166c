/* A phrase for each cluster, such as "high spend (1240), mostly plan = prepaid (91%)". */
#ifndef EXPLAIN_DESCRIPTION_H
#define EXPLAIN_DESCRIPTION_H

#include "explain/profile.h"

#define MOST_TRAITS 3
#define TRAIT_SEPARATOR ", "

/* In standard deviations: the least difference that is called high or low. */
#define NOTABLE 0.25

/* As a trait's level: the trait is having no value. */
#define MISSING_LEVEL (-1)

/* One way in which a cluster stands out. */
typedef struct Trait {
    const Feature *feature;
    int level;       /* of a category, or MISSING_LEVEL, or else 0 */
    int direction;   /* against all the rows: 1 for high or common, -1 for low or rare, 0 if average
                      */
    double strength; /* in standard deviations */
} Trait;

/* Names and levels may hold the separator too, so the text alone does not tell its traits apart. */
typedef struct Description {
    char *text;
    int trait_count;
    Trait traits[MOST_TRAITS]; /* "all rows" and "no trait" count as one, with no feature */
    int starts[MOST_TRAITS];   /* of each trait in the text */
} Description;

/* No two of them have the same text. */
Description *describe_clusters(const Profile *profile);

/* How far a cluster lies from all the rows in a trait, and the words for that. */
double trait_z_score(const Profile *profile, int cluster, Trait trait);
char *describe_trait(const Profile *profile, int cluster, Trait trait);

/* A number's robust mean, which must not be NaN, in as many figures as tell the clusters apart. */
char *describe_mean(const Profile *profile, int cluster, const Feature *number);

/* A percentage, which is 0% or 100% only when the share is exactly that. */
char *describe_share(double share);

#endif
