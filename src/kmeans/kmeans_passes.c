/*
 * The aggregates that make one pass over rows: kmeans_step_agg for users, and kmeans_pass_agg for
 * the fit of a large source.  They share their state, so that parallel query can split either.
 */
#include "kmeans/model_cache.h"

#include "access/xact.h"
#include "libpq/pqformat.h"
#include "nodes/supportnodes.h"

#include "input/citus.h"
#include "kmeans/pass_kinds.h"
#include "pg/backend.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_pass_support);
PG_FUNCTION_INFO_V1(cluster_step_transition);
PG_FUNCTION_INFO_V1(cluster_step_final);
PG_FUNCTION_INFO_V1(cluster_pass_transition);
PG_FUNCTION_INFO_V1(cluster_pass_final);
PG_FUNCTION_INFO_V1(cluster_pass_serialize);
PG_FUNCTION_INFO_V1(cluster_pass_deserialize);
PG_FUNCTION_INFO_V1(cluster_pass_combine);
PG_FUNCTION_INFO_V1(cluster_merge_transition);
PG_FUNCTION_INFO_V1(cluster_merge_final);

#define FIRST_COLUMN 3

typedef struct PassState {
    KmeansPass *pass;
    const StoredModel *stored;
    uint64 model_key;
    Argument *features;
} PassState;

/* The planner asks for a transition's cost before Citus decides where the aggregate will run. */
Datum cluster_pass_support(PG_FUNCTION_ARGS)
{
    if (IsA(PG_GETARG_POINTER(0), SupportRequestCost))
        citus_keep_aggregates_local();
    PG_RETURN_POINTER(NULL);
}

static MemoryContext aggregate_context(FunctionCallInfo fcinfo)
{
    MemoryContext context;

    if (!AggCheckCallContext(fcinfo, &context))
        elog(ERROR, "aggregate function called outside an aggregate");
    return context;
}

static StringInfoData message_in(const bytea *bytes)
{
    return (StringInfoData){.data = VARDATA_ANY(bytes), .len = (int)VARSIZE_ANY_EXHDR(bytes)};
}

/* With no request, it is a step.  The stored model must lie in the current context. */
static PassState *state_create(const StoredModel *stored, StringInfo request_message)
{
    PassState *state = palloc0(sizeof(PassState));
    Model model = model_open(stored);
    PassRequest request = {.kind = PASS_STEP};
    Host *host = backend_host("Or use a smaller model.");

    if (model.prices != NULL)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a step cannot keep the size limits of this model"),
                errhint("Give the model as \"start\" to kmeans_fit(), with the same limits."));

    /* Parallel query has the other CPUs at work already. */
    if (IsInParallelMode())
        host->threads = 1;
    if (request_message != NULL)
        request = pass_request_read(request_message, &model.features.space);
    state->stored = stored;
    state->pass = kmeans_pass_create(host, &model, &request);
    return state;
}

static void refuse_other_model(void)
{
    ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
            errmsg("the model must be the same for every row of a group"));
}

/* The state for a transition function, whose first argument is the model. */
static PassState *state_for(FunctionCallInfo fcinfo, const bytea *request)
{
    PassState *state = PG_ARGISNULL(0) ? NULL : (PassState *)PG_GETARG_POINTER(0);
    uint64 key = model_key(PG_GETARG_DATUM(1));

    if (unlikely(state == NULL)) {
        MemoryContext previous = MemoryContextSwitchTo(aggregate_context(fcinfo));
        StringInfoData message = request != NULL ? message_in(request) : (StringInfoData){0};

        state = state_create((StoredModel *)PG_DETOAST_DATUM_COPY(PG_GETARG_DATUM(1)),
                             request != NULL ? &message : NULL);
        MemoryContextSwitchTo(previous);
    } else if (unlikely(key != state->model_key) &&
               model_fingerprint(PG_GETARG_DATUM(1)) != state->stored->fingerprint)
        refuse_other_model();
    state->model_key = key;
    return state;
}

/* Match the input to the model.  In a query of our own, any weight is the last column. */
static void match_input(KmeansPass *pass, Input input, bool is_ours)
{
    MemoryContext previous = MemoryContextSwitchTo(pass->base.context);
    Field weight = {.attribute = -1};

    input.may_be_named &= !is_ours;
    if (pass->request.has_weight && input.count > 0) {
        weight = layout_weight_field(&input, input.names, input.count - 1);
        input.count--;
    }
    pass->base.layout = layout_match(&input, &pass->model.features);
    pass->base.layout.weight = weight;
    MemoryContextSwitchTo(previous);
}

static void add_features(FunctionCallInfo fcinfo, PassState *state, int argument, double weight)
{
    if (PG_ARGISNULL(argument))
        return;
    if (unlikely(state->features == NULL)) {
        MemoryContext previous = MemoryContextSwitchTo(state->pass->base.context);

        state->features = argument_create(get_fn_expr_argtype(fcinfo->flinfo, argument));
        MemoryContextSwitchTo(previous);
    }
    if (unlikely(argument_unpack(state->features, PG_GETARG_DATUM(argument))))
        match_input(state->pass, state->features->input, argument == FIRST_COLUMN);
    pass_add(&state->pass->base, state->features->values, state->features->nulls, weight);
}

static void add_columns(FunctionCallInfo fcinfo, PassState *state)
{
    if (unlikely(state->features == NULL)) {
        MemoryContext previous = MemoryContextSwitchTo(state->pass->base.context);

        state->features = argument_of_fields(fcinfo, FIRST_COLUMN, UNPACK_FIELDS);
        MemoryContextSwitchTo(previous);
        match_input(state->pass, state->features->input, true);
    }
    argument_take_fields(state->features, fcinfo);
    pass_add(&state->pass->base, state->features->values, state->features->nulls, 1);
}

static Datum state_unchanged(FunctionCallInfo fcinfo)
{
    fcinfo->isnull = PG_ARGISNULL(0);
    return PG_GETARG_DATUM(0);
}

Datum cluster_step_transition(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(1))
        return state_unchanged(fcinfo);

    PassState *state = state_for(fcinfo, NULL);

    add_features(fcinfo, state, 2,
                 PG_NARGS() < 4    ? 1
                 : PG_ARGISNULL(3) ? NAN
                                   : PG_GETARG_FLOAT8(3));
    PG_RETURN_POINTER(state);
}

Datum cluster_pass_transition(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(1) || PG_ARGISNULL(2))
        return state_unchanged(fcinfo);

    PassState *state = state_for(fcinfo, PG_ARGISNULL(0) ? PG_GETARG_BYTEA_PP(2) : NULL);

    if (PG_NARGS() == FIRST_COLUMN + 1)
        add_features(fcinfo, state, FIRST_COLUMN, 1);
    else
        add_columns(fcinfo, state);
    PG_RETURN_POINTER(state);
}

static Datum step_result(const Model *before, const Tally *tally, uint64 parent)
{
    Model after = model_after_step(before, tally);

    model_check_range(&after);
    after.parent = parent;
    after.converged = model_has_settled(&after);
    return PointerGetDatum(model_store(&after));
}

Datum cluster_step_final(PG_FUNCTION_ARGS)
{
    const PassState *state = (PassState *)PG_GETARG_POINTER(0);
    Model before = state->pass->model;

    pass_flush(&state->pass->base);
    if (tally_totals(&state->pass->tally).rows == 0)
        PG_RETURN_NULL();
    before.iterations += before.iterations < PG_INT32_MAX;
    return step_result(&before, &state->pass->tally, state->stored->fingerprint);
}

Datum cluster_pass_final(PG_FUNCTION_ARGS)
{
    StringInfoData message;

    pq_begintypsend(&message);
    pass_write(&((PassState *)PG_GETARG_POINTER(0))->pass->base, &message);
    PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

/* The stored model, the request and the findings.  Only the server's own processes exchange it. */
Datum cluster_pass_serialize(PG_FUNCTION_ARGS)
{
    const PassState *state = (PassState *)PG_GETARG_POINTER(0);
    StringInfoData message;

    pq_begintypsend(&message);
    pq_sendint32(&message, VARSIZE(state->stored));
    pq_sendbytes(&message, (const char *)state->stored, (int)VARSIZE(state->stored));
    pass_request_write(&state->pass->request, &message);
    pass_write(&state->pass->base, &message);
    PG_RETURN_BYTEA_P(pq_endtypsend(&message));
}

/* The combine function reads the bytes straight into its state. */
Datum cluster_pass_deserialize(PG_FUNCTION_ARGS)
{
    aggregate_context(fcinfo);
    PG_RETURN_POINTER(PG_GETARG_BYTEA_PP(0));
}

Datum cluster_pass_combine(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(1))
        return state_unchanged(fcinfo);

    PassState *state = PG_ARGISNULL(0) ? NULL : (PassState *)PG_GETARG_POINTER(0);
    StringInfoData message = message_in((bytea *)PG_GETARG_POINTER(1));
    int model_bytes = (int)pq_getmsgint(&message, 4);
    const char *model = pq_getmsgbytes(&message, model_bytes);

    if (state == NULL) {
        MemoryContext previous = MemoryContextSwitchTo(aggregate_context(fcinfo));

        state = state_create(memcpy(palloc(model_bytes), model, model_bytes), &message);
        MemoryContextSwitchTo(previous);
    } else {
        PassRequest request = pass_request_read(&message, &state->pass->model.features.space);

        if (model_bytes != (int)VARSIZE(state->stored) ||
            request.kind != state->pass->request.kind ||
            memcmp(model, state->stored, model_bytes) != 0)
            refuse_other_model();
    }
    pass_absorb(&state->pass->base, &message);
    PG_RETURN_POINTER(state);
}

/* The state is a model that points into its own copy, whose tally grows. */
Datum cluster_merge_transition(PG_FUNCTION_ARGS)
{
    if (PG_ARGISNULL(1))
        return state_unchanged(fcinfo);
    if (PG_ARGISNULL(0)) {
        MemoryContext previous = MemoryContextSwitchTo(aggregate_context(fcinfo));
        Model *merged = palloc(sizeof(Model));

        *merged = model_open((StoredModel *)PG_DETOAST_DATUM_COPY(PG_GETARG_DATUM(1)));
        if (merged->parent != 0)
            model_unpack(merged);
        MemoryContextSwitchTo(previous);
        PG_RETURN_POINTER(merged);
    }

    Model *merged = (Model *)PG_GETARG_POINTER(0);
    Model step = PG_GETARG_MODEL(1);

    if (step.parent == 0 || step.parent != merged->parent || step.tally.k != merged->tally.k ||
        !feature_spaces_equal(&step.features, &merged->features))
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("only steps from one and the same model can be merged"),
                errhint("Pass that model to kmeans_step_agg() for each part of the rows."));
    tally_merge(&merged->features.space, &merged->tally, &step.tally);
    PG_RETURN_POINTER(merged);
}

Datum cluster_merge_final(PG_FUNCTION_ARGS)
{
    const Model *merged = (Model *)PG_GETARG_POINTER(0);

    if (merged->parent == 0)
        PG_RETURN_POINTER(model_store(merged));
    return step_result(merged, &merged->tally, merged->parent);
}
