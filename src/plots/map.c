/* The projection is equirectangular, and true to scale at the middle latitude of the picture. */
#include "plots/map.h"

#include "features/place.h"

/* With no wider gap than so many degrees, the rows go round the Earth, and it is cut at 180. */
#define LEAST_GAP 60

/* At a pole, a degree of longitude would have no length. */
#define HIGHEST_TRUE_LATITUDE 89

/* The other coordinate of a place or a point; NULL for any other dimension. */
static const Feature *other_coordinate(const Profile *profile, Dimension dimension)
{
    const Feature *own = dimension.role == ROLE_FEATURE ? dimension.feature : NULL;

    if (own == NULL || own->column->coordinates.role == HOLDS_NOTHING)
        return NULL;
    for (const Feature *other = profile->features;
         other < profile->features + profile->feature_count; other++) {
        if (other != own &&
            (own->place != NULL ? other->place == own->place : other->column == own->column))
            return other;
    }
    return NULL;
}

void prefer_map(const Profile *profile, const char *x, const char *y, Dimension chosen[2])
{
    const Dimension given = x != NULL   ? chosen[0]
                            : y != NULL ? chosen[1]
                                        : (Dimension){ROLE_FEATURE, rank_features(profile)[0], 0};
    const Feature *other = other_coordinate(profile, given);

    if (other == NULL || (x != NULL && y != NULL))
        return;

    const bool runs_east = other->place != NULL ? is_longitude(other) : other < given.feature;
    const int axis = x != NULL ? 1 : y != NULL ? 0 : !runs_east;

    chosen[axis] = (Dimension){ROLE_FEATURE, other, 0};
    chosen[!axis] = given;
}

static bool shows_longitude(Dimension dimension)
{
    return dimension.role == ROLE_FEATURE && is_longitude(dimension.feature);
}

/* The same longitude, in the turn that starts at another. */
static double east_of(double start, double longitude)
{
    const double degrees = fmod(longitude - start, 360);

    return start + (degrees < 0 ? degrees + 360 : degrees);
}

/* The middle of the widest gap, counted in whole degrees. */
static double seam_of(const Scatter *scatter, int dimension)
{
    bool is_taken[360] = {false};
    int widest = LEAST_GAP;
    double seam = -180;

    for (int i = 0; i < scatter->dot_count; i++)
        is_taken[(int)east_of(0, scatter->dots[i].place.at[dimension]) % 360] = true;
    for (int degree = 0, gap = 0; degree < 2 * 360; degree++) {
        gap = is_taken[degree % 360] ? 0 : gap + 1;
        if (gap > widest) {
            widest = gap;
            seam = east_of(-360, degree + 1 - gap / 2.0);
        }
    }
    return seam;
}

void unwrap_longitudes(Scatter *scatter)
{
    for (int i = 0; i < 2; i++) {
        if (!shows_longitude(scatter->dimensions[i]))
            continue;

        const double seam = seam_of(scatter, i);

        for (Dot *dot = scatter->dots; dot < scatter->dots + scatter->dot_count; dot++)
            dot->place.at[i] = east_of(seam, dot->place.at[i]);
        for (int cluster = 0; cluster < scatter->profile->summary.tally.k; cluster++)
            scatter->centroids[cluster].at[i] = east_of(seam, scatter->centroids[cluster].at[i]);
    }
}

void mark_map_axes(const Scatter *scatter, Axis *x, Axis *y)
{
    const Dimension *dimensions = scatter->dimensions;
    const Feature *other = other_coordinate(scatter->profile, dimensions[0]);
    Axis *axes[] = {x, y};

    for (int i = 0; i < 2; i++) {
        axes[i]->is_longitude = shows_longitude(dimensions[i]);
        axes[i]->is_latitude = dimensions[i].role == ROLE_FEATURE &&
                               dimensions[i].feature->place != NULL && !axes[i]->is_longitude;
    }
    if (other == NULL || other != dimensions[1].feature)
        return;

    const Axis *north = x->is_latitude ? x : y;
    const double middle = fmin(fabs(north->low + north->high) / 2, HIGHEST_TRUE_LATITUDE);

    for (int i = 0; i < 2; i++)
        axes[i]->unit_length = axes[i]->is_longitude ? cos(middle * DEGREE) : 1;
}
