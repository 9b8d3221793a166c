/* Writing the query that selects a layout's columns from a source. */
#include "features/selection.h"

#include "access/relation.h"
#include "miscadmin.h"
#include "utils/acl.h"
#include "utils/rel.h"

/* A plain table hands over its rows as they are stored, which is quicker than any select list. */
static bool can_scan_whole_rows(const Source *source)
{
    if (!OidIsValid(source->relation))
        return false;

    Relation relation = relation_open(source->relation, AccessShareLock);
    bool is_plain = relation->rd_rel->relkind == RELKIND_RELATION &&
                    !relation->rd_rel->relhassubclass &&
                    RelationGetNumberOfAttributes(relation) == source->input.count;

    relation_close(relation, NoLock);
    return is_plain && pg_class_aclcheck(source->relation, GetUserId(), ACL_SELECT) == ACLCHECK_OK;
}

Selection source_select(const Source *source, Layout *layout, int *extra)
{
    bool whole_rows = can_scan_whole_rows(source);
    Selection selection = {.snapshot = source->snapshot};
    StringInfoData query;

    initStringInfo(&query);
    appendStringInfoString(&query, whole_rows ? "SELECT *" : "SELECT");
    for (int i = 0; i < layout->field_count + 2; i++) {
        int *attribute = i < layout->field_count    ? &layout->fields[i].attribute
                         : i == layout->field_count ? &layout->weight.attribute
                                                    : extra;

        if (*attribute >= 0 && !whole_rows) {
            appendStringInfo(&query, "%s c%d", selection.count > 0 ? "," : "", *attribute + 1);
            *attribute = selection.count;
        }
        selection.count = Max(selection.count, *attribute + 1);
    }
    layout_find_runs(layout);
    appendStringInfo(&query, " FROM %s", source->from);
    selection.query = query.data;
    return selection;
}
