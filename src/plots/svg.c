/* SVG elements: the frame and heading, text that fits a width, lines, dots and numbered badges. */
#include "plots/svg.h"

#include <math.h>

/* About how much wider bold text is. */
#define BOLD_STRETCH 1.08

void svg_open(StringInfo out, double width, double height, const char *title)
{
    appendStringInfo(out,
                     "<svg xmlns=\"" SVG_NAMESPACE "\" width=\"%.0f\" height=\"%.0f\" "
                     "viewBox=\"0 0 %.0f %.0f\" role=\"img\" font-family=\"" FONT_FAMILY
                     "\" font-size=\"%d\" xml:space=\"preserve\">\n<title>",
                     width, height, width, height, LABEL_SIZE);
    write_text(out, title);
    appendStringInfo(
        out, "</title>\n<rect width=\"100%%\" height=\"100%%\" fill=\"" COLOUR_FORMAT "\"/>\n",
        PAPER);
}

void svg_close(StringInfo out)
{
    appendStringInfoString(out, "</svg>");
}

void svg_heading(StringInfo out, const char *title, const char *subtitle)
{
    const double width = PICTURE_WIDTH - 2 * MARGIN;

    svg_text(out, (Point){MARGIN, 28},
             (Style){.class = "title", .size = 18, .bold = true, .width = width}, title);
    svg_text(out, (Point){MARGIN, 51},
             (Style){.class = "subtitle", .size = 13, .colour = PALE_INK, .width = width},
             subtitle);
}

static double font_size(Style style)
{
    return style.size > 0 ? style.size : LABEL_SIZE;
}

static double measuring_size(Style style)
{
    return font_size(style) * (style.bold ? BOLD_STRETCH : 1);
}

static void write_line(StringInfo out, Point at, Style style, Letters line, Letters whole)
{
    static const char *const anchors[] = {"", " text-anchor=\"middle\"", " text-anchor=\"end\""};
    Letters shown =
        style.width > 0 ? letters_shorten(line, measuring_size(style), style.width) : line;

    appendStringInfoString(out, "<text");
    if (style.class != NULL)
        appendStringInfo(out, " class=\"%s\"", style.class);
    appendStringInfo(out, " x=\"%.1f\" y=\"%.1f\" dy=\".35em\" fill=\"" COLOUR_FORMAT "\"%s%s",
                     at.x, at.y, style.colour != 0 ? style.colour : INK, anchors[style.anchor],
                     style.bold ? " font-weight=\"bold\"" : "");
    if (style.size > 0)
        appendStringInfo(out, " font-size=\"%g\"", style.size);
    if (style.halo)
        appendStringInfo(out,
                         " stroke=\"" COLOUR_FORMAT "\" stroke-width=\"4\" "
                         "stroke-linejoin=\"round\" paint-order=\"stroke\"",
                         PAPER);
    appendStringInfoChar(out, '>');
    write_letters(out, shown);
    if (shown.codes != line.codes) {
        appendStringInfoString(out, "<title>");
        write_letters(out, whole);
        appendStringInfoString(out, "</title>");
    }
    appendStringInfoString(out, "</text>\n");
}

void svg_text(StringInfo out, Point at, Style style, const char *text)
{
    Letters letters = letters_of(text);

    write_line(out, at, style, letters, letters);
}

int svg_paragraph(StringInfo out, Point at, Style style, const char *text, int most_lines)
{
    const Letters whole = letters_of(text);
    Letters rest = whole;
    int lines = 0;

    for (; lines < most_lines && rest.count > 0; lines++, at.y += LINE_HEIGHT) {
        Letters line = lines + 1 < most_lines
                           ? letters_take_line(&rest, measuring_size(style), style.width)
                           : rest;

        write_line(out, at, style, line, whole);
    }
    return lines;
}

static void write_stroke(StringInfo out, const char *class, Point from, Point to, Colour colour,
                         const char *more)
{
    appendStringInfo(out,
                     "<line class=\"%s\" x1=\"%.1f\" y1=\"%.1f\" x2=\"%.1f\" y2=\"%.1f\" "
                     "stroke=\"" COLOUR_FORMAT "\"%s/>\n",
                     class, from.x, from.y, to.x, to.y, colour, more);
}

void svg_line(StringInfo out, const char *class, Point from, Point to, Colour colour)
{
    bool is_axis_aligned = from.x == to.x || from.y == to.y;

    write_stroke(out, class, from, to, colour,
                 is_axis_aligned ? " shape-rendering=\"crispEdges\"" : "");
}

void svg_dashed_line(StringInfo out, const char *class, Point from, Point to)
{
    write_stroke(out, class, from, to, PALE_INK, " stroke-dasharray=\"5 4\"");
}

/* Like "%s%.1f" for a number of at least 0.  printf would take most of a scatter plot's time. */
static void write_tenths(StringInfo out, const char *before, double pixels)
{
    char digits[16];
    char *first = digits + sizeof digits;
    unsigned tenths = (unsigned)fmin(fmax(pixels * 10 + 0.5, 0), 1e9);

    if (tenths % 10 != 0) {
        *--first = (char)('0' + tenths % 10);
        *--first = '.';
    }
    do {
        tenths /= 10;
        *--first = (char)('0' + tenths % 10);
    } while (tenths >= 10);
    appendStringInfoString(out, before);
    appendBinaryStringInfo(out, first, (int)(digits + sizeof digits - first));
}

void svg_mark(StringInfo out, Shape shape, Point at, double radius)
{
    /* sqrt(pi) / 2 and sqrt(pi / 2): half the side or the diagonal of a square of that area. */
    double half = radius * (shape == SHAPE_SQUARE ? 0.886 : 1.253);

    if (shape == SHAPE_CIRCLE) {
        write_tenths(out, "<circle cx=\"", at.x);
        write_tenths(out, "\" cy=\"", at.y);
        write_tenths(out, "\" r=\"", radius);
    } else if (shape == SHAPE_SQUARE) {
        write_tenths(out, "<path d=\"M", at.x - half);
        write_tenths(out, " ", at.y - half);
        write_tenths(out, "h", 2 * half);
        write_tenths(out, "v", 2 * half);
        write_tenths(out, "h-", 2 * half);
    } else {
        write_tenths(out, "<path d=\"M", at.x);
        write_tenths(out, " ", at.y - half);
        write_tenths(out, "l", half);
        write_tenths(out, " ", half);
        write_tenths(out, "-", half);
        write_tenths(out, " ", half);
        write_tenths(out, "-", half);
        write_tenths(out, "-", half);
    }
    appendStringInfoString(out, shape == SHAPE_CIRCLE ? "\"/>\n" : "z\"/>\n");
}

void svg_badge(StringInfo out, const char *class, Point at, Badge badge)
{
    const Colour colour = cluster_colour(badge.style);
    const Shape shape = cluster_shape(badge.style);

    appendStringInfo(out, "<g class=\"%s\" data-cluster=\"%d\" fill=\"" COLOUR_FORMAT "\">\n",
                     class, badge.style + 1, colour);
    appendStringInfo(out, "<g stroke=\"" COLOUR_FORMAT "\" stroke-width=\"4\">", PAPER);
    svg_mark(out, shape, at, 9.5);
    appendStringInfo(out, "</g><g stroke=\"" COLOUR_FORMAT "\">", INK);
    svg_mark(out, shape, at, 9.5);
    appendStringInfoString(out, "</g>");
    svg_text(out, at,
             (Style){.anchor = ANCHOR_MIDDLE,
                     .size = strlen(badge.text) < BADGE_CHARACTERS ? 11 : 8,
                     .colour = ink_on(colour),
                     .bold = true},
             badge.text);
    appendStringInfoString(out, "</g>\n");
}
