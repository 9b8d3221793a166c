/* Turning limits into a transportation problem, and its solution into labels for whole rows. */
#include "engine/sizes/allotment.h"

#include <string.h>

/* Weights become masses that total about 2 to this power.  k times that must fit an int64_t. */
#define MASS_BITS 50

#define ROUNDING_SWEEPS 8
#define MOST_TIGHTENINGS 8

/* In units of a typical squared distance: far above rounding, and far below what moves a border. */
#define PRICE_REACH 1e-5

static PointView place_sample(Host *host, const Points *points, int64_t count)
{
    const int64_t columns = space_columns(points->space);
    PointView view = {.space = points->space,
                      .count = count,
                      .has_missing = points->has_missing,
                      .is_cached = true,
                      .placed = true};

    view.rows = host_alloc(host, count, sizeof(double *));
    view.weights = points->weights != NULL ? host_alloc(host, count, sizeof(double)) : NULL;
    view.memory = host_alloc(host, count, columns * sizeof(double));
    for (int64_t i = 0; i < count; i++) {
        const int64_t point = i * points->count / count;

        host_check_at(host, i, 1);
        view.rows[i] = points->rows[point];
        if (view.weights != NULL)
            view.weights[i] = points->weights[point];
    }
    for (int64_t first = 0; first < count; first += WALK_BATCH) {
        const int batch = (int)smaller(WALK_BATCH, count - first);

        host_check_at(host, first / WALK_BATCH, WALK_BATCH * columns);
        for (int64_t i = first + batch; i < smaller(first + batch + WALK_BATCH, count); i++)
            __builtin_prefetch(view.rows[i]);
        space_place(view.space, view.rows + first, batch, view.memory + first * columns);
        for (int64_t i = first; i < first + batch; i++)
            view.rows[i] = view.memory + i * columns;
    }
    return view;
}

static double total_weight(const double *weights, int64_t count)
{
    double total = 0;

    for (int64_t i = 0; i < count; i++)
        total += weights != NULL ? weights[i] : 1;
    return total;
}

/*
 * A row that fills a cluster alone would be split among several, and leave them empty once it is
 * whole again.  So it counts only as what fills one, and the others share what is left.
 */
static void cap_masses(Host *host, Allotment *allotment, int64_t *masses, int k)
{
    const int64_t count = allotment->view.count;
    const bool is_balanced = allotment->most - allotment->least <= count;
    int64_t cap = allotment->most < allotment->total ? allotment->most : allotment->least;

    for (;;) {
        int64_t heavy = 0;
        int64_t light_mass = 0;

        for (int64_t i = 0; i < count; i++) {
            host_check_at(host, i, 1);
            masses[i] = smaller(masses[i], cap);
            heavy += masses[i] == cap;
            light_mass += masses[i] == cap ? 0 : masses[i];
        }
        allotment->total = light_mass + heavy * cap;
        if (heavy >= k || allotment->least * k <= allotment->total)
            break;
        allotment->least = light_mass / (k - heavy);
        cap = allotment->least;
        if (is_balanced)
            allotment->most = allotment->least;
    }
    allotment->most = larger(allotment->most, divide_up(allotment->total, k));
}

static int64_t *weigh(Host *host, Allotment *allotment, const Points *points, int k,
                      SizeLimits limits)
{
    const PointView *view = &allotment->view;
    const double whole = total_weight(points->weights, points->count);
    const double sampled = total_weight(view->weights, view->count);
    int64_t *masses = host_alloc(host, view->count, sizeof(int64_t));

    allotment->total = 0;
    for (int64_t i = 0; i < view->count; i++) {
        host_check_at(host, i, 1);
        masses[i] =
            larger((int64_t)(view_weight(view, i) / sampled * (double)(1LL << MASS_BITS)), 1);
        allotment->total += masses[i];
        allotment->heaviest = larger(allotment->heaviest, masses[i]);
    }

    const double total = (double)allotment->total;

    allotment->least = smaller((int64_t)(limits.least / whole * total), allotment->total / k);
    allotment->least = larger(allotment->least, 1);
    allotment->most =
        limits.most < whole ? (int64_t)(limits.most / whole * total) : allotment->total;
    allotment->most = larger(allotment->most, divide_up(allotment->total, k));
    cap_masses(host, allotment, masses, k);
    return masses;
}

Allotment allotment_create(Host *host, const Points *points, int64_t count, int k,
                           SizeLimits limits)
{
    const int64_t all = points->count;
    Allotment allotment = {.total = count};

    host_require_memory(host, transport_memory(count, k) + (double)count *
                                                               (space_columns(points->space) + 1) *
                                                               sizeof(double));
    allotment.view = place_sample(host, points, count);
    allotment.centres = centres_create(host, points->space, k);
    allotment.transport = (Transport){
        .k = k, .count = count, .positions = allotment.view.rows, .centres = allotment.centres};
    if (limits.by_weight)
        allotment.transport.masses = weigh(host, &allotment, points, k, limits);
    else {
        allotment.least = larger((int64_t)limits.least * count / all, 1);
        allotment.most = divide_up((int64_t)fmin(limits.most, (double)all) * count, all);
    }
    transport_init(host, &allotment.transport);
    return allotment;
}

void allotment_free(Host *host, Allotment *allotment)
{
    const PointView *view = &allotment->view;

    transport_free(host, &allotment->transport);
    centres_free(host, allotment->centres);
    host_free_all(host, allotment->transport.masses, view->rows, view->weights, view->memory);
}

/* How far a load is above the limits, or if negative below them. */
static int64_t overflow(const Allotment *allotment, int64_t load)
{
    return load - smaller(larger(load, allotment->least), allotment->most);
}

/* What a change in a load adds to the sum of the squared overflows. */
static double harm(const Allotment *allotment, int64_t load, int64_t change)
{
    const double before = (double)overflow(allotment, load);
    const double after = (double)overflow(allotment, load + change);

    return after * after - before * before;
}

/*
 * Give each split row to one of its clusters: to that of its largest piece, unless another helps.
 */
static void join_split_rows(Host *host, Allotment *allotment)
{
    Transport *transport = &allotment->transport;
    const int k = transport->k;
    int64_t *loads =
        memcpy(host_alloc(host, k, sizeof(int64_t)), transport->loads, k * sizeof(int64_t));
    int *homes = host_alloc_zero(host, transport->split_slots, sizeof(int));

    for (int sweep = 0; sweep < ROUNDING_SWEEPS; sweep++) {
        for (int slot = 0; slot < transport->split_slots; slot++) {
            if (transport->split_rows[slot] < 0)
                continue;

            const int64_t *pieces = transport->pieces + (size_t)slot * k;
            const int64_t mass = transport_mass(transport, transport->split_rows[slot]);
            int home = homes[slot];

            if (sweep > 0)
                loads[home] -= mass;
            for (int j = 0; sweep == 0 && j < k; j++) {
                loads[j] -= pieces[j];
                home = pieces[j] > pieces[home] ? j : home;
            }
            for (int j = 0; sweep > 0 && j < k; j++) {
                if (pieces[j] > 0 &&
                    harm(allotment, loads[j], mass) < harm(allotment, loads[home], mass))
                    home = j;
            }
            loads[home] += mass;
            homes[slot] = home;
        }
    }
    for (int slot = 0; slot < transport->split_slots; slot++) {
        for (int j = 0; j < k && transport->split_rows[slot] >= 0; j++) {
            const int64_t piece = transport->pieces[(size_t)slot * k + j];

            if (piece > 0 && j != homes[slot])
                transport_move(host, transport, transport->split_rows[slot], j, homes[slot], piece);
        }
    }
    host_free_all(host, loads, homes);
}

/* A cluster that had only pieces takes the row that loses least, of those that are not alone. */
static void fill_empty(Host *host, Allotment *allotment, int empty)
{
    Transport *transport = &allotment->transport;
    double least = INFINITY;
    int32_t chosen = -1;

    for (int32_t row = 0; row < transport->count; row++) {
        const double *positions[] = {transport->positions[row], transport->positions[row]};
        const int32_t clusters[] = {transport->labels[row], empty};
        double sqdists[2];

        host_check_at(host, row, space_columns(allotment->view.space));
        centres_own_distances(allotment->centres, positions, clusters, 2, sqdists);

        const double loss = sqdists[1] - sqdists[0] - transport->prices[clusters[0]];

        if (loss < least && transport->loads[clusters[0]] > transport_mass(transport, row)) {
            least = loss;
            chosen = row;
        }
    }
    transport_move(host, transport, chosen, transport->labels[chosen], empty,
                   transport_mass(transport, chosen));
}

static void solve_whole(Host *host, Allotment *allotment)
{
    Transport *transport = &allotment->transport;

    transport_solve(host, transport);
    if (transport->split_slots > 0)
        join_split_rows(host, allotment);
    for (int cluster = 0; cluster < transport->k; cluster++) {
        if (transport->loads[cluster] == 0)
            fill_empty(host, allotment, cluster);
    }
}

static void solve_as_asked(Host *host, Allotment *allotment)
{
    for (int cluster = 0; cluster < allotment->transport.k; cluster++) {
        allotment->transport.least[cluster] = allotment->least;
        allotment->transport.most[cluster] = allotment->most;
    }
    solve_whole(host, allotment);
}

void allot(Host *host, Allotment *allotment, const double *centres)
{
    centres_load(host, allotment->centres, allotment->transport.k, centres);
    solve_as_asked(host, allotment);
}

/* Turning weights into masses loses up to 1 a row. */
static bool is_within_limits(const Allotment *allotment)
{
    const Transport *transport = &allotment->transport;
    const int64_t slack = transport->masses != NULL ? transport->count : 0;
    bool is_within = true;

    for (int cluster = 0; cluster < transport->k; cluster++) {
        const int64_t over = overflow(allotment, transport->loads[cluster]);

        is_within &= over <= slack && -over <= slack;
    }
    return is_within;
}

/* Aim further inside each limit that whole rows missed.  Returns false if there is no room to. */
static bool tighten(Allotment *allotment, int tries)
{
    Transport *transport = &allotment->transport;
    int64_t floors = 0;
    int64_t ceilings = 0;

    for (int cluster = 0; cluster < transport->k; cluster++) {
        const int64_t over = overflow(allotment, transport->loads[cluster]);
        const int64_t step =
            (int64_t)fmin(ldexp(fabs((double)over), 2 * tries), (double)allotment->heaviest);

        transport->most[cluster] -= over > 0 ? step : 0;
        transport->least[cluster] += over < 0 ? step : 0;
        if (transport->least[cluster] > transport->most[cluster])
            return false;
        floors += transport->least[cluster];
        ceilings += transport->most[cluster];
    }
    return floors <= allotment->total && ceilings >= allotment->total;
}

void allotment_settle(Host *host, Allotment *allotment, double scale)
{
    int tries = 0;

    while (!is_within_limits(allotment) && tries < MOST_TIGHTENINGS && tighten(allotment, tries)) {
        solve_whole(host, allotment);
        tries++;
    }
    if (tries > 0 && !is_within_limits(allotment))
        solve_as_asked(host, allotment);
    transport_clear_borders(host, &allotment->transport, PRICE_REACH * scale);
}
