/* Drawing a scatter plot: its axes, the rows' marks, the centroids and the legend. */
#include "plots/scatter_plot.h"

#include "engine/runtime/random.h"
#include "explain/description.h"
#include "plots/chart.h"
#include "plots/figures.h"
#include "plots/markers.h"
#include "plots/scatter_axes.h"

#include <math.h>

#define CHART_HEIGHT 540
#define CAPTION_HEIGHT 36
#define WIDE_LEGEND 260
#define NARROW_LEGEND 170
#define LEGEND_INDENT (2 * BADGE_REACH + 6)
#define LEGEND_GAP 28
#define LEGEND_PITCH 24
#define MOST_IN_LEGEND 20
#define MOST_DESCRIBED 7

/* Clusters take turns, so that none lies wholly under another. */
#define LAYERS 8
#define PILE_RADIUS 14

/* So few could all vanish under their badge. */
#define FEW_ROWS 10

typedef struct Drawing {
    StringInfo out;
    const Scatter *scatter;
    int k;
    int *by_size; /* the clusters, the largest first */
    bool *is_listed;
    ScatterAxis x;
    ScatterAxis y;
    bool spreads_piles;
    Box plot;
} Drawing;

static Drawing plan_drawing(StringInfo out, const Scatter *scatter)
{
    const int k = scatter->profile->summary.tally.k;
    Drawing drawing = {out,
                       scatter,
                       k,
                       rank_largest_first(scatter->sizes, k),
                       palloc0(k * sizeof(bool)),
                       .x = scatter_axis(scatter, 0),
                       .y = scatter_axis(scatter, 1)};

    for (int i = 0; i < Min(k, MOST_IN_LEGEND); i++)
        drawing.is_listed[drawing.by_size[i]] = true;
    drawing.spreads_piles = scatter_is_piled(scatter) && drawing.x.jitter + drawing.y.jitter == 0;
    return drawing;
}

static Point point_at(const Drawing *drawing, Place place, double x_nudge, double y_nudge)
{
    return (Point){scatter_axis_pixel(&drawing->x, place.at[0], x_nudge),
                   scatter_axis_pixel(&drawing->y, place.at[1], y_nudge)};
}

/* The marks of a dot that are in this layer.  A pile of them covers an area that shows its size. */
static void draw_dot(const Drawing *drawing, const Dot *dot, int layer, int layers, double radius)
{
    for (int i = (int)((dot->seed + layer) % layers); i < dot->marks; i += layers) {
        Random random = {dot->seed + i};
        double first = 2 * random_unit(&random) - 1;
        double second = 2 * random_unit(&random) - 1;
        Point at = point_at(drawing, dot->place, first, second);

        if (drawing->spreads_piles) {
            double reach = fmin(radius * sqrt(dot->marks - 1), PILE_RADIUS) * sqrt(fabs(first));

            at = (Point){at.x + reach * cos(M_PI * second), at.y + reach * sin(M_PI * second)};
        }
        svg_mark(drawing->out, cluster_shape(dot->cluster), at, radius);
    }
}

static void draw_layer(const Drawing *drawing, int layer, int layers, double radius)
{
    const Scatter *scatter = drawing->scatter;

    for (int i = 0; i < drawing->k && scatter->sizes[drawing->by_size[i]] > 0; i++) {
        const int cluster = drawing->by_size[i];

        appendStringInfo(drawing->out, "<g data-cluster=\"%d\" fill=\"" COLOUR_FORMAT "\">\n",
                         cluster + 1, cluster_colour(cluster));
        for (int j = 0; j < scatter->dot_count; j++) {
            if (scatter->dots[j].cluster == cluster)
                draw_dot(drawing, &scatter->dots[j], layer, layers, radius);
        }
        appendStringInfoString(drawing->out, "</g>\n");
    }
}

/* The more marks there are, the smaller and fainter each is. */
static void draw_rows(const Drawing *drawing)
{
    const int marks = drawing->scatter->mark_count;
    const double crowding = fmin(fmax(log10(marks / 60.0) / 2, 0), 1);
    const int layers = drawing->k <= MOST_IN_LEGEND && crowding > 0 ? LAYERS : 1;

    appendStringInfo(drawing->out, "<g class=\"rows\" fill-opacity=\"%.2f\">\n",
                     0.85 - 0.25 * crowding);
    for (int layer = 0; layer < layers; layer++)
        draw_layer(drawing, layer, layers, 5 - 2.7 * crowding);
    appendStringInfoString(drawing->out, "</g>\n");
}

/* The centroids, the largest cluster first, and the rows that a badge must not hide. */
static void draw_centroids(const Drawing *drawing)
{
    const Scatter *scatter = drawing->scatter;
    Markers markers = {.plot = drawing->plot,
                       .markers = palloc(drawing->k * sizeof(Marker)),
                       .rows = palloc(scatter->dot_count * sizeof(Point))};

    for (int i = 0; i < drawing->k; i++) {
        const int cluster = drawing->by_size[i];
        const Place place = scatter->centroids[cluster];

        if (isnan(place.at[0]) || isnan(place.at[1]))
            continue;
        markers.markers[markers.count++] =
            (Marker){cluster, .centroid = point_at(drawing, place, 0, 0)};
        markers.badge_count += drawing->is_listed[cluster];
    }
    for (const Dot *dot = scatter->dots; dot < scatter->dots + scatter->dot_count; dot++) {
        if (scatter->sizes[dot->cluster] <= FEW_ROWS && drawing->is_listed[dot->cluster])
            markers.rows[markers.row_count++] = point_at(drawing, dot->place, 0, 0);
    }
    draw_markers(drawing->out, &markers);
}

static double labelled_rows(const Drawing *drawing)
{
    double rows = 0;

    for (int cluster = 0; cluster < drawing->k; cluster++)
        rows += drawing->scatter->sizes[cluster];
    return rows;
}

/* A name, or else the size, and then the share. */
static void draw_entry(const Drawing *drawing, double y, double size, const char *name)
{
    const double left = drawing->plot.right + LEGEND_GAP + LEGEND_INDENT;
    const double right = PICTURE_WIDTH - MARGIN;
    const char *share = describe_share(size > 0 ? size / labelled_rows(drawing) : 0);

    if (name != NULL)
        svg_text(drawing->out, (Point){left, y},
                 (Style){"name", .width = right - left - text_width(share, LABEL_SIZE) - 8}, name);
    else
        svg_text(drawing->out, (Point){left, y}, (Style){"size", .bold = true},
                 figure_count(size, "row"));
    svg_text(drawing->out, (Point){right, y}, (Style){"share", ANCHOR_END, .colour = PALE_INK},
             share);
}

/* A line for each trait.  Returns the height that they take. */
static double draw_description(const Drawing *drawing, double y, const Description *description)
{
    const Style style = {"trait", .size = 11, .colour = PALE_INK,
                         .width = WIDE_LEGEND - LEGEND_INDENT};
    const double left = drawing->plot.right + LEGEND_GAP + LEGEND_INDENT;

    for (int i = 0; i < description->trait_count; i++) {
        const char *trait = description->text + description->starts[i];

        if (i + 1 < description->trait_count)
            trait = pnstrdup(trait, description->starts[i + 1] - description->starts[i] -
                                        strlen(TRAIT_SEPARATOR));
        svg_text(drawing->out, (Point){left, y + 2 + (i + 1) * LINE_HEIGHT}, style, trait);
    }
    return description->trait_count * LINE_HEIGHT;
}

static void draw_legend(const Drawing *drawing, const char *const *names,
                        const Description *descriptions)
{
    Point at = {drawing->plot.right + LEGEND_GAP + BADGE_REACH, drawing->plot.top + BADGE_REACH};
    double unlisted = 0;

    appendStringInfoString(drawing->out, "<g class=\"legend\">\n");
    for (int cluster = 0; cluster < drawing->k; cluster++) {
        const double size = drawing->scatter->sizes[cluster];

        if (!drawing->is_listed[cluster]) {
            unlisted += size;
            continue;
        }
        svg_badge(drawing->out, "key", at, cluster);
        draw_entry(drawing, at.y, size, names != NULL ? names[cluster] : NULL);
        if (descriptions != NULL)
            at.y += draw_description(drawing, at.y, &descriptions[cluster]);
        at.y += LEGEND_PITCH + (drawing->k <= 16 ? 4 : 0);
    }
    if (drawing->k > MOST_IN_LEGEND)
        draw_entry(drawing, at.y, unlisted, psprintf("%d more", drawing->k - MOST_IN_LEGEND));
    appendStringInfoString(drawing->out, "</g>\n");
}

static void draw_caption(const Drawing *drawing, double y)
{
    const Scatter *scatter = drawing->scatter;
    const double left_out = scatter->rows - scatter->plottable_rows;
    StringInfoData caption;

    initStringInfo(&caption);
    appendStringInfoString(&caption, "Numbers mark the centroids.");
    if (scatter->mark_count < scatter->plottable_rows)
        appendStringInfo(&caption, " The %s dots are a sample that keeps small clusters in view.",
                         figure_grouped(scatter->mark_count, 0));
    if (drawing->x.jitter > 0 || drawing->y.jitter > 0 || drawing->spreads_piles)
        appendStringInfoString(&caption, " Equal values are spread out.");
    if (drawing->x.has_strays || drawing->y.has_strays)
        appendStringInfoString(&caption, " A few far values are drawn at the edge.");
    if (left_out > 0)
        appendStringInfo(&caption, " Not drawn: %s with a missing value.",
                         figure_count(left_out, "row"));
    svg_paragraph(
        drawing->out, (Point){MARGIN, y},
        (Style){"caption", .size = 11, .colour = PALE_INK, .width = PICTURE_WIDTH - 2 * MARGIN},
        caption.data, 2);
}

static void draw_body(StringInfo out, const Scatter *scatter, double top, const char *const *names)
{
    Drawing drawing = plan_drawing(out, scatter);
    const bool describes = names == NULL && drawing.k > 1 && drawing.k <= MOST_DESCRIBED &&
                           !is_embedding(rank_features(scatter->profile)[0]);
    const double legend = describes || names != NULL ? WIDE_LEGEND : NARROW_LEGEND;
    const Box outer = {MARGIN, top, PICTURE_WIDTH - MARGIN - legend - LEGEND_GAP,
                       top + CHART_HEIGHT};

    drawing.plot = chart_frame(out, outer, &drawing.x.axis, &drawing.y.axis);
    draw_rows(&drawing);
    draw_centroids(&drawing);
    draw_legend(&drawing, names, describes ? describe_clusters(scatter->profile) : NULL);
    draw_caption(&drawing, outer.bottom + 12);
    svg_close(out);
}

void draw_segment_scatter(StringInfo out, const Scatter *scatter, const char *const *names)
{
    svg_open(out, PICTURE_WIDTH, CHART_HEIGHT + CAPTION_HEIGHT, "The rows, coloured by segment");
    draw_body(out, scatter, 0, names);
}

void draw_scatter(StringInfo out, const Scatter *scatter)
{
    const Profile *profile = scatter->profile;
    const char *title = psprintf("%s in %s", figure_count(scatter->rows, "row"),
                                 figure_count(profile->summary.tally.k, "cluster"));

    svg_open(out, PICTURE_WIDTH, HEADING_HEIGHT + CHART_HEIGHT + CAPTION_HEIGHT, title);
    svg_heading(out, title,
                psprintf("k-means on %s, with %s of the variance explained",
                         figure_count(profile->feature_count, "feature"),
                         describe_share(profile_explained(profile))));
    draw_body(out, scatter, HEADING_HEIGHT, NULL);
}
