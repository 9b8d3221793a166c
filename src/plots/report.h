/* The segment report: one HTML page, which is well-formed XML too. */
#ifndef PLOTS_REPORT_H
#define PLOTS_REPORT_H

#include "plots/scatter.h"

/* As the end of a flow: the row is new, is gone, or has no segment. */
#define OUTSIDE (-1)

/* Counts are doubles, and segments count from 0. */
typedef struct ReportedSegment {
    const char *name;
    const char *description;
    double size;
    double share;
    double gained; /* at the last run */
    double lost;
} ReportedSegment;

typedef struct Flow {
    int from;
    int to;
    double rows;
    double by_model; /* of those: the rows that only the refit moved */
} Flow;

typedef struct ReportedRun {
    double number;
    double ran_at; /* in seconds */
    const char *kind;
    double rows;
    double added;
    double moved;
    double drift; /* NaN if it has none */
} ReportedRun;

/* What a segmentation's side tables say. */
typedef struct History {
    const char *target;
    const char *column;
    int k;
    ReportedSegment *segments;
    bool has_moves; /* a table with no key records none */
    int flow_count;
    Flow *flows; /* of the last run, the largest first */
    int run_count;
    ReportedRun *runs;   /* at least one, the latest last */
    const char *warning; /* of the last run, or NULL */
} History;

void write_report(StringInfo out, const History *history, const Scatter *scatter);

#endif
