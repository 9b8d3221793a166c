/* The passes that k-means makes over a source. */
#ifndef KMEANS_PASS_KINDS_H
#define KMEANS_PASS_KINDS_H

#include "engine/centroids/labeller.h"
#include "engine/sampling/majority.h"
#include "kmeans/model.h"
#include "passes/pass_message.h"
#include "passes/pass_query.h"

#define MAX_VOTE_BUCKETS 16384
#define MAX_SAMPLE_BYTES (128 << 20)

typedef enum KmeansPassKind {
    PASS_STEP,   /* tally the rows by their nearest centre */
    PASS_SURVEY, /* learn the levels, measure the numbers, find frequent rows, sample by weight */
    PASS_SAMPLE  /* sample by weight and distance, and count the frequent rows' copies */
} KmeansPassKind;

typedef struct PassRequest {
    KmeansPassKind kind;
    bool has_weight; /* it is the last of the columns */
    bool runs_here;  /* see pass_query_run_here.  A step then fills the model's own tally */
    bool is_float32; /* if it runs here: the rows of its sample are */

    /* The rest is not for a step. */
    uint64 seed;
    int capacity; /* of the sample */
    double threshold;
    int buckets;           /* of majority.h */
    double typical_cost;   /* for PASS_SAMPLE: a row's usual squared distance to its centre */
    const uint64 *leaders; /* for PASS_SAMPLE: per bucket, the hash of the row to count, or 0 */
} PassRequest;

typedef struct KmeansPass {
    Pass base;
    Model model;
    PassRequest request;
    Labeller labeller;

    /* What it has found, by its kind. */
    Tally tally;
    bool may_tie; /* a row of a step may be as near to a second centre */
    ColumnStats *column_stats;
    bool whole_weights;
    Vote *votes;
    Reservoir sample;
    double lowest_sent_threshold; /* of the surveys that it has absorbed */
    Reservoir leaders;
    double *narrowed; /* scratch for a float32 row */
} KmeansPass;

/* It lies in the current memory context.  What the arguments point to must outlive it. */
KmeansPass *kmeans_pass_create(Host *host, const Model *model, const PassRequest *request);

/* One scan that makes a pass for each of the models, which differ in their centres alone. */
KmeansPass **kmeans_pass_run(PassQuery *query, Host *host, const Model *models, int count,
                             PassRequest request);

void pass_request_write(const PassRequest *request, StringInfo out);
PassRequest pass_request_read(StringInfo in, const Space *space);

/* The model after the Lloyd iteration that this tally of its rows calls for. */
Model model_after_step(const Model *model, const Tally *tally);

/* Whether the centres are the means of the tally's clusters, but for rounding. */
bool model_has_settled(const Model *model);

#endif
