/* Numbering the values of a source's label column, of any sortable type, and spelling them. */
#ifndef EXPLAIN_LABEL_COLUMN_H
#define EXPLAIN_LABEL_COLUMN_H

#include "input/source.h"

typedef struct LabelColumn LabelColumn;

/* It allocates in the context that is current now.  More than so many labels are an error. */
LabelColumn *label_column_create(Host *host, const Source *source, int attribute, int most_labels);

/* The number of a value that is not NULL, from 0 in the order of arrival. */
int label_column_add(LabelColumn *column, Datum value);

typedef struct SortedLabels {
    int count;
    const char **texts; /* as a cast to text gives them, in the order of the label's type */
    int *ranks;         /* the place in that order of each number */
} SortedLabels;

SortedLabels label_column_sort(const LabelColumn *column);

#endif
