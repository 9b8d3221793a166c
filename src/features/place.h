/*
 * A place is a latitude and a longitude.  The engine sees it as a point on a sphere: three derived
 * numbers on one scale, so that the Euclidean distance is the chord.  That has no seam at the date
 * line or the poles, and orders distances as great circles do.
 */
#ifndef FEATURES_PLACE_H
#define FEATURES_PLACE_H

#include "features/feature_space.h"

/* The mean radius in metres, which PostGIS also takes for its sphere. */
#define EARTH_RADIUS 6371008.7714

#define DEGREE (M_PI / 180)

/* Longitudes may run from -180 to 180, or from 0 to 360. */
static inline bool is_on_earth(double latitude, double longitude)
{
    return fabs(latitude) <= 90 && longitude >= -180 && longitude <= 360;
}

/* The slots of the place whose latitude a column holds.  The name is left out. */
PlaceSlots place_of_column(const Column *columns, int count, const Column *latitude);

/* Every place among some columns, in the order of their latitudes; NULL if there is none. */
PlaceSlots *list_places(const Column *columns, int count, int *place_count);

/* Until the check, a row at 0, 0 has only this axis, so that a survey's statistics count them. */
#define ORIGIN_MARK 1

/*
 * Work out a row's point on the unit sphere.  A place that is incomplete, out of range or unknown
 * has none, and loses its own two numbers too, unless it is still unchecked.
 */
void derive_place(const PlaceSlots *place, double *row);

/* The latitude or the longitude in the direction of a vector, which need not have length 1. */
double coordinate_of_direction(const double vector[SPHERE_AXES], bool is_longitude);

/* As in "51.5, -0.12". */
char *place_text(double latitude, double longitude);

/* In metres: the great circle between two such directions. */
double great_circle(const double a[SPHERE_AXES], const double b[SPHERE_AXES]);

/* Whether a place is the only feature.  Distances are then in metres. */
static inline bool is_lone_place(const FeatureSpace *features)
{
    return space_columns(&features->space) == 2 + SPHERE_AXES &&
           is_of_place(features->columns[0].coordinates);
}

/* Where its point on the sphere then begins. */
#define LONE_SPHERE_SLOT 2

/*
 * Between the distances that a user gives and gets, and Euclidean ones between positions.  They
 * differ only for a lone place: the one is the great circle, and the other the scaled chord.
 */
double distance_in_space(const FeatureSpace *features, double distance);
double distance_for_user(const FeatureSpace *features, double distance);

#endif
