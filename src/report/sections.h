/*
 * The sections of a report, and the pieces that they share.  One with nothing to say is left out.
 */
#ifndef REPORT_SECTIONS_H
#define REPORT_SECTIONS_H

#include "report/html.h"
#include "report/report.h"

/* A chart is drawn small and shown larger, so that its text can still be read on a phone. */
#define CHART_WIDTH 440

/* outcomes.c */
void write_outcome_findings(StringInfo list, const Report *report);
void write_outcomes(StringInfo out, const Report *report);

/* heat_map.c */
void write_heat_map(StringInfo out, const Report *report);

/* rule_list.c */
void write_rules(StringInfo out, const Report *report);

/* firmness.c */
void write_firmness_finding(StringInfo list, const Report *report);
void write_firmness(StringInfo out, const Report *report);

/* changes.c */
void write_change_findings(StringInfo list, const Report *report);
void write_sizes(StringInfo out, const Report *report);
void write_moves(StringInfo out, const Report *report);
void write_drift(StringInfo out, const Report *report);

/* pieces.c */

/* Two cells: a badge and a name.  For OUTSIDE, the name is the one given. */
void write_segment_cells(StringInfo out, const Report *report, int segment, const char *if_none);

/* A cell with a bar in a segment's colour, or in grey for OUTSIDE. */
void write_bar_cell(StringInfo out, double length, int segment);

/* A segment's name in bold, within a sentence. */
void write_segment_name(StringInfo out, const Report *report, int segment);

/* "1,200 customers", or "1 row". */
const char *count_of_rows(const Report *report, double count);

/* "2026-03-01 02:00 UTC", or the day alone. */
const char *time_label(double seconds);
const char *day_label(double seconds);

/* A percentage that may lie outside 0 to 100; empty for NaN. */
const char *share_label(double share);

static inline const ReportedRun *last_run(const Report *report)
{
    return &report->history.runs[report->history.run_count - 1];
}

#endif
