/* Numbering the different values of any type that can be sorted, with that type's own equality. */
#ifndef INPUT_LABEL_MAP_H
#define INPUT_LABEL_MAP_H

#include "postgres.h"

#include "lib/rbtree.h"
#include "utils/sortsupport.h"

#include "engine/runtime/host.h"

typedef struct LabelCount {
    RBTNode node;
    Datum value;
    int32 number; /* from 0, in the order of arrival */
    int64 rows;   /* how often it has been added */
} LabelCount;

typedef struct LabelMap {
    int32 count;

    /* Private. */
    Host *host;
    RBTree *tree;
    SortSupportData order;
    int16 type_length;
    bool by_value;
} LabelMap;

/* It keeps the labels in the context that is current now, within the host's memory limit. */
LabelMap *label_map_create(Host *host, Oid type, Oid collation);

/*
 * Count a value, which is not NULL.  The caller should reset the current memory context now and
 * then.
 */
const LabelCount *label_map_add(LabelMap *label_map, Datum value);

/* The place of each label's number in the order of the values.  Text is in byte order. */
int *label_map_ranks(const LabelMap *label_map);

#endif
