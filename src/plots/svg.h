/*
 * Writing SVG, in pixels from the top left.
 *
 * A picture has no id and no style sheet, so that several can share a page.  Classes name its
 * parts.
 */
#ifndef PLOTS_SVG_H
#define PLOTS_SVG_H

#include "plots/lettering.h"
#include "plots/palette.h"

#define SVG_NAMESPACE "http://www.w3.org/2000/svg"

#define PICTURE_WIDTH 960
#define MARGIN 24
#define HEADING_HEIGHT 72

#define LABEL_SIZE 12
#define LINE_HEIGHT 15

typedef struct Point {
    double x;
    double y;
} Point;

typedef struct Box {
    double left;
    double top;
    double right;
    double bottom;
} Box;

typedef enum Anchor { ANCHOR_START, ANCHOR_MIDDLE, ANCHOR_END } Anchor;

/* Zeros give ordinary dark text of LABEL_SIZE, which starts at its point. */
typedef struct Style {
    const char *class;
    Anchor anchor;
    double size;
    Colour colour;
    bool bold;
    bool halo;    /* an outline in the background colour, for text that lines may cross */
    double width; /* longer text is shortened, and shown whole as a tooltip */
} Style;

void svg_open(StringInfo out, double width, double height, const char *title);
void svg_close(StringInfo out);

/* A title and a line below it, in the first HEADING_HEIGHT pixels. */
void svg_heading(StringInfo out, const char *title, const char *subtitle);

/* One line of text, centred vertically on the point. */
void svg_text(StringInfo out, Point at, Style style, const char *text);

/* The same in up to so many lines of style.width, LINE_HEIGHT apart.  Returns their count. */
int svg_paragraph(StringInfo out, Point at, Style style, const char *text, int most_lines);

void svg_line(StringInfo out, const char *class, Point from, Point to, Colour colour);
void svg_dashed_line(StringInfo out, const char *class, Point from, Point to);

/* A shape with the area of a circle of this radius.  It takes the fill of its group. */
void svg_mark(StringInfo out, Shape shape, Point at, double radius);

/* What stands for a cluster: up to BADGE_CHARACTERS, on a colour and shape of the palette. */
typedef struct Badge {
    int style; /* the cluster, from 0, whose colour and shape it has */
    const char *text;
} Badge;

#define BADGE_CHARACTERS 3

/* A cluster's number, from 1. */
static inline Badge numbered_badge(int cluster)
{
    return (Badge){cluster, psprintf("%d", cluster + 1)};
}

/* It lies within BADGE_REACH of its point. */
#define BADGE_REACH 12
void svg_badge(StringInfo out, const char *class, Point at, Badge badge);

#endif
