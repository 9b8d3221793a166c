/*
 * Drawing kmeans_elbow's result in two panels: the SSE by k, and the mean silhouette by k.  With
 * many clusters the bend in the first is hard to see, where the peak of the second is not.
 */
#include "plots/elbow_plot.h"

#include "explain/description.h"
#include "plots/chart.h"
#include "plots/figures.h"

#include <math.h>

#define CURVE_HEIGHT 350
#define SILHOUETTE_HEIGHT 220
#define LABEL_ROOM 52
#define NOTE_SIZE 13
#define NOTE_GAP 14
#define K_TITLE "number of clusters (k)"

/* Silhouettes that differ by less than this must not look far apart. */
#define SILHOUETTE_ROOM 0.03

static const char *verdict_meaning(const Elbow *elbow)
{
    if (elbow->suggestion.stops_short)
        return psprintf("The rows seem to have more than %s. Raise max_k.",
                        figure_count(elbow->count, "cluster"));
    if (elbow->suggestion.clarity == CLARITY_CLEAR)
        return "The clusters stand apart, and more of them would add little.";
    if (elbow->suggestion.clarity == CLARITY_WEAK)
        return "The clusters overlap, and another k may serve as well.";
    return psprintf(
        "No k up to %d leaves natural gaps between its clusters, so any of them is a convenience.",
        elbow->count);
}

static Axis k_axis(const Elbow *elbow, const char *title)
{
    const double room = fmax(0.5, 0.01 * elbow->count);

    return (Axis){title, .low = 1 - fmin(room, 0.99), .high = elbow->count + room,
                  .is_whole = true};
}

/* A panel's curve, with the suggested k marked.  Returns where that mark is. */
static Point draw_panel(StringInfo out, const Elbow *elbow, Box outer, Axis *x, Axis *y,
                        const Point *values)
{
    const Point suggested = values[elbow->suggestion.k - 1];

    y->label_room = LABEL_ROOM;

    const Box plot = chart_frame(out, outer, x, y);
    const Point at = {axis_pixel(x, suggested.x), axis_pixel(y, suggested.y)};

    svg_dashed_line(out, "suggested-k", (Point){at.x, plot.top}, (Point){at.x, plot.bottom});
    chart_curve(out, x, y, values, elbow->count, COOL);
    if (!isnan(suggested.y)) {
        appendStringInfo(out,
                         "<g class=\"suggested\" fill=\"" COLOUR_FORMAT "\" stroke=\"" COLOUR_FORMAT
                         "\" stroke-width=\"2\">",
                         WARM, PAPER);
        svg_mark(out, SHAPE_CIRCLE, at, 8);
        appendStringInfoString(out, "</g>\n");
    }
    return at;
}

/*
 * The curve only falls, so the note fits above right of the mark, or else at the top to its left.
 */
static void draw_note(StringInfo out, const Elbow *elbow, Point at, double top)
{
    const int k = elbow->suggestion.k;
    const char *note = psprintf("k = %d explains %s of the variance", k,
                                describe_share(elbow->steps[k - 1].scores.explained));
    const bool fits = at.x + NOTE_GAP + 1.1 * text_width(note, NOTE_SIZE) < PICTURE_WIDTH - MARGIN;

    svg_text(
        out, fits ? (Point){at.x + NOTE_GAP, at.y - NOTE_GAP} : (Point){at.x - NOTE_GAP, top + 8},
        (Style){"note", fits ? ANCHOR_START : ANCHOR_END, NOTE_SIZE, .bold = true, .halo = true},
        note);
}

static void draw_sse(StringInfo out, const Elbow *elbow, Box outer, const char *k_title)
{
    const double largest = elbow->largest_sse;
    Point *values = palloc(elbow->count * sizeof(Point));
    Axis x = k_axis(elbow, k_title);
    Axis y = {"sum of squared distances to the centroids (SSE)",
              .high = largest > 0 ? 1.08 * largest : 1};

    for (int i = 0; i < elbow->count; i++)
        values[i] = (Point){i + 1, elbow->steps[i].scores.sse};
    appendStringInfoString(out, "<g class=\"sse\">\n");

    const Point at = draw_panel(out, elbow, outer, &x, &y, values);

    draw_note(out, elbow, at, y.to);
    appendStringInfoString(out, "</g>\n");
}

static void draw_silhouettes(StringInfo out, const Elbow *elbow, Box outer)
{
    Point *values = palloc(elbow->count * sizeof(Point));
    Axis x = k_axis(elbow, K_TITLE);
    Axis y = {"mean silhouette (higher is better)", .low = INFINITY, .high = -INFINITY};

    for (int i = 0; i < elbow->count; i++) {
        values[i] = (Point){i + 1, elbow->steps[i].silhouette};
        axis_include(&y, values[i].y - SILHOUETTE_ROOM);
        axis_include(&y, values[i].y + SILHOUETTE_ROOM);
    }
    axis_pad(&y, 0.05);
    appendStringInfoString(out, "<g class=\"silhouette\">\n");
    draw_panel(out, elbow, outer, &x, &y, values);
    appendStringInfoString(out, "</g>\n");
}

void draw_elbow(StringInfo out, const Elbow *elbow)
{
    const bool has_silhouettes = elbow->count > 1;
    const char *title = psprintf("Suggested k: %d (verdict: %s)", elbow->suggestion.k,
                                 verdict_names[elbow->suggestion.clarity]);
    const Box upper = {MARGIN, HEADING_HEIGHT, PICTURE_WIDTH - MARGIN,
                       HEADING_HEIGHT + CURVE_HEIGHT};
    const Box lower = {upper.left, upper.bottom + 12, upper.right,
                       upper.bottom + SILHOUETTE_HEIGHT};

    svg_open(out, PICTURE_WIDTH, (has_silhouettes ? lower : upper).bottom + 16, title);
    svg_heading(out, title, verdict_meaning(elbow));
    draw_sse(out, elbow, upper, has_silhouettes ? NULL : K_TITLE);
    if (has_silhouettes)
        draw_silhouettes(out, elbow, lower);
    svg_close(out);
}
