/* One read of a segmented table: each row's features, key and labels, and passes over them. */
#ifndef SEGMENT_RUN_READING_H
#define SEGMENT_RUN_READING_H

#include "engine/sizes/limits.h"
#include "features/layout.h"
#include "segment/run/spool.h"
#include "segment/store/segmentation.h"

/* A table that had rows.  An address means nothing once it has been rewritten. */
typedef struct ReadPartition {
    Oid table;
    Oid file;
} ReadPartition;

typedef struct Reading {
    const Segmentation *segmentation;
    MemoryContext context;
    Spool *rows;
    Spool *deleted; /* the keys that the last run labelled, and that are gone */
    List *partitions;
    bool is_on_citus; /* it or its source; rows then have no address, and one partition */
    int64 labelled;   /* rows that have a value in the segment column */

    uint64 digest; /* of the keys and labels, as they were read */

    /* What the table of members held. */
    int64 member_entries;
    int next_chunk;

    /* The levels that the rows' codes stand for; and today's, in order, as a Space has them. */
    Vocabulary vocabulary;
    const char **labels;
    const int *level_start;

    /* Today's caps; NULL if they are the model's. */
    const double *low;
    const double *high;

    SizeLimits limits; /* as restore_limits last found them */
} Reading;

/* reading.c */

/*
 * Read the table as it is now, with the features of this model.  With no model it reads only keys
 * and labels, under the active snapshot.
 */
Reading *read_table(const Segmentation *segmentation, const Model *model);
void reading_free(Reading *reading);

/* Refuse a run with so many segments, if the memory limit has no room for it. */
void require_run_memory(const Space *space, int k);

/* Refuse a source that lacks a feature of the model, or has it in a type that will not do. */
void check_features(const Segmentation *segmentation, const Model *model);

/* Refuse a key that is repeated in the target, or in the source for a row of the target. */
void check_keys(const Segmentation *segmentation);

/* The condition that a column of the key of the target t equals an expression. */
char *key_equality(const Segmentation *segmentation, const char *name, const char *theirs);

/* A query of the rows that can be labelled.  In its list, t is the target and s any source. */
char *select_from_rows(const Segmentation *segmentation, const char *list);

/* The rows to fit, as the source argument of kmeans_fit. */
char *rows_to_fit(const Segmentation *segmentation);

/* A value of the segment column, as a RowState holds it. */
int32 stored_label(ValueType type, Datum value, bool is_null);

/* A table's primary key, or NIL. */
List *primary_key(Oid table);

/* measure.c */

/* Give each row the label that kmeans_predict would. */
void label_rows_by(Reading *reading, const Model *model, LabelSet set);

/* A copy of all the rows, with the model's codes.  Those with no label weigh nothing. */
Rows labelled_rows(Host *host, Reading *reading, const Model *model, LabelSet set);

/* Which of k segments a row is in, from 0; or -1. */
int32 incumbent_of(const RowState *state, int k);

/* Set today's caps: the model's, but further out where many rows have grown past them. */
void widen_caps(Reading *reading, const Model *model);

/* Mark the few rows that lie absurdly far from their centroid. */
void find_outliers(Reading *reading, const Model *model);

/* The model in today's space, with the statistics of the rows that have each label. */
Model summarise(Reading *reading, const Model *model, LabelSet set, bool with_outliers);

/*
 * The model with today's levels and caps, and no statistics.  Shares of other levels are dropped.
 */
Model in_todays_space(const Reading *reading, const Model *model);

/* The mean squared distance of a model's rows; NaN if it has none. */
double mean_square(const Model *model);

/* Whether both give every row the same label. */
bool same_predictor(const Model *a, const Model *b);

/* Whether they also have the same statistics, but for rounding. */
bool same_summary(const Model *a, const Model *b);

void copy_labels(Reading *reading, LabelSet from, LabelSet to);

/* The rows with each stored label, from 1 to MAX_CLUSTERS.  Sets the highest that a row has. */
int64 *count_sizes(Reading *reading, int *highest);
Parameter sizes_parameter(const int64 *sizes, int count);

/* The rows that had a segment at the last run, and have another label in this set. */
int64 count_moves(Reading *reading, LabelSet set);

/* sizes.c */

/*
 * Change the model's prices, and the labels that it gave, so that they meet the segmentation's size
 * limits.  Returns whether a label had to change.
 */
bool restore_limits(Reading *reading, Model *model, LabelSet set);

#endif
