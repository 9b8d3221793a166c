/*
 * Lloyd passes over every row.  A model ends with the centres of its last pass and that pass's
 * tally, so its sizes, SSE and means are exactly those of the labels that it gives.
 */
#include "kmeans/sampled.h"

#include "miscadmin.h"

#include "engine/kmeans/numbering.h"
#include "explain/profile.h"
#include "pg/backend.h"

#include <math.h>

/* Repairs could take turns with each other for ever, among exact ties. */
#define MOST_REPAIRS 20

typedef struct Refining {
    Model *model;
    double *centres;
    int most_iterations;
    int repairs;
    double last_sse;
    bool is_done;
} Refining;

static double sse_of(const Model *model)
{
    return tally_totals(&model->tally).sse;
}

/* Put a centre on the sampled row that is furthest from the first k centres. */
static void place_on_furthest_row(const Sampled *sampled, const double *centres, int k,
                                  double *centre)
{
    const Points *points = &sampled->sample->points;
    const Space *space = points->space;
    Centres *prepared = centres_prepare(sampled->host, space, k, centres);
    double *position = palloc(space_columns(space) * sizeof(double));
    int64 furthest = 0;
    double most = -1;
    int32 nearest = 0;

    for (int64 i = 0; i < points->count; i++) {
        double squared;

        CHECK_FOR_INTERRUPTS();
        space_place(space, &points->rows[i], 1, position);

        int cluster = centres_nearest(prepared, position, &squared);

        if (squared > most) {
            most = squared;
            nearest = cluster;
            furthest = i;
        }
    }
    centres_free(sampled->host, prepared);
    memmove(centre, centres + (size_t)nearest * space_centre_width(space),
            space_centre_width(space) * sizeof(double));
    space_place(space, &points->rows[furthest], 1, position);
    centre_move_onto(space, centre, position);
}

static bool fill_empty_clusters(const Sampled *sampled, Refining *refining)
{
    const Tally *tally = &refining->model->tally;
    const size_t width = space_centre_width(&refining->model->features.space);
    bool any = false;

    for (int cluster = 0; cluster < tally->k; cluster++) {
        if (tally->totals[cluster].rows == 0) {
            place_on_furthest_row(sampled, refining->centres, tally->k,
                                  refining->centres + cluster * width);
            any = true;
        }
    }
    return any;
}

static bool renumber(const Sampled *sampled, Refining *refining)
{
    const Model *model = refining->model;
    const Space *space = &model->features.space;
    const size_t bytes = space_centre_width(space) * sizeof(double);
    int32 *numbers = palloc(model->tally.k * sizeof(int32));

    if (!number_clusters(sampled->host, space, &model->tally,
                         fit_numbering(sampled->options, &model->features), numbers))
        return false;

    const char *old =
        memcpy(palloc(model->tally.k * bytes), refining->centres, model->tally.k * bytes);

    for (int cluster = 0; cluster < model->tally.k; cluster++)
        memcpy((char *)refining->centres + numbers[cluster] * bytes, old + cluster * bytes, bytes);
    return true;
}

/* One outlier can make the spread huge, so the gain must be as small beside the SSE. */
static bool is_close_enough(const Sampled *sampled, const Refining *refining, const Model *next)
{
    const KmeansOptions *options = sampled->options;
    const Model *model = refining->model;
    const Space *space = &model->features.space;
    const Profile profile = model_profile(model);
    double share = options->tolerance * options->tolerance;
    double sse = sse_of(model);
    double spread = profile_total_squares(&profile) / profile.overall.totals->weight;

    if (sse >= refining->last_sse || model_has_settled(next) ||
        (options->effort == EFFORT_FAST && !has_given_start(sampled->options)))
        return true;
    if (sse - tally_squares_about(space, &model->tally, next->centres) > share * sse)
        return false;
    for (int cluster = 0; cluster < model->tally.k; cluster++) {
        size_t first = (size_t)cluster * space_centre_width(space);

        if (centre_sqdist(space, model->centres + first, next->centres + first) > share * spread)
            return false;
    }
    return true;
}

/* Decide what follows a pass, whose tally the model now has. */
static void advance(const Sampled *sampled, Refining *refining)
{
    Model *model = refining->model;
    bool may_repair = refining->repairs < MOST_REPAIRS;
    Model next = model_after_step(model, &model->tally);

    if (may_repair && fill_empty_clusters(sampled, refining)) {
        refining->repairs++;
        refining->last_sse = INFINITY;
        return;
    }
    if (!sampled->is_whole)
        model->converged = is_close_enough(sampled, refining, &next);
    refining->is_done = model->converged || model->iterations >= refining->most_iterations;
    refining->last_sse = sse_of(model);
    if (!refining->is_done) {
        memcpy(refining->centres, next.centres,
               sizeof(double) * model->tally.k * space_centre_width(&model->features.space));
        model->iterations++;
    }

    /* New numbers can change which cluster wins a tie, so they need a pass of their own. */
    if (may_repair && renumber(sampled, refining) && refining->is_done) {
        refining->repairs++;
        refining->is_done = false;
    }
}

static void copy_tally(const Space *space, Tally *to, const Tally *from)
{
    memcpy(to->totals, from->totals, from->k * sizeof(ClusterTotals));
    memcpy(to->moments, from->moments, sizeof(Moments) * from->k * space->numbers);
    memcpy(to->level_weights, from->level_weights, sizeof(double) * from->k * space_levels(space));
}

/* One scan for all the models that are not done.  Returns false if there is none. */
static bool run_pass(Sampled *sampled, Refining *all, int count)
{
    Model *models = palloc(count * sizeof(Model));
    Refining **active = palloc(count * sizeof(Refining *));
    int left = 0;

    for (int i = 0; i < count; i++) {
        if (!all[i].is_done) {
            models[left] = *all[i].model;
            active[left++] = &all[i];
        }
    }
    if (left == 0)
        return false;
    sampled->host->stage = "iterating over the source";

    Pass **passes = pass_query_run(&sampled->query, sampled->host, models, left,
                                   (PassRequest){.kind = PASS_STEP});

    for (int i = 0; i < left; i++) {
        copy_tally(&models[i].features.space, &active[i]->model->tally, &passes[i]->tally);
        model_check_range(active[i]->model);
        advance(sampled, active[i]);
    }
    return true;
}

/* The model before, with one centre more, cannot be worse than it. */
static void restart_first_rise(const Sampled *sampled, Refining *all, int count)
{
    for (int i = 1; i < count && all[i - 1].is_done; i++) {
        const Model *before = all[i - 1].model;
        size_t doubles = (size_t)before->tally.k * space_centre_width(&before->features.space);

        if (all[i].is_done && sse_of(all[i].model) > sse_of(before) &&
            all[i].model->tally.k == before->tally.k + 1 && all[i].repairs++ < MOST_REPAIRS) {
            memcpy(all[i].centres, before->centres, doubles * sizeof(double));
            place_on_furthest_row(sampled, before->centres, before->tally.k,
                                  all[i].centres + doubles);
            all[i].last_sse = INFINITY;
            all[i].is_done = false;
        }
    }
}

void sampled_refine(Sampled *sampled, Model *models, int count)
{
    Host *host = sampled->host;
    Refining *all = palloc(count * sizeof(Refining));

    for (int i = 0; i < count; i++) {
        const Space *space = &models[i].features.space;
        size_t bytes = sizeof(double) * models[i].tally.k * space_centre_width(space);

        /* A fit of every distinct row lacks only the true sizes. */
        if (!sampled->is_whole)
            models[i].iterations = 0;
        all[i] =
            (Refining){.model = &models[i],
                       .centres = memcpy(palloc(bytes), models[i].centres, bytes),
                       .most_iterations = sampled->is_whole ? 0 : sampled->options->max_iterations,
                       .last_sse = INFINITY};
        models[i].centres = all[i].centres;
        models[i].tally = tally_create(host, space, models[i].tally.k);
    }

    const size_t memory_before = host->memory_used;

    for (bool more = true; more;) {
        MemoryContext caller = begin_work();

        more = run_pass(sampled, all, count);
        restart_first_rise(sampled, all, count);
        end_work(caller, NULL);
        host->memory_used = memory_before;
    }
}

Model sampled_fit(Sampled *sampled, int k)
{
    const Prepared *sample = sampled->sample;
    Model model = {.features = sample->features, .tally.k = k};

    if (has_given_start(sampled->options) && !sampled->is_whole)
        model.centres = fit_settings(sampled->options, sampled->host, sample, k).start;
    else {
        KmeansFit fit = fit_prepared(sampled->options, sampled->host, sample, k);

        model = model_of_fit(&sample->features, &fit);
    }
    sampled_refine(sampled, &model, 1);
    return model;
}
