/*
 * Placing the numbers of centroids on a scatter plot.  A badge is a number on its cluster's colour.
 * One that would hide something takes the first free place along a sunflower spiral around its
 * centroid, and a line leads back to a cross there.
 */
#include "plots/markers.h"

#include <math.h>

#define PITCH (2.0 * BADGE_REACH) /* the least distance between two numbers */

/* The spiral reaches some 250 pixels.  Angles are in radians. */
#define TRIES 2000
#define AREA_PER_TRY 30.0
#define GOLDEN_ANGLE 2.399963
#define FIRST_ANGLE (-0.8)

/*
 * With more centroids than this, those with no badge get only a cross: numbers would hide the rows.
 */
#define MOST_NUMBERS 120

static bool is_near(Point a, Point b, double room)
{
    return (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) < room * room;
}

static bool hides_number(const Markers *markers, int index, Point at)
{
    for (int i = 0; i < index; i++) {
        if (is_near(at, markers->markers[i].number, PITCH))
            return true;
    }
    return false;
}

static bool hides_row(const Markers *markers, Point at)
{
    for (int i = 0; i < markers->row_count; i++) {
        if (is_near(at, markers->rows[i], BADGE_REACH + 4))
            return true;
    }
    return false;
}

/* Whether it would cover a centroid, which a later badge will want or which may have a cross. */
static bool takes_centroid(const Markers *markers, int index, Point at)
{
    for (int i = 0; i < markers->badge_count; i++) {
        if (is_near(at, markers->markers[i].centroid, i >= index ? PITCH : BADGE_REACH + 3))
            return true;
    }
    return false;
}

static bool is_inside(Box box, Point at)
{
    return at.x >= box.left + BADGE_REACH && at.x <= box.right - BADGE_REACH &&
           at.y >= box.top + BADGE_REACH && at.y <= box.bottom - BADGE_REACH;
}

static Point place_badge(const Markers *markers, int index)
{
    const Point centroid = markers->markers[index].centroid;

    if (!hides_number(markers, index, centroid) && !hides_row(markers, centroid))
        return centroid;
    for (int i = 0; i < TRIES; i++) {
        double radius = sqrt(PITCH * PITCH + AREA_PER_TRY * i);
        double angle = FIRST_ANGLE + GOLDEN_ANGLE * i;
        Point at = {centroid.x + radius * cos(angle), centroid.y + radius * sin(angle)};

        if (is_inside(markers->plot, at) && !hides_number(markers, index, at) &&
            !takes_centroid(markers, index, at) && !hides_row(markers, at))
            return at;
    }
    return centroid;
}

static Point place_number(const Markers *markers, int index)
{
    const Point centroid = markers->markers[index].centroid;

    if (index < markers->badge_count)
        return place_badge(markers, index);
    return markers->count > MOST_NUMBERS || hides_number(markers, index, centroid)
               ? (Point){NAN, NAN}
               : centroid;
}

void draw_markers(StringInfo out, Markers *markers)
{
    const Style plain = {"centroid", ANCHOR_MIDDLE, 10, .bold = true, .halo = true};

    appendStringInfo(out, "<g stroke=\"" COLOUR_FORMAT "\" stroke-width=\"1.2\">\n", INK);
    for (int i = 0; i < markers->count; i++) {
        Marker *marker = &markers->markers[i];

        marker->number = place_number(markers, i);
        if (is_near(marker->number, marker->centroid, 1))
            continue;
        if (i < markers->badge_count)
            svg_line(out, "leader", marker->centroid, marker->number, INK);
        appendStringInfo(out, "<path class=\"cross\" d=\"M%.1f %.1fm-4 0h8m-4-4v8\"/>\n",
                         marker->centroid.x, marker->centroid.y);
    }
    appendStringInfoString(out, "</g>\n");
    for (int i = 0; i < markers->count; i++) {
        const Marker *marker = &markers->markers[i];

        if (i < markers->badge_count)
            svg_badge(out, "centroid", marker->number, marker->badge);
        else if (!isnan(marker->number.x))
            svg_text(out, marker->number, plain, marker->badge.text);
    }
}
