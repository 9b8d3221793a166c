/* Laying out the segment report, section by section. */
#include "plots/report.h"

#include "miscadmin.h"

#include "explain/description.h"
#include "plots/chart.h"
#include "plots/figures.h"
#include "plots/heat_map.h"
#include "plots/html.h"
#include "plots/scatter_plot.h"

#include <math.h>

#define MOST_FLOWS 10
#define MOST_LISTED_RUNS 5
#define DRIFT_HEIGHT 230

static const ReportedRun *last_run(const History *history)
{
    return &history->runs[history->run_count - 1];
}

static bool is_refreshed(const History *history)
{
    return strcmp(last_run(history)->kind, "fit") != 0;
}

static const char *time_label(double seconds)
{
    char *stamp = number_to_text(KIND_TIMESTAMP, seconds);

    *strrchr(stamp, ':') = '\0';
    return psprintf("%s UTC", stamp);
}

static void write_number(StringInfo out, const char *text)
{
    html_element(out, "td", "number", text);
}

/* Two cells: a badge and a name. */
static void write_segment(StringInfo out, const History *history, int segment, const char *if_none)
{
    appendStringInfoString(out, "<td class=\"badge\">");
    if (segment != OUTSIDE)
        html_badge(out, segment);
    appendStringInfoString(out, "</td>\n");
    if (segment != OUTSIDE)
        html_element(out, "td", "name", history->segments[segment].name);
    else
        html_element(out, "td", "name pale", if_none);
}

static void write_segments(StringInfo out, const History *history)
{
    const bool shows_change = history->has_moves && is_refreshed(history);
    double largest = 0;

    for (int i = 0; i < history->k; i++)
        largest = fmax(largest, history->segments[i].share);
    html_open_section(out, "segments", "Who they are", NULL);
    html_open_table(out);
    appendStringInfo(out,
                     "<th colspan=\"2\">segment</th><th class=\"number\">rows</th>"
                     "<th class=\"number\">share</th><th></th><th>description</th>%s",
                     shows_change ? "<th class=\"number\">last refresh</th>" : "");
    for (int i = 0; i < history->k; i++) {
        const ReportedSegment *segment = &history->segments[i];
        const double change = segment->gained - segment->lost;

        CHECK_FOR_INTERRUPTS();
        html_next_row(out);
        write_segment(out, history, i, NULL);
        write_number(out, figure_grouped(segment->size, 0));
        write_number(out, describe_share(segment->share));
        appendStringInfoString(out, "<td class=\"bars\">");
        html_bar(out, segment->share / largest, cluster_colour(i));
        appendStringInfoString(out, "</td>\n");
        html_element(out, "td", "description", segment->description);
        if (shows_change)
            write_number(out, psprintf("%s%s", change > 0 ? "+" : "", figure_grouped(change, 0)));
    }
    html_close_table(out);
    html_close_section(out);
}

static void write_scatter(StringInfo out, const char **names, const Scatter *scatter)
{
    html_open_section(
        out, "scatter", "Where they lie",
        "Each dot is a row as it is now, in the colour of the segment that it is nearest to.");
    appendStringInfoString(out, "<div class=\"figure\">");
    draw_segment_scatter(out, scatter, names);
    appendStringInfoString(out, "</div>\n");
    html_close_section(out);
}

static void write_flows(StringInfo out, const History *history)
{
    double unlisted = 0;

    html_open_table(out);
    appendStringInfoString(out, "<th colspan=\"2\">from</th><th colspan=\"2\">to</th>"
                                "<th class=\"number\">rows</th><th>");
    appendStringInfo(
        out,
        "<span style=\"color:" COLOUR_FORMAT "\">&#9632;</span> their data changed &#160; "
        "<span style=\"color:" COLOUR_FORMAT "\">&#9632;</span> the segments shifted</th>",
        INK, RULE);
    for (const Flow *flow = history->flows; flow < history->flows + history->flow_count; flow++) {
        if (flow >= history->flows + MOST_FLOWS) {
            unlisted += flow->rows;
            continue;
        }
        html_next_row(out);
        write_segment(out, history, flow->from, "new");
        write_segment(out, history, flow->to, "no segment");
        write_number(out, figure_grouped(flow->rows, 0));
        appendStringInfoString(out, "<td class=\"bars\">");
        html_bar(out, (flow->rows - flow->by_model) / history->flows[0].rows, INK);
        html_bar(out, flow->by_model / history->flows[0].rows, RULE);
        appendStringInfoString(out, "</td>\n");
    }
    if (unlisted > 0) {
        html_next_row(out);
        appendStringInfo(out, "<td></td><td class=\"pale\" colspan=\"3\">%s</td>",
                         figure_count(history->flow_count - MOST_FLOWS, "smaller move"));
        write_number(out, figure_grouped(unlisted, 0));
        appendStringInfoString(out, "<td></td>");
    }
    html_close_table(out);
}

static const char *moves_note(const History *history)
{
    const ReportedRun *run = last_run(history);

    if (!is_refreshed(history))
        return "The segments have not been refreshed yet.";
    if (run->moved == 0 && run->added == 0)
        return "At the last refresh, no row changed segment.";

    const char *added =
        psprintf(" and %s %s new", figure_grouped(run->added, 0), run->added > 1 ? "were" : "was");

    return psprintf("At the last refresh, %s changed segment%s.%s", figure_count(run->moved, "row"),
                    run->added > 0 ? added : "",
                    history->has_moves ? ""
                                       : " The table has no key, so the moves are not recorded.");
}

static void write_moves(StringInfo out, const History *history)
{
    html_open_section(out, "moves", "Who moved", moves_note(history));
    if (history->flow_count > 0)
        write_flows(out, history);
    html_close_section(out);
}

static void draw_drift(StringInfo out, const History *history)
{
    Point *drifts = palloc(history->run_count * sizeof(Point));
    Axis x = {"run", .low = INFINITY, .high = -INFINITY, .is_whole = true};

    /* Noise must not fill the chart as if it were news. */
    Axis y = {"drift", .low = 0.95, .high = 1.1};

    for (int i = 0; i < history->run_count; i++) {
        drifts[i] = (Point){history->runs[i].number, history->runs[i].drift};
        axis_include(&x, drifts[i].x);
        axis_include(&y, drifts[i].y);
    }
    axis_pad(&x, 0.03);
    axis_pad(&y, 0.06);
    appendStringInfoString(out, "<div class=\"figure\">");
    svg_open(out, PICTURE_WIDTH, DRIFT_HEIGHT, "The drift at each run");

    const Box plot =
        chart_frame(out, (Box){MARGIN, 0, PICTURE_WIDTH - MARGIN, DRIFT_HEIGHT}, &x, &y);

    svg_dashed_line(out, "no-drift", (Point){plot.left, axis_pixel(&y, 1)},
                    (Point){plot.right, axis_pixel(&y, 1)});
    chart_curve(out, &x, &y, drifts, history->run_count);
    svg_close(out);
    appendStringInfoString(out, "</div>\n");
}

static void write_runs(StringInfo out, const History *history)
{
    html_open_table(out);
    appendStringInfoString(out,
                           "<th>run</th><th>time</th><th>kind</th><th class=\"number\">rows</th>"
                           "<th class=\"number\">new</th><th class=\"number\">moved</th>"
                           "<th class=\"number\">drift</th>");
    for (int i = history->run_count - 1; i >= Max(history->run_count - MOST_LISTED_RUNS, 0); i--) {
        const ReportedRun *run = &history->runs[i];

        html_next_row(out);
        html_element(out, "td", NULL, figure_grouped(run->number, 0));
        html_element(out, "td", NULL, time_label(run->ran_at));
        html_element(out, "td", NULL, run->kind);
        write_number(out, figure_grouped(run->rows, 0));
        write_number(out, figure_grouped(run->added, 0));
        write_number(out, figure_grouped(run->moved, 0));
        write_number(
            out, isnan(run->drift) ? "" : psprintf(run->drift < 1e6 ? "%.2f" : "%.3g", run->drift));
    }
    html_close_table(out);
}

static void write_drift(StringInfo out, const History *history)
{
    bool has_drift = false;

    for (int i = 0; i < history->run_count; i++)
        has_drift |= !isnan(history->runs[i].drift);
    html_open_section(out, "drift", "How well they still fit",
                      has_drift ? "Drift is 1 if the rows lie as close to the centroids that were "
                                  "named as they did then. Well above 1, the rows have changed."
                                : "No refresh has measured the drift yet.");
    if (has_drift)
        draw_drift(out, history);
    write_runs(out, history);
    html_close_section(out);
}

void write_report(StringInfo out, const History *history, const Scatter *scatter)
{
    const ReportedRun *run = last_run(history);
    const char **names = palloc(history->k * sizeof(char *));

    for (int i = 0; i < history->k; i++)
        names[i] = history->segments[i].name;
    html_open(out, psprintf("Segments of %s", history->target));
    html_element(out, "p", "summary",
                 psprintf("%s in %s, in the column \"%s\". %s %s.", figure_count(run->rows, "row"),
                          figure_count(history->k, "segment"), history->column,
                          is_refreshed(history) ? "Refreshed" : "Made", time_label(run->ran_at)));
    if (history->warning != NULL)
        html_element(out, "p", "summary", psprintf("Warning: %s", history->warning));
    write_segments(out, history);
    write_heat_map(out, scatter->profile, names);
    write_scatter(out, names, scatter);
    write_moves(out, history);
    write_drift(out, history);
    html_close(out);
}
