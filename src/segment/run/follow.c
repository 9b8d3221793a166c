/*
 * A refresh's refit: Lloyd's iterations from the current centroids, with four restraints.
 *
 * - It starts only if a centroid lies clearly off its rows' mean.  On data with no clear clusters,
 *   the iterations would otherwise wander on, and move some rows every night.
 * - Outliers do not pull.
 * - On a night of few changes, the centroids go only as far as moves few rows.
 * - They stay if going would cost a segment its meaning.
 *
 * The constants were tuned on 200,000 uniform rows, and on a year of the CDNOW orders.
 */
#include "segment/run/follow.h"

#include "miscadmin.h"

#include "engine/centroids/centres.h"
#include "pg/backend.h"
#include "segment/run/clock.h"
#include "segment/run/meaning.h"

#include <math.h>

/* How far off its mean a centroid must lie, over the rows' root mean square distance. */
#define OFFSET_TO_START 0.1
#define OFFSET_TO_GO_ON 0.03
#define MOST_ITERATIONS 30

/* Up to this share of the rows moving, coming or going, a night has few changes. */
#define FEW_CHANGES 0.02

/* On such a night, the model may move one row for every so many that the data moves. */
#define DATA_MOVES_PER_MODEL_MOVE 10
#define MOST_SHORTENINGS 2

/* Rounding a step to so many bits hides the order in which batches of rows were summed. */
#define STEP_BITS 32

static size_t cell_count(const Model *model)
{
    return (size_t)model->tally.k * space_centre_width(&model->features.space);
}

static double furthest_shift(const Model *from, const Model *to)
{
    const Space *space = &from->features.space;
    const size_t width = space_centre_width(space);
    double furthest = 0;

    for (int cluster = 0; cluster < from->tally.k; cluster++)
        furthest = fmax(furthest, centre_sqdist(space, from->centres + cluster * width,
                                                to->centres + cluster * width));
    return sqrt(furthest);
}

/* The centres that lie a share of the way to others. */
static Model part_way(const Model *from, const double *to, double share)
{
    const Space *space = &from->features.space;
    const size_t width = space_centre_width(space);
    double *centres = palloc(cell_count(from) * sizeof(double));
    Model model = *from;

    for (size_t i = 0; i < cell_count(from); i++) {
        int exponent;
        const double fraction = frexp(share * (to[i] - from->centres[i]), &exponent);

        centres[i] =
            from->centres[i] + ldexp(rint(ldexp(fraction, STEP_BITS)), exponent - STEP_BITS);
        if (i % width >= (size_t)space->numbers)
            centres[i] = fmin(fmax(centres[i], 0), 1);
    }
    for (int cluster = 0; cluster < from->tally.k; cluster++)
        centre_normalise(space, centres + cluster * width);
    model.centres = centres;
    return model;
}

/* Whether a centre lies far enough off its mean.  If so, and next is given, it gets the means. */
static bool step_to_means(const Model *summary, double least_offset, double *next)
{
    MemoryContext caller = begin_work();
    const size_t bytes = cell_count(summary) * sizeof(double);
    double *means = memcpy(palloc(bytes), summary->centres, bytes);

    tally_move_centres(&summary->features.space, &summary->tally, means);

    const Model moved = part_way(summary, means, 1);
    const bool is_off = furthest_shift(summary, &moved) > least_offset * sqrt(mean_square(summary));

    if (is_off && next != NULL)
        memcpy(next, moved.centres, bytes);
    end_work(caller, NULL);
    return is_off;
}

/*
 * Moves the centres of a model in today's space, but leaves its tally.  Returns the iterations, and
 * leaves the model's labels in LABEL_TRIAL.
 */
static int iterate(Reading *reading, Model *model, int most)
{
    double *centres = palloc(cell_count(model) * sizeof(double));
    int iterations = 0;

    find_outliers(reading, model);
    for (LabelSet set = LABEL_WANTED; iterations < most; set = LABEL_TRIAL) {
        MemoryContext caller = begin_work();
        const Model summary = summarise(reading, model, set, false);
        const bool has_moved =
            step_to_means(&summary, iterations == 0 ? OFFSET_TO_START : OFFSET_TO_GO_ON, centres);

        end_work(caller, NULL);
        if (!has_moved)
            break;
        model->centres = centres;
        iterations++;
        label_rows_by(reading, model, LABEL_TRIAL);
        restore_limits(reading, model, LABEL_TRIAL);
    }
    return iterations;
}

static bool has_few_changes(Reading *reading)
{
    int64 changes = reading->deleted->count;

    for_each_row (row, reading->rows)
        changes += row.state->labels[LABEL_EARLIER] != row.state->labels[LABEL_RECORDED];
    return (double)changes <= FEW_CHANGES * (double)reading->rows->count;
}

/* The moves that the data leaves room for, as a share of those that LABEL_TRIAL would add. */
static double share_allowed(Reading *reading)
{
    int64 by_data = 0;
    int64 by_model = 0;

    for_each_row (row, reading->rows) {
        const int32 *labels = row.state->labels;

        if (labels[LABEL_RECORDED] != NO_SEGMENT && labels[LABEL_TRIAL] != labels[LABEL_RECORDED])
            *(labels[LABEL_EARLIER] == labels[LABEL_RECORDED] ? &by_model : &by_data) += 1;
    }
    return by_model == 0 ? 1
                         : floor((double)by_data / DATA_MOVES_PER_MODEL_MOVE) / (double)by_model;
}

/* Returns false if no step is short enough. */
static bool shorten_step(Reading *reading, const Model *start, Model *model)
{
    for (int tries = 0;; tries++) {
        const double share = share_allowed(reading);

        if (share >= 1)
            return true;
        if (share == 0 || tries == MOST_SHORTENINGS)
            return false;
        *model = part_way(start, model->centres, share / 2);
        label_rows_by(reading, model, LABEL_TRIAL);
        restore_limits(reading, model, LABEL_TRIAL);
    }
}

/* A segment that has taken another's place may well have the same few traits. */
static void find_swaps(const Model *named, const Model *model, char **objections)
{
    const Space *space = &model->features.space;
    const size_t width = space_centre_width(space);

    for (int segment = 0; segment < model->tally.k; segment++) {
        const double *centre = model->centres + segment * width;
        const double own = centre_sqdist(space, centre, named->centres + segment * width);

        CHECK_FOR_INTERRUPTS();
        for (int other = 0; other < model->tally.k && objections[segment] == NULL; other++) {
            if (centre_sqdist(space, centre, named->centres + other * width) < own)
                objections[segment] = psprintf("lies where segment %d did", other + 1);
        }
    }
}

void follow_data(Reading *reading, const Model *named, Following *following)
{
    const Model start = following->summary;
    Model model = start;

    /* Most nights end here, at no cost. */
    if (!step_to_means(&start, OFFSET_TO_START, NULL))
        return;

    const bool is_quiet = has_few_changes(reading);
    const int iterations = iterate(reading, &model, is_quiet ? 1 : MOST_ITERATIONS);

    if (iterations == 0 || (is_quiet && !shorten_step(reading, &start, &model)))
        return;
    model = summarise(reading, &model, LABEL_TRIAL, true);
    model.iterations = iterations;
    model.converged = !is_quiet && iterations < MOST_ITERATIONS;

    const Model named_today = in_todays_space(reading, named);
    const Model as_fitted = model_at_its_own_time(named, reading->segmentation->record.clocks);
    char **objections = find_lost_meanings(&as_fitted, &model, NULL);

    find_swaps(&named_today, &model, objections);
    for (int segment = 0; segment < model.tally.k; segment++) {
        if (objections[segment] != NULL) {
            following->objections = objections;
            return;
        }
    }
    *following = (Following){model, model, furthest_shift(&start, &model), NULL};
    copy_labels(reading, LABEL_TRIAL, LABEL_WANTED);
}
