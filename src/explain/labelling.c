/* Reading labelled rows into a spool, and leaving out the columns that could explain nothing. */
#include "explain/labelling.h"

#include "utils/builtins.h"

#include "engine/data/reproducible_sum.h"
#include "explain/label_column.h"
#include "features/mistakes.h"
#include "features/place_layout.h"
#include "features/selection.h"
#include "pg/names.h"

/* The sample in which ids are looked for.  Wide rows get a smaller one. */
#define MOST_CHECKED_ROWS 4000
#define MOST_CHECKED_VALUES 50000
#define FEWEST_CHECKED_ROWS 200

typedef struct LabellingRead {
    LabellingRequest request;
    RowReader read;
    Labelling *labelling;
    int label_attribute;   /* in the source */
    const char **mistakes; /* per attribute: why it is left out, or NULL */
    Layout selected;       /* the layout, with attributes among the values that arrive */
    int selected_label;    /* likewise */
    LabelColumn *label_column;
    PlaceCount *place_counts; /* NULL unless there are unchecked places */
    bool stops;
} LabellingRead;

LabellingRequest labelling_request(FunctionCallInfo fcinfo, const OptionTable *table)
{
    Source *source = palloc(sizeof(Source));

    *source = source_open(required_text(fcinfo, 0, "source"));
    return (LabellingRequest){
        .source = source,
        .label = required_text(fcinfo, 1, "label"),
        .columns = PG_ARGISNULL(2) ? NULL : source_column_names(PG_GETARG_ARRAYTYPE_P(2)),
        .options = options_parse(PG_ARGISNULL(3) ? NULL : PG_GETARG_JSONB_P(3), table)};
}

void refuse_distance_options(const Options *options)
{
    static const char *const keys[] = {"scale", "missing", "feature_weights", "metric"};

    for (size_t i = 0; i < lengthof(keys); i++) {
        if (option_is_given(options, keys[i]))
            option_refuse(keys[i], "Labels are explained in the columns' own units.");
    }
}

static int find_label(const Input *input, const char *label)
{
    const int attribute = name_index(label, input->names, input->count);

    if (attribute < 0)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                errmsg("label column \"%s\" does not exist", label),
                nearest_name(label, input->names, input->count) != NULL
                    ? errhint_nearest(label, input->names, input->count)
                    : errhint("Name the column that holds the labels, as in label => 'tier'."));
    return attribute;
}

static void mark_unsupported(LabellingRead *reading)
{
    const Input *input = &reading->request.source->input;
    const NameList *excluded = &reading->request.options->exclude;
    const bool *is_primary = input_primary_key(input);
    NameTable *table = name_table(input->names, input->count);

    for (int i = 0; i < input->count; i++) {
        if (input->names[i] != NULL && i != reading->label_attribute &&
            value_type_of(input->types[i]).encoding == ENCODING_UNSUPPORTED)
            reading->mistakes[i] = is_primary != NULL && is_primary[i]
                                       ? ""
                                       : psprintf("column \"%s\" has type %s", input->names[i],
                                                  format_type_be(input->types[i]));
    }
    for (int i = 0; i < excluded->count; i++) {
        const int attribute = name_table_column(table, excluded->names[i]);

        if (reading->mistakes[attribute] != NULL)
            reading->mistakes[attribute] = "";
    }
}

static _Noreturn void refuse_no_columns(void)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("there is no column to explain the labels by"),
            errdetail("Ids, and values that are not numbers, dates or categories, are left out."),
            errhint("Add a column to the source, or name one outright."));
}

static Layout choose_layout(const LabellingRead *reading)
{
    const LabellingRequest *request = &reading->request;
    const Input *input = &request->source->input;
    Options options = *request->options;
    NameList *excluded = &options.exclude;
    int usable = 0;

    excluded->names = palloc((excluded->count + input->count) * sizeof(char *));
    for (int i = 0; i < excluded->count; i++)
        excluded->names[i] = request->options->exclude.names[i];
    for (int i = 0; i < input->count; i++) {
        if (reading->mistakes[i] != NULL)
            excluded->names[excluded->count++] = input->names[i];
        else
            usable += input->names[i] != NULL && i != reading->label_attribute;
    }
    if (request->columns != NULL ? request->columns->count == 0 : usable == 0)
        refuse_no_columns();
    return layout_choose(input, &options, request->columns, reading->label_attribute);
}

static Selection select_columns(LabellingRead *reading)
{
    const Layout *layout = &reading->labelling->dataset.layout;
    const size_t bytes = layout->field_count * sizeof(Field);

    reading->selected = *layout;
    reading->selected.fields = memcpy(palloc(bytes), layout->fields, bytes);
    reading->selected_label = reading->label_attribute;
    reading->stops = false;

    Selection selection =
        source_select(reading->request.source, &reading->selected, &reading->selected_label);

    selection.stop = &reading->stops;
    return selection;
}

static void size_vectors(void *context, const Datum *values, const bool *nulls)
{
    LabellingRead *reading = context;
    Dataset *dataset = &reading->labelling->dataset;

    for (int i = 0; i < dataset->layout.field_count; i++) {
        const Field *field = &reading->selected.fields[i];
        int length;

        if (dataset->layout.fields[i].length == 0 && !nulls[field->attribute]) {
            vector_open(field->type, values[field->attribute], &length);
            dataset_size_vector(dataset, i, length);
        }
    }
    reading->stops = dataset->layout.unsized_vectors == 0;
}

static void add_row(void *context, const Datum *values, const bool *nulls)
{
    LabellingRead *reading = context;
    Labelling *labelling = reading->labelling;
    const bool is_labelled =
        !nulls[reading->selected_label] &&
        !(reading->request.zero_is_noise && DatumGetInt32(values[reading->selected_label]) == 0);
    const double weight =
        labelling->is_weighted ? layout_read_weight(&reading->selected, values, nulls, 1) : 1;

    if (weight == 0 || !(is_labelled || reading->request.keeps_unlabelled))
        return;

    double *row = row_spool_append(&labelling->spool);

    reading->read(&reading->selected, values, nulls, &labelling->dataset.vocabulary, true, row);
    if (reading->place_counts != NULL)
        count_places(&reading->selected, row, true, reading->place_counts);
    row[labelling->columns] =
        is_labelled ? label_column_add(reading->label_column, values[reading->selected_label]) : -1;
    if (labelling->is_weighted)
        row[labelling->columns + 1] = weight;
    reading->stops = labelling->dataset.vocabulary.is_full;
}

static Levels *levels_of(const Dataset *dataset, const Field *field)
{
    return &dataset->vocabulary.categories[field->slot - dataset->layout.numbers];
}

/* Mark the category that filled the vocabulary: by its count of levels, or else by their length. */
static void mark_overflow(LabellingRead *reading)
{
    Dataset *dataset = &reading->labelling->dataset;
    const Field *worst = dataset->layout.fields;
    size_t worst_bytes = 0;

    for (int i = 0; i < dataset->layout.field_count; i++) {
        const Field *field = &dataset->layout.fields[i];
        const Levels *levels = field->is_category ? levels_of(dataset, field) : &(Levels){0};
        size_t bytes = levels->count > MAX_LEVELS ? SIZE_MAX / 2 : 0;

        for (int level = 0; level < levels->count; level++)
            bytes += levels->levels[level].label.length + 1;
        if (bytes > worst_bytes) {
            worst = field;
            worst_bytes = bytes;
        }
    }
    if (reading->request.columns != NULL || worst->is_chosen) {
        dataset->census = &(Census){.rows = reading->labelling->spool.count};
        refuse_too_many_levels(dataset);
    }
    reading->mistakes[worst->attribute] =
        psprintf("column \"%s\" has too many different values", worst->name);
}

static void scan_rows(LabellingRead *reading)
{
    Labelling *labelling = reading->labelling;

    labelling->columns = labelling->dataset.rows.width;
    labelling->spool =
        row_spool_create(labelling->host, labelling->columns + 1 + labelling->is_weighted);
    source_scan(select_columns(reading), add_row, reading);
    row_spool_finish(&labelling->spool);
}

/* If some place is incomplete or out of range, the rows are read again. */
static void settle_places(LabellingRead *reading)
{
    Dataset *dataset = &reading->labelling->dataset;
    PlaceCount *counts = reading->place_counts;

    /* A profile's figures are those of avg(), and a rule's those of its WHERE. */
    for (int i = 0; i < dataset->layout.place_count; i++)
        counts[i].origin_is_real = true;
    reading->place_counts = NULL;
    if (!layout_settle_places(&dataset->layout, counts, NULL))
        return;
    dataset->rows.width = dataset->layout.numbers + dataset->layout.categories;
    row_spool_free(&reading->labelling->spool);
    scan_rows(reading);
}

/* Returns false if it must start again, without a column that it has marked. */
static bool read_rows(LabellingRead *reading)
{
    Labelling *labelling = reading->labelling;
    Dataset *dataset = &labelling->dataset;
    const Layout layout = choose_layout(reading);

    /* A column of areas that nobody asked for must not stop the call. */
    for (int i = 0; i < layout.field_count && reading->request.columns == NULL; i++)
        layout.fields[i].is_forgiving |= layout.fields[i].type.encoding == ENCODING_POSTGIS;
    dataset_init(dataset, labelling->host, reading->request.options, &layout);
    if (layout.unsized_vectors > 0)
        source_scan(select_columns(reading), size_vectors, reading);
    labelling->is_weighted = layout.weight.attribute >= 0;
    reading->place_counts =
        layout.place_count > 0 ? palloc0(layout.place_count * sizeof(PlaceCount)) : NULL;
    scan_rows(reading);
    if (reading->place_counts != NULL && !dataset->vocabulary.is_full)
        settle_places(reading);
    if (!dataset->vocabulary.is_full)
        return true;
    mark_overflow(reading);
    row_spool_free(&labelling->spool);
    return false;
}

/* Labels and levels were numbered in the order of arrival.  Sort them, and count the labels. */
static void renumber(Labelling *labelling, SortedLabels labels)
{
    Dataset *dataset = &labelling->dataset;
    const int numbers = dataset->layout.numbers;
    int **new_codes = palloc(dataset->layout.categories * sizeof(int *));
    ReproducibleSum *weights = host_alloc_zero(labelling->host, labels.count + 1, sizeof *weights);

    for (int j = 0; j < dataset->layout.categories; j++) {
        host_check(labelling->host);
        new_codes[j] = palloc(dataset->vocabulary.categories[j].count * sizeof(int));
        levels_sort(&dataset->vocabulary.categories[j], new_codes[j]);
    }
    labelling->k = labels.count;
    labelling->labels = labels.texts;
    labelling->sizes = palloc0((labels.count + 1) * sizeof(int64));
    labelling->weights = palloc((labels.count + 1) * sizeof(double));
    for (RowBlock block = {0}; row_spool_next(&labelling->spool, &block);) {
        for_each_labelled (row, labelling, block) {
            const int arrived = row_label(labelling, row);
            const int label = arrived >= 0 ? labels.ranks[arrived] : labels.count;

            for (int j = numbers; j < labelling->columns; j++)
                row[j] = isnan(row[j]) ? NAN : new_codes[j - numbers][(int)row[j]];
            row[labelling->columns] = label;
            labelling->sizes[label]++;
            if (labelling->is_weighted)
                sum_add(&weights[label], row_weight(labelling, row));
        }
        row_spool_save(&labelling->spool, &block);
    }
    for (int label = 0; label <= labels.count; label++)
        labelling->weights[label] =
            labelling->is_weighted ? sum_total(&weights[label]) : (double)labelling->sizes[label];
    host_free(labelling->host, weights);
}

static bool has_fractions(const Labelling *labelling, int slot)
{
    for (RowBlock block = {0}; row_spool_next(&labelling->spool, &block);) {
        for_each_labelled (row, labelling, block) {
            if (row[slot] > floor(row[slot]))
                return true;
        }
    }
    return false;
}

/* Whether to draw a sample, which takes two passes.  A fraction mostly turns up at once. */
static bool may_have_numeric_id(const Labelling *labelling)
{
    const Layout *layout = &labelling->dataset.layout;

    for (const Field *field = layout->fields; field < layout->fields + layout->field_count;
         field++) {
        if (may_be_numeric_id(field, false) &&
            (value_type_is_integer(field->type) ||
             may_be_numeric_id(field, has_fractions(labelling, field->slot))))
            return true;
    }
    return false;
}

/* Mark the columns that a fit would refuse.  Returns whether there are any. */
static bool mark_mistakes(LabellingRead *reading)
{
    const Labelling *labelling = reading->labelling;
    const int most_rows = Max(MOST_CHECKED_VALUES / labelling->spool.width, FEWEST_CHECKED_ROWS);
    Dataset dataset = labelling->dataset;
    const Field *const end = dataset.layout.fields + dataset.layout.field_count;
    const NameList *wanted = reading->request.wanted;
    LabelledSample sample = {0};
    bool has_mistake = false;

    if (may_have_numeric_id(labelling))
        sample = labelling_sample(labelling, Min(most_rows, MOST_CHECKED_ROWS), 0);
    dataset.has_copies = sample.has_copies;
    for (const Field *field = dataset.layout.fields; field < end; field++) {
        if (wanted != NULL && name_index(field->name, wanted->names, wanted->count) >= 0)
            continue;
        reading->mistakes[field->attribute] =
            field_mistake(&dataset, &(Points){.count = sample.count, .rows = sample.rows}, field,
                          labelling->spool.count);
        has_mistake |= reading->mistakes[field->attribute] != NULL;
    }
    labelled_sample_free(labelling->host, &sample);
    return has_mistake;
}

/* Take the marked columns out of the layout, the vocabulary and every row. */
static void drop_mistakes(LabellingRead *reading)
{
    Labelling *labelling = reading->labelling;
    Dataset *dataset = &labelling->dataset;
    Layout *layout = &dataset->layout;
    const Layout old = *layout;
    Field *kept = palloc(old.field_count * sizeof(Field));
    int *old_slots = palloc(labelling->spool.width * sizeof(int));

    layout->field_count = 0;
    for (int i = 0; i < old.field_count; i++) {
        if (reading->mistakes[old.fields[i].attribute] == NULL)
            kept[layout->field_count++] = old.fields[i];
    }
    if (layout->field_count == 0)
        refuse_no_columns();
    memcpy(layout->fields, kept, layout->field_count * sizeof(Field));
    layout_arrange(layout);
    for (int i = 0; i < layout->field_count; i++) {
        const Field *field = &layout->fields[i];

        for (int j = 0; j < field->length; j++)
            old_slots[field->slot + j] = kept[i].slot + j;
        for (int j = 0;
             j < derived_count(field_kind(field), field->flags_missing, field->coordinates); j++)
            old_slots[field->derived_slot + j] = kept[i].derived_slot + j;
        if (field->is_category)
            *levels_of(dataset, field) = dataset->vocabulary.categories[kept[i].slot - old.numbers];
    }
    dataset->rows.width = layout->numbers + layout->categories;

    const int width = dataset->rows.width + 1 + labelling->is_weighted;

    for (int j = dataset->rows.width; j < width; j++)
        old_slots[j] = labelling->columns + j - dataset->rows.width;
    for (RowBlock block = {0}; row_spool_next(&labelling->spool, &block);) {
        double *narrow = block.rows;

        for_each_labelled (row, labelling, block) {
            for (int j = 0; j < width; j++)
                *narrow++ = row[old_slots[j]];
        }
        row_spool_save(&labelling->spool, &block);
    }
    labelling->columns = dataset->rows.width;
    labelling->spool.width = width;
}

static void notice_mistakes(const LabellingRead *reading)
{
    StringInfo reasons = makeStringInfo();

    for (int i = 0; i < reading->request.source->input.count; i++) {
        if (reading->mistakes[i] != NULL && reading->mistakes[i][0] != '\0')
            appendStringInfo(reasons, "%s%s", reasons->len > 0 ? "; " : "", reading->mistakes[i]);
    }
    if (reasons->len > 0)
        ereport(NOTICE, errmsg("left out: %s", reasons->data),
                errhint("To use such a column, name it in the list of columns."));
}

/* Text that a user named is refused as it is by a fit, with the cast that mends it. */
static void refuse_text_mistakes(const Labelling *labelling)
{
    Dataset dataset = labelling->dataset;

    dataset.census = &(Census){.rows = labelling->spool.count};
    refuse_mistakes(&dataset, NULL);
}

Labelling *labelling_read(Host *host, LabellingRequest request, RowReader read, int most_labels)
{
    const Input *input = &request.source->input;
    Labelling *labelling = palloc0(sizeof(Labelling));
    LabellingRead reading = {.request = request,
                             .read = read,
                             .labelling = labelling,
                             .label_attribute = find_label(input, request.label),
                             .mistakes = palloc0(input->count * sizeof(char *))};

    labelling->host = host;
    if (request.options == NULL)
        reading.request.options = palloc0(sizeof(Options));
    if (request.columns == NULL)
        mark_unsupported(&reading);
    do
        reading.label_column =
            label_column_create(host, request.source, reading.label_attribute, most_labels);
    while (!read_rows(&reading));
    renumber(labelling, label_column_sort(reading.label_column));
    if (request.columns != NULL)
        refuse_text_mistakes(labelling);
    else if (labelling->k > 0 && mark_mistakes(&reading))
        drop_mistakes(&reading);
    if (!request.is_quiet)
        notice_mistakes(&reading);
    labelling->features = dataset_outline(&labelling->dataset);
    if (labelling->k > 0 && labelling->features.column_count == 0)
        refuse_no_columns();
    dataset_list_levels(&labelling->dataset, &labelling->features);
    return labelling;
}
