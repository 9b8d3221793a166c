/*
 * Users' text in a picture: measuring it, making it fit, and writing it as markup.
 *
 * Markup is pure ASCII, so it reads the same in every server, client and mail encoding.
 */
#ifndef PLOTS_LETTERING_H
#define PLOTS_LETTERING_H

#include "postgres.h"

#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"

/* The widths of letters are those of these fonts. */
#define FONT_FAMILY "Helvetica, Arial, sans-serif"

/* Unicode code points that XML allows. */
typedef struct Letters {
    const pg_wchar *codes;
    int count;
} Letters;

/*
 * The first thousand characters of some text in the server's encoding.  A control character becomes
 * its symbol, and one that Unicode or XML lacks becomes U+FFFD.
 */
Letters letters_of(const char *text);

/* In pixels, at a font size.  Outside ASCII it is a generous guess. */
double text_width(const char *text, double size);

/* If they do not fit, an ellipsis replaces their middle: names differ most at their ends. */
Letters letters_shorten(Letters letters, double size, double width);

/* Word wrap: return the first line, and remove it from the rest. */
Letters letters_take_line(Letters *rest, double size, double width);

/* The text of a category's level, or "(blank)" if it is all spaces. */
const char *level_label(const char *level);

/* For the content of an element, or an attribute in either kind of quotes. */
void write_letters(StringInfo out, Letters letters);
void write_text(StringInfo out, const char *text);

#endif
