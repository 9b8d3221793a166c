/* The style sheet of a report, and its elements.  All that it writes is well-formed XML too. */
#include "report/html.h"

#define BADGE_BOX (2 * BADGE_REACH + 2)

#define PIECE_BYTES 500

static const char page_style[] =
    "body{max-width:880px;margin:0 auto;padding:32px 24px;font:15px/1.45 " FONT_FAMILY ";"
    "color:var(--ink);background:var(--paper);-webkit-print-color-adjust:exact;"
    "print-color-adjust:exact;-webkit-text-size-adjust:100%;overflow-wrap:break-word}\n"
    "h1{font-size:28px;line-height:1.2;margin:0 0 6px}\n"
    "h2{font-size:19px;margin:38px 0 4px}\n"
    "h3{font-size:15px;margin:12px 0 -26px;padding-right:170px}\n"
    "p{margin:0 0 12px;color:var(--pale)}\n"
    "ul{margin:0;padding:0;list-style:none}\n"
    ".notice{padding:10px 14px;border-left:4px solid "
    "var(--warm);background:#fdf1e7;color:var(--ink)}\n"
    ".findings{margin:18px 0;padding:12px 18px 12px 34px;background:#f3f5f7;list-style:disc}\n"
    ".findings li{margin:4px 0}\n"
    ".footnote{margin:8px 0 0;font-size:12px;color:var(--pale)}\n"
    "footer.footnote{margin-top:36px}\n"
    ".pale{color:var(--pale)}\n"
    ".panels{display:grid;grid-template-columns:repeat(auto-fit,minmax(330px,1fr));gap:8px 36px}\n"
    ".panel{min-width:0}\n"
    ".beside{display:flex;gap:12px 28px;align-items:flex-start;margin-top:12px}\n"
    ".beside>*{flex:1;min-width:0;margin-top:0}\n"
    ".beside>.figure{flex:0 0 56%}\n"
    ".scatter .beside>.figure{flex-basis:62%}\n"
    ".figure svg{display:block;width:100%;height:auto}\n"
    ".legend li{display:flex;gap:6px;align-items:center;margin:4px 0}\n"
    ".legend svg{flex:none}\n"
    ".condition{display:inline-block;margin:1px 0;padding:1px "
    "7px;border-radius:4px;background:#eef1f4}\n"
    "details{margin-top:10px;font-size:13px;color:var(--pale)}\n"
    "pre{white-space:pre-wrap;color:var(--ink)}\n";

static const char table_style[] =
    ".table{margin-top:12px;overflow-x:auto}\n"
    "table{width:100%;border-collapse:collapse;font-size:14px}\n"
    "tr{border-bottom:1px solid var(--grid)}\n"
    "tr:first-child{border-color:var(--rule)}\n"
    "th,td{padding:6px 14px 6px 0;text-align:left}\n"
    "th:last-child,td:last-child{padding-right:0}\n"
    "th{font-size:12px;font-weight:normal;color:var(--pale);vertical-align:bottom}\n"
    "td svg,th svg{display:block}\n"
    ".badge{width:26px;padding:3px 6px 3px 0}\n"
    ".name,.feature{white-space:pre-wrap;overflow-wrap:anywhere}\n"
    "td.name{min-width:96px}\n"
    "td.below{overflow-wrap:anywhere}\n"
    ".segments td.name{font-weight:bold;width:20%}\n"
    ".rules td.name,.stability td.name{width:22%}\n"
    ".number{width:1px;text-align:right;white-space:nowrap;font-variant-numeric:tabular-nums}\n"
    ".bars{width:22%}\n"
    ".segments .bars{width:10%}\n"
    ".panel .bars{width:36%}\n"
    ".value .bars{width:12%}\n"
    ".bar{display:block;height:10px;min-width:1px}\n"
    ".profile tr{border:0}\n"
    ".profile th,.profile td{padding:4px;font-size:13px;text-align:center;border:1px solid "
    "var(--paper)}\n"
    ".profile th svg{margin:0 auto 2px}\n"
    ".profile th.name{vertical-align:top;color:var(--ink);font-size:12px}\n"
    ".profile .feature{min-width:110px;padding-left:0;text-align:left}\n"
    ".profile .heat,.profile .all{white-space:nowrap}\n";

/* On a phone, a cell of the class "below", and a feature's name, get a line of their own. */
static const char media_style[] =
    "@media screen and (max-width:640px){\n"
    "body{padding:20px 14px}\n"
    "h1{font-size:23px}\n"
    "th,td{padding-right:9px}\n"
    ".panels{grid-template-columns:1fr}\n"
    ".beside{display:block}\n"
    ".legend{display:flex;flex-wrap:wrap;gap:0 14px;font-size:13px}\n"
    ".segments tr,.rules tr,.stability tr{display:flex;flex-wrap:wrap;align-items:center}\n"
    ".segments .name,.rules .name,.stability .name,th[colspan]{flex:1}\n"
    ".segments .number,.rules .number,.stability .number{width:auto;min-width:42px;padding:6px 0 "
    "6px 9px}\n"
    ".segments .bars,.moves .bars,th.below{display:none}\n"
    "td.below{order:1;flex:0 0 100%;box-sizing:border-box;padding:0 0 8px 32px}\n"
    ".moves td.name,.value td.name{min-width:0;overflow-wrap:break-word}\n"
    ".profile .table{overflow:visible}\n"
    ".profile tr{display:flex;flex-wrap:wrap}\n"
    ".profile tr:first-child{position:sticky;top:0;background:var(--paper)}\n"
    ".profile th,.profile td{flex:1 1 0;min-width:0;padding:4px 0;font-size:11px}\n"
    ".profile th.name{font-size:10px;hyphens:auto}\n"
    ".profile th.all{align-self:flex-end}\n"
    ".profile .heat,.profile .all{white-space:normal}\n"
    ".profile td.feature{flex:0 0 100%;padding:6px 0 0;font-size:13px}\n"
    ".profile th.feature{display:none}\n"
    "}\n"
    "@page{margin:16mm}\n"
    "@media print{\n"
    "body{max-width:none;padding:0;zoom:.8}\n"
    "section,tr,.panel{break-inside:avoid}\n"
    "h2{break-after:avoid}\n"
    ".table{overflow:visible}\n"
    "details{display:none}\n"
    "}\n";

static void write_style(StringInfo out)
{
    appendStringInfo(out,
                     "<style>\n:root{--paper:" COLOUR_FORMAT ";--grid:" COLOUR_FORMAT
                     ";--rule:" COLOUR_FORMAT ";--pale:" COLOUR_FORMAT ";--ink:" COLOUR_FORMAT
                     ";--warm:" COLOUR_FORMAT "}\n%s%s%s</style>\n",
                     PAPER, GRID, RULE, PALE_INK, INK, WARM, page_style, table_style, media_style);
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

void html_whole_text(StringInfo out, const char *text)
{
    for (int left = (int)strlen(text); left > 0;) {
        const int length = Max(pg_mbcliplen(text, left, PIECE_BYTES), 1);

        write_text(out, pnstrdup(text, length));
        text += length;
        left -= length;
    }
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
    svg_badge(out, "key", (Point){BADGE_BOX / 2.0, BADGE_BOX / 2.0}, numbered_badge(cluster));
    svg_close(out);
}

void html_bar(StringInfo out, double length, Colour colour)
{
    if (length > 0)
        appendStringInfo(
            out, "<span class=\"bar\" style=\"width:%.1f%%;background:" COLOUR_FORMAT "\"></span>",
            100 * Min(length, 1), colour);
}
