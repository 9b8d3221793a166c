/* Placing new rows in a model. */
#ifndef KMEANS_PREDICTOR_H
#define KMEANS_PREDICTOR_H

#include "engine/centroids/screen.h"
#include "features/layout.h"
#include "kmeans/model.h"

typedef struct Predictor {
    Model model;
    Layout layout; /* for the caller to set, from layout_match */
    Centres *centres;
    Screen screen; /* for long vectors and many centres; or else its exact centres are NULL */
    Vocabulary vocabulary;
    double *row; /* the last one read, and its position */
    double *position;
    struct Norms *norms; /* see outlier.h */
} Predictor;

/* All of it lies in the current memory context; what the model points to must outlive it. */
Predictor *predictor_create(const Model *model);

/* Read a row and place it; false if it has no position. */
bool predictor_read(Predictor *predictor, const Datum *values, const bool *nulls);

/* The cluster of the last row, from 0. */
int predictor_label(const Predictor *predictor);

/* The same, and its squared distance. */
int predictor_nearest(const Predictor *predictor, double *squared_distance);

/* The same squared distance, bit for bit, to a cluster that is known: in 1 / k of the steps. */
double predictor_sqdist_to(const Predictor *predictor, int cluster);

/* The last row's squared distance to every centre, in a new array. */
double *predictor_distances(const Predictor *predictor);

/* The distance that users see: under cosine, 1 minus the cosine. */
double distance_from_squared(const Space *space, double squared_distance);

/*
 * The same for the row just read, with how far it lies past the caps added.  That is equal for all
 * clusters, so the nearest stays the nearest, and an outlier still looks like one.  For a lone
 * place it is the great circle to the cluster's centroid, in metres.
 */
double predictor_distance(const Predictor *predictor, int cluster, double squared_distance);

#endif
