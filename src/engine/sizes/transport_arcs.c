/*
 * Each pair of clusters has a short list of the rows that lose least by going from one to the
 * other.  The lists are kept right as rows move, and filled again when one runs out.
 */
#include "engine/sizes/transport_arcs.h"

#include "engine/sizes/sift.h"

#include <string.h>

#define LEAST_QUOTA 4

/* Returns the row's cost in each cluster, which it keeps at a place in the batch. */
static inline const double *measure(Transport *transport, int64_t row, int place)
{
    double *costs = transport->costs + (size_t)place * transport->lanes;

    centres_distances(transport->centres, transport->positions[row], costs);
    if (transport->incumbents != NULL && transport->incumbents[row] >= 0)
        costs[transport->incumbents[row]] -= transport->loyalty;
    return costs;
}

static inline double *bounds_of(const Transport *transport, int from)
{
    return transport->bounds + (size_t)from * transport->lanes;
}

static int64_t values_per_row(const Transport *transport)
{
    return (int64_t)transport->k *
           (transport->centres->numbers + transport->centres->categories + 8);
}

static void open_lists(Transport *transport, int from, double reach)
{
    const double *prices = transport->prices;

    for (int to = 0; to < transport->k; to++) {
        transport->lists[from * transport->k + to].count = 0;
        bounds_of(transport, from)[to] = to == from ? -INFINITY : prices[from] - prices[to] + reach;
    }
}

static inline void offer_moves(Host *host, Transport *transport, int32_t row, int from,
                               const double *costs)
{
    const int k = transport->k;
    const double own = costs[from];
    double *bounds = bounds_of(transport, from);

    for (int to = 0; to < k; to++) {
        if (__builtin_expect(costs[to] - own < bounds[to], 0))
            shortlist_offer(host, &transport->lists[from * k + to], (Move){costs[to] - own, row},
                            &bounds[to]);
    }
}

/* Drop the moves of rows that have left, from the top of a list. */
static void update_cheapest(Transport *transport, int from, int to)
{
    const int pair = from * transport->k + to;
    Shortlist *list = &transport->lists[pair];

    while (list->count > 0 && transport_held(transport, list->moves[0].row, from) == 0)
        shortlist_pop(list);
    transport->cheapest[pair] =
        list->count > 0 ? list->moves[0].cost : bounds_of(transport, from)[to];
}

static void close_lists(Host *host, Transport *transport, int from)
{
    for (int to = 0; to < transport->k; to++) {
        shortlist_close(host, &transport->lists[from * transport->k + to]);
        update_cheapest(transport, from, to);
    }
}

void arcs_start(Host *host, Transport *transport)
{
    const int k = transport->k;
    const int64_t values = values_per_row(transport);

    for (Shortlist *list = transport->lists; list < transport->lists + (size_t)k * k; list++) {
        list->quota = larger(list->quota - list->quota / 3, 2 * list->taken + LEAST_QUOTA);
        list->taken = 0;
    }
    for (int slot = 0; slot < transport->split_slots; slot++)
        transport->split_rows[slot] = -1;
    for (int cluster = 0; cluster < k; cluster++) {
        transport->loads[cluster] = 0;
        open_lists(transport, cluster, transport->reach);
    }
    for (int64_t first = 0; first < transport->count; first += SIFT_ROWS) {
        const int rows = (int)smaller(SIFT_ROWS, transport->count - first);
        int32_t *labels = transport->labels + first;

        host_check_at(host, first / SIFT_ROWS, SIFT_ROWS * values);
        for (int i = 0; i < rows; i++) {
            __builtin_prefetch(
                transport->positions[smaller(first + i + SIFT_ROWS, transport->count - 1)]);
            measure(transport, first + i, i);
        }

        uint32_t listed = SIMD_PICK(sift_kernels)
                              ->sift(transport->costs, rows, transport->lanes, transport->prices,
                                     transport->bounds, labels);

        for (int i = 0; i < rows; i++)
            transport->loads[labels[i]] += transport_mass(transport, first + i);
        for (; listed != 0; listed &= listed - 1) {
            const int i = __builtin_ctz(listed);

            offer_moves(host, transport, (int32_t)first + i, labels[i],
                        transport->costs + (size_t)i * transport->lanes);
        }
    }
    for (int cluster = 0; cluster < k; cluster++)
        close_lists(host, transport, cluster);
    transport->work += (double)transport->count * (double)values;
}

/* Write the next rows that a cluster has some of, and start to fetch them.  Returns how many. */
static int next_members(Host *host, const Transport *transport, int cluster, int32_t *next,
                        int32_t *members)
{
    int count = 0;
    int32_t row = *next;

    for (; row < transport->count && count < SIFT_ROWS; row++) {
        const int32_t label = transport->labels[row];

        host_check_at(host, row, 1);
        members[count] = row;
        count += label == cluster || (label < 0 && transport_held(transport, row, cluster) > 0);
    }
    for (int i = 0; i < count; i++)
        __builtin_prefetch(transport->positions[members[i]]);
    *next = row;
    return count;
}

void arcs_refill(Host *host, Transport *transport, int from)
{
    const int k = transport->k;
    const int64_t usual_size = transport->count / k;
    int32_t members[SIFT_ROWS] = {0};

    for (Shortlist *list = &transport->lists[(size_t)from * k];
         list < &transport->lists[(size_t)(from + 1) * k]; list++) {
        /* Prices from a sample miss a size by a few times its square root. */
        if (2 * list->taken >= list->quota)
            list->quota = larger(4 * list->taken, 4 * (int64_t)sqrt((double)usual_size));
    }
    open_lists(transport, from, INFINITY);
    for (int32_t next = 0; next < transport->count;) {
        const int count = next_members(host, transport, from, &next, members);

        host_check(host);
        for (int i = 0; i < count; i++)
            offer_moves(host, transport, members[i], from, measure(transport, members[i], 0));
        transport->work += (double)(count * values_per_row(transport));
    }
    close_lists(host, transport, from);
    transport->work += (double)transport->count;
}

/* Give a whole row a slot for its pieces. */
static void split(Host *host, Transport *transport, int32_t row)
{
    const size_t bytes = transport->k * sizeof(int64_t);
    int slot = 0;

    while (slot < transport->split_slots && transport->split_rows[slot] >= 0)
        slot++;
    if (slot == transport->split_slots) {
        const int slots = 2 * slot + transport->k;
        int32_t *rows =
            memset(host_alloc(host, slots, sizeof(int32_t)), -1, slots * sizeof(int32_t));
        int64_t *pieces = host_alloc(host, slots, bytes);

        if (slot > 0) {
            memcpy(rows, transport->split_rows, slot * sizeof(int32_t));
            memcpy(pieces, transport->pieces, slot * bytes);
        }
        host_free_all(host, transport->split_rows, transport->pieces);
        transport->split_rows = rows;
        transport->pieces = pieces;
        transport->split_slots = slots;
    }

    int64_t *pieces = memset(transport_pieces(transport, -1 - slot), 0, bytes);

    pieces[transport->labels[row]] = transport_mass(transport, row);
    transport->split_rows[slot] = row;
    transport->labels[row] = -1 - slot;
}

/* Rows pass through a cluster on their way to others, and would fill every list of it. */
static void prune(Host *host, Transport *transport, int from, int to)
{
    Shortlist *list = &transport->lists[from * transport->k + to];
    int64_t kept = 0;

    for (int64_t i = 0; i < list->count; i++) {
        list->moves[kept] = list->moves[i];
        kept += transport_held(transport, list->moves[i].row, from) > 0;
    }
    list->count = kept;
    shortlist_trim(host, list, &bounds_of(transport, from)[to]);
    shortlist_close(host, list);
}

static void list_arrival(Host *host, Transport *transport, int32_t row, int cluster)
{
    const double *costs = measure(transport, row, 0);

    for (int to = 0; to < transport->k; to++) {
        const int pair = cluster * transport->k + to;
        const double cost = costs[to] - costs[cluster];

        if (cost < bounds_of(transport, cluster)[to]) {
            shortlist_push(host, &transport->lists[pair], (Move){cost, row});
            if (transport->lists[pair].count >= 4 * transport->lists[pair].quota)
                prune(host, transport, cluster, to);
            transport->cheapest[pair] = transport->lists[pair].moves[0].cost;
        }
    }
    transport->work += (double)values_per_row(transport);
}

void transport_move(Host *host, Transport *transport, int32_t row, int from, int to, int64_t mass)
{
    const int64_t was_there = transport_held(transport, row, to);
    int32_t *label = &transport->labels[row];

    if (was_there + mass == transport_mass(transport, row)) {
        if (*label < 0)
            transport->split_rows[-1 - *label] = -1;
        *label = to;
    } else {
        if (*label >= 0)
            split(host, transport, row);
        transport_pieces(transport, *label)[from] -= mass;
        transport_pieces(transport, *label)[to] += mass;
    }
    transport->lists[from * transport->k + to].taken++;
    transport->loads[from] -= mass;
    transport->loads[to] += mass;
    if (was_there == 0)
        list_arrival(host, transport, row, to);
    for (int other = 0; other < transport->k; other++) {
        const Shortlist *list = &transport->lists[from * transport->k + other];

        if (list->count > 0 && list->moves[0].row == row)
            update_cheapest(transport, from, other);
    }
}
