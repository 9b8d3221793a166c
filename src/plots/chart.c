/* Laying out and drawing the frame of a chart, and a curve in it.  Sizes are in pixels. */
#include "plots/chart.h"

#include <math.h>

#define TITLE_SIZE 13
#define TITLE_HEIGHT 26
#define LABELS_HEIGHT 24
#define TICK_GAP 8
#define WIDEST_LABEL 160

static bool has_bands(const Axis *axis)
{
    return axis->kind == KIND_CATEGORY;
}

static double band_width(const Axis *axis)
{
    return fabs(axis_pixel(axis, 0.5) - axis_pixel(axis, -0.5));
}

/* A category's level is a band between two grid lines.  Any other tick lies on its line. */
static double grid_pixel(const Axis *axis, int tick)
{
    return axis_pixel(axis, axis->ticks[tick].value + (has_bands(axis) ? 0.5 : 0));
}

static double widest_label(const Axis *axis)
{
    double widest = axis->label_room;

    for (int i = 0; i < axis->tick_count; i++)
        widest = fmax(widest, text_width(axis->ticks[i].label, LABEL_SIZE));
    return widest;
}

void chart_x_grid(StringInfo out, const Axis *axis, Box plot)
{
    for (int i = 0; i < axis->tick_count; i++)
        svg_line(out, "grid", (Point){grid_pixel(axis, i), plot.top},
                 (Point){grid_pixel(axis, i), plot.bottom}, GRID);
}

void chart_x_labels(StringInfo out, const Axis *axis, double y)
{
    Style style = {.class = "tick", .anchor = ANCHOR_MIDDLE, .colour = PALE_INK};

    if (has_bands(axis))
        style.width = band_width(axis) - TICK_GAP;
    for (int i = 0; i < axis->tick_count; i++) {
        const Tick *tick = &axis->ticks[i];
        double half_width = has_bands(axis) ? 0 : text_width(tick->label, LABEL_SIZE) / 2;
        Point at = {axis_pixel(axis, tick->value), y};

        if (at.x > half_width && at.x + half_width < PICTURE_WIDTH)
            svg_paragraph(out, at, style, tick->label, has_bands(axis) ? 2 : 1);
    }
}

static void draw_title(StringInfo out, const Axis *axis, Point at, Anchor anchor, double width)
{
    const char *unit = axis->unit != NULL ? axis->unit : "";
    const char *scale = axis->log_unit > 0 ? "log scale" : "";
    const char *note = psprintf("%s%s%s", unit, *unit && *scale ? ", " : "", scale);

    svg_text(out, at, (Style){"axis-title", anchor, TITLE_SIZE, .bold = true, .width = width},
             *note ? psprintf("%s (%s)", axis->title, note) : axis->title);
}

static void draw_y_axis(StringInfo out, const Axis *axis, Box outer, Box plot)
{
    const Style style = {"tick", ANCHOR_END, .colour = PALE_INK, .width = WIDEST_LABEL};

    appendStringInfoString(out, "<g class=\"y-axis\">\n");
    for (int i = 0; i < axis->tick_count; i++) {
        svg_line(out, "grid", (Point){plot.left, grid_pixel(axis, i)},
                 (Point){plot.right, grid_pixel(axis, i)}, GRID);
        svg_text(out, (Point){plot.left - TICK_GAP, axis_pixel(axis, axis->ticks[i].value)}, style,
                 axis->ticks[i].label);
    }

    /* Horizontal, since rotated text is hard to read, and wrong in some scripts. */
    draw_title(out, axis, (Point){outer.left, outer.top + 8}, ANCHOR_START,
               plot.right - outer.left);
    appendStringInfoString(out, "</g>\n");
}

/* Make an axis so long, in the lengths that both axes share, about its middle. */
static void set_length(Axis *axis, double length)
{
    const double middle = (axis->low + axis->high) / 2;

    axis->low = middle - length / axis->unit_length / 2;
    axis->high = middle + length / axis->unit_length / 2;
}

static double length_of(const Axis *axis)
{
    return (axis->high - axis->low) * axis->unit_length;
}

static void place_y_axis(Axis *y, Box outer, Box *plot)
{
    axis_place(y, has_bands(y) ? plot->top : plot->bottom, has_bands(y) ? plot->bottom : plot->top,
               true);
    plot->left = outer.left + ceil(fmin(widest_label(y), WIDEST_LABEL)) + TICK_GAP;
}

/* Lengthen the axis that has room to spare.  New labels may move the left edge, so x comes last. */
static void keep_proportions(Axis *x, Axis *y, Box outer, Box *plot)
{
    const double height = plot->bottom - plot->top;

    set_length(y, fmax(length_of(y), length_of(x) * height / (plot->right - plot->left)));
    place_y_axis(y, outer, plot);
    set_length(x, length_of(y) * (plot->right - plot->left) / height);
}

Box chart_frame(StringInfo out, Box outer, Axis *x, Axis *y)
{
    Box plot = {0, outer.top + TITLE_HEIGHT, outer.right,
                outer.bottom - (x->title != NULL ? TITLE_HEIGHT : 0) - LABELS_HEIGHT -
                    (has_bands(x) ? LINE_HEIGHT : 0)};

    place_y_axis(y, outer, &plot);
    if (x->unit_length > 0 && y->unit_length > 0)
        keep_proportions(x, y, outer, &plot);
    axis_place(x, plot.left, plot.right, false);
    draw_y_axis(out, y, outer, plot);
    appendStringInfoString(out, "<g class=\"x-axis\">\n");
    chart_x_grid(out, x, plot);
    svg_line(out, "rule", (Point){plot.left, plot.bottom}, (Point){plot.right, plot.bottom}, RULE);
    chart_x_labels(out, x, plot.bottom + 14);
    if (x->title != NULL)
        draw_title(out, x, (Point){(plot.left + plot.right) / 2, outer.bottom - 10}, ANCHOR_MIDDLE,
                   plot.right - plot.left);
    appendStringInfoString(out, "</g>\n");
    return plot;
}

void chart_curve(StringInfo out, const Axis *x, const Axis *y, const Point *values, int count,
                 Colour colour)
{
    StringInfo dots = makeStringInfo();

    appendStringInfo(out,
                     "<g class=\"curve\" fill=\"" COLOUR_FORMAT
                     "\">\n<polyline fill=\"none\" stroke=\"" COLOUR_FORMAT
                     "\" stroke-width=\"2\" stroke-linejoin=\"round\" points=\"",
                     colour, colour);
    for (int i = 0; i < count; i++) {
        Point at = {axis_pixel(x, values[i].x), axis_pixel(y, values[i].y)};

        if (!isnan(values[i].y)) {
            appendStringInfo(out, "%.1f,%.1f ", at.x, at.y);
            svg_mark(dots, SHAPE_CIRCLE, at, count <= 50 ? 4 - count / 25.0 : 1.5);
        }
    }
    appendStringInfo(out, "\"/>\n%s</g>\n", dots->data);
}
