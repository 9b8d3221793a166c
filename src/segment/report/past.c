/* What the side tables say.  Users may edit or empty them, so no value is taken on trust. */
#include "segment/report/gather.h"

#include "utils/timestamp.h"

#include "segment/history.h"
#include "segment/store/side_tables.h"

#include <math.h>

/* A longer period is thinned to about so many runs, besides the latest few. */
#define MOST_RUNS 200
#define LATEST_RUNS 5

static double number_at(SqlResult rows, int64 row, int column)
{
    return sql_cell(rows, row, column).isnull ? NAN
                                              : DatumGetFloat8(sql_cell(rows, row, column).value);
}

/* The profile fills in for what is gone from the table of centroids. */
static void read_segments(Report *report, const Segmentation *segmentation)
{
    const SqlResult rows = sql_inspect(
        psprintf("SELECT coalesce(c.name::text, 'segment ' || s),"
                 " CASE WHEN c.size BETWEEN 0 AND 1e18 THEN c.size::float8 END,"
                 " CASE WHEN c.share BETWEEN 0 AND 1 THEN c.share::float8 END"
                 " FROM generate_series(1, $1) s LEFT JOIN %s c ON c.segment = s ORDER BY s",
                 side_name(segmentation, PART_CENTROIDS)),
        PARAMETERS(int4_parameter(report->k)), NULL);
    const double weight = profile_totals(report->profile, ALL_CLUSTERS)->weight;

    report->names = palloc(report->k * sizeof(char *));
    report->segments = palloc(report->k * sizeof(ReportedSegment));
    for (int i = 0; i < report->k; i++) {
        const ClusterTotals *totals = profile_totals(report->profile, i);
        const double size = number_at(rows, i, 1);
        const double share = number_at(rows, i, 2);

        report->names[i] = sql_text(rows, i, 0);
        report->segments[i] =
            (ReportedSegment){isnan(size) ? totals->rows : size,
                              isnan(share) ? (weight > 0 ? totals->weight / weight : 0) : share};
    }
}

/* A run leaves out the empty segments at the end. */
static double *sizes_of(NullableDatum array, int k)
{
    double *sizes = palloc(k * sizeof(double));
    Datum *values = NULL;
    bool *nulls = NULL;
    int count = 0;

    if (!array.isnull)
        deconstruct_array(DatumGetArrayTypeP(array.value), INT8OID, sizeof(int64), FLOAT8PASSBYVAL,
                          TYPALIGN_DOUBLE, &values, &nulls, &count);
    for (int i = 0; i < k; i++)
        sizes[i] = array.isnull             ? NAN
                   : i < count && !nulls[i] ? fmax((double)DatumGetInt64(values[i]), 0)
                                            : 0;
    return sizes;
}

/*
 * From the last fit, or from the last run by a later time.  The record stands in for a lost last
 * run.
 */
static void read_runs(Report *report, const Segmentation *segmentation, int32 fit, Parameter since)
{
    const Record *record = &segmentation->record;
    History *history = &report->history;
    const SqlResult rows = sql_inspect(
        psprintf(
            "WITH runs AS (SELECT run, ran_at, kind, n, added, moved, drift, %s AS sizes, %s::text "
            "AS warning"
            "   FROM %s r WHERE run BETWEEN $5 AND $1 AND isfinite(ran_at)),"
            " period AS (SELECT *, row_number() OVER (ORDER BY run) AS place, count(*) OVER () AS "
            "length"
            "   FROM runs WHERE run >= ALL (SELECT run FROM runs WHERE ran_at <= $6))"
            " SELECT run::float8, extract(epoch FROM ran_at)::float8,"
            "   greatest(n, 0)::float8, greatest(added, 0)::float8, greatest(moved, 0)::float8,"
            "   CASE WHEN kind <> 'fit' AND drift BETWEEN 0 AND 1e300 THEN drift::float8 END,"
            "   sizes::bigint[], warning"
            " FROM period WHERE (place - 1) %% (length / %d + 1) = 0 OR place > length - %d"
            " UNION ALL SELECT $1, extract(epoch FROM $2), $3, 0, 0, CASE WHEN $1 > $5 THEN $4 "
            "END, NULL, NULL"
            " WHERE NOT EXISTS (SELECT FROM runs WHERE run = $1) ORDER BY 1",
            run_sizes_sql(segmentation), record->format == 1 ? "NULL" : "warning",
            side_name(segmentation, PART_RUNS), MOST_RUNS, LATEST_RUNS),
        PARAMETERS(int4_parameter(record->run), time_parameter(record->ran_at),
                   int8_parameter(record->n), float8_parameter(record->drift), int4_parameter(fit),
                   since),
        NULL);
    char *warning = sql_text(rows, rows.count - 1, 7);

    history->run_count = (int)rows.count;
    history->runs = palloc(rows.count * sizeof(ReportedRun));
    for (int i = 0; i < history->run_count; i++)
        history->runs[i] = (ReportedRun){number_at(rows, i, 0),
                                         number_at(rows, i, 1),
                                         number_at(rows, i, 2),
                                         number_at(rows, i, 3),
                                         number_at(rows, i, 4),
                                         number_at(rows, i, 5),
                                         sizes_of(sql_cell(rows, i, 6), report->k)};
    if (warning != NULL)
        report->notices =
            lappend(report->notices, psprintf("Warning from the last refresh: %s", warning));
}

static int flow_end(const Report *report, NullableDatum segment)
{
    const int32 number = segment.isnull ? 0 : DatumGetInt32(segment.value);

    return number >= 1 && number <= report->k ? number - 1 : OUTSIDE;
}

static int largest_first(const void *first, const void *second)
{
    const Flow *a = first;
    const Flow *b = second;

    if (a->rows != b->rows)
        return a->rows > b->rows ? -1 : 1;
    return a->from != b->from ? a->from - b->from : a->to - b->to;
}

static void read_flows(Report *report, const Segmentation *segmentation)
{
    History *history = &report->history;
    TimestampTz since;
    const SqlResult rows = flow_to_last_run(segmentation, (int32)history->runs[0].number, &since);
    const SqlResult by_model =
        sql_inspect(psprintf("SELECT count(*)::float8 FROM %s WHERE run = $1 AND cause = 'model'",
                             side_name(segmentation, PART_MOVES)),
                    PARAMETERS(int4_parameter(segmentation->record.run)), NULL);

    history->moved_by_model = number_at(by_model, 0, 0);
    if (rows.count == 0)
        return;
    history->flows_since =
        value_to_number(value_type_of(TIMESTAMPTZOID), TimestampTzGetDatum(since));
    history->flow_count = (int)rows.count;
    history->flows = palloc(rows.count * sizeof(Flow));
    for (int i = 0; i < history->flow_count; i++)
        history->flows[i] =
            (Flow){flow_end(report, sql_cell(rows, i, 0)), flow_end(report, sql_cell(rows, i, 1)),
                   (double)DatumGetInt64(sql_cell(rows, i, 2).value)};
    qsort(history->flows, history->flow_count, sizeof(Flow), largest_first);
}

void read_past(Report *report, const Segmentation *segmentation, Parameter since)
{
    const Record *record = &segmentation->record;

    require_side_table(segmentation, PART_RUNS);
    require_side_table(segmentation, PART_CENTROIDS);

    const int32 fit = record->format == 1 ? last_fit_of_format_1(segmentation) : record->fit_run;

    report->history.is_refreshed = record->run > fit;
    report->history.has_moves = record->key != NIL;
    read_segments(report, segmentation);
    read_runs(report, segmentation, fit, since);
    if (report->history.has_moves) {
        require_side_table(segmentation, PART_MOVES);
        read_flows(report, segmentation);
    }
}
