/*
 * A subtree's line goes on from that of its first leaf, until it joins a line above.  So every line
 * but the first ends at one merge, whose height is printed beside it.
 *
 *   a --+--+------+  height
 *   b --+  |      |  1
 *   c -----+      |  2
 *   d ------------+  5
 *
 * It is plain ASCII, which every client encoding can show.
 */
#include "linkage/tree_text.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#define COLUMNS 48

typedef struct Line {
    uint64 joints; /* a bit for each column at which it has a merge */
    int32 up_to;   /* the line that it joins */
    int end;       /* the column at which it does */
    double height;
    const char *label;
} Line;

static int display_width(const char *text)
{
    int width = 0;

    for (; *text != '\0'; text += pg_mblen(text))
        width += Max(pg_dsplen(text), 0);
    return width;
}

/* A merge that lies below one inside it is drawn level with that. */
static Line *plan_lines(Host *host, Dendrogram tree)
{
    Line *lines = host_alloc_zero(host, tree.leaves, sizeof(Line));
    const int32 *order = dendrogram_order(host, tree);
    double highest = 0;

    for (int32 i = 0; i < tree.leaves - 1; i++)
        highest = Max(highest, tree.merges[i].height);
    for (int32 i = 0; i < tree.leaves - 1; i++) {
        const Merge *merge = &tree.merges[i];
        Line *upper = &lines[order[merge->left]];
        Line *lower = &lines[order[merge->right]];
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

char **tree_as_text(Host *host, const Tree *tree, const Crown *crown)
{
    const int32 count = crown->tree.leaves;
    Line *lines = plan_lines(host, crown->tree);
    char **texts = host_alloc(host, count, sizeof(char *));
    int32 tops[COLUMNS]; /* per column: the first line that an upright from below reaches */
    int label_width = 0;

    for (int32 i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        lines[i].label = tree_crown_label(tree, crown, i);
        label_width = Max(label_width, display_width(lines[i].label));
    }
    for (int column = 0; column < COLUMNS; column++)
        tops[column] = count;
    for (int32 i = count - 1; i >= 0; i--) {
        const Line *line = &lines[i];
        char drawing[COLUMNS + 1] = {0};
        char height[32] = "height";

        CHECK_FOR_INTERRUPTS();
        for (int column = 0; column <= lines[0].end; column++)
            drawing[column] = (char)(line->joints >> column & 1 ? '+'
                                     : column <= line->end      ? '-'
                                     : tops[column] < i         ? '|'
                                                                : ' ');
        tops[line->end] = Min(tops[line->end], line->up_to);
        if (i > 0)
            snprintf(height, sizeof height, "%.5g", line->height);
        texts[i] = count == 1
                       ? pstrdup(line->label)
                       : psprintf("%s%*s -%s  %s", line->label,
                                  label_width - display_width(line->label), "", drawing, height);
    }
    return texts;
}
