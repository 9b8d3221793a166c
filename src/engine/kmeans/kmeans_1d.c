/*
 * Exact k-means of one number, by dynamic programming with a penalty for each cluster (Grønlund and
 * others, "Fast Exact k-Means, k-Medians and Bregman Divergence Clustering in 1D", 2017).  One
 * penalty takes n log n steps, for any k, and a few penalties are tried.
 *
 * Clusters are ranges of the sorted values, and their SSE obeys the quadrangle inequality.  So once
 * a later start for the last cluster beats an earlier one, it does for every later end, and a queue
 * of starts finds the cheapest partition (Hirschberg and Larmore, "The least weight subsequence
 * problem", 1987).  The least SSE is convex in k.  So either some penalty gives k clusters, or one
 * ties a partition with fewer and a partition with more, and those can be spliced into one with k.
 */
#include "engine/kmeans/kmeans_1d.h"

#include "engine/kmeans/kmeans_1d_histogram.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/*
 * Many values are first merged into a sketch of about so many, which finds the penalty cheaply and
 * rules out most places for a cut.
 */
#define SKETCH_VALUES 4096
#define SKETCH_VALUES_PER_CLUSTER 32
/* With shorter bins, a sketch could take more memory than solving for every value. */
#define SHORTEST_RUN 8
/* With more clusters, the sketch of a million normal or uniform values rules out too few cuts. */
#define MOST_BOUNDED_CLUSTERS 32
/* On a million values from five skewed groups, fewer bins leave more to sort than they save. */
#define HISTOGRAM_BINS_PER_CLUSTER 1536
#define LEAST_ROWS_PER_BIN 8
/* So many penalties are extrapolated, before the search falls back on the slope of the SSE. */
#define GUESSES 4
/* Far more than rounding can add to a cost, as a share of the values' sum of squares. */
#define ROUNDING_SHARE 1e-9

/* What the values before some index add up to, measured from the middle of their range. */
typedef struct Prefix {
    double weight;
    double sum;
    double cost; /* of their cheapest partition, less their sum of squares */
} Prefix;

/* The last cluster is best begun at start, for the ends from since on. */
typedef struct Candidate {
    int32_t start;
    int32_t since;
} Candidate;

/* Cluster c has the values from cuts[c] to cuts[c + 1] - 1. */
typedef struct Cuts {
    int32_t clusters;
    int32_t *cuts;
    double sse;
} Cuts;

typedef struct Solver {
    Host *host;
    const WeightedValue *values;
    int32_t count;
    Prefix *prefixes;
    Candidate *queue;
    int32_t *last_starts; /* of the cheapest partition that ends at each index */
} Solver;

/* The cost of the cheapest partition whose last cluster runs from start to end. */
static inline double cost_through(const Prefix *start, const Prefix *end)
{
    double weight = end->weight - start->weight;
    double sum = end->sum - start->sum;

    return start->cost - (weight > 0 ? sum / weight * sum : 0);
}

static inline bool beats(const Prefix *prefixes, int32_t later, int32_t earlier, int64_t end)
{
    return cost_through(&prefixes[later], &prefixes[end]) <
           cost_through(&prefixes[earlier], &prefixes[end]);
}

/* By galloping search: the first end after low at which the later start wins, or last + 1. */
static int32_t first_win(const Prefix *prefixes, int32_t later, int32_t earlier, int64_t low,
                         int32_t last)
{
    int64_t high = low + 1;

    for (int64_t step = 2; high <= last && !beats(prefixes, later, earlier, high); step *= 2) {
        low = high;
        high = smaller(high + step, (int64_t)last + 1);
    }
    while (high - low > 1) {
        int64_t middle = (low + high) / 2;
        bool wins = beats(prefixes, later, earlier, middle);

        high = wins ? middle : high;
        low = wins ? low : middle;
    }
    return (int32_t)high;
}

/* Queue a start, dropping those that it always beats.  Returns the queue's new tail. */
static Candidate *enqueue(const Prefix *prefixes, const Candidate *head, Candidate *tail,
                          int32_t start, int32_t last)
{
    for (; tail > head; tail--) {
        int32_t since = (int32_t)larger(tail[-1].since, start + 1);

        if (!beats(prefixes, start, tail[-1].start, since)) {
            *tail = (Candidate){start, first_win(prefixes, start, tail[-1].start, since, last)};
            return tail + (tail->since <= last);
        }
    }
    *tail = (Candidate){start, start + 1};
    return tail + 1;
}

static void solve_range(Solver *solver, int32_t first, int32_t last, double penalty)
{
    const WeightedValue *values = solver->values;
    const double middle = values[first + (last - first) / 2].value;
    Prefix *prefixes = solver->prefixes;
    Candidate *head = solver->queue;
    Candidate *tail = head;

    prefixes[first] = (Prefix){0};
    for (int32_t i = first; i < last; i++) {
        prefixes[i + 1].weight = prefixes[i].weight + values[i].weight;
        prefixes[i + 1].sum = prefixes[i].sum + values[i].weight * (values[i].value - middle);
        host_check_at(solver->host, i, 1);
    }
    for (int32_t end = first + 1; end <= last; end++) {
        tail = enqueue(prefixes, head, tail, end - 1, last);
        head += tail - head > 1 && head[1].since <= end;
        prefixes[end].cost = cost_through(&prefixes[head->start], &prefixes[end]) + penalty;
        solver->last_starts[end] = head->start;
        host_check_at(solver->host, end, 1);
    }
}

/*
 * Whether joining two neighbours alone would cost more than the penalty.  The prefix sums start
 * afresh at such a cut, so that an outlier does not take the precision of the other values.
 */
static bool is_sure_cut(const WeightedValue *before, const WeightedValue *after, double penalty)
{
    double difference = after->value - before->value;

    return difference * difference * before->weight *
               (after->weight / (before->weight + after->weight)) >
           penalty;
}

/* The mean and the weight of a range.  Adds their SSE to sse. */
static WeightedValue merge_range(Host *host, const WeightedValue *values, int32_t first,
                                 int32_t end, double *sse)
{
    const double shift = values[first + (end - first) / 2].value;
    double weight = 0;
    double sum = 0;

    for (int32_t i = first; i < end; i++) {
        weight += values[i].weight;
        sum += values[i].weight * (values[i].value - shift);
        host_check_at(host, i, 1);
    }

    const double mean = shift + sum / weight;
    double squares = 0;

    for (int32_t i = first; i < end; i++) {
        squares += values[i].weight * (values[i].value - mean) * (values[i].value - mean);
        host_check_at(host, i, 1);
    }
    *sse += squares;
    return (WeightedValue){mean, weight};
}

/* Of a partition with more clusters than the capacity, only the first cuts are kept. */
static void cut_with_penalty(Solver *solver, double penalty, int32_t capacity, Cuts *result)
{
    const WeightedValue *values = solver->values;

    for (int32_t first = 0, end = 1; end <= solver->count; end++) {
        if (end == solver->count || is_sure_cut(&values[end - 1], &values[end], penalty)) {
            solve_range(solver, first, end, penalty);
            first = end;
        }
        host_check_at(solver->host, end, 1);
    }
    result->clusters = 0;
    result->sse = 0;
    for (int32_t end = solver->count; end > 0; end = solver->last_starts[end])
        result->clusters++;
    for (int32_t end = solver->count, c = result->clusters; end > 0; c--) {
        if (c <= capacity)
            result->cuts[c] = end;
        merge_range(solver->host, values, solver->last_starts[end], end, &result->sse);
        end = solver->last_starts[end];
    }
}

/*
 * Turn more into a partition with k clusters: its own first cuts, then the last cuts of fewer. They
 * are joined where one of its clusters lies within one of fewer's.
 */
static void splice(const Cuts *fewer, Cuts *more, int k)
{
    const int extra = k - fewer->clusters;
    int c = 1;

    while (more->cuts[c + extra] > fewer->cuts[c])
        c++;
    memcpy(more->cuts + c + extra, fewer->cuts + c, (fewer->clusters - c + 1) * sizeof(int32_t));
    more->clusters = k;
}

static void swap_cuts(Cuts *a, Cuts *b)
{
    Cuts was_a = *a;

    *a = *b;
    *b = was_a;
}

/*
 * Close in on k clusters from both sides, starting at the penalty given unless that is 0, and leave
 * the last penalty there.  Returns the cuts, which lie in the scratch of 3 * (k + 1) integers.
 */
static const int32_t *find_cuts(Solver *solver, int k, double *penalty, int32_t *scratch)
{
    Cuts fewer = {.clusters = 1, .cuts = scratch};
    Cuts more = {.clusters = solver->count, .cuts = scratch + k + 1};
    Cuts trial = {.cuts = more.cuts + k + 1};
    double guess = *penalty;

    for (int c = 0; c <= k; c++) {
        fewer.cuts[c] = c == 0 ? 0 : solver->count;
        more.cuts[c] = trial.cuts[c] = c;
    }
    merge_range(solver->host, solver->values, 0, solver->count, &fewer.sse);
    for (int round = 0; fewer.clusters < k && more.clusters > k; round++) {
        const bool is_guess = guess > 0 && round < GUESSES;

        *penalty = is_guess ? guess : (fewer.sse - more.sse) / (more.clusters - fewer.clusters);
        cut_with_penalty(solver, *penalty, k, &trial);

        /* Where the values are dense, the SSE falls as k^-2 and so the penalty as k^-3. */
        const double ratio = (double)trial.clusters / k;

        guess = *penalty * ratio * ratio * ratio;
        if (trial.clusters > fewer.clusters && trial.clusters < more.clusters)
            swap_cuts(&trial, trial.clusters <= k ? &fewer : &more);
        else if (is_guess)
            guess = 0;
        else
            splice(&fewer, &more, k);
    }
    return fewer.clusters == k ? fewer.cuts : more.cuts;
}

static size_t solver_bytes(int64_t count, int k)
{
    return (count + 1) * (sizeof(Prefix) + sizeof(Candidate) + sizeof(int32_t)) +
           3 * ((size_t)k + 1) * sizeof(int32_t);
}

static Solver solver_create(Host *host, const SortedValues *sorted, int k)
{
    Solver solver = {host, sorted->values, sorted->count,
                     .prefixes = host_alloc(host, solver_bytes(sorted->count, k), 1)};

    solver.queue = (Candidate *)(solver.prefixes + sorted->count + 1);
    solver.last_starts = (int32_t *)(solver.queue + sorted->count + 1);
    return solver;
}

/* Returns the SSE. */
static double solve(Host *host, const SortedValues *sorted, int k, double *penalty, double *centres)
{
    Solver solver = solver_create(host, sorted, k);
    double sse = 0;

    assert(sorted->count >= k);

    const int32_t *cuts = find_cuts(&solver, k, penalty, solver.last_starts + sorted->count + 1);

    for (int c = 0; c < k; c++)
        centres[c] = merge_range(host, sorted->values, cuts[c], cuts[c + 1], &sse).value;
    host_free(host, solver.prefixes);
    return sse;
}

/* The values merged into bins. */
typedef struct Sketch {
    SortedValues bins;
    int32_t *starts; /* per bin, and one more */
    double slack;    /* no less than the SSE rises if the best cuts move to their bins' starts */
} Sketch;

/*
 * A bin has up to so many values, and fewer where they lie far apart or towards the ends.
 *
 * A best cut lies midway between two centres.  So moving it to its bin's start costs at most the
 * bin's weight times its width, times twice the centres' gap; and the gaps sum to under the range.
 */
static Sketch sketch_of(Host *host, const SortedValues *sorted, int32_t run, bool limits_area)
{
    const WeightedValue *values = sorted->values;
    const int32_t runs = sorted->count / run + 1;
    const double range = values[sorted->count - 1].value - values[0].value;
    double sse = 0;
    const double most_area =
        limits_area ? merge_range(host, values, 0, sorted->count, &sse).weight * range / runs / runs
                    : INFINITY;
    const int32_t tapering = 2 * 16 * 32; /* the most bins that the ends shorten */
    const int32_t room = (limits_area ? 3 : 1) * runs + tapering;
    Sketch sketch = {.bins.values = host_alloc(host, room, sizeof(WeightedValue)),
                     .starts = host_alloc(host, room + 1, sizeof(int32_t))};

    for (int32_t first = 0, end; first < sorted->count; first = end) {
        const int32_t last = (int32_t)smaller(
            sorted->count, first + smaller(run, 1 + smaller(first, sorted->count - first) / 16));
        const bool may_end_early = sketch.bins.count < 2 * runs;
        double weight = values[first].weight;

        for (end = first + 1; end < last; end++) {
            weight += values[end].weight;
            if (weight * (values[end].value - values[first].value) > most_area && may_end_early)
                break;
        }

        const WeightedValue bin = merge_range(host, values, first, end, &sse);

        sketch.slack = fmax(sketch.slack,
                            2 * range * bin.weight * (values[end - 1].value - values[first].value));
        sketch.starts[sketch.bins.count] = first;
        sketch.bins.values[sketch.bins.count++] = bin;
    }
    sketch.starts[sketch.bins.count] = sorted->count;
    return sketch;
}

/* Write the least SSE plus penalties of the values before each index.  Returns their squares. */
static double cheapest_prefixes(Host *host, const SortedValues *sorted, double penalty,
                                double *costs)
{
    Solver solver = solver_create(host, sorted, 0);
    const double middle = sorted->values[sorted->count / 2].value;
    double squares = 0;

    solve_range(&solver, 0, sorted->count, penalty);
    costs[0] = 0;
    for (int32_t i = 0; i < sorted->count; i++) {
        const WeightedValue value = sorted->values[i];

        squares += value.weight * (value.value - middle) * (value.value - middle);
        costs[i + 1] = solver.prefixes[i + 1].cost + squares;
    }
    host_free(host, solver.prefixes);
    return squares;
}

/*
 * Which bins may hold a cut of a best partition.  Such a cut could move to its bin's start, and
 * leave a partition of the sketch that costs at most the bound and the slack.
 */
static bool *find_open_bins(Host *host, const Sketch *sketch, double penalty, double bound)
{
    const int32_t count = sketch->bins.count;
    const SortedValues mirrored = {host_alloc(host, count, sizeof(WeightedValue)), count};
    double *before = host_alloc(host, 2 * ((size_t)count + 1), sizeof(double));
    double *after = before + count + 1;
    bool *is_open = host_alloc(host, count, sizeof(bool));

    for (int32_t bin = 0; bin < count; bin++) {
        mirrored.values[count - 1 - bin] = sketch->bins.values[bin];
        mirrored.values[count - 1 - bin].value *= -1;
    }

    const double squares = cheapest_prefixes(host, &sketch->bins, penalty, before) +
                           cheapest_prefixes(host, &mirrored, penalty, after);

    bound += sketch->slack + ROUNDING_SHARE * (squares + bound);
    for (int32_t bin = 0; bin < count; bin++)
        is_open[bin] = !(before[bin] + after[count - bin] > bound);
    host_free_all(host, mirrored.values, before);
    return is_open;
}

/* The values of the open bins, and the other bins whole.  None, if that would not halve them. */
static SortedValues merge_closed_bins(Host *host, const SortedValues *sorted, const Sketch *sketch,
                                      const bool *is_open)
{
    int32_t count = 0;

    for (int32_t bin = 0; bin < sketch->bins.count; bin++)
        count += is_open[bin] ? sketch->starts[bin + 1] - sketch->starts[bin] : 1;
    if (count > sorted->count / 2)
        return (SortedValues){0};

    SortedValues fewer = {.values = host_alloc(host, count, sizeof(WeightedValue))};

    for (int32_t bin = 0; bin < sketch->bins.count; bin++) {
        const int32_t length = is_open[bin] ? sketch->starts[bin + 1] - sketch->starts[bin] : 1;

        memcpy(fewer.values + fewer.count,
               is_open[bin] ? &sorted->values[sketch->starts[bin]] : &sketch->bins.values[bin],
               length * sizeof(WeightedValue));
        fewer.count += length;
        host_check_at(host, bin, length);
    }
    return fewer;
}

int kmeans_1d(Host *host, const SortedValues *sorted, int k, double *centres)
{
    const int64_t run =
        sorted->count / larger(SKETCH_VALUES, SKETCH_VALUES_PER_CLUSTER * (int64_t)k);
    SortedValues fewer = {0};
    double penalty = 0;

    k = (int)smaller(k, sorted->count);
    if (run >= 3) {
        const bool bounds_cuts = k <= MOST_BOUNDED_CLUSTERS;
        const Sketch sketch = sketch_of(
            host, sorted, (int32_t)(bounds_cuts ? larger(run, SHORTEST_RUN) : run), bounds_cuts);
        const double sse = solve(host, &sketch.bins, k, &penalty, centres);

        if (bounds_cuts) {
            const bool *is_open = find_open_bins(host, &sketch, penalty, sse + k * penalty);

            fewer = merge_closed_bins(host, sorted, &sketch, is_open);
            host_free(host, is_open);
        }
        host_free_all(host, sketch.bins.values, sketch.starts);
    }
    solve(host, fewer.values != NULL ? &fewer : sorted, k, &penalty, centres);
    host_free(host, fewer.values);
    return k;
}

/* Returns false if a histogram, as the sketch, rules out too few cuts: a long tail leaves it
 * coarse. */
static bool solve_by_histogram(Host *host, const PointView *view, int32_t bins, int k,
                               double *centres)
{
    Histogram histogram = histogram_create(host, view, bins);
    const Sketch sketch = {.bins = histogram.bins,
                           .slack = 2 * histogram.range * histogram.largest_area};
    SortedValues fewer = {0};
    double penalty = 0;

    if (sketch.bins.count >= k) {
        const double sse = solve(host, &sketch.bins, k, &penalty, centres);
        const bool *is_open = find_open_bins(host, &sketch, penalty, sse + k * penalty);

        fewer = histogram_open_bins(host, &histogram, is_open);
        host_free(host, is_open);
    }
    histogram_free(host, &histogram);
    if (fewer.values == NULL)
        return false;
    solve(host, &fewer, k, &penalty, centres);
    host_free(host, fewer.values);
    return true;
}

int kmeans_1d_of_view(Host *host, const PointView *view, int k, double *centres)
{
    const int32_t bins = HISTOGRAM_BINS_PER_CLUSTER * k;

    if (k <= MOST_BOUNDED_CLUSTERS && view->count / LEAST_ROWS_PER_BIN >= bins &&
        solve_by_histogram(host, view, bins, k, centres))
        return k;

    const SortedValues sorted = sort_values(host, view);

    k = kmeans_1d(host, &sorted, k, centres);
    host_free(host, sorted.values);
    return k;
}

double kmeans_1d_memory(int64_t count, int k)
{
    return (double)(count * sizeof(WeightedValue) + solver_bytes(count, k));
}
