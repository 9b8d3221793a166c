/* Writing the parts of an HTML page. */
#ifndef REPORT_HTML_H
#define REPORT_HTML_H

#include "plots/svg.h"

/* All up to the page's heading, which is its title. */
void html_open(StringInfo out, const char *title);
void html_close(StringInfo out);

/* An element that holds only text.  The class may be NULL. */
void html_element(StringInfo out, const char *tag, const char *class, const char *text);

/* Text of any length.  write_text would shorten it. */
void html_whole_text(StringInfo out, const char *text);

/* A heading and a note, which may be NULL. */
void html_open_section(StringInfo out, const char *class, const char *heading, const char *note);
void html_close_section(StringInfo out);

/* A table scrolls sideways if it must.  It is left in its first row. */
void html_open_table(StringInfo out);
void html_next_row(StringInfo out);
void html_close_table(StringInfo out);

/* A cluster's badge, as large as a line of text. */
void html_badge(StringInfo out, int cluster);

/* A piece of a bar, whose whole length is 1. */
void html_bar(StringInfo out, double length, Colour colour);

#endif
