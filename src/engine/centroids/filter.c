/*
 * Preparing centres for the float32 filter.
 *
 * The filter scores a centre by (1 - g) |c|^2 - 2 x.c.  With g = 2 (d + 4) 2^-24, rounding moves
 * that by less than g (|x|^2 + |c|^2) (Higham, Accuracy and Stability of Numerical Algorithms,
 * chapter 3).  The origin is a median, which keeps both lengths small for all but the outliers.
 */
#include "engine/centroids/filter.h"

#include <math.h>
#include <string.h>

/* A power of two that brings a typical distance near 1.  Its square must stay within a double. */
static double choose_magnification(const Space *space, double reach)
{
    for (int j = 0; j < space->categories; j++)
        reach = fmax(reach, sqrt(space->mismatch[j]));
    return reach > 0 ? ldexp(1, (int)smaller(-ilogb(reach), 300)) : 1;
}

static size_t float_count(const Space *space, int capacity)
{
    return (size_t)centres_stride(capacity) * (space_centre_width(space) + 2);
}

double filter_memory(const Space *space, int capacity)
{
    return (double)float_count(space, capacity) * sizeof(float) + middle_memory(space);
}

Filter filter_create(Host *host, const PointView *view, int capacity)
{
    const Space *space = view->space;
    Filter filter = {.space = space, .has_missing = view->has_missing};
    double reach;

    filter.origin = view_middle(host, view, &reach);
    filter.magnification = choose_magnification(space, reach);
    filter.error = (float)(space_columns(space) + 4 + 2 * view->has_missing) * 0x1p-23F;
    filter.level_costs = host_alloc(host, float_count(space, capacity), sizeof(float));
    filter.offsets =
        filter.level_costs + (size_t)centres_stride(capacity) * (space_levels(space) + 1);
    filter.factors = filter.offsets + centres_stride(capacity);
    return filter;
}

void filter_free(Host *host, Filter *filter)
{
    host_free(host, filter->origin);
    host_free(host, filter->level_costs);
}

static void load_numbers(Filter *filter, int index, const double *centre)
{
    const int numbers = filter->space->numbers;
    float *factors = filter_factors(filter, index);
    double squares = 0;

    for (int j = 0; j < numbers; j++) {
        double coordinate = (centre[j] - filter->origin[j]) * filter->magnification;

        coordinate = coordinate < FILTER_LIMIT ? coordinate : FILTER_LIMIT;
        coordinate = coordinate > -FILTER_LIMIT ? coordinate : -FILTER_LIMIT;
        factors[(size_t)j * TILE_CENTRES] = (float)(-2 * coordinate);
        squares += coordinate * coordinate;
    }
    if (filter->by_centre != NULL) {
        float *coordinates = filter->by_centre + (size_t)index * padded_numbers(numbers);

        for (int j = 0; j < padded_numbers(numbers); j++)
            coordinates[j] = j < numbers ? factors[(size_t)j * TILE_CENTRES] / -2 : 0;
    }
    filter->offsets[index] = (float)((1 - filter->error) * squares);
}

static void load_levels(Filter *filter, const Centres *centres)
{
    const size_t stride = centres_stride(filter->k);
    const size_t count = stride * space_levels(filter->space);
    const double factor = (1 - filter->error) * filter->magnification * filter->magnification;
    const double *costs = centres->level_costs;

    for (size_t i = 0; i < count; i++)
        filter->level_costs[i] = (float)(costs[i] * factor);
    memset(filter->level_costs + count, 0, stride * sizeof(float));
}

void filter_load(Host *host, Filter *filter, const double *values, const Centres *centres)
{
    filter->k = centres->k;
    for (int index = 0; index < filter->k; index++) {
        load_numbers(filter, index, values + (size_t)index * space_centre_width(filter->space));
        host_check_at(host, index, space_centre_width(filter->space));
    }
    if (filter->space->categories > 0)
        load_levels(filter, centres);
}

float filter_above(const Filter *filter, double squared_distance)
{
    double distance = sqrt(squared_distance) * filter->magnification;

    return distance < FILTER_LIMIT ? (float)distance * ROUND_UP + 0x1p-50F : INFINITY;
}
