/* Recognising numbers, dates and times that are held as text, and the SQL that converts them. */
#ifndef FEATURES_TEXT_FORMATS_H
#define FEATURES_TEXT_FORMATS_H

#include "features/levels.h"

typedef struct TextFormat TextFormat;

/* Whether it is a plain decimal number, perhaps between blanks. */
bool text_is_number(const char *text);

/* The format that a category's levels are written in, or NULL if they are just labels. */
const TextFormat *text_format_of(const Levels *levels, bool is_mostly_distinct);

/* What it holds, such as "numbers". */
const char *text_format_content(const TextFormat *format);

/*
 * A SQL expression that converts the column, whatever the session's settings, and gives NULL for a
 * blank or a word.  has_all_levels is false if rows are left unread, which could hold anything.
 */
const char *text_format_cast(const TextFormat *format, const char *column, const Levels *levels,
                             bool has_all_levels);

#endif
