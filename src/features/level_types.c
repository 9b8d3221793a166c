/* Telling a level's type from its text, which value_to_label writes in one form for each type. */
#include "features/level_types.h"

#include "utils/builtins.h"
#include "utils/catcache.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"

#include "features/text_formats.h"

/* What a level was made from, as far as its text shows. */
typedef enum LevelType {
    LEVEL_TEXT,
    LEVEL_BOOLEAN,
    LEVEL_NUMBER,
    LEVEL_DATE,
    LEVEL_TIMESTAMP,
    LEVEL_TIMESTAMPTZ,
    LEVEL_DURATION
} LevelType;

static LevelType type_of_label(const char *label)
{
    int date_length = 0;
    int clock_length = 0;
    int days_length = 0;

    if (strcmp(label, "true") == 0 || strcmp(label, "false") == 0)
        return LEVEL_BOOLEAN;
    if (text_is_number(label))
        return LEVEL_NUMBER;
    (void)sscanf(label, "%*[0-9]-%*2[0-9]-%*2[0-9]%n", &date_length);
    (void)sscanf(label, "%*[-0-9]:%*2[0-9]:%*2[0-9]%n", &clock_length);
    (void)sscanf(label, "%*[-0-9] day%n", &days_length);
    if (date_length == 0)
        return clock_length + days_length > 0 ? LEVEL_DURATION : LEVEL_TEXT;
    return strchr(label, ':') == NULL   ? LEVEL_DATE
           : strchr(label, '+') == NULL ? LEVEL_TIMESTAMP
                                        : LEVEL_TIMESTAMPTZ;
}

static const char *const *levels_of(const FeatureSpace *features, const Column *column, int *count)
{
    const int *start = &features->space.level_start[column->slot - features->space.numbers];

    *count = start[1] - start[0];
    return *count > 0 ? features->labels + start[0] : NULL;
}

bool levels_are_booleans(const FeatureSpace *features, const Column *column)
{
    int count;
    const char *const *labels = levels_of(features, column, &count);

    return count > 0 && count <= 2 && type_of_label(labels[0]) == LEVEL_BOOLEAN &&
           type_of_label(labels[count - 1]) == LEVEL_BOOLEAN;
}

/* No number is written as '007', '+7' or '7.50' are, so none could match them. */
static bool is_padded_number(const char *label)
{
    const char *digits = label + (label[0] == '-');
    const char last = label[strlen(label) - 1];

    return !isdigit((unsigned char)digits[0]) || !isdigit((unsigned char)last) ||
           (digits[0] == '0' && isdigit((unsigned char)digits[1])) ||
           (last == '0' && strchr(label, '.') != NULL && strchr(label, 'e') == NULL);
}

bool levels_admit(const FeatureSpace *features, const Column *column, ValueType type)
{
    if (value_type_is_text(type))
        return true;

    const LevelType wanted = type.encoding == ENCODING_BOOLEAN
                                 ? LEVEL_BOOLEAN
                                 : type_of_label(number_to_text(type.kind, 0));
    int count;
    const char *const *labels = levels_of(features, column, &count);
    bool has_match = count == 0;

    for (int i = 0; i < count; i++) {
        if (type_of_label(labels[i]) != wanted)
            continue;
        if (wanted == LEVEL_NUMBER && is_padded_number(labels[i]))
            return false;
        has_match = true;
    }
    return has_match;
}

int errdetail_levels(const FeatureSpace *features, const Column *column)
{
    int count;
    const char *const *labels = levels_of(features, column, &count);

    return count > 0 ? errdetail("It has levels such as \"%s\".", labels[0]) : 0;
}

Label boolean_level(Label text, bool must_be_boolean, const char *column)
{
    const char *string = pnstrdup(text.bytes, text.length);
    bool truth;

    if (parse_bool(string, &truth))
        return truth ? (Label){"true", 4} : (Label){"false", 5};
    if (must_be_boolean)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("column \"%s\" has the value \"%s\", but the model's feature is a boolean",
                       column, string),
                errhint("Make such values NULL, or check the order of the features."));
    return text;
}

/*
 * ALTER TYPE ... RENAME VALUE changes what kmeans_predict gives, but no index or stored column that
 * was computed with it.  The sign of a rename is a level that has gone, and a label that is new.
 */
void check_enum_labels(const FeatureSpace *features, const Column *column, Oid type)
{
    CatCList *values = SearchSysCacheList1(ENUMTYPOIDNAME, ObjectIdGetDatum(type));
    int new_labels = values->n_members;
    int count;
    const char *const *labels = levels_of(features, column, &count);
    const char *gone = NULL;

    ReleaseCatCacheList(values);
    for (int i = 0; i < count; i++) {
        if (strlen(labels[i]) < NAMEDATALEN &&
            SearchSysCacheExists2(ENUMTYPOIDNAME, ObjectIdGetDatum(type),
                                  CStringGetDatum(labels[i])))
            new_labels--;
        else
            gone = labels[i];
    }
    if (gone != NULL && new_labels > 0)
        ereport(
            ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
            errmsg("enum %s has no value \"%s\", which is a level of the model's feature \"%s\"",
                   format_type_be(type), gone, column->name),
            errdetail("If the value was renamed, its rows would no longer get the clusters that "
                      "an index or a stored column holds for them."),
            errhint("Rename the value back, or fit a new model and rebuild what uses the old "
                    "one. To treat unknown values as missing, cast the column to text."));
}
