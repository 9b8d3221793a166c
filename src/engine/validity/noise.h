/* Rows that are spread as some points are, but have no clusters. */
#ifndef ENGINE_VALIDITY_NOISE_H
#define ENGINE_VALIDITY_NOISE_H

#include "engine/data/points.h"
#include "engine/runtime/random.h"

/* k-means cuts a long bell firmly across its length, and a box firmly at its corners. */
typedef enum NoiseShape { NOISE_GAUSSIAN, NOISE_UNIFORM, NOISE_SHAPES } NoiseShape;

typedef struct Noise {
    Space space;
    double *deviations; /* along each principal axis of the points */
    double *values;
    Points points; /* once noise_draw has run */
} Noise;

/* Room for so many rows, with the variances of the points.  Release it with noise_free. */
Noise *noise_create(Host *host, const Points *points, int64_t rows);
void noise_free(Host *host, Noise *noise);

/* Replace the rows with new ones. */
void noise_draw(Host *host, Noise *noise, NoiseShape shape, Random *random);

/* The space of the noise for points in this one.  Only its shape is filled in. */
Space noise_space(const Space *space);

double noise_memory(const Space *space, int64_t rows);

#endif
