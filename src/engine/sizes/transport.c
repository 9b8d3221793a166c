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
#include "engine/sizes/transport_arcs.h"

#include <string.h>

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
            arcs_refill(host, transport, from);
            return 0;
        }
        visits[from].row = list->moves[0].row;

        /* A row that only passes through is not held up by the little of it that is here. */
        if (visits[from].row != arriving)
            mass = smaller(mass, transport_held(transport, visits[from].row, from));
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

    arcs_start(host, transport);
    if (is_far_off(transport)) {
        solve_thinned(host, transport);
        arcs_start(host, transport);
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
            arcs_refill(host, transport, from);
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
