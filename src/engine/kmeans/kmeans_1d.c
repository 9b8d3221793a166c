/*
 * Exact k-means on a line, by dynamic programming with a price on each cluster (Grønlund, Larsen,
 * Mathiasen, Nielsen, Schneider and Song, 2017).  It takes n log n steps a price, for any k.
 *
 * Clusters are runs of marks, and their SSE obeys the quadrangle inequality.  So a later start that
 * once beats an earlier one always will, and a queue of starts finds the cheapest cutting at a
 * given price (Hirschberg and Larmore, 1987).  The least SSE is convex in k, so some price gives k
 * clusters, or else ties a cutting with fewer and one with more, which splice into one with k.
 */
#include "engine/kmeans/kmeans_1d.h"

#include "engine/sampling/sample.h"

#include <math.h>
#include <string.h>

/* A longer line first finds its price on a sketch of about so many marks. */
#define SKETCH_MARKS 4096
#define SKETCH_MARKS_PER_CLUSTER 32
#define GUESSES 4

/* What the marks before some place add up to, measured from the middle of their stretch. */
typedef struct Prefix {
    double weight;
    double sum;
    double cost; /* of their cheapest cutting, less their sum of squares */
} Prefix;

/* The last cluster best starts at this place, for the ends from since on. */
typedef struct Start {
    int32_t place;
    int32_t since;
} Start;

/* Cluster c has the marks from cuts[c] to cuts[c + 1] - 1. */
typedef struct Cutting {
    int32_t clusters;
    int32_t *cuts;
    double sse;
} Cutting;

typedef struct Solver {
    Host *host;
    const Mark *marks;
    int32_t count;
    Prefix *prefixes;
    Start *queue;
    int32_t *last_starts; /* of the cheapest cutting that ends at each place */
} Solver;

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

/* The first end after low at which the later start wins, or last + 1. */
static int32_t takeover(const Prefix *prefixes, int32_t later, int32_t earlier, int64_t low,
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

/* Queue the place behind the starts that it does not outdo.  Returns the queue's new tail. */
static Start *enqueue(const Prefix *prefixes, const Start *head, Start *tail, int32_t place,
                      int32_t last)
{
    for (; tail > head; tail--) {
        int32_t since = (int32_t)larger(tail[-1].since, place + 1);

        if (!beats(prefixes, place, tail[-1].place, since)) {
            *tail = (Start){place, takeover(prefixes, place, tail[-1].place, since, last)};
            return tail + (tail->since <= last);
        }
    }
    *tail = (Start){place, place + 1};
    return tail + 1;
}

static void cut_stretch(Solver *solver, int32_t first, int32_t last, double price)
{
    const Mark *marks = solver->marks;
    const double middle = marks[first + (last - first) / 2].value;
    Prefix *prefixes = solver->prefixes;
    Start *head = solver->queue;
    Start *tail = head;

    prefixes[first] = (Prefix){0};
    for (int32_t i = first; i < last; i++) {
        prefixes[i + 1].weight = prefixes[i].weight + marks[i].weight;
        prefixes[i + 1].sum = prefixes[i].sum + marks[i].weight * (marks[i].value - middle);
        host_check_at(solver->host, i, 1);
    }
    for (int32_t end = first + 1; end <= last; end++) {
        tail = enqueue(prefixes, head, tail, end - 1, last);
        head += tail - head > 1 && head[1].since <= end;
        prefixes[end].cost = cost_through(&prefixes[head->place], &prefixes[end]) + price;
        solver->last_starts[end] = head->place;
        host_check_at(solver->host, end, 1);
    }
}

/* No cluster spans such a gap.  Sums start afresh after it, so a far mark costs no digits. */
static bool is_sure_cut(const Mark *before, const Mark *after, double price)
{
    double difference = after->value - before->value;

    return difference * difference * before->weight *
               (after->weight / (before->weight + after->weight)) >
           price;
}

/* The marks as one.  Adds their SSE to sse. */
static Mark join_marks(Host *host, const Mark *marks, int32_t first, int32_t end, double *sse)
{
    const double shift = marks[first + (end - first) / 2].value;
    double weight = 0;
    double sum = 0;

    for (int32_t i = first; i < end; i++) {
        weight += marks[i].weight;
        sum += marks[i].weight * (marks[i].value - shift);
        host_check_at(host, i, 1);
    }

    const double mean = shift + sum / weight;
    double squares = 0;

    for (int32_t i = first; i < end; i++) {
        squares += marks[i].weight * (marks[i].value - mean) * (marks[i].value - mean);
        host_check_at(host, i, 1);
    }
    *sse += squares;
    return (Mark){mean, weight};
}

/* Of a cutting with more clusters than room, only the first cuts are kept. */
static void cut_at_price(Solver *solver, double price, int32_t room, Cutting *cutting)
{
    const Mark *marks = solver->marks;

    for (int32_t first = 0, end = 1; end <= solver->count; end++) {
        if (end == solver->count || is_sure_cut(&marks[end - 1], &marks[end], price)) {
            cut_stretch(solver, first, end, price);
            first = end;
        }
        host_check_at(solver->host, end, 1);
    }
    cutting->clusters = 0;
    cutting->sse = 0;
    for (int32_t end = solver->count; end > 0; end = solver->last_starts[end])
        cutting->clusters++;
    for (int32_t end = solver->count, c = cutting->clusters; end > 0; c--) {
        if (c <= room)
            cutting->cuts[c] = end;
        join_marks(solver->host, marks, solver->last_starts[end], end, &cutting->sse);
        end = solver->last_starts[end];
    }
}

/* The start of more and the end of fewer, joined where a cluster of one lies within the other's. */
static void splice(const Cutting *fewer, Cutting *more, int k)
{
    const int extra = k - fewer->clusters;
    int c = 1;

    while (more->cuts[c + extra] > fewer->cuts[c])
        c++;
    memcpy(more->cuts + c + extra, fewer->cuts + c, (fewer->clusters - c + 1) * sizeof(int32_t));
    more->clusters = k;
}

static void swap_cuttings(Cutting *a, Cutting *b)
{
    Cutting was_a = *a;

    *a = *b;
    *b = was_a;
}

/*
 * Narrow in from both sides, starting at the price given unless that is 0, and leave the last price
 * there.  Returns the cuts, which lie in the room of 3 * (k + 1).
 */
static const int32_t *find_cuts(Solver *solver, int k, double *price, int32_t *room)
{
    Cutting fewer = {.clusters = 1, .cuts = room};
    Cutting more = {.clusters = solver->count, .cuts = room + k + 1};
    Cutting trial = {.cuts = more.cuts + k + 1};
    double guess = *price;

    for (int c = 0; c <= k; c++) {
        fewer.cuts[c] = c == 0 ? 0 : solver->count;
        more.cuts[c] = trial.cuts[c] = c;
    }
    join_marks(solver->host, solver->marks, 0, solver->count, &fewer.sse);
    for (int round = 0; fewer.clusters < k && more.clusters > k; round++) {
        const bool is_guess = guess > 0 && round < GUESSES;

        *price = is_guess ? guess : (fewer.sse - more.sse) / (more.clusters - fewer.clusters);
        cut_at_price(solver, *price, k, &trial);

        /* Where the marks are dense, the SSE falls as k^-2 and so the price as k^-3. */
        const double ratio = (double)trial.clusters / k;

        guess = *price * ratio * ratio * ratio;
        if (trial.clusters > fewer.clusters && trial.clusters < more.clusters)
            swap_cuttings(&trial, trial.clusters <= k ? &fewer : &more);
        else if (is_guess)
            guess = 0;
        else
            splice(&fewer, &more, k);
    }
    return fewer.clusters == k ? fewer.cuts : more.cuts;
}

static size_t solver_bytes(int64_t count, int k)
{
    return (count + 1) * (sizeof(Prefix) + sizeof(Start) + sizeof(int32_t)) +
           3 * ((size_t)k + 1) * sizeof(int32_t);
}

/* There must be k marks. */
static void solve(Host *host, const Line *line, int k, double *price, double *centres)
{
    Solver solver = {host, line->marks, line->count,
                     .prefixes = host_alloc(host, solver_bytes(line->count, k), 1)};
    double sse = 0;

    solver.queue = (Start *)(solver.prefixes + line->count + 1);
    solver.last_starts = (int32_t *)(solver.queue + line->count + 1);

    const int32_t *cuts = find_cuts(&solver, k, price, solver.last_starts + line->count + 1);

    for (int c = 0; c < k; c++)
        centres[c] = join_marks(host, line->marks, cuts[c], cuts[c + 1], &sse).value;
    host_free(host, solver.prefixes);
}

/* Join runs of so many marks, and shorter ones towards the ends, where outliers lie. */
static Line sketch_of(Host *host, const Line *line, int32_t run)
{
    const int32_t tapering = 2 * 16 * 32;
    Line sketch = {.marks = host_alloc(host, line->count / run + tapering, sizeof(Mark))};
    double sse = 0;

    for (int32_t first = 0, end; first < line->count; first = end) {
        end = first + (int32_t)smaller(run, 1 + smaller(first, line->count - first) / 16);
        sketch.marks[sketch.count++] = join_marks(host, line->marks, first, end, &sse);
    }
    return sketch;
}

int line_centres(Host *host, const Line *line, int k, double *centres)
{
    const int64_t run = line->count / larger(SKETCH_MARKS, SKETCH_MARKS_PER_CLUSTER * (int64_t)k);
    double price = 0;

    k = (int)smaller(k, line->count);
    if (run >= 3) {
        Line sketch = sketch_of(host, line, (int32_t)run);

        solve(host, &sketch, k, &price, centres);
        line_free(host, &sketch);
    }
    solve(host, line, k, &price, centres);
    return k;
}

double line_memory(int64_t count, int k)
{
    return (double)(count * sizeof(Mark) + solver_bytes(count, k));
}
