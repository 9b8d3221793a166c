/*
 * Matching the segments of a new fit with those of the last.
 *
 * Two are the same if they share more than half of the rows that either has (a Jaccard index above
 * 1/2), which can hold for only one pair of each; and if the new one has the old one's traits.
 */
#include "segment/renumber.h"

#include "pg/backend.h"
#include "segment/run/meaning.h"
#include "segment/run/run.h"

#define NO_COUNTERPART (-1)
#define MOST_SEGMENTS_NAMED 10

typedef struct Overlap {
    int32 candidate; /* the old segment that most of the new one's rows were in, if any was */
    int64 lead;
    int64 shared;
    int64 new_size;
    int64 old_size; /* of the old segment with this index */
} Overlap;

static bool is_in_both(const RowState *row, int k)
{
    return row->labels[LABEL_WANTED] != NO_SEGMENT && row->labels[LABEL_RECORDED] != NO_SEGMENT &&
           row->labels[LABEL_RECORDED] <= k;
}

/* The candidates come from Boyer and Moore's majority vote, which needs no table of k by k. */
static int *match_by_rows(Reading *reading, int k)
{
    Overlap *overlaps = palloc0(k * sizeof(Overlap));
    int *counterparts = palloc(k * sizeof(int));

    for_each_row (row, reading->rows) {
        if (!is_in_both(row.state, k))
            continue;

        Overlap *own = &overlaps[row.state->labels[LABEL_WANTED] - 1];
        const int32 old = row.state->labels[LABEL_RECORDED] - 1;

        own->candidate = own->lead == 0 ? old : own->candidate;
        own->lead += own->candidate == old ? 1 : -1;
        own->new_size++;
        overlaps[old].old_size++;
    }
    for_each_row (row, reading->rows) {
        if (is_in_both(row.state, k)) {
            Overlap *own = &overlaps[row.state->labels[LABEL_WANTED] - 1];

            own->shared += own->candidate == row.state->labels[LABEL_RECORDED] - 1;
        }
    }
    for (int i = 0; i < k; i++) {
        const Overlap *own = &overlaps[i];
        const int64 either = own->new_size + overlaps[own->candidate].old_size - own->shared;

        counterparts[i] = 2 * own->shared > either ? own->candidate : NO_COUNTERPART;
    }
    return counterparts;
}

/* The others take the numbers that are left, in their order. */
static int *numbers_from(const int *counterparts, const bool *is_kept, int k)
{
    int *numbers = palloc(k * sizeof(int));

    for (int i = 0, next = 0; i < k; i++) {
        while (counterparts[i] == NO_COUNTERPART && is_kept[next])
            next++;
        numbers[i] = counterparts[i] != NO_COUNTERPART ? counterparts[i] : next++;
    }
    return numbers;
}

static void *permuted(const void *items, size_t item_bytes, const int *numbers, int k)
{
    char *result = palloc(k * item_bytes);

    for (int i = 0; i < k; i++)
        memcpy(result + numbers[i] * item_bytes, (const char *)items + i * item_bytes, item_bytes);
    return result;
}

static void renumber(Model *model, const int *numbers)
{
    const Space *space = &model->features.space;
    Tally *tally = &model->tally;

    model_unpack(model);
    model->centres =
        permuted(model->centres, space_centre_width(space) * sizeof(double), numbers, tally->k);
    if (model->prices != NULL)
        model->prices = permuted(model->prices, sizeof(double), numbers, tally->k);
    tally->totals = permuted(tally->totals, sizeof(ClusterTotals), numbers, tally->k);
    tally->moments = permuted(tally->moments, space->numbers * sizeof(Moments), numbers, tally->k);
    tally->level_weights =
        permuted(tally->level_weights, space_levels(space) * sizeof(double), numbers, tally->k);
}

static char *default_name(int segment)
{
    return psprintf("segment %d", segment + 1);
}

ArrayType *default_names(int k)
{
    List *names = NIL;

    for (int i = 0; i < k; i++)
        names = lappend(names, default_name(i));
    return DatumGetArrayTypeP(names_parameter(names).value);
}

static void tell_of_new_segments(const Segmentation *segmentation, const Datum *old_names,
                                 const bool *is_kept, int k)
{
    StringInfoData gone;
    int count = 0;

    initStringInfo(&gone);
    for (int i = 0; i < k; i++) {
        if (!is_kept[i] && ++count <= MOST_SEGMENTS_NAMED)
            appendStringInfo(&gone, "%s%d (\"%s\")", count > 1 ? ", " : "", i + 1,
                             TextDatumGetCString(old_names[i]));
    }
    if (count > 0)
        ereport(NOTICE,
                errmsg("%d of the %d segments of table %s are not the same as before, and start "
                       "with no name",
                       count, k, qualified_name(segmentation->target)),
                errdetail("No new segment is clearly the earlier %s%s.", gone.data,
                          count > MOST_SEGMENTS_NAMED ? " and others" : ""));
}

ArrayType *carry_over(Reading *reading, Model *model, bool keeps_order)
{
    const Segmentation *segmentation = reading->segmentation;
    const Model named = model_open(segmentation->saved.named);
    int k = model->tally.k;
    bool *is_kept = palloc0((k + 1) * sizeof(bool));
    Datum *names = palloc(k * sizeof(Datum));
    Datum *old_names;

    label_rows_by(reading, model, LABEL_WANTED);

    int *counterparts = match_by_rows(reading, k);
    char **losses = find_lost_meanings(&named, model, counterparts);

    for (int i = 0; i < k; i++) {
        if (losses[i] != NULL)
            counterparts[i] = NO_COUNTERPART;
        if (counterparts[i] != NO_COUNTERPART)
            is_kept[counterparts[i]] = true;
    }

    const int *numbers = numbers_from(counterparts, is_kept, k);

    deconstruct_array(segment_names(segmentation), TEXTOID, -1, false, TYPALIGN_INT, &old_names,
                      NULL, &k);
    for (int i = 0; i < k; i++) {
        const int old = counterparts[i];
        const int number = keeps_order ? i : numbers[i];
        const bool has_name = old != NO_COUNTERPART &&
                              strcmp(TextDatumGetCString(old_names[old]), default_name(old)) != 0;

        names[number] = has_name ? old_names[old] : CStringGetTextDatum(default_name(number));
    }
    if (!keeps_order)
        renumber(model, numbers);
    tell_of_new_segments(segmentation, old_names, is_kept, k);
    return DatumGetArrayTypeP(array_parameter(TEXTOID, names, k).value);
}
