/*
 * Putting rows in their canonical order: a radix sort on 32-bit hashes, in linear time.
 *
 * A key is a row's hash above its index.  Pieces of the rows are hashed and counted on the threads.
 * The keys are scattered into buckets by their top bits, and each bucket is then sorted in cache.
 * Only rows with equal hashes are compared.  The rows themselves never move: that was tried, and
 * costs as much as the later passes gain.
 */
#include "engine/data/points.h"

#include "engine/data/hash.h"
#include "engine/runtime/counting_sort.h"
#include "engine/runtime/sorting.h"

#include <string.h>

/* In place of the hash of a row that is no point. */
#define LEFT_OUT UINT32_MAX
/* A bucket's keys, 32 kB, fit the first-level cache. */
#define BUCKET_ROWS 4096
#define MAX_BUCKET_BITS 11
#define PIECE_VALUES (1 << 17)
#define INSERTION_SORT_ROWS 24
#define CHUNK_INDEX_BITS 10

/* It holds a key while sorting, and the row's address afterwards. */
typedef union KeyOrRow {
    uint64_t key;
    const double *row;
} KeyOrRow;

_Static_assert(sizeof(KeyOrRow) == sizeof(double *), "the keys become Points.rows in place");

typedef struct Ordering {
    const Rows *rows;
    Points *points;
    int bucket_bits;
    int64_t piece_rows;
    int64_t task_rows;     /* a larger bucket is too much for one task */
    uint32_t *hashes;      /* per row */
    uint32_t *offsets;     /* [piece][bucket]: a count of rows, then where the next one goes */
    uint32_t *ends;        /* per bucket */
    uint32_t *chunk_index; /* the chunk of every 2^CHUNK_INDEX_BITS-th row */
    KeyOrRow *keys;
    KeyOrRow *scratch; /* [worker][task_rows] */
    bool *has_missing; /* per worker */
    double *widened;   /* [worker][width], for float32 rows */
} Ordering;

static const RowChunk *chunk_of(const Ordering *ordering, uint32_t index)
{
    const RowChunk *chunk =
        &ordering->rows->chunks[ordering->chunk_index[index >> CHUNK_INDEX_BITS]];

    while (index >= chunk->first + chunk->count)
        chunk++;
    return chunk;
}

static uint32_t short_hash(const double *row, int width, bool *has_missing)
{
    return (uint32_t)smaller((int64_t)(hash_values(row, width, has_missing) >> 32), LEFT_OUT - 1);
}

static uint32_t bucket_of(const Ordering *ordering, uint64_t hash)
{
    return (uint32_t)(hash >> (32 - ordering->bucket_bits));
}

static void hash_piece(void *job, int64_t piece, int worker)
{
    /* Local copies, which no store can seem to change. */
    const Ordering ordering = *(const Ordering *)job;
    const Space *space = ordering.points->space;
    const int width = ordering.rows->width;
    const int stride = rows_stride(ordering.rows);
    const bool is_float32 = ordering.rows->is_float32;
    double *widened = is_float32 ? ordering.widened + (size_t)worker * width : NULL;
    uint32_t *counts = ordering.offsets + (piece << ordering.bucket_bits);
    const int64_t first = piece * ordering.piece_rows;
    int64_t index = first;
    int64_t end = smaller(index + ordering.piece_rows, ordering.rows->count);
    bool any_missing = false;

    for (const RowChunk *chunk = chunk_of(&ordering, index); index < end; chunk++) {
        const bool checks_all = chunk->weights != NULL || space->metric == METRIC_COSINE;
        const int64_t stop = smaller(end, chunk->first + chunk->count);

        for (const double *stored = chunk_row(chunk, stride, index); index < stop;
             index++, stored += stride) {
            const double *row = row_doubles(stored, is_float32, width, widened);
            bool missing;
            uint32_t hash = short_hash(row, width, &missing);

            if ((missing || checks_all) &&
                (chunk_weight(chunk, index) == 0 || !space_can_place(space, row))) {
                ordering.hashes[index] = LEFT_OUT;
                continue;
            }
            ordering.hashes[index] = hash;
            any_missing |= missing;
        }
    }
    for (index = first; index < end; index++)
        counts[bucket_of(&ordering, ordering.hashes[index])] += ordering.hashes[index] != LEFT_OUT;
    ordering.has_missing[worker] |= any_missing;
}

static void scatter_piece(void *job, int64_t piece, int worker)
{
    const Ordering ordering = *(const Ordering *)job;
    uint32_t *offsets = ordering.offsets + (piece << ordering.bucket_bits);
    int64_t end = smaller((piece + 1) * ordering.piece_rows, ordering.rows->count);

    for (int64_t first = piece * ordering.piece_rows; first < end; first += DEALT_AT_ONCE) {
        const uint32_t *hashes = ordering.hashes + first;
        const int count = (int)smaller(DEALT_AT_ONCE, end - first);
        uint32_t taken[DEALT_AT_ONCE];

        for (int i = 0; i < count; i++)
            taken[i] = hashes[i] != LEFT_OUT ? offsets[bucket_of(&ordering, hashes[i])]++ : 0;
        for (int i = 0; i < count; i++) {
            if (hashes[i] != LEFT_OUT)
                ordering.keys[taken[i]].key = (uint64_t)hashes[i] << 32 | (first + i);
        }
    }
}

/* By the bytes of the doubles, so that the order is the same however the rows are stored. */
static int compare_rows(const Rows *rows, const double *a, const double *b)
{
    const int bytes = memcmp(a, b, rows_stride(rows) * sizeof(double));

    for (int j = 0; bytes != 0 && rows->is_float32 && j < rows->width; j++) {
        const double values[] = {stored_value(a, true, j), stored_value(b, true, j)};

        /* NOLINTNEXTLINE(bugprone-suspicious-memory-comparison): there is one zero and one NaN */
        const int order = memcmp(&values[0], &values[1], sizeof(double));

        if (order != 0)
            return order;
    }
    return bytes;
}

static bool is_before(const Ordering *ordering, uint64_t a, uint64_t b)
{
    if ((a ^ b) >> 32 != 0)
        return a < b;

    const int stride = rows_stride(ordering->rows);
    const RowChunk *chunk_a = chunk_of(ordering, (uint32_t)a);
    const RowChunk *chunk_b = chunk_of(ordering, (uint32_t)b);
    const int order = compare_rows(ordering->rows, chunk_row(chunk_a, stride, (uint32_t)a),
                                   chunk_row(chunk_b, stride, (uint32_t)b));

    if (order != 0)
        return order < 0;
    return chunk_weight(chunk_a, (uint32_t)a) < chunk_weight(chunk_b, (uint32_t)b);
}

/* Long serial sorts pass their host, to stay cancellable; tasks pass NULL. */
static void check_if_serial(Host *host, int64_t step)
{
    if (host != NULL)
        host_check_at(host, step, 16);
}

/* Stable, and linear on rows that are in order already, as duplicates are. */
static void merge_sort(Host *host, const Ordering *ordering, KeyOrRow *keys, int64_t count,
                       KeyOrRow *scratch)
{
    if (count <= INSERTION_SORT_ROWS) {
        for (int64_t i = 1, j; i < count; i++) {
            KeyOrRow moving = keys[i];

            for (j = i; j > 0 && is_before(ordering, moving.key, keys[j - 1].key); j--)
                keys[j] = keys[j - 1];
            keys[j] = moving;
        }
        return;
    }

    int64_t half = count / 2;

    merge_sort(host, ordering, keys, half, scratch);
    merge_sort(host, ordering, keys + half, count - half, scratch);
    check_if_serial(host, 0);
    if (!is_before(ordering, keys[half].key, keys[half - 1].key))
        return;
    memcpy(scratch, keys, half * sizeof(KeyOrRow));
    for (int64_t left = 0, right = half, out = 0; left < half; out++) {
        bool take_right = right < count && is_before(ordering, keys[right].key, scratch[left].key);

        keys[out] = take_right ? keys[right++] : scratch[left++];
        check_if_serial(host, out);
    }
}

/* Sort by enough bytes of the hash that few keys tie, and then compare the rows of those. */
static KeyOrRow *sort_keys(Host *host, const Ordering *ordering, KeyOrRow *keys, int64_t count,
                           KeyOrRow *scratch)
{
    const int bytes = count <= 2 * BUCKET_ROWS ? 2 : (int)divide_up(32 - ordering->bucket_bits, 8);
    const int shift = (int)larger(64 - ordering->bucket_bits - 8 * bytes, 32);
    KeyOrRow *sorted = (KeyOrRow *)sort_words(host, &keys->key, &scratch->key, count, shift, bytes);

    for (int64_t run = 0, end = 1; run < count; run = end++) {
        while (end < count && (sorted[end].key ^ sorted[run].key) >> shift == 0)
            end++;
        if (end - run > 1)
            merge_sort(host, ordering, sorted + run, end - run, sorted == keys ? scratch : keys);
    }
    return sorted;
}

static void sort_bucket(Host *host, const Ordering *shared, int64_t first, int64_t count,
                        KeyOrRow *scratch)
{
    const Ordering ordering = *shared;
    const Points points = *ordering.points;
    const int stride = rows_stride(ordering.rows);
    KeyOrRow *keys = ordering.keys + first;
    KeyOrRow *sorted = keys;

    if (count <= INSERTION_SORT_ROWS)
        merge_sort(host, shared, keys, count, scratch);
    else
        sorted = sort_keys(host, shared, keys, count, scratch);
    for (int64_t i = 0; i < count; i++) {
        uint32_t index = (uint32_t)sorted[i].key;
        const RowChunk *chunk = chunk_of(&ordering, index);

        keys[i].row = chunk_row(chunk, stride, index);
        points.origins[first + i] = (int32_t)index;
        if (points.weights != NULL)
            points.weights[first + i] = chunk_weight(chunk, index);
        check_if_serial(host, i + 1);
    }
}

static int64_t bucket_start(const Ordering *ordering, int64_t bucket)
{
    return bucket > 0 ? ordering->ends[bucket - 1] : 0;
}

static void sort_small_bucket(void *job, int64_t bucket, int worker)
{
    Ordering *ordering = job;
    int64_t first = bucket_start(ordering, bucket);
    int64_t count = ordering->ends[bucket] - first;

    if (count <= ordering->task_rows)
        sort_bucket(NULL, ordering, first, count, ordering->scratch + worker * ordering->task_rows);
}

static void sort_buckets(Host *host, Ordering *ordering)
{
    int64_t buckets = (int64_t)1 << ordering->bucket_bits;
    int64_t total = ordering->points->count;

    ordering->scratch =
        host_alloc(host, buckets > 1 ? host->threads : 1, ordering->task_rows * sizeof(KeyOrRow));
    host_run(host, sort_small_bucket, ordering, buckets, 8.0 * (double)total);
    host_free(host, ordering->scratch);

    /* Only many equal rows make a bucket this large. */
    for (int64_t bucket = 0; bucket < buckets; bucket++) {
        int64_t first = bucket_start(ordering, bucket);
        int64_t count = ordering->ends[bucket] - first;

        if (count > ordering->task_rows) {
            KeyOrRow *scratch = host_alloc(host, count, sizeof(KeyOrRow));

            sort_bucket(host, ordering, first, count, scratch);
            host_free(host, scratch);
        }
    }
}

/* Turn each piece's counts into its offsets, so that a bucket keeps the order of arrival. */
static int64_t lay_out_buckets(Ordering *ordering, int64_t pieces)
{
    uint32_t total = 0;

    for (int64_t bucket = 0; bucket < (int64_t)1 << ordering->bucket_bits; bucket++) {
        for (int64_t piece = 0; piece < pieces; piece++) {
            uint32_t *offset = &ordering->offsets[(piece << ordering->bucket_bits) + bucket];

            total += *offset;
            *offset = total - *offset;
        }
        ordering->ends[bucket] = total;
    }
    return total;
}

/* If the only weights besides 1 were 0, the points must be just those of unweighted rows. */
static void drop_unit_weights(Host *host, Points *points)
{
    for (int64_t i = 0; i < points->count; i++) {
        if (points->weights[i] != 1)
            return;
    }
    host_free(host, points->weights);
    points->weights = NULL;
}

/* The sizes of the buckets, the pieces and the tasks. */
static Ordering plan_ordering(const Rows *rows)
{
    Ordering ordering = {.rows = rows};

    while (ordering.bucket_bits < MAX_BUCKET_BITS &&
           rows->count >> ordering.bucket_bits > BUCKET_ROWS)
        ordering.bucket_bits++;
    ordering.piece_rows = larger(PIECE_VALUES / (rows->width + 2) + 1, 4 << ordering.bucket_bits);
    ordering.task_rows =
        smaller(rows->count, 3 * larger(BUCKET_ROWS, rows->count >> ordering.bucket_bits));
    return ordering;
}

Points points_from_rows(Host *host, const Rows *rows, const Space *space)
{
    Points points = {.space = space, .is_float32 = rows->is_float32};
    bool has_missing[HOST_MAX_THREADS] = {false};
    Ordering ordering = plan_ordering(rows);
    int64_t buckets = (int64_t)1 << ordering.bucket_bits;
    int64_t indexed = (rows->count >> CHUNK_INDEX_BITS) + 1;
    int64_t pieces = divide_up(rows->count, ordering.piece_rows);

    host->stage = "ordering the rows";
    ordering.points = &points;
    ordering.has_missing = has_missing;
    ordering.offsets = host_alloc_zero(host, (pieces + 1) * buckets + indexed, sizeof(uint32_t));
    ordering.ends = ordering.offsets + pieces * buckets;
    ordering.chunk_index = ordering.ends + buckets;
    for (int64_t i = 1; i < indexed; i++)
        ordering.chunk_index[i] =
            (uint32_t)(rows_chunk_of(rows, i << CHUNK_INDEX_BITS) - rows->chunks);

    /* The hashes borrow the origins' memory, which is written only after their last use. */
    points.origins = host_alloc(host, rows->count, sizeof(int32_t));
    ordering.hashes = (uint32_t *)points.origins;
    if (rows->is_float32)
        ordering.widened = host_alloc(host, host->threads, rows->width * sizeof(double));
    host_run(host, hash_piece, &ordering, pieces, (double)rows->count * (rows->width + 3));
    host_free(host, ordering.widened);
    points.count = lay_out_buckets(&ordering, pieces);
    for (int worker = 0; worker < host->threads; worker++)
        points.has_missing |= ordering.has_missing[worker];

    ordering.keys = host_alloc(host, points.count, sizeof(KeyOrRow));
    host_run(host, scatter_piece, &ordering, pieces, 3.0 * (double)rows->count);
    if (rows->weighted)
        points.weights = host_alloc(host, points.count, sizeof(double));
    sort_buckets(host, &ordering);
    points.rows = &ordering.keys->row;
    host_free(host, ordering.offsets);
    if (rows->weighted)
        drop_unit_weights(host, &points);
    return points;
}

double points_ordering_memory(const Host *host, const Rows *rows)
{
    const Ordering plan = plan_ordering(rows);
    const int64_t scratch = larger(rows->count, host->threads * plan.task_rows) * sizeof(KeyOrRow);

    const int64_t widened = rows->is_float32 ? host->threads * rows->width * sizeof(double) : 0;

    /* The offsets take at most a byte a row. */
    return (double)(scratch + widened + rows->count + 1024);
}

void points_free(Host *host, Points *points)
{
    host_free(host, points->rows);
    host_free(host, points->weights);
    host_free(host, points->origins);
    *points = (Points){0};
}
