/* The order of a report's sections, and the first of them: who the segments are, and where. */
#include "report/sections.h"

#include "miscadmin.h"

#include "explain/description.h"
#include "plots/figures.h"
#include "plots/scatter_plot.h"
#include "report/measures.h"

#include <math.h>

#define SCATTER_HEIGHT 380
#define MOST_IN_KEY 20

static void write_findings(StringInfo out, const Report *report)
{
    StringInfo list = makeStringInfo();

    write_outcome_findings(list, report);
    write_change_findings(list, report);
    write_firmness_finding(list, report);
    if (list->len > 0)
        appendStringInfo(out, "<ul class=\"findings\">\n%s</ul>\n", list->data);
}

/* Its means are written as the heat map has them. */
static void write_trait(StringInfo out, const Report *report, int segment, Trait trait,
                        bool says_overall)
{
    const Measure measure = {report->profile, trait.feature, trait.level};
    TraitWords words = word_trait(report->profile, segment, trait, report->names);

    if (!measure_is_share(measure) && words.other_figure != NULL) {
        words.figure = measure_text(measure, segment);
        words.other_figure = measure_text(measure, trait.other);
    }
    appendStringInfoString(out, "<li>");
    write_text(out, trait.feature->place != NULL
                        ? words.phrase
                        : psprintf("%s: %s", trait.feature->name, words.predicate));
    appendStringInfoChar(out, ' ');
    html_element(out, "span", "pale", psprintf("(%s)", trait_figures(words, says_overall)));
    appendStringInfoString(out, "</li>");
}

static void write_traits(StringInfo out, const Report *report, int segment,
                         const Description *description)
{
    appendStringInfoString(out, "<td class=\"below\">");
    if (report->segments[segment].size == 0 || description->trait_count == 0)
        write_text(out, report->segments[segment].size == 0 ? "no rows" : description->text);
    else {
        appendStringInfoString(out, "<ul>");
        for (int i = 0; i < description->trait_count; i++)
            write_trait(out, report, segment, description->traits[i],
                        description->traits[i].other == ALL_CLUSTERS &&
                            (i == 0 || description->traits[i - 1].other != ALL_CLUSTERS));
        appendStringInfoString(out, "</ul>");
    }
    appendStringInfoString(out, "</td>\n");
}

static void write_segments(StringInfo out, const Report *report)
{
    const Description *descriptions = describe_clusters(report->profile, "segment");
    double largest = 0;

    for (int segment = 0; segment < report->k; segment++)
        largest = fmax(largest, report->segments[segment].share);
    html_open_section(out, "segments", "Who they are", NULL);
    html_open_table(out);
    appendStringInfoString(out, "<th colspan=\"2\">segment</th><th class=\"number\">size</th>"
                                "<th class=\"number\">share</th><th class=\"bars\"></th><th "
                                "class=\"below\">what stands out</th>");
    for (int segment = 0; segment < report->k; segment++) {
        CHECK_FOR_INTERRUPTS();
        html_next_row(out);
        write_segment_cells(out, report, segment, NULL);
        html_element(out, "td", "number", figure_grouped(report->segments[segment].size, 0));
        html_element(out, "td", "number", share_label(report->segments[segment].share));
        write_bar_cell(out, report->segments[segment].share / largest, segment);
        write_traits(out, report, segment, &descriptions[segment]);
    }
    html_close_table(out);
    html_close_section(out);
}

static void write_key(StringInfo out, const Report *report)
{
    appendStringInfoString(out, "<ul class=\"legend\">\n");
    for (int segment = 0; segment < Min(report->k, MOST_IN_KEY); segment++) {
        appendStringInfoString(out, "<li>");
        html_badge(out, segment);
        html_element(out, "span", "name", report->names[segment]);
        appendStringInfoString(out, "</li>\n");
    }
    if (report->k > MOST_IN_KEY)
        html_element(out, "li", "pale", psprintf("and %d more", report->k - MOST_IN_KEY));
    appendStringInfoString(out, "</ul>\n");
}

static void write_scatter(StringInfo out, const Report *report)
{
    if (report->findings.scatter == NULL)
        return;
    html_open_section(
        out, "scatter", "Where they lie",
        psprintf("The dots are %s as they are now, each in the colour of the nearest segment.",
                 report->noun));
    appendStringInfoString(out, "<div class=\"beside\">\n<div class=\"figure\">");

    const char *caption =
        draw_bare_scatter(out, report->findings.scatter, CHART_WIDTH, SCATTER_HEIGHT);

    appendStringInfoString(out, "</div>\n");
    write_key(out, report);
    appendStringInfoString(out, "</div>\n");
    html_element(out, "p", "footnote", caption);
    html_close_section(out);
}

void write_report(StringInfo out, const Report *report)
{
    const ReportedRun *run = last_run(report);

    html_open(out, report->title);
    html_element(out, "p", "summary",
                 psprintf("%s in %s. %s %s.", count_of_rows(report, run->rows),
                          figure_count(report->k, "segment"),
                          report->history.is_refreshed ? "Refreshed" : "Made",
                          time_label(run->ran_at)));
    for (int i = 0; i < list_length(report->notices); i++)
        html_element(out, "p", "notice", list_nth(report->notices, i));
    write_findings(out, report);
    write_segments(out, report);
    write_outcomes(out, report);
    write_heat_map(out, report);
    write_scatter(out, report);
    write_rules(out, report);
    write_firmness(out, report);
    write_sizes(out, report);
    write_moves(out, report);
    write_drift(out, report);
    html_element(out, "footer", "footnote",
                 psprintf("From the column \"%s\" of the table \"%s\", by k-means on %s.",
                          report->column, report->target,
                          figure_count(report->profile->feature_count, "feature")));
    html_close(out);
}
