/* The locks that a run starts with, and the checks of its table and column. */
#include "segment/run/open.h"

#include "access/htup_details.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "miscadmin.h"
#include "nodes/nodeFuncs.h"
#include "storage/lmgr.h"
#include "tcop/tcopprot.h"
#include "tcop/utility.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/rls.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

#include "input/citus.h"
#include "segment/store/give_way.h"
#include "segment/store/side_tables.h"

#include <math.h>

/*
 * With no table of members to go by, a column is ours if the model gives this share of its values.
 */
#define LEAST_AGREEMENT 0.9

Address address_of_call(FunctionCallInfo fcinfo, int column_argument)
{
    if (PG_ARGISNULL(0) || PG_ARGISNULL(column_argument) ||
        VARSIZE_ANY_EXHDR(PG_GETARG_TEXT_PP(column_argument)) == 0)
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("target and segment_column must not be NULL or empty"));
    return (Address){get_func_namespace(fcinfo->flinfo->fn_oid),
                     text_to_cstring(PG_GETARG_TEXT_PP(0)),
                     text_to_cstring(PG_GETARG_TEXT_PP(column_argument)), NULL};
}

bool required_boolean(FunctionCallInfo fcinfo, int argument, const char *name)
{
    if (PG_ARGISNULL(argument))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED),
                errmsg("%s must not be NULL", name));
    return PG_GETARG_BOOL(argument);
}

static Oid target_at(Address address)
{
    return find_target(address.extension_schema, address.target, address.column);
}

Segmentation *look_at_segmentation(Address address)
{
    return find_segmentation(address.extension_schema, target_at(address), address.column);
}

void lock_to_read(Address address)
{
    Oid locked = InvalidOid;

    for (Oid target = target_at(address); target != locked; target = target_at(address)) {
        LockRelationOid(target, AccessShareLock);
        find_all_inheritors(target, AccessShareLock, NULL);
        locked = target;
    }
}

static void require_role(Oid owner, Oid table)
{
    if (!has_privs_of_role(GetUserId(), owner))
        aclcheck_error(ACLCHECK_NOT_OWNER, OBJECT_TABLE, relation_name(table));
}

void require_owner(const Segmentation *segmentation)
{
    require_role(segmentation->owner,
                 segmentation->parts[OidIsValid(segmentation->parts[PART_RUNS]) ? PART_RUNS
                                                                                : PART_DEFINITION]);
}

void require_finished(const Segmentation *segmentation)
{
    if (segmentation->record.unfinished != NULL)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the segmentation in column \"%s\" of table %s is unfinished",
                       segmentation->column, qualified_name(segmentation->target)),
                errhint("If the call is no longer running, finish it with %s;",
                        segmentation->record.unfinished));
}

static bool lacks(Oid role, Oid table, AclMode needed)
{
    return OidIsValid(table) && pg_class_aclmask(table, role, needed, ACLMASK_ALL) != needed;
}

static _Noreturn void refuse_refresh(Oid table)
{
    ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
            errmsg("permission denied for table %s", qualified_name(table)),
            errhint("A refresh needs SELECT and UPDATE on the segmented table, SELECT on its "
                    "source, and SELECT, INSERT and UPDATE on its runs, centroids and moves."));
}

Oid table_denied_to(const Segmentation *segmentation, Oid role)
{
    if (lacks(role, segmentation->target, ACL_SELECT | ACL_UPDATE))
        return segmentation->target;
    for (PartKind kind = PART_RUNS; kind <= PART_MOVES; kind++) {
        if (lacks(role, segmentation->parts[kind],
                  ACL_SELECT | ACL_INSERT | (kind != PART_MOVES ? ACL_UPDATE : 0)))
            return segmentation->parts[kind];
    }
    return InvalidOid;
}

void check_refresh_privileges(const Segmentation *segmentation)
{
    const Oid denied = table_denied_to(segmentation, GetUserId());

    if (OidIsValid(denied))
        refuse_refresh(denied);
}

typedef struct Opening {
    Address address;
    Intent intent;
    Segmentation *found;
} Opening;

/* Planning a query takes the locks of all that it would read. */
void lock_source(Oid source)
{
    if (!OidIsValid(source))
        return;

    push_new_snapshot();
    pg_plan_queries(rewritten_scan(source), "", 0, NULL);
    PopActiveSnapshot();
}

static void take_turn(void *argument)
{
    Opening *opening = argument;
    const Address address = opening->address;
    Oid locked = InvalidOid;

    /* The name may pass to another table while we wait. */
    for (Oid target = target_at(address); target != locked; target = target_at(address)) {
        if (opening->intent != TO_REFRESH)
            require_role(relation_owner(target), target);
        else if (lacks(GetUserId(), target, ACL_SELECT | ACL_UPDATE))
            refuse_refresh(target);
        lock_with_partitions(target, ShareUpdateExclusiveLock);

        /* On Citus that lock is the sign of a write, after which a fit must fetch the rows. */
        if (!is_citus_table(target))
            LockRelationOid(target, RowExclusiveLock);
        locked = target;
    }
    push_new_snapshot();
    opening->found = (opening->intent == TO_FIT ? search_segmentation : find_segmentation)(
        address.extension_schema, locked, address.column);
    PopActiveSnapshot();
    if (opening->intent == TO_REFRESH)
        check_refresh_privileges(opening->found);
    for (PartKind kind = 0; kind < PART_COLUMN; kind++) {
        if (OidIsValid(opening->found->parts[kind]))
            LockRelationOid(opening->found->parts[kind], RowExclusiveLock);
    }

    /*
     * Whoever is loading the source may go on to the target, so we wait for both or hold neither.
     */
    if (address.source != NULL)
        lock_source(source_relation(address.source, NoLock));
    else if (opening->intent == TO_REFRESH && find_source(opening->found).cause == NULL)
        lock_source(opening->found->source);
}

static void migrate_opened(void *argument)
{
    Opening *opening = argument;
    Segmentation migrated = *opening->found;

    migrate(&migrated);
    take_turn(opening);
}

Segmentation *open_segmentation(Address address, Intent intent)
{
    Opening opening = {address, intent, NULL};

    PreventCommandIfReadOnly("a change to a segmentation");
    insist(take_turn, &opening, INFINITY, psprintf("lock table %s", address.target), "");
    if (opening.found->record.format == 1)
        insist(migrate_opened, &opening, USUAL_PATIENCE,
               psprintf("migrate table %s", side_name(opening.found, PART_RUNS)), "");
    return opening.found;
}

static void check_row_security(Oid relation)
{
    if (OidIsValid(relation) && check_enable_rls(relation, InvalidOid, true) == RLS_ENABLED)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("row security may hide rows of table %s from role %s",
                       qualified_name(relation), GetUserNameFromId(GetUserId(), false)),
                errhint("Call it as a role that the policies do not apply to, such as one with "
                        "BYPASSRLS."));
}

/* A walker over a rewritten query, for the tables that it reads through a policy. */
static bool check_policies(Node *node, void *unused)
{
    if (node != NULL && IsA(node, RangeTblEntry)) {
        const RangeTblEntry *entry = (RangeTblEntry *)node;

        if (entry->rtekind == RTE_RELATION && entry->securityQuals != NIL)
            check_row_security(entry->relid);
        return false;
    }
    if (node != NULL && IsA(node, Query))
        return query_tree_walker((Query *)node, check_policies, unused, QTW_EXAMINE_RTES_BEFORE);
    return expression_tree_walker(node, check_policies, unused);
}

void check_rows(const Segmentation *segmentation)
{
    const List *family = find_all_inheritors(segmentation->target, NoLock, NULL);
    const List *key = segmentation->record.key;
    const char *table = qualified_name(segmentation->target);

    check_row_security(segmentation->target);
    check_row_security(segmentation->source);

    /* What a view shows the owner is what was meant.  Another role may get fewer rows from it. */
    if (OidIsValid(segmentation->source) && !has_privs_of_role(GetUserId(), segmentation->owner))
        check_policies((Node *)rewritten_scan(segmentation->source), NULL);
    for (int i = 0; i < list_length(family); i++) {
        if (get_rel_relkind(list_nth_oid(family, i)) == RELKIND_FOREIGN_TABLE)
            ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                    errmsg("cannot write segments to foreign table %s, a part of %s",
                           qualified_name(list_nth_oid(family, i)), table),
                    errhint("Keep the keys in a local table, and segment that with this table as "
                            "its source."));
    }
    for (int i = 0; i < list_length(key); i++) {
        if (!OidIsValid(column_type(segmentation->target, list_nth(key, i))))
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("%s has no column \"%s\", which is the segmentation's key", table,
                           (char *)list_nth(key, i)),
                    errhint("Give the column its name back, or call segment_table() with another "
                            "key."));
    }
    if (key == NIL && is_citus_table(segmentation->target))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("table %s has no key by which to find its rows on the workers", table),
                errhint("Give it a primary key, or name a unique column, as key => 'id'."));
    if (key == NIL && OidIsValid(segmentation->source))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("table %s has no key on which to join the source", table),
                errhint("Name a column that both have, as key => 'id'."));
}

/* Two segmentations in one column of a table and its partition would overwrite each other. */
static void check_lineage(const Segmentation *segmentation)
{
    const List *lineage = table_lineage(segmentation->target);
    const List *all = NIL;

    if (list_length(lineage) > 1) {
        push_new_snapshot();
        all = list_segmentations(segmentation->extension_schema, NULL, lineage);
        PopActiveSnapshot();
    }
    for (int i = 0; i < list_length(all); i++) {
        const Segmentation *other = list_nth(all, i);

        if (other->is_marked && other->target != segmentation->target &&
            list_member_oid(lineage, other->target) &&
            strcmp(other->column, segmentation->column) == 0)
            ereport(
                ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                errmsg("table %s shares rows with table %s, which has a segmentation in column "
                       "\"%s\"",
                       qualified_name(segmentation->target), qualified_name(other->target),
                       other->column),
                errhint("Choose another name with segment_column, or remove one of the two with "
                        "segment_drop()."));
    }
}

/* ADD COLUMN would silently take over a child's column of that name. */
static void check_children_lack_column(const Segmentation *segmentation)
{
    const List *family = find_all_inheritors(segmentation->target, NoLock, NULL);

    for (int i = 0; i < list_length(family); i++) {
        if (OidIsValid(column_type(list_nth_oid(family, i), segmentation->column)))
            ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                    errmsg("table %s, a part of %s, already has a column \"%s\"",
                           qualified_name(list_nth_oid(family, i)),
                           qualified_name(segmentation->target), segmentation->column),
                    errhint("Choose another name with segment_column."));
    }
}

bool check_column(const Segmentation *segmentation)
{
    const char *table = qualified_name(segmentation->target);
    HeapTuple tuple = SearchSysCacheCopyAttName(segmentation->target, segmentation->column);

    check_lineage(segmentation);
    if (!HeapTupleIsValid(tuple)) {
        check_children_lack_column(segmentation);
        return false;
    }

    Form_pg_attribute column = (Form_pg_attribute)GETSTRUCT(tuple);

    if (column->atttypid != INT2OID && column->atttypid != INT4OID && column->atttypid != INT8OID)
        ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
                errmsg("table %s already has a column \"%s\", of type %s", table,
                       segmentation->column, format_type_be(column->atttypid)),
                errhint("Choose another name with segment_column."));
    if (column->attgenerated != '\0' || column->attidentity != '\0')
        ereport(ERROR, errcode(ERRCODE_GENERATED_ALWAYS),
                errmsg("column \"%s\" of table %s is generated, so it cannot hold the segments",
                       segmentation->column, table),
                errhint("Choose another name with segment_column."));
    return true;
}

void refuse_foreign_values(const Segmentation *segmentation)
{
    ereport(ERROR, errcode(ERRCODE_DUPLICATE_COLUMN),
            errmsg("column \"%s\" of table %s holds values that this segmentation did not write",
                   segmentation->column, qualified_name(segmentation->target)),
            errhint("Choose another name with segment_column, or set the column to NULL to have it "
                    "filled."));
}

void check_values_are_ours(Reading *reading)
{
    const Segmentation *segmentation = reading->segmentation;
    const Model model = model_open(segmentation->record.model);
    int64 recorded = 0;
    int64 predicted = 0;
    int64 in_range = 0;

    if (segmentation->is_marked || reading->labelled == 0)
        return;
    label_rows_by(reading, &model, LABEL_TRIAL);
    for_each_row (row, reading->rows) {
        const int32 *labels = row.state->labels;

        if (labels[LABEL_STORED] < 1 || labels[LABEL_STORED] > model.tally.k)
            continue;
        in_range++;
        predicted += labels[LABEL_STORED] == labels[LABEL_TRIAL];
        recorded += labels[LABEL_STORED] == labels[LABEL_TRIAL] ||
                    labels[LABEL_STORED] == labels[LABEL_RECORDED];
    }
    if (recorded < reading->labelled ||
        (reading->next_chunk == 0 && (double)predicted < LEAST_AGREEMENT * (double)in_range))
        refuse_foreign_values(segmentation);
}
