/* Placing rows and joining equal positions, with a hash table, in linear time. */
#include "engine/data/unique_points.h"

#include "engine/centroids/centres_kernels.h"
#include "engine/data/column_stats.h"
#include "engine/runtime/random.h"

#include <math.h>
#include <string.h>

#define BATCH_ROWS 32
#define TINY 0x1p-300

typedef struct Placer {
    Sites *sites;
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

    Spread *spreads = measure_spreads(host, points, &flat);

    for (int j = 0; j < flat.numbers; j++)
        means[j] = flat.scale[j] != 0 ? space_unplace(&flat, j, spreads[j].mean) : 0;
    host_free(host, spreads);
}

static void place_batch(Placer *placer, const double *const *rows, int count)
{
    const Space *space = placer->sites->space;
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
static uint64_t draft_site(Sites *sites, const double *position)
{
    const Space *space = sites->space;
    double *place = site_place(sites, sites->count + sites->guests);
    int32_t *slots = site_slots(sites, sites->count + sites->guests);
    uint64_t hash = 0;

    for (int j = 0; j < space->numbers; j++) {
        uint64_t bits;

        place[j] = position[j] + 0.0; /* no -0 */
        memcpy(&bits, &place[j], sizeof bits);
        hash = scramble(hash ^ bits);
    }
    for (int j = 0; j < space->categories; j++) {
        slots[j] = categories_slot(&sites->categories, j, position[space->numbers + j]);
        hash = scramble(hash ^ (uint64_t)slots[j]);
    }
    return hash;
}

static int32_t keep_draft(Placer *placer, const double *row)
{
    Sites *sites = placer->sites;
    int32_t site = sites->count + sites->guests;
    const MixEntry *mix = mix_of_row(&sites->categories, site_slots(sites, site), placer->mix);

    categories_sketch(&sites->categories, mix, site_place(sites, site) + sites->space->numbers);
    sites->weights[site] = 0;
    sites->rows[site] = row;
    return site;
}

static bool is_same_site(const Sites *sites, int32_t a, int32_t b)
{
    size_t place_bytes = sites->space->numbers * sizeof(double);
    size_t slot_bytes = sites->space->categories * sizeof(int32_t);

    return memcmp(site_place(sites, a), site_place(sites, b), place_bytes) == 0 &&
           memcmp(site_slots(sites, a), site_slots(sites, b), slot_bytes) == 0;
}

static int32_t find_or_add_site(Placer *placer, const double *row, const double *position)
{
    Sites *sites = placer->sites;
    uint64_t entry = draft_site(sites, position) & placer->table_mask;

    for (; placer->table[entry] != 0; entry = (entry + 1) & placer->table_mask) {
        if (is_same_site(sites, placer->table[entry] - 1, sites->count))
            return placer->table[entry] - 1;
    }
    placer->table[entry] = keep_draft(placer, row) + 1;
    return sites->count++;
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

            placer->sites->weights[site] += points_weight(points, first + i);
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
            draft_site(placer->sites, placer->positions);
            site_of_row[i] = keep_draft(placer, row);
            placer->sites->guests++;
        }
        host_check(host);
    }
    return count;
}

/*
 * Move a number that lies far from 0, such as a time, next to it, so that centres keep their
 * digits. Between values within a factor of 2, subtraction is exact.
 */
static void remove_offset(Sites *sites, int number)
{
    double origin = sites->places[number];

    for (int32_t i = 0; i < sites->count; i++) {
        if (fabs(site_place(sites, i)[number] - origin) > fabs(origin) / 2)
            return;
    }
    for (int32_t i = 0; i < sites->count + sites->guests; i++)
        site_place(sites, i)[number] -= origin;
}

/* Magnify numbers that are all tiny, by a power of 2, which is exact. */
static void magnify(Sites *sites)
{
    const size_t values = (size_t)sites->count * sites->width;
    double largest = 0;

    sites->unit = 1;
    for (size_t i = 0; i < values && largest < TINY; i++)
        largest = fmax(largest, fabs(sites->places[i]));
    if (largest >= TINY || largest == 0 || sites->space->categories > 0)
        return;
    sites->unit = ldexp(1, ilogb(largest));
    for (size_t i = 0; i < values + (size_t)sites->guests * sites->width; i++)
        sites->places[i] /= sites->unit;
}

Sites sites_of_points(Host *host, const Points *points, const Rows *rows, int32_t *site_of_row)
{
    const Space *space = points->space;
    const int64_t guests = visit_guests(host, rows, space, NULL, NULL);
    const int64_t room = points->count + guests;
    Sites sites = {.space = space, .categories = categories_of_points(host, points)};
    Placer placer = {.sites = &sites, .table_mask = 1};

    sites.width = space->numbers + sites.categories.sketch_width;
    sites.places = host_alloc(host, room, sites.width * sizeof(double));
    sites.slots = host_alloc(host, room, space->categories * sizeof(int32_t));
    sites.weights = host_alloc(host, room, sizeof(double));
    sites.rows = host_alloc(host, room, sizeof(double *));

    while (placer.table_mask < 3 * (uint64_t)points->count)
        placer.table_mask = 2 * placer.table_mask + 1;
    placer.table = host_alloc_zero(host, placer.table_mask + 1, sizeof(int32_t));
    placer.means = host_alloc(host, space->numbers, sizeof(double));
    placer.filled = host_alloc(host, BATCH_ROWS, space_columns(space) * sizeof(double));
    placer.positions = host_alloc(host, BATCH_ROWS, space_columns(space) * sizeof(double));
    placer.mix = host_alloc(host, space->categories, sizeof(MixEntry));

    if (points->has_missing || guests > 0)
        find_means(host, points, placer.means);
    add_points(host, &placer, points, rows != NULL ? points->origins : NULL, site_of_row);
    visit_guests(host, rows, space, &placer, site_of_row);
    for (int j = 0; j < space->numbers; j++) {
        remove_offset(&sites, j);
        host_check(host);
    }
    magnify(&sites);

    host_free(host, placer.table);
    host_free(host, placer.means);
    host_free(host, placer.filled);
    host_free(host, placer.positions);
    host_free(host, placer.mix);
    return sites;
}

void sites_free(Host *host, Sites *sites)
{
    categories_free(host, &sites->categories);
    host_free(host, sites->places);
    host_free(host, sites->slots);
    host_free(host, sites->weights);
    host_free(host, sites->rows);
}

double sites_memory(const Host *host, const Space *space, int64_t count)
{
    const double sketch = fmin(space_levels(space), MAX_CATEGORY_COLUMNS * space->categories);
    const double site = (space->numbers + sketch + 2) * sizeof(double) +
                        (space->categories + 8.0) * sizeof(int32_t);
    const double feature = sizeof(Category) + sizeof(int) + sizeof(MixEntry) + sizeof(Slot) +
                           (2 * BATCH_ROWS + 1) * sizeof(double);

    return (double)count * site + space_columns(space) * feature +
           (double)space_levels(space) * (sizeof(Slot) + sizeof(double)) +
           spread_memory(host, space_columns(space), count);
}

double sites_number_gap(const Sites *sites, const double *a, const double *b)
{
    double gap = 0;

    if (sites->space->metric != METRIC_MANHATTAN)
        return SIMD_PICK(centres_kernels)->squared_gap(a, b, sites->space->numbers);
    for (int j = 0; j < sites->space->numbers; j++)
        gap += fabs(a[j] - b[j]);
    return gap;
}

double sites_gap(const Sites *sites, int32_t a, int32_t b)
{
    double gap = sites_number_gap(sites, site_place(sites, a), site_place(sites, b));

    if (sites->space->categories > 0)
        gap += categories_row_gap(&sites->categories, site_slots(sites, a), site_slots(sites, b));
    return gap;
}
