/* Finding what a user's name refers to. */
#ifndef PG_NAMES_H
#define PG_NAMES_H

#include "postgres.h"

/*
 * The index of the exact name, or else of the only one that matches in another letter case; -1 if
 * there is none.  Several matches are an error.  NULL entries are passed over.
 */
int name_index(const char *name, const char *const *names, int count);

/* Refuse a name that is there twice. */
void check_names_differ(const char *const *names, int count);

/* For ereport: a hint with the name that is spelt most like this one. */
int errhint_nearest(const char *name, const char *const *names, int count);

/* name_index for a column that must be there. */
int column_index(const char *name, const char *const *names, int count);

#endif
