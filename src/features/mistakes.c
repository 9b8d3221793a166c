#include "features/mistakes.h"

#include "common/hashfn.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/fmgrprotos.h"
#include "utils/json.h"

#include <float.h>
#include <math.h>

#define FEWEST_ROWS 100
#define MOST_NUMBERS_AS_TEXT 20
#define MOST_IDS_COMPARED 250000
#define LONGEST_OPTIONS_QUOTED 1000
#define BLANKS " \t\r\n"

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

typedef struct Findings {
    const char *message; /* of the first mistake */
    int error_code;
    StringInfoData detail;
    StringInfoData hint;
    StringInfoData to_exclude; /* a JSON array, not yet closed */
    bool any_to_exclude;
} Findings;

static bool never_repeats(const Points *points, int slot)
{
    seen_hash *seen = seen_create(CurrentMemoryContext, 256, NULL);
    bool repeats = false;

    for (int64 i = 0; i < points->count && !repeats && seen->members < MOST_IDS_COMPARED; i++) {
        double value = points->rows[i][slot];
        int64 bits;

        CHECK_FOR_INTERRUPTS();
        memcpy(&bits, &value, sizeof bits);
        if (!isnan(value))
            seen_insert(seen, bits, &repeats);
    }

    bool enough = seen->members >= FEWEST_ROWS;

    seen_destroy(seen);
    return enough && !repeats;
}

/* A sample holds equal rows once, and may show no repeat with fewer integers in range than rows. */
static bool must_repeat(const Dataset *dataset, int slot)
{
    const ColumnStats *stats =
        dataset->census != NULL ? &dataset->census->column_stats[slot] : NULL;

    return dataset->has_copies ||
           (stats != NULL && stats->highest - stats->lowest + 1 < stats->rows);
}

static bool is_number(const char *text)
{
    const char *start = text + strspn(text, BLANKS);
    char *end;

    (void)strtod(start, &end);
    return end > start && end <= start + strspn(start, "+-.0123456789eE") &&
           end[strspn(end, BLANKS)] == '\0';
}

static void add_finding(Findings *findings, int error_code, const char *message, const char *detail)
{
    if (findings->message == NULL) {
        findings->message = message;
        findings->error_code = error_code;
        appendStringInfoString(&findings->detail, detail);
    } else
        appendStringInfo(&findings->detail, " Also, %s.", message);
}

static void add_id(Findings *findings, const Field *field, const char *detail)
{
    add_finding(findings, ERRCODE_INVALID_PARAMETER_VALUE,
                psprintf("column \"%s\" looks like an id", field->name), detail);
    json_write_comma(&findings->to_exclude);
    escape_json(&findings->to_exclude, field->name);
    findings->any_to_exclude = true;
}

static void add_numbers_as_text(Findings *findings, const Dataset *dataset, const Field *field,
                                int levels, bool has_words)
{
    bool has_own_name = dataset->layout.form == INPUT_NAMED;
    const char *column = has_own_name ? quote_identifier(field->name) : "...";

    add_finding(findings, ERRCODE_DATATYPE_MISMATCH,
                psprintf("column \"%s\" holds numbers stored as text", field->name),
                psprintf("As a category it would have %s%d levels.",
                         dataset->vocabulary.is_full ? "at least " : "", levels));
    if (has_words)
        appendStringInfo(&findings->hint,
                         "Use substring(trim(%s) from '^[-+]?[0-9]*[.]?[0-9]+$')::numeric instead",
                         column);
    else
        appendStringInfo(&findings->hint, "Use nullif(trim(%s), '')::numeric instead", column);
    appendStringInfo(&findings->hint, ", or list \"%s\" in the option \"categorical\". ",
                     field->name);
}

static void check_text(Findings *findings, const Dataset *dataset, const Field *field, int64 rows)
{
    const Levels *levels = &dataset->vocabulary.categories[field->slot - dataset->layout.numbers];
    int count = 0;
    int numbers = 0;
    bool has_words = false;

    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < levels->count; i++) {
        const char *label = levels->levels[i].label.bytes;
        bool is_numeric = is_number(label);

        count += levels->levels[i].weighs;
        numbers += levels->levels[i].weighs && is_numeric;
        has_words |= !is_numeric && label[strspn(label, " ")] != '\0';
    }

    /* A few codes such as 7590E12 among ids are numbers only by accident. */
    bool is_mostly_distinct = count > rows / 2;

    if (numbers > MOST_NUMBERS_AS_TEXT && (numbers > count / 2 || !is_mostly_distinct))
        add_numbers_as_text(findings, dataset, field, count, has_words);
    else if (is_mostly_distinct)
        add_id(findings, field,
               psprintf("It has %d different values in " INT64_FORMAT " rows.", count, rows));
}

/* The caller's options with the ids excluded too, as a literal that is ready to paste. */
static const char *options_with_exclusions(const Options *options, const char *exclusions)
{
    Datum changed =
        DirectFunctionCall1(jsonb_in, CStringGetDatum(psprintf("{\"exclude\": %s]}", exclusions)));

    if (options->document != NULL && VARSIZE(options->document) <= LONGEST_OPTIONS_QUOTED)
        changed = DirectFunctionCall2(jsonb_concat, JsonbPGetDatum(options->document), changed);
    return quote_literal_cstr(DatumGetCString(DirectFunctionCall1(jsonb_out, changed)));
}

/* Without points, the rows are still being read, and only text is looked at. */
static void find_mistakes(const Dataset *dataset, const Points *points)
{
    const Layout *layout = &dataset->layout;
    const NameList *excluded = &dataset->options->exclude;
    int64 rows = dataset->census != NULL ? dataset->census->rows
                 : points != NULL        ? points->count
                                         : dataset->rows.count;
    Findings findings = {0};

    if (rows < FEWEST_ROWS)
        return;
    initStringInfo(&findings.detail);
    initStringInfo(&findings.hint);
    initStringInfo(&findings.to_exclude);
    appendStringInfoChar(&findings.to_exclude, '[');
    for (int i = 0; i < excluded->count; i++) {
        json_write_comma(&findings.to_exclude);
        escape_json(&findings.to_exclude, excluded->names[i]);
    }
    for (int i = 0; i < layout->field_count; i++) {
        const Field *field = &layout->fields[i];

        if (field->is_chosen)
            continue;
        if (field->is_category && field->type.encoding != ENCODING_ENUM)
            check_text(&findings, dataset, field, rows);
        else if (points != NULL && value_type_is_integer(field->type) &&
                 !must_repeat(dataset, field->slot) && never_repeats(points, field->slot))
            add_id(&findings, field,
                   "It is an integer with no repeated value. If it is a feature, name it "
                   "outright: in the list of columns, or in ROW(...).");
    }
    if (findings.any_to_exclude)
        appendStringInfo(&findings.hint, "Leave the id out with the options %s. ",
                         options_with_exclusions(dataset->options, findings.to_exclude.data));
    if (findings.message != NULL)
        ereport(ERROR, errcode(findings.error_code), errmsg("%s", findings.message),
                errdetail("%s", findings.detail.data),
                errhint("%s", pnstrdup(findings.hint.data, findings.hint.len - 1)));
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
