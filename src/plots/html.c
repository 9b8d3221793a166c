/* The style sheet of a report, and its elements.  All that it writes is well-formed XML too. */
#include "plots/html.h"

#define BADGE_BOX (2 * BADGE_REACH + 2)

static void write_style(StringInfo out)
{
    appendStringInfo(
        out,
        "<style>\n"
        ":root{--paper:" COLOUR_FORMAT ";--grid:" COLOUR_FORMAT ";--rule:" COLOUR_FORMAT
        ";--pale:" COLOUR_FORMAT ";--ink:" COLOUR_FORMAT "}\n"
        "body{max-width:%dpx;margin:0 auto;padding:28px %dpx;font:14px/1.45 " FONT_FAMILY ";"
        "color:var(--ink);background:var(--paper);print-color-adjust:exact}\n"
        ".figure{margin:0 -%dpx;overflow-x:auto}\n"
        ".figure svg{display:block;width:100%%;min-width:640px;height:auto}\n"
        "h1{font-size:26px;line-height:1.2;margin:0 0 6px;overflow-wrap:anywhere}\n"
        "h2{font-size:18px;margin:34px 0 2px;break-after:avoid}\n"
        "p{margin:0 0 12px;color:var(--pale)}\n"
        "section,tr{break-inside:avoid}\n"
        ".table{margin-top:12px;overflow-x:auto}\n"
        "table{width:100%%;border-collapse:collapse}\n"
        "th,td{padding:7px 14px 7px 0;text-align:left;border-bottom:1px solid var(--grid)}\n"
        "th:last-child,td:last-child{padding-right:0}\n"
        "th{font-size:12px;font-weight:normal;color:var(--pale);border-color:var(--rule);"
        "vertical-align:bottom}\n"
        "td svg,th svg{display:block}\n"
        ".badge{width:1px;padding-right:6px}\n"
        ".name,.description,.feature{white-space:pre-wrap;overflow-wrap:anywhere}\n"
        ".name{min-width:90px;max-width:220px}\n"
        ".description{min-width:200px}\n"
        ".segments .name{font-weight:bold}\n"
        ".number{text-align:right;white-space:nowrap}\n"
        ".bars{width:11%%;min-width:60px;white-space:nowrap}\n"
        ".moves .bars{width:34%%}\n"
        ".bar{display:inline-block;height:10px;min-width:1px}\n"
        ".pale{color:var(--pale)}\n"
        ".profile th,.profile td{padding:5px 4px;font-size:12px;text-align:center;"
        "border:1px solid var(--paper)}\n"
        ".profile th svg{margin:0 auto 2px}\n"
        ".profile th.name{min-width:0;max-width:none;vertical-align:top;color:var(--ink)}\n"
        ".profile .feature{min-width:110px;max-width:240px;padding-left:0;text-align:left}\n"
        ".profile .heat,.profile .all{white-space:nowrap}\n"
        "</style>\n",
        PAPER, GRID, RULE, PALE_INK, INK, PICTURE_WIDTH - 2 * MARGIN, MARGIN, MARGIN);
}

void html_open(StringInfo out, const char *title)
{
    appendStringInfoString(
        out, "<!DOCTYPE html>\n<html xmlns=\"http://www.w3.org/1999/xhtml\" lang=\"en\">\n"
             "<head>\n<meta charset=\"utf-8\"/>\n"
             "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\"/>\n");
    html_element(out, "title", NULL, title);
    write_style(out);
    appendStringInfoString(out, "</head>\n<body>\n");
    html_element(out, "h1", NULL, title);
}

void html_close(StringInfo out)
{
    appendStringInfoString(out, "</body>\n</html>");
}

void html_element(StringInfo out, const char *tag, const char *class, const char *text)
{
    if (class != NULL)
        appendStringInfo(out, "<%s class=\"%s\">", tag, class);
    else
        appendStringInfo(out, "<%s>", tag);
    write_text(out, text);
    appendStringInfo(out, "</%s>\n", tag);
}

void html_open_section(StringInfo out, const char *class, const char *heading, const char *note)
{
    appendStringInfo(out, "<section class=\"%s\">\n", class);
    html_element(out, "h2", NULL, heading);
    if (note != NULL)
        html_element(out, "p", NULL, note);
}

void html_close_section(StringInfo out)
{
    appendStringInfoString(out, "</section>\n");
}

void html_open_table(StringInfo out)
{
    appendStringInfoString(out, "<div class=\"table\"><table>\n<tr>");
}

void html_next_row(StringInfo out)
{
    appendStringInfoString(out, "</tr>\n<tr>");
}

void html_close_table(StringInfo out)
{
    appendStringInfoString(out, "</tr>\n</table></div>\n");
}

void html_badge(StringInfo out, int cluster)
{
    appendStringInfo(out, "<svg xmlns=\"" SVG_NAMESPACE "\" width=\"%d\" height=\"%d\">", BADGE_BOX,
                     BADGE_BOX);
    svg_badge(out, "key", (Point){BADGE_BOX / 2.0, BADGE_BOX / 2.0}, cluster);
    svg_close(out);
}

void html_bar(StringInfo out, double length, Colour colour)
{
    if (length > 0)
        appendStringInfo(
            out, "<span class=\"bar\" style=\"width:%.1f%%;background:" COLOUR_FORMAT "\"></span>",
            100 * length, colour);
}
