/* A pass's request and findings as bytes, for parallel workers and shards. */
#include "passes/pass.h"

#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "features/mistakes.h"

#include <float.h>
#include <math.h>

/* Raise it with any change here, or to the hashes: shards may be upgraded one by one. */
#define MESSAGE_FORMAT 2

#define MOST_COUNT 1e14

static void expect(bool is_sound)
{
    if (!is_sound)
        ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                errmsg("invalid message in a k-means pass"),
                errhint("Install the same version of the extension \"cluster\" on every shard."));
}

static int64 read_integer(StringInfo in, int64 least, int64 most)
{
    expect(in->len - in->cursor >= 8);

    int64 value = pq_getmsgint64(in);

    expect(value >= least && value <= most);
    return value;
}

static uint64 read_bits(StringInfo in)
{
    return (uint64)read_integer(in, PG_INT64_MIN, PG_INT64_MAX);
}

static double read_double(StringInfo in, double least, double most)
{
    expect(in->len - in->cursor >= 8);

    double value = pq_getmsgfloat8(in);

    expect(value >= least && value <= most);
    return value;
}

static void write_doubles(StringInfo out, const void *doubles, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(double); i++)
        pq_sendfloat8(out, ((const double *)doubles)[i]);
}

static void read_doubles(StringInfo in, void *doubles, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(double); i++)
        ((double *)doubles)[i] = pq_getmsgfloat8(in);
}

void pass_request_write(const PassRequest *request, StringInfo out)
{
    pq_sendint64(out, MESSAGE_FORMAT);
    pq_sendint64(out, request->kind);
    pq_sendint64(out, request->has_weight);
    pq_sendint64(out, request->seed);
    pq_sendint64(out, request->capacity);
    pq_sendfloat8(out, request->threshold);
    pq_sendfloat8(out, request->typical_square);
    pq_sendint64(out, request->buckets);
    for (int i = 0; request->kind == PASS_SAMPLE && i < request->buckets; i++) {
        if (request->pinned[i] != 0)
            pq_sendint64(out, request->pinned[i]);
    }
    pq_sendint64(out, 0);
}

PassRequest pass_request_read(StringInfo in, const Space *space)
{
    PassRequest request = {0};

    read_integer(in, MESSAGE_FORMAT, MESSAGE_FORMAT);
    request.kind = read_integer(in, PASS_STEP, PASS_SAMPLE);
    request.has_weight = read_integer(in, 0, 1);
    request.seed = read_bits(in);
    request.capacity = (int)read_integer(
        in, 0, (int64)(MAX_SAMPLE_BYTES / reservoir_row_bytes(space_columns(space))));
    request.threshold = read_double(in, 0, INFINITY);
    request.typical_square = read_double(in, 0, DBL_MAX);
    request.buckets = (int)read_integer(in, 0, MAX_VOTE_BUCKETS);

    uint64 *pinned = palloc0((request.buckets + 1) * sizeof(uint64));

    for (uint64 hash; (hash = read_bits(in)) != 0;)
        pinned[bucket_of_hash(hash, request.buckets)] = hash;
    request.pinned = pinned;
    return request;
}

static void write_tally(const Space *space, const Tally *tally, StringInfo out)
{
    write_doubles(out, tally->totals, tally->k * sizeof(ClusterTotals));
    write_doubles(out, tally->moments, sizeof(Moments) * tally->k * space->numbers);
    write_doubles(out, tally->level_weights, sizeof(double) * tally->k * space_levels(space));
}

static void absorb_tally(Pass *pass, StringInfo in)
{
    const Space *space = &pass->model.features.space;
    Model other = pass->model;
    Tally *tally = &other.tally;

    *tally = tally_create(pass->host, space, pass->tally.k);
    read_doubles(in, tally->totals, tally->k * sizeof(ClusterTotals));
    read_doubles(in, tally->moments, sizeof(Moments) * tally->k * space->numbers);
    read_doubles(in, tally->level_weights, sizeof(double) * tally->k * space_levels(space));
    model_check_range(&other);
    tally_merge(space, &pass->tally, tally);
    tally_free(pass->host, tally);
}

static void write_vocabulary(const Pass *pass, StringInfo out)
{
    for (int j = 0; j < pass->model.features.space.categories; j++) {
        const Levels *levels = &pass->vocabulary.categories[j];

        /* Shards may differ in it.  Not every encoding converts to UTF-8: SQL_ASCII does not. */
        pq_sendint64(out, GetDatabaseEncoding());
        pq_sendint64(out, levels->count);
        for (int i = 0; i < levels->count; i++) {
            const Level *level = &levels->levels[i];

            pq_sendint64(out, level->weighs);
            pq_sendint64(out, level->label.length);
            pq_sendbytes(out, level->label.bytes, level->label.length);
        }
    }
}

/* For each category, our code for each of the sender's. */
typedef struct Recoding {
    int count;
    int *codes;
} Recoding;

static Recoding read_levels(Pass *pass, StringInfo in, int category)
{
    const int encoding = (int)read_integer(in, 0, PG_ENCODING_BE_LAST);
    Recoding recoding = {.count = (int)read_integer(in, 0, MAX_LEVELS)};

    recoding.codes = palloc(recoding.count * sizeof(int));
    for (int i = 0; i < recoding.count; i++) {
        bool weighs = read_integer(in, 0, 1);
        int length = (int)read_integer(in, 0, in->len);
        const char *sent = pq_getmsgbytes(in, length);
        const char *label = pg_any_to_server(sent, length, encoding);

        CHECK_FOR_INTERRUPTS();
        recoding.codes[i] =
            vocabulary_code(&pass->vocabulary, category,
                            (Label){label, label == sent ? length : (int)strlen(label)}, weighs);
        expect(recoding.codes[i] >= 0);
        if (pass->vocabulary.is_full)
            refuse_full_vocabulary(&pass->model.features, &pass->vocabulary);
    }
    return recoding;
}

static void write_reservoir(const Reservoir *reservoir, StringInfo out)
{
    enlargeStringInfo(out, (int)(reservoir->count * reservoir_row_bytes(reservoir->width)));
    pq_sendfloat8(out, reservoir->threshold);
    pq_sendint64(out, reservoir->count);
    for (int i = 0; i < reservoir->count; i++) {
        CHECK_FOR_INTERRUPTS();
        pq_sendint64(out, reservoir->draws[i].hash);
        pq_sendfloat8(out, reservoir->draws[i].importance);
        pq_sendfloat8(out, reservoir->draws[i].weight);
        pq_sendfloat8(out, reservoir->draws[i].copies);
        write_doubles(out, reservoir->rows + (size_t)i * reservoir->width,
                      reservoir->width * sizeof(double));
    }
}

static void read_row(StringInfo in, const Space *space, const Recoding *recodings, double *row)
{
    read_doubles(in, row, space_columns(space) * sizeof(double));
    for (int j = 0; j < space_columns(space); j++) {
        if (isnan(row[j]))
            row[j] = NAN;
        else if (j < space->numbers) {
            expect(fabs(row[j]) <= MAX_MAGNITUDE);
            row[j] += 0.0;
        } else {
            expect(row[j] >= 0 && row[j] < recodings[j - space->numbers].count);
            row[j] = recodings[j - space->numbers].codes[(int)row[j]];
        }
    }
}

static void absorb_reservoir(Reservoir *reservoir, StringInfo in, const Space *space,
                             const Recoding *recodings)
{
    double *row = palloc(reservoir->width * sizeof(double));

    reservoir_lower(reservoir, read_double(in, 0, INFINITY));
    for (int64 left = read_integer(in, 0, reservoir->capacity); left > 0; left--) {
        Draw draw = {.hash = read_bits(in)};

        CHECK_FOR_INTERRUPTS();
        draw.importance = read_double(in, DBL_TRUE_MIN, DBL_MAX);
        draw.weight = read_double(in, DBL_TRUE_MIN, MAX_WEIGHT);
        draw.copies = read_double(in, 1, MOST_COUNT);
        read_row(in, space, recodings, row);
        reservoir_offer(reservoir, draw, row);
    }
}

static void write_survey(const Pass *pass, StringInfo out)
{
    pq_sendint64(out, pass->whole_weights);
    for (int j = 0; j < pass->model.features.space.numbers; j++) {
        write_doubles(out, &pass->column_stats[j], offsetof(ColumnStats, has_between));
        pq_sendint64(out, pass->column_stats[j].has_between);
    }
    for (int i = 0; i < pass->request.buckets; i++) {
        pq_sendint64(out, pass->votes[i].leader);
        pq_sendint64(out, pass->votes[i].lead);
        pq_sendint64(out, pass->votes[i].total);
    }
}

static void absorb_survey(Pass *pass, StringInfo in)
{
    pass->whole_weights &= read_integer(in, 0, 1) == 1;
    for (int j = 0; j < pass->model.features.space.numbers; j++) {
        ColumnStats stats;

        read_doubles(in, &stats, offsetof(ColumnStats, has_between));
        stats.has_between = read_integer(in, 0, 1);
        expect(stats.rows >= 0 && stats.rows <= MOST_COUNT && isfinite(stats.lowest) &&
               isfinite(stats.highest));
        column_stats_merge(&pass->column_stats[j], &stats);
    }
    for (int i = 0; i < pass->request.buckets; i++) {
        Vote vote = {.leader = read_bits(in)};

        vote.lead = read_integer(in, 0, (int64)MOST_COUNT);
        vote.total = read_integer(in, 0, (int64)MOST_COUNT);
        vote_merge(&pass->votes[i], vote);
    }
}

void pass_write(const Pass *pass, StringInfo out)
{
    const Space *space = &pass->model.features.space;

    pq_sendint64(out, pass->digest.rows);
    pq_sendint64(out, pass->digest.levels);
    write_doubles(out, pass->digest.sums, sizeof(double) * 2 * space->numbers);
    if (pass->request.kind == PASS_STEP) {
        write_tally(space, &pass->tally, out);
        return;
    }
    write_vocabulary(pass, out);
    if (pass->request.kind == PASS_SURVEY)
        write_survey(pass, out);
    else
        write_reservoir(&pass->pinned, out);
    write_reservoir(&pass->sample, out);
}

void pass_absorb(Pass *pass, StringInfo in)
{
    const Space *space = &pass->model.features.space;

    pass->digest.rows += read_integer(in, 0, (int64)MOST_COUNT);
    pass->digest.levels += read_bits(in);
    for (int j = 0; j < 2 * space->numbers; j++)
        pass->digest.sums[j] += read_double(in, -DBL_MAX, DBL_MAX);
    if (pass->request.kind == PASS_STEP) {
        absorb_tally(pass, in);
        return;
    }

    Recoding *recodings = palloc(space->categories * sizeof(Recoding));

    for (int j = 0; j < space->categories; j++)
        recodings[j] = read_levels(pass, in, j);
    if (pass->request.kind == PASS_SURVEY)
        absorb_survey(pass, in);
    else
        absorb_reservoir(&pass->pinned, in, space, recodings);
    absorb_reservoir(&pass->sample, in, space, recodings);
}
