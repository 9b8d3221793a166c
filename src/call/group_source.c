/* Groups whose rows come from a source. */
#include "call/group.h"

#include "utils/builtins.h"
#include "utils/memutils.h"

#include "pg/backend.h"
#include "pg/names.h"

SourceCall source_call_open(FunctionCallInfo fcinfo, const Signature *signature)
{
    RowGroup *group = palloc0(sizeof(RowGroup));
    SourceCall call = {.group = group, .key = -1};
    const Input *input = &call.source.input;
    const NameList *columns = NULL;

    if (signature->k != NO_ARGUMENT)
        group->k = k_from_argument(PG_GETARG_DATUM(signature->k), PG_ARGISNULL(signature->k));
    if (!PG_ARGISNULL(signature->columns))
        columns = source_column_names(PG_GETARG_ARRAYTYPE_P(signature->columns));
    group->host = backend_host(signature->memory_hint);
    group->options = options_parse(
        PG_ARGISNULL(signature->options) ? NULL : PG_GETARG_JSONB_P(signature->options),
        signature->option_table);
    call.source = source_open(required_text(fcinfo, signature->features, "source"));
    if (signature->id != NO_ARGUMENT) {
        call.key =
            column_index(required_text(fcinfo, signature->id, "key"), input->names, input->count);
        group->ids = palloc(sizeof(Ids));
        ids_init(group->ids, group->host, input->types[call.key]);
    }
    call.key_attribute = call.key;
    call.layout = layout_choose(input, group->options, columns, call.key);

    Layout selected = call.layout;
    size_t field_bytes = selected.field_count * sizeof(Field);

    selected.fields = memcpy(palloc(field_bytes), selected.fields, field_bytes);
    call.selection = source_select(&call.source, &selected, &call.key);
    dataset_init(&group->dataset, group->host, group->options, &selected);
    group->has_dataset = true;
    return call;
}

void source_call_add_row(void *context, const Datum *values, const bool *nulls)
{
    const SourceCall *call = context;
    RowGroup *group = call->group;

    if (call->key >= 0)
        ids_add(group->ids, values[call->key], nulls[call->key]);
    dataset_add(&group->dataset, values, nulls, 1);
    group->row_count++;
}

RowGroup *group_from_source(FunctionCallInfo fcinfo, const Signature *signature)
{
    SourceCall call = source_call_open(fcinfo, signature);

    source_scan(call.selection, source_call_add_row, &call);
    return call.group;
}
