/*
 * segment_model: the current model of a segmentation, or that of an earlier run.
 *
 * PostgreSQL calls a stable function anew for each row of kmeans_predict(segment_model(...), t), so
 * it remembers its last answer.
 */
#include "segment/run/open.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "miscadmin.h"
#include "utils/datum.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"

#include "pg/backend.h"
#include "segment/store/side_tables.h"

PG_FUNCTION_INFO_V1(cluster_segment_model_of_run);

#define ARGUMENTS 3
#define RUN_ARGUMENT 2

/*
 * PL/pgSQL keeps a call's state from one statement to the next, in which any of this may change.
 * With the same bounds, two snapshots differ only if one lists fewer running transactions; on a
 * standby they are all listed as subtransactions.
 */
typedef struct Viewpoint {
    uint32 parts[7];
} Viewpoint;

typedef struct Answer {
    MemoryContext context;
    Viewpoint viewpoint;
    const char *search_path;
    NullableDatum arguments[ARGUMENTS];
    const StoredModel *model; /* NULL until there is one */
} Answer;

static Viewpoint current_viewpoint(void)
{
    Snapshot snapshot = GetActiveSnapshot();

    return (Viewpoint){{snapshot->xmin, snapshot->xmax, snapshot->xcnt, snapshot->subxcnt,
                        snapshot->curcid, GetCurrentSubTransactionId(), GetUserId()}};
}

static bool still_holds(const Answer *answer, FunctionCallInfo fcinfo)
{
    Viewpoint viewpoint = current_viewpoint();

    if (answer->model == NULL || memcmp(&viewpoint, &answer->viewpoint, sizeof viewpoint) != 0 ||
        strcmp(answer->search_path, namespace_search_path) != 0)
        return false;
    for (int i = 0; i < ARGUMENTS; i++) {
        const NullableDatum *was = &answer->arguments[i];
        const bool is_text = i != RUN_ARGUMENT;

        if (was->isnull != PG_ARGISNULL(i) ||
            (!was->isnull &&
             !datum_image_eq(was->value, PG_GETARG_DATUM(i), !is_text, is_text ? -1 : 4)))
            return false;
    }
    return true;
}

/* A run with no model of its own used that of the next run that has one, or else the current. */
static const StoredModel *model_of_run(const Segmentation *segmentation, int32 run)
{
    require_side_table(segmentation, PART_RUNS);

    const char *runs = side_name(segmentation, PART_RUNS);
    const SqlResult found = sql_inspect(
        psprintf("SELECT model::%s, (SELECT count(*) FROM %s WHERE run BETWEEN $1 AND next.run) > "
                 "next.run - $1::bigint"
                 " FROM (SELECT run, model FROM %s WHERE run >= $1 AND model IS NOT NULL"
                 " UNION ALL SELECT $2, NULL) next WHERE EXISTS (SELECT FROM %s WHERE run = $1)"
                 " ORDER BY run, model IS NULL LIMIT 1",
                 qualified_type(model_type(segmentation)), runs, runs, runs),
        PARAMETERS(int4_parameter(run), int4_parameter(segmentation->record.run)), NULL);

    if (found.count == 0 && run != segmentation->record.run)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_OBJECT),
                errmsg("there is no run %d in table %s", run, runs),
                errhint("The latest is run %d.", segmentation->record.run));
    if (found.count > 0 && !DatumGetBool(sql_cell(found, 0, 1).value))
        ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND),
                errmsg("the model of run %d may have been deleted from table %s with a later run",
                       run, runs),
                errhint("Ask for a run that has a model there, or that no deleted run follows."));
    return found.count == 0 || sql_cell(found, 0, 0).isnull
               ? segmentation->record.model
               : (StoredModel *)PG_DETOAST_DATUM(sql_cell(found, 0, 0).value);
}

static void answer_anew(Answer *answer, FunctionCallInfo fcinfo)
{
    answer->model = NULL;
    MemoryContextReset(answer->context);

    MemoryContext caller = MemoryContextSwitchTo(answer->context);

    begin_work();

    const Segmentation *segmentation = look_at_segmentation(address_of_call(fcinfo, 1));
    const Datum model =
        end_work(answer->context, PG_ARGISNULL(RUN_ARGUMENT)
                                      ? segmentation->record.model
                                      : model_of_run(segmentation, PG_GETARG_INT32(RUN_ARGUMENT)));

    answer->viewpoint = current_viewpoint();
    answer->search_path = pstrdup(namespace_search_path);
    for (int i = 0; i < ARGUMENTS; i++) {
        answer->arguments[i] = fcinfo->args[i];
        if (i != RUN_ARGUMENT)
            answer->arguments[i].value = PointerGetDatum(PG_GETARG_TEXT_P_COPY(i));
    }
    answer->model = (StoredModel *)DatumGetPointer(model);
    MemoryContextSwitchTo(caller);
}

Datum cluster_segment_model_of_run(PG_FUNCTION_ARGS)
{
    Answer *answer = fcinfo->flinfo->fn_extra;

    if (answer == NULL) {
        answer = MemoryContextAllocZero(fcinfo->flinfo->fn_mcxt, sizeof(Answer));
        answer->context = AllocSetContextCreate(fcinfo->flinfo->fn_mcxt, "cluster segment model",
                                                ALLOCSET_DEFAULT_SIZES);
        fcinfo->flinfo->fn_extra = answer;
    }
    if (!still_holds(answer, fcinfo))
        answer_anew(answer, fcinfo);
    PG_RETURN_POINTER(answer->model);
}
