/*
 * Finding the segmentation that a user's arguments mean.
 *
 * A marked column leads straight to its segmentation.  Only a column with no marker, as in a table
 * that was made anew, is looked for by its recorded name.  Parts count only if they belong to the
 * owner of the segmented table.
 */
#include "segment/store/segmentation.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/lsyscache.h"
#include "utils/varlena.h"

/* The part that stands for a whole segmentation: in format 1 there is no table of definition. */
static bool is_head(const Part *part, const List *parts)
{
    if (part->kind != PART_RUNS)
        return part->kind == PART_DEFINITION;
    for (int i = 0; i < list_length(parts); i++) {
        const Part *other = list_nth(parts, i);

        if (other->kind == PART_DEFINITION && strcmp(other->id, part->id) == 0 &&
            (other->schema == part->schema || other->owner == part->owner))
            return false;
    }
    return true;
}

/* A schema that was restored beside its original has the same ids, and keeps its own parts. */
static bool belongs_elsewhere(const Part *part, const Part *head, const List *parts)
{
    for (int i = 0; part->schema != head->schema && i < list_length(parts); i++) {
        const Part *other = list_nth(parts, i);

        if (other->kind == head->kind && other->schema == part->schema &&
            strcmp(other->id, part->id) == 0)
            return true;
    }
    return false;
}

/* Whether the caller may read its table of runs, and so know of it. */
static bool may_see(const Segmentation *segmentation)
{
    const Oid runs = segmentation->parts[PART_RUNS];
    bool is_missing = false;

    return has_privs_of_role(GetUserId(), segmentation->owner) ||
           (OidIsValid(runs) &&
            pg_class_aclcheck_ext(runs, GetUserId(), ACL_SELECT, &is_missing) == ACLCHECK_OK);
}

/* What the catalog says of a segmentation. */
static Segmentation *assemble(Oid extension_schema, const Part *head, const List *parts)
{
    Segmentation *found = palloc0(sizeof(Segmentation));

    *found = (Segmentation){extension_schema, head->schema, head->owner, .record.id = head->id};
    for (int i = 0; i < list_length(parts); i++) {
        const Part *part = list_nth(parts, i);

        if (strcmp(part->id, head->id) != 0 || part->owner != head->owner ||
            belongs_elsewhere(part, head, parts) ||
            (OidIsValid(found->parts[part->kind]) && part->schema != head->schema))
            continue;
        found->parts[part->kind] = part->kind == PART_COLUMN ? part->marker : part->table;
        if (part->kind == PART_COLUMN) {
            found->target = part->table;
            found->column = get_attname(part->table, part->column, true);
            found->is_marked = found->column != NULL;
        }
    }
    return found;
}

/* False if it has no record that the snapshot can see. */
static bool read_record(Segmentation *found, Oid asked)
{
    const Record *record = &found->record;

    if (!OidIsValid(found->parts[PART_DEFINITION]))
        return format_1_read(found, asked, false);
    if (!record_read(found, false))
        return false;
    if (!found->is_marked) {
        const Oid named = recorded_relation(found, record->target_schema, record->target);

        found->target = relation_owner(named) == found->owner ? named : InvalidOid;
        found->column = record->segment_column;
    }
    return true;
}

/*
 * Those that may be in these tables; or with no tables, those that the caller may see.  No other's
 * record is opened, so nothing that a stranger holds or stores gets in the way.
 */
static List *assemble_all(Oid extension_schema, const List *parts, const List *tables)
{
    List *owners = NIL;
    List *all = NIL;

    for (int i = 0; i < list_length(tables); i++)
        owners = list_append_unique_oid(owners, relation_owner(list_nth_oid(tables, i)));
    for (int i = 0; i < list_length(parts); i++) {
        const Part *part = list_nth(parts, i);

        CHECK_FOR_INTERRUPTS();
        if ((tables != NIL && !list_member_oid(owners, part->owner)) || !is_head(part, parts))
            continue;

        Segmentation *found = assemble(extension_schema, part, parts);
        const bool is_wanted = tables == NIL
                                   ? may_see(found)
                                   : !found->is_marked || list_member_oid(tables, found->target);

        if (is_wanted && read_record(found, tables != NIL ? linitial_oid(tables) : InvalidOid))
            all = lappend(all, found);
    }
    return all;
}

static int compare_places(const ListCell *first, const ListCell *second)
{
    const Segmentation *a = lfirst(first);
    const Segmentation *b = lfirst(second);
    const int order = strcmp(a->record.target, b->record.target);

    return order != 0               ? order
           : a->schema != b->schema ? (a->schema < b->schema ? -1 : 1)
                                    : strcmp(a->column, b->column);
}

List *list_segmentations(Oid extension_schema, const char *id, const List *tables)
{
    List *all = assemble_all(extension_schema, list_parts(id), tables);

    list_sort(all, compare_places);
    return all;
}

bool read_models(Segmentation *segmentation)
{
    return (OidIsValid(segmentation->parts[PART_DEFINITION])
                ? record_read(segmentation, true)
                : format_1_read(segmentation, segmentation->target, true)) &&
           record_is_whole(&segmentation->record);
}

static _Noreturn void refuse_unreadable(const Segmentation *found)
{
    const char *table =
        side_name(found, OidIsValid(found->parts[PART_DEFINITION]) ? PART_DEFINITION : PART_RUNS);

    if (found->record.format > SEGMENTATION_FORMAT)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("table %s has format %d, which this version cannot read", table,
                       found->record.format),
                errhint("Update the extension to the version that wrote it."));
    ereport(
        ERROR, errcode(ERRCODE_DATA_EXCEPTION),
        errmsg("the record in table %s is incomplete", table),
        errhint("Restore that table. Or drop the side tables, and call segment_table() again."));
}

/* A part of another role's may run that role's code, so it is neither used nor replaced. */
static void refuse_other_owners(const List *parts, const char *id, Oid schema, Oid owner,
                                const Oid *found)
{
    StringInfoData fix;
    const Part *foreign = NULL;

    initStringInfo(&fix);
    for (int i = 0; i < list_length(parts); i++) {
        const Part *part = list_nth(parts, i);

        if (strcmp(part->id, id) != 0 || part->kind == PART_COLUMN || part->schema != schema ||
            part->owner == owner || (found != NULL && OidIsValid(found[part->kind])))
            continue;
        foreign = part;
        appendStringInfo(&fix, " ALTER TABLE %s OWNER TO %s;", qualified_name(part->table),
                         quote_identifier(GetUserNameFromId(owner, false)));
    }
    if (foreign != NULL)
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("table %s belongs to %s, and the segmented table to %s",
                       qualified_name(foreign->table), GetUserNameFromId(foreign->owner, false),
                       GetUserNameFromId(owner, false)),
                errhint("If you trust that role, run%s", fix.data));
}

static bool names_column(const Segmentation *found, const char *name, const char *column)
{
    return found->is_marked ? strcmp(found->column, column) == 0
                            : pg_strcasecmp(found->column, name) == 0;
}

Segmentation *search_segmentation(Oid extension_schema, Oid target, const char *name)
{
    name = pnstrdup(name, pg_mbcliplen(name, (int)strlen(name), NAMEDATALEN - 1));

    const char *existing = find_column(target, name);
    const char *column = existing != NULL ? existing : name;
    const Oid owner = relation_owner(target);
    const List *parts = list_parts(NULL);
    const Part *marker = NULL;
    Segmentation *best = NULL;

    for (int i = 0; existing != NULL && i < list_length(parts); i++) {
        const Part *part = list_nth(parts, i);

        if (part->table == target && part->column == get_attnum(target, column))
            marker = part;
    }

    const List *candidates = assemble_all(
        extension_schema, marker != NULL ? list_parts(marker->id) : parts, list_make1_oid(target));

    for (int i = 0; i < list_length(candidates); i++) {
        Segmentation *found = list_nth(candidates, i);

        if (found->target == target && names_column(found, name, column) &&
            (best == NULL || found->is_marked))
            best = found;
    }
    if (best != NULL) {
        if (!read_models(best))
            refuse_unreadable(best);
        refuse_other_owners(parts, best->record.id, best->schema, owner, best->parts);
        best->column = existing != NULL ? existing : best->column;
        return best;
    }
    if (marker != NULL)
        refuse_other_owners(parts, marker->id, marker->schema, owner, NULL);
    best = palloc0(sizeof(Segmentation));
    *best = (Segmentation){extension_schema, get_rel_namespace(target),  owner, .target = target,
                           .column = column, .is_marked = marker != NULL};
    best->parts[PART_COLUMN] = marker != NULL ? marker->marker : InvalidOid;
    return best;
}

static _Noreturn void refuse_unsegmented(const Segmentation *none)
{
    const List *all = list_segmentations(none->extension_schema, NULL, NIL);
    const char *table = qualified_name(none->target);
    StringInfoData others;

    initStringInfo(&others);
    for (int i = 0; i < list_length(all); i++) {
        const Segmentation *other = list_nth(all, i);
        const Record *record = &other->record;

        if (other->target == none->target && strcmp(record->segment_column, none->column) == 0)
            ereport(ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
                    errmsg("the segments of table %s are no longer in column \"%s\"", table,
                           none->column),
                    errhint("It is now called \"%s\". Pass segment_column => %s, and call "
                            "segment_schedule() again if it has a job.",
                            other->column, quote_literal_cstr(other->column)));
        if (other->target == none->target)
            appendStringInfo(&others, "%s%s", others.len > 0 ? " or " : "",
                             quote_literal_cstr(other->column));
        else if (recorded_relation(other, record->target_schema, record->target) == none->target &&
                 strcmp(record->segment_column, none->column) == 0) {
            if (OidIsValid(other->target))
                ereport(
                    ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                    errmsg("table %s has no segmentation in column \"%s\"", table, none->column),
                    errdetail("The table that had this name is now called %s, and has it still.",
                              qualified_name(other->target)),
                    errhint("Drop that table or its column first, or call segment_table()."));
            refuse_other_owners(list_parts(record->id), record->id, other->schema, none->owner,
                                NULL);
        }
    }
    ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
            errmsg("table %s has no segmentation in column \"%s\"", table, none->column),
            others.len > 0 ? errhint("Pass segment_column => %s.", others.data)
                           : errhint("Make one with segment_table()."));
}

Segmentation *find_segmentation(Oid extension_schema, Oid target, const char *column)
{
    Segmentation *found = search_segmentation(extension_schema, target, column);

    if (found->record.id == NULL)
        refuse_unsegmented(found);
    if (!may_see(found))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("permission denied for table %s",
                       side_name(found, OidIsValid(found->parts[PART_RUNS]) ? PART_RUNS
                                                                            : PART_DEFINITION)),
                errhint("Its owner can grant SELECT on it."));
    return found;
}

/* Whether a user's name for a table would mean the recorded one, were that still there. */
static bool has_old_name(const Segmentation *found, const char *name)
{
    const Record *record = &found->record;
    const Oid schema = record->target_schema != NULL
                           ? get_namespace_oid(record->target_schema, true)
                           : found->schema;
    const bool is_on_path = list_member_oid(fetch_search_path(true), schema);
    List *words = NIL;

    if (is_on_path && strcmp(name, record->target) == 0)
        return true;
    if (!SplitIdentifierString(pstrdup(name), '.', &words) || words == NIL ||
        strcmp(llast(words), record->target) != 0)
        return false;
    return list_length(words) == 1
               ? is_on_path
               : get_namespace_oid(list_nth(words, list_length(words) - 2), true) == schema;
}

Segmentation *find_by_old_name(Oid extension_schema, const char *name, const char *column)
{
    const List *all = list_segmentations(extension_schema, NULL, NIL);
    Segmentation *best = NULL;

    for (int i = 0; i < list_length(all); i++) {
        Segmentation *found = list_nth(all, i);

        if (pg_strcasecmp(found->record.segment_column, column) == 0 && has_old_name(found, name) &&
            (best == NULL || found->owner == GetUserId()))
            best = found;
    }
    return best;
}

static _Noreturn void refuse_missing_table(Oid extension_schema, const char *name,
                                           const char *column)
{
    const Segmentation *found = find_by_old_name(extension_schema, name, column);

    ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation \"%s\" does not exist", name),
            found == NULL ? errhint("If it was renamed, use its new name. segment_status() lists "
                                    "the segmentations.")
            : OidIsValid(found->target)
                ? errhint("It is now called %s. Use that name, and call segment_schedule() again "
                          "if it has a job.",
                          qualified_name(found->target))
                : errhint("It was dropped. Create it again, or remove its side tables and job with "
                          "segment_drop(%s, %s).",
                          quote_literal_cstr(name), quote_literal_cstr(column)));
}

Oid find_target(Oid extension_schema, const char *name, const char *column)
{
    const Oid target = source_relation(name, NoLock);
    const char kind = get_rel_relkind(target);

    if (kind == '\0')
        refuse_missing_table(extension_schema, name, column);
    if (kind != RELKIND_RELATION && kind != RELKIND_PARTITIONED_TABLE)
        ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
                errmsg("%s is not a table that can be segmented in place", qualified_name(target)),
                errhint("Segment a table, and pass a view as its source. Or label rows with "
                        "kmeans()."));
    return target;
}
