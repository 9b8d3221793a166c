/*
 * Each format is a regular expression and a cast.  The one that matches the most levels wins, so a
 * single '25/12/2026' settles which way round every other date in its column is written.
 */
#include "features/text_formats.h"

#include "catalog/pg_collation.h"
#include "miscadmin.h"
#include "regex/regex.h"
#include "utils/builtins.h"

#include "features/units.h"

/* Up to so many different values are taken for codes, bands, or the months of a year. */
#define MOST_NUMBER_LABELS 20
#define MOST_DATE_LABELS 12
/* A format is dropped at once if it fits none of so many evenly spaced levels. */
#define PROBED_LEVELS 8
#define LONGEST_VALUE 64
#define BLANKS " \t\r\n"

#define SYMBOL "[a-z]{0,2}[$]|[\\u0080\\u00a2-\\u00a5\\u0e3f\\u20a0-\\u20bf]|kr|z\\u0142"
#define CODE "usd|eur|gbp|chf|jpy|cny|inr|cad|aud|nzd|sgd|hkd|brl|mxn|sek|nok|dkk|pln|czk|zar|krw"
#define CURRENCY "(" SYMBOL "|" CODE ")"
#define SPACE "[ \\u00a0\\u202f]"
#define PREFIX "[-+(]?(" CURRENCY SPACE "?[-(]?)?"
#define SUFFIX "(" SPACE "?(%|" CURRENCY "))?[)]?"
#define SEPARATOR(mark) "([" mark "']|" SPACE ")"
/* In India, all groups but the last have two digits. */
#define GROUPED(mark) "[0-9]{1,3}(" SEPARATOR(mark) "[0-9]{2,3})*" SEPARATOR(mark) "[0-9]{3}"
#define FRACTION(point) "[" point "][0-9]+"
#define AMOUNT(mark, point)                                                                        \
    PREFIX "((" GROUPED(mark) "|[0-9]+)(" FRACTION(point) ")?|" FRACTION(point) ")" SUFFIX
/* Accountants write a negative amount in parentheses. */
#define AMOUNT_CAST(from, to)                                                                      \
    "substring(regexp_replace(translate(%s, '(" from "', '-" to "'), '[^-0-9.]', '', 'g') from "   \
    "'^-?[0-9]*[.]?[0-9]+$')::numeric"

/*
 * A unit has no digit but a last power, and does not start as the rest of a code or a range would.
 */
#define UNIT "[^-0-9[:space:].,:/(_#][^0-9]{0,11}[23]?"
#define QUANTITY(mark, point)                                                                      \
    "[-+]?([0-9]{1,3}([" mark " ][0-9]{3})+|[0-9]+)(" FRACTION(point) ")?( ?" UNIT ")?"
#define QUANTITY_CAST(mark, point, from, to)                                                       \
    "translate(substring(%s from '-?[0-9][0-9" mark                                                \
    " ]*(?:" FRACTION(point) ")?'), '" from " ', '" to "')::numeric"

#define YEAR "[1-9][0-9]{3}"
#define SHORT_YEAR "([0-9]{2}){1,2}"
#define MONTH "(0?[1-9]|1[0-2])"
#define DAY "(0?[1-9]|[12][0-9]|3[01])"
#define MONTH_NAME "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}"
#define YMD "(?!0000)[0-9]{4}[-/.]" MONTH "[-/.]" DAY
#define NO_VERSION "(?![0-9][.][0-9]+[.][0-9]{2}(?![0-9]))" /* such as 1.2.10 */
#define MDY MONTH "[-/]" DAY "[-/]" SHORT_YEAR
#define DMY NO_VERSION DAY "[-/.]" MONTH "[-/.]" SHORT_YEAR
#define NAMED_DATE "(" MONTH_NAME " +" DAY ",? " YEAR "|" DAY "[- ]" MONTH_NAME "[- ]" YEAR ")"
#define TIME "([01]?[0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?( ?[ap]m)?"
#define ZONE " ?(z|utc|gmt|[-+][0-9]{2}(:?[0-9]{2})?)"
#define WITH_TIME(order)                                                                           \
    "(to_date(%1$s, '" order "') + coalesce(substring(%1$s from ' (.*)')::time, '0:00'))"
#define DURATION                                                                                   \
    "-?[0-9]+:[0-5][0-9](:[0-5][0-9]([.][0-9]+)?)?|"                                               \
    "([0-9]+ (second|minute|hour|day|week|month|mon|year)s? ?)+([0-9]{2}:[0-5][0-9]:[0-5][0-9])?"

/* What a format's cast can be given. */
typedef enum CastInput {
    MATCHING_TEXT,
    ANY_TEXT,
    ANY_TEXT_WITH_UNITS /* the cast gives the number alone */
} CastInput;

struct TextFormat {
    const char *content;
    int most_labels;
    CastInput input;
    const char *pattern; /* NULL for what strtod reads */
    const char *cast;
};

/* Of two that match as many levels, the earlier wins. */
static const TextFormat formats[] = {
    {"dates", MOST_NUMBER_LABELS, MATCHING_TEXT,
     "(19|20)[0-9]{2}(0[1-9]|1[0-2])(0[1-9]|[12][0-9]|3[01])", "%s::date"},
    {"numbers", MOST_NUMBER_LABELS, MATCHING_TEXT, NULL, "%s::numeric"},
    {"numbers", MOST_NUMBER_LABELS, ANY_TEXT, AMOUNT(",", "."), AMOUNT_CAST("", "")},
    {"numbers", MOST_NUMBER_LABELS, ANY_TEXT, AMOUNT(".", ","), AMOUNT_CAST(",.", ".")},
    {"dates", MOST_NUMBER_LABELS, MATCHING_TEXT, YEAR "[-/](0[1-9]|1[0-2])",
     "to_date(%s, 'YYYY-MM')"},
    {"dates", MOST_DATE_LABELS, MATCHING_TEXT, YMD "|" NAMED_DATE, "%s::date"},
    {"dates", MOST_DATE_LABELS, MATCHING_TEXT, "(" YMD "|" NAMED_DATE ")(,?[ T]" TIME ")?",
     "%s::timestamp"},
    {"dates", MOST_DATE_LABELS, MATCHING_TEXT, YMD "([ T]" TIME "(" ZONE ")?)?", "%s::timestamptz"},
    {"dates", MOST_DATE_LABELS, MATCHING_TEXT, MDY, "to_date(%s, 'MM/DD/YY')"},
    {"dates", MOST_DATE_LABELS, MATCHING_TEXT, DMY, "to_date(%s, 'DD/MM/YY')"},
    {"dates", MOST_DATE_LABELS, MATCHING_TEXT, MDY "( " TIME ")?", WITH_TIME("MM/DD/YY")},
    {"dates", MOST_DATE_LABELS, MATCHING_TEXT, DMY "( " TIME ")?", WITH_TIME("DD/MM/YY")},
    {"dates", MOST_DATE_LABELS, MATCHING_TEXT, DAY "-[a-z]{3}-(?<=" MONTH_NAME "-)[0-9]{2}",
     "to_date(%s, 'DD-Mon-YY')"},
    {"times", MOST_NUMBER_LABELS, MATCHING_TEXT, TIME, "%s::time"},
    {"durations", MOST_NUMBER_LABELS, MATCHING_TEXT, DURATION, "%s::interval"},
    {"numbers", MOST_NUMBER_LABELS, ANY_TEXT_WITH_UNITS, QUANTITY(",", "."),
     QUANTITY_CAST(",", ".", ",", "")},
    {"numbers", MOST_NUMBER_LABELS, ANY_TEXT_WITH_UNITS, QUANTITY(".", ","),
     QUANTITY_CAST(".", ",", ",.", ".")},
};

/* How every format begins.  One look at this rules them all out for labels such as 'store 12'. */
static const TextFormat any_format = {.pattern = "([^a-z]|" CURRENCY "|" MONTH_NAME ").*"};

/* The pattern for a whole value.  Its first group is the value without the blanks around it. */
static const char *whole_pattern(const TextFormat *format)
{
    return psprintf("(?i)^[[:space:]]*(%s)[[:space:]]*$",
                    format->pattern != NULL ? format->pattern
                                            : "[-+]?[0-9]*[.]?[0-9]+(e[-+]?[0-9]+)?");
}

bool text_is_number(const char *text)
{
    const char *start = text + strspn(text, BLANKS);
    char *end;

    (void)strtod(start, &end);
    return end > start && end <= start + strspn(start, "+-.0123456789eE") &&
           end[strspn(end, BLANKS)] == '\0';
}

/*
 * Of every stride-th level, how many match.  Levels that only rows of weight 0 have may count. They
 * are listed in found, unless that is NULL.
 */
static int find_matches(const TextFormat *format, const Levels *levels, int stride, bool all_count,
                        const char **found)
{
    text *pattern = NULL;
    int matches = 0;

    for (int i = stride / 2; i < levels->count; i += stride) {
        const Label label = levels->levels[i].label;

        CHECK_FOR_INTERRUPTS();
        if (!(all_count || levels->levels[i].weighs))
            continue;
        if (found != NULL)
            found[matches] = label.bytes;
        if (format->pattern == NULL)
            matches += text_is_number(label.bytes);
        else if (strpbrk(label.bytes, "0123456789") != NULL &&
                 bpchartruelen(unconstify(char *, label.bytes), label.length) <= LONGEST_VALUE) {
            pattern = pattern != NULL ? pattern : cstring_to_text(whole_pattern(format));
            matches += RE_compile_and_execute(pattern, unconstify(char *, label.bytes),
                                              label.length, REG_ADVANCED, C_COLLATION_OID, 0, NULL);
        }
    }
    return matches;
}

static Units units_in(const TextFormat *format, const Levels *levels, bool all_count)
{
    const char **found = palloc(levels->count * sizeof(char *));

    return units_of(found, find_matches(format, levels, 1, all_count, found));
}

static int count_matches(const TextFormat *format, const Levels *levels, bool all_count)
{
    return format->input == ANY_TEXT_WITH_UNITS ? units_in(format, levels, all_count).values
                                                : find_matches(format, levels, 1, all_count, NULL);
}

static bool fits_a_probe(const TextFormat *format, const Levels *levels)
{
    return find_matches(format, levels, Max(levels->count / PROBED_LEVELS, 1), true, NULL) > 0;
}

const TextFormat *text_format_of(const Levels *levels, bool is_mostly_distinct)
{
    const int count = levels_weighing(levels);
    const bool may_match = count > MOST_DATE_LABELS && fits_a_probe(&any_format, levels);
    const TextFormat *best = NULL;
    int most = 0;

    for (const TextFormat *format = formats; format < formats + lengthof(formats) && most < count;
         format++) {
        if (count <= format->most_labels ||
            (format->pattern != NULL && !(may_match && fits_a_probe(format, levels))))
            continue;

        /* Plain numbers count even among many words, but not among ids such as 7590E12. */
        const int matches = count_matches(format, levels, false);
        const bool is_enough =
            matches > count / 2 || (format->pattern == NULL && !is_mostly_distinct);

        if (is_enough && matches > Max(most, format->most_labels)) {
            best = format;
            most = matches;
        }
    }
    return best;
}

const char *text_format_content(const TextFormat *format)
{
    return format->content;
}

const char *text_format_cast(const TextFormat *format, const char *column, const Levels *levels,
                             bool has_all_levels)
{
    int usable = count_matches(format, levels, true);

    for (int i = 0; i < levels->count; i++) {
        const Label label = levels->levels[i].label;

        usable += (int)strspn(label.bytes, " ") == label.length;
    }

    const bool is_clean = has_all_levels && usable == levels->count;

    if (format->input == ANY_TEXT_WITH_UNITS) {
        const Units units = units_in(format, levels, false);
        const char *number = psprintf(format->cast, column);

        return is_clean && units.count == 1 && units_in(format, levels, true).count == 1
                   ? number
                   : psprintf("%s * %s", number, units_factor(&units, column));
    }
    return psprintf(format->cast, format->input == ANY_TEXT ? column
                                  : is_clean ? psprintf("nullif(trim(%s), '')", column)
                                             : psprintf("substring(%s from '%s')", column,
                                                        whole_pattern(format)));
}
