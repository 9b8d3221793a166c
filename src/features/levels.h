/* The levels of one category: a dictionary from a label to a code. */
#ifndef FEATURES_LEVELS_H
#define FEATURES_LEVELS_H

#include "input/values.h"

#define MAX_LEVELS 10000

typedef struct Level {
    Label label; /* terminated, here */
    uint64 hash; /* of the label, so that it is the same under any code */
    bool weighs; /* a row of weight above 0 has it */
} Level;

typedef struct Levels {
    int count;
    int capacity;
    Level *levels;
    struct codes_hash *codes;
} Levels;

/* The label's code, or -1.  Zeroed Levels are empty. */
int levels_find(const Levels *levels, Label label);

/* Copy a label that is not there yet, and return its code. */
int levels_add(Levels *levels, Label label);

/* How many of the levels weigh. */
int levels_weighing(const Levels *levels);

/*
 * Renumber the levels: those that weigh first, each group in byte order, which no collation can
 * change.  Fills in the new code of each old one, and returns how many weigh.
 */
int levels_sort(Levels *levels, int *new_codes);

#endif
