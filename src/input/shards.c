/*
 * Finding the partitions of a source that postgres_fdw or Citus can run this extension's passes on.
 */
#include "input/shards.h"

#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "commands/defrem.h"
#include "foreign/foreign.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/varlena.h"

#include "input/citus.h"

/* Each pass opens a connection for each shard of Citus, which takes longer than fetching these. */
#define MOST_FETCHED_ROWS 1000000

/* postgres_fdw ships the functions of the extensions that the server's option lists. */
static bool is_shard(Oid relation)
{
    ListCell *cell;

    if (get_rel_relkind(relation) != RELKIND_FOREIGN_TABLE)
        return false;
    foreach (cell, GetForeignServer(GetForeignTable(relation)->serverid)->options) {
        DefElem *option = lfirst(cell);
        List *extensions;
        ListCell *name;

        if (strcmp(option->defname, "extensions") != 0 ||
            !SplitIdentifierString(pstrdup(defGetString(option)), ',', &extensions))
            continue;
        foreach (name, extensions) {
            if (strcmp(lfirst(name), "cluster") == 0)
                return true;
        }
    }
    return false;
}

static bool is_wholly_readable(Oid relation)
{
    return has_schema_usage(get_rel_namespace(relation)) &&
           pg_class_aclcheck(relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK &&
           check_enable_rls(relation, InvalidOid, true) != RLS_ENABLED;
}

/* A partition may have its columns in another order. */
FromPattern source_from_pattern(const Source *source)
{
    StringInfoData before;

    initStringInfo(&before);
    for (int i = 0; i < source->input.count; i++)
        appendStringInfo(&before, "%s %s", i == 0 ? "(SELECT" : ",",
                         quote_identifier(source->input.names[i]));
    appendStringInfoString(&before, " FROM ");
    return (FromPattern){before.data,
                         psprintf(") AS source%s", source_aliases(source->input.count))};
}

List *source_shards(const Source *source)
{
    List *items = NIL;
    bool has_shard = false;
    ListCell *cell;

    if (!OidIsValid(source->relation) || !is_wholly_readable(source->relation))
        return NIL;

    List *family = find_all_inheritors(source->relation, AccessShareLock, NULL);

    foreach (cell, family)
        has_shard |= is_shard(lfirst_oid(cell));
    if (!has_shard)
        return NIL;

    const FromPattern from = source_from_pattern(source);

    foreach (cell, family) {
        if (get_rel_relkind(lfirst_oid(cell)) == RELKIND_PARTITIONED_TABLE)
            continue;
        if (!is_wholly_readable(lfirst_oid(cell)))
            return NIL;
        items = lappend(items, psprintf("%sONLY %s%s", from.before,
                                        qualified_name(lfirst_oid(cell)), from.after));
    }
    return items;
}

bool source_is_on_workers(const Source *source)
{
    return OidIsValid(source->relation) && is_citus_table(source->relation) &&
           is_wholly_readable(source->relation) && citus_workers_see_our_rows();
}

bool source_is_best_left_on_shards(const Source *source)
{
    return source_shards(source) != NIL ||
           (source_is_on_workers(source) && citus_row_count(source->relation) > MOST_FETCHED_ROWS);
}
