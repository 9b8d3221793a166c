/*
 * segment_model(), which remembers its last answer.
 *
 * PostgreSQL calls a stable function anew for each row of kmeans_predict(segment_model(...), t),
 * and finding a segmentation takes a millisecond.
 */
#include "postgres.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/datum.h"
#include "utils/lsyscache.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/syscache.h"

PG_FUNCTION_INFO_V1(cluster_segment_model);

#define ARGUMENTS 3

static const Oid finder_types[ARGUMENTS + 1] = {TEXTOID, TEXTOID, INT4OID, TEXTOID};

/* PL/pgSQL keeps a call's state from one statement to the next, in which any of this may change. */
typedef struct View {
    uint32 parts[6];
} View;

typedef struct Answer {
    MemoryContext context;
    View view;
    const char *search_path;
    NullableDatum arguments[ARGUMENTS];
    struct varlena *model; /* NULL until there is one */
} Answer;

static View current_view(void)
{
    Snapshot snapshot = GetActiveSnapshot();

    return (View){{snapshot->xmin, snapshot->xmax, snapshot->xcnt, snapshot->curcid,
                   GetCurrentSubTransactionId(), GetUserId()}};
}

static bool still_holds(const Answer *answer, FunctionCallInfo fcinfo)
{
    View view = current_view();

    if (answer->model == NULL || memcmp(&view, &answer->view, sizeof view) != 0 ||
        strcmp(answer->search_path, namespace_search_path) != 0)
        return false;
    for (int i = 0; i < ARGUMENTS; i++) {
        const NullableDatum *was = &answer->arguments[i];
        bool is_text = finder_types[i] == TEXTOID;

        if (was->isnull != PG_ARGISNULL(i) ||
            (!was->isnull &&
             !datum_image_eq(was->value, PG_GETARG_DATUM(i), !is_text, is_text ? -1 : 4)))
            return false;
    }
    return true;
}

/* _segment_model() returns a model or raises an error. */
static Datum call_finder(FunctionCallInfo fcinfo)
{
    LOCAL_FCINFO(call, ARGUMENTS + 1);
    FmgrInfo finder;

    fmgr_info(GetSysCacheOid3(PROCNAMEARGSNSP, Anum_pg_proc_oid, CStringGetDatum("_segment_model"),
                              PointerGetDatum(buildoidvector(finder_types, ARGUMENTS + 1)),
                              ObjectIdGetDatum(get_func_namespace(fcinfo->flinfo->fn_oid))),
              &finder);
    InitFunctionCallInfoData(*call, &finder, ARGUMENTS + 1, PG_GET_COLLATION(), NULL, NULL);
    memcpy(call->args, fcinfo->args, ARGUMENTS * sizeof(NullableDatum));
    call->args[ARGUMENTS] = (NullableDatum){CStringGetTextDatum(namespace_search_path), false};
    return FunctionCallInvoke(call);
}

static void remember(Answer *answer, FunctionCallInfo fcinfo, Datum model)
{
    answer->model = NULL;
    MemoryContextReset(answer->context);

    MemoryContext previous = MemoryContextSwitchTo(answer->context);

    answer->view = current_view();
    answer->search_path = pstrdup(namespace_search_path);
    for (int i = 0; i < ARGUMENTS; i++) {
        answer->arguments[i] = fcinfo->args[i];
        if (!PG_ARGISNULL(i) && finder_types[i] == TEXTOID)
            answer->arguments[i].value = PointerGetDatum(PG_GETARG_TEXT_P_COPY(i));
    }
    answer->model = PG_DETOAST_DATUM_COPY(model);
    MemoryContextSwitchTo(previous);
}

Datum cluster_segment_model(PG_FUNCTION_ARGS)
{
    Answer *answer = fcinfo->flinfo->fn_extra;

    if (answer == NULL) {
        answer = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(Answer));
        answer->context = AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "cluster segment model",
                                                ALLOCSET_DEFAULT_SIZES);
        fcinfo->flinfo->fn_extra = answer;
    }
    if (!still_holds(answer, fcinfo))
        remember(answer, fcinfo, call_finder(fcinfo));
    PG_RETURN_POINTER(answer->model);
}
