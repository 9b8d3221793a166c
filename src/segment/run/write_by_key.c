/*
 * UPDATEs that are joined to arrays of the rows' keys and labels.
 *
 * Citus would send one such statement to every shard, and each would go through all the rows.  So
 * where the key has the distribution column, each shard gets a statement with its own rows.  MERGE
 * could route them too, but Citus 13.2 takes no source that is not one of its tables.
 */
#include "segment/run/write_by_key.h"

#include "miscadmin.h"
#include "storage/proc.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "input/citus.h"
#include "segment/run/members.h"

/* The FROM item v (label, key1, key2, ...) of the statement's arrays. */
static char *unnested(int width)
{
    StringInfoData arrays;
    StringInfoData names;

    initStringInfo(&arrays);
    initStringInfo(&names);
    for (int i = 1; i <= width; i++) {
        appendStringInfo(&arrays, ", pg_catalog.unnest($%d)", i + 1);
        appendStringInfo(&names, ", key%d", i);
    }
    return psprintf("ROWS FROM (pg_catalog.unnest($1)%s) v (label%s)", arrays.data, names.data);
}

/*
 * The same for arrays of text, with the keys in their own types.  OFFSET 0 keeps the casts on the
 * coordinator, under the settings that the keys were read with.
 */
static char *unnested_and_cast(const Segmentation *segmentation)
{
    return psprintf("(SELECT CASE WHEN label" SQL_EQUALS "%d THEN NULL ELSE label END AS label, %s"
                    " FROM %s OFFSET 0) v",
                    NO_SEGMENT, typed_keys(segmentation),
                    unnested(list_length(segmentation->record.key)));
}

static char *update_statement(const Segmentation *segmentation, const char *rows)
{
    const List *key = segmentation->record.key;
    StringInfoData text;

    initStringInfo(&text);
    appendStringInfo(&text, "UPDATE %s t SET %s = v.label FROM %s",
                     qualified_name(segmentation->target), quote_identifier(segmentation->column),
                     rows);
    for (int i = 0; i < list_length(key); i++)
        appendStringInfo(&text, " %s %s", i == 0 ? "WHERE" : "AND",
                         key_equality(segmentation, list_nth(key, i), psprintf("v.key%d", i + 1)));
    return text.data;
}

/* The labels, and then an array for each column of the key.  Rows with no key are left out. */
static Parameter *statement_arrays(int width, const Batch *batch, RowState **rows, int64 count)
{
    Parameter *arrays = palloc0((width + 2) * sizeof(Parameter));
    Datum *labels = palloc(count * sizeof(Datum));
    Datum *keys = palloc(count * width * sizeof(Datum));
    int keyed = 0;

    for (int64 i = 0; i < count; i++) {
        const char *text = batch->keys.data + rows[i]->key_offset;

        CHECK_FOR_INTERRUPTS();
        if (rows[i]->key_hash == 0)
            continue;
        for (int j = 0; j < width; j++, text += strlen(text) + 1)
            keys[j * count + keyed] = CStringGetTextDatum(text);
        labels[keyed++] = Int32GetDatum(rows[i]->labels[LABEL_WANTED]);
    }
    arrays[0] = array_parameter(INT4OID, labels, keyed);
    for (int j = 0; j < width; j++)
        arrays[j + 1] = array_parameter(TEXTOID, keys + j * count, keyed);
    return arrays;
}

static Oid key_type(const Segmentation *segmentation, int index)
{
    return column_base_type(segmentation->target, list_nth(segmentation->record.key, index));
}

/* Which column of the key tells a row's shard; or -1, also if no array can hold some column. */
static int routing_column(const Segmentation *segmentation)
{
    const List *key = segmentation->record.key;
    const char *name = citus_distribution_column(segmentation->target);
    int found = -1;

    for (int i = 0; name != NULL && i < list_length(key); i++) {
        if (!OidIsValid(get_array_type(key_type(segmentation, i))))
            return -1;
        if (strcmp(list_nth(key, i), name) == 0)
            found = i;
    }
    return found;
}

/* For each shard: its labels, each column of its keys, and the distinct values that lead to it. */
static SqlResult split_by_shard(const Segmentation *segmentation, const Parameter *arrays,
                                int routing)
{
    StringInfoData keys;

    initStringInfo(&keys);
    for (int i = 0; i < list_length(segmentation->record.key); i++)
        appendStringInfo(&keys, ", array_agg(key%d)", i + 1);
    return sql_look_up(
        psprintf("SELECT array_agg(label)%s, array_agg(DISTINCT key%d) FROM %s"
                 " GROUP BY get_shard_id_for_distribution_column('%u'::regclass, key%d)",
                 keys.data, routing + 1, unnested_and_cast(segmentation), segmentation->target,
                 routing + 1),
        arrays);
}

static int64 update_each_shard(const Writer *writer, const Parameter *arrays, int routing)
{
    const Segmentation *segmentation = writer->segmentation;
    const int width = list_length(segmentation->record.key);
    const SqlResult shards = split_by_shard(segmentation, arrays, routing);
    Parameter *own = palloc0((shards.width + 1) * sizeof(Parameter));
    int64 written = 0;

    /* The last condition leaves out no row, but shows Citus which shard is meant. */
    const char *statement =
        psprintf("%s AND t.%s%sANY ($%d)", update_statement(segmentation, unnested(width)),
                 quote_identifier(list_nth(segmentation->record.key, routing)),
                 equality_operator(key_type(segmentation, routing)), width + 2);

    for (int64 shard = 0; shard < shards.count; shard++) {
        for (int i = 0; i < shards.width; i++) {
            const Oid type =
                i == 0 ? INT4OID : key_type(segmentation, i <= width ? i - 1 : routing);

            own[i] = (Parameter){get_array_type(type), .value = sql_cell(shards, shard, i).value};
        }
        written += sql_run_without(statement, own, writer->idle_triggers).count;
    }
    return written;
}

/* Citus passes a SET LOCAL on to the workers, where it lasts until the transaction ends. */
static void set_workers_lock_timeout(const char *value)
{
    const int settings_level = NewGUCNestLevel();

    set_for_now("citus.propagate_set_commands", "local");

    /* So that the end of this level undoes the statement on this server. */
    set_for_now("lock_timeout", psprintf("%d", LockTimeout));
    sql_run(psprintf("SET LOCAL lock_timeout TO %s", value), NULL);
    AtEOXact_GUC(true, settings_level);
}

int64 write_by_key(const Writer *writer, const Batch *batch, RowState **rows, int64 count)
{
    const Segmentation *segmentation = writer->segmentation;
    const Parameter *arrays =
        statement_arrays(list_length(segmentation->record.key), batch, rows, count);
    const bool is_on_workers = is_citus_table(segmentation->target);
    const int routing = is_on_workers ? routing_column(segmentation) : -1;
    const int settings_level = NewGUCNestLevel();

    /* Citus cannot plan the statements without the arrays' values. */
    set_for_now("plan_cache_mode", "force_custom_plan");
    if (is_on_workers)
        set_workers_lock_timeout(psprintf("%d", LockTimeout));

    const int64 written =
        routing >= 0
            ? update_each_shard(writer, arrays, routing)
            : sql_run_without(update_statement(segmentation, unnested_and_cast(segmentation)),
                              arrays, writer->idle_triggers)
                  .count;

    if (is_on_workers)
        set_workers_lock_timeout("DEFAULT");
    AtEOXact_GUC(true, settings_level);
    return written;
}
