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

#define ST_SORT sort_points
#define ST_ELEMENT_TYPE PlotPoint
#define ST_COMPARE(a, b) (((a)->hash > (b)->hash) - ((a)->hash < (b)->hash))
#define ST_SCOPE static
#define ST_DEFINE
#include "lib/sort_template.h"

PlotSample plot_sample_create(Host *host, int width, int k, int most_drawn, int most_reserves)
{
    PlotSample sample = {.width = width,
                         .k = k,
                         .most_drawn = most_drawn,
                         .most_reserves = most_reserves,
                         .capacity = 2 * (most_drawn + k * most_reserves),
                         .table = palloc0(TABLE_SIZE * sizeof(int32)),
                         .salts = palloc((FIXED_SALTS + width) * sizeof(uint64)),
                         .limits = palloc(k * sizeof(uint64)),
                         .reserves = palloc(k * sizeof(int))};
    double *room = host_alloc(host, sample.capacity, width * sizeof(double));
    Random random = {0};

    Assert(sample.capacity <= TABLE_SIZE / 2);
    sample.points = palloc(sample.capacity * sizeof(PlotPoint));
    for (int i = 0; i < sample.capacity; i++)
        sample.points[i].numbers = room + (size_t)i * width;
    for (int j = 0; j < FIXED_SALTS + width; j++)
        sample.salts[j] = random_bits(&random) | 1;
    memset(sample.limits, 0xff, k * sizeof(uint64));
    return sample;
}

/* The table's entry for a hash, which is 0 if no point has it. */
static int32 *entry_for(const PlotSample *sample, uint64 hash)
{
    size_t slot = hash % TABLE_SIZE;

    while (sample->table[slot] != 0 && sample->points[sample->table[slot] - 1].hash != hash)
        slot = (slot + 1) % TABLE_SIZE;
    return &sample->table[slot];
}

void plot_sample_finish(PlotSample *sample)
{
    int kept = 0;

    sort_points(sample->points, sample->count);
    memset(sample->reserves, 0, sample->k * sizeof(int));
    memset(sample->table, 0, TABLE_SIZE * sizeof(int32));
    for (int i = 0; i < sample->count; i++) {
        PlotPoint point = sample->points[i];
        int rank = sample->reserves[point.cluster]++;

        point.is_drawn = i < sample->most_drawn;
        point.is_reserve = rank < sample->most_reserves;
        if (!point.is_drawn && !point.is_reserve) {
            sample->limits[point.cluster] = Min(sample->limits[point.cluster], point.hash);
            sample->has_dropped = true;
            continue;
        }

        /* A swap, so that the room for a dropped point's numbers is used again. */
        sample->points[i] = sample->points[kept];
        sample->points[kept++] = point;
        *entry_for(sample, point.hash) = kept;
    }
    sample->count = kept;
}

static uint64 hash_of(const PlotSample *sample, int cluster, Place place, const double *numbers)
{
    const uint64_t *salts = sample->salts;
    uint64 sum = salts[0] * (cluster + 1) + fingerprint(place.at, salts + 1, 2);

    if (sample->width > 0)
        sum += SIMD_PICK(fingerprint_kernels)
                   ->fingerprint(numbers, salts + FIXED_SALTS, sample->width);
    return scramble(sum);
}

void plot_sample_add(PlotSample *sample, int cluster, Place place, const double *numbers)
{
    const uint64 hash = hash_of(sample, cluster, place, numbers);

    if (hash > sample->limits[cluster])
        return;

    int32 *entry = entry_for(sample, hash);

    if (*entry != 0) {
        sample->points[*entry - 1].copies++;
        return;
    }

    PlotPoint *point = &sample->points[sample->count++];

    memcpy(point->numbers, numbers, sample->width * sizeof(double));
    *point = (PlotPoint){
        .hash = hash, .copies = 1, .place = place, .numbers = point->numbers, .cluster = cluster};
    *entry = sample->count;
    if (sample->count == sample->capacity)
        plot_sample_finish(sample);
}
