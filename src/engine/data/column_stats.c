/*
 * Moments of each number in one pass: two sweeps over a tile that is in cache, then the merge of
 * moments.h.  Pieces are merged in order, so threads change nothing.
 */
#include "engine/data/column_stats_kernels.h"

#include "engine/data/moments.h"

#include <math.h>
#include <string.h>

/* A tile, 48 kB of positions, stays in cache for its second sweep. */
#define TILE_VALUES 6144
#define MOST_TILE_ROWS 256
#define MAX_PIECES 256

void column_stats_merge(ColumnStats *into, const ColumnStats *other)
{
    if (other->weight == 0)
        return;
    if (into->weight == 0) {
        *into = *other;
        return;
    }

    const ColumnStats a = *into;
    double low = fmin(a.lowest, other->lowest);
    double high = fmax(a.highest, other->highest);
    double ends[] = {a.lowest, a.highest, other->lowest, other->highest};

    *into = (ColumnStats){
        .rows = a.rows + other->rows,
        .weight = a.weight + other->weight,
        .lowest = low,
        .highest = high,
        .has_between = a.has_between || other->has_between,
    };
    merge_moments((MeanAndSquares){a.weight, a.mean, a.squares},
                  (MeanAndSquares){other->weight, other->mean, other->squares}, &into->mean,
                  &into->squares);
    for (int i = 0; i < 4; i++)
        into->has_between |= ends[i] > low && ends[i] < high;
}

static size_t tile_doubles(int rows, int columns)
{
    return (size_t)rows * columns + TILE_PADDING;
}

typedef struct MeasureJob {
    const Points *points;
    const Space *space;
    int tile_rows;
    int64_t piece_rows;
    int64_t first;             /* of this round's points */
    double *tiles;             /* [worker][tile_rows][columns] */
    double *widened;           /* [worker][columns], for float32 rows */
    double *extremes;          /* [worker][extremes_doubles], if the space has caps */
    ColumnStats *column_stats; /* [piece][numbers] */
} MeasureJob;

/* See drop_capped.  Whole cache lines, so that threads share none. */
static size_t extremes_doubles(int numbers)
{
    return divide_up(2 * (int64_t)numbers, 8) * 8;
}

static void fill_tile(const MeasureJob *job, int worker, const double *const *rows, int count,
                      double *tile, Prefetch *prefetch)
{
    Space uncapped = *job->space;

    uncapped.low = uncapped.high = NULL;
    space_place_prefetching(&uncapped, rows, count, tile, prefetch);
    if (job->space->low != NULL)
        SIMD_PICK(column_stats_kernels)
            ->drop_capped(job->space, rows, count, tile,
                          job->extremes + worker * extremes_doubles(uncapped.numbers));
}

static void measure_piece(void *job, int64_t piece, int worker)
{
    const MeasureJob *measuring = job;
    const Points *points = measuring->points;
    const int numbers = measuring->space->numbers;
    const int columns = space_columns(measuring->space);
    double *tile = measuring->tiles + worker * tile_doubles(measuring->tile_rows, columns);
    ColumnStats *column_stats = measuring->column_stats + piece * numbers;
    int64_t first = measuring->first + piece * measuring->piece_rows;
    int64_t end = smaller(first + measuring->piece_rows, points->count);

    memset(column_stats, 0, numbers * sizeof(ColumnStats));
    for (; first < end; first += measuring->tile_rows) {
        int count = (int)smaller(measuring->tile_rows, end - first);
        const double *weights = points->weights != NULL ? points->weights + first : NULL;
        Prefetch prefetch =
            prefetch_of_rows(points->rows + first + count, (int)smaller(count, end - first - count),
                             row_stride(columns, points->is_float32));

        if (!points->is_float32)
            fill_tile(measuring, worker, points->rows + first, count, tile, &prefetch);
        for (size_t i = 0; points->is_float32 && i < (size_t)count; i++) {
            const double *row = points_read(points, first + (int64_t)i,
                                            measuring->widened + (size_t)worker * columns);

            fill_tile(measuring, worker, &row, 1, tile + i * columns, &prefetch);
        }
        memset(tile + (size_t)count * columns, 0, TILE_PADDING * sizeof(double));
        SIMD_PICK(column_stats_kernels)
            ->add_tile(column_stats, numbers, (Tile){tile, columns, count, weights}, prefetch);
    }
}

static int tile_rows_for(int columns, int64_t count)
{
    return (int)smaller(larger(smaller(TILE_VALUES / columns, MOST_TILE_ROWS), 32),
                        larger(count, 1));
}

static int64_t round_pieces_for(const Host *host, int numbers, int64_t pieces)
{
    return smaller(pieces, larger(host->threads, MAX_PIECES * 8 / (numbers + 8)));
}

static double *extremes_create(Host *host, int numbers)
{
    const size_t stride = extremes_doubles(numbers);
    double *extremes = host_alloc(host, host->threads * stride, sizeof(double));

    for (size_t i = 0; i < host->threads * stride; i++)
        extremes[i] = i % stride < (size_t)numbers ? INFINITY : -INFINITY;
    return extremes;
}

static void report_extremes(const Host *host, const double *extremes, int numbers, ColumnStats *raw)
{
    for (int j = 0; j < numbers; j++) {
        raw[j].lowest = INFINITY;
        raw[j].highest = -INFINITY;
        for (int worker = 0; worker < host->threads; worker++) {
            const double *own = extremes + worker * extremes_doubles(numbers);

            raw[j].lowest = fmin(raw[j].lowest, own[j]);
            raw[j].highest = fmax(raw[j].highest, own[numbers + j]);
        }
    }
}

ColumnStats *measure_bulk_stats(Host *host, const Points *points, const Space *space,
                                ColumnStats *raw)
{
    const int numbers = space->numbers;
    const int columns = space_columns(space);
    int tile_rows = tile_rows_for(columns, points->count);
    MeasureJob job = {points, space, tile_rows, .piece_rows = 16 * (int64_t)tile_rows};
    int64_t pieces = divide_up(points->count, job.piece_rows);
    int64_t round_pieces = round_pieces_for(host, numbers, pieces);
    ColumnStats *column_stats = host_alloc_zero(host, numbers, sizeof(ColumnStats));

    job.column_stats = host_alloc(host, round_pieces * numbers, sizeof(ColumnStats));
    job.tiles = host_alloc(host, pieces > 1 ? host->threads : 1,
                           tile_doubles(tile_rows, columns) * sizeof(double));
    if (points->is_float32)
        job.widened = host_alloc(host, host->threads, columns * sizeof(double));
    if (space->low != NULL)
        job.extremes = extremes_create(host, numbers);
    for (int64_t done = 0; done < pieces; done += round_pieces) {
        int64_t count = smaller(round_pieces, pieces - done);

        job.first = done * job.piece_rows;
        host_run(host, measure_piece, &job, count,
                 3.0 * (double)(count * job.piece_rows * columns));
        for (int64_t i = 0; i < count * numbers; i++)
            column_stats_merge(&column_stats[i % numbers], &job.column_stats[i]);
    }
    if (raw != NULL)
        report_extremes(host, job.extremes, numbers, raw);
    host_free_all(host, job.tiles, job.widened, job.extremes, job.column_stats);
    return column_stats;
}

ColumnStats *measure_column_stats(Host *host, const Points *points, const Space *space)
{
    return measure_bulk_stats(host, points, space, NULL);
}

/* One value of a point, for serial walks in steps of stride. */
static double walk_to(Host *host, const Points *points, int64_t index, int64_t stride, int number)
{
    if (index + 16 * stride < points->count)
        points_prefetch_value(points, index + 16 * stride, number);
    host_check_at(host, index, 1);
    return points_value(points, index, number);
}

bool has_more_values_than(Host *host, const Points *points, int number, int limit)
{
    double seen[16];
    int count = 0;

    for (int64_t i = 0; i < points->count; i++) {
        double x = walk_to(host, points, i, 1, number);
        bool known = isnan(x);

        for (int j = 0; j < count; j++)
            known |= seen[j] == x;
        if (!known && count == limit)
            return true;
        if (!known)
            seen[count++] = x;
    }
    return false;
}

double column_stats_memory(const Host *host, int columns, int64_t count)
{
    int64_t tile_rows = tile_rows_for(columns, count);
    int64_t pieces = divide_up(count, 16 * tile_rows);
    int64_t column_stats = (round_pieces_for(host, 0, pieces) + 1) * columns;
    int64_t tile_values =
        (pieces > 1 ? host->threads : 1) * (int64_t)tile_doubles((int)tile_rows, columns) +
        (int64_t)host->threads * columns;

    return (double)(column_stats * sizeof(ColumnStats) +
                    (tile_values + host->threads * extremes_doubles(columns)) * sizeof(double) +
                    1024);
}
