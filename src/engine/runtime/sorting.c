/* Least-significant-digit radix sorts on the bits of the keys.  Each takes a second array. */
#include "engine/runtime/sorting.h"

#include "engine/runtime/counting_sort.h"

#include <string.h>

#define DIGIT_BITS 11
#define DIGITS 6
#define BUCKETS (1 << DIGIT_BITS)

/* Up to so many items, clearing the counts would cost more than an insertion sort. */
#define INSERTION_SORT_ITEMS 200

typedef struct __attribute__((may_alias)) SortItem {
    double key;
    char rest[SORT_ITEM_BYTES - sizeof(double)];
} SortItem;

static void insertion_sort(SortItem *items, int32_t count)
{
    for (int32_t i = 1; i < count; i++) {
        SortItem item = items[i];
        int32_t j = i;

        for (; j > 0 && items[j - 1].key > item.key; j--)
            items[j] = items[j - 1];
        items[j] = item;
    }
}

static unsigned digit_of(double key, int digit)
{
    return ordered_bits(key) >> (digit * DIGIT_BITS) & (BUCKETS - 1);
}

/* places holds each bucket's count, and is overwritten. */
static void sort_by_digit(Host *host, const SortItem *from, SortItem *to, int32_t count, int digit,
                          int32_t *places)
{
    for (int32_t bucket = 0, next = 0; bucket < BUCKETS; bucket++) {
        next += places[bucket];
        places[bucket] = next - places[bucket];
    }
    for (int32_t i = 0; i < count; i++) {
        to[places[digit_of(from[i].key, digit)]++] = from[i];
        host_check_at(host, i, 1);
    }
}

void *sort_by_key(Host *host, void *items, int32_t count)
{
    if (count <= INSERTION_SORT_ITEMS) {
        insertion_sort(items, count);
        return items;
    }

    int32_t counts[DIGITS][BUCKETS] = {0};
    SortItem *from = items;
    SortItem *to = host_alloc(host, count, sizeof(SortItem));

    for (int32_t i = 0; i < count; i++) {
        for (int digit = 0; digit < DIGITS; digit++)
            counts[digit][digit_of(from[i].key, digit)]++;
        host_check_at(host, i, 1);
    }
    for (int digit = 0; digit < DIGITS; digit++) {
        SortItem *sorted = to;

        /* A digit that all the keys share needs no pass. */
        if (counts[digit][digit_of(from->key, digit)] == count)
            continue;
        sort_by_digit(host, from, sorted, count, digit, counts[digit]);
        to = from;
        from = sorted;
    }
    host_free(host, to);
    return from;
}

SortWord *sort_words(Host *host, SortWord *from, SortWord *to, int64_t count, int shift, int bytes)
{
    uint32_t offsets[256] = {0};

    for (int64_t i = 0; i < count; i++)
        offsets[(from[i] >> shift) & 255]++;
    for (; bytes > 0; bytes--, shift += 8) {
        uint32_t next_counts[256] = {0};
        uint32_t offset = 0;
        SortWord *swap = from;

        if (host != NULL)
            host_check(host);
        for (int digit = 0; digit < 256; digit++) {
            offset += offsets[digit];
            offsets[digit] = offset - offsets[digit];
        }
        for (const SortWord *batch = from; batch < from + count; batch += DEALT_AT_ONCE) {
            const int size = (int)smaller(DEALT_AT_ONCE, from + count - batch);
            uint32_t taken[DEALT_AT_ONCE];

            for (int i = 0; i < size; i++) {
                uint64_t digits = batch[i] >> shift;

                taken[i] = offsets[digits & 255]++;
                if (bytes > 1)
                    next_counts[(digits >> 8) & 255]++;
            }
            for (int i = 0; i < size; i++)
                to[taken[i]] = batch[i];
        }
        memcpy(offsets, next_counts, sizeof offsets);
        from = to;
        to = swap;
    }
    return from;
}
