/*
 * Noise with the covariance of the points, as in the gap statistic (Tibshirani, Walther and Hastie,
 * "Estimating the Number of Clusters in a Data Set via the Gap Statistic", 2001).  No rotation
 * matters to k-means, so it is drawn along the principal axes, and only their variances are needed.
 */
#include "engine/validity/noise.h"

#include "engine/centroids/centres.h"
#include "engine/data/components.h"
#include "engine/sampling/draws.h"

#include <math.h>

/* Leaving out the axes past these makes noise a little firmer, so it errs towards doubt. */
#define MOST_AXES 128

/* The variances are measured on as many rows as the noise has, or fewer if they are long. */
#define LEAST_MEASURED_ROWS 100
#define MEASURED_VALUES 500000

static int measured_rows(const Space *space, int64_t rows)
{
    return (int)smaller(larger(MEASURED_VALUES / space_centre_width(space), LEAST_MEASURED_ROWS),
                        rows);
}

Space noise_space(const Space *space)
{
    return (Space){.numbers = (int)smaller(space_centre_width(space), MOST_AXES)};
}

/* A row as plain numbers, between which distances are those of the space. */
static void write_coordinates(const Space *space, const double *row, double *position,
                              double *coordinates)
{
    for (int j = 0; j < space_centre_width(space); j++)
        coordinates[j] = NAN;
    space_place(space, &row, 1, position);
    centre_move_onto(space, coordinates, position);
    for (int j = 0; j < space->categories; j++) {
        for (int level = space->level_start[j]; level < space->level_start[j + 1]; level++)
            coordinates[space->numbers + level] *= sqrt(space->mismatch[j] / 2);
    }
}

static Components principal_axes(Host *host, const Points *points, int64_t rows)
{
    const Space *space = points->space;
    const size_t width = space_centre_width(space);
    const int count = measured_rows(space, rows);
    Points draws = draw_points(host, points, count);
    double *coordinates = host_alloc(host, count * width, sizeof(double));
    double *position = host_alloc(host, space_columns(space), sizeof(double));
    double *ones = host_alloc(host, count, sizeof(double));

    for (int i = 0; i < count; i++) {
        write_coordinates(space, draws.rows[i], position, coordinates + i * width);
        draws.rows[i] = coordinates + i * width;
        ones[i] = 1;
        host_check_at(host, i, (int64_t)width);
    }

    const Components axes = components_find(host, draws.rows, ones, count, (int)width);

    host_free_all(host, coordinates, position, ones, axes.mean, axes.directions);
    points_free(host, &draws);
    return axes;
}

/* The axes whose variances are not known share what is left of it equally. */
static void measure_deviations(Host *host, const Points *points, Noise *noise)
{
    const Components axes = principal_axes(host, points, noise->points.count);
    const int known = axes.numbers <= MOST_SHARES ? axes.numbers : MOST_SHARES / 2;
    double left = 1;

    for (int j = 0; j < noise->space.numbers; j++) {
        noise->deviations[j] =
            sqrt(j < known ? axes.shares[j] : fmax(left, 0) / (axes.numbers - known));
        left -= j < known ? axes.shares[j] : 0;
    }
}

Noise *noise_create(Host *host, const Points *points, int64_t rows)
{
    Noise *noise = host_alloc_zero(host, 1, sizeof(Noise));

    noise->space = noise_space(points->space);

    const size_t axes = noise->space.numbers;
    double *scale = host_alloc(host, axes, sizeof(double));

    noise->space.scale = scale;
    noise->space.log_unit = host_alloc_zero(host, axes, sizeof(double));
    noise->deviations = host_alloc(host, axes, sizeof(double));
    for (size_t j = 0; j < axes; j++)
        scale[j] = 1;
    noise->values = host_alloc(host, rows * axes, sizeof(double));
    noise->points = (Points){
        .space = &noise->space, .count = rows, .rows = host_alloc(host, rows, sizeof(double *))};
    for (int64_t i = 0; i < rows; i++)
        noise->points.rows[i] = noise->values + i * axes;
    measure_deviations(host, points, noise);
    return noise;
}

void noise_free(Host *host, Noise *noise)
{
    host_free_all(host, noise->space.scale, noise->space.log_unit, noise->deviations, noise->values,
                  noise->points.rows, noise);
}

/* Box and Muller's transform. */
static double random_gaussian(Random *random)
{
    const double radius = sqrt(-2 * log1p(-random_unit(random)));

    return radius * cos(2 * M_PI * random_unit(random));
}

void noise_draw(Host *host, Noise *noise, NoiseShape shape, Random *random)
{
    const int axes = noise->space.numbers;

    for (int64_t i = 0; i < noise->points.count; i++) {
        for (int j = 0; j < axes; j++)
            noise->values[i * axes + j] =
                noise->deviations[j] * (shape == NOISE_GAUSSIAN
                                            ? random_gaussian(random)
                                            : sqrt(12) * (random_unit(random) - 0.5));
        host_check_at(host, i, 16 * (int64_t)axes);
    }
}

double noise_memory(const Space *space, int64_t rows)
{
    const double width = space_centre_width(space);
    const double measuring = (2.0 * measured_rows(space, rows) + MOST_SHARES + 8) * (width + 4);

    return sizeof(double) * (measuring + (double)(rows + 64) * (noise_space(space).numbers + 1));
}
