/* Looking up the markers of segmentations, and other small questions to the catalog. */
#include "segment/store/parts.h"

#include "access/genam.h"
#include "access/htup_details.h"
#include "access/relation.h"
#include "access/table.h"
#include "catalog/dependency.h"
#include "catalog/index.h"
#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "catalog/pg_inherits.h"
#include "common/hashfn.h"
#include "mb/pg_wchar.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"

#include "features/selection.h"
#include "pg/names.h"
#include "segment/store/sql.h"

#define MARKER_PREFIX "segmentation_"

const char *const part_names[PART_KINDS] = {"definition", "members", "runs",
                                            "centroids",  "moves",   "column"};

char *marker_name(const char *id, PartKind kind)
{
    return psprintf(MARKER_PREFIX "%s_%s", id, part_names[kind]);
}

/* NULL if the relation only has a name like a marker's. */
static Part *part_of_marker(Form_pg_class marker)
{
    const char *id = NameStr(marker->relname) + strlen(MARKER_PREFIX);
    Part part = {.marker = marker->oid, .schema = marker->relnamespace, .owner = marker->relowner};
    int32 column = 0;

    if (strspn(id, "0123456789abcdef") != ID_LENGTH || id[ID_LENGTH] != '_' ||
        isOtherTempNamespace(marker->relnamespace))
        return NULL;
    memcpy(part.id, id, ID_LENGTH);
    while (part.kind < PART_KINDS && strcmp(id + ID_LENGTH + 1, part_names[part.kind]) != 0)
        part.kind++;
    if (part.kind == PART_COLUMN && marker->relkind == RELKIND_SEQUENCE)
        sequenceIsOwned(marker->oid, DEPENDENCY_AUTO, &part.table, &column);
    else if (part.kind < PART_COLUMN && marker->relkind == RELKIND_INDEX)
        part.table = IndexGetRelation(marker->oid, true);
    part.column = (AttrNumber)column;
    return OidIsValid(part.table) ? memcpy(palloc(sizeof part), &part, sizeof part) : NULL;
}

List *list_parts(const char *id)
{
    const char *prefix = psprintf(MARKER_PREFIX "%.*s", ID_LENGTH, id != NULL ? id : "");
    Relation classes = table_open(RelationRelationId, AccessShareLock);
    NameData first;
    NameData last;
    ScanKeyData range[2];
    List *parts = NIL;
    HeapTuple tuple;

    namestrcpy(&first, prefix);
    namestrcpy(&last, psprintf("%s~", prefix));
    ScanKeyInit(&range[0], Anum_pg_class_relname, BTGreaterEqualStrategyNumber, F_NAMEGE,
                NameGetDatum(&first));
    ScanKeyInit(&range[1], Anum_pg_class_relname, BTLessStrategyNumber, F_NAMELT,
                NameGetDatum(&last));

    SysScanDesc scan = systable_beginscan(classes, ClassNameNspIndexId, true, NULL, 2, range);

    while (HeapTupleIsValid(tuple = systable_getnext(scan))) {
        Part *part = part_of_marker((Form_pg_class)GETSTRUCT(tuple));

        if (part != NULL)
            parts = lappend(parts, part);
    }
    systable_endscan(scan);
    table_close(classes, AccessShareLock);
    return parts;
}

char *short_name(const char *stem, const char *suffix)
{
    const int length = (int)strlen(stem);

    if (length + strlen(suffix) >= NAMEDATALEN) {
        const char *hash =
            sql_text(sql_look_up("SELECT encode(sha256(convert_to($1, 'UTF8')), 'hex')",
                                 PARAMETERS(text_parameter(stem))),
                     0, 0);

        suffix = psprintf("_%.8s%s", hash, suffix);
    }
    return psprintf("%.*s%s", pg_mbcliplen(stem, length, NAMEDATALEN - 1 - (int)strlen(suffix)),
                    stem, suffix);
}

Oid relation_owner(Oid relation)
{
    return GetSysCacheOid1(RELOID, Anum_pg_class_relowner, ObjectIdGetDatum(relation));
}

Oid relation_file(Oid relation)
{
    return GetSysCacheOid1(RELOID, Anum_pg_class_relfilenode, ObjectIdGetDatum(relation));
}

char *relation_name(Oid relation)
{
    char *name = get_rel_name(relation);

    if (name == NULL)
        refuse_dropped_relation();
    return name;
}

/* It takes no lock, so that reading a model never waits for the segmented table. */
static NameList column_names(Oid relation)
{
    NameList list = {.names = palloc(MaxTupleAttributeNumber * sizeof(char *))};
    const char *name;

    for (AttrNumber number = 1; (name = get_attname(relation, number, true)) != NULL; number++) {
        if (get_attnum(relation, name) == number)
            list.names[list.count++] = name;
    }
    return list;
}

char *find_column(Oid relation, const char *name)
{
    if (strlen(name) < NAMEDATALEN && get_attnum(relation, name) > 0)
        return pstrdup(name);

    const NameList columns = column_names(relation);
    const int index = name_index(name, columns.names, columns.count);

    return index >= 0 ? pstrdup(columns.names[index]) : NULL;
}

char *require_column(Oid relation, const char *name)
{
    const NameList columns = column_names(relation);

    return pstrdup(columns.names[column_index(name, columns.names, columns.count)]);
}

Oid column_type(Oid relation, const char *name)
{
    const AttrNumber number = get_attnum(relation, name);

    return number > 0 ? get_atttype(relation, number) : InvalidOid;
}

Oid column_base_type(Oid relation, const char *name)
{
    const Oid type = column_type(relation, name);

    return OidIsValid(type) ? getBaseType(type) : InvalidOid;
}

bool has_name(const List *names, const char *name)
{
    for (int i = 0; i < list_length(names); i++) {
        if (strcmp(list_nth(names, i), name) == 0)
            return true;
    }
    return false;
}

List *table_ancestors(Oid table)
{
    Relation inherits = table_open(InheritsRelationId, AccessShareLock);
    List *found = list_make1_oid(table);

    for (int i = 0; i < list_length(found); i++) {
        ScanKeyData child;
        HeapTuple tuple;

        ScanKeyInit(&child, Anum_pg_inherits_inhrelid, BTEqualStrategyNumber, F_OIDEQ,
                    ObjectIdGetDatum(list_nth_oid(found, i)));

        SysScanDesc scan =
            systable_beginscan(inherits, InheritsRelidSeqnoIndexId, true, NULL, 1, &child);

        while (HeapTupleIsValid(tuple = systable_getnext(scan)))
            found = list_append_unique_oid(found, ((Form_pg_inherits)GETSTRUCT(tuple))->inhparent);
        systable_endscan(scan);
    }
    table_close(inherits, AccessShareLock);
    return list_delete_first(found);
}

List *table_lineage(Oid table)
{
    return list_concat(find_all_inheritors(table, NoLock, NULL), table_ancestors(table));
}
