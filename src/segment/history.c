/*
 * segment_history and segment_flow.
 *
 * A flow nets each key's moves between two runs.  The rows that stayed are what those leave of the
 * sizes, so a flow always adds up to them.
 */
#include "segment/history.h"

#include "utils/lsyscache.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "pg/backend.h"
#include "segment/run/members.h"
#include "segment/run/open.h"
#include "segment/store/side_tables.h"

PG_FUNCTION_INFO_V1(cluster_segment_history);
PG_FUNCTION_INFO_V1(cluster_segment_flow);

/* A new fit leaves the names that it replaces in the run before it. */
Datum cluster_segment_history(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    const Segmentation *segmentation = look_at_segmentation(address_of_call(fcinfo, 1));

    require_side_table(segmentation, PART_RUNS);
    require_side_table(segmentation, PART_CENTROIDS);

    const char *query = psprintf(
        "WITH runs AS (SELECT run, ran_at, %s AS sizes, %s::text[] AS names,"
        "   count(*) FILTER (WHERE kind = 'fit') OVER (ORDER BY run) AS fit FROM %s r),"
        " named AS (SELECT *, max(names) OVER (PARTITION BY fit) AS old_names,"
        "   fit = max(fit) OVER () AND run >= $1 AS is_current FROM runs)"
        " SELECT run::integer, ran_at::timestamptz, s.segment::integer,"
        "   coalesce(CASE WHEN is_current THEN c.name::text ELSE old_names[s.segment] END,"
        "            'segment ' || s.segment), s.size::bigint,"
        "   s.size::float8 / nullif(sum(s.size) OVER (PARTITION BY run), 0)::float8"
        " FROM named CROSS JOIN unnest(sizes) WITH ORDINALITY s (size, segment)"
        " LEFT JOIN (SELECT segment, name FROM %s) c ON c.segment = s.segment ORDER BY 1, 3",
        run_sizes_sql(segmentation), segmentation->record.format == 1 ? "NULL" : "r.names",
        side_name(segmentation, PART_RUNS), side_name(segmentation, PART_CENTROIDS));

    return_rows(results,
                sql_inspect(query, PARAMETERS(int4_parameter(segmentation->record.fit_run)), NULL));
    return end_work(caller, NULL);
}

/* The table after one run, or as it is now. */
typedef struct Moment {
    int32 run;
    Parameter sizes;
} Moment;

/* The last run up to a time, or else the first that the moves go on from. */
static Moment run_at(const Segmentation *segmentation, Parameter time, int32 first)
{
    const SqlResult found = sql_inspect(
        psprintf(
            "SELECT run::integer, sizes::bigint[] FROM (SELECT run, ran_at, %s AS sizes FROM %s r"
            " WHERE run >= $2) r WHERE sizes IS NOT NULL"
            " ORDER BY CASE WHEN ran_at <= $1 THEN -run END, run LIMIT 1",
            run_sizes_sql(segmentation), side_name(segmentation, PART_RUNS)),
        PARAMETERS(time, int4_parameter(first)), NULL);

    if (found.count == 0)
        ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND),
                errmsg("table %s has no run to start from", side_name(segmentation, PART_RUNS)),
                errhint("Call segment_refresh(), which adds one."));
    return (Moment){DatumGetInt32(sql_cell(found, 0, 0).value),
                    {INT8ARRAYOID, false, sql_cell(found, 0, 1).value}};
}

static void check_runs_are_kept(const Segmentation *segmentation, int32 first, int32 last)
{
    const char *runs = side_name(segmentation, PART_RUNS);
    const SqlResult kept =
        sql_inspect(psprintf("SELECT count(*) FROM %s WHERE run > $1 AND run <= $2", runs),
                    PARAMETERS(int4_parameter(first), int4_parameter(last)), NULL);

    if (first > last)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("until must not be before since"),
                errhint("Left out, since is the time of the last fit."));
    if (DatumGetInt64(sql_cell(kept, 0, 0).value) != last - first)
        ereport(ERROR, errcode(ERRCODE_NO_DATA_FOUND),
                errmsg("some runs between %d and %d were deleted from table %s, with their moves",
                       first, last, runs),
                errhint("Choose a since and an until with no deleted run between them."));
}

static Parameter sizes_now(Reading *reading)
{
    int highest;
    const int64 *sizes = count_sizes(reading, &highest);

    return sizes_parameter(sizes, highest);
}

/* The rows of one end that no move explains have stayed, or have no key to follow them by. */
static char *flow_query(const Segmentation *segmentation, bool is_until_now)
{
    const char *keys = sql_list("%s", move_key_names(&segmentation->record));

    return psprintf(
        "WITH steps (run, from_segment, to_segment, %s) AS ("
        "   SELECT run, from_segment::integer, to_segment::integer, %s FROM %s"
        "   WHERE run > $1 AND run <= $2 %s),"
        " moved (a, b, n) AS (SELECT a, b, count(*) FROM ("
        "   SELECT (array_agg(from_segment ORDER BY run))[1], (array_agg(to_segment ORDER BY run "
        "DESC))[1]"
        "   FROM steps GROUP BY %s) net (a, b) WHERE a IS DISTINCT FROM b GROUP BY a, b),"
        " rest (s, before, after) AS (SELECT s, greatest(sum(before), 0), greatest(sum(after), 0) "
        "FROM ("
        "   SELECT s::integer, coalesce(before, 0), coalesce(after, 0)"
        "   FROM unnest($3, $4) WITH ORDINALITY sizes (before, after, s)"
        "   UNION ALL SELECT a, -n, 0 FROM moved UNION ALL SELECT b, 0, -n FROM moved"
        "   ) terms (s, before, after) WHERE s IS NOT NULL GROUP BY s)"
        " SELECT a, b, sum(n)::bigint FROM (TABLE moved"
        "   UNION ALL SELECT s, s, least(before, after) FROM rest"
        "   UNION ALL SELECT s, NULL, before - after FROM rest"
        "   UNION ALL SELECT NULL, s, after - before FROM rest) flow"
        " WHERE n > 0 GROUP BY a, b ORDER BY a, b",
        keys, keys, side_name(segmentation, PART_MOVES),
        is_until_now ? psprintf("UNION ALL SELECT $2 + 1, was, now, %s FROM changes",
                                typed_keys(segmentation))
                     : "",
        keys);
}

/* In the query, reach equals the last run's number just if no run after this one was deleted. */
SqlResult flow_to_last_run(const Segmentation *segmentation, int32 first, TimestampTz *since)
{
    const Record *record = &segmentation->record;
    const SqlResult ends = sql_inspect(
        psprintf("WITH kept AS (SELECT run, ran_at, %s AS sizes,"
                 "   run + row_number() OVER (ORDER BY run DESC) - 1 AS reach"
                 "   FROM %s r WHERE run BETWEEN $1 AND $2)"
                 " SELECT a.run::integer, a.ran_at::timestamptz, a.sizes::bigint[],"
                 "   b.sizes::bigint[] FROM kept a, kept b"
                 " WHERE a.reach = $2 AND a.run < $2 AND b.run = $2 AND isfinite(a.ran_at)"
                 " AND a.sizes IS NOT NULL AND b.sizes IS NOT NULL ORDER BY 1 LIMIT 1",
                 run_sizes_sql(segmentation), side_name(segmentation, PART_RUNS)),
        PARAMETERS(int4_parameter(record->format == 1 ? first : Max(first, record->moves_from)),
                   int4_parameter(record->run)),
        NULL);

    if (ends.count == 0)
        return ends;

    const Parameter before = {INT8ARRAYOID, .value = sql_cell(ends, 0, 2).value};
    const Parameter after = {INT8ARRAYOID, .value = sql_cell(ends, 0, 3).value};

    *since = DatumGetTimestampTz(sql_cell(ends, 0, 1).value);
    return sql_inspect(flow_query(segmentation, false),
                       PARAMETERS(int4_parameter(DatumGetInt32(sql_cell(ends, 0, 0).value)),
                                  int4_parameter(record->run), before, after),
                       NULL);
}

Datum cluster_segment_flow(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    const Address address = address_of_call(fcinfo, 1);

    lock_to_read(address);
    push_new_snapshot();

    const Segmentation *segmentation = look_at_segmentation(address);
    const Record *record = &segmentation->record;
    const Parameter since = {TIMESTAMPTZOID, PG_ARGISNULL(2), PG_GETARG_DATUM(2)};
    const Parameter until = {TIMESTAMPTZOID, PG_ARGISNULL(3), PG_GETARG_DATUM(3)};
    Moves changes = {0};

    if (record->key == NIL)
        ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
                errmsg("table %s has no key, so its rows cannot be followed",
                       qualified_name(segmentation->target)),
                errhint("Call segment_table() with a key. segment_history() needs none."));
    require_side_table(segmentation, PART_RUNS);
    require_side_table(segmentation, PART_MOVES);

    const int32 fit = record->format == 1 ? last_fit_of_format_1(segmentation) : record->fit_run;
    const int32 first = record->format == 1 ? fit : record->moves_from;
    const Moment from = run_at(segmentation, since, since.is_null ? Max(fit, first) : first);
    Moment to = until.is_null ? (Moment){.run = record->run} : run_at(segmentation, until, first);

    check_runs_are_kept(segmentation, from.run, to.run);
    if (since.is_null && from.run > fit)
        ereport(NOTICE, errmsg("the flow starts at run %d, the oldest that is kept", from.run));
    if (until.is_null) {
        check_rows(segmentation);
        if (!check_column(segmentation))
            require_column(segmentation->target, segmentation->column);

        Reading *reading = read_table(segmentation, NULL);

        to.sizes = sizes_now(reading);
        changes = find_moves(reading, false);
    }
    return_rows(results, sql_inspect(flow_query(segmentation, until.is_null),
                                     PARAMETERS(int4_parameter(from.run), int4_parameter(to.run),
                                                from.sizes, to.sizes),
                                     changes.rows));
    if (changes.rows != NULL)
        moves_free(&changes);
    PopActiveSnapshot();
    return end_work(caller, NULL);
}
