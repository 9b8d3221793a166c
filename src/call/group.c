/* Groups whose rows arrive as arguments: those of aggregates and window functions. */
#include "call/group.h"

#include "miscadmin.h"
#include "nodes/primnodes.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "windowapi.h"

#include "pg/backend.h"

#include <math.h>

/* The parsed options and the layout, which groups with the same options share. */
typedef struct CallSetup {
    const Options *options;
    MemoryContext context;
    bool has_layout;
    Layout layout;
} CallSetup;

/* What all the groups of one call in a query share. */
typedef struct CallSite {
    const Signature *signature;
    Host *host;
    Argument *features;
    Oid id_type;
    CallSetup *first_setup;
    bool k_is_fixed; /* it cannot change within a group */
    bool options_are_fixed;
    bool weight_is_fixed;
    MemoryContext partition_context;
    MemoryContext work_context;
    MemoryContext row_context;
} CallSite;

int k_from_argument(Datum k, bool is_null)
{
    if (is_null || DatumGetInt32(k) < 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("k must be at least 1, not %s",
                       is_null ? "NULL" : psprintf("%d", DatumGetInt32(k))));
    return DatumGetInt32(k);
}

Prepared *group_prepare(RowGroup *group)
{
    return group->has_dataset ? dataset_prepare(&group->dataset) : NULL;
}

static bool has_argument(FunctionCallInfo fcinfo, int argument)
{
    return argument != NO_ARGUMENT && argument < PG_NARGS();
}

static bool is_fixed(FunctionCallInfo fcinfo, int argument)
{
    if (!has_argument(fcinfo, argument))
        return true;

    const Aggref *aggregate = AggGetAggref(fcinfo);

    if (aggregate == NULL)
        return get_fn_expr_arg_stable(fcinfo->flinfo, argument);

    const Expr *expression = list_nth_node(TargetEntry, aggregate->args, argument - 1)->expr;

    return IsA(expression, Const) || IsA(expression, Param);
}

static CallSite *call_site(FunctionCallInfo fcinfo, const Signature *signature)
{
    FmgrInfo *function = fcinfo->flinfo;

    if (likely(function->fn_extra != NULL))
        return function->fn_extra;

    MemoryContext previous = MemoryContextSwitchTo(function->fn_mcxt);
    CallSite *site = palloc(sizeof(CallSite));

    *site = (CallSite){
        .signature = signature,
        .host = backend_host(signature->memory_hint),
        .features = argument_create(get_fn_expr_argtype(function, signature->features)),
        .id_type = get_fn_expr_argtype(function, signature->id),
        .k_is_fixed = is_fixed(fcinfo, signature->k),
        .options_are_fixed = is_fixed(fcinfo, signature->options),
        .weight_is_fixed = is_fixed(fcinfo, signature->weight),
    };
    MemoryContextSwitchTo(previous);
    return function->fn_extra = site;
}

static bool setup_has_options(const CallSetup *setup, NullableDatum options)
{
    const Jsonb *document = setup->options != NULL ? setup->options->document : NULL;

    if (options.isnull || document == NULL)
        return options.isnull && document == NULL;
    return datum_image_eq(options.value, JsonbPGetDatum(document), false, -1);
}

static CallSetup *setup_create(const CallSite *site, NullableDatum options, MemoryContext context)
{
    MemoryContext previous = MemoryContextSwitchTo(context);
    CallSetup *setup = palloc0(sizeof(CallSetup));

    setup->context = context;
    if (site->signature->option_table != NULL)
        setup->options = options_parse(options.isnull ? NULL : DatumGetJsonbPCopy(options.value),
                                       site->signature->option_table);
    MemoryContextSwitchTo(previous);
    return setup;
}

/*
 * cluster.max_memory covers all the groups that a call holds at once, so a freed one is taken off.
 */
static void give_back_memory(void *argument)
{
    RowGroup *group = argument;

    group->host->memory_used -= group->bytes;
}

static RowGroup *group_create(CallSite *site, MemoryContext context, NullableDatum k,
                              NullableDatum options)
{
    RowGroup *group = MemoryContextAllocZero(context, sizeof(RowGroup));

    if (site->first_setup == NULL)
        site->first_setup = setup_create(site, options, site->features->context);
    group->host = site->host;
    group->site = site;
    group->context = context;
    group->k = site->signature->k != NO_ARGUMENT ? k_from_argument(k.value, k.isnull) : 0;
    group->setup = setup_has_options(site->first_setup, options)
                       ? site->first_setup
                       : setup_create(site, options, context);
    group->options = group->setup->options;
    group->on_reset = (MemoryContextCallback){.func = give_back_memory, .arg = group};
    MemoryContextRegisterResetCallback(context, &group->on_reset);
    if (site->signature->id != NO_ARGUMENT) {
        MemoryContext previous = MemoryContextSwitchTo(context);

        group->ids = palloc(sizeof(Ids));
        ids_init(group->ids, site->host, site->id_type);
        MemoryContextSwitchTo(previous);
    }
    return group;
}

void group_refuse_change(const char *argument)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("%s must be the same for every row of a group", argument),
            errhint("Use a constant, or a value that depends only on the grouping columns."));
}

static void check_k(const RowGroup *group, NullableDatum k)
{
    if (k_from_argument(k.value, k.isnull) != group->k)
        group_refuse_change("k");
}

static void check_options(const RowGroup *group, NullableDatum options)
{
    if (!setup_has_options(group->setup, options))
        group_refuse_change("options");
}

static void start_dataset(RowGroup *group)
{
    CallSetup *setup = group->setup;
    MemoryContext previous = MemoryContextSwitchTo(setup->context);

    if (!setup->has_layout)
        setup->layout = layout_choose(&group->site->features->input, setup->options, NULL, -1);
    setup->has_layout = true;
    MemoryContextSwitchTo(group->context);
    dataset_init(&group->dataset, group->host, setup->options, &setup->layout);
    MemoryContextSwitchTo(previous);
    group->has_dataset = true;
    for (int64 i = 0; i < group->row_count; i++) {
        CHECK_FOR_INTERRUPTS();
        dataset_add_blank(&group->dataset);
    }
}

static void add_features(RowGroup *group, NullableDatum features, double weight)
{
    Argument *argument = group->site->features;
    bool was_known = argument->values != NULL;

    if (!features.isnull) {
        if (argument_unpack(argument, features.value) && was_known)
            ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                    errmsg("the features have different types in different rows"),
                    errhint("Cast each field of ROW(...) to one type."));
        if (unlikely(!group->has_dataset))
            start_dataset(group);
        dataset_add(&group->dataset, argument->values, argument->nulls, weight);
    } else if (group->has_dataset)
        dataset_add_blank(&group->dataset);
    group->row_count++;
}

static double weight_from(NullableDatum weight)
{
    return weight.isnull ? NAN : DatumGetFloat8(weight.value);
}

static NullableDatum given(FunctionCallInfo fcinfo, int argument)
{
    return has_argument(fcinfo, argument) ? fcinfo->args[argument] : (NullableDatum){0, true};
}

/*
 * Count what a row took, by the growth of the aggregate's context: the host does not see levels,
 * the group itself, or how small blocks are rounded up.  It alone knows how much of a huge block
 * is padding.
 */
static void charge_row(RowGroup *group, size_t used_before, size_t context_before)
{
    Host *host = group->host;

    if (host->memory_used <= used_before + HUGE_PAGE)
        host->memory_used = used_before + group->context->mem_allocated - context_before;
    group->bytes += host->memory_used - used_before;
    if (unlikely(host->memory_used > host->memory_limit))
        host_require_memory(host, 0);
}

Datum group_transition(FunctionCallInfo fcinfo, const Signature *signature)
{
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "transition function called outside an aggregate");

    CallSite *site = call_site(fcinfo, signature);
    const size_t context_before = context->mem_allocated;
    RowGroup *group = PG_ARGISNULL(0) ? group_create(site, context, given(fcinfo, signature->k),
                                                     given(fcinfo, signature->options))
                                      : (RowGroup *)PG_GETARG_POINTER(0);
    size_t bytes_before = site->host->memory_used;
    bool has_weight = has_argument(fcinfo, signature->weight);

    if (!site->k_is_fixed)
        check_k(group, fcinfo->args[signature->k]);
    if (!site->options_are_fixed)
        check_options(group, fcinfo->args[signature->options]);
    if (group->ids != NULL)
        ids_add(group->ids, PG_GETARG_DATUM(signature->id), PG_ARGISNULL(signature->id));
    if (signature->add_row != NULL)
        signature->add_row(fcinfo, group);
    else
        add_features(group, fcinfo->args[signature->features],
                     has_weight ? weight_from(fcinfo->args[signature->weight]) : 1);
    charge_row(group, bytes_before, context_before);
    PG_RETURN_POINTER(group);
}

Datum group_final(FunctionCallInfo fcinfo, GroupFinal final)
{
    if (PG_ARGISNULL(0))
        PG_RETURN_NULL();

    RowGroup *group = (RowGroup *)PG_GETARG_POINTER(0);
    size_t bytes_before = group->host->memory_used;
    Prepared *prepared = group_prepare(group);
    Datum result = prepared != NULL ? final(group, prepared) : 0;

    group->host->memory_used = bytes_before;
    fcinfo->isnull = prepared == NULL;
    return result;
}

/* An argument of a row.  It may lie in the window's own slot, and so last only until the next. */
static NullableDatum fetch(WindowObject window, int argument, int64 row)
{
    NullableDatum result = {0, true};

    if (argument != NO_ARGUMENT)
        result.value = WinGetFuncArgInPartition(window, argument, (int)row, WINDOW_SEEK_HEAD, false,
                                                &result.isnull, NULL);
    return result;
}

static void read_window_row(FunctionCallInfo fcinfo, RowGroup *group, double *weight)
{
    WindowObject window = PG_WINDOW_OBJECT();
    const CallSite *site = group->site;
    const Signature *signature = site->signature;
    int64 row = group->row_count;

    if (!site->k_is_fixed)
        check_k(group, fetch(window, signature->k, row));
    if (!site->options_are_fixed)
        check_options(group, fetch(window, signature->options, row));
    if (signature->weight != NO_ARGUMENT && (row == 0 || !site->weight_is_fixed))
        *weight = weight_from(fetch(window, signature->weight, row));
    if (group->ids != NULL) {
        NullableDatum id = fetch(window, signature->id, row);

        ids_add(group->ids, id.value, id.isnull);
    }

    NullableDatum features = {0, true};

    if (signature->admit_row == NULL || signature->admit_row(fcinfo, group))
        features.value = WinGetFuncArgInPartition(window, signature->features, (int)row,
                                                  WINDOW_SEEK_HEAD, false, &features.isnull, NULL);
    add_features(group, features, *weight);
}

static RowGroup *read_partition(FunctionCallInfo fcinfo, CallSite *site)
{
    WindowObject window = PG_WINDOW_OBJECT();
    int64 count = WinGetPartitionRowCount(window);
    NullableDatum k = fetch(window, site->signature->k, 0);
    RowGroup *group =
        group_create(site, site->work_context, k, fetch(window, site->signature->options, 0));
    MemoryContext previous = MemoryContextSwitchTo(site->row_context);
    double weight = 1;

    while (group->row_count < count) {
        read_window_row(fcinfo, group, &weight);
        MemoryContextReset(site->row_context);
        if (group->row_count == 1 && group->has_dataset)
            host_require_memory(site->host,
                                (double)(count - 1) * group->dataset.rows.width * sizeof(double));
    }
    MemoryContextSwitchTo(previous);
    return group;
}

static MemoryContext child_context(MemoryContext parent)
{
    return AllocSetContextCreate(parent, "cluster window", ALLOCSET_DEFAULT_SIZES);
}

/*
 * Keeps only the result for each row, so that the memory of a query's several calls does not add
 * up.
 */
static const char *finish_partition(FunctionCallInfo fcinfo, CallSite *site, PartitionFinal final,
                                    size_t item_size)
{
    char *items = NULL;

    if (site->work_context == NULL) {
        site->partition_context = child_context(site->features->context);
        site->work_context = child_context(site->features->context);
        site->row_context = child_context(site->features->context);
    }
    MemoryContextReset(site->partition_context);

    MemoryContext previous = MemoryContextSwitchTo(site->work_context);
    RowGroup *group = read_partition(fcinfo, site);
    Prepared *prepared = group_prepare(group);

    if (prepared != NULL) {
        const void *results = final(group, prepared);

        items = MemoryContextAllocHuge(site->partition_context, group->row_count * item_size);
        memcpy(items, results, group->row_count * item_size);
    }
    MemoryContextSwitchTo(previous);
    MemoryContextReset(site->work_context);
    site->host->memory_used = 0;
    return items;
}

const void *group_window_item(FunctionCallInfo fcinfo, const Signature *signature,
                              PartitionFinal final, size_t item_size)
{
    WindowObject window = PG_WINDOW_OBJECT();

    if (!WindowObjectIsValid(window))
        elog(ERROR, "window function called outside a window");

    struct {
        bool is_done;
        const char *items;
    } *partition = WinGetPartitionLocalMemory(window, sizeof *partition);

    if (unlikely(!partition->is_done)) {
        partition->items = finish_partition(fcinfo, call_site(fcinfo, signature), final, item_size);
        partition->is_done = true;
    }
    if (partition->items == NULL)
        return NULL;
    return partition->items + WinGetCurrentPosition(window) * item_size;
}
