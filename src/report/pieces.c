/* Cells, names and labels that several sections of a report use. */
#include "report/sections.h"

#include "datatype/timestamp.h"

#include "explain/description.h"
#include "plots/figures.h"

#include <math.h>

void write_segment_cells(StringInfo out, const Report *report, int segment, const char *if_none)
{
    appendStringInfoString(out, "<td class=\"badge\">");
    if (segment != OUTSIDE)
        html_badge(out, segment);
    appendStringInfoString(out, "</td>\n");
    if (segment != OUTSIDE)
        html_element(out, "td", "name", report->names[segment]);
    else
        html_element(out, "td", "name pale", if_none);
}

void write_bar_cell(StringInfo out, double length, int segment)
{
    appendStringInfoString(out, "<td class=\"bars\">");
    html_bar(out, length, segment != OUTSIDE ? cluster_colour(segment) : RULE);
    appendStringInfoString(out, "</td>\n");
}

void write_segment_name(StringInfo out, const Report *report, int segment)
{
    appendStringInfoString(out, "<b>");
    write_text(out, report->names[segment]);
    appendStringInfoString(out, "</b>");
}

const char *count_of_rows(const Report *report, double count)
{
    return count == 1 ? "1 row" : psprintf("%s %s", figure_grouped(count, 0), report->noun);
}

const char *time_label(double seconds)
{
    char *stamp = number_to_text(KIND_TIMESTAMP, seconds);

    *strrchr(stamp, ':') = '\0';
    return psprintf("%s UTC", stamp);
}

const char *day_label(double seconds)
{
    return number_to_text(KIND_DATE, floor(seconds / SECS_PER_DAY) * SECS_PER_DAY);
}

const char *share_label(double share)
{
    if (!isfinite(share))
        return "";
    return share >= 0 && share <= 1 ? describe_share(share)
                                    : psprintf("%s%%", figure_grouped(100 * share, 0));
}
