/*
 * Drawing a dendrogram in plain ASCII, which every client encoding can show.
 *
 * Each leaf has a line of text.  A subtree continues along the line of its first leaf, until it
 * merges into a line above.  So every line but the first ends at one merge, whose height is printed
 * beside it.
 *
 *   a --+--+------+  height
 *   b --+  |      |  1
 *   c -----+      |  2
 *   d ------------+  5
 */
#include "linkage/tree_text.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#define COLUMNS 48 /* of the drawing; at most the bits of joints */

typedef struct TextLine {
    uint64 joints; /* a bit for each column at which it has a merge */
    int32 up_to;   /* the line that it joins */
    int end;       /* the column at which it does */
    double height;
    const char *label;
} TextLine;

static int display_width(const char *text)
{
    int width = 0;

    for (; *text != '\0'; text += pg_mblen(text))
        width += Max(pg_dsplen(text), 0);
    return width;
}

/* A merge whose height is below that of one inside it is drawn in the same column as that one. */
static TextLine *plan_lines(Host *host, Dendrogram tree)
{
    TextLine *lines = host_alloc_zero(host, tree.leaves, sizeof(TextLine));
    const int32 *order = dendrogram_order(host, tree);
    double highest = 0;

    for (int32 i = 0; i < tree.leaves - 1; i++)
        highest = Max(highest, tree.merges[i].height);
    for (int32 i = 0; i < tree.leaves - 1; i++) {
        const Merge *merge = &tree.merges[i];
        TextLine *upper = &lines[order[merge->left]];
        TextLine *lower = &lines[order[merge->right]];
        int column = highest > 0 ? (int)(merge->height / highest * (COLUMNS - 1) + 0.5) : 0;

        CHECK_FOR_INTERRUPTS();
        upper->end = lower->end = Max(column, Max(upper->end, lower->end));
        upper->joints |= (uint64)1 << upper->end;
        lower->joints |= (uint64)1 << lower->end;
        lower->up_to = order[merge->left];
        lower->height = merge->height;
    }
    return lines;
}

char **tree_as_text(Host *host, const Tree *tree, const TreeTop *top)
{
    const int32 count = top->tree.leaves;
    TextLine *lines = plan_lines(host, top->tree);
    char **texts = host_alloc(host, count, sizeof(char *));
    int32 bar_tops[COLUMNS]; /* per column: the highest line that a vertical bar reaches */
    int label_width = 0;

    for (int32 i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        lines[i].label = tree_top_label(tree, top, i);
        label_width = Max(label_width, display_width(lines[i].label));
    }
    for (int column = 0; column < COLUMNS; column++)
        bar_tops[column] = count;
    for (int32 i = count - 1; i >= 0; i--) {
        const TextLine *line = &lines[i];
        char drawing[COLUMNS + 1] = {0};
        char height[32] = "height";

        CHECK_FOR_INTERRUPTS();
        for (int column = 0; column <= lines[0].end; column++)
            drawing[column] = (char)(line->joints >> column & 1 ? '+'
                                     : column <= line->end      ? '-'
                                     : bar_tops[column] < i     ? '|'
                                                                : ' ');
        bar_tops[line->end] = Min(bar_tops[line->end], line->up_to);
        if (i > 0)
            snprintf(height, sizeof height, "%.5g", line->height);
        texts[i] = count == 1
                       ? pstrdup(line->label)
                       : psprintf("%s%*s -%s  %s", line->label,
                                  label_width - display_width(line->label), "", drawing, height);
    }
    return texts;
}
