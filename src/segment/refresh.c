/* segment_refresh: the nightly run. */
#include "segment/run/run.h"

#include "utils/lsyscache.h"

#include "explain/profile.h"
#include "kmeans/size_limits.h"
#include "pg/backend.h"
#include "pg/results.h"
#include "segment/run/clock.h"
#include "segment/run/follow.h"
#include "segment/run/meaning.h"
#include "segment/run/open.h"
#include "segment/store/side_tables.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_segment_refresh);

/*
 * A night that leaves less than this of the rows, or of a feature's values, is taken for a failed
 * load.
 */
#define LEAST_ROWS_LEFT 0.5
#define LEAST_VALUES_LEFT 0.1

#define MOST_SEGMENTS_NAMED 10

/* The table of moves follows a key whose type has changed, as to bigint. */
static void check_moves_table(Segmentation *segmentation)
{
    const List *key = segmentation->record.key;
    const List *names = move_key_names(&segmentation->record);

    require_side_table(segmentation, PART_MOVES);
    require_side_column(segmentation, PART_MOVES, "from_segment", INT4OID);
    require_side_column(segmentation, PART_MOVES, "to_segment", INT4OID);
    require_side_column(segmentation, PART_MOVES, "cause", TEXTOID);
    for (int i = 0; i < list_length(key); i++) {
        const Oid type = column_base_type(segmentation->target, list_nth(key, i));
        const char *name = list_nth(names, i);

        require_side_column(segmentation, PART_MOVES, name, type);
        if (column_base_type(segmentation->parts[PART_MOVES], name) != type)
            retype_moves(segmentation, name, type);
    }
}

static void check_ready(Segmentation *segmentation, const Model *model)
{
    const char *table = qualified_name(segmentation->target);

    require_finished(segmentation);
    locate_source(segmentation);

    check_rows(segmentation);
    if (!check_column(segmentation))
        ereport(
            ERROR, errcode(ERRCODE_UNDEFINED_COLUMN),
            errmsg("column \"%s\" of table %s does not exist", segmentation->column, table),
            errhint("To go on with the same segments, run ALTER TABLE %s ADD COLUMN %s integer. "
                    "To remove them, call segment_drop().",
                    table, quote_identifier(segmentation->column)));
    require_side_table(segmentation, PART_RUNS);
    require_side_table(segmentation, PART_CENTROIDS);
    check_centroid_columns(segmentation, model);
    if (segmentation->record.key != NIL)
        check_moves_table(segmentation);
    create_side_table(segmentation, PART_MEMBERS);
    check_keys(segmentation);
}

/* NULL if nothing is amiss. */
static char *what_is_gone(Reading *reading, const Model *last, const Model *today)
{
    const int64 before = reading->segmentation->record.n;
    const Profile then = model_profile(last);
    const Profile now = model_profile(today);
    int64 placed = 0;

    for_each_row (row, reading->rows)
        placed += row.state->labels[LABEL_EARLIER] != NO_SEGMENT;
    if ((double)placed < LEAST_ROWS_LEFT * (double)before)
        return psprintf("The last run labelled " INT64_FORMAT
                        " rows, and this one would label " INT64_FORMAT ".",
                        before, placed);
    for (int i = 0; i < then.feature_count; i++) {
        const double had = 1 - profile_missing_share(&then, ALL_CLUSTERS, &then.features[i]);
        const double has = 1 - profile_missing_share(&now, ALL_CLUSTERS, &now.features[i]);

        if (had >= LEAST_ROWS_LEFT && has < LEAST_VALUES_LEFT * had)
            return psprintf(
                "At the last run %.0f%% of the rows had a value of \"%s\", and now %.0f%% do.",
                100 * had, then.features[i].name, 100 * has);
    }
    return NULL;
}

static void refuse_failed_load(Reading *reading, const Model *last, const Model *today)
{
    const Segmentation *segmentation = reading->segmentation;
    const char *table = qualified_name(segmentation->target);
    const char *gone = what_is_gone(reading, last, today);

    if (gone != NULL)
        ereport(
            ERROR, errcode(ERRCODE_NO_DATA_FOUND),
            errmsg("most of the data in %s is gone, so nothing was changed",
                   OidIsValid(segmentation->source) ? qualified_name(segmentation->source) : table),
            errdetail("%s", gone),
            errhint("If that is as it should be, run SELECT * FROM %s(%s, %s, force => true);",
                    our_function(segmentation, "segment_refresh"), quote_literal_cstr(table),
                    quote_literal_cstr(segmentation->column)));
}

/* How well the named fit suits today's rows, against how well it suited its own. */
static double measure_drift(Reading *reading, const Model *named, const Following *earlier)
{
    Model summary = earlier->summary;

    if (!same_predictor(named, &earlier->model)) {
        label_rows_by(reading, named, LABEL_TRIAL);
        summary = summarise(reading, named, LABEL_TRIAL, true);
    }

    const double today = mean_square(&summary);
    const double own = mean_square(named);

    return fabs(today - own) <= 1e-11 * own ? 1 : own > 0 ? today / own : NAN;
}

/* A sentence for each segment that has a finding, or NULL if none has. */
static char *list_findings(const Segmentation *segmentation, char **findings)
{
    StringInfoData sentences;
    Datum *names = NULL;
    int listed = 0;
    int k = segmentation->record.model->k;

    initStringInfo(&sentences);
    for (int segment = 0; findings != NULL && segment < k; segment++) {
        if (findings[segment] == NULL || ++listed > MOST_SEGMENTS_NAMED)
            continue;
        if (names == NULL)
            deconstruct_array(segment_names(segmentation), TEXTOID, -1, false, TYPALIGN_INT, &names,
                              NULL, &k);
        appendStringInfo(&sentences, "%sSegment %d (\"%s\") %s.", sentences.len > 0 ? " " : "",
                         segment + 1, TextDatumGetCString(names[segment]), findings[segment]);
    }
    if (listed > MOST_SEGMENTS_NAMED)
        appendStringInfo(&sentences, " So it is with %d more.", listed - MOST_SEGMENTS_NAMED);
    return listed > 0 ? sentences.data : NULL;
}

/* Returns the warning's detail, for the log. */
static const char *warn_of_meanings(const Run *run, const Model *named, char **objections)
{
    const Segmentation *segmentation = run->writer.segmentation;
    const char *table = qualified_name(segmentation->target);
    const Model as_fitted = model_at_its_own_time(named, segmentation->record.clocks);
    const char *losses =
        list_findings(segmentation, find_lost_meanings(&as_fitted, &run->summary, NULL));
    const char *avoided = losses == NULL ? list_findings(segmentation, objections) : NULL;
    const char *detail =
        avoided != NULL ? psprintf("Had they followed the data: %s", avoided) : losses;

    if (detail != NULL)
        ereport(WARNING,
                losses != NULL
                    ? errmsg("a segment of table %s no longer fits what it was named for", table)
                    : errmsg("the segments of table %s keep their centroids, so that they keep "
                             "their meaning",
                             table),
                errdetail("%s", detail),
                errhint("If the data has changed for good, call segment_table() again, and name "
                        "the segments that are new."));
    return detail;
}

static void keep_limits(Reading *reading, const Model *last, Following *following)
{
    const ClusterTotals totals = tally_totals(&last->tally);

    /* The same weights could be rounded another way, and move a few rows for nothing. */
    if (totals.weight != totals.rows && same_summary(&following->summary, last))
        return;
    if (restore_limits(reading, &following->model, LABEL_WANTED))
        following->summary = summarise(reading, &following->model, LABEL_WANTED, true);
}

static Run refresh(Segmentation *segmentation, bool refits, bool is_forced)
{
    Record *record = &segmentation->record;
    const Model outgoing = model_open(record->model);
    const Model last = record_summary(record);
    Model named = model_open(record->named);
    Model earlier = outgoing;

    check_ready(segmentation, &outgoing);

    Reading *reading = read_table(segmentation, &outgoing);

    check_values_are_ours(reading);
    record->clocks = let_time_pass(reading, record->clocks, &earlier, &named);
    copy_labels(reading, LABEL_EARLIER, LABEL_WANTED);
    widen_caps(reading, &earlier);

    Following following = {earlier, .summary = summarise(reading, &earlier, LABEL_EARLIER, true)};
    const double drift = measure_drift(reading, &named, &following);

    if (!is_forced)
        refuse_failed_load(reading, &last, &following.summary);
    keep_limits(reading, &last, &following);
    if (refits && !same_summary(&following.summary, &last))
        follow_data(reading, &named, &following);
    mark_column(segmentation);
    seed_members(reading, record);
    add_centroid_rows(segmentation, outgoing.tally.k);

    Run run = {{.segmentation = segmentation},
               reading,
               refits ? "refit" : "relabel",
               following.model,
               &earlier,
               following.summary,
               following.shift,
               drift,
               .has_new_centroids = !same_predictor(&following.model, &outgoing)};

    if (run.has_new_centroids)
        keep_outgoing_model(segmentation);
    settle_labels(&run);
    report_excess(run.reading->limits, &run.summary.tally);
    run.warning = warn_of_meanings(&run, &named, following.objections);
    if (run.warning != NULL && following.shift == 0)
        run.kind = "relabel";

    /* A refit that had no need to move a centroid still describes today's rows. */
    const bool takes_summary = refits && run.warning == NULL &&
                               same_predictor(&run.summary, &run.model) &&
                               !same_summary(&run.summary, &run.model);

    if (takes_summary || run.has_new_centroids)
        record->model = model_store(takes_summary ? &run.summary : &run.model);
    if (earlier.centres != outgoing.centres)
        record->named = model_store(&named);
    record_run(&run, NULL);
    return run;
}

Datum cluster_segment_refresh(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    const Address address = address_of_call(fcinfo, 1);
    const bool refits = required_boolean(fcinfo, 2, "refit");
    const bool is_forced = required_boolean(fcinfo, 3, "force");
    MemoryContext caller = begin_work();
    Segmentation *segmentation = open_segmentation(address, TO_REFRESH);
    const Run run = refresh(segmentation, refits, is_forced);

    results_begin_row(results);
    results_add(results, Int32GetDatum(segmentation->record.run));
    results_add(results, Int64GetDatum(run.n));
    results_add(results, Int64GetDatum(run.added));
    results_add(results, Int64GetDatum(run.moved));
    results_add(results, Int64GetDatum(run.skipped));
    results_add_double(results, run.shift);
    results_add_double(results, run.drift);
    results_end_row(results);
    return end_work(caller, NULL);
}
