/*
 * One pass over some rows, in constant memory.  Passes over separate rows merge, so a pass can be a
 * parallel aggregate or run on a shard.
 */
#ifndef PASSES_PASS_H
#define PASSES_PASS_H

#include "engine/centroids/centres.h"
#include "engine/sampling/majority.h"
#include "engine/sampling/reservoir.h"
#include "features/layout.h"
#include "kmeans/model.h"

#define MAX_VOTE_BUCKETS 16384
#define MAX_SAMPLE_BYTES (128 << 20)

typedef enum PassKind {
    PASS_STEP,   /* tally the rows by their nearest centre */
    PASS_SURVEY, /* learn the levels, measure the numbers, vote, and sample by weight */
    PASS_SAMPLE  /* sample by weight and distance, and count the pinned rows */
} PassKind;

typedef struct PassRequest {
    PassKind kind;
    bool has_weight; /* it is the last of the columns */
    uint64 seed;
    int capacity; /* of the sample */
    double threshold;
    double typical_square; /* a row's usual squared distance to its centre */
    int buckets;
    const uint64 *pinned; /* for PASS_SAMPLE: per bucket, the hash to count, or 0 */
} PassRequest;

/* Enough to tell whether two passes saw the same rows.  Sums may differ by rounding. */
typedef struct Digest {
    int64 rows;
    uint64 levels;
    double *sums; /* per number the weighted sum, then that of the sizes */
} Digest;

typedef struct Pass {
    Host *host;
    MemoryContext context;
    Model model;
    PassRequest request;
    Layout layout; /* for the caller to set before adding a row */
    Vocabulary vocabulary;

    /* What it has found, once flushed. */
    Digest digest;
    Tally tally;
    ColumnStats *column_stats;
    bool whole_weights;
    Vote *votes;
    Reservoir sample;
    Reservoir pinned;

    /* Private: rows wait here, so that the kernels see many at once. */
    Points batch;
    double *batch_values;
    int batch_capacity;
    bool is_stretched;
} Pass;

/* It lies in the current memory context.  What the arguments point to must outlive it. */
Pass *pass_create(Host *host, const Model *model, const PassRequest *request);

/* It leaves garbage in the current memory context. */
void pass_add(Pass *pass, const Datum *values, const bool *nulls, double weight);

/* Work off the rows that wait. */
void pass_flush(Pass *pass);

bool digests_match(const Digest *a, const Digest *b, int numbers);

/* The model after the Lloyd iteration that this tally of its rows calls for. */
Model model_after_step(const Model *model, const Tally *tally);

/* Whether the centres are the means of the tally's clusters, but for rounding. */
bool model_has_settled(const Model *model);

/* The messages are the same on every platform.  What is read is checked as untrusted. */
void pass_request_write(const PassRequest *request, StringInfo out);
PassRequest pass_request_read(StringInfo in, const Space *space);

/* Write what a flushed pass has found; and add that to a pass of the same model and request. */
void pass_write(const Pass *pass, StringInfo out);
void pass_absorb(Pass *pass, StringInfo in);

#endif
