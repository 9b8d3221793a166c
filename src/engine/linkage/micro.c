/*
 * Micro-clusters are a rough k-means fit: a few Lloyd iterations, from centres that are drawn in
 * rounds as in Bahmani and others, "Scalable K-Means++" (2012).  The later rounds find the far
 * rows.  For 1,000 centres this is 4 to 6 times quicker than a fit of "fast" effort, at up to 4%
 * more SSE.
 *
 * That costs n * k distances.  So thousands of micro-clusters come in two levels, as in Nistér and
 * Stewénius, "Scalable Recognition with a Vocabulary Tree" (2006): one fit divides the rows into
 * cells, and a fit in each cell makes its share of the micro-clusters.
 */
#include "engine/linkage/micro.h"

#include "engine/kmeans/finish.h"
#include "engine/sampling/sample.h"

#include <string.h>

/* The linkage that follows makes up for a rough fit. */
#define SEEDING_ROUNDS 3
#define ITERATIONS 3

/*
 * On 200,000 rows of 8 features, cells make 2,000 micro-clusters 3 times quicker, and 10,000 9
 * times.
 */
#define MOST_IN_ONE_FIT 1024
#define MICRO_CLUSTERS_PER_CELL 256

typedef struct Cell {
    Points points;    /* their origins index the result's groups, unless they are NULL */
    int64_t distinct; /* rows among them */
    int share;        /* of the micro-clusters */
    int first;        /* the number of its first micro-cluster */
    Centres *centres; /* of its micro-clusters, if some row is not among the points */
} Cell;

typedef struct MicroJob {
    double *middle; /* fills in for the values that a seed lacks */
    Random random;
    bool has_other_rows; /* than the points: those of weight 0, or with no position */
    MicroClusters result;
} MicroJob;

/* Put centres on more rows, drawn in proportion to their squared distances if those are given. */
static void add_centres(Host *host, MicroJob *job, Lloyd *lloyd, int count, const double *costs)
{
    PointView sample = sample_view(host, lloyd->view, count, (Sensitivity){costs, 0}, &job->random);

    for (int64_t i = 0; i < smaller(sample.count, count); i++) {
        double *centre = lloyd_centre(lloyd, lloyd->k++);

        memcpy(centre, job->middle, lloyd->width * sizeof(double));
        centre_move_onto(lloyd->view->space, centre, sample.rows[i]);
        host_check(host);
    }
    view_free(host, &sample);
}

static void seed_in_rounds(Host *host, MicroJob *job, Lloyd *lloyd)
{
    double *costs = host_alloc(host, lloyd->view->count, sizeof(double));

    lloyd->k = 0;
    add_centres(host, job, lloyd, (lloyd->capacity + 1) / 2, NULL);
    for (int left = SEEDING_ROUNDS - 1; left > 0 && lloyd->k < lloyd->capacity; left--) {
        lloyd_assign(host, lloyd);
        measure_costs(host, &lloyd->assigner, costs);
        add_centres(host, job, lloyd, (int)divide_up(lloyd->capacity - lloyd->k, left), costs);
    }
    host_free(host, costs);
}

static KmeansFit fit_roughly(Host *host, MicroJob *job, const Points *points, int k)
{
    const KmeansSettings settings = {.k = k, .numbering.as_started = true};
    PointView view = view_of_points(host, points);
    Lloyd lloyd = lloyd_create(host, &view, k);

    host->stage = "forming micro-clusters";
    seed_in_rounds(host, job, &lloyd);

    Progress progress = lloyd_run(host, &lloyd, k, (LloydOptions){.iterations = ITERATIONS});
    KmeansFit fit = finish_fit(host, &lloyd, &settings, progress);

    lloyd_free(host, &lloyd);
    view_free(host, &view);
    return fit;
}

/*
 * With d features, k centres leave about k^(-2/d) of a cell's SSE.  So the total SSE is least with
 * shares in proportion to SSE^(d / (d + 2)).  They are rounded by the method of highest averages.
 */
static void share_out(Host *host, Cell *cells, const Tally *tally, int most)
{
    const double features = space_columns(cells->points.space);
    double *claims = host_alloc(host, tally->k, sizeof(double));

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

/* A cell for each cluster of the fit.  Its points keep their order, so equal rows stay together. */
static void split_into_cells(Host *host, const Points *all, const KmeansFit *fit, Cell *cells)
{
    const size_t row_bytes = space_columns(all->space) * sizeof(double);

    for (int c = 0; c < fit->k; c++) {
        const size_t count = (size_t)fit->tally.totals[c].rows;

        cells[c].points = (Points){
            .space = all->space,
            .rows = host_alloc(host, count, sizeof(double *)),
            .weights = all->weights != NULL ? host_alloc(host, count, sizeof(double)) : NULL,
            .origins = host_alloc(host, count, sizeof(int32_t)),
            .has_missing = all->has_missing};
    }
    for (int32_t i = 0; i < all->count; i++) {
        Cell *cell = &cells[fit->labels[i]];
        const int64_t at = cell->points.count++;

        cell->points.rows[at] = all->rows[i];
        cell->points.origins[at] = all->origins != NULL ? all->origins[i] : i;
        if (all->weights != NULL)
            cell->points.weights[at] = all->weights[i];
        cell->distinct += at == 0 || fit->labels[i - 1] != fit->labels[i] ||
                          memcmp(all->rows[i - 1], all->rows[i], row_bytes) != 0;
        host_check_at(host, i, space_columns(all->space));
    }
}

/* Fit a cell's micro-clusters, and add them to the result. */
static void fit_cell(Host *host, MicroJob *job, Cell *cell)
{
    const Points *points = &cell->points;
    const size_t width = space_centre_width(points->space);
    MicroClusters *result = &job->result;
    KmeansFit fit = fit_roughly(host, job, points, cell->share);
    double *means = result->means + result->count * width;

    cell->first = result->count;
    if (job->has_other_rows)
        cell->centres = centres_prepare(host, points->space, fit.k, fit.centres);
    memcpy(means, fit.centres, fit.k * width * sizeof(double));
    tally_move_centres(points->space, &fit.tally, means);
    for (int i = 0; i < fit.k; i++)
        result->weights[result->count++] = fit.tally.totals[i].weight;
    for (int64_t i = 0; i < points->count; i++) {
        result->groups[points->origins != NULL ? points->origins[i] : i] =
            cell->first + fit.labels[i];
        host_check_at(host, i, 1);
    }
    kmeans_fit_free(host, &fit);
}

/*
 * A row of weight 0 goes where an equal point went: to its nearest cell, and then to the nearest
 * micro-cluster there.  cell_centres is NULL if there is one cell.
 */
static void group_other_rows(Host *host, const Rows *rows, const Space *space, const Cell *cells,
                             const Centres *cell_centres, int32_t *groups)
{
    double *position = host_alloc(host, space_columns(space), sizeof(double));

    for (int64_t i = 0; i < rows->count; i++) {
        const Cell *cell = cells;
        double distance;

        if (groups[i] != NO_GROUP)
            continue;
        host_check(host);
        if (!space_place_known(space, chunk_row(rows_chunk_of(rows, i), rows->width, i), position))
            continue;
        if (cell_centres != NULL)
            cell += centres_nearest(cell_centres, position, &distance);
        groups[i] = cell->first + centres_nearest(cell->centres, position, &distance);
    }
    host_free(host, position);
}

static void fit_in_cells(Host *host, MicroJob *job, const Rows *rows, const Points *all, int most)
{
    KmeansFit fit = fit_roughly(host, job, all, most / MICRO_CLUSTERS_PER_CELL);
    const int count = fit.k;
    Centres *cell_centres = centres_prepare(host, all->space, count, fit.centres);
    Cell *cells = host_alloc_zero(host, count, sizeof(Cell));

    split_into_cells(host, all, &fit, cells);
    share_out(host, cells, &fit.tally, most);
    kmeans_fit_free(host, &fit);
    for (int c = 0; c < count; c++) {
        fit_cell(host, job, &cells[c]);
        points_free(host, &cells[c].points);
    }
    if (rows != NULL && job->has_other_rows) {
        group_other_rows(host, rows, all->space, cells, cell_centres, job->result.groups);
        for (int c = 0; c < count; c++)
            centres_free(host, cells[c].centres);
    }
    centres_free(host, cell_centres);
    host_free(host, cells);
}

MicroClusters micro_clusters_of(Host *host, const Rows *rows, const Points *points, int most,
                                uint64_t seed)
{
    const int64_t count = rows != NULL ? rows->count : points->count;
    Space space = *points->space;
    Cell whole = {.points = *points, .share = most};

    /* k-means has no manhattan metric. */
    space.metric = space.metric == METRIC_MANHATTAN ? METRIC_EUCLIDEAN : space.metric;
    whole.points.space = &space;
    whole.points.origins = rows != NULL ? points->origins : NULL;

    PointView view = view_of_points(host, &whole.points);
    MicroJob job = {
        .middle = view_middle(host, &view, NULL),
        .random = {scramble(seed)},
        .has_other_rows = count > points->count,
        .result = {.means = host_alloc(host, most, space_centre_width(&space) * sizeof(double)),
                   .weights = host_alloc(host, most, sizeof(double)),
                   .groups = no_points(host, count)},
    };

    view_free(host, &view);
    if (most > MOST_IN_ONE_FIT)
        fit_in_cells(host, &job, rows, &whole.points, most);
    else
        fit_cell(host, &job, &whole);
    if (rows != NULL && whole.centres != NULL) {
        group_other_rows(host, rows, &space, &whole, NULL, job.result.groups);
        centres_free(host, whole.centres);
    }
    host_free(host, job.middle);
    return job.result;
}
