/*
 * The parts of segmentations, as the catalog shows them.
 *
 * One rule ties a segmentation together: each part has a marker called segmentation_<id>_<part>.
 * A side table's marker is its primary key.  The segment column's is a sequence that it owns, and
 * that nothing draws from.  PostgreSQL keeps both with their object through a rename, a move, a
 * dump and pg_upgrade, drops them with it, and lets only the object's owner make them.
 */
#ifndef SEGMENT_STORE_PARTS_H
#define SEGMENT_STORE_PARTS_H

#include "postgres.h"

#include "access/attnum.h"
#include "nodes/pg_list.h"

#define ID_LENGTH 12

/*
 * With the id, the name of segment_trigger's trigger.  Triggers fire in the order of their names.
 */
#define TRIGGER_PREFIX "zz_segmentation_"

typedef enum PartKind {
    PART_DEFINITION,
    PART_MEMBERS,
    PART_RUNS,
    PART_CENTROIDS,
    PART_MOVES,
    PART_COLUMN,
    PART_KINDS
} PartKind;

extern const char *const part_names[PART_KINDS];

typedef struct Part {
    char id[ID_LENGTH + 1];
    PartKind kind;
    Oid marker;
    Oid table; /* the side table, or the one that has the column */
    AttrNumber column;
    Oid schema;
    Oid owner;
} Part;

/*
 * The parts with this id, or all those of the database if it is NULL.  Anyone may have made them.
 */
List *list_parts(const char *id);

char *marker_name(const char *id, PartKind kind);

/*
 * A name of up to 63 bytes that ends in the suffix.  A hash stands for what is cut from the stem.
 */
char *short_name(const char *stem, const char *suffix);

/* InvalidOid if there is no such relation. */
Oid relation_owner(Oid relation);
Oid relation_file(Oid relation);

/* An error if it is gone. */
char *relation_name(Oid relation);

/* The column that a name means, in any letter case, by its true name; or NULL. */
char *find_column(Oid relation, const char *name);

/* The same for a column that must be there. */
char *require_column(Oid relation, const char *name);

/* InvalidOid if there is no column of exactly that name. */
Oid column_type(Oid relation, const char *name);

/* The same, but for a domain the type beneath it.  A key of the past need not meet today's checks.
 */
Oid column_base_type(Oid relation, const char *name);

bool has_name(const List *names, const char *name);

/* A table's parents, their parents, and so on. */
List *table_ancestors(Oid table);

/* Those, the table itself, and all that descend from it. */
List *table_lineage(Oid table);

#endif
