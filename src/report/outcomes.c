/* A panel of bars for each outcome and for the value, and a sentence on what each shows. */
#include "report/sections.h"

#include "miscadmin.h"

#include "plots/figures.h"
#include "report/measures.h"

#include <math.h>

#define MOST_PANELS 24
#define MOST_FINDINGS 3

/* A smaller difference between the ends, in standard deviations, is called none. */
#define LEAST_DIFFERENCE 0.1

/* Nor is one that lies within so many standard errors. */
#define CHANCE_ERRORS 3

static double rows_of(const Report *report, int segment)
{
    return profile_totals(report->findings.outcomes, segment)->rows;
}

static double total_value(const Report *report, int segment)
{
    const Moments *moments =
        profile_moments(report->findings.outcomes, segment, report->findings.value);

    return moments->mean * moments->weight;
}

/* NaN where gains and losses so cancel out that shares of what is left would mislead. */
static double value_share(const Report *report, int segment)
{
    const double total = total_value(report, ALL_CLUSTERS);
    double losses = 0;

    for (int other = 0; other < report->k; other++)
        losses += fmax(-total_value(report, other), 0);
    return total > 2 * losses ? total_value(report, segment) / total : NAN;
}

static double row_share(const Report *report, int segment)
{
    return rows_of(report, segment) / rows_of(report, ALL_CLUSTERS);
}

static const char *total_label(const Report *report, int segment)
{
    const double total = total_value(report, segment);
    const double size = fabs(total_value(report, ALL_CLUSTERS));

    return fabs(total) >= 1e15 || (size > 0 && size < 1)
               ? psprintf("%.3g", total)
               : figure_grouped(total, size < 1000 && total != rint(total) ? 2 : 0);
}

static void write_value_finding(StringInfo list, const Report *report)
{
    int best = 0;

    for (int segment = 1; segment < report->k; segment++)
        best = total_value(report, segment) > total_value(report, best) ? segment : best;
    if (isnan(value_share(report, best)))
        return;
    appendStringInfoString(list, "<li>");
    write_segment_name(list, report, best);
    write_text(list, psprintf(" has the largest share of %s: %s, from %s of %s.",
                              report->findings.value->name, share_label(value_share(report, best)),
                              share_label(row_share(report, best)), report->noun));
    appendStringInfoString(list, "</li>\n");
}

/* The segments in which a measure is highest and lowest, and the z-score between them. */
typedef struct Contrast {
    Measure measure;
    int high;
    int low;
    double z_score;
} Contrast;

static Contrast contrast_of(const Report *report, Measure measure)
{
    Contrast contrast = {measure, -1, -1, 0};

    for (int segment = 0; segment < report->k; segment++) {
        const double z_score = measure_z_score(measure, segment);

        if (isnan(measure_value(measure, segment)))
            continue;
        if (contrast.high < 0 || z_score > measure_z_score(measure, contrast.high))
            contrast.high = segment;
        if (contrast.low < 0 || z_score < measure_z_score(measure, contrast.low))
            contrast.low = segment;
    }
    if (contrast.high >= 0)
        contrast.z_score =
            measure_z_score(measure, contrast.high) - measure_z_score(measure, contrast.low);
    return contrast;
}

static bool is_beyond_chance(const Report *report, Contrast contrast)
{
    return contrast.z_score >= LEAST_DIFFERENCE &&
           contrast.z_score >= CHANCE_ERRORS * sqrt(1 / rows_of(report, contrast.high) +
                                                    1 / rows_of(report, contrast.low));
}

static void write_outcome_finding(StringInfo list, const Report *report, const Feature *outcome)
{
    Measure measures[MOST_FEATURE_MEASURES];
    const int count = feature_measures(report->findings.outcomes, outcome, measures);
    Contrast best = contrast_of(report, measures[0]);

    for (int i = 1; i < count && measures[i].level != MISSING_LEVEL; i++) {
        const Contrast contrast = contrast_of(report, measures[i]);

        best = contrast.z_score > best.z_score ? contrast : best;
    }
    appendStringInfoString(list, "<li>");
    if (is_beyond_chance(report, best)) {
        write_text(list, psprintf("%s: from %s in ", measure_name(best.measure),
                                  measure_text(best.measure, best.high)));
        write_segment_name(list, report, best.high);
        write_text(list, psprintf(" to %s in ", measure_text(best.measure, best.low)));
        write_segment_name(list, report, best.low);
        write_text(list,
                   psprintf(", against %s overall.", measure_text(best.measure, ALL_CLUSTERS)));
    } else
        write_text(list, psprintf("%s: no clear difference between the segments.", outcome->name));
    appendStringInfoString(list, "</li>\n");
}

void write_outcome_findings(StringInfo list, const Report *report)
{
    const Findings *findings = &report->findings;

    if (findings->outcomes == NULL || report->k == 1)
        return;
    for (int i = 0; i < Min(findings->outcome_count, MOST_FINDINGS); i++)
        write_outcome_finding(list, report, &findings->outcomes->features[i]);
    if (findings->value != NULL)
        write_value_finding(list, report);
}

static void open_panel(StringInfo out, const char *class, const char *heading)
{
    appendStringInfo(out, "<div class=\"%s\">\n", class);
    html_element(out, "h3", NULL, heading);
    html_open_table(out);
}

static void close_panel(StringInfo out)
{
    html_close_table(out);
    appendStringInfoString(out, "</div>\n");
}

/*
 * The panels list each segment, and then ALL_CLUSTERS, which has no badge just as OUTSIDE has none.
 */
static int segment_of_line(const Report *report, int line)
{
    StaticAssertStmt(ALL_CLUSTERS == OUTSIDE, "one number stands for both");
    return line < report->k ? line : ALL_CLUSTERS;
}

/* A bar starts at 0, so dates, times and negative means have none. */
static void write_outcome_panel(StringInfo out, const Report *report, Measure measure)
{
    const Kind kind = measure.feature->column->kind;
    const bool is_share = measure_is_share(measure);
    bool has_bars = is_share || kind == KIND_NUMBER || kind == KIND_INTERVAL;
    double largest = 0;

    for (int segment = 0; segment < report->k; segment++) {
        largest = fmax(largest, measure_value(measure, segment));
        has_bars &= !(measure_value(measure, segment) < 0);
    }
    open_panel(out, "panel", measure_name(measure));
    appendStringInfo(out, "<th colspan=\"3\"></th><th class=\"number\">%s</th>",
                     is_share ? "share" : "average");
    for (int line = 0; line <= report->k; line++) {
        const int segment = segment_of_line(report, line);

        CHECK_FOR_INTERRUPTS();
        html_next_row(out);
        write_segment_cells(out, report, segment, "overall");
        write_bar_cell(out, has_bars ? measure_value(measure, segment) / largest : 0, segment);
        html_element(out, "td", "number", measure_text(measure, segment));
    }
    close_panel(out);
}

static void write_value_panel(StringInfo out, const Report *report)
{
    const Measure mean = {report->findings.outcomes, report->findings.value, 0};
    double largest = 0;

    for (int segment = 0; segment < report->k; segment++)
        largest = fmax(largest, value_share(report, segment));
    open_panel(out, "panel value", report->findings.value->name);
    appendStringInfoString(out, "<th colspan=\"3\"></th><th class=\"number\">share</th>"
                                "<th class=\"number\">total</th><th class=\"number\">average</th>");
    for (int line = 0; line <= report->k; line++) {
        const int segment = segment_of_line(report, line);

        CHECK_FOR_INTERRUPTS();
        html_next_row(out);
        write_segment_cells(out, report, segment, "overall");
        write_bar_cell(out, segment != ALL_CLUSTERS ? value_share(report, segment) / largest : 0,
                       segment);
        html_element(out, "td", "number", share_label(value_share(report, segment)));
        html_element(out, "td", "number", total_label(report, segment));
        html_element(out, "td", "number", measure_text(mean, segment));
    }
    close_panel(out);
}

void write_outcomes(StringInfo out, const Report *report)
{
    const Findings *findings = &report->findings;
    int panels = 0;
    int shown = 0;

    if (findings->outcomes == NULL)
        return;
    html_open_section(out, "outcomes",
                      findings->value == NULL        ? "How they compare"
                      : findings->outcome_count == 0 ? "What they are worth"
                                                     : "How they compare, and what they are worth",
                      NULL);
    appendStringInfoString(out, "<div class=\"panels\">\n");
    for (; shown < findings->outcome_count && panels < MOST_PANELS; shown++) {
        Measure measures[MOST_FEATURE_MEASURES];
        const int count =
            feature_measures(findings->outcomes, &findings->outcomes->features[shown], measures);

        for (int i = 0; i < count; i++)
            write_outcome_panel(out, report, measures[i]);
        panels += count;
    }
    if (findings->value != NULL)
        write_value_panel(out, report);
    appendStringInfoString(out, "</div>\n");
    for (const Feature *outcome = findings->outcomes->features;
         outcome < findings->outcomes->features + shown; outcome++) {
        const int unmeasured = unmeasured_levels(findings->outcomes, outcome);

        if (unmeasured > 0)
            html_element(out, "p", "footnote",
                         psprintf("Not shown: %s of %s.",
                                  figure_count(unmeasured, "less telling value"), outcome->name));
    }
    if (shown < findings->outcome_count)
        html_element(out, "p", "footnote",
                     psprintf("Not shown: %s.",
                              figure_count(findings->outcome_count - shown, "more outcome")));
    html_close_section(out);
}
