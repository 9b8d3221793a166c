/* One UPDATE, joined to arrays of the rows' keys and labels. */
#include "segment/run/write_by_key.h"

#include "miscadmin.h"
#include "utils/guc.h"

#include "segment/run/members.h"

/* OFFSET 0 keeps the casts on the coordinator, under the settings that the keys were read with. */
static char *update_statement(const Segmentation *segmentation)
{
    const List *key = segmentation->record.key;
    StringInfoData names;
    StringInfoData arrays;
    StringInfoData same_key;

    initStringInfo(&names);
    initStringInfo(&arrays);
    initStringInfo(&same_key);
    for (int i = 1; i <= list_length(key); i++) {
        appendStringInfo(&names, ", key%d", i);
        appendStringInfo(&arrays, ", pg_catalog.unnest($%d)", i + 1);
        appendStringInfo(&same_key, "%st.%s" SQL_EQUALS "v.key%d", i > 1 ? " AND " : "",
                         quote_identifier(list_nth(key, i - 1)), i);
    }
    return psprintf("UPDATE %s t SET %s = v.label FROM (SELECT CASE WHEN label" SQL_EQUALS
                    "%d THEN NULL ELSE label END, %s FROM ROWS FROM (pg_catalog.unnest($1)%s)"
                    " u (label%s) OFFSET 0) v (label%s) WHERE %s",
                    qualified_name(segmentation->target), quote_identifier(segmentation->column),
                    NO_SEGMENT, typed_keys(segmentation), arrays.data, names.data, names.data,
                    same_key.data);
}

void write_by_key(const Segmentation *segmentation, const Batch *batch, RowState **rows,
                  int64 count)
{
    const int width = list_length(segmentation->record.key);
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

    const int settings_level = NewGUCNestLevel();

    /* Citus cannot plan it without the arrays' values. */
    set_for_now("plan_cache_mode", "force_custom_plan");
    sql_run(update_statement(segmentation), arrays);
    AtEOXact_GUC(true, settings_level);
}
