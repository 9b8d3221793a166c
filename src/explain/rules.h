/* A few rules that tell the labels of a source's rows apart.  Any row matches exactly one. */
#ifndef EXPLAIN_RULES_H
#define EXPLAIN_RULES_H

#include "explain/labelling.h"

#define MOST_RULES 500

/* All that one rule asks of one feature. */
typedef struct Condition {
    const Feature *feature;
    bool admits_null;
    bool admits_values; /* false for "IS NULL" */

    /* A number, in the units of its Kind: low <= x < high.  NaN stands for no bound. */
    double low;
    double high;

    /* A category: one of these levels, or if is_negated any other. */
    bool is_negated;
    int level_count;
    const char **levels;
} Condition;

typedef struct Rule {
    const char *label;
    const char *sql;
    int condition_count;
    Condition *conditions;
    int64 rows;    /* 0 for the rule "false", of a label that no column tells from the others */
    double purity; /* NaN if it has no rows */
    double coverage;
} Rule;

typedef struct Rules {
    int count;
    Rule *rules; /* in the order of the labels, and then by falling coverage */
} Rules;

/* If most_rules is 0, it is twice the labels.  The result lies in the current memory context. */
Rules find_rules(LabellingRequest request, int most_rules);

#endif
