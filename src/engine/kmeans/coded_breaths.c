/*
 * Changing the number of coded clusters: splitting those that gain most from it, and removing those
 * that are missed least.  Each takes a few steps for every value, whatever k is.
 */
#include "engine/kmeans/coded_clusters.h"

#include "engine/runtime/random.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* A trial split is so many rounds of 2-means on so many rows, and then one on all of a cluster. */
#define TRIAL_ROUNDS 2
#define TRIAL_ROWS 96

typedef struct Ranked {
    double key;
    uint16_t cluster;
    uint16_t heir; /* for a removal: the cluster that would take the most rows */
} Ranked;

double coded_breath_memory(int capacity)
{
    return (double)capacity * (sizeof(Ranked) + 2 * sizeof(uint16_t) + sizeof(bool));
}

static int compare_ranked(const void *left, const void *right)
{
    const Ranked *a = left;
    const Ranked *b = right;

    return a->key != b->key ? (a->key < b->key ? -1 : 1) : a->cluster - b->cluster;
}

/* Draw a row with a chance in proportion to its weighted cost, as k-means++ does. */
static int32_t draw_costly(const CodedClusters *coded, const int32_t *rows, int count,
                           Random *random)
{
    double left = 0;

    for (int i = 0; i < count; i++)
        left += view_weight(coded->view, rows[i]) * coded->rows[rows[i]].cost;
    left *= random_unit(random);
    for (int i = 0; i < count - 1; i++) {
        left -= view_weight(coded->view, rows[i]) * coded->rows[rows[i]].cost;
        if (left < 0)
            return rows[i];
    }
    return rows[count - 1];
}

/*
 * One round of 2-means, which puts the rows of the first half first.  Returns what parting the
 * halves takes off the SSE.
 */
static double halve(const CodedClusters *coded, const CodedScratch *scratch, int32_t *rows,
                    int count)
{
    const size_t stride = coded->frame.stride;
    const CodedCentres *halves = &scratch->halves;
    int staying = 0;

    for (int first = 0; first < count; first += CODED_BATCH) {
        const int size = (int)smaller(count - first, CODED_BATCH);
        const int8_t *batch[CODED_BATCH] = {0};

        for (int i = 0; i < size; i++)
            batch[i] = coded_bytes(coded, rows[first + i]);
        SIMD_PICK(code_kernels)->multiply(batch, size, halves, NULL, 2, scratch->products);
        for (int i = 0; i < size; i++) {
            const int32_t index = rows[first + i];
            const int32_t *products = scratch->products + i * score_stride(2);
            CodedRow *row = &coded->rows[index];

            row->would_leave = coded_sqdist(halves, 1, row->code, products[1]) <
                               coded_sqdist(halves, 0, row->code, products[0]);
            if (!row->would_leave) {
                rows[first + i] = rows[staying];
                rows[staying++] = index;
            }
        }
    }
    if (staying == 0 || staying == count)
        return 0;

    float *means[2] = {scratch->values, scratch->values + stride};
    const double stays = coded_mean(coded, rows, staying, means[0]);
    const double leaves = coded_mean(coded, rows + staying, count - staying, means[1]);
    float squares[16] = {0};
    double apart = 0;

    coded_centres_set(halves, 0, means[0]);
    coded_centres_set(halves, 1, means[1]);
    for (size_t j = 0; j < stride; j += 16) {
        for (size_t lane = 0; lane < 16; lane++)
            squares[lane] += (means[0][j + lane] - means[1][j + lane]) *
                             (means[0][j + lane] - means[1][j + lane]);
    }
    for (int lane = 0; lane < 16; lane++)
        apart += squares[lane];
    return apart * stays * (leaves / (stays + leaves));
}

typedef struct SplitJob {
    const CodedClusters *coded;
    uint64_t seed;
    Ranked *ranked;
} SplitJob;

static void try_split(void *argument, int64_t c, int worker)
{
    const SplitJob *job = argument;
    const CodedClusters *coded = job->coded;
    const CodedScratch *scratch = &coded->workers[worker];
    const int count = coded->clusters[c].count;
    int32_t *rows = coded->order + coded->clusters[c].first;
    Random random = {scramble(job->seed + c)};

    job->ranked[c] = (Ranked){.cluster = (uint16_t)c};
    if (count < 2)
        return;

    const int32_t far = draw_costly(coded, rows, count, &random);
    const int64_t drawn = random_below(&random, count);
    const int32_t starts[2] = {rows[rows[drawn] != far ? drawn : (drawn + 1) % count], far};

    for (int half = 0; half < 2; half++) {
        coded_mean(coded, &starts[half], 1, scratch->values);
        coded_centres_set(&scratch->halves, half, scratch->values);
    }
    for (int round = 0; round < TRIAL_ROUNDS; round++)
        halve(coded, scratch, rows, (int)smaller(count, TRIAL_ROWS));
    job->ranked[c].key = -halve(coded, scratch, rows, count);
}

int coded_split(Host *host, CodedClusters *coded, int wanted, uint64_t seed)
{
    const int k = coded->centres.k;
    Ranked *ranked = host_alloc(host, k, sizeof(Ranked));
    int added = 0;

    assert(k + wanted <= coded->capacity);
    host_run(host, try_split, &(SplitJob){coded, seed, ranked}, k,
             0.3 * (double)coded->active * (double)coded->frame.stride);
    qsort(ranked, k, sizeof(Ranked), compare_ranked);
    for (; added < wanted && added < k && ranked[added].key < 0; added++) {
        coded->clusters[ranked[added].cluster].twin = (uint16_t)(k + added);
        coded->clusters[k + added].twin = NO_CLUSTER;
    }
    for (int64_t index = 0; index < coded->active; index++) {
        CodedRow *row = &coded->rows[index];

        if (row->would_leave && coded->clusters[row->label].twin != NO_CLUSTER)
            row->label = coded->clusters[row->label].twin;
        host_check_at(host, index, 1);
    }
    host_free(host, ranked);
    coded_update(host, coded, k + added);
    return added;
}

/* What removing a cluster would add to the SSE.  Its heir is found by a majority vote. */
static Ranked usefulness(const CodedClusters *coded, int c)
{
    const CodedCluster *cluster = &coded->clusters[c];
    Ranked ranked = {cluster->count > 0 ? 0 : -INFINITY, (uint16_t)c, (uint16_t)c};

    for (int i = 0, lead = 0; i < cluster->count; i++) {
        const int32_t index = coded->order[cluster->first + i];
        const CodedRow *row = &coded->rows[index];

        ranked.key += view_weight(coded->view, index) * row->regret;
        ranked.heir = lead == 0 ? row->runner_up : ranked.heir;
        lead += row->runner_up == ranked.heir ? 1 : -1;
    }
    return ranked;
}

/*
 * Give each cluster to be removed an heir, and the others NO_CLUSTER.  Two close centres both look
 * useless, so an heir is spared (Fritzke, "Breathing k-means", 2020).
 */
static void choose_heirs(Host *host, const CodedClusters *coded, int wanted, uint16_t *heirs)
{
    const int k = coded->centres.k;
    Ranked *ranked = host_alloc(host, k, sizeof(Ranked));
    bool *is_spared = host_alloc_zero(host, k, sizeof(bool));

    for (int c = 0; c < k; c++) {
        ranked[c] = usefulness(coded, c);
        heirs[c] = NO_CLUSTER;
        host_check_at(host, c, 4 * divide_up(coded->active, k));
    }
    qsort(ranked, k, sizeof(Ranked), compare_ranked);
    for (int i = 0, left = k; i < k; i++) {
        const Ranked next = ranked[i];

        if (coded->clusters[next.cluster].count > 0 &&
            (left <= wanted || is_spared[next.cluster] || next.heir == next.cluster ||
             heirs[next.heir] != NO_CLUSTER))
            continue;
        heirs[next.cluster] = next.heir;
        is_spared[next.heir] = true;
        left--;
    }
    host_free_all(host, ranked, is_spared);
}

static void renumber_row(CodedRow *row, const uint16_t *numbers, const uint16_t *heirs)
{
    uint16_t label = numbers[row->label];
    bool has_label = false;
    int count = 0;

    if (label == NO_CLUSTER)
        label = numbers[numbers[row->runner_up] != NO_CLUSTER ? row->runner_up : heirs[row->label]];
    for (int i = 0; i < row->nearby_count; i++) {
        row->nearby[count] = numbers[row->nearby[i]];
        has_label |= row->nearby[count] == label;
        count += row->nearby[count] != NO_CLUSTER;
    }

    /* Then the old label has left room. */
    if (!has_label)
        row->nearby[count++] = label;
    row->label = label;
    row->nearby_count = (uint8_t)count;
}

void coded_prune(Host *host, CodedClusters *coded, int k)
{
    const int old_k = coded->centres.k;
    uint16_t *heirs = host_alloc(host, old_k, 2 * sizeof(uint16_t));
    uint16_t *numbers = heirs + old_k;
    int kept = 0;

    choose_heirs(host, coded, k, heirs);
    for (int c = 0; c < old_k; c++) {
        numbers[c] = heirs[c] == NO_CLUSTER ? (uint16_t)kept++ : NO_CLUSTER;
        coded->clusters[c].is_stale = true;
    }
    for (int64_t row = 0; row < coded->active; row++) {
        renumber_row(&coded->rows[row], numbers, heirs);
        host_check_at(host, row, NEARBY);
    }
    host_free(host, heirs);
    coded_update(host, coded, kept);
}
