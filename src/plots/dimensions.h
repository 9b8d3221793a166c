/* What the two axes of a scatter plot show. */
#ifndef PLOTS_DIMENSIONS_H
#define PLOTS_DIMENSIONS_H

#include "explain/profile.h"

/* ROLE_COMPONENT is a principal component, and ROLE_CLUSTER a strip for each cluster. */
typedef enum Role { ROLE_NONE, ROLE_FEATURE, ROLE_COMPONENT, ROLE_CLUSTER } Role;

typedef struct Dimension {
    Role role;
    const Feature *feature;
    int component; /* from 0 */
} Dimension;

/* x and y each name a feature, or pc1 or pc2, or are NULL for the one that shows the most. */
void choose_dimensions(const Profile *profile, const char *x, const char *y, Dimension chosen[2]);

/* Whether it is one element of a long vector, and so means little by itself. */
bool is_embedding(const Feature *feature);

/* The indexes of some values, the largest first, and equal ones in their order. */
int *rank_largest_first(const double *values, int count);

/* The features, the most important first.  A constant one comes last. */
const Feature **rank_features(const Profile *profile);

/* The levels of a category, the commonest first. */
int *rank_levels(const Profile *profile, const Feature *category);

#endif
