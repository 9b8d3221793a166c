/* Reading a point of PostgreSQL's or of PostGIS's, without linking to PostGIS. */
#ifndef INPUT_GEOMETRY_H
#define INPUT_GEOMETRY_H

#include "input/values.h"

/*
 * Its two coordinates, in the order that the type's container says.  They are NaN for an empty
 * point, and infinite for any other shape.
 */
void point_read(ValueType type, const void *point, double numbers[2]);

#endif
