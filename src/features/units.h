/* The units that follow the numbers in a column of text, such as '12 kg'. */
#ifndef FEATURES_UNITS_H
#define FEATURES_UNITS_H

#include "features/levels.h"

/* Endings that vary more than this are names, as in addresses. */
#define MOST_UNITS 5

typedef struct Units {
    int count;
    const char *spellings[MOST_UNITS]; /* commonest first; "" for a bare number */
    int values;                        /* how many end in one of them */
} Units;

/* Of values that each start with a number.  The count is 0 if their endings are not units. */
Units units_of(const char *const *values, int count);

/*
 * A SQL expression for the factor that turns a row's number into the commonest unit.  It is NULL
 * for a unit of another size, for the user to fill in.
 */
const char *units_factor(const Units *units, const char *column);

#endif
