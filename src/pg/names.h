/* Finding what a user's name refers to, and guessing at what a misspelt one meant. */
#ifndef PG_NAMES_H
#define PG_NAMES_H

#include "postgres.h"

typedef struct NameTable NameTable;

/* For many look-ups among the same names, which must outlive it.  NULL entries are passed over. */
NameTable *name_table(const char *const *names, int count);

/*
 * The index of the exact name, or else of the only one that matches in another letter case; -1 if
 * there is none.  Several matches are an error.
 */
int name_table_find(NameTable *table, const char *name);

/* The same for a column that must be there. */
int name_table_column(NameTable *table, const char *name);

/* name_table_find and name_table_column, for a single look-up. */
int name_index(const char *name, const char *const *names, int count);
int column_index(const char *name, const char *const *names, int count);

/* Refuse a name that is there twice. */
void check_names_differ(const char *const *names, int count);

/* The name that this one is most likely a slip for, or NULL if none is close. */
const char *nearest_name(const char *name, const char *const *names, int count);

/* For ereport: a hint with the nearest name, if there is one. */
int errhint_nearest(const char *name, const char *const *names, int count);

#endif
