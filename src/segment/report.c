/* segment_report: gathering what the side tables say, for plots/report.c to draw. */
#include "segment/run/open.h"

#include "utils/lsyscache.h"

#include "explain/description.h"
#include "pg/backend.h"
#include "plots/report.h"
#include "segment/store/side_tables.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_segment_report);

#define MOST_RUNS 100

static double number_at(SqlResult rows, int64 row, int column)
{
    return sql_cell(rows, row, column).isnull ? NAN
                                              : DatumGetFloat8(sql_cell(rows, row, column).value);
}

/* Users may edit the table of centroids, so the summary fills in for what is gone from it. */
static void read_segments(History *history, const Segmentation *segmentation,
                          const Profile *profile)
{
    const Description *descriptions = describe_clusters(profile);
    const SqlResult rows = sql_inspect(
        psprintf("SELECT coalesce(c.name::text, 'segment ' || s), c.description::text,"
                 " CASE WHEN c.size BETWEEN 0 AND 1e18 THEN c.size::float8 END,"
                 " CASE WHEN c.share BETWEEN 0 AND 1 THEN c.share::float8 END"
                 " FROM generate_series(1, $1) s LEFT JOIN %s c ON c.segment = s ORDER BY s",
                 side_name(segmentation, PART_CENTROIDS)),
        PARAMETERS(int4_parameter(history->k)), NULL);
    const double weight = profile_totals(profile, ALL_CLUSTERS)->weight;

    history->segments = palloc(history->k * sizeof(ReportedSegment));
    for (int i = 0; i < history->k; i++) {
        const ClusterTotals *totals = profile_totals(profile, i);
        const char *description = sql_text(rows, i, 1);
        const double size = number_at(rows, i, 2);
        const double share = number_at(rows, i, 3);

        history->segments[i] = (ReportedSegment){
            sql_text(rows, i, 0), description != NULL ? description : descriptions[i].text,
            isnan(size) ? totals->rows : size,
            .share = isnan(share) ? (weight > 0 ? totals->weight / weight : 0) : share};
    }
}

static void read_flows(History *history, const Segmentation *segmentation)
{
    const SqlResult rows = sql_inspect(
        psprintf("SELECT coalesce(CASE WHEN from_segment BETWEEN 1 AND $2 THEN from_segment END, "
                 "0)::float8,"
                 " coalesce(CASE WHEN to_segment BETWEEN 1 AND $2 THEN to_segment END, 0)::float8,"
                 " count(*)::float8, count(*) FILTER (WHERE cause = 'model')::float8"
                 " FROM %s WHERE run = $1 AND run > $3 GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2",
                 side_name(segmentation, PART_MOVES)),
        PARAMETERS(int4_parameter(segmentation->record.run), int4_parameter(history->k),
                   int4_parameter(segmentation->record.fit_run)),
        NULL);

    history->flow_count = (int)rows.count;
    history->flows = palloc(rows.count * sizeof(Flow));
    for (int i = 0; i < history->flow_count; i++) {
        const Flow flow = {(int)number_at(rows, i, 0) - 1, (int)number_at(rows, i, 1) - 1,
                           number_at(rows, i, 2), number_at(rows, i, 3)};

        if (flow.from != OUTSIDE)
            history->segments[flow.from].lost += flow.rows;
        if (flow.to != OUTSIDE)
            history->segments[flow.to].gained += flow.rows;
        history->flows[i] = flow;
    }
}

/* Those since the segments were last made anew.  If the log was emptied, the record has the last.
 */
static void read_runs(History *history, const Segmentation *segmentation)
{
    const Record *record = &segmentation->record;
    const char *runs = side_name(segmentation, PART_RUNS);
    const SqlResult rows = sql_inspect(
        psprintf("SELECT * FROM (SELECT run::float8, extract(epoch FROM ran_at)::float8, "
                 "coalesce(kind::text, ''),"
                 " greatest(n, 0)::float8, greatest(added, 0)::float8, greatest(moved, 0)::float8,"
                 " CASE WHEN kind <> 'fit' AND drift BETWEEN 0 AND 1e300 THEN drift::float8 END, "
                 "%s::text"
                 " FROM %s WHERE run <= $1 AND isfinite(ran_at)"
                 " AND run >= ALL (SELECT run FROM %s WHERE kind = 'fit' AND run <= $1)"
                 " UNION ALL SELECT $1, extract(epoch FROM $2), $3, $4, 0, 0, $5, NULL"
                 " WHERE NOT EXISTS (SELECT FROM %s WHERE run = $1 AND isfinite(ran_at))"
                 " ORDER BY 1 DESC LIMIT %d) latest ORDER BY 1",
                 record->format == 1 ? "NULL" : "warning", runs, runs, runs, MOST_RUNS),
        PARAMETERS(int4_parameter(record->run), time_parameter(record->ran_at),
                   text_parameter(record->run == record->fit_run ? "fit" : "refit"),
                   int8_parameter(record->n), float8_parameter(record->drift)),
        NULL);

    history->run_count = (int)rows.count;
    history->runs = palloc(rows.count * sizeof(ReportedRun));
    for (int i = 0; i < history->run_count; i++)
        history->runs[i] =
            (ReportedRun){number_at(rows, i, 0), number_at(rows, i, 1), sql_text(rows, i, 2),
                          number_at(rows, i, 3), number_at(rows, i, 4), number_at(rows, i, 5),
                          number_at(rows, i, 6)};
    history->warning = sql_text(rows, rows.count - 1, 7);
}

Datum cluster_segment_report(PG_FUNCTION_ARGS)
{
    MemoryContext caller = begin_work();
    Segmentation *segmentation = look_at_segmentation(address_of_call(fcinfo, 1));
    const Model summary = record_summary(&segmentation->record);
    const Profile profile = model_profile(&summary);
    History history = {get_rel_name(segmentation->target), segmentation->column, summary.tally.k,
                       .has_moves = segmentation->record.key != NIL};
    StringInfo page = makeStringInfo();

    require_finished(segmentation);
    locate_source(segmentation);
    check_rows(segmentation);
    require_side_table(segmentation, PART_RUNS);
    require_side_table(segmentation, PART_CENTROIDS);
    read_segments(&history, segmentation, &profile);
    if (history.has_moves) {
        require_side_table(segmentation, PART_MOVES);
        read_flows(&history, segmentation);
    }
    read_runs(&history, segmentation);

    const Source source = source_open(rows_to_fit(segmentation));
    const Scatter scatter = scatter_of(&profile, summary.centres, &source, NULL, NULL);

    write_report(page, &history, &scatter);
    return end_work(caller, cstring_to_text_with_len(page->data, page->len));
}
