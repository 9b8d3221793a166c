/*
 * Passes of the engine over the rows that were read: labelling them, and tallying them by label.
 *
 * The rows hold level codes in the order in which the levels were met.  Each pass translates them
 * to the codes of its model.
 */
#include "segment/run/reading.h"

#include "miscadmin.h"

#include "engine/sizes/prices.h"
#include "features/mistakes.h"
#include "pg/backend.h"

#include <float.h>
#include <math.h>

#define MEMORY_HINT "Or use a smaller k, or fewer features."

/* Outliers are at most this share of the rows.  More are a change in the data. */
#define MOST_OUTLIERS 0.05

/* An outlier's squared distance is some 2^this times that of any ordinary row. */
#define OUTLIER_DOUBLINGS 2

/* Under prices, costs that differ by less than this share of their terms are tied. */
#define TIE_SHARE 1e-7

#define EXPONENTS (DBL_MAX_EXP - DBL_MIN_EXP + 1)

/* For each category, the model's code of each level that was met; NaN for one that it lacks. */
static double **translation(const Reading *reading, const FeatureSpace *features)
{
    const Space *space = &features->space;
    double **codes = palloc(space->categories * sizeof(double *));

    for (int j = 0; j < space->categories; j++) {
        const Levels *levels = &reading->vocabulary.categories[j];

        codes[j] = palloc(levels->count * sizeof(double));
        for (int code = 0; code < levels->count; code++)
            codes[j][code] = NAN;
        for (int i = space->level_start[j]; i < space->level_start[j + 1]; i++) {
            const int code =
                levels_find(levels, (Label){features->labels[i], (int)strlen(features->labels[i])});

            if (code >= 0)
                codes[j][code] = i - space->level_start[j];
        }
    }
    return codes;
}

/* A level that the model lacks is missing, also for the number that flags that. */
static inline void recode(const FeatureSpace *features, double *const *codes, const double *from,
                          double *to)
{
    const Space *space = &features->space;
    bool has_new_level = false;

    memcpy(to, from, space->numbers * sizeof(double));
    for (int slot = space->numbers; slot < space_columns(space); slot++) {
        to[slot] = isnan(from[slot]) ? NAN : codes[slot - space->numbers][(int)from[slot]];
        has_new_level |= isnan(to[slot]) && !isnan(from[slot]);
    }
    for (const Column *column = features->columns;
         unlikely(has_new_level) && column < features->columns + features->column_count; column++) {
        if (column->kind == KIND_CATEGORY)
            derive_numbers(column->kind, column->flags_missing, to[column->slot],
                           to + column->derived_slot);
    }
}

/* The rows that wait in a labeller. */
typedef struct WaitingRows {
    Host *host;
    const Space *space;
    Labeller labeller;
    RowState **states;
    LabelSet set;
    const double *prices;
    bool keeps_exponents; /* of the squared distances, in place of the labels */
} WaitingRows;

static int distance_exponent(const WaitingRows *waiting_rows, int row)
{
    const Labeller *labeller = &waiting_rows->labeller;
    const double *position = labeller->positions + (size_t)row * space_columns(waiting_rows->space);
    double squared_distance;

    centres_own_distances(labeller->centres, &position, &labeller->labels[row], 1,
                          &squared_distance);
    return ilogb(fmin(fmax(squared_distance, DBL_MIN), DBL_MAX)) - DBL_MIN_EXP + 1;
}

int32 incumbent_of(const RowState *state, int k)
{
    const int32 stored = state->labels[LABEL_STORED];
    const int32 label = stored > NO_SEGMENT ? stored : state->labels[LABEL_RECORDED];

    return label > NO_SEGMENT && label <= k ? label - 1 : -1;
}

/* Size limits part rows that are tied on a border, so such a row stays on the side where it is. */
static void keep_tied_row(const WaitingRows *waiting_rows, int row)
{
    const Labeller *labeller = &waiting_rows->labeller;
    const double *position = labeller->positions + (size_t)row * space_columns(waiting_rows->space);
    const int32 rivals[] = {labeller->labels[row],
                            incumbent_of(waiting_rows->states[row], labeller->centres->k)};
    double sqdists[2];

    if (rivals[1] < 0 || rivals[1] == rivals[0])
        return;
    centres_own_distances(labeller->centres, (const double *[]){position, position}, rivals, 2,
                          sqdists);

    const double dearer = waiting_rows->prices[rivals[1]] - waiting_rows->prices[rivals[0]];

    if (sqdists[1] - sqdists[0] + dearer <= TIE_SHARE * (sqdists[0] + sqdists[1]))
        labeller->labels[row] = rivals[1];
}

static void label_waiting(WaitingRows *waiting_rows)
{
    Labeller *labeller = &waiting_rows->labeller;

    priced_label(waiting_rows->host, labeller, waiting_rows->prices);
    for (int i = 0; i < labeller->count; i++) {
        if (labeller->labels[i] == OUT_OF_REACH)
            refuse_out_of_reach();
        if (waiting_rows->prices != NULL)
            keep_tied_row(waiting_rows, i);
        waiting_rows->states[i]->labels[waiting_rows->set] =
            waiting_rows->keeps_exponents ? distance_exponent(waiting_rows, i)
                                          : labeller->labels[i] + 1;
    }
    labeller->count = 0;
}

static void run_labeller(Reading *reading, const Model *model, LabelSet set, bool keeps_exponents)
{
    MemoryContext caller = begin_work();
    const Space *space = &model->features.space;
    double *const *codes = translation(reading, &model->features);
    WaitingRows waiting_rows = {backend_host(MEMORY_HINT), space, .set = set,
                                .prices = model->prices, .keeps_exponents = keeps_exponents};
    Labeller *labeller = &waiting_rows.labeller;

    *labeller = labeller_create(waiting_rows.host, space, model->tally.k, model->centres);
    waiting_rows.states = palloc(labeller->capacity * sizeof(RowState *));
    for_each_row (row, reading->rows) {
        double *waiting = labeller->rows + (size_t)labeller->count * space_columns(space);

        recode(&model->features, codes, row.features, waiting);
        row.state->labels[set] = NO_SEGMENT;
        if (row.state->has_features && space_can_place(space, waiting))
            waiting_rows.states[labeller->count++] = row.state;
        if (labeller->count == labeller->capacity || row.index + 1 == row.batch->rows.count)
            label_waiting(&waiting_rows);
    }
    end_work(caller, NULL);
}

void label_rows_by(Reading *reading, const Model *model, LabelSet set)
{
    run_labeller(reading, model, set, false);
}

Rows labelled_rows(Host *host, Reading *reading, const Model *model, LabelSet set)
{
    double *const *codes = translation(reading, &model->features);
    Rows rows = {.width = space_columns(&model->features.space)};

    for_each_row (row, reading->rows) {
        const double weight = chunk_weight(&row.batch->rows.chunks[row.chunk - 1], row.index);

        recode(&model->features, codes, row.features,
               rows_append(host, &rows, row.state->labels[set] != NO_SEGMENT ? weight : 0));
    }
    return rows;
}

static bool is_past_caps(const Space *space, const double *row)
{
    return space->low != NULL && space_squared_excess(space, row) > 0;
}

/* A cap hides how far a value lies, so a value past it counts as far. */
void find_outliers(Reading *reading, const Model *model)
{
    const Space *space = &model->features.space;
    const int64 most = (int64)(MOST_OUTLIERS * (double)reading->rows->count);
    int64 counts[EXPONENTS] = {0};
    int64 capped = 0;
    int ordinary = EXPONENTS - 1;

    run_labeller(reading, model, LABEL_TRIAL, true);
    for_each_row (row, reading->rows) {
        counts[row.state->labels[LABEL_TRIAL]]++;
        capped += is_past_caps(space, row.features);
    }
    for (int64 further = counts[ordinary]; further <= most && ordinary > 0;)
        further += counts[--ordinary];
    for_each_row (row, reading->rows)
        row.state->is_outlier = row.state->labels[LABEL_TRIAL] > ordinary + OUTLIER_DOUBLINGS ||
                                (capped <= most && is_past_caps(space, row.features));
}

Model in_todays_space(const Reading *reading, const Model *model)
{
    const Space *space = &model->features.space;
    Model today = {.features = model->features,
                   .prices = model->prices,
                   .tally.k = model->tally.k,
                   .iterations = model->iterations,
                   .converged = model->converged};

    today.features.labels = reading->labels;
    today.features.space.level_start = reading->level_start;
    if (reading->low != NULL && space->low != NULL) {
        today.features.space.low = reading->low;
        today.features.space.high = reading->high;
    }

    const size_t width = space_centre_width(&today.features.space);
    const size_t old_width = space_centre_width(space);
    double *centres = palloc0(model->tally.k * width * sizeof(double));
    Vocabulary levels = vocabulary_create(space->categories, &today.features, false);

    for (int cluster = 0; cluster < model->tally.k; cluster++)
        memcpy(centres + cluster * width, model->centres + cluster * old_width,
               space->numbers * sizeof(double));
    for (int j = 0; j < space->categories; j++) {
        CHECK_FOR_INTERRUPTS();
        for (int i = space->level_start[j]; i < space->level_start[j + 1]; i++) {
            const char *label = model->features.labels[i];
            const int code = vocabulary_code(&levels, j, (Label){label, (int)strlen(label)}, false);

            for (int cluster = 0; code >= 0 && cluster < model->tally.k; cluster++)
                centres[cluster * width + space->numbers + reading->level_start[j] + code] =
                    model->centres[cluster * old_width + space->numbers + i];
        }
    }
    today.centres = centres;
    return today;
}

/* The batch's rows with the model's codes.  On most nights they have those already. */
static Rows recoded_rows(Host *host, const Reading *reading, const Batch *batch, const Model *model)
{
    const Space *space = &model->features.space;
    double *const *codes = translation(reading, &model->features);
    Rows rows = {.width = batch->rows.width};
    bool is_same = true;

    for (int j = 0; j < space->categories; j++) {
        for (int code = 0; code < reading->vocabulary.categories[j].count; code++)
            is_same &= codes[j][code] == code;
    }
    if (is_same)
        return batch->rows;
    for (const RowChunk *chunk = batch->rows.chunks;
         chunk < batch->rows.chunks + batch->rows.chunk_count; chunk++) {
        CHECK_FOR_INTERRUPTS();
        for (int64 i = chunk->first; i < chunk->first + chunk->count; i++)
            recode(&model->features, codes, chunk_row(chunk, rows.width, i),
                   rows_append(host, &rows, chunk_weight(chunk, i)));
    }
    return rows;
}

/* The engine orders the rows by their values, so that no sum depends on the table's order. */
static void tally_batch(const Reading *reading, int index, Model *summary, LabelSet set,
                        bool with_outliers)
{
    MemoryContext caller = begin_work();
    Host *host = backend_host(MEMORY_HINT);
    const Space *space = &summary->features.space;
    const Batch *batch = spool_batch(reading->rows, index);
    const Rows rows = recoded_rows(host, reading, batch, summary);
    uint16 *labels = host_alloc(host, rows.count, sizeof(uint16));

    for (int64 i = 0; i < rows.count; i++) {
        const RowState *state = &batch->states[i];
        const bool counts = state->labels[set] > NO_SEGMENT &&
                            state->labels[set] <= summary->tally.k &&
                            (with_outliers || !state->is_outlier);

        labels[i] = counts ? (uint16)state->labels[set] : NO_SEGMENT;
    }

    Points points = points_from_rows(host, &rows, space);
    int64 kept = 0;

    /* Drop the points that do not count, and reuse the array of origins for labels from 0. */
    for (int64 i = 0; i < points.count; i++) {
        const int32 label = labels[points.origins[i]];

        points.rows[kept] = points.rows[i];
        points.origins[kept] = label - 1;
        if (points.weights != NULL)
            points.weights[kept] = points.weights[i];
        kept += label != NO_SEGMENT;
    }
    points.count = kept;
    if (kept > 0) {
        const PointView view = view_of_points(host, &points);

        tally_add(host, &summary->tally, &view,
                  centres_prepare(host, space, summary->tally.k, summary->centres), points.origins);
    }
    host_join_threads(host);
    end_work(caller, NULL);
}

Model summarise(Reading *reading, const Model *model, LabelSet set, bool with_outliers)
{
    Model summary = in_todays_space(reading, model);

    summary.tally =
        tally_create(backend_host(MEMORY_HINT), &summary.features.space, model->tally.k);
    for (int index = 0; index < reading->rows->batch_count; index++)
        tally_batch(reading, index, &summary, set, with_outliers);
    return summary;
}

double mean_square(const Model *model)
{
    const ClusterTotals totals = tally_totals(&model->tally);

    return totals.weight > 0 ? totals.sse / totals.weight : NAN;
}

bool same_predictor(const Model *a, const Model *b)
{
    const size_t width = space_centre_width(&a->features.space);

    return a->tally.k == b->tally.k && feature_spaces_equal(&a->features, &b->features) &&
           memcmp(a->centres, b->centres, a->tally.k * width * sizeof(double)) == 0 &&
           (a->prices == NULL || b->prices == NULL
                ? a->prices == b->prices
                : memcmp(a->prices, b->prices, a->tally.k * sizeof(double)) == 0);
}

static bool nearly_equal(const void *a, const void *b, size_t bytes)
{
    const double *first = a;
    const double *second = b;

    for (size_t i = 0; i < bytes / sizeof(double); i++) {
        if (fabs(first[i] - second[i]) > 1e-11 * fabs(first[i]))
            return false;
    }
    return true;
}

/* Packed moments are rounded, so then the totals alone tell: any change moves a cluster's SSE. */
bool same_summary(const Model *a, const Model *b)
{
    const Space *space = &a->features.space;
    const size_t k = a->tally.k;

    return same_predictor(a, b) &&
           nearly_equal(a->tally.totals, b->tally.totals, k * sizeof(ClusterTotals)) &&
           (a->tally.packed != NULL || b->tally.packed != NULL ||
            nearly_equal(a->tally.moments, b->tally.moments,
                         k * space->numbers * sizeof(Moments))) &&
           nearly_equal(a->tally.level_weights, b->tally.level_weights,
                        k * space_levels(space) * sizeof(double));
}

void copy_labels(Reading *reading, LabelSet from, LabelSet to)
{
    for_each_row (row, reading->rows)
        row.state->labels[to] = row.state->labels[from];
}

int64 count_moves(Reading *reading, LabelSet set)
{
    int64 count = 0;

    for_each_row (row, reading->rows)
        count += row.state->labels[LABEL_RECORDED] != NO_SEGMENT &&
                 row.state->labels[LABEL_RECORDED] != row.state->labels[set];
    return count;
}

int64 *count_sizes(Reading *reading, int *highest)
{
    int64 *sizes = palloc0(MAX_CLUSTERS * sizeof(int64));

    *highest = 0;
    for_each_row (row, reading->rows) {
        const int32 label = row.state->labels[LABEL_STORED];

        if (label > NO_SEGMENT)
            sizes[label - 1]++;
        *highest = Max(*highest, label);
    }
    return sizes;
}

Parameter sizes_parameter(const int64 *sizes, int count)
{
    Datum *elements = palloc(count * sizeof(Datum));

    for (int i = 0; i < count; i++)
        elements[i] = Int64GetDatum(sizes[i]);
    return array_parameter(INT8OID, elements, count);
}
