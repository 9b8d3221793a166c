/* The elbow table: a model for each k, with its scores. */
#ifndef VALIDITY_ELBOW_H
#define VALIDITY_ELBOW_H

#include "engine/validity/sweep.h"
#include "kmeans/sampled.h"

/* What follows from a model's centres and tally alone.  NaN stands for one that is undefined. */
typedef struct ModelScores {
    double sse;
    double mean_distance;
    double explained;
    double intra_inter_ratio;
    double calinski_harabasz;
    double davies_bouldin;
} ModelScores;

typedef struct ElbowStep {
    Model model;
    ModelScores scores;
    double silhouette;
} ElbowStep;

typedef struct Elbow {
    int first; /* the least k that can meet the size limits */
    int count;
    ElbowStep *steps; /* for k = 1 to count.  Before the first, the SSE and silhouette are NaN */
    Suggestion suggestion; /* by the fits with no size limits */
    double largest_sse;
} Elbow;

extern const char *const verdict_names[CLARITY_CLEAR + 1];

/* Refuse options that a sweep cannot follow, and too long a sweep. */
void elbow_check(const KmeansOptions *options, int max_k);

/* The models point into prepared.  If that is a sample, they are refined on all the rows. */
Elbow elbow_sweep(const KmeansOptions *options, Host *host, const Prepared *prepared,
                  Sampled *sampled, int max_k);

#endif
