/*
 * The rows of a source with the labels in one of its columns, whatever gave them.  The source is
 * read once, into a spool, so a volatile or costly query is safe and any size fits.
 */
#ifndef EXPLAIN_LABELLING_H
#define EXPLAIN_LABELLING_H

#include "engine/sampling/reservoir.h"
#include "explain/row_spool.h"
#include "features/dataset.h"
#include "input/source.h"

typedef void (*RowReader)(const Layout *layout, const Datum *values, const bool *nulls,
                          Vocabulary *vocabulary, bool weighs, double *row);

typedef struct LabellingRequest {
    const Source *source;
    const char *label;
    /* If NULL, all but the label.  Those that a fit would refuse are then left out. */
    const NameList *columns;
    const Options *options; /* NULL for the defaults */
    const NameList *wanted; /* columns that stay even if they look like mistakes; or NULL */
    bool keeps_unlabelled;  /* rows with a NULL label get the label k, instead of being left out */
    bool zero_is_noise;     /* the label is an integer, and 0 counts as NULL */
    bool is_quiet;          /* no notice says which columns were left out */
} LabellingRequest;

typedef struct Labelling {
    Host *host;
    int k;
    const char **labels; /* as text, in the order of their own type */
    int64 *sizes;        /* [k + 1]: the rows of each label, then those with none */
    double *weights;     /* [k + 1]: the same by weight */
    /* Levels are numbered in byte order.  Attributes of the layout are those of the source. */
    Dataset dataset;
    FeatureSpace features; /* with nothing scaled */
    int columns;           /* of the feature space */
    bool is_weighted;
    RowSpool spool; /* each row's features, its label from 0, and its weight if it is weighted */
} Labelling;

/* read is layout_read, or one like it.  Rows of weight 0 are left out. */
Labelling *labelling_read(Host *host, LabellingRequest request, RowReader read, int most_labels);

/* For a call whose arguments are source, label, columns and options. */
LabellingRequest labelling_request(FunctionCallInfo fcinfo, const OptionTable *table);

/* For an OptionTable: refuses the keys that only say how to measure a distance. */
void refuse_distance_options(const Options *options);

static inline int row_label(const Labelling *labelling, const double *row)
{
    return (int)row[labelling->columns];
}

static inline double row_weight(const Labelling *labelling, const double *row)
{
    return labelling->is_weighted ? row[labelling->columns + 1] : 1;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): row is a name that the loop declares */
#define for_each_labelled(row, labelling, block)                                                   \
    for (double *row = (block).rows, *const row##_end =                                            \
                                         row + (size_t)(block).count * (labelling)->spool.width;   \
         row < row##_end; row += (labelling)->spool.width)
/* NOLINTEND(bugprone-macro-parentheses) */

/* Different rows, in an order that looks random, each with the weight that it stands for. */
typedef struct LabelledSample {
    int count;
    const double **rows;
    double *weights;
    bool is_whole;   /* it stands for every row exactly */
    bool has_copies; /* a row stands for several that are equal to it */
    Reservoir reservoir;
} LabelledSample;

/* How much likelier a row is to be drawn than it would be otherwise: above 0. */
typedef struct RowEmphasis {
    double (*of)(void *context, const double *row); /* NULL for 1 */
    void *context;
} RowEmphasis;

/*
 * Up to so many of the labelled rows, whatever their order.  Small labels, heavy rows and rows with
 * many copies are more likely to be drawn.
 */
LabelledSample labelling_sample(const Labelling *labelling, int most_rows, uint64 seed);
LabelledSample labelling_sample_emphasised(const Labelling *labelling, int most_rows, uint64 seed,
                                           RowEmphasis emphasis);
void labelled_sample_free(Host *host, LabelledSample *sample);

/* No less than the bytes that a sample takes, for each row that it may have. */
double labelled_sample_row_bytes(const Labelling *labelling);

#endif
