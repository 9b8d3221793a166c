/*
 * segment_table_concurrently: segment_table in many short transactions.
 *
 * The first stores the model and the text of the call, which marks the segmentation as unfinished.
 * Each later one labels a few rows.  The last records the run.  The stale rows are all the state
 * there is, so the same call goes on from wherever another stopped.
 */
#include "segment/fit.h"

#include "executor/spi.h"
#include "nodes/parsenodes.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"

#include "pg/backend.h"

PG_FUNCTION_INFO_V1(cluster_segment_table_concurrently);

/* For the moment in which the column is added, in seconds.  No row is locked meanwhile. */
#define COLUMN_PATIENCE 20.0

static char *text_of_call(const Segmentation *segmentation, const FitRequest *request)
{
    const char *source = request->address.source;

    if (source != NULL && OidIsValid(source_of_name(segmentation, source)))
        source = qualified_name(source_of_name(segmentation, source));
    return sql_text(
        sql_look_up(
            "SELECT format('CALL %s(%L, %s, %L, %L, %L, %L, %L, %L)', $1, $2, $3, $4, $5, $6,"
            " $7, $8, $9)",
            PARAMETERS(text_parameter(our_function(segmentation, "segment_table_concurrently")),
                       text_parameter(qualified_name(segmentation->target)),
                       {INT4OID, request->k.isnull, request->k.value},
                       varlena_parameter(TEXTARRAYOID, request->columns),
                       text_parameter(segmentation->column),
                       varlena_parameter(TEXTARRAYOID, request->names), text_parameter(source),
                       text_parameter(request->key),
                       varlena_parameter(JSONBOID, request->options))),
        0, 0);
}

static bool is_same_work(const Segmentation *now, const Segmentation *before)
{
    return now->record.unfinished != NULL && now->record.run == before->record.run &&
           now->record.model->fingerprint == before->record.model->fingerprint &&
           now->target == before->target && now->is_marked &&
           memcmp(now->parts, before->parts, sizeof now->parts) == 0;
}

/*
 * Nothing stays locked across a commit, so DDL and VACUUM get their turn.  A crash that loses the
 * last few groups loses only work, so their rows are not held while the disk or a standby answers.
 */
static void commit_and_go_on(Writer *writer)
{
    Segmentation *segmentation = writer->segmentation;
    MemoryContext caller = begin_work();
    const Address address = {segmentation->extension_schema, qualified_name(segmentation->target),
                             segmentation->column, NULL};

    set_config_option("synchronous_commit", "off", PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL,
                      true, 0, false);
    SPI_commit();
    push_new_snapshot();
    if (!is_same_work(open_segmentation(address, TO_FIT), segmentation))
        ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
                errmsg("another call has finished or changed the segmentation of table %s",
                       address.target),
                errhint("segment_status() shows its state."));
    PopActiveSnapshot();
    locate_source(segmentation);
    check_rows(segmentation);
    check_column(segmentation);
    end_work(caller, NULL);
}

Datum cluster_segment_table_concurrently(PG_FUNCTION_ARGS)
{
    if (fcinfo->context == NULL || !IsA(fcinfo->context, CallContext) ||
        castNode(CallContext, fcinfo->context)->atomic)
        ereport(ERROR, errcode(ERRCODE_ACTIVE_SQL_TRANSACTION),
                errmsg("segment_table_concurrently() cannot run inside a transaction block"),
                errhint("CALL it by itself, or use segment_table()."));
    SPI_connect_ext(SPI_OPT_NONATOMIC);

    const FitRequest request = fit_request(fcinfo);
    Segmentation *segmentation = open_segmentation(request.address, TO_FIT);
    Record *record = &segmentation->record;
    const char *call = text_of_call(segmentation, &request);
    Writer writer = {segmentation, .commit = commit_and_go_on};

    if (record->unfinished != NULL && strcmp(record->unfinished, call) == 0 &&
        segmentation->is_marked) {
        ereport(NOTICE, errmsg("going on with the unfinished segmentation of table %s",
                               qualified_name(segmentation->target)));
        locate_source(segmentation);
        check_rows(segmentation);
        check_keys(segmentation);
    } else {
        fit_and_prepare(segmentation, &request, COLUMN_PATIENCE);
        record->unfinished = call;
        record_save(segmentation);
    }
    commit_and_go_on(&writer);
    label_and_record(writer);
    ereport(NOTICE,
            errmsg("table %s has " INT64_FORMAT " rows in %d segments",
                   qualified_name(segmentation->target), record->n, record->model->k),
            errhint("Table %s describes them.", side_name(segmentation, PART_CENTROIDS)));
    SPI_finish();
    PG_RETURN_VOID();
}
