/* The rows of one fit: collected as they arrive, then turned into points in a feature space. */
#ifndef FEATURES_DATASET_H
#define FEATURES_DATASET_H

#include "features/layout.h"

typedef struct Dataset {
    Host *host;
    MemoryContext context;
    const Options *options;
    const FeatureSpace *inherited; /* the features of a model that the fit starts from, or NULL */
    Layout layout;
    bool owns_fields;
    Vocabulary vocabulary;
    Rows rows;
    double *widened;      /* if they are float32: scratch for one of them */
    const Census *census; /* if the rows are only a sample */
    bool is_pilot;        /* too small a sample to tell a mistake by */
    bool has_copies;      /* a row of the sample stands for several that are equal to it */
    bool is_batch;        /* its rows go on to another dataset, which refuses too many levels */
} Dataset;

/* It keeps its rows in the context that is current now.  The arguments must outlive it. */
void dataset_init(Dataset *dataset, Host *host, const Options *options, const Layout *layout);

/* Add a row.  It leaves garbage in the current memory context. */
void dataset_add(Dataset *dataset, const Datum *values, const bool *nulls, double weight);

/* Add a row that layout_read has filled. */
void dataset_add_read(Dataset *dataset, const double *row, double weight);

/* Add the stored rows of a dataset with the same layout, as rows_append_copies does. */
double *dataset_add_stored(Dataset *dataset, const double *rows, const double *weights, int *count);

/* Add a row with no features, to keep its place. */
void dataset_add_blank(Dataset *dataset);

/* Give a vector, which has had no value yet, its length. */
void dataset_size_vector(Dataset *dataset, int field_index, int length);

/* The same for each such vector that has a value in this row. */
void dataset_size_vectors(Dataset *dataset, const Datum *values, const bool *nulls);

/* Check any unchecked places against the rows, which it brings into line: see place_layout.h. */
void dataset_settle_places(Dataset *dataset);

/* About the bytes that the rows so far need anew, if this one gives vectors their lengths; or 0. */
double dataset_widening_memory(const Dataset *dataset, const Datum *values, const bool *nulls);

/* The columns and the shape of the features, with nothing scaled and no level. */
FeatureSpace dataset_outline(const Dataset *dataset);

/* Give an outline the levels of the vocabulary, which levels_sort has ordered. */
void dataset_list_levels(const Dataset *dataset, FeatureSpace *features);

/* Lower the host's threads until dataset_prepare has its memory.  False if even one lacks it. */
bool dataset_make_room(const Dataset *dataset);

typedef struct Prepared {
    FeatureSpace features;
    Points points;        /* the rows that weigh and have a position */
    bool has_only_strays; /* some values look like placeholders, and no far group lies past a cap */
    Space uncapped; /* the points' space if no row lies past a cap, which is quicker to place in */
} Prepared;

/*
 * Number the levels, order the rows, refuse likely mistakes and choose the scaling.  Returns NULL
 * if there is no point.  More rows may be added afterwards, and the dataset prepared again.
 */
Prepared *dataset_prepare(Dataset *dataset);

/*
 * The position of any row, by its order of arrival; false if it has none.  A level that only rows
 * of weight 0 have counts as missing.
 */
bool dataset_place(const Dataset *dataset, const Prepared *prepared, int64 index, double *position);

#endif
