/*
 * TreePicture a dendrogram.  It lies on its side, so that the ids read horizontally.
 *
 * Only the top of a large tree is drawn, and a leaf that stands for a subtree is a wedge that
 * reaches to that subtree's height.  The top holds the tree's last merges, so cutting it cuts the
 * tree.
 */
#include "plots/tree_plot.h"

#include "miscadmin.h"

#include "plots/chart.h"
#include "plots/figures.h"

#include <float.h>
#include <math.h>

/* Sizes are in pixels. */
#define AXIS_HEIGHT 48
#define WIDEST_ID 220
#define BAR_GAP 8
#define BAR_WIDTH 5
#define KEY_WIDTH 112
#define BRANCH_COLOUR 0x454c56U
#define AXIS_REPEATS_FROM                                                                          \
    500 /* a plot taller than this has the labels of its axis at both ends                         \
         */

typedef struct TreePicture {
    StringInfo out;
    const Tree *tree;
    TreeTop top;
    const int32 *clusters; /* per drawn node, from 1; 0 above the cut */
    int k;                 /* NO_CUT, or the clusters that there are */
    double pitch;          /* from one leaf to the next, in pixels */
    double *ys;            /* per drawn node */
    Axis axis;
    Box plot;
} TreePicture;

/* The height in the whole tree, which is above 0 for a folded leaf too. */
static double node_height(const TreePicture *picture, int32 node)
{
    const Dendrogram whole = picture->tree->dendrogram;
    const int32 same = picture->top.nodes[node];

    return same < whole.leaves ? 0 : dendrogram_merge(whole, same)->height;
}

static Point node_point(const TreePicture *picture, int32 node)
{
    return (Point){axis_pixel(&picture->axis, node_height(picture, node)), picture->ys[node]};
}

static Colour node_colour(const TreePicture *picture, int32 node)
{
    if (picture->k == NO_CUT || picture->clusters[node] == 0)
        return BRANCH_COLOUR;
    return cluster_colour(picture->clusters[node] - 1);
}

static const char *first_id(const TreePicture *picture, int32 leaf)
{
    return tree_first_id(picture->tree, picture->top.nodes[leaf]);
}

/* What follows the id of a folded leaf. */
static const char *count_label(const TreePicture *picture, int32 leaf)
{
    int32 size = picture->top.sizes[leaf];

    return size > 1 ? psprintf("and %s more", figure_grouped(size - 1, 0)) : "";
}

static double count_width(const TreePicture *picture, int32 leaf)
{
    return picture->top.sizes[leaf] > 1 ? text_width(count_label(picture, leaf), LABEL_SIZE) + 4
                                        : 0;
}

static double labels_width(const TreePicture *picture)
{
    double widest = 0;

    for (int32 leaf = 0; leaf < picture->top.tree.leaves; leaf++) {
        CHECK_FOR_INTERRUPTS();
        widest = fmax(widest, fmin(text_width(first_id(picture, leaf), LABEL_SIZE), WIDEST_ID) +
                                  count_width(picture, leaf));
    }
    return ceil(widest);
}

static void lay_out(TreePicture *picture)
{
    const Dendrogram shown = picture->top.tree;
    const double key = picture->k != NO_CUT ? KEY_WIDTH : 0;
    Axis *axis = &picture->axis;

    picture->pitch = shown.leaves <= 20 ? 26 : shown.leaves <= 40 ? 18 : LINE_HEIGHT;
    picture->plot = (Box){MARGIN + key + labels_width(picture) + BAR_GAP,
                          HEADING_HEIGHT + AXIS_HEIGHT, PICTURE_WIDTH - MARGIN,
                          HEADING_HEIGHT + AXIS_HEIGHT + shown.leaves * picture->pitch + 12};
    picture->ys = palloc((dendrogram_root(shown) + 1) * sizeof(double));
    for (int32 node = 0; node <= dendrogram_root(shown); node++) {
        const Merge *merge = node < shown.leaves ? NULL : dendrogram_merge(shown, node);

        picture->ys[node] = merge == NULL
                                ? picture->plot.top + 4 + (node + 0.5) * picture->pitch
                                : (picture->ys[merge->left] + picture->ys[merge->right]) / 2;
        axis_include(axis, node_height(picture, node));
    }
    axis->high = axis->high > 0 ? fmin(fmax(axis->high * 1.03, 1e-290), DBL_MAX) : 1;
    axis_place(axis, picture->plot.left, picture->plot.right, false);
}

static void draw_leaf(const TreePicture *picture, int32 leaf)
{
    StringInfo out = picture->out;
    const Point tip = node_point(picture, leaf);
    const double left = picture->plot.left;
    const double half = picture->pitch * 0.36;

    appendStringInfoString(out, "<g class=\"leaf\">\n");
    svg_text(out, (Point){left - BAR_GAP - count_width(picture, leaf), tip.y},
             (Style){"id", ANCHOR_END, .width = WIDEST_ID}, first_id(picture, leaf));
    if (picture->top.sizes[leaf] > 1) {
        svg_text(out, (Point){left - BAR_GAP, tip.y},
                 (Style){"count", ANCHOR_END, .colour = PALE_INK}, count_label(picture, leaf));
        appendStringInfo(
            out,
            "<path class=\"fold\" d=\"M%.1f %.1fL%.1f %.1fV%.1fz\" fill=\"" COLOUR_FORMAT
            "\" fill-opacity=\".35\" stroke=\"" COLOUR_FORMAT "\"/>\n",
            tip.x, tip.y, left, tip.y - half, tip.y + half, node_colour(picture, leaf),
            node_colour(picture, leaf));
    }
    appendStringInfoString(out, "</g>\n");
}

static void draw_merges(const TreePicture *picture)
{
    const Dendrogram shown = picture->top.tree;

    appendStringInfoString(picture->out, "<g fill=\"none\" stroke-width=\"1.5\">\n");
    for (int32 node = shown.leaves; node <= dendrogram_root(shown); node++) {
        Point upper = node_point(picture, dendrogram_merge(shown, node)->left);
        Point lower = node_point(picture, dendrogram_merge(shown, node)->right);

        appendStringInfo(
            picture->out,
            "<path class=\"merge\" d=\"M%.1f %.1fH%.1fV%.1fH%.1f\" stroke=\"" COLOUR_FORMAT
            "\"/>\n",
            upper.x, upper.y, node_point(picture, node).x, lower.y, lower.x,
            node_colour(picture, node));
    }
    appendStringInfoString(picture->out, "</g>\n");
}

/* Beside the leaves of each cluster: a bar, its number and its size. */
static void draw_key(const TreePicture *picture, int32 first, int32 last, int64 size)
{
    const int cluster = picture->clusters[first] - 1;
    const Colour colour = cluster_colour(cluster);
    const double top = picture->ys[first] - picture->pitch / 2 + 1;
    const double height = picture->ys[last] - picture->ys[first] + picture->pitch - 2;
    const Point at = {MARGIN + BADGE_REACH, top + height / 2};

    appendStringInfo(
        picture->out,
        "<g class=\"cluster\" data-cluster=\"%d\">\n<rect x=\"%d\" y=\"%.1f\" width=\"%d\" "
        "height=\"%.1f\" fill=\"" COLOUR_FORMAT "\"/>\n",
        cluster + 1, MARGIN + KEY_WIDTH - BAR_GAP - BAR_WIDTH, top, BAR_WIDTH, height, colour);
    svg_text(picture->out, at, (Style){"number", ANCHOR_END, .bold = true},
             psprintf("%d", cluster + 1));
    svg_text(picture->out, (Point){MARGIN + KEY_WIDTH - 2 * BAR_GAP - BAR_WIDTH, at.y},
             (Style){"size", ANCHOR_END, 11, .colour = PALE_INK},
             size < 1000000 ? figure_count((double)size, "row") : figure_grouped((double)size, 0));
    appendStringInfoString(picture->out, "</g>\n");
}

static void draw_keys(const TreePicture *picture)
{
    const int32 leaves = picture->top.tree.leaves;
    int32 first = 0;
    int64 size = 0;

    svg_text(picture->out, (Point){MARGIN, picture->plot.top - 12}, (Style){.colour = PALE_INK},
             "cluster");
    for (int32 leaf = 0; leaf < leaves; leaf++) {
        size += picture->top.sizes[leaf];
        if (leaf + 1 == leaves || picture->clusters[leaf + 1] != picture->clusters[leaf]) {
            draw_key(picture, first, leaf, size);
            first = leaf + 1;
            size = 0;
        }
    }
}

/* Halfway between the merges that are kept and those that are undone, if a line can part them. */
static void draw_cut(const TreePicture *picture)
{
    double kept = 0;
    double undone = INFINITY;

    for (int32 node = 0; node <= dendrogram_root(picture->top.tree); node++) {
        if (picture->clusters[node] == 0)
            undone = fmin(undone, node_height(picture, node));
        else
            kept = fmax(kept, node_height(picture, node));
    }
    if (kept > undone || isinf(undone))
        return;

    double x = axis_pixel(&picture->axis, kept / 2 + undone / 2);

    svg_dashed_line(picture->out, "cut", (Point){x, picture->plot.top},
                    (Point){x, picture->plot.bottom});
    svg_text(picture->out, (Point){x + 5, picture->plot.bottom - 5},
             (Style){.size = 11, .colour = PALE_INK, .halo = true}, "cut");
}

static const char *subtitle_of(const TreePicture *picture)
{
    const Tree *tree = picture->tree;
    const int32 drawn = picture->top.tree.leaves;
    const char *how =
        psprintf("%c%s linkage on %s distances", pg_ascii_toupper(method_names[tree->method][0]),
                 method_names[tree->method] + 1,
                 tree->metric == GIVEN_DISTANCES ? "given" : metric_names[tree->metric]);

    return drawn < tree->dendrogram.leaves
               ? psprintf("%s. The top %s, with a wedge for each that is folded.", how,
                          drawn == 1 ? "branch" : psprintf("%d branches", drawn))
               : how;
}

static void draw_axis(const TreePicture *picture, bool repeats)
{
    const Box plot = picture->plot;

    appendStringInfoString(picture->out, "<g class=\"x-axis\">\n");
    chart_x_grid(picture->out, &picture->axis, plot);
    svg_line(picture->out, "rule", (Point){plot.left, plot.top}, (Point){plot.right, plot.top},
             RULE);
    chart_x_labels(picture->out, &picture->axis, plot.top - 12);
    svg_text(picture->out, (Point){(plot.left + plot.right) / 2, plot.top - 34},
             (Style){"axis-title", ANCHOR_MIDDLE, 13, .bold = true}, "height");
    appendStringInfoString(picture->out, "</g>\n");
    if (repeats)
        chart_x_labels(picture->out, &picture->axis, plot.bottom + 12);
}

/*
 * Refuses what cannot be drawn.  Returns the count of clusters: below k if equal rows would part.
 */
static int check_fits(const TreePicture *picture, int k, int max_leaves)
{
    const Dendrogram whole = picture->tree->dendrogram;
    const int32 leaves = picture->top.tree.leaves;
    int clusters = 1;

    if (leaves > MOST_DRAWN_LEAVES)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("a picture can show at most %d leaves, not %d", MOST_DRAWN_LEAVES, leaves),
                errhint("Lower max_leaves. The branches below it are folded."));
    for (int32 i = whole.leaves - 2; i >= 0 && clusters < k && whole.merges[i].height > 0; i--)
        clusters++;
    if (clusters > leaves)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("%d clusters do not fit in a picture of %d leaves", clusters, max_leaves),
                errhint("Raise max_leaves, or lower k."));
    return k == NO_CUT ? NO_CUT : picture->clusters[leaves - 1];
}

void draw_tree(StringInfo out, Host *host, const Tree *tree, int k, int max_leaves)
{
    TreePicture picture = {out, tree, .top = tree_top(host, tree, max_leaves)};
    const char *title = figure_count(tree->dendrogram.leaves, "row");

    picture.clusters = dendrogram_cut_into(host, picture.top.tree, Max(k, 1));
    picture.k = check_fits(&picture, k, max_leaves);
    lay_out(&picture);
    title = k == NO_CUT ? psprintf("The tree of %s", title)
                        : psprintf("%s, cut into %s", title, figure_count(picture.k, "cluster"));

    const bool is_tall = picture.plot.bottom - picture.plot.top > AXIS_REPEATS_FROM;

    svg_open(out, PICTURE_WIDTH, picture.plot.bottom + MARGIN + (is_tall ? 12 : 0), title);
    svg_heading(out, title, subtitle_of(&picture));
    draw_axis(&picture, is_tall);
    for (int32 leaf = 0; leaf < picture.top.tree.leaves; leaf++) {
        CHECK_FOR_INTERRUPTS();
        draw_leaf(&picture, leaf);
    }
    draw_merges(&picture);
    if (k != NO_CUT) {
        draw_keys(&picture);
        draw_cut(&picture);
    }
    svg_close(out);
}
