/*
 * Silhouettes (Rousseeuw, 1987), in n^2 * columns steps and linear memory.
 *
 * The points are sorted by all their labels, and equal ones are tied into knots.  A run of knots
 * that share every label is a piece.  A probe, which is a block of knots, sums its distances to
 * each piece and adds that to the piece's cluster in every labelling.  So twenty labellings cost
 * little more than one.  Probes advance a stretch of pieces at a time, which keeps tasks short.
 */
#include "engine/validity/silhouette.h"

#include "engine/validity/silhouette_kernels.h"

#include <string.h>

/* A stretch has about so many values, and a piece no more. */
#define STRETCH_VALUES 131072
#define PROBES_PER_THREAD 16
/* Probes with many sums are fewer, down to one a thread. */
#define PROBE_BYTES 16e6

/* Per lane: the sum of its distances to its own cluster, and the least mean to any other. */
typedef struct Standing {
    double own[BLOCK_SITES];
    double nearest[BLOCK_SITES];
} Standing;

typedef struct Probe {
    const Knot *knots;
    int count;
    double *block;
    double *sums; /* [sum_count][BLOCK_SITES] */
    Standing standing;
} Probe;

typedef struct Job {
    const Points *points;
    const Labelling *labellings;
    int count;
    UniquePoints unique;
    int32_t *order; /* the points, by their labels and then their site */
    Knot *knots;    /* with one more, where the last ends */
    int32_t knot_count;
    int32_t *pieces; /* the first knot of each, and one more */
    int32_t piece_count;

    /* The first labelling's clusters come one after another, so they take turns at sum 0. */
    int64_t sum_count;
    int64_t *first_sums; /* per labelling */
    double **weights;    /* per labelling and cluster */

    Probe *probes;
    int32_t first_piece; /* of this stretch */
    int32_t end_piece;
} Job;

/* A stable counting sort of the order, by keys below the limit. */
static void sort_by(Host *host, Job *job, const int32_t *keys, int32_t limit)
{
    const int64_t count = job->points->count;
    int32_t *cursors = host_alloc_zero(host, (size_t)limit + 1, sizeof(int32_t));
    int32_t *sorted = host_alloc(host, count, sizeof(int32_t));

    for (int64_t i = 0; i < count; i++) {
        cursors[keys[i] + 1]++;
        host_check_at(host, i, 1);
    }
    for (int32_t key = 0; key < limit; key++)
        cursors[key + 1] += cursors[key];
    for (int64_t i = 0; i < count; i++) {
        int32_t point = job->order != NULL ? job->order[i] : (int32_t)i;

        sorted[cursors[keys[point]]++] = point;
        host_check_at(host, i, 1);
    }
    host_free(host, cursors);
    host_free(host, job->order);
    job->order = sorted;
}

static bool share_labels(const Job *job, int32_t a, int32_t b)
{
    for (int l = 0; l < job->count; l++) {
        if (job->labellings[l].labels[a] != job->labellings[l].labels[b])
            return false;
    }
    return true;
}

static int32_t stretch_knots(const Space *space)
{
    return (int32_t)larger(STRETCH_VALUES / (space_columns(space) + 8), 1);
}

static void tie_knots(Host *host, Job *job, const int32_t *site_of_point)
{
    const int64_t count = job->points->count;
    const int32_t longest = stretch_knots(job->points->space);

    job->knots = host_alloc(host, count + 1, sizeof(Knot));
    job->pieces = host_alloc(host, count + 1, sizeof(int32_t));
    for (int32_t i = 0; i < count; i++) {
        const int32_t point = job->order[i];
        const bool goes_on = i > 0 && share_labels(job, point, job->order[i - 1]);

        if (!goes_on || site_of_point[point] != site_of_point[job->order[i - 1]]) {
            if (!goes_on || job->knot_count - job->pieces[job->piece_count - 1] == longest)
                job->pieces[job->piece_count++] = job->knot_count;
            job->knots[job->knot_count++] = (Knot){site_of_point[point], i, 0};
        }
        job->knots[job->knot_count - 1].weight += points_weight(job->points, point);
        host_check_at(host, i, 1);
    }
    job->knots[job->knot_count].first = (int32_t)count;
    job->pieces[job->piece_count] = job->knot_count;
}

static void weigh_clusters(Host *host, Job *job)
{
    job->first_sums = host_alloc(host, job->count, sizeof(int64_t));
    job->weights = host_alloc(host, job->count, sizeof(double *));
    for (int l = 0; l < job->count; l++) {
        const Labelling *labelling = &job->labellings[l];

        job->first_sums[l] = job->sum_count;
        job->sum_count += l == 0 ? 1 : labelling->k;
        job->weights[l] = host_alloc_zero(host, labelling->k, sizeof(double));
        for (int64_t i = 0; i < job->points->count; i++) {
            job->weights[l][labelling->labels[i]] += points_weight(job->points, i);
            host_check_at(host, i, 1);
        }
    }
}

static int32_t knot_label(const Job *job, int labelling, const Knot *knot)
{
    return job->labellings[labelling].labels[job->order[knot->first]];
}

static void clear_standing(Probe *probe)
{
    for (int lane = 0; lane < BLOCK_SITES; lane++)
        probe->standing.nearest[lane] = INFINITY;
}

/* Take in the sums of the distances to one whole cluster, and clear them. */
static void meet_cluster(const Job *job, Probe *probe, int labelling, int32_t cluster, double *sums)
{
    const double weight = job->weights[labelling][cluster];
    Standing *standing = &probe->standing;

    for (int lane = 0; lane < probe->count && weight > 0; lane++) {
        double mean = sums[lane] / weight;

        if (knot_label(job, labelling, &probe->knots[lane]) == cluster)
            standing->own[lane] = sums[lane];
        else
            standing->nearest[lane] =
                mean < standing->nearest[lane] ? mean : standing->nearest[lane];
    }
    memset(sums, 0, BLOCK_SITES * sizeof(double));
}

static double silhouette_of(double own_sum, double others_weight, double nearest)
{
    if (isinf(nearest))
        return NAN;
    if (others_weight <= 0)
        return 0;

    double own = own_sum / others_weight;

    return own != nearest ? (nearest - own) / fmax(own, nearest) : 0;
}

static void write_silhouettes(const Job *job, Probe *probe, int labelling)
{
    for (int lane = 0; lane < probe->count; lane++) {
        const Knot *knot = &probe->knots[lane];
        const double weight = job->weights[labelling][knot_label(job, labelling, knot)];

        for (int32_t i = knot[0].first; i < knot[1].first; i++) {
            double itself = fmin(points_weight(job->points, job->order[i]), 1);

            job->labellings[labelling].silhouettes[job->order[i]] = silhouette_of(
                probe->standing.own[lane], weight - itself, probe->standing.nearest[lane]);
        }
    }
}

static void start_probe(const Job *job, Probe *probe)
{
    for (int lane = 0; lane < BLOCK_SITES; lane++)
        block_put_site(probe->block, lane, &job->unique,
                       probe->knots[smaller(lane, probe->count - 1)].site);
    memset(probe->sums, 0, job->sum_count * BLOCK_SITES * sizeof(double));
    clear_standing(probe);
}

static void finish_probe(const Job *job, Probe *probe)
{
    write_silhouettes(job, probe, 0);
    for (int l = 1; l < job->count; l++) {
        clear_standing(probe);
        for (int32_t cluster = 0; cluster < job->labellings[l].k; cluster++)
            meet_cluster(job, probe, l, cluster,
                         probe->sums + (job->first_sums[l] + cluster) * BLOCK_SITES);
        write_silhouettes(job, probe, l);
    }
}

static void add_lanes(double *restrict sums, const double *restrict terms)
{
    for (int lane = 0; lane < BLOCK_SITES; lane++)
        sums[lane] += terms[lane];
}

static void meet_piece(const Job *job, Probe *probe, int32_t piece)
{
    const Knot *first = job->knots + job->pieces[piece];
    const Knot *end = job->knots + job->pieces[piece + 1];
    const int32_t cluster = knot_label(job, 0, first);
    double sums[BLOCK_SITES];

    SIMD_PICK(silhouette_kernels)
        ->sum_distances(&job->unique, first, (int)(end - first), probe->block, sums);
    add_lanes(probe->sums, sums);
    for (int l = 1; l < job->count; l++)
        add_lanes(probe->sums + (job->first_sums[l] + knot_label(job, l, first)) * BLOCK_SITES,
                  sums);
    if (piece + 1 == job->piece_count || knot_label(job, 0, end) != cluster)
        meet_cluster(job, probe, 0, cluster, probe->sums);
}

static void advance_probe(void *argument, int64_t task, int worker)
{
    const Job *job = argument;
    Probe *probe = &job->probes[task];

    if (job->first_piece == 0)
        start_probe(job, probe);
    for (int32_t piece = job->first_piece; piece < job->end_piece; piece++)
        meet_piece(job, probe, piece);
    if (job->end_piece == job->piece_count)
        finish_probe(job, probe);
}

static void send_probes(Host *host, Job *job, int64_t count)
{
    const int32_t longest = stretch_knots(job->points->space);
    const double knot_nanoseconds = 10.0 + 2 * space_columns(job->points->space);

    for (job->end_piece = 0; job->end_piece < job->piece_count;) {
        int64_t work = 0;

        job->first_piece = job->end_piece;
        for (; job->end_piece < job->piece_count && work < longest; job->end_piece++)
            work += job->pieces[job->end_piece + 1] - job->pieces[job->end_piece] + job->count / 8;
        host_run(host, advance_probe, job, count, (double)(count * work) * knot_nanoseconds);
    }
}

static size_t probe_doubles(const Space *space, int64_t sum_count)
{
    return block_doubles(space) + sum_count * BLOCK_SITES;
}

static void probe_every_knot(Host *host, Job *job)
{
    const size_t doubles = probe_doubles(job->points->space, job->sum_count);
    const int64_t affordable = (int64_t)(PROBE_BYTES / (double)(doubles * sizeof(double)));
    const int64_t wave =
        smaller(divide_up(job->knot_count, BLOCK_SITES),
                larger(host->threads, smaller(affordable, PROBES_PER_THREAD * host->threads)));
    double *room = host_alloc(host, wave, doubles * sizeof(double));

    job->probes = host_alloc(host, wave, sizeof(Probe));
    for (int64_t next = 0; next < job->knot_count;) {
        int64_t count = 0;

        for (; count < wave && next < job->knot_count; count++, next += BLOCK_SITES)
            job->probes[count] =
                (Probe){.knots = job->knots + next,
                        .count = (int)smaller(BLOCK_SITES, job->knot_count - next),
                        .block = room + count * doubles,
                        .sums = room + count * doubles + block_doubles(job->points->space)};
        send_probes(host, job, count);
    }
    host_free(host, job->probes);
    host_free(host, room);
}

void measure_silhouettes(Host *host, const Points *points, const Labelling *labellings, int count)
{
    Job job = {.points = points, .labellings = labellings, .count = count};
    int32_t *site_of_point = host_alloc(host, points->count, sizeof(int32_t));

    host->stage = "measuring silhouettes";
    job.unique = unique_of_points(host, points, NULL, site_of_point);
    sort_by(host, &job, site_of_point, job.unique.count);
    for (int l = count - 1; l >= 0; l--)
        sort_by(host, &job, labellings[l].labels, labellings[l].k);
    tie_knots(host, &job, site_of_point);
    host_free(host, site_of_point);
    weigh_clusters(host, &job);
    probe_every_knot(host, &job);
    host_join_threads(host);

    for (int l = 0; l < count; l++)
        host_free(host, job.weights[l]);
    host_free(host, job.weights);
    host_free(host, job.first_sums);
    host_free(host, job.pieces);
    host_free(host, job.knots);
    host_free(host, job.order);
    unique_free(host, &job.unique);
}

double silhouette_memory(const Host *host, const Space *space, int64_t points, int count, int k)
{
    const double probe =
        (double)probe_doubles(space, 1 + (count - 1) * (int64_t)k) * sizeof(double);
    const int64_t most = smaller(divide_up(points, BLOCK_SITES), PROBES_PER_THREAD * host->threads);

    return unique_memory(host, space, points) +
           (double)(points + 1) * (sizeof(Knot) + 3 * sizeof(int32_t)) +
           (double)count * ((double)k * sizeof(double) + 256) + (double)most * sizeof(Probe) +
           fmin((double)most * probe, fmax(PROBE_BYTES, host->threads * probe));
}
