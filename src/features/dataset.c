/* Collecting rows. */
#include "features/dataset.h"

#include "miscadmin.h"

#include "features/mistakes.h"
#include "features/place_layout.h"

#include <math.h>

/* Shorter vectors are quicker as doubles, and their rows are a small part of the memory. */
#define LEAST_FLOAT32_NUMBERS 32

/* Whether the rows of a lone vector of this length would be float32, which then loses nothing. */
static bool suits_float32(const Dataset *dataset, int length)
{
    const Layout *layout = &dataset->layout;

    return dataset->options->takes_float32 && length >= LEAST_FLOAT32_NUMBERS &&
           layout->field_count == 1 && !layout->has_derived &&
           (layout->fields[0].type.encoding == ENCODING_FLOAT4 ||
            layout->fields[0].type.encoding == ENCODING_FLOAT2);
}

static void start_rows(Dataset *dataset)
{
    const int width = dataset->layout.numbers + dataset->layout.categories;

    dataset->rows = (Rows){.width = width, .is_float32 = suits_float32(dataset, width)};
    dataset->widened = dataset->rows.is_float32 ? palloc(width * sizeof(double)) : NULL;
}

void dataset_init(Dataset *dataset, Host *host, const Options *options, const Layout *layout)
{
    *dataset =
        (Dataset){.host = host,
                  .context = CurrentMemoryContext,
                  .options = options,
                  .inherited = options->inherited,
                  .layout = *layout,
                  .vocabulary = vocabulary_create(layout->categories, options->inherited, true)};
    start_rows(dataset);
}

/* Rows that came before a vector's first value get room for it, all missing. */
static void lengthen_rows(Dataset *dataset, const Field *field)
{
    Rows old = dataset->rows;

    start_rows(dataset);

    double *to = palloc(dataset->rows.width * sizeof(double));

    for (const RowChunk *chunk = old.chunks; chunk < old.chunks + old.chunk_count; chunk++) {
        for (int64 index = chunk->first; index < chunk->first + chunk->count; index++) {
            const double *from = chunk_row(chunk, old.width, index);

            CHECK_FOR_INTERRUPTS();
            for (int j = 0; j < dataset->rows.width; j++)
                to[j] = j < field->slot                   ? from[j]
                        : j < field->slot + field->length ? NAN
                                                          : from[j - field->length];
            dataset_add_read(dataset, to, chunk_weight(chunk, index));
        }
    }
    pfree(to);
    rows_free(dataset->host, &old);
}

void dataset_size_vector(Dataset *dataset, int field_index, int length)
{
    MemoryContext previous = MemoryContextSwitchTo(dataset->context);
    Layout *layout = &dataset->layout;
    size_t bytes = layout->field_count * sizeof(Field);

    if (length == 0)
        ereport(ERROR, errcode(ERRCODE_ARRAY_SUBSCRIPT_ERROR),
                errmsg("an array of features is empty"),
                errhint("Give every array the same length, with NULL for a missing value."));

    /* Groups share the fields, but each may have arrays of its own length. */
    if (!dataset->owns_fields)
        layout->fields = memcpy(palloc(bytes), layout->fields, bytes);
    dataset->owns_fields = true;
    layout->fields[field_index].length = length;
    layout_arrange(layout);
    lengthen_rows(dataset, &layout->fields[field_index]);
    MemoryContextSwitchTo(previous);
}

/* The rows stay in their chunks, for they can only get narrower. */
static void derive_again(Dataset *dataset, int own_numbers)
{
    const Layout *layout = &dataset->layout;
    Rows *rows = &dataset->rows;
    const int width = layout->numbers + layout->categories;

    for (const RowChunk *chunk = rows->chunks; chunk < rows->chunks + rows->chunk_count; chunk++) {
        for (int64 index = chunk->first; index < chunk->first + chunk->count; index++) {
            const double *from = chunk_row(chunk, rows->width, index);
            double *to = chunk_row(chunk, width, index);
            bool is_blank = true; /* see dataset_add_blank */

            CHECK_FOR_INTERRUPTS();
            for (int j = 0; j < rows->width; j++)
                is_blank &= isnan(from[j]) != 0;
            memmove(to, from, own_numbers * sizeof(double));
            memmove(to + layout->numbers, from + rows->width - layout->categories,
                    layout->categories * sizeof(double));
            for (int j = own_numbers; j < layout->numbers; j++)
                to[j] = NAN;
            if (!is_blank)
                layout_derive(layout, to);
        }
    }
    rows->width = width;
}

void dataset_settle_places(Dataset *dataset)
{
    Layout *layout = &dataset->layout;
    const Rows *rows = &dataset->rows;

    if (!layout_has_unchecked_places(layout) || dataset->inherited != NULL)
        return;

    MemoryContext previous = MemoryContextSwitchTo(dataset->context);
    PlaceCount *counts = palloc0(layout->place_count * sizeof(PlaceCount));

    for (const RowChunk *chunk = rows->chunks; chunk < rows->chunks + rows->chunk_count; chunk++) {
        for (int64 index = chunk->first; index < chunk->first + chunk->count; index++) {
            CHECK_FOR_INTERRUPTS();
            count_places(layout, chunk_row(chunk, rows->width, index),
                         chunk_weight(chunk, index) > 0, counts);
        }
    }
    if (layout_settle_places(layout, counts, dataset->host))
        derive_again(dataset, layout->fields[0].derived_slot);
    dataset->owns_fields = true;
    MemoryContextSwitchTo(previous);
}

pg_noinline void dataset_size_vectors(Dataset *dataset, const Datum *values, const bool *nulls)
{
    for (int i = 0; i < dataset->layout.field_count; i++) {
        const Field *field = &dataset->layout.fields[i];
        int length;

        if (field->length == 0 && !nulls[field->attribute]) {
            vector_open(field->type, values[field->attribute], &length);
            dataset_size_vector(dataset, i, length);
        }
    }
}

static inline void check_row_limit(const Dataset *dataset, int more)
{
    if (unlikely(dataset->rows.count > MAX_ROWS - more))
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("one call can hold at most %d rows in memory", MAX_ROWS),
                errhint("Fit on a sample, and label the rows with kmeans_predict()."));
}

static inline double *append_row(Dataset *dataset, double weight)
{
    check_row_limit(dataset, 1);

    MemoryContext previous = MemoryContextSwitchTo(dataset->context);
    double *row = rows_append(dataset->host, &dataset->rows, weight);

    MemoryContextSwitchTo(previous);
    return row;
}

/* Any half of a double that is left over is 0, so that equal rows have equal bytes. */
static float *append_floats(Dataset *dataset, double weight)
{
    double *row = append_row(dataset, weight);

    memset(row + rows_stride(&dataset->rows) - 1, 0, sizeof(double));
    return (float *)row;
}

void dataset_add_read(Dataset *dataset, const double *row, double weight)
{
    if (dataset->rows.is_float32)
        row_narrow(row, dataset->rows.width, append_floats(dataset, weight));
    else
        memcpy(append_row(dataset, weight), row, dataset->rows.width * sizeof(double));
}

void dataset_add(Dataset *dataset, const Datum *values, const bool *nulls, double weight)
{
    if (unlikely(dataset->layout.unsized_vectors > 0))
        dataset_size_vectors(dataset, values, nulls);
    if (weight != 1 || dataset->layout.weight.attribute >= 0)
        weight = layout_read_weight(&dataset->layout, values, nulls, weight);
    if (dataset->rows.is_float32)
        layout_read_floats(&dataset->layout, values, nulls, dataset->widened,
                           append_floats(dataset, weight));
    else
        layout_read(&dataset->layout, values, nulls, &dataset->vocabulary, weight > 0,
                    append_row(dataset, weight));
    if (unlikely(dataset->vocabulary.is_full) && !dataset->is_batch)
        refuse_too_many_levels(dataset);
}

double *dataset_add_stored(Dataset *dataset, const double *rows, const double *weights, int *count)
{
    check_row_limit(dataset, *count);

    MemoryContext previous = MemoryContextSwitchTo(dataset->context);
    double *added = rows_append_copies(dataset->host, &dataset->rows, rows, weights, count);

    MemoryContextSwitchTo(previous);
    return added;
}

void dataset_add_blank(Dataset *dataset)
{
    double *row = dataset->rows.is_float32 ? dataset->widened : append_row(dataset, 1);

    for (int j = 0; j < dataset->rows.width; j++)
        row[j] = NAN;
    if (dataset->rows.is_float32)
        dataset_add_read(dataset, row, 1);
}

bool dataset_place(const Dataset *dataset, const Prepared *prepared, int64 index, double *position)
{
    const double *row = rows_read(&dataset->rows, index, dataset->widened);

    return space_place_known(&prepared->features.space, row, position);
}
