/* Choosing the features among the input's columns, or matching them to a model's. */
#include "features/layout.h"

#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/pg_locale.h"

#include "features/mistakes.h"
#include "features/place.h"
#include "features/place_layout.h"
#include "pg/names.h"

static void set_category(Field *field, bool is_category)
{
    field->is_category = is_category;
    field->is_float8 = !is_category && field->type.encoding == ENCODING_FLOAT8 &&
                       field->type.container == CONTAINER_NONE;
}

static Field field_of(const Input *input, const char *const *names, int attribute)
{
    Field field = {.name = names[attribute],
                   .attribute = attribute,
                   .type = value_type_of(input->types[attribute])};

    set_category(&field, field.type.kind == KIND_CATEGORY);
    field.length = value_type_is_point(field.type) ? 2 : field.type.container == CONTAINER_NONE;
    return field;
}

static bool is_bare_vector(const Input *input)
{
    return input->form == INPUT_BARE && value_type_of(input->types[0]).container != CONTAINER_NONE;
}

/* The input's names, or those that the options give to the fields of ROW(...). */
static const char **names_of(const Input *input, const Options *options)
{
    const NameList *given = &options->feature_names;

    if (input->form == INPUT_NAMED || given->count == 0 || is_bare_vector(input))
        return input->names;
    if (given->count != input->count)
        ereport(
            ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("\"feature_names\" has %d names for %d features", given->count, input->count));
    return given->names;
}

Field layout_weight_field(const Input *input, const char *const *names, int attribute)
{
    Field field = field_of(input, names, attribute);

    if (field.type.encoding > ENCODING_MONEY || field.type.container != CONTAINER_NONE)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("weight column \"%s\" has type %s, and must be a number", field.name,
                       format_type_be(input->types[attribute])));
    return field;
}

static Field weight_field(const Input *input, const char *const *names, const Options *options)
{
    if (options->weight == NULL)
        return (Field){.attribute = -1};
    return layout_weight_field(input, names, column_index(options->weight, names, input->count));
}

/* A flag per attribute: whether the list names it. */
static bool *mark_listed(const NameList *list, const char *const *names, int count)
{
    NameTable *table = name_table(names, count);
    bool *listed = palloc0(count * sizeof(bool));

    for (int i = 0; i < list->count; i++)
        listed[name_table_column(table, list->names[i])] = true;
    return listed;
}

static void check_fields(const Layout *layout, const Options *options)
{
    const char **names = palloc(layout->field_count * sizeof(char *));

    if (layout->field_count == 0)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("there are no features to cluster by"),
                errhint("Name at least one column that is not excluded."));
    for (int i = 0; i < layout->field_count; i++) {
        const Field *field = &layout->fields[i];

        names[i] = field->name;
        if (field->is_category && field->type.container != CONTAINER_NONE)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("column \"%s\" is an array, and cannot be categorical", field->name),
                    errhint("Pass the codes as separate columns, or as fields of ROW(...)."));
        if (field->is_category && options->metric == METRIC_COSINE)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("column \"%s\" is a category, and the cosine metric needs numbers",
                           field->name),
                    errhint("Leave the column out, or use the euclidean metric."));
    }
    check_names_differ(names, layout->field_count);
}

void layout_find_runs(Layout *layout)
{
    for (int i = layout->field_count - 1; i >= 0; i--) {
        Field *field = &layout->fields[i];
        const bool goes_on =
            i + 1 < layout->field_count && field[1].attribute == field->attribute + 1;

        field->run = field->is_float8 ? 1 + (goes_on ? field[1].run : 0) : 0;
    }
}

Column column_of_field(const Field *field)
{
    return (Column){.name = field->name,
                    .kind = field_kind(field),
                    .is_vector = field->type.container != CONTAINER_NONE,
                    .length = field->length,
                    .slot = field->slot,
                    .flags_missing = field->flags_missing,
                    .derived_slot = field->derived_slot,
                    .coordinates = field->coordinates};
}

static void arrange_places(Layout *layout)
{
    Column *columns = palloc(layout->field_count * sizeof(Column));

    for (int i = 0; i < layout->field_count; i++)
        columns[i] = column_of_field(&layout->fields[i]);
    if (layout->form == INPUT_BARE)
        columns[0].name = "";
    layout->places = list_places(columns, layout->field_count, &layout->place_count);
    pfree(columns);
}

void layout_arrange(Layout *layout)
{
    Field *const end = layout->fields + layout->field_count;
    int derived = 0;

    layout->numbers = layout->categories = layout->unsized_vectors = 0;
    for (Field *field = layout->fields; field < end; field++) {
        field->slot = field->is_category ? layout->categories++ : layout->numbers;
        field->derived_slot = derived;
        derived += derived_count(field_kind(field), field->flags_missing, field->coordinates);
        layout->numbers += field->is_category ? 0 : field->length;
        layout->unsized_vectors += field->length == 0;
        if (layout->numbers + derived + layout->categories > MAX_FEATURES)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("there are more than %d features", MAX_FEATURES),
                    errhint("Use fewer columns, or shorter arrays."));
    }
    for (Field *field = layout->fields; field < end; field++) {
        field->derived_slot += layout->numbers;
        field->slot += field->is_category ? layout->numbers + derived : 0;
    }
    layout->numbers += derived;
    layout->has_derived = derived > 0;
    arrange_places(layout);
    layout_find_runs(layout);
}

static bool can_flag(const Layout *layout, const Field *field)
{
    return field->type.container == CONTAINER_NONE ||
           (value_type_is_point(field->type) && layout->form != INPUT_BARE);
}

/* Apply the option "missing".  One rule for all columns passes over arrays. */
static void choose_missing_flags(Layout *layout, const Options *options)
{
    const FeatureSettings *rules = &options->missing_rules;
    const char **names = palloc(layout->field_count * sizeof(char *));
    NameTable *table = name_table(names, layout->field_count);
    bool is_wanted = options->missing == MISSING_FLAG;
    bool any_flagged = false;

    for (int i = 0; i < layout->field_count; i++) {
        names[i] = layout->fields[i].name;
        layout->fields[i].flags_missing = is_wanted && can_flag(layout, &layout->fields[i]);
        any_flagged |= layout->fields[i].flags_missing;
    }
    for (int i = 0; i < rules->count; i++) {
        const FeatureSetting *rule = &rules->settings[i];

        if (rule->name == NULL && rules->count != layout->field_count)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("\"missing\" has %d entries for %d columns", rules->count,
                           layout->field_count));

        Field *field =
            &layout->fields[rule->name != NULL ? name_table_column(table, rule->name) : i];

        field->flags_missing = rule->missing == MISSING_FLAG;
        if (field->flags_missing && !can_flag(layout, field))
            option_refuse("missing",
                          psprintf("\"%s\" is an array, which cannot be flagged.", field->name));
        any_flagged |= field->flags_missing;
    }
    if (is_wanted && !any_flagged)
        option_refuse("missing", "An array cannot be flagged. Pass its elements as ROW(...).");
    if (any_flagged && options->metric == METRIC_COSINE)
        option_refuse("missing", "The cosine metric cannot flag missing values.");
}

/* Money is read in hundredths, so that no setting can change a label. */
static void check_currency(const Field *field)
{
    const int decimals =
        field->type.encoding == ENCODING_MONEY ? PGLC_localeconv()->frac_digits : 2;

    /* PostgreSQL takes any other count, as the C locale gives, for 2. */
    if (decimals != 2 && decimals >= 0 && decimals <= 10)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("column \"%s\" holds money with %d decimals", field->name, decimals),
                errdetail("Only money with 2 decimals is read as it is, and lc_monetary is \"%s\".",
                          locale_monetary),
                errhint("Cast it to numeric."));
}

/* A flag per attribute, or NULL.  A key that is all there is, as in a table of points, stays. */
static const bool *primary_key_to_leave_out(const Input *input, const bool *excluded)
{
    const bool *is_primary = input_primary_key(input);

    for (int i = 0; is_primary != NULL && i < input->count; i++) {
        if (input->names[i] != NULL && !is_primary[i] && !excluded[i])
            return is_primary;
    }
    return NULL;
}

static Layout choose(const Input *input, const Options *options, const NameList *columns, int key)
{
    const char **names = names_of(input, options);
    const bool *excluded = mark_listed(&options->exclude, names, input->count);
    const bool *categorical = mark_listed(&options->categorical, names, input->count);
    int candidates = columns != NULL ? columns->count : input->count;
    Layout layout = {.form = input->form,
                     .named = input->form == INPUT_NAMED || options->feature_names.count > 0,
                     .fields = palloc(candidates * sizeof(Field)),
                     .weight = weight_field(input, names, options)};
    NameTable *table = name_table(names, input->count);
    bool *taken = palloc0(input->count * sizeof(bool));
    const bool is_named_outright = columns != NULL || input->form != INPUT_NAMED;
    const bool *is_primary = columns == NULL ? primary_key_to_leave_out(input, excluded) : NULL;
    List *unsupported = NIL;

    for (int i = 0; i < candidates; i++) {
        int attribute = columns != NULL ? name_table_column(table, columns->names[i]) : i;
        bool has_other_role =
            attribute == key || attribute == layout.weight.attribute ||
            (is_primary != NULL && is_primary[attribute] && !categorical[attribute]);

        if (names[attribute] == NULL || excluded[attribute] || (columns == NULL && has_other_role))
            continue;
        if (taken[attribute])
            ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                    errmsg("column \"%s\" is listed more than once", names[attribute]),
                    errhint("To give it more say, use the option \"feature_weights\"."));
        taken[attribute] = true;

        Field field = field_of(input, names, attribute);

        if (field.type.encoding == ENCODING_UNSUPPORTED)
            unsupported = lappend_int(unsupported, attribute);
        check_currency(&field);
        set_category(&field, field.is_category || categorical[attribute]);
        field.is_chosen = field.is_category ? categorical[attribute] : is_named_outright;
        layout.fields[layout.field_count++] = field;
    }
    if (unsupported != NIL)
        refuse_types(input, names, unsupported, options, is_named_outright);
    check_fields(&layout, options);
    choose_missing_flags(&layout, options);
    if (options->inherited == NULL)
        layout_find_places(&layout, options);
    layout_arrange(&layout);
    return layout;
}

/* Aim a field at a model's column, or at one of its elements. */
static Field aim(Field field, const Input *input, const FeatureSpace *features,
                 const Column *column, int slot, int length)
{
    bool is_vector = field.type.container != CONTAINER_NONE;
    bool is_supported = field.type.encoding != ENCODING_UNSUPPORTED;
    bool fits = column->kind == KIND_CATEGORY
                    ? is_supported && !is_vector && levels_admit(features, column, field.type)
                    : field.type.kind == column->kind ||
                          (kind_is_moment(field.type.kind) && kind_is_moment(column->kind));

    if (field.type.encoding == ENCODING_LITERAL) {
        field.type.kind = column->kind;
        field.type.container = length > 0 ? CONTAINER_ARRAY : CONTAINER_NONE;
    } else if (!fits || !is_supported || is_vector != (length > 0))
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("column \"%s\" has type %s, but the model's feature \"%s\" is of type %s",
                       field.name, format_type_be(input->types[field.attribute]), column->name,
                       length > 0 ? "array" : kind_names[column->kind]),
                column->kind == KIND_CATEGORY ? errdetail_levels(features, column) : 0,
                errhint("Cast it, or check the order of the features."));
    if (value_type_is_point(field.type) && column->coordinates.role != HOLDS_NOTHING)
        field.type.container = has_sphere(column->coordinates) ? CONTAINER_LAT_LON : CONTAINER_XY;
    set_category(&field, column->kind == KIND_CATEGORY);
    field.coordinates = column->coordinates;
    field.is_boolean_text = field.is_category && value_type_is_text(field.type) &&
                            levels_are_booleans(features, column);
    field.is_chosen = true;
    field.flags_missing = column->flags_missing;
    field.slot = slot;
    field.derived_slot = column->derived_slot;

    /* Errors about a value should name the feature, and not a field of ROW(...). */
    if (features->named && input->form != INPUT_NAMED && !column->is_vector && length == 0)
        field.name = column->name;
    field.length = Max(length, 1);
    return field;
}

static Field aim_at_column(const Input *input, const char *const *names, int attribute,
                           const FeatureSpace *features, const Column *column)
{
    return aim(field_of(input, names, attribute), input, features, column, column->slot,
               column->is_vector ? column->length : 0);
}

static void match_by_name(Layout *layout, const Input *input, const char *const *names,
                          const FeatureSpace *features)
{
    NameTable *table = name_table(names, input->count);

    for (int i = 0; i < features->column_count; i++) {
        const Column *column = &features->columns[i];
        int attribute = name_table_find(table, column->name);

        if (attribute < 0)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("column \"%s\", which the model needs, does not exist", column->name),
                    errhint("Give a column that name with AS, or pass the features by position, "
                            "as ROW(...)."));
        layout->fields[layout->field_count++] =
            aim_at_column(input, names, attribute, features, column);
    }
}

static bool is_all_plain_numbers(const FeatureSpace *features)
{
    for (int i = 0; i < features->column_count; i++) {
        if (features->columns[i].kind != KIND_NUMBER || features->columns[i].flags_missing)
            return false;
    }
    return true;
}

static bool may_be_vector(const Input *input, int attribute, const FeatureSpace *features)
{
    ValueType type = value_type_of(input->types[attribute]);

    return type.container != CONTAINER_NONE ||
           (type.encoding == ENCODING_LITERAL && numeric_feature_count(features) > 1);
}

/* One vector for all numbers, or a value for each feature, or a value for each column. */
static void match_by_position(Layout *layout, const Input *input, const char *const *names,
                              const FeatureSpace *features)
{
    int *given = palloc(input->count * sizeof(int));
    int count = 0;
    int total = feature_count(features);

    for (int i = 0; i < input->count; i++) {
        if (names[i] != NULL)
            given[count++] = i;
    }
    if (count == 1 && is_all_plain_numbers(features) && may_be_vector(input, given[0], features))
        layout->fields[0] =
            aim(field_of(input, names, given[0]), input, features, features->columns, 0, total);
    else if (count == features->column_count && total > 1) {
        for (int i = 0; i < count; i++)
            layout->fields[i] =
                aim_at_column(input, names, given[i], features, &features->columns[i]);
    } else if (count == total) {
        const Feature *list = feature_list(features);

        for (int i = 0; i < count; i++)
            layout->fields[i] = aim(field_of(input, names, given[i]), input, features,
                                    list[i].column, list[i].slot, 0);
    } else
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("the model has %d features, but was given %d", total, count),
                errhint("Pass them as ROW(...), in the order that kmeans_profile() lists them."));
    layout->field_count = count;
}

static Layout match(const Input *input, const char *const *names, bool has_names,
                    const FeatureSpace *features)
{
    Layout layout = {.form = input->form,
                     .named = features->named,
                     .fields = palloc(Max(input->count, features->column_count) * sizeof(Field)),
                     .numbers = features->space.numbers,
                     .categories = features->space.categories,
                     .has_derived = feature_count(features) < space_columns(&features->space),
                     .weight = {.attribute = -1}};

    layout.places = list_places(features->columns, features->column_count, &layout.place_count);
    if (has_names && features->named)
        match_by_name(&layout, input, names, features);
    else
        match_by_position(&layout, input, names, features);
    layout_find_runs(&layout);
    return layout;
}

/* Whether to match by name.  A model may itself have features called f1, f2 and so on. */
static bool has_own_names(const Input *input, const FeatureSpace *features)
{
    bool is_in_order = true;

    if (!input->may_be_named || !features->named)
        return input->form == INPUT_NAMED;

    NameTable *table = name_table(input->names, input->count);

    for (int i = 0; i < features->column_count; i++) {
        int attribute = name_table_find(table, features->columns[i].name);

        if (attribute < 0)
            return false;
        is_in_order &= attribute == i;
    }
    if (!is_in_order && input->count == features->column_count)
        ereport(ERROR, errcode(ERRCODE_AMBIGUOUS_COLUMN),
                errmsg("the row could be matched to the model by name or by position"),
                errdetail("Its columns are called f1, f2 and so on, as are those of any ROW(...), "
                          "and the model has those names in another order."),
                errhint("Add any other column to the row, to match it by name. Or pass an array."));
    return true;
}

Layout layout_match(const Input *input, const FeatureSpace *features)
{
    return match(input, input->names, has_own_names(input, features), features);
}

void layout_make_strict(Layout *layout, const Input *input, const FeatureSpace *features)
{
    const Column *column = features->columns;

    /* The fields are in the order of the model's columns. */
    for (Field *field = layout->fields; field < layout->fields + layout->field_count; field++) {
        field->is_strict = true;
        if (field->type.encoding != ENCODING_ENUM)
            continue;
        while (column->slot != field->slot)
            column++;
        check_enum_labels(features, column, getBaseType(input->types[field->attribute]));
    }
}

/* For a fit that starts from a model, and so keeps its features. */
static Layout rematch(const Input *input, const Options *options, const NameList *columns, int key,
                      const FeatureSpace *features)
{
    const char **names = names_of(input, options);
    bool has_names = names != input->names || has_own_names(input, features);
    Field weight = weight_field(input, names, options);
    Layout layout;

    if (has_names && features->named && columns == NULL)
        layout = match(input, names, true, features);
    else {
        Layout chosen = choose(input, options, columns, key);
        Input narrowed = {input->form,
                          chosen.field_count,
                          palloc(chosen.field_count * sizeof(char *)),
                          palloc(chosen.field_count * sizeof(Oid)),
                          false,
                          InvalidOid};

        for (int i = 0; i < chosen.field_count; i++) {
            narrowed.names[i] = chosen.fields[i].name;
            narrowed.types[i] = input->types[chosen.fields[i].attribute];
        }
        layout = match(&narrowed, narrowed.names, has_names, features);
        if (layout.field_count != chosen.field_count)
            ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                    errmsg("the model in \"start\" has %d columns, but %d are listed",
                           layout.field_count, chosen.field_count),
                    errhint("Leave out the list of columns, or the start."));
        for (int i = 0; i < layout.field_count; i++)
            layout.fields[i].attribute = chosen.fields[layout.fields[i].attribute].attribute;
        layout_find_runs(&layout);
    }
    layout.weight = weight;

    const bool *excluded = mark_listed(&options->exclude, names, input->count);
    const bool *categorical = mark_listed(&options->categorical, names, input->count);

    for (const Field *field = layout.fields; field < layout.fields + layout.field_count; field++) {
        if (excluded[field->attribute] || (categorical[field->attribute] && !field->is_category))
            option_refuse(
                excluded[field->attribute] ? "exclude" : "categorical",
                psprintf("The model in \"start\" keeps its feature \"%s\" as it is.", field->name));
    }
    return layout;
}

Layout layout_choose(const Input *input, const Options *options, const NameList *columns, int key)
{
    const Layout layout = options->inherited != NULL
                              ? rematch(input, options, columns, key, options->inherited)
                              : choose(input, options, columns, key);
    const NameList *given = &options->feature_names;

    for (int i = 0; input->form == INPUT_NAMED && i < given->count; i++) {
        if (given->count != layout.field_count ||
            pg_strcasecmp(given->names[i], layout.fields[i].name) != 0)
            option_refuse("feature_names", "These columns have names, which only AS can change.");
    }
    return layout;
}
