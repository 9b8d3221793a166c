/* Drawing a scatter plot: its axes, the rows' marks, the centroids and the legend. */
#include "plots/scatter_plot.h"

#include "engine/runtime/random.h"
#include "explain/description.h"
#include "plots/chart.h"
#include "plots/figures.h"
#include "plots/map.h"
#include "plots/markers.h"
#include "plots/scatter_axes.h"

#include <math.h>

/* Sizes are in pixels. */
#define CHART_HEIGHT 540
#define CAPTION_HEIGHT 36
#define WIDE_LEGEND 260
#define NARROW_LEGEND 170
#define LEGEND_INDENT (2 * BADGE_REACH + 6)
#define LEGEND_GAP 28
#define LEGEND_PITCH 24

/* The clusters that fit in the legend, and that fit with their descriptions. */
#define MOST_IN_LEGEND 20
#define MOST_DESCRIBED 7

/* The marks are drawn in layers, each with some of every cluster, so that none covers another. */
#define LAYERS 8
#define PILE_RADIUS 14

/* A cluster of so few rows could be hidden by a badge, so badges keep off them. */
#define FEW_ROWS 10

typedef struct ScatterPicture {
    StringInfo out;
    const Scatter *scatter;
    int k;
    int *by_size;    /* the clusters, the largest first */
    bool *is_listed; /* per cluster: in the legend */
    ScatterAxis x;
    ScatterAxis y;
    bool spreads_piles; /* equal rows are drawn as a small disc, as neither axis has jitter */
    double mark_scale;  /* a smaller picture has smaller marks */
    Box plot;
} ScatterPicture;

static ScatterPicture start_picture(StringInfo out, const Scatter *scatter)
{
    const int k = scatter->profile->summary.tally.k;
    ScatterPicture picture = {out,
                              scatter,
                              k,
                              rank_largest_first(scatter->sizes, k),
                              palloc0(k * sizeof(bool)),
                              .x = scatter_axis(scatter, 0),
                              .y = scatter_axis(scatter, 1),
                              .mark_scale = 1};

    for (int i = 0; i < Min(k, MOST_IN_LEGEND); i++)
        picture.is_listed[picture.by_size[i]] = true;
    mark_map_axes(scatter, &picture.x.axis, &picture.y.axis);
    picture.spreads_piles = scatter_is_piled(scatter) && picture.x.jitter + picture.y.jitter == 0;
    return picture;
}

static Point point_at(const ScatterPicture *picture, Place place, double x_nudge, double y_nudge)
{
    return (Point){scatter_axis_pixel(&picture->x, place.at[0], x_nudge),
                   scatter_axis_pixel(&picture->y, place.at[1], y_nudge)};
}

/* Those of a dot's marks that are in this layer.  A pile's area grows with its marks. */
static void draw_dot(const ScatterPicture *picture, const Dot *dot, int layer, int layers,
                     double radius)
{
    for (int i = (int)((dot->seed + layer) % layers); i < dot->marks; i += layers) {
        Random random = {dot->seed + i};
        double first = 2 * random_unit(&random) - 1;
        double second = 2 * random_unit(&random) - 1;
        Point at = point_at(picture, dot->place, first, second);

        if (picture->spreads_piles) {
            double reach = fmin(radius * sqrt(dot->marks - 1), PILE_RADIUS) * sqrt(fabs(first));

            at = (Point){at.x + reach * cos(M_PI * second), at.y + reach * sin(M_PI * second)};
        }
        svg_mark(picture->out,
                 dot->cluster < picture->k
                     ? cluster_shape(picture->scatter->badges[dot->cluster].style)
                     : SHAPE_CIRCLE,
                 at, radius);
    }
}

/* The marks of one cluster, in a group that the caller has opened. */
static void draw_group(const ScatterPicture *picture, int cluster, int layer, int layers,
                       double radius)
{
    const Scatter *scatter = picture->scatter;

    for (int j = 0; j < scatter->dot_count; j++) {
        if (scatter->dots[j].cluster == cluster)
            draw_dot(picture, &scatter->dots[j], layer, layers, radius);
    }
    appendStringInfoString(picture->out, "</g>\n");
}

static void draw_layer(const ScatterPicture *picture, int layer, int layers, double radius)
{
    const Scatter *scatter = picture->scatter;

    for (int i = 0; i < picture->k && scatter->sizes[picture->by_size[i]] > 0; i++) {
        const int style = scatter->badges[picture->by_size[i]].style;

        appendStringInfo(picture->out, "<g data-cluster=\"%d\" fill=\"" COLOUR_FORMAT "\">\n",
                         style + 1, cluster_colour(style));
        draw_group(picture, picture->by_size[i], layer, layers, radius);
    }
}

static bool has_noise(const ScatterPicture *picture)
{
    return picture->scatter->sizes[picture->k] > 0;
}

static void open_noise(StringInfo out)
{
    appendStringInfo(out, "<g class=\"noise\" fill=\"" COLOUR_FORMAT "\">\n", NOISE);
}

/* The more marks there are, the smaller and fainter each is. */
static void draw_rows(const ScatterPicture *picture)
{
    const int marks = picture->scatter->mark_count;
    const double crowding = fmin(fmax(log10(marks / 60.0) / 2, 0), 1);
    const int layers = picture->k <= MOST_IN_LEGEND && crowding > 0 ? LAYERS : 1;
    const double radius = picture->mark_scale * (5 - 2.7 * crowding);

    appendStringInfo(picture->out, "<g class=\"rows\" fill-opacity=\"%.2f\">\n",
                     0.85 - 0.25 * crowding);
    if (has_noise(picture)) {
        open_noise(picture->out);
        draw_group(picture, picture->k, 0, 1, radius);
    }
    for (int layer = 0; layer < layers; layer++)
        draw_layer(picture, layer, layers, radius);
    appendStringInfoString(picture->out, "</g>\n");
}

/* The centroids, the largest cluster first, and the rows that a badge must not hide. */
static void draw_centroids(const ScatterPicture *picture)
{
    const Scatter *scatter = picture->scatter;
    Markers markers = {.plot = picture->plot,
                       .markers = palloc(picture->k * sizeof(Marker)),
                       .rows = palloc(scatter->dot_count * sizeof(Point))};

    for (int i = 0; i < picture->k; i++) {
        const int cluster = picture->by_size[i];
        const Place place = scatter->centroids[cluster];

        if (isnan(place.at[0]) || isnan(place.at[1]))
            continue;
        markers.markers[markers.count++] =
            (Marker){scatter->badges[cluster], .centroid = point_at(picture, place, 0, 0)};
        markers.badge_count += picture->is_listed[cluster];
    }
    for (const Dot *dot = scatter->dots; dot < scatter->dots + scatter->dot_count; dot++) {
        if (dot->cluster < picture->k && scatter->sizes[dot->cluster] <= FEW_ROWS &&
            picture->is_listed[dot->cluster])
            markers.rows[markers.row_count++] = point_at(picture, dot->place, 0, 0);
    }
    draw_markers(picture->out, &markers);
}

static double counted_rows(const ScatterPicture *picture)
{
    double rows = 0;

    for (int cluster = 0; cluster <= picture->k; cluster++)
        rows += picture->scatter->sizes[cluster];
    return rows;
}

/* A cluster's name, or its size if it has none, and then its share of the rows. */
static void draw_legend_line(const ScatterPicture *picture, double y, double size, const char *name)
{
    const double left = picture->plot.right + LEGEND_GAP + LEGEND_INDENT;
    const double right = PICTURE_WIDTH - MARGIN;
    const char *share = describe_share(size > 0 ? size / counted_rows(picture) : 0);

    if (name != NULL)
        svg_text(picture->out, (Point){left, y},
                 (Style){"name", .bold = true,
                         .width = right - left - text_width(share, LABEL_SIZE) - 8},
                 name);
    else
        svg_text(picture->out, (Point){left, y}, (Style){"size", .bold = true},
                 figure_count(size, "row"));
    svg_text(picture->out, (Point){right, y}, (Style){"share", ANCHOR_END, .colour = PALE_INK},
             share);
}

/* A line for each trait, with its comparison if that fits.  Returns the height that they take. */
static double draw_description(const ScatterPicture *picture, double y, int cluster,
                               const Description *description)
{
    const Style style = {"trait", .size = 11, .colour = PALE_INK,
                         .width = WIDE_LEGEND - LEGEND_INDENT};
    const double left = picture->plot.right + LEGEND_GAP + LEGEND_INDENT;

    for (int i = 0; i < description->trait_count; i++) {
        const TraitWords words = word_trait(picture->scatter->profile, cluster,
                                            description->traits[i], picture->scatter->labels);
        const char *line = psprintf("%s (%s)", words.phrase, trait_figures(words, false));

        if (text_width(line, style.size) > style.width)
            line = psprintf("%s (%s)", words.phrase, words.figure);
        svg_text(picture->out, (Point){left, y + 2 + (i + 1) * LINE_HEIGHT}, style, line);
    }
    return description->trait_count * LINE_HEIGHT;
}

static void draw_legend(const ScatterPicture *picture, const Description *descriptions)
{
    Point at = {picture->plot.right + LEGEND_GAP + BADGE_REACH, picture->plot.top + BADGE_REACH};
    const char *const *names = picture->scatter->needs_names ? picture->scatter->labels : NULL;
    double unlisted = 0;

    appendStringInfoString(picture->out, "<g class=\"legend\">\n");
    for (int cluster = 0; cluster < picture->k; cluster++) {
        const double size = picture->scatter->sizes[cluster];

        if (!picture->is_listed[cluster]) {
            unlisted += size;
            continue;
        }
        svg_badge(picture->out, "key", at, picture->scatter->badges[cluster]);
        draw_legend_line(picture, at.y, size, names != NULL ? level_label(names[cluster]) : NULL);
        if (descriptions != NULL)
            at.y += draw_description(picture, at.y, cluster, &descriptions[cluster]);
        at.y += LEGEND_PITCH + (picture->k <= 16 ? 4 : -has_noise(picture));
    }
    if (has_noise(picture)) {
        open_noise(picture->out);
        svg_mark(picture->out, SHAPE_CIRCLE, at, 5);
        appendStringInfoString(picture->out, "</g>\n");
        draw_legend_line(picture, at.y, picture->scatter->sizes[picture->k], NOISE_NAME);
        at.y += LEGEND_PITCH;
    }
    if (picture->k > MOST_IN_LEGEND)
        draw_legend_line(picture, at.y, unlisted, psprintf("%d more", picture->k - MOST_IN_LEGEND));
    appendStringInfoString(picture->out, "</g>\n");
}

static const char *caption_of(const ScatterPicture *picture, const char *opening)
{
    const Scatter *scatter = picture->scatter;
    const double left_out = scatter->rows - scatter->plottable_rows;
    StringInfoData caption;

    initStringInfo(&caption);
    appendStringInfoString(&caption, opening);
    if (scatter->mark_count < scatter->plottable_rows)
        appendStringInfo(&caption, " The %s dots are a sample that keeps small clusters in view.",
                         figure_grouped(scatter->mark_count, 0));
    if (picture->x.jitter > 0 || picture->y.jitter > 0 || picture->spreads_piles)
        appendStringInfoString(&caption, " Equal values are spread out.");
    if (picture->x.has_strays || picture->y.has_strays)
        appendStringInfoString(&caption, " A few far values are drawn at the edge.");
    if (left_out > 0)
        appendStringInfo(&caption, " Not drawn: %s with a missing value.",
                         figure_count(left_out, "row"));
    return caption.data;
}

static void draw_plot(ScatterPicture *picture, Box outer)
{
    picture->plot = chart_frame(picture->out, outer, &picture->x.axis, &picture->y.axis);
    draw_rows(picture);
    draw_centroids(picture);
}

static void draw_body(StringInfo out, const Scatter *scatter)
{
    ScatterPicture picture = start_picture(out, scatter);
    const bool describes = picture.k > 1 && picture.k + has_noise(&picture) <= MOST_DESCRIBED &&
                           !is_embedding(rank_features(scatter->profile)[0]);
    const double legend = describes || scatter->needs_names ? WIDE_LEGEND : NARROW_LEGEND;
    const Box outer = {MARGIN, HEADING_HEIGHT, PICTURE_WIDTH - MARGIN - legend - LEGEND_GAP,
                       HEADING_HEIGHT + CHART_HEIGHT};

    draw_plot(&picture, outer);
    draw_legend(&picture, describes ? describe_clusters(scatter->profile, "cluster") : NULL);
    svg_paragraph(
        out, (Point){MARGIN, outer.bottom + 12},
        (Style){"caption", .size = 11, .colour = PALE_INK, .width = PICTURE_WIDTH - 2 * MARGIN},
        caption_of(&picture, scatter->label_column != NULL
                                 ? "Each badge marks the average of its label."
                                 : "Numbers mark the centroids."),
        2);
    svg_close(out);
}

const char *draw_bare_scatter(StringInfo out, const Scatter *scatter, double width, double height)
{
    ScatterPicture picture = start_picture(out, scatter);

    picture.mark_scale = sqrt(height / CHART_HEIGHT * width / (PICTURE_WIDTH - WIDE_LEGEND));
    svg_open(out, width, height, "The rows, coloured by segment");
    draw_plot(&picture, (Box){0, 0, width - MARGIN, height});
    svg_close(out);
    return caption_of(&picture, "Each number marks the average of a segment.");
}

void draw_scatter(StringInfo out, const Scatter *scatter)
{
    const Profile *profile = scatter->profile;
    const int k = profile->summary.tally.k;
    const bool is_model = scatter->label_column == NULL;
    const char *rows = figure_count(scatter->rows, "row");
    const char *title = is_model ? psprintf("%s in %s", rows, figure_count(k, "cluster"))
                                 : psprintf("%s by %s", rows, scatter->label_column);

    svg_open(out, PICTURE_WIDTH, HEADING_HEIGHT + CHART_HEIGHT + CAPTION_HEIGHT, title);
    svg_heading(out, title,
                psprintf("%s on %s, with %s of the variance explained",
                         is_model ? "k-means" : figure_count(k, "label"),
                         figure_count(profile->feature_count, "feature"),
                         describe_share(profile_explained(profile))));
    draw_body(out, scatter);
}
