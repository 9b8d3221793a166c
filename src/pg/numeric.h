/* numeric to double. */
#ifndef PG_NUMERIC_H
#define PG_NUMERIC_H

#include "postgres.h"

/* The same double as a cast gives, but infinite or zero where a cast finds it out of range. */
double numeric_as_double(Datum numeric);

#endif
