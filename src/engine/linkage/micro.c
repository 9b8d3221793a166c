/*
 * A few Lloyd iterations from centres that are seeded in rounds, as in k-means|| (Bahmani and
 * others, 2012): the later rounds find the far rows.
 *
 * That costs n * k distances.  So thousands of micro-clusters come in two levels, as in a
 * vocabulary tree (Nister and Stewenius, 2006): one fit makes cells, and one in each cell makes its
 * share of the micro-clusters.  A row then meets some hundreds of centres, however many there are.
 */
#include "engine/linkage/micro.h"

#include "engine/kmeans/finish.h"
#include "engine/sampling/sample.h"

#include <string.h>

/* The linkage that follows makes up for a rough fit. */
#define SEEDING_ROUNDS 3
#define ITERATIONS 3

#define MOST_IN_ONE_FIT 1024
#define MICRO_CLUSTERS_PER_CELL 256

typedef struct Cell {
    int64_t start;    /* of its points, in the order by cell */
    int64_t distinct; /* rows */
    int share;        /* of the micro-clusters */
    int first;        /* and the number of its first */
    Centres *centres; /* of those, if some row is no point */
} Cell;

typedef struct Gathering {
    Points points;
    double *middle; /* fills in for the values that a seed lacks */
    Random random;
    bool has_other_rows;

    Cell *cells; /* with one more, where the last ends */
    int cell_count;
    Centres *cell_centres; /* NULL with one cell, or if every row is a point */
    int32_t *order;        /* the points by cell; NULL with one cell */

    const int32_t *origins; /* each point's place in the groups; NULL if its own number */
    MicroClusters result;
} Gathering;

/* Put centres on some more rows, drawn in proportion to their costs if those are given. */
static void add_centres(Host *host, Gathering *gathering, Lloyd *lloyd, int count,
                        const double *costs)
{
    PointView sample =
        sample_view(host, lloyd->view, count, (Sensitivity){costs, 0}, &gathering->random);

    for (int64_t i = 0; i < smaller(sample.count, count); i++) {
        double *centre = lloyd_centre(lloyd, lloyd->k++);

        memcpy(centre, gathering->middle, lloyd->width * sizeof(double));
        centre_move_onto(lloyd->view->space, centre, sample.rows[i]);
        host_check(host);
    }
    view_free(host, &sample);
}

static void seed_in_rounds(Host *host, Gathering *gathering, Lloyd *lloyd)
{
    double *costs = host_alloc(host, lloyd->view->count, sizeof(double));

    lloyd->k = 0;
    add_centres(host, gathering, lloyd, (lloyd->capacity + 1) / 2, NULL);
    for (int left = SEEDING_ROUNDS - 1; left > 0 && lloyd->k < lloyd->capacity; left--) {
        lloyd_assign(host, lloyd);
        measure_costs(host, &lloyd->assigner, costs);
        add_centres(host, gathering, lloyd, (int)divide_up(lloyd->capacity - lloyd->k, left),
                    costs);
    }
    host_free(host, costs);
}

static KmeansFit fit_roughly(Host *host, Gathering *gathering, const Points *points, int k)
{
    const KmeansSettings settings = {.k = k, .numbering.as_started = true};
    PointView view = view_of_points(host, points);
    Lloyd lloyd = lloyd_create(host, &view, k);

    host->stage = "forming micro-clusters";
    seed_in_rounds(host, gathering, &lloyd);

    Progress progress = lloyd_run(host, &lloyd, k, (LloydOptions){.iterations = ITERATIONS});
    KmeansFit fit = finish_fit(host, &lloyd, &settings, progress);

    lloyd_free(host, &lloyd);
    view_free(host, &view);
    return fit;
}

static Centres *centres_for_other_rows(Host *host, const Gathering *gathering, const KmeansFit *fit)
{
    return gathering->has_other_rows
               ? centres_prepare(host, gathering->points.space, fit->k, fit->centres)
               : NULL;
}

/* A stable counting sort, which also counts the different rows: equal ones are neighbours. */
static void order_by_cell(Host *host, Gathering *gathering, const KmeansFit *fit)
{
    const double **rows = gathering->points.rows;
    const size_t row_bytes = space_columns(gathering->points.space) * sizeof(double);
    Cell *cells = gathering->cells;

    gathering->order = host_alloc(host, gathering->points.count, sizeof(int32_t));
    for (int c = 0; c <= fit->k; c++)
        cells[c].start = (c > 0 ? cells[c - 1].start : 0) +
                         (c < fit->k ? (int64_t)fit->tally.totals[c].rows : 0);
    for (int32_t i = (int32_t)gathering->points.count - 1; i >= 0; i--) {
        Cell *cell = &cells[fit->labels[i]];

        gathering->order[--cell->start] = i;
        cell->distinct += i == 0 || fit->labels[i - 1] != fit->labels[i] ||
                          memcmp(rows[i - 1], rows[i], row_bytes) != 0;
        host_check_at(host, i, 1);
    }
}

/*
 * With d features, k centres leave about k^(-2/d) of a cell's SSE.  So the total is least with
 * shares in proportion to SSE^(d / (d + 2)), and those are dealt by highest averages.
 */
static void share_out(Host *host, Gathering *gathering, const Tally *tally, int most)
{
    const double features = space_columns(gathering->points.space);
    double *claims = host_alloc(host, tally->k, sizeof(double));
    Cell *cells = gathering->cells;

    for (int c = 0; c < tally->k; c++) {
        claims[c] = pow(tally->totals[c].sse, features / (features + 2));
        cells[c].share = 1;
    }
    for (int dealt = tally->k; dealt < most; dealt++) {
        int best = -1;

        for (int c = 0; c < tally->k; c++) {
            if (cells[c].share < cells[c].distinct &&
                (best < 0 || claims[c] * cells[best].share > claims[best] * cells[c].share))
                best = c;
        }
        if (best < 0)
            break;
        cells[best].share++;
        host_check(host);
    }
    host_free(host, claims);
}

static void make_cells(Host *host, Gathering *gathering, int most)
{
    const int wanted = most > MOST_IN_ONE_FIT ? most / MICRO_CLUSTERS_PER_CELL : 1;

    gathering->cells = host_alloc_zero(host, wanted + 1, sizeof(Cell));
    gathering->cell_count = 1;
    gathering->cells[0].share = most;
    if (wanted == 1)
        return;

    KmeansFit fit = fit_roughly(host, gathering, &gathering->points, wanted);

    gathering->cell_count = fit.k;
    gathering->cell_centres = centres_for_other_rows(host, gathering, &fit);
    order_by_cell(host, gathering, &fit);
    share_out(host, gathering, &fit.tally, most);
    kmeans_fit_free(host, &fit);
}

/* They have no origins.  Release them with points_free. */
static Points points_of_cell(Host *host, const Gathering *gathering, const Cell *cell)
{
    const Points *all = &gathering->points;
    const int64_t count = cell[1].start - cell->start;
    Points own = {.space = all->space,
                  .count = count,
                  .rows = host_alloc(host, count, sizeof(double *)),
                  .weights = all->weights != NULL ? host_alloc(host, count, sizeof(double)) : NULL,
                  .has_missing = all->has_missing};

    for (int64_t i = 0; i < count; i++) {
        const int32_t point = gathering->order[cell->start + i];

        own.rows[i] = all->rows[point];
        if (own.weights != NULL)
            own.weights[i] = all->weights[point];
        host_check_at(host, i, 1);
    }
    return own;
}

/* Fit a cell's micro-clusters to its points, and add them to the result. */
static void fill_cell(Host *host, Gathering *gathering, Cell *cell, const Points *points)
{
    const size_t width = space_centre_width(points->space);
    MicroClusters *result = &gathering->result;
    KmeansFit fit = fit_roughly(host, gathering, points, cell->share);
    double *means = result->means + result->count * width;

    cell->first = result->count;
    cell->centres = centres_for_other_rows(host, gathering, &fit);
    memcpy(means, fit.centres, fit.k * width * sizeof(double));
    tally_move_centres(points->space, &fit.tally, means);
    for (int i = 0; i < fit.k; i++)
        result->weights[result->count++] = fit.tally.totals[i].weight;
    for (int64_t i = 0; i < points->count; i++) {
        int64_t point = gathering->order != NULL ? gathering->order[cell->start + i] : i;

        result->groups[gathering->origins != NULL ? gathering->origins[point] : point] =
            cell->first + fit.labels[i];
        host_check_at(host, i, 1);
    }
    kmeans_fit_free(host, &fit);
}

static void fill_cells(Host *host, Gathering *gathering)
{
    if (gathering->order == NULL) {
        fill_cell(host, gathering, gathering->cells, &gathering->points);
        return;
    }
    for (Cell *cell = gathering->cells; cell < gathering->cells + gathering->cell_count; cell++) {
        Points points = points_of_cell(host, gathering, cell);

        fill_cell(host, gathering, cell, &points);
        points_free(host, &points);
    }
}

/* A row that is no point takes the way that an equal point took: through its nearest cell. */
static void group_other_rows(Host *host, const Gathering *gathering, const Rows *rows)
{
    const Space *space = gathering->points.space;
    int32_t *groups = gathering->result.groups;
    double *position = host_alloc(host, space_columns(space), sizeof(double));

    for (int64_t i = 0; i < rows->count; i++) {
        const Cell *cell = gathering->cells;
        double distance;

        if (groups[i] != NO_GROUP)
            continue;
        host_check(host);
        if (!space_place_known(space, chunk_row(rows_chunk_of(rows, i), rows->width, i), position))
            continue;
        if (gathering->cell_centres != NULL)
            cell += centres_nearest(gathering->cell_centres, position, &distance);
        groups[i] = cell->first + centres_nearest(cell->centres, position, &distance);
    }
    host_free(host, position);
}

static double *middle_of(Host *host, const Points *points)
{
    PointView view = view_of_points(host, points);
    double *middle = view_middle(host, &view, NULL);

    view_free(host, &view);
    return middle;
}

static void gathering_free(Host *host, Gathering *gathering)
{
    for (int c = 0; c < gathering->cell_count && gathering->has_other_rows; c++)
        centres_free(host, gathering->cells[c].centres);
    if (gathering->cell_centres != NULL)
        centres_free(host, gathering->cell_centres);
    host_free(host, gathering->cells);
    host_free(host, gathering->order);
    host_free(host, gathering->middle);
}

MicroClusters micro_clusters_of(Host *host, const Rows *rows, const Points *points, int most,
                                uint64_t seed)
{
    const int64_t count = rows != NULL ? rows->count : points->count;
    Space for_means = *points->space;
    Gathering gathering = {
        .points = *points,
        .random = {scramble(seed)},
        .has_other_rows = count > points->count,
        .origins = rows != NULL ? points->origins : NULL,
        .result = {.means = host_alloc(host, most, space_centre_width(&for_means) * sizeof(double)),
                   .weights = host_alloc(host, most, sizeof(double)),
                   .groups = no_groups(host, count)},
    };

    if (for_means.metric == METRIC_MANHATTAN)
        for_means.metric = METRIC_EUCLIDEAN;
    gathering.points.space = &for_means;
    gathering.middle = middle_of(host, &gathering.points);
    make_cells(host, &gathering, most);
    fill_cells(host, &gathering);
    if (rows != NULL && gathering.has_other_rows)
        group_other_rows(host, &gathering, rows);
    gathering_free(host, &gathering);
    return gathering.result;
}
