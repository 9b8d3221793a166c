/* The sections on what refreshes have changed: sizes, moves and drift. */
#include "report/sections.h"

#include "datatype/timestamp.h"
#include "miscadmin.h"

#include "plots/chart.h"
#include "plots/figures.h"

#include <math.h>

#define MOST_FLOWS 10
#define MOST_LISTED_RUNS 5
#define SIZES_HEIGHT 280
#define DRIFT_HEIGHT 200

/* More lines than there are distinct colours would be a tangle. */
#define MOST_CHARTED_SEGMENTS 20

/* Growth is news from this share of all the rows. */
#define NOTABLE_GROWTH 0.01
#define NOTABLE_DRIFT 1.5

/* Runs within a day or two are told apart better by their numbers. */
static bool goes_by_date(const Report *report)
{
    return last_run(report)->ran_at - report->history.runs[0].ran_at >= 2 * SECS_PER_DAY;
}

static double run_place(const Report *report, int run)
{
    return goes_by_date(report) ? report->history.runs[run].ran_at
                                : report->history.runs[run].number;
}

static const char *moment_label(const Report *report, double seconds)
{
    return goes_by_date(report) ? day_label(seconds) : time_label(seconds);
}

static Box open_chart(StringInfo out, const Report *report, const char *title, double height,
                      Axis *x, Axis *y)
{
    const bool by_date = goes_by_date(report);

    *x = (Axis){by_date ? NULL : "run", by_date ? KIND_TIMESTAMP : KIND_NUMBER, .low = INFINITY,
                .high = -INFINITY, .is_whole = !by_date};
    for (int run = 0; run < report->history.run_count; run++)
        axis_include(x, run_place(report, run));
    axis_pad(x, 0.04);
    appendStringInfoString(out, "<div class=\"figure\">");
    svg_open(out, CHART_WIDTH, height, title);
    return chart_frame(out, (Box){0, 0, CHART_WIDTH - MARGIN, height}, x, y);
}

static void close_chart(StringInfo out)
{
    svg_close(out);
    appendStringInfoString(out, "</div>\n");
}

static void draw_sizes(StringInfo out, const Report *report)
{
    const History *history = &report->history;
    Point *sizes = palloc(history->run_count * sizeof(Point));
    Axis x;
    Axis y = {report->noun, .low = 0, .high = 1, .is_whole = true};

    for (int run = 0; run < history->run_count; run++) {
        for (int segment = 0; segment < report->k; segment++)
            axis_include(&y, 1.06 * history->runs[run].sizes[segment]);
    }
    open_chart(out, report, "The size of each segment at each run", SIZES_HEIGHT, &x, &y);
    for (int segment = 0; segment < report->k; segment++) {
        for (int run = 0; run < history->run_count; run++)
            sizes[run] = (Point){run_place(report, run), history->runs[run].sizes[segment]};
        chart_curve(out, &x, &y, sizes, history->run_count, cluster_colour(segment));
    }
    close_chart(out);
}

static double growth_of(const Report *report, int segment)
{
    return last_run(report)->sizes[segment] - report->history.runs[0].sizes[segment];
}

static const char *drift_label(double drift)
{
    return isnan(drift) ? "" : psprintf(drift < 1e6 ? "%.2f" : "%.3g", drift);
}

static const char *size_label(double size)
{
    return isnan(size) ? "" : figure_grouped(size, 0);
}

static void write_growth_finding(StringInfo list, const Report *report)
{
    const ReportedRun *first = &report->history.runs[0];
    int best = 0;

    for (int segment = 1; segment < report->k; segment++)
        best = fabs(growth_of(report, segment)) > fabs(growth_of(report, best)) ? segment : best;
    if (!(fabs(growth_of(report, best)) > NOTABLE_GROWTH * last_run(report)->rows))
        return;
    appendStringInfo(list, "<li>The largest change since %s is in ",
                     moment_label(report, first->ran_at));
    write_segment_name(list, report, best);
    write_text(list, psprintf(": from %s to %s.", size_label(first->sizes[best]),
                              count_of_rows(report, last_run(report)->sizes[best])));
    appendStringInfoString(list, "</li>\n");
}

void write_change_findings(StringInfo list, const Report *report)
{
    write_growth_finding(list, report);
    if (last_run(report)->drift >= NOTABLE_DRIFT)
        html_element(
            list, "li", NULL,
            psprintf("The %s have changed much since the segments were named: the drift is %s.",
                     report->noun, drift_label(last_run(report)->drift)));
}

void write_sizes(StringInfo out, const Report *report)
{
    const ReportedRun *first = &report->history.runs[0];

    if (report->history.run_count < 2)
        return;
    html_open_section(out, "sizes", "Sizes over time",
                      psprintf("From %s to %s.", moment_label(report, first->ran_at),
                               moment_label(report, last_run(report)->ran_at)));
    appendStringInfoString(out, "<div class=\"beside\">\n");
    if (report->k <= MOST_CHARTED_SEGMENTS)
        draw_sizes(out, report);
    html_open_table(out);
    appendStringInfoString(out, "<th colspan=\"2\">segment</th><th class=\"number\">then</th>"
                                "<th class=\"number\">now</th><th class=\"number\">change</th>");
    for (int segment = 0; segment < report->k; segment++) {
        const double growth = growth_of(report, segment);

        CHECK_FOR_INTERRUPTS();
        html_next_row(out);
        write_segment_cells(out, report, segment, NULL);
        html_element(out, "td", "number", size_label(first->sizes[segment]));
        html_element(out, "td", "number", size_label(last_run(report)->sizes[segment]));
        html_element(out, "td", "number",
                     psprintf("%s%s", growth > 0 ? "+" : "", size_label(growth)));
    }
    html_close_table(out);
    appendStringInfoString(out, "</div>\n");
    html_close_section(out);
}

/* The rows that began in a segment. */
static double rows_from(const History *history, int segment)
{
    double rows = 0;

    for (int i = 0; i < history->flow_count; i++)
        rows += history->flows[i].from == segment ? history->flows[i].rows : 0;
    return rows;
}

static void write_flows(StringInfo out, const Report *report)
{
    const History *history = &report->history;
    int count = 0;
    double largest = 0;
    double unlisted = 0;

    for (const Flow *flow = history->flows; flow < history->flows + history->flow_count; flow++) {
        if (flow->from == flow->to)
            continue;
        if (count == 0) {
            html_open_table(out);
            appendStringInfoString(
                out, "<th colspan=\"2\">from</th><th colspan=\"2\">to</th><th class=\"bars\"></th>"
                     "<th class=\"number\">moved</th><th class=\"number\">share</th>");
            largest = flow->rows;
        }
        if (count++ >= MOST_FLOWS) {
            unlisted += flow->rows;
            continue;
        }
        html_next_row(out);
        write_segment_cells(out, report, flow->from, "new");
        write_segment_cells(out, report, flow->to, "no segment");
        write_bar_cell(out, flow->rows / largest, flow->to);
        html_element(out, "td", "number", figure_grouped(flow->rows, 0));
        html_element(
            out, "td", "number",
            flow->from != OUTSIDE ? share_label(flow->rows / rows_from(history, flow->from)) : "");
    }
    if (count == 0)
        return;
    html_close_table(out);
    html_element(out, "p", "footnote",
                 psprintf("The share is of the segment that they left.%s",
                          unlisted > 0 ? psprintf(" Not shown: %s, of %s in all.",
                                                  figure_count(count - MOST_FLOWS, "smaller move"),
                                                  count_of_rows(report, unlisted))
                                       : ""));
}

static const char *period_note(const Report *report)
{
    const History *history = &report->history;
    double stayed = 0;
    double rows = 0;

    if (!history->has_moves)
        return "The table has no key, so the moves are not recorded. ";
    for (const Flow *flow = history->flows; flow < history->flows + history->flow_count; flow++) {
        rows += flow->from != OUTSIDE ? flow->rows : 0;
        stayed += flow->from == flow->to ? flow->rows : 0;
    }
    return rows > 0 ? psprintf("%s of %s are in the segment that they were in on %s. ",
                               share_label(stayed / rows), report->noun,
                               moment_label(report, history->flows_since))
                    : "";
}

static const char *last_refresh_note(const Report *report)
{
    const ReportedRun *run = last_run(report);
    const double by_model = report->history.moved_by_model;

    if (run->moved == 0 && run->added == 0)
        return "At the last refresh, none changed segment.";
    return psprintf("At the last refresh, %s changed segment%s%s.",
                    count_of_rows(report, run->moved),
                    by_model > 0 ? psprintf(" (%s only because the segments shifted)",
                                            figure_grouped(by_model, 0))
                                 : "",
                    run->added > 0 ? psprintf(" and %s %s new", figure_grouped(run->added, 0),
                                              run->added > 1 ? "were" : "was")
                                   : "");
}

void write_moves(StringInfo out, const Report *report)
{
    if (!report->history.is_refreshed)
        return;
    html_open_section(out, "moves", "Who moved",
                      psprintf("%s%s", period_note(report), last_refresh_note(report)));
    write_flows(out, report);
    html_close_section(out);
}

static void draw_drift(StringInfo out, const Report *report)
{
    const History *history = &report->history;
    Point *drifts = palloc(history->run_count * sizeof(Point));
    Axis x;

    /* Noise must not fill the chart as if it were news. */
    Axis y = {"drift", .low = 0.95, .high = 1.1};

    for (int run = 0; run < history->run_count; run++) {
        drifts[run] = (Point){run_place(report, run), history->runs[run].drift};
        axis_include(&y, drifts[run].y);
    }
    axis_pad(&y, 0.06);

    const Box plot = open_chart(out, report, "The drift at each run", DRIFT_HEIGHT, &x, &y);

    svg_dashed_line(out, "no-drift", (Point){plot.left, axis_pixel(&y, 1)},
                    (Point){plot.right, axis_pixel(&y, 1)});
    chart_curve(out, &x, &y, drifts, history->run_count, COOL);
    close_chart(out);
}

static void write_runs(StringInfo out, const History *history)
{
    html_open_table(out);
    appendStringInfoString(out, "<th>run</th><th>time</th><th class=\"number\">new</th>"
                                "<th class=\"number\">moved</th><th class=\"number\">drift</th>");
    for (int i = history->run_count - 1; i >= Max(history->run_count - MOST_LISTED_RUNS, 0); i--) {
        const ReportedRun *run = &history->runs[i];

        html_next_row(out);
        html_element(out, "td", NULL, figure_grouped(run->number, 0));
        html_element(out, "td", NULL, time_label(run->ran_at));
        html_element(out, "td", "number", figure_grouped(run->added, 0));
        html_element(out, "td", "number", figure_grouped(run->moved, 0));
        html_element(out, "td", "number", drift_label(run->drift));
    }
    html_close_table(out);
}

void write_drift(StringInfo out, const Report *report)
{
    bool has_drift = false;

    for (int run = 0; run < report->history.run_count; run++)
        has_drift |= !isnan(report->history.runs[run].drift);
    if (!has_drift)
        return;
    html_open_section(
        out, "drift", "How well they still fit",
        psprintf("Drift is 1 if the segments fit the %s as well as when they were named. "
                 "Well above 1, it is time to make them anew.",
                 report->noun));
    appendStringInfoString(out, "<div class=\"beside\">\n");
    draw_drift(out, report);
    write_runs(out, &report->history);
    appendStringInfoString(out, "</div>\n");
    html_close_section(out);
}
