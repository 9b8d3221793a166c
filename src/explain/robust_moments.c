/*
 * A tally has each number's moments twice: as the user gave it, and of its positions, which know
 * nothing of values past the caps.  The second give the capped moments exactly for a linear number.
 * For a logged one they give those of a lognormal distribution: an estimate, which is used only
 * where the plain moments are clearly distorted.
 */
#include "explain/robust_moments.h"

#include "utils/datetime.h"

#include "features/place.h"

#include <math.h>

/*
 * The plain variance is distorted past these multiples of the capped one.  Under a log, that
 * catches any shift of the mean over a tenth of a deviation by 0.2% of the rows.
 */
#define LINEAR_DISTORTION 1.001
#define LOGGED_DISTORTION 4

static RobustMoments lognormal_moments(RobustMoments logged, double unit)
{
    const double size = unit * exp(fabs(logged.mean) + logged.variance / 2);

    return (RobustMoments){copysign(size - unit, logged.mean),
                           size * size * expm1(logged.variance)};
}

RobustMoments capped_moments(const Moments *moments, Transform transform)
{
    const RobustMoments plain = {moments->mean, moments->squares / moments->weight};

    if (transform.low == -MAX_MAGNITUDE && transform.high == MAX_MAGNITUDE)
        return plain;

    const double scale = transform.scale;
    RobustMoments capped = {moments->position_mean / scale,
                            moments->position_squares / moments->weight / scale / scale};
    bool is_distorted = plain.variance > LINEAR_DISTORTION * capped.variance;

    if (transform.log_unit > 0) {
        capped = lognormal_moments(capped, transform.log_unit);

        /* A heavy tail also has excess variance, but seldom as much as one row at the cap adds. */
        const double to_cap =
            (plain.mean > capped.mean ? transform.high : transform.low) - capped.mean;

        is_distorted = plain.variance > LOGGED_DISTORTION * capped.variance &&
                       (plain.variance - capped.variance) * moments->weight > to_cap * to_cap;
    }
    is_distorted |= plain.mean < transform.low || plain.mean > transform.high;
    return is_distorted && isfinite(capped.mean + capped.variance) ? capped : plain;
}

/*
 * The variance is -2 ln R, where R is the length of the mean on the unit circle (Mardia and Jupp,
 * Directional Statistics).
 */
RobustMoments circular_moments(const Moments *clock)
{
    const double scatter = (clock[0].squares + clock[1].squares) / clock->weight; /* 1 - R^2 */
    const double radian = SECS_PER_DAY / (2 * M_PI);

    return (RobustMoments){time_of_direction(clock[0].mean, clock[1].mean),
                           -log1p(-fmin(scatter, 1 - 1e-9)) * radian * radian};
}

MeanPlace mean_place(const Space *space, const Moments *sphere, const PlaceSlots *place)
{
    const double scale = space->scale[place->sphere];
    double direction[SPHERE_AXES];
    double squares = 0;

    if (sphere->weight == 0)
        return (MeanPlace){NAN, NAN, NAN};
    for (int j = 0; j < SPHERE_AXES; j++) {
        direction[j] = scale > 0 ? sphere[j].position_mean : sphere[j].mean;
        squares += scale > 0 ? sphere[j].position_squares / scale / scale : sphere[j].squares;
    }
    return (MeanPlace){coordinate_of_direction(direction, false),
                       coordinate_of_direction(direction, true), squares / sphere->weight};
}

double robust_mean(const void *feature_space, const Moments *moments, int number)
{
    const FeatureSpace *features = feature_space;

    for (int i = 0; features->scalings[number] == SCALING_CIRCULAR && i < features->column_count;
         i++) {
        if (features->columns[i].slot == number && features->columns[i].kind == KIND_TIME)
            return circular_moments(moments + features->columns[i].derived_slot).mean;
    }
    for (int i = 0; features->scalings[number] == SCALING_PLACE && i < features->column_count;
         i++) {
        if (!has_sphere(features->columns[i].coordinates))
            continue;

        const PlaceSlots place =
            place_of_column(features->columns, features->column_count, &features->columns[i]);
        const MeanPlace mean = mean_place(&features->space, moments + place.sphere, &place);

        if (number == place.latitude || number == place.longitude)
            return number == place.latitude ? mean.latitude : mean.longitude;
    }
    return capped_moments(&moments[number], feature_transform(features, number)).mean;
}
