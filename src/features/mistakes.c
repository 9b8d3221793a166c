/*
 * Columns that would give meaningless clusters: ids, values held as text, and types that have no
 * distance.  One error lists them all, and its hint holds casts and options that can be pasted.
 */
#include "features/mistakes.h"

#include "catalog/pg_type.h"
#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/json.h"
#include "utils/lsyscache.h"

#include "features/text_formats.h"

#include <float.h>
#include <math.h>

/* Among fewer rows, a real feature may well have no repeated value. */
#define FEWEST_ROWS 100
/* These two bound the time of a check, and the length of a hint. */
#define MOST_IDS_COMPARED 250000
#define LONGEST_OPTIONS_QUOTED 1000
/* Where chance would give so many equal pairs, it gives none less than once in 1,000 times. */
#define EXPECTED_REPEATS 7
/* A column with the name of an id and more values than this is an id, however they repeat. */
#define MOST_NAMED_CODES 1000
/* From here on, different integers can be the same float8. */
#define LARGEST_EXACT_INTEGER 0x1p53

typedef struct Seen {
    int64 value;
    char status;
} Seen;

#define SH_PREFIX seen
#define SH_ELEMENT_TYPE Seen
#define SH_KEY_TYPE int64
#define SH_KEY value
#define SH_HASH_KEY(table, key) hash_bytes((const unsigned char *)&(key), sizeof(key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline pg_attribute_unused()
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

/* One mistake, and the columns that have it. */
typedef struct Complaint {
    const char *of_one; /* such as "looks like an id" */
    const char *of_many;
    List *names;
} Complaint;

typedef struct Mistakes {
    const char *message; /* of the first mistake */
    int error_code;
    StringInfo detail;
    StringInfo hint;
    List *others;     /* of Complaint: the mistakes after the first */
    List *casts;      /* of SQL expressions, */
    List *cast_names; /* and their columns */
    List *to_exclude; /* of names */
} Mistakes;

static Mistakes no_mistakes(void)
{
    return (Mistakes){.detail = makeStringInfo(), .hint = makeStringInfo()};
}

static void add_mistake(Mistakes *mistakes, int error_code, const char *name, Complaint complaint,
                        const char *detail)
{
    Complaint *same = NULL;
    const ListCell *cell;

    if (mistakes->message == NULL) {
        mistakes->message = psprintf("column \"%s\" %s", name, complaint.of_one);
        mistakes->error_code = error_code;
        appendStringInfoString(mistakes->detail, detail);
        return;
    }
    foreach (cell, mistakes->others) {
        if (strcmp(((Complaint *)lfirst(cell))->of_one, complaint.of_one) == 0)
            same = lfirst(cell);
    }
    if (same == NULL) {
        same = memcpy(palloc(sizeof complaint), &complaint, sizeof complaint);
        mistakes->others = lappend(mistakes->others, same);
    }
    same->names = lappend(same->names, unconstify(char *, name));
}

static void add_id(Mistakes *mistakes, const char *name, const char *detail)
{
    add_mistake(mistakes, ERRCODE_INVALID_PARAMETER_VALUE, name,
                (Complaint){"looks like an id", "look like ids", NIL}, detail);
    mistakes->to_exclude = lappend(mistakes->to_exclude, unconstify(char *, name));
}

static void write_complaint(StringInfo out, const Complaint *complaint)
{
    const int count = list_length(complaint->names);

    appendStringInfo(out, "%sAlso, column%s", out->len > 0 ? " " : "", count > 1 ? "s" : "");
    for (int i = 0; i < count; i++)
        appendStringInfo(out, "%s \"%s\"",
                         i == 0          ? ""
                         : i < count - 1 ? ","
                                         : " and",
                         (char *)list_nth(complaint->names, i));
    appendStringInfo(out, " %s.", count > 1 ? complaint->of_many : complaint->of_one);
}

/* Several casts are given as the lines of a select list. */
static void write_casts(StringInfo out, const Mistakes *mistakes)
{
    const int count = list_length(mistakes->casts);

    if (count == 1)
        appendStringInfo(out, "Use %s instead, or list \"%s\" in the option \"categorical\". ",
                         (char *)linitial(mistakes->casts), (char *)linitial(mistakes->cast_names));
    if (count <= 1)
        return;
    appendStringInfoString(
        out, "Select these instead, or list the columns in the option \"categorical\":\n");
    for (int i = 0; i < count; i++)
        appendStringInfo(out, "    %s AS %s%s\n", (char *)list_nth(mistakes->casts, i),
                         quote_identifier(list_nth(mistakes->cast_names, i)),
                         i < count - 1 ? "," : "");
}

/* The caller's options with more columns excluded, as a SQL literal. */
static const char *options_excluding(const Options *options, const List *names)
{
    const NameList *excluded = &options->exclude;
    StringInfo json = makeStringInfo();

    appendStringInfoString(json, "{\"exclude\": [");
    for (int i = 0; i < excluded->count + list_length(names); i++) {
        json_write_comma(json);
        escape_json(json, i < excluded->count ? excluded->names[i]
                                              : list_nth(names, i - excluded->count));
    }
    appendStringInfoString(json, "]}");

    Datum changed = DirectFunctionCall1(jsonb_in, CStringGetDatum(json->data));

    if (options->document != NULL && VARSIZE(options->document) <= LONGEST_OPTIONS_QUOTED)
        changed = DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(options->document), changed);
    return quote_literal_cstr(DatumGetCString(DirectFunctionCall1(jsonb_out, changed)));
}

static void refuse_if_any(const Mistakes *mistakes, const Options *options)
{
    const ListCell *cell;

    foreach (cell, mistakes->others)
        write_complaint(mistakes->detail, lfirst(cell));
    write_casts(mistakes->hint, mistakes);
    if (mistakes->to_exclude != NIL)
        appendStringInfo(mistakes->hint, "To leave out \"%s\"%s, pass the options %s. ",
                         (char *)linitial(mistakes->to_exclude),
                         list_length(mistakes->to_exclude) > 1 ? " and the like" : "",
                         options_excluding(options, mistakes->to_exclude));
    if (mistakes->message != NULL)
        ereport(ERROR, errcode(mistakes->error_code), errmsg("%s", mistakes->message),
                mistakes->detail->len > 0 ? errdetail("%s", mistakes->detail->data) : 0,
                errhint("%s", pnstrdup(mistakes->hint->data, mistakes->hint->len - 1)));
}

/* A column in a hint's SQL.  The fields of ROW(...) have no name that a query could use. */
static const char *column_in_sql(InputForm form, const char *name)
{
    return form == INPUT_NAMED ? quote_identifier(name) : "...";
}

/* How to get a feature out of a value of this type, or NULL. */
static const char *conversion_advice(Oid type, const char *column)
{
    if (type_is_array(type))
        return psprintf("Use cardinality(%s) instead, or a boolean for each element that matters.",
                        column);
    if (type_is_range(type) || type_is_multirange(type))
        return psprintf("Use lower(%1$s) instead, or upper(%1$s), or both.", column);
    if (type_is_rowtype(type))
        return psprintf("Pass the fields of %s one by one.", column);
    switch (type) {
    case JSONOID:
    case JSONBOID:
        return psprintf("Pass each field that matters, as in (%s ->> 'key')::numeric.", column);
    case OIDOID:
    case UUIDOID:
    case INETOID:
    case CIDROID:
    case MACADDROID:
    case BITOID:
    case VARBITOID:
        return psprintf("If %s marks a few groups, cast it to text.", column);
    default:
        return NULL;
    }
}

void refuse_types(const Input *input, const char *const *names, const List *attributes,
                  const Options *options, bool are_named_outright)
{
    Mistakes mistakes = no_mistakes();
    const ListCell *cell;

    foreach (cell, attributes) {
        const char *name = names[lfirst_int(cell)];
        const Oid type = input->types[lfirst_int(cell)];
        const char *advice = conversion_advice(getBaseType(type), column_in_sql(input->form, name));

        if (getBaseType(type) == UUIDOID && !are_named_outright) {
            add_id(&mistakes, name, "It has type uuid.");
            continue;
        }
        add_mistake(
            &mistakes, ERRCODE_DATATYPE_MISMATCH, name,
            (Complaint){psprintf("has type %s, which cannot be clustered", format_type_be(type)),
                        psprintf("have type %s, which cannot be clustered", format_type_be(type)),
                        NIL},
            "");
        if (advice != NULL || input->count == 1)
            appendStringInfo(mistakes.hint, "%s ",
                             advice != NULL ? advice : "Pass numbers, dates or text.");
        if (input->count > 1)
            mistakes.to_exclude = lappend(mistakes.to_exclude, unconstify(char *, name));
    }
    refuse_if_any(&mistakes, options);
}

/* Whether the last word of a name, such as "customer_id" or "OrderNo", is one that ids have. */
static bool is_named_like_id(const char *name)
{
    static const char *const words[] = {"id", "key", "no", "nr", "number"};
    const char *end = name + strlen(name);

    for (size_t i = 0; i < lengthof(words); i++) {
        const char *word = end - Min(strlen(words[i]), strlen(name));

        if (pg_strcasecmp(word, words[i]) == 0 &&
            (word == name || strchr("_ -.", word[-1]) != NULL ||
             (islower((unsigned char)word[-1]) && isupper((unsigned char)word[0]))))
            return true;
    }
    return false;
}

static double greatest_common_divisor(double a, double b)
{
    while (b > 0) {
        const double rest = fmod(a, b);

        a = b;
        b = rest;
    }
    return a;
}

/* A sample holds equal rows once, and may show no repeat with fewer integers in range than rows. */
static bool must_repeat(const Dataset *dataset, int slot)
{
    const ColumnStats *stats =
        dataset->census != NULL ? &dataset->census->column_stats[slot] : NULL;

    return dataset->has_copies ||
           (stats != NULL && stats->highest - stats->lowest + 1 < stats->rows);
}

/*
 * An integer column is an id if no value repeats.  A float or a numeric must also hold whole
 * numbers that lie so close together that chance would have repeated one: incomes seldom repeat.
 * Under the name of an id, many different values are enough.
 */
static bool is_numeric_id(const Dataset *dataset, const Points *points, const Field *field,
                          int64 rows)
{
    const bool is_named = is_named_like_id(field->name);

    if (must_repeat(dataset, field->slot) && !is_named)
        return false;

    seen_hash *seen = seen_create(CurrentMemoryContext, 256, NULL);
    double lowest = INFINITY;
    double highest = -INFINITY;
    double step = 0;
    int64 count = 0;
    bool is_ruled_out = false;

    for (int64 i = 0; i < points->count && count < MOST_IDS_COMPARED && !is_ruled_out; i++) {
        const double value = points_value(points, i, field->slot);
        bool repeats;
        int64 bits;

        CHECK_FOR_INTERRUPTS();
        if (isnan(value))
            continue;
        memcpy(&bits, &value, sizeof bits);
        seen_insert(seen, bits, &repeats);
        is_ruled_out = !is_named && (repeats || value != floor(value));
        if (!is_named && count > 0 && step != 1)
            step = greatest_common_divisor(fabs(value - lowest), step);
        lowest = fmin(lowest, value);
        highest = fmax(highest, value);
        count++;
    }

    const int64 different = seen->members;

    seen_destroy(seen);
    if (is_ruled_out || count < FEWEST_ROWS)
        return false;
    if (is_named)
        return different > Min(count / 2, MOST_NAMED_CODES) || lowest >= LARGEST_EXACT_INTEGER;
    return value_type_is_integer(field->type) ||
           (double)rows * (double)rows / 2 > EXPECTED_REPEATS * (highest - lowest) / step;
}

static bool are_all_digits(const Levels *levels)
{
    for (int i = 0; i < levels->count; i++) {
        if ((int)strspn(levels->levels[i].label.bytes, "0123456789") <
            levels->levels[i].label.length)
            return false;
    }
    return true;
}

static void check_text(Mistakes *mistakes, const Dataset *dataset, const Field *field, int64 rows)
{
    const Levels *levels = &dataset->vocabulary.categories[field->slot - dataset->layout.numbers];
    const bool has_all_levels = !dataset->vocabulary.is_full;
    const int count = levels_weighing(levels);
    const bool is_mostly_distinct = count > rows / 2;
    const TextFormat *format = text_format_of(levels, is_mostly_distinct);
    const char *content = format != NULL ? text_format_content(format) : "";
    const bool is_serial =
        strcmp(content, "numbers") == 0 &&
        (is_named_like_id(field->name) || (count == rows && are_all_digits(levels)));

    if (is_mostly_distinct && (format == NULL || is_serial)) {
        if (count < rows && mistakes->message == NULL && has_all_levels)
            appendStringInfo(mistakes->hint,
                             "If \"%s\" is a category, list it in the option \"categorical\". ",
                             field->name);
        add_id(mistakes, field->name,
               psprintf("It has %d different values in " INT64_FORMAT " rows.", count, rows));
    } else if (format != NULL) {
        add_mistake(mistakes, ERRCODE_DATATYPE_MISMATCH, field->name,
                    (Complaint){psprintf("holds %s stored as text", content),
                                psprintf("hold %s stored as text", content), NIL},
                    psprintf("As a category it would have %s%d levels.",
                             has_all_levels ? "" : "at least ", count));

        const char *cast = text_format_cast(
            format, column_in_sql(dataset->layout.form, field->name), levels, has_all_levels);

        mistakes->casts = lappend(mistakes->casts, unconstify(char *, cast));
        mistakes->cast_names = lappend(mistakes->cast_names, unconstify(char *, field->name));
    }
}

bool may_be_numeric_id(const Field *field, bool has_fractions)
{
    return !field->is_chosen && field->type.container == CONTAINER_NONE &&
           !is_of_place(field->coordinates) && field->type.encoding <= ENCODING_NUMERIC &&
           (!has_fractions || is_named_like_id(field->name));
}

/* Without points, the rows are still being read, and only text is looked at. */
static void check_field(Mistakes *mistakes, const Dataset *dataset, const Points *points,
                        const Field *field, int64 rows)
{
    if (field->is_chosen || rows < FEWEST_ROWS)
        return;
    if (field->is_category && field->type.encoding != ENCODING_ENUM)
        check_text(mistakes, dataset, field, rows);
    else if (points != NULL && may_be_numeric_id(field, false) &&
             is_numeric_id(dataset, points, field, rows))
        add_id(mistakes, field->name,
               "Its values seldom repeat. If it is a feature, name it outright: in the "
               "list of columns, or in ROW(...).");
}

const char *field_mistake(const Dataset *dataset, const Points *points, const Field *field,
                          int64 rows)
{
    Mistakes mistakes = no_mistakes();

    check_field(&mistakes, dataset, points, field, rows);
    return mistakes.message;
}

static void find_mistakes(const Dataset *dataset, const Points *points)
{
    const Layout *layout = &dataset->layout;
    const int64 rows = dataset->census != NULL ? dataset->census->rows
                       : points != NULL        ? points->count
                                               : dataset->rows.count;

    if (rows < FEWEST_ROWS)
        return;

    Mistakes mistakes = no_mistakes();

    for (int i = 0; i < layout->field_count; i++)
        check_field(&mistakes, dataset, points, &layout->fields[i], rows);
    refuse_if_any(&mistakes, dataset->options);
}

void refuse_mistakes(const Dataset *dataset, const Points *points)
{
    find_mistakes(dataset, points);
}

void refuse_too_many_levels(const Dataset *dataset)
{
    find_mistakes(dataset, NULL);

    FeatureSpace outline =
        dataset->inherited != NULL ? *dataset->inherited : dataset_outline(dataset);

    refuse_full_vocabulary(&outline, &dataset->vocabulary);
}

void refuse_full_vocabulary(const FeatureSpace *features, const Vocabulary *vocabulary)
{
    for (int i = 0; i < features->column_count; i++) {
        const Column *column = &features->columns[i];

        if (column->kind == KIND_CATEGORY &&
            vocabulary->categories[column->slot - features->space.numbers].count > MAX_LEVELS)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("category \"%s\" has more than %d levels", column->name, MAX_LEVELS),
                    errhint("Group its rare levels, or leave it out with the option \"exclude\"."));
    }
    ereport(
        ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
        errmsg("the levels of the categories are longer than %d MB in all", MAX_LABEL_BYTES >> 20),
        errhint("Leave out columns of free text with the option \"exclude\"."));
}

bool is_stretched(const Space *space)
{
    for (int j = 0; j < space->numbers; j++) {
        if (space->scale[j] > MAX_STRETCH)
            return true;
    }
    return false;
}

void check_within_reach(const Space *space, const double *row)
{
    for (int j = 0; j < space->numbers; j++) {
        double size = space->log_unit[j] > 0 ? -log(DBL_MIN) : fabs(row[j]);

        if (size * space->scale[j] > MAX_MAGNITUDE * MAX_STRETCH)
            refuse_out_of_reach();
    }
}

void refuse_out_of_reach(void)
{
    ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
            errmsg("a row is too far from the model's centroids for its distance to be computed"),
            errhint("Check that its features have the units of the rows that the model was "
                    "fitted on."));
}
