/* Recognising a table of Citus, and querying its shards through run_command_on_shards(). */
#include "input/citus.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/pg_namespace.h"
#include "catalog/pg_collation.h"
#include "optimizer/optimizer.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"

/* Its first column is the table's oid. */
#define CITUS_TABLES "pg_dist_partition"

/* Citus 13.2 has no such setting, and never sends them. */
#define SENDS_INTERNAL_STATES "citus.allow_aggregate_worker_combine_on_internal_types"

static List *citus_tables(void)
{
    const Oid catalog = get_relname_relid(CITUS_TABLES, PG_CATALOG_NAMESPACE);
    List *tables = NIL;

    if (!OidIsValid(catalog))
        return NIL;

    Relation rows = table_open(catalog, AccessShareLock);
    SysScanDesc scan = systable_beginscan(rows, InvalidOid, false, NULL, 0, NULL);
    bool is_null;

    for (HeapTuple row = systable_getnext(scan); row != NULL; row = systable_getnext(scan))
        tables = lappend_oid(
            tables, DatumGetObjectId(heap_getattr(row, 1, RelationGetDescr(rows), &is_null)));
    systable_endscan(scan);
    table_close(rows, AccessShareLock);
    return tables;
}

bool is_citus_table(Oid relation)
{
    return list_member_oid(citus_tables(), relation);
}

bool reads_citus_table(Oid relation)
{
    const List *tables = citus_tables();
    List *read;
    List *functions;
    bool has_row_security;

    if (tables == NIL || !OidIsValid(relation))
        return false;
    extract_query_dependencies((Node *)rewritten_scan(relation), &read, &functions,
                               &has_row_security);
    return list_length(list_difference_oid(read, tables)) < list_length(read);
}

static void read_int64(void *context, const Datum *values, const bool *nulls)
{
    *(int64 *)context = DatumGetInt64(values[0]);
}

static int64 query_int64(const char *query)
{
    int64 result = 0;

    source_scan((Selection){.query = query, .count = 1}, read_int64, &result);
    return result;
}

/*
 * A write to any table of Citus may have reached another, through a foreign key or a trigger.  The
 * lock of VACUUM, which segmenting takes too, changes no row and keeps out no reader.
 */
bool citus_workers_see_our_rows(void)
{
    return !IsolationUsesXactSnapshot() &&
           query_int64(
               "SELECT pg_catalog.count(*) FROM pg_catalog.pg_locks, pg_catalog." CITUS_TABLES
               " WHERE pid OPERATOR(pg_catalog.=) pg_catalog.pg_backend_pid()"
               " AND relation OPERATOR(pg_catalog.=) logicalrelid::pg_catalog.oid"
               " AND mode OPERATOR(pg_catalog.<>) ALL"
               " ('{AccessShareLock, ShareUpdateExclusiveLock}'::pg_catalog.text[])") == 0;
}

int64 citus_row_count(Oid relation)
{
    return query_int64(psprintf("SELECT pg_catalog.count(*) FROM %s", qualified_name(relation)));
}

int citus_shard_count(Oid relation)
{
    return (int)query_int64(
        psprintf("SELECT pg_catalog.count(*) FROM pg_catalog.pg_dist_shard WHERE"
                 " logicalrelid::pg_catalog.oid OPERATOR(pg_catalog.=)"
                 " '%u'::pg_catalog.oid",
                 relation));
}

char *citus_distribution_column(Oid relation)
{
    const int64 number = query_int64(psprintf(
        "SELECT attnum::pg_catalog.int8 FROM pg_catalog.pg_attribute, pg_catalog." CITUS_TABLES
        " WHERE logicalrelid::pg_catalog.oid OPERATOR(pg_catalog.=) attrelid"
        " AND attrelid OPERATOR(pg_catalog.=) '%u'::pg_catalog.oid"
        " AND attname OPERATOR(pg_catalog.=)"
        " pg_catalog.column_to_column_name(logicalrelid, partkey)",
        relation));

    return number > 0 ? get_attname(relation, (AttrNumber)number, false) : NULL;
}

void citus_keep_aggregates_local(void)
{
    const char *value = GetConfigOption(SENDS_INTERNAL_STATES, true, false);

    if (value != NULL && strcmp(value, "on") == 0 && !IsInParallelMode())
        set_config_option(SENDS_INTERNAL_STATES, "off", PGC_USERSET, PGC_S_SESSION,
                          GUC_ACTION_LOCAL, true, 0, false);
}

typedef struct ShardQuery {
    Oid relation;
    int answers;
    ShardReceiver receive;
    void *context;
} ShardQuery;

static void receive_shard(void *context, const Datum *values, const bool *nulls)
{
    ShardQuery *query = context;
    char *result = nulls[1] ? pstrdup("") : TextDatumGetCString(values[1]);

    if (nulls[0] || !DatumGetBool(values[0]))
        ereport(ERROR, errcode(ERRCODE_EXTERNAL_ROUTINE_EXCEPTION),
                errmsg("a shard of table %s failed: %s", qualified_name(query->relation), result),
                errhint("Every worker must be up, and have the same version of the extension."));
    query->answers++;
    query->receive(query->context, result);
}

/* The command is a pattern for format(). */
static char *escape_percent(const char *pattern)
{
    const Datum escaped =
        DirectFunctionCall3Coll(replace_text, C_COLLATION_OID, CStringGetTextDatum(pattern),
                                CStringGetTextDatum("%"), CStringGetTextDatum("%%"));

    return TextDatumGetCString(escaped);
}

void citus_query_shards(Oid relation, const char *before, const char *after, ShardReceiver receive,
                        void *context)
{
    const char *command = psprintf("%s%%s%s", escape_percent(before), escape_percent(after));
    ShardQuery query = {relation, .receive = receive, .context = context};

    source_scan((Selection){.query = psprintf(
                                "SELECT success, result FROM pg_catalog.run_command_on_shards("
                                "'%u'::pg_catalog.regclass, %s::pg_catalog.text, true)",
                                relation, quote_literal_cstr(command)),
                            .count = 2},
                receive_shard, &query);

    /* Citus passes over a shard that has no active placement, with only a notice. */
    if (query.answers != citus_shard_count(relation))
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("only %d of the %d shards of table %s could be read", query.answers,
                       citus_shard_count(relation), qualified_name(relation)),
                errhint("Every worker must be active, and no shard may be split meanwhile."));
}
