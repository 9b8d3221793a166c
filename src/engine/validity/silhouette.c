/*
 * Exact silhouettes, from Rousseeuw, "Silhouettes: a graphical aid to the interpretation and
 * validation of cluster analysis" (1987), in n^2 * columns steps and linear memory.
 *
 * The points are sorted by all their labels, and equal points with equal labels form a group.  A
 * piece is a run of groups that share every label.  A block of groups sums its distances to each
 * piece, and adds that sum to the piece's cluster in every labelling.  So twenty labellings cost
 * little more than one.  A task takes a block one step, of a few pieces, so that tasks stay short.
 */
#include "engine/validity/silhouette.h"

#include "engine/validity/silhouette_kernels.h"

#include <string.h>

/* A step reads about so many values, and a piece no more. */
#define VALUES_PER_STEP 131072
#define BLOCKS_PER_THREAD 16
/* Where each block has many sums, fewer are scored at once, down to one a thread. */
#define BYTES_FOR_BLOCKS 16e6

/* Per lane: the sum of its distances to its own cluster, and the least mean to any other. */
typedef struct LaneDistances {
    double own[BLOCK_POINTS];
    double nearest[BLOCK_POINTS];
} LaneDistances;

typedef struct ScoredBlock {
    const PointGroup *groups;
    int count;
    double *block;
    double *sums; /* [sum_count][BLOCK_POINTS] */
    LaneDistances distances;
} ScoredBlock;

typedef struct SilhouetteJob {
    const Points *points;
    const ScoredLabels *labellings;
    int count;
    UniquePoints unique;
    int32_t *order;     /* the points, by their labels and then their unique point */
    PointGroup *groups; /* with one more, where the last ends */
    int32_t group_count;
    int32_t *pieces; /* the first group of each, and one more */
    int32_t piece_count;

    /*
     * A sum per cluster of each labelling; but the first's clusters come in order, and share one.
     */
    int64_t sum_count;
    int64_t *first_sums; /* per labelling */
    double **weights;    /* per labelling and cluster */

    ScoredBlock *blocks;
    int32_t first_piece; /* of this step */
    int32_t end_piece;
} SilhouetteJob;

/* A stable counting sort of the order, by keys below the limit. */
static void sort_by(Host *host, SilhouetteJob *job, const int32_t *keys, int32_t limit)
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

static bool share_labels(const SilhouetteJob *job, int32_t a, int32_t b)
{
    for (int l = 0; l < job->count; l++) {
        if (job->labellings[l].labels[a] != job->labellings[l].labels[b])
            return false;
    }
    return true;
}

static int32_t groups_per_step(const Space *space)
{
    return (int32_t)larger(VALUES_PER_STEP / (space_columns(space) + 8), 1);
}

static void find_groups_and_pieces(Host *host, SilhouetteJob *job, const int32_t *unique_of_point)
{
    const int64_t count = job->points->count;
    const int32_t longest = groups_per_step(job->points->space);

    job->groups = host_alloc(host, count + 1, sizeof(PointGroup));
    job->pieces = host_alloc(host, count + 1, sizeof(int32_t));
    for (int32_t i = 0; i < count; i++) {
        const int32_t point = job->order[i];
        const bool same_labels = i > 0 && share_labels(job, point, job->order[i - 1]);

        if (!same_labels || unique_of_point[point] != unique_of_point[job->order[i - 1]]) {
            if (!same_labels || job->group_count - job->pieces[job->piece_count - 1] == longest)
                job->pieces[job->piece_count++] = job->group_count;
            job->groups[job->group_count++] = (PointGroup){unique_of_point[point], i, 0};
        }
        job->groups[job->group_count - 1].weight += points_weight(job->points, point);
        host_check_at(host, i, 1);
    }
    job->groups[job->group_count].first = (int32_t)count;
    job->pieces[job->piece_count] = job->group_count;
}

static void weigh_clusters(Host *host, SilhouetteJob *job)
{
    job->first_sums = host_alloc(host, job->count, sizeof(int64_t));
    job->weights = host_alloc(host, job->count, sizeof(double *));
    for (int l = 0; l < job->count; l++) {
        const ScoredLabels *labelling = &job->labellings[l];

        job->first_sums[l] = job->sum_count;
        job->sum_count += l == 0 ? 1 : labelling->k;
        job->weights[l] = host_alloc_zero(host, labelling->k, sizeof(double));
        for (int64_t i = 0; i < job->points->count; i++) {
            job->weights[l][labelling->labels[i]] += points_weight(job->points, i);
            host_check_at(host, i, 1);
        }
    }
}

static int32_t label_of(const SilhouetteJob *job, int labelling, const PointGroup *group)
{
    return job->labellings[labelling].labels[job->order[group->first]];
}

static void clear_nearest(ScoredBlock *scored)
{
    for (int lane = 0; lane < BLOCK_POINTS; lane++)
        scored->distances.nearest[lane] = INFINITY;
}

/* Take in the sums of the distances to one whole cluster, and clear them. */
static void add_cluster(const SilhouetteJob *job, ScoredBlock *scored, int labelling,
                        int32_t cluster, double *sums)
{
    const double weight = job->weights[labelling][cluster];
    LaneDistances *distances = &scored->distances;

    for (int lane = 0; lane < scored->count && weight > 0; lane++) {
        double mean = sums[lane] / weight;

        if (label_of(job, labelling, &scored->groups[lane]) == cluster)
            distances->own[lane] = sums[lane];
        else
            distances->nearest[lane] =
                mean < distances->nearest[lane] ? mean : distances->nearest[lane];
    }
    memset(sums, 0, BLOCK_POINTS * sizeof(double));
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

static void write_silhouettes(const SilhouetteJob *job, ScoredBlock *scored, int labelling)
{
    for (int lane = 0; lane < scored->count; lane++) {
        const PointGroup *group = &scored->groups[lane];
        const double weight = job->weights[labelling][label_of(job, labelling, group)];

        for (int32_t i = group[0].first; i < group[1].first; i++) {
            double itself = fmin(points_weight(job->points, job->order[i]), 1);

            job->labellings[labelling].silhouettes[job->order[i]] = silhouette_of(
                scored->distances.own[lane], weight - itself, scored->distances.nearest[lane]);
        }
    }
}

static void start_block(const SilhouetteJob *job, ScoredBlock *scored)
{
    for (int lane = 0; lane < BLOCK_POINTS; lane++)
        block_put_point(scored->block, lane, &job->unique,
                        scored->groups[smaller(lane, scored->count - 1)].unique);
    memset(scored->sums, 0, job->sum_count * BLOCK_POINTS * sizeof(double));
    clear_nearest(scored);
}

static void finish_block(const SilhouetteJob *job, ScoredBlock *scored)
{
    write_silhouettes(job, scored, 0);
    for (int l = 1; l < job->count; l++) {
        clear_nearest(scored);
        for (int32_t cluster = 0; cluster < job->labellings[l].k; cluster++)
            add_cluster(job, scored, l, cluster,
                        scored->sums + (job->first_sums[l] + cluster) * BLOCK_POINTS);
        write_silhouettes(job, scored, l);
    }
}

static void add_lanes(double *restrict sums, const double *restrict terms)
{
    for (int lane = 0; lane < BLOCK_POINTS; lane++)
        sums[lane] += terms[lane];
}

static void add_piece(const SilhouetteJob *job, ScoredBlock *scored, int32_t piece)
{
    const PointGroup *first = job->groups + job->pieces[piece];
    const PointGroup *end = job->groups + job->pieces[piece + 1];
    const int32_t cluster = label_of(job, 0, first);
    double sums[BLOCK_POINTS];

    SIMD_PICK(silhouette_kernels)
        ->sum_distances(&job->unique, first, (int)(end - first), scored->block, sums);
    add_lanes(scored->sums, sums);
    for (int l = 1; l < job->count; l++)
        add_lanes(scored->sums + (job->first_sums[l] + label_of(job, l, first)) * BLOCK_POINTS,
                  sums);
    if (piece + 1 == job->piece_count || label_of(job, 0, end) != cluster)
        add_cluster(job, scored, 0, cluster, scored->sums);
}

static void advance_block(void *argument, int64_t task, int worker)
{
    const SilhouetteJob *job = argument;
    ScoredBlock *scored = &job->blocks[task];

    if (job->first_piece == 0)
        start_block(job, scored);
    for (int32_t piece = job->first_piece; piece < job->end_piece; piece++)
        add_piece(job, scored, piece);
    if (job->end_piece == job->piece_count)
        finish_block(job, scored);
}

static void score_blocks(Host *host, SilhouetteJob *job, int64_t count)
{
    const int32_t longest = groups_per_step(job->points->space);
    const double group_nanoseconds = 10.0 + 2 * space_columns(job->points->space);

    for (job->end_piece = 0; job->end_piece < job->piece_count;) {
        int64_t work = 0;

        job->first_piece = job->end_piece;
        for (; job->end_piece < job->piece_count && work < longest; job->end_piece++)
            work += job->pieces[job->end_piece + 1] - job->pieces[job->end_piece] + job->count / 8;
        host_run(host, advance_block, job, count, (double)(count * work) * group_nanoseconds);
    }
}

static size_t scored_block_doubles(const Space *space, int64_t sum_count)
{
    return block_doubles(space) + sum_count * BLOCK_POINTS;
}

static void score_all(Host *host, SilhouetteJob *job)
{
    const size_t doubles = scored_block_doubles(job->points->space, job->sum_count);
    const int64_t affordable = (int64_t)(BYTES_FOR_BLOCKS / (double)(doubles * sizeof(double)));
    const int64_t at_once =
        smaller(divide_up(job->group_count, BLOCK_POINTS),
                larger(host->threads, smaller(affordable, BLOCKS_PER_THREAD * host->threads)));
    double *room = host_alloc(host, at_once, doubles * sizeof(double));

    job->blocks = host_alloc(host, at_once, sizeof(ScoredBlock));
    for (int64_t next = 0; next < job->group_count;) {
        int64_t count = 0;

        for (; count < at_once && next < job->group_count; count++, next += BLOCK_POINTS)
            job->blocks[count] =
                (ScoredBlock){.groups = job->groups + next,
                              .count = (int)smaller(BLOCK_POINTS, job->group_count - next),
                              .block = room + count * doubles,
                              .sums = room + count * doubles + block_doubles(job->points->space)};
        score_blocks(host, job, count);
    }
    host_free(host, job->blocks);
    host_free(host, room);
}

void measure_silhouettes(Host *host, const Points *points, const ScoredLabels *labellings,
                         int count)
{
    SilhouetteJob job = {.points = points, .labellings = labellings, .count = count};
    int32_t *unique_of_point = host_alloc(host, points->count, sizeof(int32_t));

    host->stage = "measuring silhouettes";
    job.unique = unique_of_points(host, points, NULL, unique_of_point);
    sort_by(host, &job, unique_of_point, job.unique.count);
    for (int l = count - 1; l >= 0; l--)
        sort_by(host, &job, labellings[l].labels, labellings[l].k);
    find_groups_and_pieces(host, &job, unique_of_point);
    host_free(host, unique_of_point);
    weigh_clusters(host, &job);
    score_all(host, &job);
    host_join_threads(host);

    for (int l = 0; l < count; l++)
        host_free(host, job.weights[l]);
    host_free_all(host, job.weights, job.first_sums, job.pieces, job.groups, job.order);
    unique_free(host, &job.unique);
}

double silhouette_memory(const Host *host, const Space *space, int64_t points, int count, int k)
{
    const double scored =
        (double)scored_block_doubles(space, 1 + (count - 1) * (int64_t)k) * sizeof(double);
    const int64_t most =
        smaller(divide_up(points, BLOCK_POINTS), BLOCKS_PER_THREAD * host->threads);

    return unique_memory(host, space, points) +
           (double)(points + 1) * (sizeof(PointGroup) + 3 * sizeof(int32_t)) +
           (double)count * ((double)k * sizeof(double) + 256) + (double)most * sizeof(ScoredBlock) +
           fmin((double)most * scored, fmax(BYTES_FOR_BLOCKS, host->threads * scored));
}
