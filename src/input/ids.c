/* Writing ids as text under fixed settings, and packing them into blocks. */
#include "input/ids.h"

#include "miscadmin.h"
#include "pgtime.h"
#include "utils/bytea.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

/* ids_growth allows for an id of so many bytes. */
#define LONG_ID 1024
#define LARGEST_BLOCK ((size_t)1 << 20)

/* The settings that output functions obey. */
typedef struct Styles {
    int date;
    int interval;
    pg_tz *zone;
    int float_digits;
    int bytes;
} Styles;

/* It assigns the variables directly, since SET would take many times as long as writing the id. */
static Styles swap_styles(Styles styles)
{
    Styles were = {DateStyle, IntervalStyle, session_timezone, extra_float_digits, bytea_output};

    DateStyle = styles.date;
    IntervalStyle = styles.interval;
    session_timezone = styles.zone;
    extra_float_digits = styles.float_digits;
    bytea_output = styles.bytes;
    return were;
}

const char *id_to_text(FmgrInfo *output, Datum value)
{
    static pg_tz *utc;
    const char *volatile text;

    if (utc == NULL)
        utc = pg_tzset("GMT");

    const Styles own =
        swap_styles((Styles){USE_ISO_DATES, INTSTYLE_POSTGRES, utc, 1, BYTEA_OUTPUT_HEX});

    PG_TRY();
    {
        text = OutputFunctionCall(output, value);
    }
    PG_FINALLY();
    {
        swap_styles(own);
    }
    PG_END_TRY();
    return text;
}

void ids_init(Ids *ids, Host *host, Oid type)
{
    Oid function;
    bool is_varlena;

    *ids = (Ids){.host = host, .context = CurrentMemoryContext};
    getTypeOutputInfo(type, &function, &is_varlena);
    fmgr_info(function, &ids->output);
}

static int64 next_capacity(const Ids *ids)
{
    return ids->capacity / 2 * 3 + 16;
}

static size_t next_block(const Ids *ids)
{
    return Min(ids->total_bytes + 64, LARGEST_BLOCK);
}

double ids_growth(const Ids *ids)
{
    return (ids->count == ids->capacity ? (double)next_capacity(ids) * sizeof(char *) : 0) +
           (ids->block_left < LONG_ID ? (double)(next_block(ids) + LONG_ID) : 0);
}

static const char *copy_id(Ids *ids, const char *text)
{
    size_t bytes = strlen(text) + 1;

    if (bytes > ids->block_left) {
        ids->block_left = Max(bytes, next_block(ids));
        ids->block = host_alloc(ids->host, ids->block_left, 1);
    }
    ids->total_bytes += bytes;
    ids->block_left -= bytes;
    ids->block += bytes;
    return memcpy(ids->block - bytes, text, bytes);
}

void ids_add_text(Ids *ids, const char *text)
{
    MemoryContext previous = MemoryContextSwitchTo(ids->context);

    if (ids->count == ids->capacity) {
        const char **old = ids->texts;

        ids->capacity = next_capacity(ids);
        ids->texts = host_alloc(ids->host, ids->capacity, sizeof(char *));
        if (old != NULL)
            memcpy(ids->texts, old, ids->count * sizeof(char *));
        host_free(ids->host, old);
    }
    ids->texts[ids->count++] = text != NULL ? copy_id(ids, text) : NULL;
    MemoryContextSwitchTo(previous);
}

void ids_add(Ids *ids, Datum value, bool is_null)
{
    ids_add_text(ids, is_null ? NULL : id_to_text(&ids->output, value));
}
