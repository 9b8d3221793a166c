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

/* In a smaller cluster, one trial finds any group apart soon enough. */
#define LEAST_PEELED_ROWS 64

/* A split stands out if it gains so many times what the best one that is not made would. */
#define OUTSTANDING_GAIN 2.5
#define MOST_SPLIT_ROUNDS 64

typedef struct Ranked {
    double key;
    uint16_t cluster;
    uint16_t trial; /* for a split */
    uint16_t heir;  /* for a removal: the cluster that would take the most rows */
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
                    int count, Trial trial)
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

            const bool leaves = coded_sqdist(halves, 1, row->code, products[1]) <
                                coded_sqdist(halves, 0, row->code, products[0]);

            row->would_leave = (uint8_t)((row->would_leave & ~(1 << trial)) | leaves << trial);
            if (!leaves) {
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
    Trial last;
    Ranked *ranked; /* each names a cluster to try, and gets the outcome */
} SplitJob;

/* Returns the gain of 2-means from these two rows. */
static double run_trial(const CodedClusters *coded, const CodedScratch *scratch, int32_t *rows,
                        int count, const int32_t starts[2], Trial trial)
{
    for (int half = 0; half < 2; half++) {
        coded_mean(coded, &starts[half], 1, scratch->values);
        coded_centres_set(&scratch->halves, half, scratch->values);
    }
    for (int round = 0; round < TRIAL_ROUNDS; round++)
        halve(coded, scratch, rows, (int)smaller(count, TRIAL_ROWS), trial);
    return halve(coded, scratch, rows, count, trial);
}

/* The square of how far a row's cost is above the mean, times its weight. */
static double excess(const CodedClusters *coded, int32_t row, double mean)
{
    const double above = fmax(coded->rows[row].cost - mean, 0);

    return view_weight(coded->view, row) * above * above;
}

/*
 * Bring up to so many rows to the front, drawn by their excess, and return how many.  With many
 * numbers all costs are much alike, and a small group apart stands out only by that measure.
 */
static int bring_far_rows_first(const CodedClusters *coded, int32_t *rows, int count, int most,
                                Random *random)
{
    double mean = 0;
    double total = 0;
    int drawn = 0;

    for (int i = 0; i < count; i++)
        mean += coded->rows[rows[i]].cost;
    mean /= count;
    for (int i = 0; i < count; i++)
        total += excess(coded, rows[i], mean);

    const double stride = total / most;
    double left = stride * random_unit(random);

    for (int i = 0; i < count && drawn < most && stride > 0; i++) {
        const int32_t row = rows[i];

        left -= excess(coded, row, mean);
        if (left < 0) {
            left = stride + fmod(left, stride);
            rows[i] = rows[drawn];
            rows[drawn++] = row;
        }
    }
    return drawn;
}

static void try_split(void *argument, int64_t task, int worker)
{
    const SplitJob *job = argument;
    const uint16_t c = job->ranked[task].cluster;
    const CodedClusters *coded = job->coded;
    const CodedScratch *scratch = &coded->workers[worker];
    const int count = coded->clusters[c].count;
    int32_t *rows = coded->order + coded->clusters[c].first;
    Ranked *ranked = &job->ranked[task];
    Random random = {scramble(job->seed + c)};

    *ranked = (Ranked){.cluster = (uint16_t)c, .trial = TRIAL_HALVE};
    if (count < 2)
        return;

    const int32_t costly = draw_costly(coded, rows, count, &random);
    const int64_t drawn = random_below(&random, count);
    const int32_t other = rows[rows[drawn] != costly ? drawn : (drawn + 1) % count];

    ranked->key = -run_trial(coded, scratch, rows, count, (int32_t[]){other, costly}, TRIAL_HALVE);
    if (job->last < TRIAL_PEEL || count < LEAST_PEELED_ROWS)
        return;

    const int far =
        bring_far_rows_first(coded, rows, count, (int)smaller(count, TRIAL_ROWS) / 2, &random);

    if (far == 0)
        return;

    const int32_t near = rows[far + random_below(&random, count - far)];
    const int32_t starts[2] = {near, rows[random_below(&random, far)]};
    const double key = -run_trial(coded, scratch, rows, count, starts, TRIAL_PEEL);

    if (key < ranked->key)
        *ranked = (Ranked){key, (uint16_t)c, .trial = TRIAL_PEEL};
}

/* Give a row that leaves its cluster the twin as its label, and as a nearby cluster. */
static void move_to_twin(CodedRow *row, uint16_t twin)
{
    const bool drops_label = row->nearby[NEARBY - 1] == row->label;

    if (row->nearby_count < NEARBY)
        row->nearby[row->nearby_count++] = twin;
    else
        row->nearby[NEARBY - 1 - drops_label] = twin;
    row->label = twin;
}

/* Carry out the first so many splits.  The twins take the numbers from k on. */
static void make_splits(Host *host, CodedClusters *coded, const Ranked *ranked, int count)
{
    const int k = coded->centres.k;

    for (int i = 0; i < count; i++) {
        CodedCluster *cluster = &coded->clusters[ranked[i].cluster];
        const int32_t *rows = coded->order + cluster->first;

        cluster->twin = (uint16_t)(k + i);
        coded->clusters[k + i].twin = NO_CLUSTER;
        for (int at = 0; at < cluster->count; at++) {
            if (coded->rows[rows[at]].would_leave >> ranked[i].trial & 1)
                move_to_twin(&coded->rows[rows[at]], cluster->twin);
        }
        host_check_at(host, i, 4 * divide_up(coded->active, k));
    }
    coded->has_twins |= count > 0;
    coded_update(host, coded, k + count);
}

/* How many of the ranked splits gain more than this, up to the most. */
static int count_gaining(const Ranked *ranked, int most, double gain)
{
    int count = 0;

    while (count < most && -ranked[count].key > gain)
        count++;
    return count;
}

/*
 * With many numbers, all the small groups that lack a centre gather in one cluster, and a split
 * frees only one of them.  So the splits that stand out are made first, and their halves tried
 * again.
 */
int coded_split(Host *host, CodedClusters *coded, int wanted, Trial last, uint64_t seed)
{
    const int first_k = coded->centres.k;
    Ranked *ranked = host_alloc(host, first_k + wanted, sizeof(Ranked));
    int untried = first_k;

    assert(first_k + wanted <= coded->capacity);
    for (int c = 0; c < first_k; c++)
        ranked[c].cluster = (uint16_t)c;
    for (int round = 0; untried > 0 && coded->centres.k < first_k + wanted; round++) {
        const int k = coded->centres.k;
        const int left = (int)smaller(first_k + wanted - k, k);

        host_run(host, try_split, &(SplitJob){coded, scramble(seed + round), last, ranked}, untried,
                 0.3 * (double)coded->active * (double)coded->frame.stride * untried / k);
        qsort(ranked, k, sizeof(Ranked), compare_ranked);

        const double least_gain = -ranked[smaller(left, k - 1)].key;
        const int outstanding = round < MOST_SPLIT_ROUNDS
                                    ? count_gaining(ranked, left, OUTSTANDING_GAIN * least_gain)
                                    : 0;

        make_splits(host, coded, ranked,
                    outstanding > 0 ? outstanding : count_gaining(ranked, left, 0));

        /* The halves come first. */
        memmove(ranked + 2 * (size_t)outstanding, ranked + outstanding,
                (k - outstanding) * sizeof(Ranked));
        for (int i = 0; i < outstanding; i++)
            ranked[outstanding + i].cluster = (uint16_t)(k + i);
        untried = 2 * outstanding;
    }
    host_free(host, ranked);
    return coded->centres.k - first_k;
}

/* What removing a cluster would add to the SSE.  Its heir is found by a majority vote. */
static Ranked usefulness(const CodedClusters *coded, int c)
{
    const CodedCluster *cluster = &coded->clusters[c];
    Ranked ranked = {cluster->count > 0 ? 0 : -INFINITY, (uint16_t)c, .heir = (uint16_t)c};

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
