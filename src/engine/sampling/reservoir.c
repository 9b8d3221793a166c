/*
 * Priority sampling of a stream.  Most rows cost one division.  The threshold falls by a fifth at a
 * time, so n distinct rows cause about 6 ln(n / capacity) sweeps over the sample.
 */
#include "engine/sampling/reservoir.h"

#include "engine/runtime/random.h"

#include <math.h>
#include <string.h>

/* The ladder's rungs are the doubles with two bits of fraction: four to each doubling. */
#define BITS_BELOW_RUNG 50

static size_t table_size(const Reservoir *reservoir)
{
    return 2 * (size_t)reservoir->capacity + 3;
}

Reservoir reservoir_create(Host *host, int width, int capacity, double threshold)
{
    Reservoir reservoir = {.width = width, .capacity = capacity, .threshold = threshold};

    reservoir.draws = host_alloc(host, capacity + 1, sizeof(Draw));
    reservoir.rows = host_alloc(host, capacity + 1, width * sizeof(double));
    reservoir.table = host_alloc_zero(host, table_size(&reservoir), sizeof(int32_t));
    return reservoir;
}

void reservoir_free(Host *host, Reservoir *reservoir)
{
    host_free(host, reservoir->draws);
    host_free(host, reservoir->rows);
    host_free(host, reservoir->table);
    *reservoir = (Reservoir){0};
}

/* The table's entry for a hash, which is 0 if no draw has it. */
static int32_t *entry_for(const Reservoir *reservoir, uint64_t hash)
{
    size_t index = (scramble(hash) >> 32) * table_size(reservoir) >> 32;

    while (reservoir->table[index] != 0 &&
           reservoir->draws[reservoir->table[index] - 1].hash != hash)
        index = index + 1 < table_size(reservoir) ? index + 1 : 0;
    return &reservoir->table[index];
}

Draw *reservoir_find(const Reservoir *reservoir, uint64_t hash)
{
    int32_t entry = *entry_for(reservoir, hash);

    return entry != 0 ? &reservoir->draws[entry - 1] : NULL;
}

static void put(Reservoir *reservoir, int index, Draw draw, const double *row)
{
    reservoir->draws[index] = draw;
    memcpy(reservoir->rows + (size_t)index * reservoir->width, row,
           reservoir->width * sizeof(double));
}

void reservoir_lower(Reservoir *reservoir, double threshold)
{
    if (!(threshold < reservoir->threshold))
        return;
    reservoir->threshold = threshold;

    /* The last row takes the place of each that goes, so that most rows do not move. */
    for (int i = reservoir->count - 1; i >= 0; i--) {
        if (reservoir_key(&reservoir->draws[i]) >= threshold && i < --reservoir->count)
            put(reservoir, i, reservoir->draws[reservoir->count],
                reservoir->rows + (size_t)reservoir->count * reservoir->width);
    }
    memset(reservoir->table, 0, table_size(reservoir) * sizeof(int32_t));
    for (int i = 0; i < reservoir->count; i++)
        *entry_for(reservoir, reservoir->draws[i].hash) = i + 1;
}

static double rung_below_largest_key(const Reservoir *reservoir)
{
    double largest = 0;
    uint64_t bits;

    for (int i = 0; i < reservoir->count; i++) {
        const double key = reservoir_key(&reservoir->draws[i]);

        largest = key > largest ? key : largest;
    }
    memcpy(&bits, &largest, sizeof bits);
    bits = bits >> BITS_BELOW_RUNG << BITS_BELOW_RUNG;
    memcpy(&largest, &bits, sizeof bits);
    return largest;
}

void reservoir_offer(Reservoir *reservoir, Draw draw, const double *row)
{
    if (reservoir_key(&draw) >= reservoir->threshold)
        return;

    int32_t *entry = entry_for(reservoir, draw.hash);

    if (*entry != 0) {
        reservoir->draws[*entry - 1].copies += draw.copies;
        return;
    }
    put(reservoir, reservoir->count, draw, row);
    *entry = ++reservoir->count;
    if (reservoir->count > reservoir->capacity)
        reservoir_lower(reservoir, rung_below_largest_key(reservoir));
}

double reservoir_chance(const Reservoir *reservoir, const Draw *draw)
{
    return fmin(reservoir->threshold * draw->importance, 1);
}
