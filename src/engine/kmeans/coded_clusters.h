/*
 * A clustering of coded rows, and the steps that improve it.  Each row remembers a few nearby
 * centres, and most steps look at those alone.  All of it is approximate, but none of it depends on
 * the vector width or the threads.
 */
#ifndef ENGINE_KMEANS_CODED_CLUSTERS_H
#define ENGINE_KMEANS_CODED_CLUSTERS_H

#include "engine/centroids/codes.h"

#define NEARBY 8

/* In place of a cluster.  There are at most this many, so none has the number. */
#define NO_CLUSTER UINT16_MAX

typedef struct CodedRow {
    Code code;
    float cost;   /* its squared distance to its centre, when last moved */
    float regret; /* what going to the runner-up would add to that */
    uint16_t label;
    uint16_t runner_up;
    uint16_t nearby[NEARBY]; /* the label is among them */
    uint8_t nearby_count;
    uint8_t would_leave; /* a bit for each Trial at splitting its cluster */
} CodedRow;

typedef struct CodedCluster {
    int32_t first; /* its rows in the order */
    int32_t count;
    double mass;   /* its weight; under cosine, the length of its rows' weighted sum */
    uint16_t twin; /* the cluster just split from it, or NO_CLUSTER */
    bool is_stale; /* its rows have changed since its mean was taken */
} CodedCluster;

typedef struct CodedScratch {
    float *values;     /* [2][stride] */
    int32_t *products; /* [CODED_BATCH][score_stride] */
    float *scores;
    uint16_t *listed;
    CodedCentres halves; /* of a cluster that is being split */
} CodedScratch;

typedef struct CodedClusters {
    const PointView *view;
    Frame frame;
    int64_t active; /* the first so many rows take part.  In their order, that is a fair sample */
    int8_t *codes;  /* [rows][stride] */
    CodedRow *rows;
    int32_t *order;   /* the active rows, by label */
    uint16_t *labels; /* those that the order was made from */

    int capacity;
    CodedCentres centres; /* it holds k */
    CodedCluster *clusters;
    bool has_twins;
    CodedScratch *workers;
} CodedClusters;

/* Code the view's rows, and put the first so many in one cluster. */
CodedClusters coded_create(Host *host, const PointView *view, int capacity, int64_t active);
void coded_free(Host *host, CodedClusters *coded);
double coded_memory(const Host *host, const Space *space, int64_t count, int capacity);

static inline const int8_t *coded_bytes(const CodedClusters *coded, int64_t row)
{
    return coded->codes + row * coded->frame.stride;
}

/* Write the centre of some rows, in the frame, and return their mass.  Safe in a task. */
double coded_mean(const CodedClusters *coded, const int32_t *rows, int count, float *mean);

/* After labels have changed: take k clusters, sort the rows and move the centres. */
void coded_update(Host *host, CodedClusters *coded, int k);

/* Move each row to the best of its nearby clusters, and update.  Returns how many rows moved. */
int64_t coded_iterate(Host *host, CodedClusters *coded);

/* The same among all clusters, for the first so many rows.  It renews what is nearby. */
int64_t coded_survey(Host *host, CodedClusters *coded, int64_t active);

/* Ways to split a cluster: through its bulk, or by peeling off some far rows. */
typedef enum Trial { TRIAL_HALVE, TRIAL_PEEL } Trial;

/* Split up to so many clusters, those that gain most by a trial up to the last.  Returns how many.
 */
int coded_split(Host *host, CodedClusters *coded, int wanted, Trial last, uint64_t seed);

/* After an iteration, remove the empty clusters, and the least useful until at most k are left. */
void coded_prune(Host *host, CodedClusters *coded, int k);

/* The bytes that each of those two takes for a while. */
double coded_breath_memory(int capacity);

#endif
