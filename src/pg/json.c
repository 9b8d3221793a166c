/* Checked access to jsonb values, and the few pieces of JSON text that models and trees write. */
#include "pg/json.h"

#include "common/shortest_dec.h"
#include "miscadmin.h"
#include "utils/fmgrprotos.h"
#include "utils/json.h"

#include "pg/numeric.h"

#include <math.h>

Json json_root(Jsonb *document, const char *subject, int error_code)
{
    JsonbValue *value = palloc(sizeof(JsonbValue));

    if (!JsonbExtractScalar(&document->root, value))
        JsonbToJsonbValue(document, value);
    return (Json){.value = value, .subject = subject, .error_code = error_code};
}

Json json_parse(const char *text, const char *type_name)
{
    Jsonb *document = DatumGetJsonbP(DirectFunctionCall1(jsonb_in, CStringGetDatum(text)));

    return json_root(document, type_name, ERRCODE_INVALID_TEXT_REPRESENTATION);
}

void json_refuse(Json json, const char *expected, ...)
{
    char phrase[512];
    va_list arguments;

    va_start(arguments, expected);
    vsnprintf(phrase, sizeof phrase, expected, arguments);
    va_end(arguments);
    if (json.key == NULL)
        ereport(ERROR, errcode(json.error_code),
                errmsg("invalid %s: expected %s", json.subject, phrase));
    ereport(ERROR, errcode(json.error_code),
            errmsg("invalid %s: \"%s\" must hold %s", json.subject, json.key, phrase));
}

static bool has_type(Json json, enum jbvType type)
{
    return json.value != NULL && json.value->type == type;
}

bool json_is_null(Json json)
{
    return json.value == NULL || has_type(json, jbvNull);
}

bool json_is_string(Json json)
{
    return has_type(json, jbvString);
}

bool json_is_boolean(Json json)
{
    return has_type(json, jbvBool);
}

bool json_is_array(Json json)
{
    return has_type(json, jbvBinary) && JsonContainerIsArray(json.value->val.binary.data);
}

bool json_is_object(Json json)
{
    return has_type(json, jbvBinary) && JsonContainerIsObject(json.value->val.binary.data);
}

static JsonbContainer *object_container(Json object)
{
    if (!json_is_object(object))
        json_refuse(object, "an object");
    return object.value->val.binary.data;
}

Json json_member(Json object, const char *key)
{
    object.value =
        getKeyJsonValueFromContainer(object_container(object), key, (int)strlen(key), NULL);
    object.key = key;
    return object;
}

Json *json_members(Json object, int *count)
{
    JsonbContainer *container = object_container(object);
    JsonbIterator *iterator = JsonbIteratorInit(container);
    Json *members = palloc(JsonContainerSize(container) * sizeof(Json));
    JsonbIteratorToken token;
    JsonbValue item;

    *count = 0;
    while ((token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE) {
        CHECK_FOR_INTERRUPTS();
        if (token == WJB_KEY)
            members[(*count)++] =
                json_member(object, pnstrdup(item.val.string.val, item.val.string.len));
    }
    return members;
}

int json_length(Json array, int least, int most)
{
    if (!json_is_array(array))
        json_refuse(array, "an array");

    int length = (int)JsonContainerSize(array.value->val.binary.data);

    if (least == most && length != least)
        json_refuse(array, "an array of length %d, not %d", least, length);
    if (length < least || length > most)
        json_refuse(array, "an array of length %d to %d, not %d", least, most, length);
    return length;
}

Json json_element(Json array, int index)
{
    CHECK_FOR_INTERRUPTS();
    if (!json_is_array(array))
        json_refuse(array, "an array");
    array.value = getIthJsonbValueFromContainer(array.value->val.binary.data, index);
    return array;
}

bool json_boolean(Json json)
{
    if (!has_type(json, jbvBool))
        json_refuse(json, "true or false");
    return json.value->val.boolean;
}

char *json_string(Json json)
{
    if (!json_is_string(json))
        json_refuse(json, "a string");
    return pnstrdup(json.value->val.string.val, json.value->val.string.len);
}

static double number_or_nan(Json json)
{
    return has_type(json, jbvNumeric) ? numeric_as_double(NumericGetDatum(json.value->val.numeric))
                                      : NAN;
}

double json_number(Json json, double least, double most)
{
    double number = number_or_nan(json);

    if (!(number >= least && number <= most))
        json_refuse(json, "a number from %g to %g", least, most);
    return number;
}

int64 json_integer(Json json, int64 least, int64 most)
{
    double number = number_or_nan(json);

    if (!(number >= (double)least && number <= (double)most) || number != floor(number))
        json_refuse(json, "an integer from " INT64_FORMAT " to " INT64_FORMAT, least, most);
    return DatumGetInt64(
        DirectFunctionCall1(numeric_int8, NumericGetDatum(json.value->val.numeric)));
}

int json_choice(Json json, const char *const *choices, int count)
{
    const char *given = json_is_string(json) ? json_string(json) : "";
    StringInfoData list;

    for (int i = 0; i < count; i++) {
        if (pg_strcasecmp(given, choices[i]) == 0)
            return i;
    }
    initStringInfo(&list);
    for (int i = 0; i < count; i++)
        appendStringInfo(&list, "%s\"%s\"",
                         i == 0          ? ""
                         : i < count - 1 ? ", "
                                         : " or ",
                         choices[i]);
    json_refuse(json, "%s", list.data);
}

void json_numbers(Json array, double least, double most, int count, int stride, double *numbers)
{
    JsonbValue item;
    Json element = array;

    json_length(array, count, count);
    element.value = &item;

    JsonbIterator *iterator = JsonbIteratorInit(array.value->val.binary.data);

    for (JsonbIteratorToken token;
         (token = JsonbIteratorNext(&iterator, &item, true)) != WJB_DONE;) {
        CHECK_FOR_INTERRUPTS();
        if (token == WJB_ELEM) {
            *numbers = json_number(element, least, most);
            numbers += stride;
        }
    }
}

void json_write_number(StringInfo out, double number)
{
    char digits[DOUBLE_SHORTEST_DECIMAL_LEN];

    /* jsonb has no -0. */
    if (isfinite(number))
        appendBinaryStringInfo(out, digits, double_to_shortest_decimal_bufn(number + 0.0, digits));
    else
        appendStringInfoString(out, "null");
}

void json_write_numbers(StringInfo out, const double *numbers, int count, int stride)
{
    appendStringInfoChar(out, '[');
    for (int i = 0; i < count; i++) {
        json_write_comma(out);
        json_write_number(out, numbers[(size_t)i * stride]);
    }
    appendStringInfoChar(out, ']');
}

void json_write_key(StringInfo out, const char *key)
{
    json_write_comma(out);
    escape_json(out, key);
    appendStringInfoChar(out, ':');
}

void json_write_comma(StringInfo out)
{
    CHECK_FOR_INTERRUPTS();
    if (out->data[out->len - 1] != '{' && out->data[out->len - 1] != '[')
        appendStringInfoChar(out, ',');
}
