/*
 * Merging the moments of two sets of values, for the statistics of columns and of clusters alike
 * (Chan, Golub and LeVeque, "Updating formulae and a pairwise algorithm for computing sample
 * variances", 1979).
 */
#ifndef ENGINE_DATA_MOMENTS_H
#define ENGINE_DATA_MOMENTS_H

typedef struct MeanAndSquares {
    double weight;
    double mean;
    double squares; /* the weighted sum of (x - mean)^2 */
} MeanAndSquares;

/* Write the mean and the squares of both.  It is the most precise if a is the heavier. */
static inline void merge_moments(MeanAndSquares a, MeanAndSquares b, double *mean, double *squares)
{
    const double share = b.weight / (a.weight + b.weight);
    const double difference = b.mean - a.mean;

    *mean = a.mean + difference * share;
    *squares = a.squares + b.squares + difference * difference * a.weight * share;
}

#endif
