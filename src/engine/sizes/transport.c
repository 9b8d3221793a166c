/*
 * Successive shortest paths on the graph of the clusters: see Ahuja, Magnanti and Orlin, "Network
 * Flows" (1993), chapter 9.
 *
 * Every row starts in its cheapest cluster under the guessed prices, and stays in a cheapest one
 * throughout.  The arc from a to b is the row of a that loses least by going to b.  Each step sends
 * mass along the shortest path from a cluster with too much to one with too little, and raises the
 * prices behind it.  So the work is one pass over the rows, and k * k steps for each row by which
 * the guess was wrong.
 *
 * Node k is a sink, to which each cluster sends its target: a load within its limits.  A cluster
 * that is dearer than the sink has its most as its target, and one that is cheaper has its least.
 */
#include "engine/sizes/transport.h"

#include "engine/sizes/sift.h"

#include <string.h>

#define LEAST_QUOTA 4

/* The next reach, over how far the prices have just moved apart. */
#define REACH_FACTOR 2

/*
 * Prices that miss the sizes by so many times their square root are first corrected on a thinned
 * sample, of at least so many rows a cluster.  Tuned on the places of 30,000 flats, in 8 to 200
 * territories.
 */
#define FAR_OFF 1.5
#define THINNING 4
#define FEWEST_THINNED_ROWS 5

/* A length below this share of the prices is their rounding. */
#define PRICE_ROUNDING 1e-14

typedef struct PathNode {
    double distance;
    int64_t excess;
    int arcs;
    int previous; /* -1 at the start of a path */
    int next;
    int32_t row; /* that goes to the next */
    int order;   /* the nodes, with the settled ones last */
} PathNode;

void transport_init(Host *host, Transport *transport)
{
    const size_t k = transport->k;
    const size_t lanes = centres_stride(transport->k + 1); /* the sink has a price too */

    transport->labels = host_alloc(host, transport->count, sizeof(int32_t));
    transport->least = host_alloc(host, 4 * k, sizeof(int64_t));
    transport->most = transport->least + k;
    transport->loads = transport->most + k;
    transport->targets = transport->loads + k;
    transport->lanes = (int)lanes;
    transport->reach = INFINITY;
    transport->prices = host_alloc_zero(host, (2 * k + SIFT_ROWS + 2) * lanes, sizeof(double));
    transport->costs = transport->prices + lanes;
    transport->bounds = transport->costs + SIFT_ROWS * lanes;
    transport->cheapest = transport->bounds + k * lanes;
    transport->guess = transport->cheapest + k * k;
    for (size_t i = 0; i < SIFT_ROWS * lanes; i++)
        transport->costs[i] = INFINITY;
    transport->lists = host_alloc_zero(host, k * k, sizeof(Shortlist));
    transport->visits = host_alloc(host, k + 1, sizeof(PathNode));
}

void transport_free(Host *host, Transport *transport)
{
    for (int pair = 0; pair < transport->k * transport->k; pair++)
        host_free(host, transport->lists[pair].moves);
    host_free_all(host, transport->labels, transport->least, transport->prices, transport->lists,
                  transport->visits, transport->split_rows, transport->pieces);
}

double transport_memory(int64_t count, int k)
{
    return (double)count * sizeof(int32_t) +
           (double)k * k * (sizeof(Shortlist) + 2 * sizeof(double) + 4 * sizeof(Move));
}

static inline int64_t *pieces_of(const Transport *transport, int32_t label)
{
    return transport->pieces + (size_t)(-1 - label) * transport->k;
}

/* How much of a row is in a cluster. */
static inline int64_t held(const Transport *transport, int64_t row, int cluster)
{
    const int32_t label = transport->labels[row];

    if (label < 0)
        return pieces_of(transport, label)[cluster];
    return label == cluster ? transport_mass(transport, row) : 0;
}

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

    while (list->count > 0 && held(transport, list->moves[0].row, from) == 0)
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

/* Put each row in its cheapest cluster.  A list is sized by what the last solution took from it. */
static void start(Host *host, Transport *transport)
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
        count += label == cluster || (label < 0 && held(transport, row, cluster) > 0);
    }
    for (int i = 0; i < count; i++)
        __builtin_prefetch(transport->positions[members[i]]);
    *next = row;
    return count;
}

/* A list has run out.  Fill all those of its cluster again, and lengthen any that was short. */
static void refill(Host *host, Transport *transport, int from)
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

    int64_t *pieces = memset(pieces_of(transport, -1 - slot), 0, bytes);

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
        kept += held(transport, list->moves[i].row, from) > 0;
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
    const int64_t was_there = held(transport, row, to);
    int32_t *label = &transport->labels[row];

    if (was_there + mass == transport_mass(transport, row)) {
        if (*label < 0)
            transport->split_rows[-1 - *label] = -1;
        *label = to;
    } else {
        if (*label >= 0)
            split(host, transport, row);
        pieces_of(transport, *label)[from] -= mass;
        pieces_of(transport, *label)[to] += mass;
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

/* How much more a cluster can send to the sink, or take back from it. */
static inline int64_t sink_room(const Transport *transport, int from, int to)
{
    return to == transport->k ? transport->most[from] - transport->targets[from]
                              : transport->targets[to] - transport->least[to];
}

/* What a unit of mass loses on an arc, prices included.  Only rounding could make that negative. */
static inline double arc_length(const Transport *transport, int from, int to)
{
    const int k = transport->k;
    const double cost = from < k && to < k                   ? transport->cheapest[from * k + to]
                        : sink_room(transport, from, to) > 0 ? 0
                                                             : INFINITY;
    const double length = cost + (transport->prices[to] - transport->prices[from]);

    return length > PRICE_ROUNDING * (fabs(transport->prices[from]) + fabs(transport->prices[to]))
               ? length
               : 0;
}

/* Returns a node that has too much, or -1.  The last source stays until it is drained. */
static int find_excesses(Transport *transport, int source)
{
    const int k = transport->k;
    PathNode *visits = transport->visits;
    int fullest = k;

    visits[k].excess = 0;
    for (int node = 0; node < k; node++) {
        visits[node].excess = transport->loads[node] - transport->targets[node];
        visits[k].excess -= visits[node].excess;
    }
    if (source >= 0 && visits[source].excess > 0)
        return source;
    for (int node = 0; node < k; node++)
        fullest = visits[node].excess > visits[fullest].excess ? node : fullest;
    return visits[fullest].excess > 0 ? fullest : -1;
}

static inline bool is_shorter(double distance, int arcs, double other_distance, int other_arcs)
{
    return (distance < other_distance) | ((distance == other_distance) & (arcs < other_arcs));
}

/*
 * Dijkstra's search for the nearest node with too little, which it returns.  The prices rise so
 * that the path to it is free.
 *
 * Of equal paths it takes that of fewest arcs, as Edmonds and Karp do.  Among tied rows, a sliver
 * of weight could otherwise go to and fro for ever.
 */
static int find_path(Transport *transport, int source)
{
    PathNode *visits = transport->visits;
    const int nodes = transport->k + 1;
    int open = nodes;
    int nearest = source;

    for (int node = 0; node < nodes; node++) {
        visits[node].distance = node == source ? 0 : INFINITY;
        visits[node].arcs = 0;
        visits[node].previous = -1;
        visits[node].order = node;
    }
    while (visits[visits[nearest].order].excess >= 0) {
        const int from = visits[nearest].order;
        const double base = visits[from].distance;
        const int arcs = visits[from].arcs + 1;
        double least = INFINITY;
        int fewest = 0;

        visits[nearest].order = visits[--open].order;
        visits[open].order = from;
        for (int i = 0; i < open; i++) {
            const int to = visits[i].order;
            const double distance = base + arc_length(transport, from, to);
            PathNode *visit = &visits[to];

            if (is_shorter(distance, arcs, visit->distance, visit->arcs)) {
                visit->distance = distance;
                visit->arcs = arcs;
                visit->previous = from;
            }

            const bool is_nearest = is_shorter(visit->distance, visit->arcs, least, fewest);

            nearest = is_nearest ? i : nearest;
            fewest = is_nearest ? visit->arcs : fewest;
            least = is_nearest ? visit->distance : least;
        }
        assert(least < INFINITY);
        transport->work += 8.0 * open;
    }

    const int end = visits[nearest].order;

    for (int i = open; i < nodes; i++)
        transport->prices[visits[i].order] +=
            visits[end].distance - visits[visits[i].order].distance;
    for (int node = end; node != source; node = visits[node].previous)
        visits[visits[node].previous].next = node;
    return end;
}

/* Choose the rows of the path, and return the mass that it can carry: 0 if a list had run out. */
static int64_t load_path(Host *host, Transport *transport, int source, int end)
{
    const int k = transport->k;
    PathNode *visits = transport->visits;
    int64_t mass = smaller(visits[source].excess, -visits[end].excess);
    int32_t arriving = -1;

    for (int from = source; from != end; arriving = visits[from].row, from = visits[from].next) {
        const int to = visits[from].next;

        visits[from].row = -1;
        if (from == k || to == k) {
            mass = smaller(mass, sink_room(transport, from, to));
            continue;
        }

        const Shortlist *list = &transport->lists[from * k + to];

        if (list->count == 0) {
            refill(host, transport, from);
            return 0;
        }
        visits[from].row = list->moves[0].row;

        /* A row that only passes through is not held up by the little of it that is here. */
        if (visits[from].row != arriving)
            mass = smaller(mass, held(transport, visits[from].row, from));
    }
    return mass;
}

/*
 * The price to count from.  It is the sink's, unless the limits leave the sink no say.  Then it is
 * the median, so that one cluster far away cannot make all other prices too large to be precise.
 */
static double base_price(const Transport *transport)
{
    const double *prices = transport->prices;
    const int k = transport->k;
    double median = -INFINITY;

    if (transport->most[0] - transport->least[0] >
        (transport->masses != NULL ? transport->count : 1))
        return prices[k];
    for (int j = 0; j < k; j++) {
        int cheaper = 0;

        for (int other = 0; other < k; other++)
            cheaper += prices[other] < prices[j];
        median = cheaper <= k / 2 && prices[j] > median ? prices[j] : median;
    }
    return median;
}

/* Whether the guess leaves more rows to move than the prices of a sample would. */
static bool is_far_off(const Transport *transport)
{
    const int k = transport->k;
    const double usual_size = (double)transport->count / k;
    double total = 0;
    double over = 0;
    double under = 0;

    for (int j = 0; j < k; j++) {
        total += (double)transport->loads[j];
        over += (double)larger(transport->loads[j] - transport->most[j], 0);
        under += (double)larger(transport->least[j] - transport->loads[j], 0);
    }
    return usual_size >= FEWEST_THINNED_ROWS * THINNING &&
           fmax(over, under) / total > FAR_OFF / sqrt(usual_size);
}

/* Take the prices from the same problem on every few rows. */
static void solve_thinned(Host *host, Transport *transport)
{
    const Transport whole = *transport;
    const int k = whole.k;
    const int64_t count = whole.count / THINNING;
    const double **positions = host_alloc(host, count, sizeof(double *));
    int64_t *masses = whole.masses != NULL ? host_alloc(host, count, sizeof(int64_t)) : NULL;
    int64_t *limits = host_alloc(host, 2 * (size_t)k, sizeof(int64_t));
    int64_t total = 0;
    int64_t kept = 0;

    for (int64_t i = 0; i < count; i++) {
        host_check_at(host, i, 1);
        positions[i] = whole.positions[i * THINNING];
        kept += transport_mass(&whole, i * THINNING);
        if (masses != NULL)
            masses[i] = whole.masses[i * THINNING];
    }
    for (int j = 0; j < k; j++)
        total += whole.loads[j];

    /* Rounded outwards, and past any error of the product, so that they still have room. */
    for (int j = 0; j < k; j++) {
        const double share = (double)kept / (double)total;

        limits[j] = (int64_t)((double)whole.least[j] * share * (1 - 1e-12));
        limits[k + j] = (int64_t)((double)whole.most[j] * share * (1 + 1e-12)) + 1;
    }
    transport->count = count;
    transport->positions = positions;
    transport->masses = masses;
    transport->incumbents = NULL;
    transport->least = limits;
    transport->most = limits + k;
    transport_solve(host, transport);
    transport->count = whole.count;
    transport->positions = whole.positions;
    transport->masses = whole.masses;
    transport->incumbents = whole.incumbents;
    transport->least = whole.least;
    transport->most = whole.most;
    host_free_all(host, positions, masses, limits);
}

void transport_solve(Host *host, Transport *transport)
{
    const int k = transport->k;
    const PathNode *visits = transport->visits;
    double *prices = transport->prices;
    double lowest = INFINITY;
    double highest = -INFINITY;

    start(host, transport);
    if (is_far_off(transport)) {
        solve_thinned(host, transport);
        start(host, transport);
    }
    memcpy(transport->guess, prices, k * sizeof(double));
    prices[k] = 0;
    for (int j = 0; j < k; j++) {
        const int64_t wanted = prices[j] > 0 ? INT64_MAX : prices[j] < 0 ? 0 : transport->loads[j];

        transport->targets[j] = smaller(larger(wanted, transport->least[j]), transport->most[j]);
    }
    for (int source = -1; (source = find_excesses(transport, source)) >= 0;) {
        const int end = find_path(transport, source);
        const int64_t mass = load_path(host, transport, source, end);

        host_check(host);
        for (int from = source; mass > 0 && from != end; from = visits[from].next) {
            const int to = visits[from].next;

            if (to == k)
                transport->targets[from] += mass;
            else if (from == k)
                transport->targets[to] -= mass;
            else
                transport_move(host, transport, visits[from].row, from, to, mass);
        }
    }

    const double base = base_price(transport);

    for (int j = 0; j < k; j++) {
        prices[j] -= base;
        lowest = fmin(lowest, prices[j] - transport->guess[j]);
        highest = fmax(highest, prices[j] - transport->guess[j]);
    }
    transport->reach = highest > lowest ? REACH_FACTOR * (highest - lowest) : INFINITY;
}

/*
 * The distances from any one cluster are a shift that keeps every label, and that frees each arc
 * into that cluster unless it lies on a cycle of no length.  Their mean frees all such arcs at
 * once.
 */
void transport_clear_borders(Host *host, Transport *transport, double reach)
{
    const int k = transport->k;
    double *distances = host_alloc(host, (size_t)k * k, sizeof(double));

    /* The bound of an empty list may be close, where no row is. */
    for (int pair = 0; pair < k * k; pair++) {
        const int from = pair / k;

        if (from != pair % k && transport->lists[pair].count == 0 &&
            arc_length(transport, from, pair % k) < reach)
            refill(host, transport, from);
    }
    for (int from = 0; from < k; from++) {
        for (int to = 0; to < k; to++)
            distances[from * k + to] =
                from == to ? 0 : fmin(arc_length(transport, from, to), reach);
    }
    for (int via = 0; via < k; via++) {
        host_check(host);
        for (int from = 0; from < k; from++) {
            for (int to = 0; to < k; to++) {
                const double detour = distances[from * k + via] + distances[via * k + to];
                double *direct = &distances[from * k + to];

                *direct = detour < *direct ? detour : *direct;
            }
        }
    }
    for (int to = 0; to < k; to++) {
        double total = 0;

        for (int from = 0; from < k; from++)
            total += distances[from * k + to];
        transport->prices[to] -= total / k;
    }
    host_free(host, distances);
}
