/* Placing rows, and finding those at equal positions with a hash table, in linear time. */
#include "engine/neighbors/unique_points.h"

#include "engine/data/column_stats.h"
#include "engine/data/space_kernels.h"
#include "engine/runtime/random.h"

#include <math.h>
#include <string.h>

#define BATCH_ROWS 32

/* Arrays are reordered a strip at a time, so that wide points are never all held twice. */
#define STRIP_BYTES 128
#define STRIP_ITEMS 16384

/* Below this, the squares of differences come too near to underflow. */
#define TINY 0x1p-300

/* Scratch for turning rows into unique points. */
typedef struct Placer {
    UniquePoints *unique;
    double *means;     /* per number, in the user's units */
    double *filled;    /* a batch of rows with no number missing */
    double *positions; /* and their positions */
    LevelShare *shares;
    uint64_t hashes[BATCH_ROWS];

    /* Open addressing: a point + 1, or 0.  NULL if only equal rows have equal positions. */
    int32_t *table;
    uint64_t table_mask;
} Placer;

static void find_means(Host *host, const Points *points, double *means)
{
    Space flat = *points->space;

    flat.metric = METRIC_EUCLIDEAN;

    ColumnStats *column_stats = measure_column_stats(host, points, &flat);

    for (int j = 0; j < flat.numbers; j++)
        means[j] = flat.scale[j] != 0 ? space_unplace(&flat, j, column_stats[j].mean) : 0;
    host_free(host, column_stats);
}

static void place_batch(Placer *placer, const double *const *rows, int count)
{
    const Space *space = placer->unique->space;
    const int columns = space_columns(space);
    const double *filled[BATCH_ROWS];

    for (int i = 0; i < count; i++) {
        double *row = placer->filled + (size_t)i * columns;

        for (int j = 0; j < columns; j++)
            row[j] = j < space->numbers && isnan(rows[i][j]) ? placer->means[j] : rows[i][j];
        filled[i] = row;
    }
    space_place(space, filled, count, placer->positions);
}

static uint64_t hash_position(const UniquePoints *unique, const double *position)
{
    const Space *space = unique->space;
    uint64_t hash = 0;

    for (int j = 0; j < space->numbers; j++) {
        const double number = position[j] + 0.0;
        uint64_t bits;

        memcpy(&bits, &number, sizeof bits);
        hash = scramble(hash ^ bits);
    }
    for (int j = 0; j < space->categories; j++)
        hash = scramble(hash ^ (uint64_t)categories_level(&unique->categories, j,
                                                          position[space->numbers + j]));
    return hash;
}

/* Write a position just past the last point, where it may or may not be kept. */
static inline void write_candidate(UniquePoints *unique, const double *position)
{
    const Space *space = unique->space;
    double *numbers = unique_coordinates(unique, unique->count + unique->zero_weight_rows);
    int32_t *levels = unique_levels(unique, unique->count + unique->zero_weight_rows);

    for (int j = 0; j < space->numbers; j++)
        numbers[j] = position[j] + 0.0; /* no -0 */
    for (int j = 0; j < space->categories; j++)
        levels[j] = categories_level(&unique->categories, j, position[space->numbers + j]);
}

static inline int32_t keep_candidate(Placer *placer, const double *row)
{
    UniquePoints *unique = placer->unique;
    int32_t point = unique->count + unique->zero_weight_rows;
    const Categories *categories = &unique->categories;
    const int32_t *levels = unique_levels(unique, point);

    if (unique->space->categories > 0)
        categories_sketch(categories, shares_of_row(categories, levels, placer->shares),
                          unique_coordinates(unique, point) + unique->space->numbers);
    for (int j = 0; j < categories->folded_count; j++)
        unique_tags(unique, point)[j] = categories->levels[levels[categories->folded[j]]].tag;
    unique->weights[point] = 0;
    unique->rows[point] = row;
    return point;
}

static inline bool is_same_point(const UniquePoints *unique, int32_t a, int32_t b)
{
    for (int j = 0; j < unique->space->numbers; j++) {
        if (unique_coordinates(unique, a)[j] != unique_coordinates(unique, b)[j])
            return false;
    }
    return memcmp(unique_levels(unique, a), unique_levels(unique, b),
                  unique->space->categories * sizeof(int32_t)) == 0;
}

static int32_t find_or_add_point(Placer *placer, const double *row, const double *position,
                                 uint64_t hash)
{
    UniquePoints *unique = placer->unique;
    uint64_t entry = hash & placer->table_mask;

    write_candidate(unique, position);

    /* Equal rows are neighbours in the order of Points. */
    if (unique->count > 0 && is_same_point(unique, unique->count - 1, unique->count))
        return unique->count - 1;
    if (placer->table != NULL) {
        for (; placer->table[entry] != 0; entry = (entry + 1) & placer->table_mask) {
            if (is_same_point(unique, placer->table[entry] - 1, unique->count))
                return placer->table[entry] - 1;
        }
        placer->table[entry] = unique->count + 1;
    }
    keep_candidate(placer, row);
    return unique->count++;
}

/* Rows, entries of the table and the caller's array are all reached at random, so fetch ahead. */
static void add_points(Host *host, Placer *placer, const Points *points, const int32_t *origins,
                       int32_t *point_of_row)
{
    const size_t columns = space_columns(points->space);

    for (int64_t first = 0; first < points->count; first += BATCH_ROWS) {
        int count = (int)smaller(BATCH_ROWS, points->count - first);

        place_batch(placer, points->rows + first, count);
        for (int i = 0; i < count && placer->table != NULL; i++) {
            placer->hashes[i] = hash_position(placer->unique, placer->positions + i * columns);
            __builtin_prefetch(&placer->table[placer->hashes[i] & placer->table_mask]);
        }
        for (int i = 0; i < count; i++) {
            const int64_t coming = smaller(first + i + BATCH_ROWS, points->count - 1);
            int32_t point = find_or_add_point(placer, points->rows[first + i],
                                              placer->positions + i * columns, placer->hashes[i]);

            __builtin_prefetch(points->rows[coming]);
            __builtin_prefetch(&point_of_row[origins != NULL ? origins[coming] : coming]);
            placer->unique->weights[point] += points_weight(points, first + i);
            point_of_row[origins != NULL ? origins[first + i] : first + i] = point;
        }
        host_check(host);
    }
}

/* Count the rows that weigh 0 but have a position.  Given a placer, also add them. */
static int64_t visit_zero_weight_rows(Host *host, const Rows *rows, const Space *space,
                                      Placer *placer, int32_t *point_of_row)
{
    int64_t count = 0;

    for (int c = 0; rows != NULL && rows->weighted && c < rows->chunk_count; c++) {
        const RowChunk *chunk = &rows->chunks[c];

        for (int64_t i = chunk->first; i < chunk->first + chunk->count; i++) {
            const double *row = chunk_row(chunk, rows->width, i);

            if (chunk_weight(chunk, i) > 0 || !space_can_place(space, row))
                continue;
            count++;
            if (placer == NULL)
                continue;
            place_batch(placer, &row, 1);
            write_candidate(placer->unique, placer->positions);
            point_of_row[i] = keep_candidate(placer, row);
            placer->unique->zero_weight_rows++;
        }
        host_check(host);
    }
    return count;
}

/*
 * If all of a number's values lie far from 0, as times do, subtract the first from each, so that
 * centres keep their digits.  Between values within a factor of 2, subtraction is exact.
 */
static void remove_offset(UniquePoints *unique, int number)
{
    double origin = unique->coordinates[number];

    for (int32_t i = 0; i < unique->count; i++) {
        if (fabs(unique_coordinates(unique, i)[number] - origin) > fabs(origin) / 2)
            return;
    }
    for (int32_t i = 0; i < unique->count + unique->zero_weight_rows; i++)
        unique_coordinates(unique, i)[number] -= origin;
}

/* Magnify numbers that are all tiny, by a power of 2, which is exact. */
static void magnify(UniquePoints *unique)
{
    const size_t values = (size_t)unique->count * unique->width;
    double largest = 0;

    unique->unit = 1;
    for (size_t i = 0; i < values && largest < TINY; i++)
        largest = fmax(largest, fabs(unique->coordinates[i]));
    if (largest >= TINY || largest == 0 || unique->space->categories > 0)
        return;
    unique->unit = ldexp(1, ilogb(largest));
    for (size_t i = 0; i < values + (size_t)unique->zero_weight_rows * unique->width; i++)
        unique->coordinates[i] /= unique->unit;
}

int32_t *no_points(Host *host, int64_t count)
{
    int32_t *points = host_alloc(host, count, sizeof(int32_t));

    for (int64_t i = 0; i < count; i++) {
        points[i] = NO_POINT;
        host_check_at(host, i, 1);
    }
    return points;
}

UniquePoints unique_of_points(Host *host, const Points *points, const Rows *rows,
                              int32_t *point_of_row)
{
    const Space *space = points->space;
    const int64_t zero_weight_rows = visit_zero_weight_rows(host, rows, space, NULL, NULL);
    const int64_t room = points->count + zero_weight_rows;
    UniquePoints unique = {.space = space, .categories = categories_of_points(host, points)};
    Placer placer = {.unique = &unique, .table_mask = 1};

    unique.width = space->numbers + unique.categories.sketch_width;
    unique.coordinates = host_alloc(host, room, unique.width * sizeof(double));
    unique.levels = host_alloc(host, room, space->categories * sizeof(int32_t));
    unique.tags = host_alloc(host, room, unique.categories.folded_count * sizeof(int32_t));
    unique.weights = host_alloc(host, room, sizeof(double));
    unique.rows = host_alloc(host, room, sizeof(double *));

    while (placer.table_mask < 3 * (uint64_t)points->count)
        placer.table_mask = 2 * placer.table_mask + 1;
    if (rows == NULL || points->has_missing || space->categories > 0 ||
        !space_changes_nothing(space))
        placer.table = host_alloc_zero(host, placer.table_mask + 1, sizeof(int32_t));
    placer.means = host_alloc(host, space->numbers, sizeof(double));
    placer.filled = host_alloc(host, BATCH_ROWS, space_columns(space) * sizeof(double));
    placer.positions = host_alloc(host, BATCH_ROWS, space_columns(space) * sizeof(double));
    placer.shares = host_alloc(host, space->categories, sizeof(LevelShare));

    if (points->has_missing || zero_weight_rows > 0)
        find_means(host, points, placer.means);
    add_points(host, &placer, points, rows != NULL ? points->origins : NULL, point_of_row);
    visit_zero_weight_rows(host, rows, space, &placer, point_of_row);
    for (int j = 0; j < space->numbers; j++) {
        remove_offset(&unique, j);
        host_check(host);
    }
    magnify(&unique);

    host_free_all(host, placer.table, placer.means, placer.filled, placer.positions, placer.shares);
    return unique;
}

void unique_free(Host *host, UniquePoints *unique)
{
    categories_free(host, &unique->categories);
    host_free_all(host, unique->coordinates, unique->levels, unique->tags, unique->weights,
                  unique->rows);
}

/* A strip of some bytes of each item of an array, on its way to a new order. */
typedef struct Strip {
    const int32_t *order;
    int32_t count;
    char *items;
    size_t stride;
    size_t bytes;
    char *copy;
} Strip;

/* The usual sizes are constants, so that the copy is inlined. */
static inline void copy_strip_item(char *to, const char *from, size_t bytes)
{
    if (bytes == 8)
        memcpy(to, from, 8);
    else if (bytes == 16)
        memcpy(to, from, 16);
    else
        memcpy(to, from, bytes);
}

static void gather_strip(void *job, int64_t piece, int worker)
{
    const Strip strip = *(const Strip *)job;
    const int64_t end = smaller((piece + 1) * STRIP_ITEMS, strip.count);

    for (int64_t i = piece * STRIP_ITEMS; i < end; i++) {
        if (i + PREFETCH_ROWS < end)
            __builtin_prefetch(strip.items + strip.order[i + PREFETCH_ROWS] * strip.stride);
        copy_strip_item(strip.copy + i * strip.bytes, strip.items + strip.order[i] * strip.stride,
                        strip.bytes);
    }
}

static void store_strip(void *job, int64_t piece, int worker)
{
    const Strip strip = *(const Strip *)job;
    const int64_t end = smaller((piece + 1) * STRIP_ITEMS, strip.count);

    for (int64_t i = piece * STRIP_ITEMS; i < end; i++)
        copy_strip_item(strip.items + i * strip.stride, strip.copy + i * strip.bytes, strip.bytes);
}

void unique_reorder(Host *host, UniquePoints *unique, const int32_t *order)
{
    const struct {
        void *items;
        size_t size;
    } arrays[] = {{unique->coordinates, unique->width * sizeof(double)},
                  {unique->levels, unique->space->categories * sizeof(int32_t)},
                  {unique->tags, unique->categories.folded_count * sizeof(int32_t)},
                  {unique->weights, sizeof(double)},
                  {(void *)unique->rows, sizeof(double *)}};
    const size_t widest = larger(larger((int64_t)arrays[0].size, (int64_t)arrays[1].size), 8);
    const int64_t pieces = divide_up(unique->count, STRIP_ITEMS);
    Strip strip = {order, unique->count,
                   .copy = host_alloc(host, unique->count, smaller((int64_t)widest, STRIP_BYTES))};

    for (size_t i = 0; i < sizeof arrays / sizeof *arrays; i++) {
        for (size_t done = 0; done < arrays[i].size; done += STRIP_BYTES) {
            strip.items = (char *)arrays[i].items + done;
            strip.stride = arrays[i].size;
            strip.bytes = smaller((int64_t)(arrays[i].size - done), STRIP_BYTES);
            host_run(host, gather_strip, &strip, pieces, 5.0 * unique->count);
            host_run(host, store_strip, &strip, pieces, 2.0 * unique->count);
        }
    }
    host_free(host, strip.copy);
}

double unique_memory(const Host *host, const Space *space, int64_t count)
{
    const double sketch = fmin(space_levels(space), SKETCH_COLUMNS * space->categories);
    const double point = (space->numbers + sketch + 2) * sizeof(double) +
                         (2.0 * space->categories + 8) * sizeof(int32_t);
    const double feature = sizeof(Category) + sizeof(int) + sizeof(LevelShare) +
                           sizeof(CategoryLevel) + (2 * BATCH_ROWS + 1) * sizeof(double);

    return (double)count * point + space_columns(space) * feature +
           (double)space_levels(space) * (sizeof(CategoryLevel) + sizeof(double)) +
           column_stats_memory(host, space_columns(space), count);
}

double unique_number_dissimilarity(const UniquePoints *unique, int32_t a, int32_t b)
{
    const double *x = unique_coordinates(unique, a);
    const double *y = unique_coordinates(unique, b);
    double sum = 0;

    if (unique->space->metric != METRIC_MANHATTAN)
        return SIMD_PICK(space_kernels)->sqdist(x, y, unique->space->numbers);
    for (int j = 0; j < unique->space->numbers; j++)
        sum += fabs(x[j] - y[j]);
    return sum;
}

double unique_dissimilarity(const UniquePoints *unique, int32_t a, int32_t b)
{
    double sum = unique_number_dissimilarity(unique, a, b);

    if (unique->space->categories > 0)
        sum += categories_row_dissimilarity(&unique->categories, unique_levels(unique, a),
                                            unique_levels(unique, b));
    return sum;
}
