/* A model's profile as an HTML table: a row per feature or level, and a column per segment. */
#ifndef PLOTS_HEAT_MAP_H
#define PLOTS_HEAT_MAP_H

#include "explain/profile.h"

void write_heat_map(StringInfo out, const Profile *profile, const char **names);

#endif
