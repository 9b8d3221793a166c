/*
 * A message is the checksum, then the sender's levels if it sends rows, and then the kind's
 * findings. Each sender numbers levels as it meets them, so the receiver translates the codes in
 * its rows.
 */
#include "passes/pass_message.h"

#include "libpq/pqformat.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include "features/mistakes.h"

#include <float.h>
#include <math.h>

void message_expect(bool is_sound)
{
    if (!is_sound)
        ereport(ERROR, errcode(ERRCODE_INVALID_BINARY_REPRESENTATION),
                errmsg("invalid message in a k-means pass"),
                errhint("Install the same version of the extension \"cluster\" on every shard."));
}

int64 message_read_integer(StringInfo in, int64 least, int64 most)
{
    message_expect(in->len - in->cursor >= 8);

    int64 value = pq_getmsgint64(in);

    message_expect(value >= least && value <= most);
    return value;
}

uint64 message_read_bits(StringInfo in)
{
    return (uint64)message_read_integer(in, PG_INT64_MIN, PG_INT64_MAX);
}

/* Seven bits a byte, the lowest first.  The high bit says that more follow. */
void message_write_count(StringInfo out, int64 count)
{
    for (; count >= 0x80; count >>= 7)
        pq_sendbyte(out, (uint8)(count | 0x80));
    pq_sendbyte(out, (uint8)count);
}

int64 message_read_count(StringInfo in)
{
    int64 count = 0;

    for (int shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
        message_expect(in->cursor < in->len && shift < 56);
        byte = pq_getmsgbyte(in);
        count |= (int64)(byte & 0x7f) << shift;
    }
    message_expect(count <= (int64)MOST_COUNT);
    return count;
}

double message_read_double(StringInfo in, double least, double most)
{
    message_expect(in->len - in->cursor >= 8);

    double value = pq_getmsgfloat8(in);

    message_expect(value >= least && value <= most);
    return value;
}

void message_write_doubles(StringInfo out, const void *doubles, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(double); i++)
        pq_sendfloat8(out, ((const double *)doubles)[i]);
}

void message_read_doubles(StringInfo in, void *doubles, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(double); i++)
        ((double *)doubles)[i] = pq_getmsgfloat8(in);
}

static void write_vocabulary(const Pass *pass, StringInfo out)
{
    for (int j = 0; j < pass->features->space.categories; j++) {
        const Levels *levels = &pass->vocabulary.categories[j];

        /* Shards may differ in encoding, and SQL_ASCII cannot be converted to UTF-8. */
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
typedef struct LevelCodes {
    int count;
    int *codes;
} LevelCodes;

static LevelCodes read_levels(Pass *pass, StringInfo in, int category)
{
    const int encoding = (int)message_read_integer(in, 0, PG_ENCODING_BE_LAST);
    LevelCodes sent_levels = {.count = (int)message_read_integer(in, 0, MAX_LEVELS)};

    sent_levels.codes = palloc(sent_levels.count * sizeof(int));
    for (int i = 0; i < sent_levels.count; i++) {
        bool weighs = message_read_integer(in, 0, 1);
        int length = (int)message_read_integer(in, 0, in->len);
        const char *sent = pq_getmsgbytes(in, length);
        const char *label = pg_any_to_server(sent, length, encoding);

        CHECK_FOR_INTERRUPTS();
        sent_levels.codes[i] =
            vocabulary_code(&pass->vocabulary, category,
                            (Label){label, label == sent ? length : (int)strlen(label)}, weighs);
        message_expect(sent_levels.codes[i] >= 0);
        if (pass->vocabulary.is_full)
            refuse_full_vocabulary(pass->features, &pass->vocabulary);
    }
    return sent_levels;
}

static void write_usually_one(StringInfo out, double value)
{
    message_write_count(out, value != 1);
    if (value != 1)
        pq_sendfloat8(out, value);
}

static double read_usually_one(StringInfo in, double most)
{
    return message_read_count(in) == 0 ? 1 : message_read_double(in, DBL_TRUE_MIN, most);
}

void message_write_reservoir(StringInfo out, const Reservoir *reservoir)
{
    enlargeStringInfo(out, (int)(reservoir->count * reservoir_row_bytes(reservoir->width)));
    pq_sendfloat8(out, reservoir->threshold);
    pq_sendint64(out, reservoir->count);
    for (int i = 0; i < reservoir->count; i++) {
        const Draw *draw = &reservoir->draws[i];

        CHECK_FOR_INTERRUPTS();
        pq_sendint64(out, draw->hash);
        write_usually_one(out, draw->importance);
        write_usually_one(out, draw->weight);
        message_write_count(out, (int64)draw->copies);
        message_write_doubles(out, reservoir->rows + (size_t)i * reservoir->width,
                              reservoir->width * sizeof(double));
    }
}

static void read_row(StringInfo in, const Space *space, const LevelCodes *level_codes, double *row)
{
    message_read_doubles(in, row, space_columns(space) * sizeof(double));
    for (int j = 0; j < space_columns(space); j++) {
        if (isnan(row[j]))
            row[j] = NAN;
        else if (j < space->numbers) {
            message_expect(fabs(row[j]) <= MAX_MAGNITUDE);
            row[j] += 0.0;
        } else {
            message_expect(row[j] >= 0 && row[j] < level_codes[j - space->numbers].count);
            row[j] = level_codes[j - space->numbers].codes[(int)row[j]];
        }
    }
}

double message_absorb_reservoir(const Pass *pass, StringInfo in, Reservoir *reservoir)
{
    double *row = palloc(reservoir->width * sizeof(double));
    const double threshold = message_read_double(in, 0, INFINITY);

    Assert(pass->kind->sends_rows);
    reservoir_lower(reservoir, threshold);
    for (int64 left = message_read_integer(in, 0, reservoir->capacity); left > 0; left--) {
        Draw draw = {.hash = message_read_bits(in)};

        CHECK_FOR_INTERRUPTS();
        draw.importance = read_usually_one(in, DBL_MAX);
        draw.weight = read_usually_one(in, MAX_WEIGHT);
        draw.copies = (double)message_read_count(in);
        message_expect(draw.copies >= 1);
        read_row(in, &pass->features->space, pass->level_codes, row);
        reservoir_offer(reservoir, draw, row);
    }
    return threshold;
}

void pass_write(Pass *pass, StringInfo out)
{
    pass_flush(pass);
    pq_sendint64(out, pass->checksum.rows);
    pq_sendint64(out, pass->checksum.levels);
    message_write_doubles(out, pass->checksum.sums,
                          sizeof(double) * 2 * pass->features->space.numbers);
    if (pass->kind->sends_rows)
        write_vocabulary(pass, out);
    pass->kind->write(pass, out);
}

void pass_absorb(Pass *pass, StringInfo in)
{
    const Space *space = &pass->features->space;

    pass->checksum.rows += message_read_integer(in, 0, (int64)MOST_COUNT);
    pass->checksum.levels += message_read_bits(in);
    for (int j = 0; j < 2 * space->numbers; j++)
        pass->checksum.sums[j] += message_read_double(in, -DBL_MAX, DBL_MAX);
    pass->level_codes = palloc(space->categories * sizeof(LevelCodes));
    for (int j = 0; j < space->categories && pass->kind->sends_rows; j++)
        pass->level_codes[j] = read_levels(pass, in, j);
    pass->kind->absorb(pass, in);
}
