/* A least-significant-digit radix sort on the bits of the keys.  It takes a second array. */
#include "engine/runtime/sorting.h"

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

/* A digit of the key's bits, once they are flipped so as to sort as the keys do. */
static unsigned digit_of(double key, int digit)
{
    uint64_t bits;

    memcpy(&bits, &key, sizeof bits);
    bits ^= -(bits >> 63) | (uint64_t)1 << 63;
    return bits >> (digit * DIGIT_BITS) & (BUCKETS - 1);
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
