/* Sorting a view of one number: a radix sort on the bits of its positions, in linear time. */
#include "engine/kmeans/kmeans_1d.h"

#include "engine/sampling/sample.h"

#include <string.h>

#define DIGIT_BITS 11
#define DIGITS 6
#define BUCKETS (1 << DIGIT_BITS)
#define INSERTION_MARKS 200

/* Returns how many marks are left once equal neighbours are one. */
static int32_t merge_equal_marks(Host *host, Mark *marks, int64_t count)
{
    int32_t kept = 1;

    for (int64_t i = 1; i < count; i++) {
        if (marks[i].value == marks[kept - 1].value)
            marks[kept - 1].weight += marks[i].weight;
        else
            marks[kept++] = marks[i];
        host_check_at(host, i, 1);
    }
    return kept;
}

static void insertion_sort(Mark *marks, int32_t count)
{
    for (int32_t i = 1; i < count; i++) {
        Mark mark = marks[i];
        int32_t j = i;

        for (; j > 0 && marks[j - 1].value > mark.value; j--)
            marks[j] = marks[j - 1];
        marks[j] = mark;
    }
}

/* A digit of the value's bits, once they are flipped so as to sort as the values do. */
static unsigned digit_of(double value, int digit)
{
    uint64_t bits;

    memcpy(&bits, &value, sizeof bits);
    bits ^= -(bits >> 63) | (uint64_t)1 << 63;
    return bits >> (digit * DIGIT_BITS) & (BUCKETS - 1);
}

/* Returns false, and does nothing, if all the marks have the same digit. */
static bool sort_by_digit(Host *host, const Mark *from, Mark *to, int32_t count, int digit,
                          int32_t *places)
{
    if (places[digit_of(from->value, digit)] == count)
        return false;
    for (int32_t bucket = 0, next = 0; bucket < BUCKETS; bucket++) {
        next += places[bucket];
        places[bucket] = next - places[bucket];
    }
    for (int32_t i = 0; i < count; i++) {
        to[places[digit_of(from[i].value, digit)]++] = from[i];
        host_check_at(host, i, 1);
    }
    return true;
}

static void radix_sort(Host *host, Line *line)
{
    int32_t places[DIGITS][BUCKETS] = {0};
    Mark *spare = host_alloc(host, line->count, sizeof(Mark));

    for (int32_t i = 0; i < line->count; i++) {
        for (int digit = 0; digit < DIGITS; digit++)
            places[digit][digit_of(line->marks[i].value, digit)]++;
        host_check_at(host, i, 1);
    }
    for (int digit = 0; digit < DIGITS; digit++) {
        if (sort_by_digit(host, line->marks, spare, line->count, digit, places[digit])) {
            Mark *sorted = spare;

            spare = line->marks;
            line->marks = sorted;
        }
        host_check(host);
    }
    host_free(host, spare);
}

Line line_of_view(Host *host, const PointView *view)
{
    Line line = {.marks = host_alloc(host, view->count, sizeof(Mark))};
    Walk walk;

    for (walk_start(&walk, view, 0, NULL, 0, view->count); walk_next(&walk);) {
        for (int i = 0; i < walk.count; i++) {
            prefetch_rows(&walk.prefetch, 1);
            line.marks[walk.first + i] =
                (Mark){walk.positions[i][0], view_weight(view, walk.first + i)};
            host_check_at(host, walk.first + i, 1);
        }
    }
    line.count = merge_equal_marks(host, line.marks, view->count);
    if (line.count <= INSERTION_MARKS)
        insertion_sort(line.marks, line.count);
    else
        radix_sort(host, &line);
    line.count = merge_equal_marks(host, line.marks, line.count);
    return line;
}

void line_free(Host *host, Line *line)
{
    host_free(host, line->marks);
}
