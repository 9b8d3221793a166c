/* Between latitudes and longitudes, points on the sphere, and metres. */
#include "features/place.h"

PlaceSlots place_of_column(const Column *columns, int count, const Column *latitude)
{
    PlaceSlots place = {.latitude = latitude->slot,
                        .longitude = latitude->slot + 1,
                        .sphere = latitude->derived_slot + latitude->flags_missing,
                        .is_unchecked = latitude->coordinates.is_unchecked,
                        .lacks_origin = latitude->coordinates.lacks_origin};

    for (const Column *column = columns; !latitude->is_vector && column < columns + count;
         column++) {
        if (column->coordinates.role == HOLDS_LONGITUDE &&
            column->coordinates.pair == latitude->coordinates.pair) {
            place.longitude = column->slot;
            place.longitude_name = column->name;
        }
    }
    return place;
}

PlaceSlots *list_places(const Column *columns, int count, int *place_count)
{
    PlaceSlots *places = NULL;

    *place_count = 0;
    for (const Column *column = columns; column < columns + count; column++) {
        if (!has_sphere(column->coordinates))
            continue;
        if (places == NULL)
            places = palloc((columns + count - column) * sizeof(PlaceSlots));

        PlaceSlots *place = &places[(*place_count)++];

        *place = place_of_column(columns, count, column);
        place->name = !column->is_vector ? psprintf("%s, %s", column->name, place->longitude_name)
                      : column->name[0] != '\0' ? column->name
                                                : "lat, lon";
    }
    return places;
}

/* Rounding, by under 0.1 mm, keeps the last bits of the C library's functions out of the labels. */
static double steady(double value)
{
    return rint(value * 1e11) / 1e11 + 0.0;
}

void derive_place(const PlaceSlots *place, double *row)
{
    double *sphere = row + place->sphere;
    const bool is_doubtful = row[place->latitude] == 0 && row[place->longitude] == 0 &&
                             (place->is_unchecked || place->lacks_origin);

    if (unlikely(is_doubtful || !is_on_earth(row[place->latitude], row[place->longitude]))) {
        sphere[0] = sphere[1] = sphere[2] = NAN;
        if (!place->is_unchecked)
            row[place->latitude] = row[place->longitude] = NAN;
        else if (is_doubtful)
            sphere[ORIGIN_MARK] = 0;
        return;
    }

    const double latitude = row[place->latitude] * DEGREE;
    const double longitude = row[place->longitude] * DEGREE;

    sphere[0] = steady(cos(latitude) * cos(longitude));
    sphere[1] = steady(cos(latitude) * sin(longitude));
    sphere[2] = steady(sin(latitude));
}

/* To eight decimals, or a millimetre, so that the mean of one place is that place. */
double coordinate_of_direction(const double vector[SPHERE_AXES], bool is_longitude)
{
    const double angle =
        is_longitude ? atan2(vector[1], vector[0]) : atan2(vector[2], hypot(vector[0], vector[1]));

    return rint(angle / DEGREE * 1e8) / 1e8 + 0.0;
}

char *place_text(double latitude, double longitude)
{
    return psprintf("%s, %s", number_to_text(KIND_NUMBER, latitude),
                    number_to_text(KIND_NUMBER, longitude));
}

/* Unlike an arc cosine, this is accurate at any angle. */
double great_circle(const double a[SPHERE_AXES], const double b[SPHERE_AXES])
{
    const double sine = hypot(hypot(a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2]),
                              a[0] * b[1] - a[1] * b[0]);

    return EARTH_RADIUS * atan2(sine, a[0] * b[0] + a[1] * b[1] + a[2] * b[2]);
}

double distance_in_space(const FeatureSpace *features, double distance)
{
    if (!is_lone_place(features))
        return distance;

    const double angle = distance / EARTH_RADIUS;

    /* Past half the way round, it must reach the antipode whatever the rounding. */
    return features->space.scale[LONE_SPHERE_SLOT] * (angle < M_PI ? 2 * sin(angle / 2) : M_PI);
}

double distance_for_user(const FeatureSpace *features, double distance)
{
    if (!is_lone_place(features) || !(distance > 0))
        return distance;
    return 2 * EARTH_RADIUS * asin(fmin(distance / features->space.scale[LONE_SPHERE_SLOT] / 2, 1));
}
