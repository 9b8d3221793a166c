/* Making, checking and dropping the parts of a segmentation. */
#ifndef SEGMENT_STORE_SIDE_TABLES_H
#define SEGMENT_STORE_SIDE_TABLES_H

#include "segment/store/segmentation.h"

/* The columns of a table of runs that format 1 did not have. */
#define NEWER_RUN_COLUMNS(each)                                                                    \
    each "deleted bigint, " each "sizes bigint[], " each "names text[], " each "warning text"

/* Create a side table that is missing, for its owner alone.  Moves need the record's key. */
void create_side_table(Segmentation *segmentation, PartKind kind);

/* Create the marker of the segment column, unless it is there. */
void mark_column(Segmentation *segmentation);

/*
 * Keep the recorded moves, if any, in a table that is no part of ours; and drop the table of moves.
 */
void retire_moves(const Segmentation *segmentation);

/* Give a key's column there a new type.  If a logged key has no such value, the moves are set
 * aside. */
void retype_moves(Segmentation *segmentation, const char *column, Oid type);

/* In a step of give_way.h. */
void drop_parts(const Segmentation *segmentation);

/* The names of the key's columns in the table of moves. */
List *move_key_names(const Record *record);

void require_side_table(const Segmentation *segmentation, PartKind kind);
void require_side_column(const Segmentation *segmentation, PartKind kind, const char *name,
                         Oid type);

/*
 * Say what a subscriber needs, if a publication has these new tables, or a new column of the
 * target.
 */
void warn_of_publications(const Segmentation *segmentation, const List *changed_tables);

/* A column that the segmentation writes in the table of centroids. */
typedef struct CentroidColumn {
    const char *feature; /* NULL for the one that holds all features, where there are too many */
    const char *name;
    Oid type;
} CentroidColumn;

List *centroid_columns(const FeatureSpace *features);

#endif
