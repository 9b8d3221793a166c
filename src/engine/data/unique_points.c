/* Placing rows and joining equal positions, with a hash table, in linear time. */
#include "engine/data/unique_points.h"

#include "engine/data/column_stats.h"
#include "engine/data/space_kernels.h"
#include "engine/runtime/random.h"

#include <math.h>
#include <string.h>

#define BATCH_ROWS 32
#define TINY 0x1p-300

typedef struct Placer {
    UniquePoints *unique;
    double *means;     /* per number, in the user's units */
    double *filled;    /* a batch of rows with no number missing */
    double *positions; /* and their positions */
    MixEntry *mix;
    int32_t *table; /* a site + 1, or 0 */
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

/* Write a position just past the sites and guests so far, and return its hash. */
static uint64_t draft_site(UniquePoints *unique, const double *position)
{
    const Space *space = unique->space;
    double *place = site_place(unique, unique->count + unique->zero_weight_rows);
    int32_t *slots = site_slots(unique, unique->count + unique->zero_weight_rows);
    uint64_t hash = 0;

    for (int j = 0; j < space->numbers; j++) {
        uint64_t bits;

        place[j] = position[j] + 0.0; /* no -0 */
        memcpy(&bits, &place[j], sizeof bits);
        hash = scramble(hash ^ bits);
    }
    for (int j = 0; j < space->categories; j++) {
        slots[j] = categories_slot(&unique->categories, j, position[space->numbers + j]);
        hash = scramble(hash ^ (uint64_t)slots[j]);
    }
    return hash;
}

static int32_t keep_draft(Placer *placer, const double *row)
{
    UniquePoints *unique = placer->unique;
    int32_t site = unique->count + unique->zero_weight_rows;
    const MixEntry *mix = mix_of_row(&unique->categories, site_slots(unique, site), placer->mix);

    categories_sketch(&unique->categories, mix, site_place(unique, site) + unique->space->numbers);
    unique->weights[site] = 0;
    unique->rows[site] = row;
    return site;
}

static bool is_same_site(const UniquePoints *unique, int32_t a, int32_t b)
{
    size_t place_bytes = unique->space->numbers * sizeof(double);
    size_t slot_bytes = unique->space->categories * sizeof(int32_t);

    return memcmp(site_place(unique, a), site_place(unique, b), place_bytes) == 0 &&
           memcmp(site_slots(unique, a), site_slots(unique, b), slot_bytes) == 0;
}

static int32_t find_or_add_site(Placer *placer, const double *row, const double *position)
{
    UniquePoints *unique = placer->unique;
    uint64_t entry = draft_site(unique, position) & placer->table_mask;

    for (; placer->table[entry] != 0; entry = (entry + 1) & placer->table_mask) {
        if (is_same_site(unique, placer->table[entry] - 1, unique->count))
            return placer->table[entry] - 1;
    }
    placer->table[entry] = keep_draft(placer, row) + 1;
    return unique->count++;
}

static void add_points(Host *host, Placer *placer, const Points *points, const int32_t *origins,
                       int32_t *site_of_row)
{
    const int columns = space_columns(points->space);

    for (int64_t first = 0; first < points->count; first += BATCH_ROWS) {
        int count = (int)smaller(BATCH_ROWS, points->count - first);

        place_batch(placer, points->rows + first, count);
        for (int i = 0; i < count; i++) {
            int32_t site = find_or_add_site(placer, points->rows[first + i],
                                            placer->positions + (size_t)i * columns);

            placer->unique->weights[site] += points_weight(points, first + i);
            site_of_row[origins != NULL ? origins[first + i] : first + i] = site;
        }
        host_check(host);
    }
}

/* Count the rows that weigh 0 but have a position.  Given a placer, make them guests too. */
static int64_t visit_guests(Host *host, const Rows *rows, const Space *space, Placer *placer,
                            int32_t *site_of_row)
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
            draft_site(placer->unique, placer->positions);
            site_of_row[i] = keep_draft(placer, row);
            placer->unique->zero_weight_rows++;
        }
        host_check(host);
    }
    return count;
}

/*
 * Move a number that lies far from 0, such as a time, next to it, so that centres keep their
 * digits. Between values within a factor of 2, subtraction is exact.
 */
static void remove_offset(UniquePoints *unique, int number)
{
    double origin = unique->places[number];

    for (int32_t i = 0; i < unique->count; i++) {
        if (fabs(site_place(unique, i)[number] - origin) > fabs(origin) / 2)
            return;
    }
    for (int32_t i = 0; i < unique->count + unique->zero_weight_rows; i++)
        site_place(unique, i)[number] -= origin;
}

/* Magnify numbers that are all tiny, by a power of 2, which is exact. */
static void magnify(UniquePoints *unique)
{
    const size_t values = (size_t)unique->count * unique->width;
    double largest = 0;

    unique->unit = 1;
    for (size_t i = 0; i < values && largest < TINY; i++)
        largest = fmax(largest, fabs(unique->places[i]));
    if (largest >= TINY || largest == 0 || unique->space->categories > 0)
        return;
    unique->unit = ldexp(1, ilogb(largest));
    for (size_t i = 0; i < values + (size_t)unique->zero_weight_rows * unique->width; i++)
        unique->places[i] /= unique->unit;
}

UniquePoints unique_of_points(Host *host, const Points *points, const Rows *rows,
                              int32_t *site_of_row)
{
    const Space *space = points->space;
    const int64_t zero_weight_rows = visit_guests(host, rows, space, NULL, NULL);
    const int64_t room = points->count + zero_weight_rows;
    UniquePoints unique = {.space = space, .categories = categories_of_points(host, points)};
    Placer placer = {.unique = &unique, .table_mask = 1};

    unique.width = space->numbers + unique.categories.sketch_width;
    unique.places = host_alloc(host, room, unique.width * sizeof(double));
    unique.slots = host_alloc(host, room, space->categories * sizeof(int32_t));
    unique.weights = host_alloc(host, room, sizeof(double));
    unique.rows = host_alloc(host, room, sizeof(double *));

    while (placer.table_mask < 3 * (uint64_t)points->count)
        placer.table_mask = 2 * placer.table_mask + 1;
    placer.table = host_alloc_zero(host, placer.table_mask + 1, sizeof(int32_t));
    placer.means = host_alloc(host, space->numbers, sizeof(double));
    placer.filled = host_alloc(host, BATCH_ROWS, space_columns(space) * sizeof(double));
    placer.positions = host_alloc(host, BATCH_ROWS, space_columns(space) * sizeof(double));
    placer.mix = host_alloc(host, space->categories, sizeof(MixEntry));

    if (points->has_missing || zero_weight_rows > 0)
        find_means(host, points, placer.means);
    add_points(host, &placer, points, rows != NULL ? points->origins : NULL, site_of_row);
    visit_guests(host, rows, space, &placer, site_of_row);
    for (int j = 0; j < space->numbers; j++) {
        remove_offset(&unique, j);
        host_check(host);
    }
    magnify(&unique);

    host_free(host, placer.table);
    host_free(host, placer.means);
    host_free(host, placer.filled);
    host_free(host, placer.positions);
    host_free(host, placer.mix);
    return unique;
}

void unique_free(Host *host, UniquePoints *unique)
{
    categories_free(host, &unique->categories);
    host_free(host, unique->places);
    host_free(host, unique->slots);
    host_free(host, unique->weights);
    host_free(host, unique->rows);
}

double unique_memory(const Host *host, const Space *space, int64_t count)
{
    const double sketch = fmin(space_levels(space), MAX_CATEGORY_COLUMNS * space->categories);
    const double site = (space->numbers + sketch + 2) * sizeof(double) +
                        (space->categories + 8.0) * sizeof(int32_t);
    const double feature = sizeof(Category) + sizeof(int) + sizeof(MixEntry) + sizeof(Slot) +
                           (2 * BATCH_ROWS + 1) * sizeof(double);

    return (double)count * site + space_columns(space) * feature +
           (double)space_levels(space) * (sizeof(Slot) + sizeof(double)) +
           column_stats_memory(host, space_columns(space), count);
}

double unique_number_dissimilarity(const UniquePoints *unique, const double *a, const double *b)
{
    double dissimilarity = 0;

    if (unique->space->metric != METRIC_MANHATTAN)
        return SIMD_PICK(space_kernels)->sqdist(a, b, unique->space->numbers);
    for (int j = 0; j < unique->space->numbers; j++)
        dissimilarity += fabs(a[j] - b[j]);
    return dissimilarity;
}

double unique_dissimilarity(const UniquePoints *unique, int32_t a, int32_t b)
{
    double dissimilarity =
        unique_number_dissimilarity(unique, site_place(unique, a), site_place(unique, b));

    if (unique->space->categories > 0)
        dissimilarity += categories_row_dissimilarity(&unique->categories, site_slots(unique, a),
                                                      site_slots(unique, b));
    return dissimilarity;
}
