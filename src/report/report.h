/* The segment report: one HTML page, which is well-formed XML too. */
#ifndef REPORT_REPORT_H
#define REPORT_REPORT_H

#include "postgres.h"

#include "nodes/pg_list.h"

#include "engine/validity/stability.h"
#include "explain/rules.h"
#include "plots/scatter.h"

/* As the end of a flow: the row is new, is gone, or has no segment. */
#define OUTSIDE (-1)

/* Counts are doubles, segments count from 0, and times are in seconds. */
typedef struct ReportedSegment {
    double size;
    double share;
} ReportedSegment;

typedef struct Flow {
    int from;
    int to;
    double rows;
} Flow;

typedef struct ReportedRun {
    double number;
    double ran_at;
    double rows;
    double added;
    double moved;
    double drift;  /* NaN if it has none */
    double *sizes; /* per segment; NaN where they are not known */
} ReportedRun;

/* What has happened since the segments were made, or since a later time. */
typedef struct History {
    int run_count;
    ReportedRun *runs; /* at least one, the latest last */
    bool is_refreshed;
    bool has_moves;        /* a table with no key records none */
    double moved_by_model; /* at the last run: the rows that only the refit moved */
    double flows_since;
    int flow_count;
    Flow *flows; /* net, those that stayed included, the largest first */
} History;

/* What the rows say today.  A part that was not asked for, or cannot be had, is NULL. */
typedef struct Findings {
    const Scatter *scatter;
    const Profile *outcomes; /* its first outcome_count features are outcomes */
    int outcome_count;
    const Feature *value; /* one of its features */
    const Rules *rules;   /* a label is a segment's number, from 1 */
    const Stability *stability;
} Findings;

/* Features have the names that the reader is to see. */
typedef struct Report {
    const char *title;
    const char *target;
    const char *column;
    const char *noun; /* what the rows are, in the plural */
    List *notices;    /* sentences that the reader must not miss */
    int k;
    const char **names;
    ReportedSegment *segments;
    const Profile *profile;
    Findings findings;
    History history;
} Report;

void write_report(StringInfo out, const Report *report);

#endif
