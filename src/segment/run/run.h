/* What a fit and a refresh share: bringing the column up to date, and recording the run. */
#ifndef SEGMENT_RUN_RUN_H
#define SEGMENT_RUN_RUN_H

#include "segment/run/members.h"
#include "segment/run/write.h"

typedef struct Run {
    Writer writer;
    Reading *reading; /* the latest, with LABEL_WANTED */
    const char *kind; /* "fit", "refit" or "relabel" */
    Model model;
    const Model *earlier; /* what gives LABEL_EARLIER; NULL in a fit */
    Model summary;        /* of LABEL_WANTED, and in the end of the column */
    double shift;         /* these two are NaN in a fit */
    double drift;
    const char *warning;
    bool has_new_centroids;

    /*
     * Set by settle_labels.  Labels above k are those of an earlier fit, that could not be changed.
     */
    int highest_label;
    int64 *sizes; /* [highest_label] */
    int64 n;
    int64 skipped;
    int64 added; /* so far, only the rows that the table of members does not account for */
    int64 moved;
} Run;

/* run.c */

/* Write the wanted labels, and count what the column then holds. */
void settle_labels(Run *run);

/* Record the run in the side tables and in the record.  Names may be NULL. */
void record_run(Run *run, ArrayType *names);

/* Before the record's model is replaced, see that the log has it. */
void keep_outgoing_model(const Segmentation *segmentation);

/* centroids.c */

/* Refuse a table of centroids that lacks a column.  With no model, only the fixed ones count. */
void check_centroid_columns(const Segmentation *segmentation, const Model *model);

/* Add rows up to segment k, so that a foreign key accepts the labels. */
void add_centroid_rows(const Segmentation *segmentation, int k);

/* The name of each segment, as the table has it now. */
ArrayType *segment_names(const Segmentation *segmentation);

/* Give the table a column for each feature of the record's model. */
void shape_centroids(Segmentation *segmentation);

/*
 * Raise what that would, as under a view on a column that must go, before any label is written.
 * Returns whether it would add a column.
 */
bool check_can_shape_centroids(const Segmentation *segmentation);

void write_centroids(const Run *run, ArrayType *names);

#endif
