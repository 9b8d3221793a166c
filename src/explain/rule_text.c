/* Writing conditions.  Every name and level goes through PostgreSQL's own quoting. */
#include "explain/rule_text.h"

#include "access/transam.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"

#include "explain/rule_values.h"

const Field *feature_field(const Labelling *labelling, const Feature *feature)
{
    const Field *field = labelling->dataset.layout.fields;

    while (field->length == 0 || field->slot != feature->column->slot)
        field++;
    return field;
}

/* PostGIS's functions lie in the schema of its types, which need not be on the search path. */
static const char *coordinate_sql(Oid type, const Field *field, int element)
{
    const bool is_y = (element == 0) == (field->type.container == CONTAINER_LAT_LON);
    const char *name = quote_identifier(field->name);

    if (field->type.encoding == ENCODING_POINT)
        return psprintf("%s[%d]", name, is_y);

    const char *type_name = format_type_be(getBaseType(type));
    const char *dot = strrchr(type_name, '.');
    const char *schema = pnstrdup(type_name, dot != NULL ? dot + 1 - type_name : 0);

    return psprintf("%sST_%c(%s::%sgeometry)", schema, is_y ? 'Y' : 'X', name, schema);
}

/* The column, or its element. */
static const char *column_sql(const Source *source, const Field *field, const Feature *feature)
{
    const char *name = quote_identifier(field->name);

    if (field->type.container == CONTAINER_NONE)
        return name;
    if (value_type_is_point(field->type))
        return coordinate_sql(source->input.types[field->attribute], field,
                              feature->slot - field->slot);
    return psprintf(field->type.container == CONTAINER_ARRAY ? "%s[%d]" : "(%s::real[])[%d]", name,
                    feature->slot - field->slot + 1);
}

/* The same, in a form whose operators agree with read_comparable_row. */
static const char *operand_sql(const Source *source, const Field *field, const char *column)
{
    const Oid type = source->input.types[field->attribute];
    const Oid collation = source->collations[field->attribute];

    if (field->type.encoding == ENCODING_MONEY)
        return psprintf("%s::numeric", column);
    if (field->type.encoding == ENCODING_TIMETZ)
        return psprintf("(%s AT TIME ZONE 'UTC')::time", column);

    /* citext ignores case, and a domain over an enum has no operators. */
    if ((field->type.encoding == ENCODING_TEXT && getBaseType(type) >= FirstNormalObjectId) ||
        (field->type.encoding == ENCODING_ENUM && getBaseType(type) != type))
        column = psprintf("%s::text", column);
    if (OidIsValid(collation) && !get_collation_isdeterministic(collation))
        column = psprintf("%s COLLATE \"C\"", column);
    return column;
}

static const char *range_sql(const Condition *condition, ValueType type, const char *operand)
{
    const char *low = isnan(condition->low)
                          ? NULL
                          : psprintf("%s >= %s", operand, threshold_literal(type, condition->low));
    const char *high = isnan(condition->high)
                           ? NULL
                           : psprintf("%s < %s", operand, threshold_literal(type, condition->high));

    if (low != NULL && high != NULL)
        return psprintf("%s AND %s", low, high);
    return low != NULL ? low : high;
}

static const char *levels_sql(const Condition *condition, ValueType type, const char *operand)
{
    StringInfo list = makeStringInfo();

    if (condition->level_count == 0)
        return NULL;
    for (int i = 0; i < condition->level_count; i++)
        appendStringInfo(list, "%s%s", i > 0 ? ", " : "",
                         value_type_is_integer(type) ? condition->levels[i]
                                                     : quote_literal_cstr(condition->levels[i]));
    if (condition->level_count == 1)
        return psprintf("%s %s %s", operand, condition->is_negated ? "<>" : "=", list->data);
    return psprintf("%s %s (%s)", operand, condition->is_negated ? "NOT IN" : "IN", list->data);
}

static const char *boolean_sql(const Condition *condition, const char *column)
{
    const bool wanted = (strcmp(condition->levels[0], "true") == 0) != condition->is_negated;

    if (condition->admits_null)
        return psprintf("%s IS NOT %s", column, wanted ? "FALSE" : "TRUE");
    return wanted ? column : psprintf("NOT %s", column);
}

static const char *condition_sql(const Source *source, const Field *field,
                                 const Condition *condition)
{
    const char *column = column_sql(source, field, condition->feature);
    const char *operand = operand_sql(source, field, column);

    if (!condition->admits_values)
        return condition->admits_null ? psprintf("%s IS NULL", column) : "false";
    if (field->type.encoding == ENCODING_BOOLEAN && condition->level_count == 1)
        return boolean_sql(condition, column);

    const char *test = field->is_category ? levels_sql(condition, field->type, operand)
                                          : range_sql(condition, field->type, operand);

    if (test == NULL)
        return condition->admits_null ? "true" : psprintf("%s IS NOT NULL", column);
    return condition->admits_null ? psprintf("(%s OR %s IS NULL)", test, column) : test;
}

const char *rule_sql(const Labelling *labelling, const Source *source, const Rule *rule)
{
    StringInfo sql = makeStringInfo();

    for (const Condition *condition = rule->conditions;
         condition < rule->conditions + rule->condition_count; condition++)
        appendStringInfo(
            sql, "%s%s", sql->len > 0 ? " AND " : "",
            condition_sql(source, feature_field(labelling, condition->feature), condition));
    return sql->len > 0 ? sql->data : "true";
}
