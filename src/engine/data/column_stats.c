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
    ColumnStats *column_stats; /* [piece][numbers] */
} MeasureJob;

static void drop_capped(const Space *space, const double *const *rows, int count, double *tile)
{
    const size_t columns = space_columns(space);

    for (int j = 0; j < space->numbers; j++) {
        const double low = space->low[j];
        const double high = space->high[j];

        for (int i = 0; i < count && (low > -MAX_MAGNITUDE || high < MAX_MAGNITUDE); i++) {
            if (rows[i][j] < low || rows[i][j] > high)
                tile[i * columns + j] = NAN;
        }
    }
}

static void fill_tile(const Space *space, const double *const *rows, int count, double *tile,
                      Prefetch *prefetch)
{
    space_place_prefetching(space, rows, count, tile, prefetch);
    if (space->low != NULL)
        drop_capped(space, rows, count, tile);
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
            fill_tile(measuring->space, points->rows + first, count, tile, &prefetch);
        for (size_t i = 0; points->is_float32 && i < (size_t)count; i++) {
            const double *row = points_read(points, first + (int64_t)i,
                                            measuring->widened + (size_t)worker * columns);

            fill_tile(measuring->space, &row, 1, tile + i * columns, &prefetch);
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

ColumnStats *measure_column_stats(Host *host, const Points *points, const Space *space)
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
    for (int64_t done = 0; done < pieces; done += round_pieces) {
        int64_t count = smaller(round_pieces, pieces - done);

        job.first = done * job.piece_rows;
        host_run(host, measure_piece, &job, count,
                 3.0 * (double)(count * job.piece_rows * columns));
        for (int64_t i = 0; i < count * numbers; i++)
            column_stats_merge(&column_stats[i % numbers], &job.column_stats[i]);
    }
    host_free_all(host, job.tiles, job.widened, job.column_stats);
    return column_stats;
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

    return (double)(column_stats * sizeof(ColumnStats) + tile_values * sizeof(double) + 1024);
}
