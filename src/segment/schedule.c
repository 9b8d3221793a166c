/* segment_schedule: a refresh by pg_cron, or the command for another way to get one. */
#include "segment/cron.h"

#include "catalog/namespace.h"
#include "catalog/pg_class.h"
#include "commands/dbcommands.h"
#include "miscadmin.h"
#include "postmaster/postmaster.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"

#include "segment/run/open.h"

PG_FUNCTION_INFO_V1(cluster_segment_schedule);

static char *crontab_word(const char *text)
{
    StringInfoData word;

    initStringInfo(&word);
    for (const char *c = text; *c != '\0'; c++)
        appendStringInfo(&word, "%s%c", strchr("\"$`%\\", *c) != NULL ? "\\" : "", *c);
    return psprintf("\"%s\"", word.data);
}

/* A job has no search_path of its own, and the table's triggers may need the caller's. */
static char *job_command(const Segmentation *segmentation, bool refits)
{
    return psprintf("SELECT pg_catalog.set_config('search_path', %s, false); SELECT * FROM %s(%s, "
                    "%s, %s, false)",
                    cron_literal(namespace_search_path),
                    our_function(segmentation, "segment_refresh"),
                    cron_literal(qualified_name(segmentation->target)),
                    cron_literal(segmentation->column), refits ? "true" : "false");
}

/* pg_cron also knows schedules, such as '30 seconds', that a crontab does not. */
static const char *crontab_times(const char *schedule)
{
    return sql_look_up("SELECT WHERE $1 ~ '^(@[a-z]+|[0-9*][-0-9*,/]*( +[-0-9A-Za-z*,/]+){4})$'",
                       PARAMETERS(text_parameter(schedule)))
                       .count > 0
               ? schedule
               : "0 3 * * *";
}

static _Noreturn void refuse_without_cron(const Segmentation *segmentation, const char *schedule,
                                          bool refits)
{
    const char *database = get_database_name(MyDatabaseId);
    const char *role = GetUserNameFromId(GetUserId(), false);
    const char *job = cron_literal(job_name(segmentation));
    const char *command = job_command(segmentation, refits);

    /* Only a superuser may schedule for another database, and must name the role. */
    ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
            errmsg("pg_cron is not installed in database \"%s\"", database),
            schedule == NULL
                ? errhint("If pg_cron is in another database, run this there:\n"
                          "SELECT cron.unschedule(jobid) FROM cron.job WHERE jobname = %s;\n"
                          "Or remove the line from the crontab.",
                          job)
                : errhint("If pg_cron is in another database, have a superuser run this there:\n"
                          "SELECT cron.schedule_in_database(%s, %s, %s, %s, %s);\n"
                          "Or add this line to a crontab:\n"
                          "%s PGDATABASE=%s PGUSER=%s psql -X -q -w -p %d -o /dev/null -c %s",
                          job, cron_literal(schedule), cron_literal(command),
                          cron_literal(database), cron_literal(role), crontab_times(schedule),
                          crontab_word(database), crontab_word(role), PostPortNumber,
                          crontab_word(command)));
}

static bool is_temporary(Oid relation)
{
    return OidIsValid(relation) && get_rel_persistence(relation) == RELPERSISTENCE_TEMP;
}

static void check_can_refresh(Segmentation *segmentation)
{
    check_refresh_privileges(segmentation);
    locate_source(segmentation);
    if (is_temporary(segmentation->target) || is_temporary(segmentation->source))
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("a job cannot refresh a temporary table, or read a temporary source"),
                errhint("Call segment_refresh() in this session."));
    lock_source(segmentation->source);
    check_rows(segmentation);
}

static void check_can_start(void)
{
    const char *role = quote_identifier(GetUserNameFromId(GetUserId(), false));
    const Obstacle obstacle = job_obstacle(GetUserId(), NULL);

    if (!has_schema_usage(get_namespace_oid("cron", false)))
        ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                errmsg("role %s may not use pg_cron", role),
                errhint("Ask a superuser to run GRANT USAGE ON SCHEMA cron TO %s.", role));
    if (obstacle.cause != NULL)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("the job could never run: %s", obstacle.cause), errhint("%s", obstacle.fix));
}

/* A segmentation has one job.  Its owner may replace anyone's. */
static void remove_jobs(const Segmentation *segmentation)
{
    const List *jobs = find_jobs(segmentation);

    for (int i = 0; i < list_length(jobs); i++) {
        const Job *job = list_nth(jobs, i);

        if (!has_privs_of_role(GetUserId(), job->role) &&
            !has_privs_of_role(GetUserId(), segmentation->owner))
            ereport(ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
                    errmsg("role %s has already scheduled a refresh of table %s",
                           GetUserNameFromId(job->role, false),
                           qualified_name(segmentation->target)),
                    errhint("That role, or the table's owner, can replace or remove the job."));
        remove_job(job);
    }
}

/* pg_cron's error for a schedule that it cannot read may give no example. */
static void suggest_schedule(void *unused)
{
    if (geterrcode() == ERRCODE_INVALID_PARAMETER_VALUE)
        errhint("Give the minute, hour, day, month and weekday, as in '0 3 * * *' for 03:00 every "
                "night, or a word such as '@daily'.");
}

static Datum add_job(const Segmentation *segmentation, const char *schedule, bool refits)
{
    const Parameter *parameters =
        PARAMETERS(text_parameter(job_name(segmentation)), text_parameter(schedule),
                   text_parameter(job_command(segmentation, refits)));
    ErrorContextCallback callback = {error_context_stack, suggest_schedule, NULL};

    error_context_stack = &callback;

    const SqlResult job = sql_look_up("SELECT cron.schedule($1, $2, $3)", parameters);

    error_context_stack = callback.previous;
    return sql_cell(job, 0, 0).value;
}

Datum cluster_segment_schedule(PG_FUNCTION_ARGS)
{
    const Address address = address_of_call(fcinfo, 2);

    lock_to_read(address);

    Segmentation *segmentation = look_at_segmentation(address);
    const char *schedule = PG_ARGISNULL(1) ? NULL : text_to_cstring(PG_GETARG_TEXT_PP(1));
    const bool refits = required_boolean(fcinfo, 3, "refit");

    if (schedule != NULL)
        check_can_refresh(segmentation);
    if (!has_cron())
        refuse_without_cron(segmentation, schedule, refits);
    if (schedule != NULL)
        check_can_start();
    remove_jobs(segmentation);
    if (schedule == NULL)
        PG_RETURN_NULL();
    return add_job(segmentation, schedule, refits);
}
