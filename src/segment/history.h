/* What a segmentation's side tables say: its segments, the moves of its last run, and its runs. */
#ifndef SEGMENT_HISTORY_H
#define SEGMENT_HISTORY_H

#include "pg/json.h"

/* As the end of a flow: the row is new, or has lost its segment. */
#define NO_SEGMENT (-1)

/* Counts are doubles, and segments count from 0. */
typedef struct Segment {
    const char *name;
    const char *description;
    double size;
    double share;
    double gained; /* at the last run */
    double lost;
} Segment;

typedef struct Flow {
    int from;
    int to;
    double rows;
    double by_model; /* of those: the rows that only the refit moved */
} Flow;

typedef struct Run {
    double number;
    double ran_at; /* in seconds */
    const char *kind;
    double rows;
    double added;
    double moved;
    double drift; /* NaN if it has none */
} Run;

typedef struct History {
    const char *target;
    const char *column;
    int k;
    Segment *segments;
    bool has_moves; /* a table with no key records none */
    int flow_count;
    Flow *flows; /* the largest first */
    int run_count;
    Run *runs; /* at least one, the latest last */
} History;

/* Reads what _segment_history() gives, for a model of k clusters. */
History history_from_json(Json document, int k);

#endif
