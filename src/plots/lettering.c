/*
 * Decoding text from the server's encoding, and measuring, shortening and escaping it.  The server
 * has no fonts, so widths come from a table for ASCII, and from the terminal width of other
 * characters.
 */
#include "plots/lettering.h"

#include "catalog/namespace.h"

#define MOST_LETTERS 1000
#define ELLIPSIS 0x2026
#define CONTROL_PICTURES 0x2400
#define DELETE_PICTURE 0x2421
#define REPLACEMENT 0xFFFD
#define FIRST_EMOJI 0x1F000

/* Helvetica's widths from the space to the tilde, in hundredths of the font size. */
static const uint8 ascii_widths[] = {
    28, 28, 36, 56, 56, 89, 67, 19, 33,  33, 39, 58, 28, 33, 28, 28, 56, 56, 56, 56, 56, 56, 56, 56,
    56, 56, 28, 28, 58, 58, 58, 56, 102, 67, 67, 72, 72, 67, 61, 78, 72, 28, 50, 67, 56, 83, 72, 78,
    67, 78, 72, 67, 61, 72, 67, 94, 67,  67, 61, 28, 28, 28, 47, 56, 33, 56, 56, 50, 56, 56, 28, 56,
    56, 22, 22, 50, 22, 83, 56, 56, 56,  56, 33, 50, 28, 56, 50, 72, 50, 50, 50, 33, 26, 33, 58};

/* Reads one character and steps past it.  SQL_ASCII is read as UTF-8, which it most often holds. */
static pg_wchar next_code(const unsigned char **text)
{
    const int encoding = GetDatabaseEncoding() == PG_SQL_ASCII ? PG_UTF8 : GetDatabaseEncoding();
    const unsigned char *bytes = *text;
    unsigned char converted[MAX_CONVERSION_GROWTH * MAX_MULTIBYTE_CHAR_LEN + 1] = {0};
    int length = pg_encoding_verifymbchar(
        encoding, (const char *)bytes, (int)strnlen((const char *)bytes, MAX_MULTIBYTE_CHAR_LEN));

    *text += Max(length, 1);
    if (length < 0)
        return REPLACEMENT;
    if (encoding == PG_UTF8 || !IS_HIGHBIT_SET(*bytes))
        return utf8_to_unicode(bytes);

    Oid conversion = FindDefaultConversionProc(encoding, PG_UTF8);

    if (OidIsValid(conversion))
        pg_do_encoding_conversion_buf(conversion, encoding, PG_UTF8,
                                      unconstify(unsigned char *, bytes), length, converted,
                                      sizeof converted, true);
    return converted[0] != '\0' ? utf8_to_unicode(converted) : REPLACEMENT;
}

static pg_wchar visible(pg_wchar code)
{
    if (code < ' ')
        return CONTROL_PICTURES + code;
    if (code == 0x7F)
        return DELETE_PICTURE;
    return (code > 0x7F && code < 0xA0) || (code & 0xFFFE) == 0xFFFE ? REPLACEMENT : code;
}

Letters letters_of(const char *text)
{
    const unsigned char *next = (const unsigned char *)text;
    pg_wchar *codes = palloc(strnlen(text, MOST_LETTERS) * sizeof(pg_wchar));
    int count = 0;

    while (*next != '\0' && count < MOST_LETTERS)
        codes[count++] = visible(next_code(&next));
    if (*next != '\0')
        codes[count - 1] = ELLIPSIS;
    return (Letters){codes, count};
}

/* As a share of the font size, which is called an em. */
static double code_width(pg_wchar code)
{
    unsigned char bytes[MAX_MULTIBYTE_CHAR_LEN + 1] = {0};

    if (code < 0x7F)
        return ascii_widths[code - ' '] / 100.0;
    if (code >= FIRST_EMOJI)
        return 1.3;
    unicode_to_utf8(code, bytes);

    int cells = pg_encoding_dsplen(PG_UTF8, (char *)bytes);

    return cells == 0 ? 0 : cells > 1 || code >= ELLIPSIS ? 1 : 0.68;
}

static double letters_width(Letters letters, double size)
{
    double width = 0;

    for (int i = 0; i < letters.count; i++)
        width += code_width(letters.codes[i]);
    return width * size;
}

double text_width(const char *text, double size)
{
    return letters_width(letters_of(text), size);
}

/* How many letters fit, from the first one on or, with a step of -1, backwards. */
static int count_fitting(const pg_wchar *first, int count, int step, double ems)
{
    int fitting = 0;

    while (fitting < count && (ems -= code_width(first[fitting * step])) >= 0)
        fitting++;
    return fitting;
}

Letters letters_shorten(Letters letters, double size, double width)
{
    if (letters.count == 0 || letters_width(letters, size) <= width + 0.01)
        return letters;

    const pg_wchar *end = letters.codes + letters.count;
    double ems = width / size - code_width(ELLIPSIS);
    int head = count_fitting(letters.codes, letters.count, 1, 0.6 * ems);
    int tail = count_fitting(end - 1, letters.count - head, -1, 0.4 * ems);
    pg_wchar *codes = palloc((head + 1 + tail) * sizeof(pg_wchar));

    /* An accent must not be parted from its letter. */
    while (tail > 0 && code_width(end[-tail]) == 0)
        tail--;
    memcpy(codes, letters.codes, head * sizeof(pg_wchar));
    codes[head] = ELLIPSIS;
    memcpy(codes + head + 1, end - tail, tail * sizeof(pg_wchar));
    return (Letters){codes, head + 1 + tail};
}

Letters letters_take_line(Letters *rest, double size, double width)
{
    Letters line = {rest->codes, count_fitting(rest->codes, rest->count, 1, width / size)};
    int space = line.count < rest->count ? line.count : 0;

    while (space > 0 && line.codes[space] != ' ')
        space--;
    if (space > 0)
        line.count = space;
    rest->codes += line.count + (space > 0);
    rest->count -= line.count + (space > 0);
    return line;
}

const char *level_label(const char *level)
{
    return level[strspn(level, " ")] != '\0' ? level : "(blank)";
}

void write_letters(StringInfo out, Letters letters)
{
    for (int i = 0; i < letters.count; i++) {
        pg_wchar code = letters.codes[i];

        /* COPY would double a backslash. */
        if (code > '~' || strchr("<>&\"'\\", (int)code) != NULL)
            appendStringInfo(out, "&#%u;", code);
        else
            appendStringInfoChar(out, (char)code);
    }
}

void write_text(StringInfo out, const char *text)
{
    write_letters(out, letters_of(text));
}
