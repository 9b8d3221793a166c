/* A phrase for each cluster, such as "high spend (1240 vs 310 overall), low age (24 vs 41)". */
#ifndef EXPLAIN_DESCRIPTION_H
#define EXPLAIN_DESCRIPTION_H

#include "explain/traits.h"

typedef struct Description {
    char *text;
    int trait_count; /* 0 for "all rows" and "no trait" */
    Trait traits[MOST_TRAITS];
} Description;

/* No two of them have the same text.  The noun is "cluster" or "segment". */
Description *describe_clusters(const Profile *profile, const char *noun);

/* The parts of a trait's text. */
typedef struct TraitWords {
    const char *phrase;    /* such as "high spend", or "lower age than cluster 3" */
    const char *predicate; /* the same without the feature: "high", or "lower than cluster 3" */
    const char *figure;
    const char *other_figure; /* of all the rows, or of that cluster; NULL for a time or a place */
    const char *missing;      /* the share that has no value, if it is worth saying; or NULL */
} TraitWords;

/* The names are the clusters', or NULL. */
TraitWords word_trait(const Profile *profile, int cluster, Trait trait, const char *const *names);

/* As in "1240 vs 310 overall; 8% missing". */
char *trait_figures(TraitWords words, bool says_overall);

/*
 * One trait, told against all the rows, with the cluster's own figure alone: "high spend (1240)".
 */
char *describe_trait(const Profile *profile, int cluster, Trait trait);

/* A number's robust mean, which must not be NaN, in as many figures as tell the clusters apart. */
char *describe_mean(const Profile *profile, int cluster, const Feature *number);

/* A level, shortened if it is long. */
char *describe_level(const char *level);

/* A percentage, which is 0% or 100% only when the share is exactly that. */
char *describe_share(double share);

#endif
