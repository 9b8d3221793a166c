/*
 * One pass over some rows, in constant memory.  Passes over separate rows merge, so a pass can be a
 * parallel aggregate or run on a shard.
 *
 * This file reads the rows into batches, and checks that each pass saw the same rows.  What a pass
 * finds in them is up to its PassKind; kmeans/pass_kinds.c has three.
 */
#ifndef PASSES_PASS_H
#define PASSES_PASS_H

#include "engine/data/points.h"
#include "features/layout.h"

struct Pass;

/* To keep its findings, a kind of pass makes Pass the first member of a struct of its own. */
typedef struct PassKind {
    bool learns_levels; /* or else a level that the features lack is a missing value */
    bool sends_rows;    /* whose level codes the receiver must translate */

    /* Take a batch of rows.  is_steady promises that batches of this size will follow. */
    void (*add)(struct Pass *pass, const Points *batch, bool is_steady);

    /* Write the findings; and add findings, which are untrusted, to those of a like pass. */
    void (*write)(const struct Pass *pass, StringInfo out);
    void (*absorb)(struct Pass *pass, StringInfo in);
} PassKind;

/* Enough to tell whether two passes saw the same rows.  Sums may differ by rounding. */
typedef struct Checksum {
    int64 rows;
    uint64 levels;
    double *sums; /* per number the weighted sum, then that of the absolute values */
} Checksum;

typedef struct Pass {
    const PassKind *kind;
    Host *host;
    MemoryContext context;
    const FeatureSpace *features;
    Layout layout; /* for the caller to set before adding a row */
    Vocabulary vocabulary;
    Checksum checksum;
    int most_batch_rows; /* which the kind may raise */

    /* Private. */
    Points batch;
    double *batch_values;
    int batch_capacity;
    bool is_stretched;
    struct LevelCodes *level_codes; /* of the message being absorbed */
} Pass;

/* It lies in the current memory context.  The features must outlive it. */
Pass pass_create(const PassKind *kind, Host *host, const FeatureSpace *features);

/* Add a row.  It leaves garbage in the current memory context. */
void pass_add(Pass *pass, const Datum *values, const bool *nulls, double weight);

/* Hand the rows that wait to the kind.  Findings are complete only after this. */
void pass_flush(Pass *pass);

/* The same after the last row, to free the batch. */
void pass_end(Pass *pass);

/* The most bytes that a batch takes, beyond a few rows. */
double pass_batch_memory(const Host *host);

/* A hash of a row of a batch and its weight, which is the same in every pass and on every shard. */
uint64 pass_hash_row(const Pass *pass, const double *row, double weight);

bool checksums_match(const Checksum *a, const Checksum *b, int numbers);

#endif
