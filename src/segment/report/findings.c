/*
 * What the rows say today: the scatter plot, the outcomes, the rules and the stability.  Each reads
 * one query of the target and its source, under one snapshot.
 */
#include "segment/report/gather.h"

#include "miscadmin.h"

#include "explain/labelling_summary.h"
#include "pg/backend.h"
#include "segment/run/open.h"

#include <math.h>

/* Past these, nobody would read the rules or the verdicts, and they would take long. */
#define MOST_EXPLAINED_SEGMENTS 20
#define MOST_RULED_FEATURES 200

/* Twice the pool of a resampling.  Long rows get fewer. */
#define STABILITY_ROWS 8000
#define STABILITY_VALUES 2000000
#define FEWEST_STABILITY_ROWS 500

#define FEW_MISSING 0.05

#define MEMORY_HINT "Or give the report fewer outcomes."

/* The columns of the query. */
typedef struct ReportQuery {
    const Segmentation *segmentation;
    Input inputs[2]; /* the source's, or else the target's; then the target's */
    NameTable *finders[2];
    StringInfoData list;
    List *names;
} ReportQuery;

typedef struct ReportRows {
    const ReportOptions *options;
    const Model *model;
    Source source;
    const char *label; /* NULL if the segment column is gone */
    NameList features;
    NameList outcomes; /* and then the value, unless it is one of them */
    int outcome_columns;
    const char *value;
    const char *weight;
} ReportRows;

static void add_name(NameList *list, const char *name)
{
    for (int i = 0; i < list->count; i++) {
        if (strcmp(list->names[i], name) == 0)
            return;
    }
    list->names[list->count++] = name;
}

static bool is_selected(const ReportQuery *query, const char *name)
{
    CHECK_FOR_INTERRUPTS();
    for (int i = 0; i < list_length(query->names); i++) {
        if (pg_strcasecmp(list_nth(query->names, i), name) == 0)
            return true;
    }
    return false;
}

/* 0 if the source has the column, or 1 if only the target does. */
static int side_of(const ReportQuery *query, const char *name)
{
    return name_table_find(query->finders[0], name) < 0 &&
           name_table_find(query->finders[1], name) >= 0;
}

/* Returns its name as the table spells it. */
static const char *select_column(ReportQuery *query, int side, const char *name)
{
    const char *exact = query->inputs[side].names[name_table_column(query->finders[side], name)];

    if (!list_member_ptr(query->names, exact)) {
        appendStringInfo(&query->list, "%s%s.%s", query->names != NIL ? ", " : "",
                         side == 0 && OidIsValid(query->segmentation->source) ? "s" : "t",
                         quote_identifier(exact));
        query->names = lappend(query->names, unconstify(char *, exact));
    }
    return exact;
}

/* A value that is no segment's number counts as none. */
static const char *select_label(ReportQuery *query, int k)
{
    const char *column =
        psprintf("t.%s::pg_catalog.int8", quote_identifier(query->segmentation->column));
    const char *name = "segment";

    for (int i = 1; is_selected(query, name); i++)
        name = psprintf("segment%d", i);
    appendStringInfo(&query->list,
                     ", CASE WHEN %s OPERATOR(pg_catalog.>=) 1::pg_catalog.int8"
                     " AND %s OPERATOR(pg_catalog.<=) %d::pg_catalog.int8 THEN %s END AS %s",
                     column, column, k, column, name);
    return name;
}

static ReportQuery start_query(const Segmentation *segmentation)
{
    const Oid relations[] = {OidIsValid(segmentation->source) ? segmentation->source
                                                              : segmentation->target,
                             segmentation->target};
    ReportQuery query = {.segmentation = segmentation};

    for (int side = 0; side < 2; side++) {
        query.inputs[side] = source_open(qualified_name(relations[side])).input;
        query.finders[side] = name_table(query.inputs[side].names, query.inputs[side].count);
    }
    initStringInfo(&query.list);
    return query;
}

static const char *weight_column(const Record *record)
{
    if (record->options == NULL)
        return NULL;

    const Json weight = json_member(
        json_root(record->options, "options", ERRCODE_INVALID_PARAMETER_VALUE), "weight");

    return json_is_null(weight) ? NULL : json_string(weight);
}

static ReportRows open_rows(const Segmentation *segmentation, const ReportOptions *options,
                            const Model *model)
{
    const FeatureSpace *features = &model->features;
    ReportQuery query = start_query(segmentation);
    ReportRows rows = {
        options, model,
        .features = {features->column_count, palloc(features->column_count * sizeof(char *))},
        .outcomes = {0, palloc((options->outcomes.count + 1) * sizeof(char *))},
        .weight = weight_column(&segmentation->record)};

    for (int i = 0; i < options->labelled.count; i++)
        name_table_column(query.finders[side_of(&query, options->labelled.names[i])],
                          options->labelled.names[i]);
    for (int i = 0; i < features->column_count; i++)
        rows.features.names[i] = select_column(&query, 0, features->columns[i].name);
    if (rows.weight != NULL)
        rows.weight = select_column(&query, 0, rows.weight);
    for (int i = 0; i < options->outcomes.count; i++) {
        const char *name = options->outcomes.names[i];

        add_name(&rows.outcomes, select_column(&query, side_of(&query, name), name));
    }
    rows.outcome_columns = rows.outcomes.count;
    if (options->value != NULL) {
        rows.value = select_column(&query, side_of(&query, options->value), options->value);
        add_name(&rows.outcomes, rows.value);
    }
    if (check_column(segmentation))
        rows.label = select_label(&query, model->tally.k);
    else if (rows.outcomes.count > 0)
        require_column(segmentation->target, segmentation->column);
    rows.source = source_open(select_from_rows(segmentation, query.list.data));
    return rows;
}

static Labelling *read_labelling(const ReportRows *rows, const NameList *columns,
                                 const Options *options)
{
    return labelling_read(
        backend_host(MEMORY_HINT),
        (LabellingRequest){&rows->source, rows->label, columns, options, .is_quiet = true},
        layout_read, rows->model->tally.k);
}

/*
 * A labelling has no place for a segment with no rows, and does not know which numbers are flags.
 */
static Summary summary_by_segment(const Labelling *labelling, int k)
{
    Extent *extents;
    const Summary found = labelling_summary(labelling, &labelling->features, &extents);
    const Space *space = &found.features.space;
    const size_t numbers = space->numbers;
    const size_t levels = space_levels(space);
    Summary summary = {found.features, tally_create(labelling->host, space, k)};
    uint8 *scalings = memset(palloc(numbers), SCALING_TWO_VALUES, numbers);

    for (int label = 0; label < labelling->k; label++) {
        const int segment = pg_strtoint32(labelling->labels[label]) - 1;

        summary.tally.totals[segment] = found.tally.totals[label];
        memcpy(summary.tally.moments + segment * numbers, found.tally.moments + label * numbers,
               numbers * sizeof(Moments));
        memcpy(summary.tally.level_weights + segment * levels,
               found.tally.level_weights + label * levels, levels * sizeof(double));
        for (size_t j = 0; j < numbers; j++) {
            if (extents[label * numbers + j].low < 0 || extents[label * numbers + j].high > 1)
                scalings[j] = SCALING_NONE;
        }
    }
    summary.features.scalings = scalings;
    return summary;
}

static void check_value(const ReportRows *rows)
{
    const Input *input = &rows->source.input;
    const Oid type = input->types[column_index(rows->value, input->names, input->count)];
    const ValueType read = value_type_of(type);

    if (read.kind != KIND_NUMBER || read.container != CONTAINER_NONE ||
        read.encoding == ENCODING_UNSUPPORTED)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
                errmsg("the value \"%s\" has type %s, which cannot be totalled", rows->value,
                       format_type_be(type)),
                errhint("Name a column of numbers, or list this one in the option \"outcomes\"."));
}

/* The refusal of a mistaken column points to options of a fit, which a report does not have. */
static Labelling *read_outcomes(const ReportRows *rows)
{
    MemoryContext caller = CurrentMemoryContext;
    Labelling *volatile labelling = NULL;

    PG_TRY();
    {
        labelling = read_labelling(rows, &rows->outcomes, NULL);
    }
    PG_CATCH();
    {
        MemoryContextSwitchTo(caller);

        ErrorData *error = CopyErrorData();

        FlushErrorState();
        if (error->hint != NULL && (strstr(error->hint, "\"exclude\"") != NULL ||
                                    strstr(error->hint, "\"categorical\"") != NULL))
            error->hint = pstrdup(
                "Leave it out of the option \"outcomes\", or give the column another type.");
        ReThrowError(error);
    }
    PG_END_TRY();
    return labelling;
}

static void find_outcomes(const ReportRows *rows, Findings *findings)
{
    if (rows->value != NULL)
        check_value(rows);

    Labelling *labelling = read_outcomes(rows);

    if (labelling->k > 0) {
        const Summary summary = summary_by_segment(labelling, rows->model->tally.k);
        const Profile *profile = label_profile(rows->options, profile_of(&summary));

        findings->outcomes = profile;
        findings->outcome_count =
            profile->feature_count - (rows->outcomes.count - rows->outcome_columns);
        for (int i = 0; rows->value != NULL && i < profile->feature_count; i++) {
            if (strcmp(profile->features[i].column->name, rows->value) == 0)
                findings->value = &profile->features[i];
        }
    }
    row_spool_free(&labelling->spool);
}

/* A rule provides for NULL even where few rows have one, which the reader need not be told. */
static void word_for_reader(const ReportRows *rows, const Profile *profile, Condition *condition)
{
    int count;
    const int slot =
        find_feature(&profile->summary.features, condition->feature->name, false, &count);

    for (const Feature *feature = profile->features;
         feature < profile->features + profile->feature_count; feature++) {
        if (feature->slot == slot &&
            profile_missing_share(profile, ALL_CLUSTERS, feature) < FEW_MISSING)
            condition->admits_null = false;
    }
    condition->feature = label_feature(rows->options, condition->feature);
}

static Rules *find_segment_rules(const ReportRows *rows, const Profile *profile)
{
    const FeatureSpace *features = &rows->model->features;
    Options options = {.weight = rows->weight,
                       .categorical = {0, palloc(features->column_count * sizeof(char *))}};
    Rules *rules = palloc(sizeof(Rules));

    for (int i = 0; i < features->column_count; i++) {
        if (features->columns[i].kind == KIND_CATEGORY)
            add_name(&options.categorical, rows->features.names[i]);
    }
    *rules = find_rules(
        (LabellingRequest){&rows->source, rows->label, &rows->features, &options, .is_quiet = true},
        0);
    for (const Rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        for (int i = 0; i < rule->condition_count; i++)
            word_for_reader(rows, profile, &rule->conditions[i]);
    }
    return rules;
}

/*
 * A labelling numbers today's levels.  Give a row the model's numbers, by which a new one is
 * missing.
 */
static void recode_levels(const FeatureSpace *today, Vocabulary *model, double *row)
{
    for (int j = 0; j < today->space.categories; j++) {
        double *code = &row[today->space.numbers + j];

        if (isnan(*code))
            continue;

        const char *level = today->labels[today->space.level_start[j] + (int)*code];
        const int known = vocabulary_code(model, j, (Label){level, (int)strlen(level)}, false);

        *code = known >= 0 ? (double)known : NAN;
    }
}

/* The sampled rows that the model can place, each in the segment that it is nearest to. */
static Clustering place_sample(const Labelling *labelling, LabelledSample sample,
                               const Model *model)
{
    const Space *space = &model->features.space;
    Vocabulary vocabulary = vocabulary_create(space->categories, &model->features, false);
    const Centres *centres =
        centres_prepare(labelling->host, space, model->tally.k, model->centres);
    double *position = palloc(space_columns(space) * sizeof(double));
    int32 *labels = palloc(sample.count * sizeof(int32));
    Points *points = palloc(sizeof(Points));
    double sqdist;

    *points = (Points){space, .rows = sample.rows, .weights = sample.weights};
    for (int i = 0; i < sample.count; i++) {
        double *row = unconstify(double *, sample.rows[i]);

        CHECK_FOR_INTERRUPTS();
        recode_levels(&labelling->features, &vocabulary, row);
        if (!space_place_known(space, row, position))
            continue;
        for (int j = 0; j < space_columns(space); j++)
            points->has_missing |= isnan(row[j]);
        labels[points->count] = centres_nearest(centres, position, &sqdist);
        points->weights[points->count] = sample.weights[i];
        points->rows[points->count++] = row;
    }
    return (Clustering){points, (double)labelling->spool.count, model->tally.k, labels};
}

/* NULL if there are no rows, or cluster.max_memory is too low for it. */
static Stability *find_stability(const ReportRows *rows)
{
    /* The resamples' clusters would have no size limits. */
    if (rows->model->prices != NULL)
        return NULL;

    const Model *model = rows->model;
    const Options options = {.weight = rows->weight, .inherited = &model->features};
    Labelling *labelling = read_labelling(rows, &rows->features, &options);
    const int size =
        Max(Min(STABILITY_VALUES / labelling->spool.width, STABILITY_ROWS), FEWEST_STABILITY_ROWS);
    const double count = (double)labelling->spool.count;
    Stability *stability = NULL;

    if (labelling->k > 0 &&
        host_has_memory(
            labelling->host,
            2 * fmin(size, count) * labelled_sample_row_bytes(labelling) +
                stability_memory(labelling->host, &model->features.space, count, model->tally.k))) {
        const Clustering clustering =
            place_sample(labelling, labelling_sample(labelling, size, 0), model);

        if (clustering.points->count > 0) {
            stability = palloc(sizeof(Stability));
            *stability = measure_stability(labelling->host, &clustering, DEFAULT_RESAMPLES, 0);
        }
    }
    row_spool_free(&labelling->spool);
    return stability;
}

Findings read_findings(Segmentation *segmentation, const ReportOptions *options, const Model *model,
                       const Profile *profile)
{
    const int k = model->tally.k;

    locate_source(segmentation);
    check_rows(segmentation);

    const ReportRows rows = open_rows(segmentation, options, model);
    Scatter *scatter = palloc(sizeof(Scatter));
    Findings findings = {.scatter = scatter};

    *scatter =
        scatter_of(profile, model->centres, model->prices, &rows.source, options->x, options->y);
    if (rows.outcomes.count > 0)
        find_outcomes(&rows, &findings);
    if (rows.label == NULL || k == 1 || k > MOST_EXPLAINED_SEGMENTS)
        return findings;
    if (profile->feature_count <= MOST_RULED_FEATURES && !is_embedding(rank_features(profile)[0]))
        findings.rules = find_segment_rules(&rows, profile);
    findings.stability = find_stability(&rows);
    return findings;
}
