/* The cluster.* settings. */
#ifndef PG_SETTINGS_H
#define PG_SETTINGS_H

#include "postgres.h"

void settings_define(void);

/* The threads that a call may use, its own included. */
int settings_threads(void);

/* cluster.max_memory, in bytes. */
size_t settings_max_memory(void);

/* Whether only a superuser could raise it. */
bool settings_memory_is_at_ceiling(void);

bool settings_report_progress(void);

#endif
