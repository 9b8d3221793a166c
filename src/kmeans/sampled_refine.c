/*
 * Lloyd's iterations over every row of a source, each of which is one scan.  The loop is not that
 * of engine/kmeans/lloyd.c, because the models of a sweep share each scan, but the rules for
 * stopping, filling empty clusters and numbering are the same.
 *
 * A model ends with the centres of its last pass and that pass's tally, so its sizes, SSE and means
 * are exactly those of the labels that it gives.
 */
#include "kmeans/sampled.h"

#include "engine/kmeans/coded_search.h"
#include "engine/kmeans/numbering.h"
#include "engine/runtime/random.h"
#include "explain/profile.h"
#include "pg/backend.h"

#include <math.h>

/* A repair is an extra pass after filling or renumbering.  Exact ties could need them for ever. */
#define MOST_REPAIRS 20

/* From so large a model, passing tallies between processes costs more than parallel query saves. */
#define CELLS_KEPT_HERE 200000

/* Centres from a thin sample are well off their means.  The fast effort stops below this gain. */
#define FAST_GAIN 0.01

/*
 * Among many clusters of long vectors some centre moves for dozens of passes, which gain a few
 * parts in 10,000 each.  So the gain alone ends them, below this share of the tolerance.
 */
#define CODED_GAIN_SHARE 0.1

/*
 * A search ends a few tenths of a percent high for a third of the seeds on some tables.  Beside the
 * scans, fitting the sample again is cheap: once for each so many rows that a sampled one stands
 * for.
 */
#define ROWS_PER_REFITTED 16
#define MOST_SAMPLE_FITS 5

typedef struct Refining {
    Model *model;
    double *centres;
    int most_iterations;
    int repairs;
    double last_sse;
    bool is_done;
    bool is_recounting; /* the pass repeats the last under new numbers, and says nothing new */
} Refining;

static double sse_of(const Model *model)
{
    return tally_totals(&model->tally).sse;
}

/*
 * Write a model's centres, with those of empty clusters and any more up to k put on far rows of the
 * sample.  Returns false, and writes nothing, if every sampled row lies on a centre.
 */
static bool place_on_far_rows(const Sampled *sampled, const Model *model, int k, double *centres)
{
    Host *host = sampled->host;
    PointView view = view_of_points(host, &sampled->sample->points);
    Lloyd lloyd = codes_apply(view.space) && coded_search_applies(view.space, view.count, k)
                      ? lloyd_create_screened(host, &view, k)
                      : lloyd_create(host, &view, k);

    lloyd_set_centres(&lloyd, model->tally.k, model->centres);
    lloyd_assign(host, &lloyd);

    const bool is_placed = lloyd_fill_empty(host, &lloyd, &model->tally, k) && lloyd.k == k;

    host_join_threads(host);
    if (is_placed)
        memcpy(centres, lloyd.centres, k * lloyd.width * sizeof(double));
    lloyd_free(host, &lloyd);
    view_free(host, &view);
    return is_placed;
}

/* Returns whether any number changed.  The last tally follows the centres. */
static bool renumber(const Sampled *sampled, Refining *refining)
{
    Model *model = refining->model;
    const Space *space = &model->features.space;
    const size_t bytes = space_centre_width(space) * sizeof(double);
    int32 *numbers = palloc(model->tally.k * sizeof(int32));

    if (!number_clusters(sampled->host, space, &model->tally,
                         fit_numbering(sampled->options, &model->features), numbers))
        return false;
    permute(refining->centres,
            memcpy(palloc(model->tally.k * bytes), refining->centres, model->tally.k * bytes),
            bytes, numbers, model->tally.k);
    if (refining->is_done)
        renumber_tally(sampled->host, space, &model->tally, numbers);

    return true;
}

/*
 * The tolerance is a share of the rows' spread, which one outlier can make huge.  So the next
 * iteration must also gain little beside the SSE.
 */
static bool is_close_enough(const Sampled *sampled, const Refining *refining, const Model *next)
{
    const KmeansOptions *options = sampled->options;
    const Model *model = refining->model;
    const Space *space = &model->features.space;
    const Profile profile = model_profile(model);
    double share = options->tolerance * options->tolerance;
    double sse = sse_of(model);
    double variance = profile_total_squares(&profile) / profile.overall.totals->weight;

    if (sse >= refining->last_sse || model_has_settled(next))
        return true;

    const double gain = sse - tally_squares_about(space, &model->tally, next->centres);

    if (options->effort == EFFORT_FAST && !has_given_start(sampled->options))
        return gain <= FAST_GAIN * sse;
    if (coded_search_applies(space, (int64)profile.overall.totals->rows, model->tally.k))
        return gain <= CODED_GAIN_SHARE * options->tolerance * sse;
    if (gain > share * sse)
        return false;
    for (int cluster = 0; cluster < model->tally.k; cluster++) {
        size_t first = (size_t)cluster * space_centre_width(space);

        if (centre_sqdist(space, model->centres + first, next->centres + first) > share * variance)
            return false;
    }
    return true;
}

/* Decide what follows a pass, whose tally the model now has. */
static void advance(const Sampled *sampled, Refining *refining, bool may_tie)
{
    Model *model = refining->model;
    bool may_repair = refining->repairs < MOST_REPAIRS;
    Model next = model_after_step(model, &model->tally);
    const bool is_recounting = refining->is_recounting;
    bool has_empty = false;

    refining->is_recounting = false;
    for (int cluster = 0; cluster < model->tally.k; cluster++)
        has_empty |= model->tally.totals[cluster].rows == 0;
    if (may_repair && has_empty &&
        place_on_far_rows(sampled, model, model->tally.k, refining->centres)) {
        refining->repairs++;
        refining->last_sse = INFINITY;
        return;
    }
    if (!sampled->is_whole && !is_recounting)
        model->converged = is_close_enough(sampled, refining, &next);
    refining->is_done = model->converged || model->iterations >= refining->most_iterations;
    refining->last_sse = sse_of(model);
    if (!refining->is_done) {
        memcpy(refining->centres, next.centres,
               sizeof(double) * model->tally.k * space_centre_width(&model->features.space));
        model->iterations++;
    }

    /* New numbers can change which cluster wins a tie, so they need a pass of their own. */
    if (may_repair && renumber(sampled, refining) && refining->is_done && may_tie) {
        refining->repairs++;
        refining->is_done = false;
        refining->is_recounting = true;
    }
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

    const bool runs_here =
        sampled->query.is_local &&
        (int64)models[left - 1].tally.k * space_centre_width(&models->features.space) >=
            CELLS_KEPT_HERE;
    KmeansPass **passes = kmeans_pass_run(&sampled->query, sampled->host, models, left,
                                          (PassRequest){.kind = PASS_STEP, .runs_here = runs_here});

    for (int i = 0; i < left; i++) {
        if (!runs_here)
            memcpy(active[i]->model->tally.totals, passes[i]->tally.totals,
                   tally_bytes(&models[i].features.space, models[i].tally.k));
        model_check_range(active[i]->model);
        advance(sampled, active[i], passes[i]->may_tie);
    }
    return true;
}

/* A sweep's SSE must not rise.  Where it does, restart from the model before and a far row. */
static void restart_where_sse_rises(const Sampled *sampled, Refining *all, int count)
{
    for (int i = 1; i < count && all[i - 1].is_done; i++) {
        const Model *before = all[i - 1].model;

        if (all[i].is_done && sse_of(all[i].model) > sse_of(before) &&
            all[i].model->tally.k == before->tally.k + 1 && all[i].repairs++ < MOST_REPAIRS &&
            place_on_far_rows(sampled, before, before->tally.k + 1, all[i].centres)) {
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
        restart_where_sse_rises(sampled, all, count);
        end_work(caller, NULL);
        host->memory_used = memory_before; /* the passes went with the context */
    }
}

/* The best of some fits of the sample.  It has no tally, for the passes make their own. */
static Model fit_sample(const Sampled *sampled, int k)
{
    const Prepared *sample = sampled->sample;
    const int64 affordable =
        sampled->query.checksum.rows / (ROWS_PER_REFITTED * sample->points.count);
    const bool searches =
        sampled->options->start == START_PLUS_PLUS && sampled->options->effort != EFFORT_FAST;
    const int fits =
        searches && !sampled->is_whole ? (int)Min(1 + affordable, MOST_SAMPLE_FITS) : 1;
    KmeansOptions options = *sampled->options;
    Model best = {0};
    double least = INFINITY;

    for (int i = 0; i < fits; i++) {
        KmeansFit fit = fit_prepared(&options, sampled->host, sample, k);
        const double sse = tally_totals(&fit.tally).sse;

        if (i == 0 || sse < least) {
            const size_t bytes =
                sizeof(double) * fit.k * space_centre_width(&sample->features.space);

            least = sse;
            best = model_of_fit(&sample->features, &fit);
            best.centres = memcpy(palloc(bytes), fit.centres, bytes);
            best.tally = (Tally){.k = fit.k};
        }
        kmeans_fit_free(sampled->host, &fit);
        options.common.seed = scramble(options.common.seed + 1);
    }
    return best;
}

Model sampled_fit(Sampled *sampled, int k)
{
    const Prepared *sample = sampled->sample;
    Model model = {.features = sample->features, .tally.k = k};

    if (has_given_start(sampled->options) && !sampled->is_whole)
        model.centres = fit_settings(sampled->options, sampled->host, sample, k).start;
    else
        model = fit_sample(sampled, k);
    sampled_refine(sampled, &model, 1);
    return model;
}
