/*
 * A bottom-k sample (Cohen and Kaplan, 2007): the values with the lowest hashes, each with a count.
 *
 * The limit on a hash only ever falls, so every copy of a value that ends in the sample is counted.
 * Most rows cost a hash and a comparison; n different ones cause about log(n) sorts of the sample.
 */
#include "plots/plot_sample.h"

#include "engine/data/fingerprint_kernels.h"
#include "engine/runtime/random.h"

#define TABLE_SIZE 32768
#define FIXED_SALTS 3 /* for the cluster and the place */

#define ST_SORT sort_spots
#define ST_ELEMENT_TYPE Spot
#define ST_COMPARE(a, b) (((a)->hash > (b)->hash) - ((a)->hash < (b)->hash))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

Spots spots_create(Host *host, int width, int k, int most_drawn, int most_reserves)
{
    Spots spots = {.width = width,
                   .k = k,
                   .most_drawn = most_drawn,
                   .most_reserves = most_reserves,
                   .capacity = 2 * (most_drawn + k * most_reserves),
                   .table = palloc0(TABLE_SIZE * sizeof(int32)),
                   .salts = palloc((FIXED_SALTS + width) * sizeof(uint64)),
                   .limits = palloc(k * sizeof(uint64)),
                   .reserves = palloc(k * sizeof(int))};
    double *room = host_alloc(host, spots.capacity, width * sizeof(double));
    Random random = {0};

    Assert(spots.capacity <= TABLE_SIZE / 2);
    spots.spots = palloc(spots.capacity * sizeof(Spot));
    for (int i = 0; i < spots.capacity; i++)
        spots.spots[i].numbers = room + (size_t)i * width;
    for (int j = 0; j < FIXED_SALTS + width; j++)
        spots.salts[j] = random_bits(&random) | 1;
    memset(spots.limits, 0xff, k * sizeof(uint64));
    return spots;
}

/* The table's entry for a hash, which is 0 if no spot has it. */
static int32 *entry_for(const Spots *spots, uint64 hash)
{
    size_t slot = hash % TABLE_SIZE;

    while (spots->table[slot] != 0 && spots->spots[spots->table[slot] - 1].hash != hash)
        slot = (slot + 1) % TABLE_SIZE;
    return &spots->table[slot];
}

void spots_settle(Spots *spots)
{
    int kept = 0;

    sort_spots(spots->spots, spots->count);
    memset(spots->reserves, 0, spots->k * sizeof(int));
    memset(spots->table, 0, TABLE_SIZE * sizeof(int32));
    for (int i = 0; i < spots->count; i++) {
        Spot spot = spots->spots[i];
        int rank = spots->reserves[spot.cluster]++;

        spot.is_drawn = i < spots->most_drawn;
        spot.is_reserve = rank < spots->most_reserves;
        if (!spot.is_drawn && !spot.is_reserve) {
            spots->limits[spot.cluster] = Min(spots->limits[spot.cluster], spot.hash);
            spots->has_dropped = true;
            continue;
        }

        /* A swap, so that the room for a dropped spot's numbers is used again. */
        spots->spots[i] = spots->spots[kept];
        spots->spots[kept++] = spot;
        *entry_for(spots, spot.hash) = kept;
    }
    spots->count = kept;
}

static uint64 hash_of(const Spots *spots, int cluster, Place place, const double *numbers)
{
    const uint64_t *salts = spots->salts;
    uint64 sum = salts[0] * (cluster + 1) + fingerprint(place.at, salts + 1, 2);

    if (spots->width > 0)
        sum +=
            SIMD_PICK(fingerprint_kernels)->fingerprint(numbers, salts + FIXED_SALTS, spots->width);
    return scramble(sum);
}

void spots_add(Spots *spots, int cluster, Place place, const double *numbers)
{
    const uint64 hash = hash_of(spots, cluster, place, numbers);

    if (hash > spots->limits[cluster])
        return;

    int32 *entry = entry_for(spots, hash);

    if (*entry != 0) {
        spots->spots[*entry - 1].copies++;
        return;
    }

    Spot *spot = &spots->spots[spots->count++];

    memcpy(spot->numbers, numbers, spots->width * sizeof(double));
    *spot = (Spot){
        .hash = hash, .copies = 1, .place = place, .numbers = spot->numbers, .cluster = cluster};
    *entry = spots->count;
    if (spots->count == spots->capacity)
        spots_settle(spots);
}
