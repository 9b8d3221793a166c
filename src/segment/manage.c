/* segment_status, segment_set_source and segment_drop: looking after segmentations. */
#include "segment/manage.h"

#include "miscadmin.h"
#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/backend.h"
#include "segment/fit.h"
#include "segment/store/give_way.h"
#include "segment/store/side_tables.h"
#include "segment/trigger.h"

PG_FUNCTION_INFO_V1(cluster_segment_status);
PG_FUNCTION_INFO_V1(cluster_segment_set_source);
PG_FUNCTION_INFO_V1(cluster_segment_drop);

const Job *first_job(const Segmentation *segmentation)
{
    const List *jobs = find_jobs(segmentation);

    return jobs != NIL ? linitial(jobs) : NULL;
}

const char *last_error(Segmentation *segmentation, const Job *job)
{
    if (segmentation->record.unfinished != NULL)
        return psprintf("unfinished: if it is no longer running, finish it with %s;",
                        segmentation->record.unfinished);
    if (!OidIsValid(segmentation->target))
        return OidIsValid(recorded_relation(segmentation, segmentation->record.target_schema,
                                            segmentation->record.target))
                   ? "the table has another owner than its side tables"
                   : "the table no longer exists";

    const Obstacle source = find_source(segmentation);

    if (source.cause != NULL)
        return psprintf("%s. %s", source.cause, source.fix);
    if (job == NULL)
        return NULL;
    if (!job->is_active)
        return "the job is not active";
    if (!job->names_target)
        return "the job has the old name of the table or column. Call segment_schedule() again.";
    if (OidIsValid(table_denied_to(segmentation, job->role)))
        return psprintf("role %s lacks a privilege that a refresh needs on table %s",
                        GetUserNameFromId(job->role, false),
                        qualified_name(table_denied_to(segmentation, job->role)));

    const Obstacle obstacle = job_obstacle(job->role, job->host);

    return obstacle.cause != NULL ? psprintf("%s. %s", obstacle.cause, obstacle.fix) : job->failure;
}

/* As regclass writes it: with its schema only if that is needed. */
static const char *target_name(const Segmentation *segmentation)
{
    const Record *record = &segmentation->record;

    if (OidIsValid(segmentation->target))
        return DatumGetCString(
            DirectFunctionCall1(regclassout, ObjectIdGetDatum(segmentation->target)));
    return quote_qualified_identifier(record->target_schema != NULL
                                          ? record->target_schema
                                          : get_namespace_name(segmentation->schema),
                                      record->target);
}

static void add_status(Results *results, Segmentation *segmentation)
{
    const Record *record = &segmentation->record;
    const Job *job = first_job(segmentation);

    results_add_text(results, target_name(segmentation));
    results_add_text(results, segmentation->column);
    results_add(results, Int32GetDatum(record->model->k));
    if (record->run > 0) {
        results_add(results, Int64GetDatum(record->n));
        results_add(results, TimestampTzGetDatum(record->ran_at));
        results_add_double(results, record->drift);
    } else {
        results_add_null(results);
        results_add_null(results);
        results_add_null(results);
    }
    results_add_text(results, job != NULL ? job->schedule : NULL);
    results_add_text(results, last_error(segmentation, job));
}

Datum cluster_segment_status(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    List *all = list_segmentations(get_func_namespace(fcinfo->flinfo->fn_oid), NULL, NIL);

    for (int i = 0; i < list_length(all); i++) {
        Segmentation *segmentation = list_nth(all, i);
        MemoryContext caller = begin_work();

        if (read_models(segmentation)) {
            results_begin_row(results);
            add_status(results, segmentation);
            results_end_row(results);
        }
        end_work(caller, NULL);
    }
    return (Datum)0;
}

Datum cluster_segment_set_source(PG_FUNCTION_ARGS)
{
    Address address = address_of_call(fcinfo, 2);

    address.source = PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1));

    Segmentation *segmentation = open_segmentation(address, TO_ALTER);
    const Model model = model_open(segmentation->record.model);

    set_source(segmentation, address.source);
    check_rows(segmentation);
    check_features(segmentation, &model);
    record_save(segmentation);
    PG_RETURN_VOID();
}

/* A segmentation may have outlived its table. */
static Segmentation *open_to_drop(Address address)
{
    Segmentation *orphan =
        OidIsValid(source_relation(address.target, NoLock))
            ? NULL
            : find_by_old_name(address.extension_schema, address.target, address.column);

    if (orphan == NULL || OidIsValid(orphan->target))
        return open_segmentation(address, TO_ALTER);
    require_owner(orphan);
    return orphan;
}

typedef struct Removal {
    Segmentation *segmentation;
    bool drops_column;
} Removal;

/* One step, so that no strong lock is held while it waits for another. */
static void remove_all(void *argument)
{
    const Removal *removal = argument;
    Segmentation *segmentation = removal->segmentation;

    if (OidIsValid(segmentation->target))
        remove_trigger(segmentation);
    if (removal->drops_column) {
        lock_with_partitions(segmentation->target, AccessExclusiveLock);
        sql_run(psprintf("ALTER TABLE %s DROP COLUMN %s", qualified_name(segmentation->target),
                         quote_identifier(segmentation->column)),
                NULL);
    }
    drop_parts(segmentation);
}

Datum cluster_segment_drop(PG_FUNCTION_ARGS)
{
    const Address address = address_of_call(fcinfo, 1);
    const bool keeps_column = required_boolean(fcinfo, 2, "keep_column");
    Segmentation *segmentation = open_to_drop(address);
    const List *jobs = find_jobs(segmentation);
    Removal removal = {segmentation, !keeps_column && segmentation->is_marked};

    for (int i = 0; i < list_length(jobs); i++)
        remove_job(list_nth(jobs, i));
    if (!keeps_column && !removal.drops_column &&
        OidIsValid(column_type(segmentation->target, segmentation->column)))
        ereport(NOTICE, errmsg("column \"%s\" is kept, because this segmentation did not write it",
                               segmentation->column));
    insist(remove_all, &removal, USUAL_PATIENCE,
           psprintf("lock table %s or one of its side tables", address.target),
           removal.drops_column ? "Or keep the column for now." : "");
    PG_RETURN_VOID();
}
