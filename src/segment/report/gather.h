/* Gathering what a report shows, from the options, the side tables and the rows. */
#ifndef SEGMENT_REPORT_GATHER_H
#define SEGMENT_REPORT_GATHER_H

#include "pg/names.h"
#include "report/report.h"
#include "segment/store/segmentation.h"

typedef struct ReportOptions {
    Options common; /* unused */
    const char *title;
    const char *noun;
    NameList labelled; /* the columns that have a label */
    const char **labels;
    NameTable *label_finder;
    NameList outcomes;
    const char *value;
    const char *x;
    const char *y;
    Parameter since;
} ReportOptions;

/* options.c */

/* The document may be NULL. */
const ReportOptions *report_options(Jsonb *document);

/* A copy of a feature, or a profile, with the user's labels for names. */
Feature *label_feature(const ReportOptions *options, const Feature *feature);
Profile *label_profile(const ReportOptions *options, Profile profile);

/*
 * past.c: fills in the names, the segments and the history, and adds any warning of the last run.
 */
void read_past(Report *report, const Segmentation *segmentation, Parameter since);

/* findings.c: it reads the target and its source, as the caller.  The profile is the model's. */
Findings read_findings(Segmentation *segmentation, const ReportOptions *options, const Model *model,
                       const Profile *profile);

#endif
