/*
 * Reading pg_cron's tables and settings.
 *
 * Row security shows a role only its own jobs, and the settings are for superusers alone.  So fixed
 * queries run as the bootstrap superuser, and give out only what concerns one segmentation.
 */
#include "segment/cron.h"

#include "catalog/pg_authid.h"
#include "commands/dbcommands.h"
#include "commands/extension.h"
#include "common/username.h"
#include "miscadmin.h"
#include "postmaster/postmaster.h"
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timestamp.h"
#include "utils/varlena.h"

#include <unistd.h>

#define USE_WORKERS "Have a superuser set cron.use_background_workers = on, and restart the server."

static SqlResult look_up_as_superuser(const char *text, const Parameter *parameters)
{
    const Identity earlier = become(BOOTSTRAP_SUPERUSERID);
    const SqlResult result = sql_run(text, parameters);

    revert(earlier);
    return result;
}

/* Anyone could make a schema called cron, so its tables must be the extension's. */
bool has_cron(void)
{
    return OidIsValid(get_extension_oid("pg_cron", true)) &&
           sql_look_up("SELECT FROM pg_extension e JOIN pg_depend d ON d.refobjid = e.oid JOIN "
                       "pg_class c ON (d.classid, d.objid) = (c.tableoid, c.oid) JOIN pg_namespace "
                       "n ON n.oid = c.relnamespace WHERE extname = 'pg_cron' AND nspname = 'cron' "
                       "AND relname IN ('job', 'job_run_details')",
                       NULL)
                   .count == 2;
}

/* A copy of the database has the same id, and must not take over the original's job. */
char *job_name(const Segmentation *segmentation)
{
    return short_name(psprintf("segment_refresh %s in %s", segmentation->record.id,
                               get_database_name(MyDatabaseId)),
                      "");
}

char *cron_literal(const char *text)
{
    StringInfoData literal;
    bool is_plain = true;

    initStringInfo(&literal);
    for (const char *c = text; *c != '\0'; c++) {
        const bool is_special = strchr("%!\\", *c) != NULL || (unsigned char)*c < ' ';

        if (is_special)
            appendStringInfo(&literal, "\\%03o", *c);
        else
            appendStringInfo(&literal, *c == '\'' ? "''" : "%c", *c);
        is_plain &= !is_special;
    }
    return psprintf("%s'%s'", is_plain ? "" : "E", literal.data);
}

/* A stranger who copies an id must not reach its jobs; so then a job must also name the table. */
static bool has_id_to_itself(const Segmentation *segmentation)
{
    const List *parts = list_parts(segmentation->record.id);

    for (int i = 0; i < list_length(parts); i++) {
        if (((Part *)list_nth(parts, i))->owner != segmentation->owner)
            return false;
    }
    return true;
}

/* A name in the form U&'...' is not compared. */
List *find_jobs(const Segmentation *segmentation)
{
    if (!has_cron())
        return NIL;

    const char *call =
        OidIsValid(segmentation->target)
            ? psprintf("(%s, %s, ", cron_literal(qualified_name(segmentation->target)),
                       cron_literal(segmentation->column))
            : NULL;
    const SqlResult rows = look_up_as_superuser(
        "SELECT j.jobid, r.oid, j.schedule, j.nodename, j.active, (SELECT CASE WHEN status = "
        "'failed' AND coalesce(start_time, end_time, 'infinity') > $4 THEN rtrim(return_message, "
        "chr(10)) END FROM cron.job_run_details d WHERE d.jobid = j.jobid AND status IN ('failed', "
        "'succeeded') ORDER BY runid DESC LIMIT 1), coalesce(strpos(j.command, $5) > 0 OR "
        "j.command ~ 'U&', false) FROM cron.job j JOIN pg_roles r ON r.rolname = j.username WHERE "
        "j.jobname::text = $1 AND (r.oid = $2 OR $3 OR strpos(j.command, $5) > 0) ORDER BY r.oid "
        "<> $2, j.jobid",
        PARAMETERS(text_parameter(job_name(segmentation)), oid_parameter(GetUserId()),
                   boolean_parameter(has_id_to_itself(segmentation)),
                   time_parameter(segmentation->record.ran_at), text_parameter(call)));
    List *jobs = NIL;

    for (int64 i = 0; i < rows.count; i++) {
        Job *job = palloc(sizeof(Job));

        *job = (Job){DatumGetInt64(sql_cell(rows, i, 0).value),
                     DatumGetObjectId(sql_cell(rows, i, 1).value),
                     sql_text(rows, i, 2),
                     sql_text(rows, i, 3),
                     DatumGetBool(sql_cell(rows, i, 4).value),
                     DatumGetBool(sql_cell(rows, i, 6).value),
                     sql_text(rows, i, 5)};
        jobs = lappend(jobs, job);
    }
    return jobs;
}

void remove_job(const Job *job)
{
    look_up_as_superuser("DELETE FROM cron.job WHERE jobid = $1",
                         PARAMETERS(int8_parameter(job->id)));
}

static bool setting_is(const char *name, const char *value)
{
    const char *setting = GetConfigOption(name, true, false);

    return setting != NULL && strcmp(setting, value) == 0;
}

static bool is_socket(const char *host)
{
    return host[0] == '/' || host[0] == '@' || host[0] == '\0';
}

static bool is_loopback(const char *host)
{
    return strcmp(host, "localhost") == 0 || strcmp(host, "127.0.0.1") == 0 ||
           strcmp(host, "::1") == 0;
}

/* A host that is neither a socket nor the loopback is taken on trust, if there is any TCP. */
static bool listens_at(const char *host)
{
    List *places = NIL;

    if (is_socket(host))
        SplitDirectoriesString(pstrdup(Unix_socket_directories), ',', &places);
    else
        SplitGUCList(pstrdup(ListenAddresses), ',', &places);

    char *wanted = pstrdup(host[0] != '\0' ? host : DEFAULT_PGSOCKET_DIR);

    if (is_socket(host))
        canonicalize_path(wanted);
    for (int i = 0; i < list_length(places); i++) {
        const char *place = list_nth(places, i);

        if (is_socket(host) ? strcmp(place, wanted) == 0
                            : !is_loopback(host) || is_loopback(place) || strcmp(place, "*") == 0 ||
                                  strcmp(place, "0.0.0.0") == 0 || strcmp(place, "::") == 0)
            return true;
    }
    return false;
}

/*
 * The methods of the rules in pg_hba.conf that may admit the job: the first that is sure to match
 * it, and the earlier ones that might.
 */
static List *login_methods(Oid role, const char *host)
{
    const SqlResult rules = look_up_as_superuser(
        "SELECT auth_method || CASE WHEN options::text ~ 'map=' THEN ' with a map' ELSE '' END, "
        "type IN ('local', 'host') AND database && ARRAY['all', $1] AND user_name && ARRAY['all', "
        "$2]   AND (type = 'local' OR address IN ('all', 'samehost', '127.0.0.1', '0.0.0.0')) FROM "
        "pg_hba_file_rules WHERE (type = 'local') = $3 AND EXISTS (SELECT FROM unnest(database) d "
        "WHERE d IN ('all', $1) OR d ~ '^(same|/)') AND EXISTS (SELECT FROM unnest(user_name) u "
        "WHERE u IN ('all', $2) OR u ~ '^[+/]')",
        PARAMETERS(text_parameter(get_database_name(MyDatabaseId)),
                   text_parameter(GetUserNameFromId(role, false)),
                   boolean_parameter(is_socket(host))));
    List *methods = NIL;

    for (int64 i = 0; i < rules.count; i++) {
        methods = lappend(methods, sql_text(rules, i, 0));
        if (DatumGetBool(sql_cell(rules, i, 1).value))
            break;
    }
    return methods;
}

/* Where libpq looks, in pg_cron's process. */
static bool server_has_passwords(void)
{
    char home[MAXPGPATH];

    return getenv("PGPASSWORD") != NULL || getenv("PGPASSFILE") != NULL ||
           (get_home_path(home) && access(psprintf("%s/.pgpass", home), R_OK) == 0);
}

static bool may_admit(const char *method, Oid role)
{
    char *error;

    if (strcmp(method, "peer") == 0) {
        const char *system_user = get_user_name(&error);

        return system_user == NULL || strcmp(system_user, GetUserNameFromId(role, false)) == 0;
    }
    if (strcmp(method, "scram-sha-256") == 0 || strcmp(method, "md5") == 0 ||
        strcmp(method, "password") == 0)
        return server_has_passwords();
    return strcmp(method, "reject") != 0;
}

Obstacle job_obstacle(Oid role, const char *host)
{
    const char *name = quote_identifier(GetUserNameFromId(role, false));

    if (GetConfigOption("cron.host", true, false) == NULL)
        return (Obstacle){"pg_cron is not loaded",
                          "Add it to shared_preload_libraries, and restart the server."};
    if (setting_is("cron.launch_active_jobs", "off"))
        return (Obstacle){"pg_cron is set to start no job", "Set cron.launch_active_jobs = on."};
    if (sql_look_up("SELECT FROM pg_roles WHERE oid = $1 AND rolcanlogin",
                    PARAMETERS(oid_parameter(role)))
            .count == 0)
        return (Obstacle){psprintf("role %s cannot log in, as pg_cron needs", name),
                          "Schedule it as a role that can, and that may refresh."};
    if (setting_is("cron.use_background_workers", "on"))
        return (Obstacle){0};
    host = host != NULL ? host : GetConfigOption("cron.host", false, false);
    if (!listens_at(host))
        return (Obstacle){
            psprintf("pg_cron connects to \"%s\", where this server does not listen", host),
            USE_WORKERS " Or point cron.host at the directory of the server's socket."};

    const List *methods = login_methods(role, host);

    for (int i = 0; i < list_length(methods); i++) {
        if (may_admit(list_nth(methods, i), role))
            return (Obstacle){0};
    }
    return (Obstacle){psprintf("pg_hba.conf would not let pg_cron log in as role %s", name),
                      USE_WORKERS
                      " Or put the role's password in the .pgpass of the server's system user."};
}
