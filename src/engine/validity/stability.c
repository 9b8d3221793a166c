/*
 * Hennig, "Cluster-wise Assessment of Cluster Stability", 2007: fit a bootstrap resample, and give
 * each cluster the Jaccard similarity of its best match there.
 *
 * Resamples of a million rows all agree, whatever the data.  So a resample has a fixed number of
 * rows, and the same is done to noise, to learn how much of the agreement needs no clusters.  Apart
 * from three passes over the labels, the time does not depend on the number of points.
 */
#include "engine/validity/stability.h"

#include "engine/validity/noise.h"

#include <math.h>

const char *const firmness_names[] = {"dissolves", "doubtful", "stable"};

/*
 * A stable cluster loses less than a share of what one of noise does.  Among many, one may do so by
 * luck, so the clusters must on average too, unless it is large and all but perfect.  Tuned on
 * Gaussian and uniform blobs of 20 to 20,000 rows and 1 to 40 features, and on planted clusters.
 */
#define SHARE_OF_NOISE 0.5
#define LONE_SHARE_OF_NOISE 0.1
#define LONE_POINTS 50

/* With fewer rows a cluster, any gap may be chance. */
#define LEAST_ROWS_PER_CLUSTER 8

#define RESAMPLE_ROWS 1000
#define RESAMPLE_ROWS_PER_CLUSTER 50

/* A small cluster of a large table gets so many draws, each of less weight. */
#define LEAST_DRAWS 30

/* Resamples are drawn from a pool of so many times their rows. */
#define POOL_MULTIPLE 4

/*
 * The firmest of several tables of noise counts.  Short ones vary more, so there are more of them,
 * and the second firmest counts: one may have a gap by chance, which nothing could beat.
 */
#define NOISE_TABLES 4
#define SHORT_NOISE_TABLES 12
#define SHORT_TABLE 300

/* The points that resamples are drawn from. */
typedef struct ResamplePool {
    const Space *space;
    bool has_missing;
    int k;
    int count;
    const double **rows;
    int32_t *labels;
    double *rates;        /* how many times a resample draws each, on average */
    double *draw_weights; /* per cluster: of one draw */
} ResamplePool;

static double resample_rows(double rows, int k)
{
    return fmin(rows, (double)larger(RESAMPLE_ROWS, RESAMPLE_ROWS_PER_CLUSTER * (int64_t)k));
}

/* No fewer than a pool's points. */
static int64_t pool_room(double rows, int k)
{
    return (int64_t)(POOL_MULTIPLE * (resample_rows(rows, k) + LEAST_DRAWS * k)) + k;
}

/* For each cluster, the weight of its points that one draw stands for. */
static double *weight_per_draw(Host *host, const Clustering *clustering)
{
    const int k = clustering->k;
    const double size = resample_rows(clustering->rows, k);
    double *weights = host_alloc_zero(host, k, sizeof(double));
    double *counts = host_alloc_zero(host, k, sizeof(double));
    double total = 0;

    for (int64_t i = 0; i < clustering->points->count; i++) {
        weights[clustering->labels[i]] += points_weight(clustering->points, i);
        counts[clustering->labels[i]]++;
        host_check_at(host, i, 1);
    }
    for (int cluster = 0; cluster < k; cluster++)
        total += weights[cluster];
    for (int cluster = 0; cluster < k; cluster++) {
        const double least = size < clustering->rows ? fmin(counts[cluster], LEAST_DRAWS) : 0;

        if (counts[cluster] > 0)
            weights[cluster] /= fmax(size * (weights[cluster] / total), least);
    }
    host_free(host, counts);
    return weights;
}

/* A systematic sample of each cluster, which has all of its points unless they are many. */
static ResamplePool pool_create(Host *host, const Clustering *clustering)
{
    const Points *points = clustering->points;
    const int64_t room = smaller(pool_room(clustering->rows, clustering->k), points->count);
    ResamplePool pool = {.space = points->space,
                         .has_missing = points->has_missing,
                         .k = clustering->k,
                         .rows = host_alloc(host, room, sizeof(double *)),
                         .labels = host_alloc(host, room, sizeof(int32_t)),
                         .rates = host_alloc(host, room, sizeof(double)),
                         .draw_weights = weight_per_draw(host, clustering)};
    double *owed = host_alloc_zero(host, pool.k, sizeof(double));

    for (int64_t i = 0; i < points->count && pool.count < room; i++) {
        const int32_t cluster = clustering->labels[i];
        const double rate = points_weight(points, i) / pool.draw_weights[cluster];

        host_check_at(host, i, 1);
        owed[cluster] += rate < 1.0 / POOL_MULTIPLE ? POOL_MULTIPLE * rate : 1;
        if (owed[cluster] < 0.5)
            continue;
        owed[cluster]--;
        pool.rows[pool.count] = points->rows[i];
        pool.labels[pool.count] = cluster;
        pool.rates[pool.count++] = fmax(rate, 1.0 / POOL_MULTIPLE);
    }
    host_free(host, owed);
    return pool;
}

static double random_exponential(Random *random)
{
    return -log1p(-random_unit(random));
}

/*
 * The Poisson bootstrap.  A point that is drawn twice has twice the weight, and origins its place.
 */
static void draw_resample(const ResamplePool *pool, Random *random, Points *resample)
{
    double wait = random_exponential(random);

    resample->count = 0;
    for (int i = 0; i < pool->count; i++) {
        int draws = 0;

        for (wait -= pool->rates[i]; wait < 0; draws++)
            wait += random_exponential(random);
        if (draws == 0)
            continue;
        resample->rows[resample->count] = pool->rows[i];
        resample->origins[resample->count] = i;
        resample->weights[resample->count++] = draws * pool->draw_weights[pool->labels[i]];
    }
}

static KmeansFit refit(Host *host, const Points *points, int k, Random *random)
{
    const KmeansSettings settings = {.k = k,
                                     .seed = random_bits(random),
                                     .effort = EFFORT_FAST,
                                     .max_iterations = DEFAULT_MAX_ITERATIONS,
                                     .tolerance = DEFAULT_TOLERANCE,
                                     .numbering = {.as_started = true}};

    return kmeans_fit_points(host, points, &settings);
}

/* Add each cluster's best match among the labels of a resample.  One that it lacks has none. */
static void add_best_matches(Host *host, const ResamplePool *pool, const Points *resample,
                             const int32_t *labels, double *sums)
{
    const size_t k = pool->k;
    double *shared = host_alloc_zero(host, (k + 2) * k, sizeof(double));
    double *old_sizes = shared + k * k;
    double *new_sizes = old_sizes + k;

    for (int64_t i = 0; i < resample->count; i++) {
        const int32_t old = pool->labels[resample->origins[i]];

        shared[old * k + labels[i]] += resample->weights[i];
        old_sizes[old] += resample->weights[i];
        new_sizes[labels[i]] += resample->weights[i];
    }
    for (size_t old = 0; old < k; old++) {
        double best = 0;

        for (size_t new = 0; new < k &&old_sizes[old] > 0; new ++) {
            const double both = shared[old * k + new];

            best = fmax(best, both / (old_sizes[old] + new_sizes[new] - both));
        }
        sums[old] += fmin(best, 1);
    }
    host_free(host, shared);
}

static double *mean_jaccards(Host *host, const Clustering *clustering, int resamples,
                             Random *random)
{
    const ResamplePool pool = pool_create(host, clustering);
    double *jaccards = host_alloc_zero(host, pool.k, sizeof(double));
    Points resample = {.space = pool.space,
                       .rows = host_alloc(host, pool.count, sizeof(double *)),
                       .weights = host_alloc(host, pool.count, sizeof(double)),
                       .origins = host_alloc(host, pool.count, sizeof(int32_t)),
                       .has_missing = pool.has_missing};

    for (int i = 0; i < resamples; i++) {
        do {
            host_check(host);
            draw_resample(&pool, random, &resample);
        } while (resample.count == 0);

        KmeansFit fit = refit(host, &resample, pool.k, random);

        add_best_matches(host, &pool, &resample, fit.labels, jaccards);
        kmeans_fit_free(host, &fit);
    }
    for (int cluster = 0; cluster < pool.k; cluster++)
        jaccards[cluster] = pool.draw_weights[cluster] > 0 ? jaccards[cluster] / resamples : NAN;
    points_free(host, &resample);
    host_free_all(host, pool.rows, pool.labels, pool.rates, pool.draw_weights);
    return jaccards;
}

static int64_t noise_rows(double rows, int k)
{
    return (int64_t)fmax(fmin(rows, POOL_MULTIPLE * resample_rows(rows, k)), 1);
}

static double noise_jaccard(Host *host, const Clustering *like, int resamples, Random *random)
{
    const int64_t rows = noise_rows(like->rows, like->k);
    const int tables = rows < SHORT_TABLE ? SHORT_NOISE_TABLES : NOISE_TABLES;
    Noise *noise = noise_create(host, like->points, rows);
    double firmest = 0;
    double second = 0;

    for (int table = 0; table < tables; table++) {
        noise_draw(host, noise, table % NOISE_SHAPES, random);

        KmeansFit fit = refit(host, &noise->points, like->k, random);
        const Clustering cut = {&noise->points, (double)rows, fit.k, fit.labels};
        double *jaccards = mean_jaccards(host, &cut, (int)divide_up(resamples, 2), random);
        double sum = 0;

        for (int cluster = 0; cluster < fit.k; cluster++)
            sum += jaccards[cluster];
        second = fmax(second, fmin(firmest, sum / fit.k));
        firmest = fmax(firmest, sum / fit.k);
        host_free(host, jaccards);
        kmeans_fit_free(host, &fit);
    }
    noise_free(host, noise);
    return rows < SHORT_TABLE ? second : firmest;
}

static Firmness *judge(Host *host, const Clustering *clustering, const Stability *stability)
{
    const double noise_loss = 1 - stability->noise_jaccard;
    const bool has_enough_rows = clustering->rows >= LEAST_ROWS_PER_CLUSTER * clustering->k;
    Firmness *verdicts = host_alloc(host, clustering->k, sizeof(Firmness));
    int64_t *counts = host_alloc_zero(host, clustering->k, sizeof(int64_t));
    double excess_loss = 0;

    for (int64_t i = 0; i < clustering->points->count; i++) {
        counts[clustering->labels[i]]++;
        host_check_at(host, i, 1);
    }
    for (int cluster = 0; cluster < clustering->k; cluster++) {
        if (counts[cluster] > 0)
            excess_loss += 1 - stability->jaccards[cluster] - SHARE_OF_NOISE * noise_loss;
    }
    for (int cluster = 0; cluster < clustering->k; cluster++) {
        const double jaccard = stability->jaccards[cluster];
        const double share = excess_loss < 0 && has_enough_rows ? SHARE_OF_NOISE
                             : counts[cluster] >= LONE_POINTS   ? LONE_SHARE_OF_NOISE
                                                                : 0;

        verdicts[cluster] = jaccard >= LEAST_STABLE && 1 - jaccard < share * noise_loss
                                ? FIRMNESS_STABLE
                            : jaccard >= LEAST_TRUSTED ? FIRMNESS_DOUBTFUL
                                                       : FIRMNESS_DISSOLVES;
    }
    host_free(host, counts);
    return verdicts;
}

Stability measure_stability(Host *host, const Clustering *clustering, int resamples, uint64_t seed)
{
    Random random = {scramble(seed) + (uint64_t)clustering->k};
    Stability stability = {.jaccards = mean_jaccards(host, clustering, resamples, &random)};

    stability.noise_jaccard = noise_jaccard(host, clustering, resamples, &random);
    stability.verdicts = judge(host, clustering, &stability);
    return stability;
}

double stability_memory(const Host *host, const Space *space, double rows, int k)
{
    const Space noise = noise_space(space);
    const int64_t room = pool_room(rows, k);
    const double resampling =
        3 * points_memory(room, true) + (double)sizeof(double) * (k + 64) * (k + 64);

    return resampling + fmax(kmeans_fit_memory(host, space, room, k),
                             noise_memory(space, noise_rows(rows, k)) +
                                 2 * kmeans_fit_memory(host, &noise, room, k));
}
