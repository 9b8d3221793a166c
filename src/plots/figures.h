/* Numbers with separators, and counts with their nouns. */
#ifndef PLOTS_FIGURES_H
#define PLOTS_FIGURES_H

#include "postgres.h"

/* With commas between thousands: 12,345.6. */
char *figure_grouped(double value, int decimals);

/* "1 row" or "12,345 rows". */
char *figure_count(double count, const char *noun);

#endif
