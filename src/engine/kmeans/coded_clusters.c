/*
 * Iterating on coded rows.  A row moves by Hartigan's rule, which allows for the pull that it has
 * on a centre, but all rows move at once, as in Lloyd's algorithm.  With many numbers and small
 * clusters that pull is large, and Lloyd's rule stops early (Telgarsky and Vattani, "Hartigan's
 * Method: k-means Clustering without Voronoi", 2010).
 */
#include "engine/kmeans/coded_clusters.h"

#include "engine/centroids/filter.h"

#include <math.h>
#include <string.h>

/* A task multiplies about so many pairs of bytes. */
#define TASK_PRODUCTS (1 << 23)
#define TASK_CLUSTERS 4

/* A row that is all but the whole of its cluster stays there. */
#define LEAST_MASS_LEFT 1e-6

static size_t worker_floats(const Space *space, int capacity)
{
    return 2 * code_stride(space) + (CODED_BATCH + 2) * score_stride(capacity);
}

double coded_memory(const Host *host, const Space *space, int64_t count, int capacity)
{
    const size_t row = code_stride(space) + sizeof(CodedRow) + sizeof(int32_t) + sizeof(uint16_t);
    const size_t worker = sizeof(CodedScratch) + worker_floats(space, capacity) * sizeof(float);

    return (double)(count * row + capacity * sizeof(CodedCluster)) + frame_memory(space) +
           coded_centres_memory(space, capacity) + coded_breath_memory(capacity) +
           host->threads * ((double)worker + coded_centres_memory(space, 2) + 512);
}

static void prefetch_code(const CodedClusters *coded, int64_t row)
{
    __builtin_prefetch(&coded->rows[row]);
    for (size_t j = 0; j < coded->frame.stride; j += 64)
        __builtin_prefetch(coded_bytes(coded, row) + j);
}

/* The rows of a task that meets so many centres. */
static int64_t task_rows(const CodedClusters *coded, int centres)
{
    return divide_up(TASK_PRODUCTS, (int64_t)coded->frame.stride * (centres + 16) * CODED_BATCH) *
           CODED_BATCH;
}

static void run_on_rows(Host *host, Task task, CodedClusters *coded, int64_t count, int centres)
{
    host_run(host, task, coded, divide_up(count, task_rows(coded, centres)),
             0.01 * (double)count * (double)coded->frame.stride * (centres + 16));
}

/* A row is then as far from a mean as it is from a centre with those shares. */
static void write_one_hot(const CodedClusters *coded, const double *position, float *values)
{
    const Space *space = coded->view->space;

    for (int j = 0; j < space->categories; j++) {
        const double code = position[space->numbers + j];

        if (!isnan(code))
            values[space->numbers + space->level_start[j] + (int)code] = (float)fmin(
                sqrt(space->mismatch[j] / 2) * coded->frame.magnification, FILTER_LIMIT);
    }
}

static void encode_task(void *job, int64_t task, int worker)
{
    const CodeKernels *kernels = SIMD_PICK(code_kernels);
    const CodedClusters *coded = job;
    const size_t stride = coded->frame.stride;
    const int64_t size = task_rows(coded, 0);
    float *values = coded->workers[worker].values;
    Walk walk;

    walk_start(&walk, coded->view, worker, NULL, task * size,
               smaller((task + 1) * size, coded->view->count));
    while (walk_next(&walk)) {
        for (int64_t i = 0, row = walk.first; i < walk.count; i++, row++) {
            prefetch_rows(&walk.prefetch, 1);
            kernels->narrow(&coded->frame, walk.positions[i], values);
            write_one_hot(coded, walk.positions[i], values);
            coded->rows[row] = (CodedRow){
                kernels->encode(values, stride, ROW_CODE_LIMIT, 0, coded->codes + row * stride),
                .label = row < coded->active ? 0 : NO_CLUSTER, .nearby_count = 1};
            coded->labels[row] = NO_CLUSTER;
        }
    }
}

CodedClusters coded_create(Host *host, const PointView *view, int capacity, int64_t active)
{
    const Space *space = view->space;
    CodedClusters coded = {.view = view,
                           .frame = frame_of_view(host, view),
                           .active = active,
                           .codes = host_alloc(host, view->count, code_stride(space)),
                           .rows = host_alloc(host, view->count, sizeof(CodedRow)),
                           .order = host_alloc(host, view->count, sizeof(int32_t)),
                           .labels = host_alloc(host, view->count, sizeof(uint16_t)),
                           .capacity = capacity,
                           .centres = coded_centres_create(host, space, capacity),
                           .clusters = host_alloc_zero(host, capacity, sizeof(CodedCluster)),
                           .workers = host_alloc(host, host->threads, sizeof(CodedScratch))};

    for (CodedScratch *own = coded.workers; own < coded.workers + host->threads; own++) {
        own->values = host_alloc_zero(host, worker_floats(space, capacity), sizeof(float));
        own->products = (int32_t *)(own->values + 2 * coded.frame.stride);
        own->scores = (float *)(own->products + CODED_BATCH * score_stride(capacity));
        own->listed = (uint16_t *)(own->scores + score_stride(capacity));
        own->halves = coded_centres_create(host, space, 2);
    }
    run_on_rows(host, encode_task, &coded, view->count, 0);
    coded.clusters[0].twin = NO_CLUSTER;
    coded_update(host, &coded, 1);
    return coded;
}

void coded_free(Host *host, CodedClusters *coded)
{
    for (int worker = 0; worker < host->threads; worker++) {
        coded_centres_free(host, &coded->workers[worker].halves);
        host_free(host, coded->workers[worker].values);
    }
    coded_centres_free(host, &coded->centres);
    host_free_all(host, coded->frame.origin, coded->codes, coded->rows, coded->order, coded->labels,
                  coded->clusters, coded->workers);
}

/* Put a mean on the unit sphere.  Returns the length that it had. */
static double normalise(const Frame *frame, float *mean)
{
    const CodeKernels *kernels = SIMD_PICK(code_kernels);
    const double length = kernels->length(frame, mean);

    if (length < 1e-6)
        return 1;

    kernels->stretch(frame, mean, 1 / length);

    return length;
}

double coded_mean(const CodedClusters *coded, const int32_t *rows, int count, float *mean)
{
    double weight = coded->view->weights != NULL ? 0 : count;

    for (int i = 0; i < count && coded->view->weights != NULL; i++)
        weight += coded->view->weights[rows[i]];
    memset(mean, 0, coded->frame.stride * sizeof(float));
    for (int first = 0; first < count; first += 4) {
        const int8_t *four[4];
        float factors[4];

        for (int i = 0; i < 4; i++) {
            const int32_t row = rows[smaller(first + i, count - 1)];
            const double share = first + i < count ? view_weight(coded->view, row) / weight : 0;

            if (first + i + 4 < count)
                prefetch_code(coded, rows[first + i + 4]);
            four[i] = coded_bytes(coded, row);
            factors[i] = (float)(share * coded->rows[row].code.step);
        }
        SIMD_PICK(code_kernels)->accumulate(four, factors, coded->frame.stride, mean);
    }
    return coded->view->space->metric == METRIC_COSINE ? weight * normalise(&coded->frame, mean)
                                                       : weight;
}

static void mean_task(void *job, int64_t task, int worker)
{
    const CodedClusters *coded = job;
    const int64_t end = smaller((task + 1) * TASK_CLUSTERS, coded->centres.k);
    float *mean = coded->workers[worker].values;

    for (int64_t c = task * TASK_CLUSTERS; c < end; c++) {
        CodedCluster *cluster = &coded->clusters[c];

        /* An empty cluster keeps its centre and its mass. */
        if (cluster->is_stale && cluster->count > 0) {
            cluster->mass = coded_mean(coded, coded->order + cluster->first, cluster->count, mean);
            coded_centres_set(&coded->centres, (int)c, mean);
        }
        cluster->is_stale = false;
    }
}

/* A counting sort.  Returns how many labels have changed since the last. */
static int64_t sort_rows(Host *host, CodedClusters *coded)
{
    CodedCluster *clusters = coded->clusters;
    int64_t moved = 0;

    for (int c = 0; c < coded->centres.k; c++)
        clusters[c].count = 0;
    for (int64_t row = 0; row < coded->active; row++) {
        const uint16_t label = coded->rows[row].label;

        clusters[label].count++;
        if (label != coded->labels[row]) {
            clusters[label].is_stale = true;
            if (coded->labels[row] != NO_CLUSTER)
                clusters[coded->labels[row]].is_stale = true;
            coded->labels[row] = label;
            moved++;
        }
        host_check_at(host, row, 1);
    }
    for (int32_t c = 0, first = 0; c < coded->centres.k; c++) {
        clusters[c].first = first;
        first += clusters[c].count;
        clusters[c].count = 0;
    }
    for (int32_t row = 0; row < coded->active; row++) {
        CodedCluster *cluster = &clusters[coded->labels[row]];

        coded->order[cluster->first + cluster->count++] = row;
        host_check_at(host, row, 1);
    }
    return moved;
}

static int64_t update(Host *host, CodedClusters *coded)
{
    const int64_t moved = sort_rows(host, coded);

    host_run(host, mean_task, coded, divide_up(coded->centres.k, TASK_CLUSTERS),
             0.1 * (double)coded->active * (double)coded->frame.stride);
    return moved;
}

void coded_update(Host *host, CodedClusters *coded, int k)
{
    coded_centres_resize(&coded->centres, k);
    update(host, coded);
}

/* Keep the nearest of the listed centres as the row's nearby ones, and its own in any case. */
static void keep_nearest(CodedRow *row, const uint16_t *listed, const float *costs, int count)
{
    float kept[NEARBY];
    int size = 0;

    for (int i = 0; i < count; i++) {
        const float cost = listed[i] == row->label ? -1 : costs[i];
        int at = size;

        if (size == NEARBY && cost >= kept[--at])
            continue;
        for (; at > 0 && kept[at - 1] > cost; at--) {
            kept[at] = kept[at - 1];
            row->nearby[at] = row->nearby[at - 1];
        }
        kept[at] = cost;
        row->nearby[at] = listed[i];
        size += size < NEARBY;
    }
    row->nearby_count = (uint8_t)size;
}

/*
 * What a row adds to the SSE of a cluster, for each unit of its weight.  The pull is its weight, or
 * minus that if it is in the cluster already.
 */
static inline double price_of(bool is_cosine, double cost, double mass, double pull)
{
    if (!is_cosine)
        return mass + pull > LEAST_MASS_LEFT * mass ? cost * mass / (mass + pull) : 0;

    /* The SSE is twice the weight, less twice the length of the rows' sum. */
    const double along = mass * (2 - cost) + pull;
    const double squared = mass * mass + pull * along;

    return 2 - 2 * along / (sqrt(squared > 0 ? squared : 0) + mass);
}

/* Choose among the listed centres, which lie at these squared distances. */
static void move_row(const CodedClusters *coded, int64_t index, const uint16_t *listed,
                     const float *costs, int count)
{
    CodedRow *row = &coded->rows[index];
    const double weight = view_weight(coded->view, index);
    const bool is_cosine = coded->view->space->metric == METRIC_COSINE;
    const double unit = 1 / (coded->frame.magnification * coded->frame.magnification);

    /* Under cosine a light cluster is cheap for every row, and they would all rush to it at once.
     */
    const double least_mass =
        is_cosine && row->label != NO_CLUSTER ? coded->clusters[row->label].mass : 0;
    double least = INFINITY;
    double second = INFINITY;
    int best = 0;
    int runner_up = 0;

    for (int i = 0; i < count; i++) {
        const double mass = coded->clusters[listed[i]].mass;
        const double price =
            price_of(is_cosine, costs[i] * unit, mass > least_mass ? mass : least_mass,
                     listed[i] == row->label ? -weight : weight);
        const double loser = price < least ? least : price;

        runner_up = price < least ? best : price < second ? i : runner_up;
        second = loser < second ? loser : second;
        best = price < least ? i : best;
        least = price < least ? price : least;
    }
    row->label = listed[best];
    row->runner_up = listed[runner_up];
    row->cost = costs[best];
    row->regret = count > 1 ? costs[runner_up] - costs[best] : INFINITY;
    if (count > NEARBY)
        keep_nearest(row, listed, costs, count);
    else {
        for (int i = 0; i < count; i++)
            row->nearby[i] = listed[i];
        row->nearby_count = (uint8_t)count;
    }
}

/* The rows come by cluster, so that their nearby centres stay in cache. */
static void iterate_task(void *job, int64_t task, int worker)
{
    const CodedClusters *coded = job;
    const int64_t size = task_rows(coded, NEARBY);
    const int64_t end = smaller((task + 1) * size, coded->active);

    for (int64_t at = task * size; at < end; at++) {
        const int32_t index = coded->order[at];
        const CodedRow *row = &coded->rows[index];
        const int8_t *bytes = coded_bytes(coded, index);
        uint16_t listed[2 * NEARBY];
        int32_t products[2 * NEARBY];
        float costs[2 * NEARBY];
        int count = 0;

        prefetch_code(coded, coded->order[smaller(at + 3, end - 1)]);

        for (int i = 0; i < row->nearby_count; i++) {
            listed[count++] = row->nearby[i];
        }
        for (int i = 0; coded->has_twins && i < row->nearby_count; i++) {
            bool is_new = (listed[count] = coded->clusters[row->nearby[i]].twin) != NO_CLUSTER;

            for (int other = 0; is_new && other < row->nearby_count; other++)
                is_new = row->nearby[other] != listed[count];
            count += is_new;
        }
        assert(count > 0);
        SIMD_PICK(code_kernels)->multiply(&bytes, 1, &coded->centres, listed, count, products);
        for (int i = 0; i < count; i++)
            costs[i] = coded_sqdist(&coded->centres, listed[i], row->code, products[i]);
        move_row(coded, index, listed, costs, count);
    }
}

static int64_t end_iteration(Host *host, CodedClusters *coded)
{
    for (int c = 0; c < coded->centres.k; c++)
        coded->clusters[c].twin = NO_CLUSTER;
    coded->has_twins = false;
    return update(host, coded);
}

int64_t coded_iterate(Host *host, CodedClusters *coded)
{
    run_on_rows(host, iterate_task, coded, coded->active, NEARBY);
    return end_iteration(host, coded);
}

static void survey_row(const CodedClusters *coded, const CodedScratch *scratch, int64_t index,
                       const int32_t *products)
{
    const CodeKernels *kernels = SIMD_PICK(code_kernels);
    const CodedRow *row = &coded->rows[index];
    const int k = coded->centres.k;
    float *scores = scratch->scores;

    kernels->score(&coded->centres, row->code, products, 0, 0, scores);
    if (row->label != NO_CLUSTER)
        scores[row->label] = -INFINITY;

    const int count =
        kernels->list_within(scores, k, kernels->low_score(scores, k, NEARBY), scratch->listed);

    for (int i = 0; i < count; i++) {
        const int c = scratch->listed[i];

        scores[i] = coded_sqdist(&coded->centres, c, row->code, products[c]);
    }
    move_row(coded, index, scratch->listed, scores, count);
}

static void survey_task(void *job, int64_t task, int worker)
{
    const CodedClusters *coded = job;
    const CodedScratch *scratch = &coded->workers[worker];
    const int k = coded->centres.k;
    const int64_t size = task_rows(coded, k);
    const int64_t end = smaller((task + 1) * size, coded->active);

    for (int64_t first = task * size; first < end; first += CODED_BATCH) {
        const int count = (int)smaller(end - first, CODED_BATCH);
        const int8_t *rows[CODED_BATCH] = {0};

        for (int i = 0; i < count; i++)
            rows[i] = coded_bytes(coded, first + i);
        SIMD_PICK(code_kernels)->multiply(rows, count, &coded->centres, NULL, k, scratch->products);
        for (int i = 0; i < count; i++) {
            prefetch_code(coded, smaller(first + i + CODED_BATCH, end - 1));
            survey_row(coded, scratch, first + i, scratch->products + i * score_stride(k));
        }
    }
}

int64_t coded_survey(Host *host, CodedClusters *coded, int64_t active)
{
    assert(active >= coded->active && active <= coded->view->count);
    coded->active = active;
    run_on_rows(host, survey_task, coded, active, coded->centres.k);
    return end_iteration(host, coded);
}
