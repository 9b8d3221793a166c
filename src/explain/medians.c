/*
 * Exact medians in bounded memory, by narrowing (Munro and Paterson, "Selection and Sorting with
 * Limited Storage", 1980).  Each pass makes a histogram of the range that holds a median, and keeps
 * one bin, until that has one value.  Three passes do for most columns.
 */
#include "explain/labelling_summary.h"

#include "utils/datetime.h"

#include "engine/runtime/sorting.h"

/* More bins than this, for all the searches together, no longer fit in a core's cache. */
#define CACHED_BINS 32768
#define MOST_BIN_BITS 12
#define FEWEST_CACHED_BIN_BITS 6

/* Keys are unsigned integers in the order of the values. */
typedef struct Bin {
    int64 ticks;
    uint64 low;
    uint64 high;
} Bin;

typedef struct MedianSearch {
    /* The lower of the two middle values has a key from low to low + span. */
    uint64 low;
    uint64 span;
    Bin *bins; /* NULL once it is found */
    int shift;
    double turn;       /* a day for a time, and 360 for a longitude; or else 0 */
    double turn_start; /* such values are brought into the turn that starts here */
    int64 total;       /* ticks of all the values; 0 before the first pass */
    int64 below;       /* ticks of those below the range */
    uint64 next;       /* the least key above it */
} MedianSearch;

static double value_of(uint64 key)
{
    const uint64 bits = key >> 63 ? key ^ UINT64CONST(1) << 63 : ~key;
    double value;

    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline double within_turn(const MedianSearch *search, double value)
{
    return value < search->turn_start                   ? value + search->turn
           : value >= search->turn_start + search->turn ? value - search->turn
                                                        : value;
}

static void fill_bins(const Labelling *labelling, const int *exponents, MedianSearch *searches)
{
    const int numbers = labelling->features.space.numbers;

    for (RowBlock block = {0}; row_spool_next(&labelling->spool, &block);) {
        for_each_labelled (row, labelling, block) {
            const MedianSearch *search = searches + (size_t)row_label(labelling, row) * numbers;
            const int64 ticks = row_ticks(labelling, exponents, row);

            for (int j = 0; j < numbers; j++, search++) {
                /* The key of a missing value is above every range. */
                const uint64 key =
                    ordered_bits(unlikely(search->turn > 0) ? within_turn(search, row[j]) : row[j]);

                if (key - search->low > search->span || search->bins == NULL)
                    continue;

                Bin *bin = &search->bins[(key - search->low) >> search->shift];

                bin->ticks += ticks;
                bin->low = Min(bin->low, key);
                bin->high = Max(bin->high, key);
            }
        }
    }
}

/* Keep the bin in which half the weight is reached.  Returns the median, once it is known. */
static double narrow(MedianSearch *search, int bin_count)
{
    const Bin *const end = search->bins + bin_count;
    const Bin *bin = search->bins;

    if (search->total == 0) {
        for (const Bin *each = bin; each < end; each++)
            search->total += each->ticks;
    }
    for (; 2 * (search->below + bin->ticks) < search->total; bin++)
        search->below += bin->ticks;
    for (const Bin *later = bin + 1; later < end; later++)
        search->next = Min(search->next, later->low);
    search->low = bin->low;
    search->span = bin->high - bin->low;
    if (search->span > 0)
        return NAN;
    search->bins = NULL;

    const double lower = value_of(bin->low);
    const double upper =
        2 * (search->below + bin->ticks) == search->total ? value_of(search->next) : lower;
    const double median = lower + (upper - lower) / 2;

    if (search->turn == 0)
        return median;
    return search->turn == SECS_PER_DAY ? fmod(median, SECS_PER_DAY)
                                        : remainder(median, search->turn);
}

static int choose_bin_bits(const Host *host, size_t searches)
{
    int bits = MOST_BIN_BITS;

    while (bits > FEWEST_CACHED_BIN_BITS && searches << bits > CACHED_BINS)
        bits--;
    while (bits > 1 && !host_has_memory(host, 2.0 * (double)(searches << bits) * sizeof(Bin)))
        bits--;
    return bits;
}

/* Start a search for each number of a feature that varies within a label.  Returns their count. */
static size_t start_searches(const Profile *profile, const Extent *extents, MedianSearch *searches,
                             double *medians)
{
    const int numbers = profile->summary.features.space.numbers;
    size_t count = 0;

    for (int label = 0; label < profile->summary.tally.k; label++) {
        for (int i = 0; i < profile->feature_count; i++) {
            const Feature *feature = &profile->features[i];
            const size_t cell = (size_t)label * numbers + feature->slot;

            if (is_category(feature))
                continue;

            const Extent extent = extents[cell];
            const bool is_time = feature->column->kind == KIND_TIME;
            const double turn = is_time ? SECS_PER_DAY : is_longitude(feature) ? 360 : 0;

            medians[cell] = extent.low == extent.high ? extent.low : NAN;
            if (extent.low >= extent.high)
                continue;

            const double mean = profile_mean(profile, label, feature);

            searches[cell] = (MedianSearch){.low = ordered_bits(extent.low - (is_time ? 0 : turn)),
                                            .span = ordered_bits(extent.high + turn) -
                                                    ordered_bits(extent.low - (is_time ? 0 : turn)),
                                            .turn = turn,
                                            .turn_start = is_time ? fmod(mean + turn / 2, turn)
                                                                  : mean - turn / 2,
                                            .next = UINT64_MAX};
            count++;
        }
    }
    return count;
}

double *labelling_medians(const Labelling *labelling, const Profile *profile, const Extent *extents)
{
    Host *host = labelling->host;
    const size_t cells = (size_t)labelling->k * labelling->features.space.numbers;
    const int *exponents = weight_exponents(labelling);
    double *medians = host_alloc(host, cells, sizeof(double));
    MedianSearch *const searches = host_alloc_zero(host, cells, sizeof(MedianSearch));

    host->stage = "finding the medians";
    for (size_t open = start_searches(profile, extents, searches, medians); open > 0;) {
        const int bits = choose_bin_bits(host, open);
        Bin *const bins = host_alloc(host, open << bits, sizeof(Bin));
        Bin *next = bins;

        for (MedianSearch *search = searches; search < searches + cells; search++) {
            if (search->span == 0)
                continue;
            host_check_at(host, (next - bins) >> bits, 1 << bits);
            search->shift = Max(64 - __builtin_clzll(search->span) - bits, 0);
            search->bins = next;
            for (int i = 0; i < 1 << bits; i++)
                *next++ = (Bin){0, UINT64_MAX, 0};
        }
        fill_bins(labelling, exponents, searches);
        for (size_t cell = 0; cell < cells; cell++) {
            host_check_at(host, (int64)cell, 1 << bits);
            if (searches[cell].bins == NULL)
                continue;
            medians[cell] = narrow(&searches[cell], 1 << bits);
            open -= searches[cell].span == 0;
        }
        host_free(host, bins);
    }
    host_free(host, searches);
    return medians;
}
