/*
 * Rounds of writing and reading back, and the rows that a run adds to the tables of runs and moves.
 */
#include "segment/run/run.h"

#include "utils/lsyscache.h"
#include "utils/timestamp.h"

#include "segment/store/give_way.h"
#include "segment/store/side_tables.h"

/* A second round gets the rows that changed under the first.  With commits between, more do. */
#define ROUNDS 2
#define ROUNDS_WITH_COMMITS 4

typedef struct StaleRows {
    int64 all;

    /* Those that have no key, or whose label was changed by hand: writing them logs no move. */
    int64 unlogged_empty;
    int64 unlogged_other;
} StaleRows;

static StaleRows count_stale(Reading *reading)
{
    StaleRows stale = {0};

    for_each_row (row, reading->rows) {
        const int32 *labels = row.state->labels;

        if (labels[LABEL_STORED] == labels[LABEL_WANTED])
            continue;
        stale.all++;
        if (row.state->key_hash == 0 ||
            (labels[LABEL_WANTED] == labels[LABEL_RECORDED] && reading->labelled > 0)) {
            stale.unlogged_empty += labels[LABEL_STORED] <= NO_SEGMENT;
            stale.unlogged_other += labels[LABEL_STORED] > NO_SEGMENT;
        }
    }
    return stale;
}

static void read_again(Run *run)
{
    reading_free(run->reading);
    run->reading = read_table(run->writer.segmentation, &run->model);
    label_rows_by(run->reading, &run->model, LABEL_WANTED);

    /* The model keeps its prices until the next refresh. */
    Model repriced = run->model;

    restore_limits(run->reading, &repriced, LABEL_WANTED);
    if (run->earlier != NULL)
        widen_caps(run->reading, &run->model);
    if (run->earlier != NULL && !same_predictor(run->earlier, &run->model))
        label_rows_by(run->reading, run->earlier, LABEL_EARLIER);
    else
        copy_labels(run->reading, LABEL_WANTED, LABEL_EARLIER);
}

void settle_labels(Run *run)
{
    const int rounds = run->writer.commit != NULL ? ROUNDS_WITH_COMMITS : ROUNDS;
    const StaleRows first = count_stale(run->reading);
    StaleRows stale = first;
    bool is_read_again = false;

    /* A model in today's space points into the reading, which may be freed. */
    if (run->earlier != NULL && run->model.centres != run->earlier->centres)
        run->model = model_open(model_store(&run->model));
    for (int round = 0; round < rounds && stale.all > 0; round++) {
        if (write_labels(&run->writer, run->reading)) {
            copy_labels(run->reading, LABEL_WANTED, LABEL_STORED);
            stale = (StaleRows){0};
        } else {
            read_again(run);
            stale = count_stale(run->reading);
            is_read_again = true;
        }
    }
    if (is_read_again || run->summary.centres == NULL)
        run->summary = summarise(run->reading, &run->model, LABEL_STORED, true);
    run->sizes = count_sizes(run->reading, &run->highest_label);
    run->highest_label = Max(run->highest_label, run->model.tally.k);
    for (int i = 0; i < run->highest_label; i++)
        run->n += run->sizes[i];
    run->skipped = stale.all;
    run->added = Max(first.unlogged_empty - stale.unlogged_empty, 0);
    run->moved = Max(first.unlogged_other - stale.unlogged_other, 0);
}

/*
 * The log has a model in the first and the last run that used it.  So a quiet night stores none,
 * and pruning old runs loses none that a later run needs.
 */
void keep_outgoing_model(const Segmentation *segmentation)
{
    const char *runs = side_name(segmentation, PART_RUNS);

    sql_run(psprintf("UPDATE %s SET model = $1 WHERE run" SQL_EQUALS
                     "(SELECT run FROM %s WHERE run" SQL_EQUALS
                     "$2 AND model IS NULL FOR NO KEY UPDATE SKIP LOCKED)",
                     runs, runs),
            PARAMETERS(varlena_parameter(model_type(segmentation), segmentation->saved.model),
                       int4_parameter(segmentation->saved.run)));
}

/* Keys that read differently, as in another letter case, may yet be equal and one row's. */
static void log_moves(const Segmentation *segmentation, const Moves *moves)
{
    const Record *record = &segmentation->record;
    const char *keys = typed_keys(segmentation);

    sql_run_with(psprintf("INSERT INTO %s (run, %s, from_segment, to_segment, cause)"
                          " SELECT $1, %s, pg_catalog.max(was), pg_catalog.max(now),"
                          " CASE WHEN pg_catalog.count(*)" SQL_EQUALS "1::pg_catalog.int8"
                          " THEN pg_catalog.max(cause) ELSE 'data' END FROM changes GROUP BY %s"
                          " HAVING (pg_catalog.max(was)" SQL_EQUALS
                          "pg_catalog.max(now)) IS NOT TRUE",
                          side_name(segmentation, PART_MOVES),
                          sql_list("%s", move_key_names(record)), keys, keys),
                 PARAMETERS(int4_parameter(record->run)), moves->rows);
}

typedef struct LogEntry {
    const Run *run;
    const Moves *moves;
} LogEntry;

static void log_run(void *argument)
{
    const LogEntry *entry = argument;
    const Run *run = entry->run;
    const Segmentation *segmentation = run->writer.segmentation;
    const Record *record = &segmentation->record;
    const bool is_fit = run->earlier == NULL;

    sql_run(
        psprintf("INSERT INTO %s (run, ran_at, kind, k, n, added, moved, skipped, deleted,"
                 " centroid_shift, drift, key, columns, options, model, sizes, warning) VALUES"
                 " ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17)",
                 side_name(segmentation, PART_RUNS)),
        PARAMETERS(int4_parameter(record->run), time_parameter(record->ran_at),
                   text_parameter(run->kind), int4_parameter(run->model.tally.k),
                   int8_parameter(run->n), int8_parameter(run->added), int8_parameter(run->moved),
                   int8_parameter(run->skipped), int8_parameter(entry->moves->deleted),
                   float8_parameter(run->shift), float8_parameter(run->drift),
                   names_parameter(is_fit ? record->key : NIL),
                   names_parameter(is_fit ? record->columns : NIL),
                   varlena_parameter(JSONBOID, is_fit ? record->options : NULL),
                   varlena_parameter(model_type(segmentation),
                                     run->has_new_centroids ? record->model : NULL),
                   sizes_parameter(run->sizes, run->highest_label), text_parameter(run->warning)));
    if (entry->moves->rows != NULL && entry->moves->rows->md.enrtuples > 0)
        log_moves(segmentation, entry->moves);
}

/* The log may have rows that no run of this record wrote. */
static int32 next_run(const Segmentation *segmentation)
{
    const char *runs = side_name(segmentation, PART_RUNS);
    const SqlResult next =
        sql_look_up(psprintf("SELECT min(run)::integer + 1 FROM (SELECT $1 UNION SELECT run FROM "
                             "%s WHERE run > $1) r (run)"
                             " WHERE NOT EXISTS (SELECT FROM %s WHERE run = r.run + 1::bigint)",
                             runs, runs),
                    PARAMETERS(int4_parameter(segmentation->record.run)));

    return DatumGetInt32(sql_cell(next, 0, 0).value);
}

/* Under REPEATABLE READ the lock itself fails, if there was a run that the snapshot cannot see. */
static void check_no_other_run(const Segmentation *segmentation)
{
    const SqlResult other = sql_run_as_owner(segmentation->parts[PART_DEFINITION],
                                             psprintf("SELECT run <> $1 IS TRUE FROM %s FOR UPDATE",
                                                      side_name(segmentation, PART_DEFINITION)),
                                             PARAMETERS(int4_parameter(segmentation->saved.run)));

    if (other.count > 0 && DatumGetBool(sql_cell(other, 0, 0).value))
        ereport(
            ERROR, errcode(ERRCODE_OBJECT_IN_USE),
            errmsg("a trigger refreshed table %s while its labels were being written",
                   qualified_name(segmentation->target)),
            errhint("Declare that trigger for UPDATE OF the features, and not of every column."));
}

void record_run(Run *run, ArrayType *names)
{
    Segmentation *segmentation = run->writer.segmentation;
    Record *record = &segmentation->record;
    const bool is_first = record->run == 0;
    const Model model = model_open(record->model);
    const Model last = record_summary(record);
    Moves moves = {0};

    check_no_other_run(segmentation);

    /* Rounding alone must not rewrite a row. */
    if (same_summary(&run->summary, &model))
        record->summary = NULL;
    else if (record->summary == NULL || !same_summary(&run->summary, &last))
        record->summary = model_store(&run->summary);
    if (record->key != NIL && !is_first)
        moves = find_moves(run->reading, run->earlier == NULL);
    run->added = is_first ? run->n : run->added + moves.added;
    run->moved = is_first ? 0 : run->moved + moves.moved;
    record->run = next_run(segmentation);
    if (run->earlier == NULL)
        record->fit_run = record->run;
    record->ran_at = GetCurrentTimestamp();
    record->n = run->n;
    record->drift = run->drift;

    if (is_first)
        record->moves_from = record->run;
    save_members(run->reading, record);
    insist(log_run, &(LogEntry){run, &moves}, USUAL_PATIENCE,
           psprintf("add a run to table %s", side_name(segmentation, PART_RUNS)), "");
    if (moves.rows != NULL)
        moves_free(&moves);
    write_centroids(run, names);
    record_save(segmentation);
}
