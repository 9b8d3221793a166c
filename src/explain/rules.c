/*
 * A decision tree is fitted to a sample.  One pass over all the rows then counts them by leaf, but
 * holds back those that lie near a threshold, which set its final place.  Each leaf is a rule.
 */
#include "explain/rules.h"

#include "engine/data/reproducible_sum.h"
#include "engine/rules/decision_tree.h"
#include "explain/rule_text.h"
#include "explain/rule_values.h"
#include "pg/backend.h"

/*
 * The search sees every row of a table that has at most so many different ones.  A larger table
 * gives it a sample of so many rows for each rule, and fewer if they are very wide.
 */
#define MOST_SEARCHED_ROWS 32000
#define SAMPLED_ROWS_PER_RULE 1000
#define FEWEST_SAMPLED_ROWS 12000
#define MOST_SAMPLED_VALUES 2000000
#define FEWEST_USEFUL_ROWS 500

/* For each row of the sample: the rows to expect near a threshold, and the room for them. */
#define HELD_ROWS 4
#define MOST_HELD_ROWS 8

/*
 * Where few rows are wrong, a second sample is drawn, so many times as large.  About a third each
 * of it are rows that are wrong, rows near a threshold, and the others.
 */
#define SECOND_SAMPLE_GROWTH 2
#define NEAR_ROWS_PER_ERROR 4

typedef struct RuleFinding {
    const Source *source;
    const Labelling *labelling;
    const Feature *features;
    ValueType *types; /* per feature */
    TreeProblem problem;
    DecisionTree tree;
    double *counts;           /* [node][k + 1]: the weight of each label, and then the rows */
    ReproducibleSum *weights; /* [node][k]: where weighted rows are summed first */
    Rules rules;
} RuleFinding;

static bool round_feature(const void *types, int feature, double value, int fineness,
                          double round[2])
{
    return round_values(((const ValueType *)types)[feature], value, fineness, round);
}

static void pose_problem(RuleFinding *finding, int most_rules, uint64 seed)
{
    const Labelling *labelling = finding->labelling;
    const int count = feature_count(&labelling->features);
    TreeFeature *features = palloc(count * sizeof(TreeFeature));

    if (most_rules != 0 && most_rules < labelling->k)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"max_rules\" is %d, but there are %d labels", most_rules, labelling->k),
                errhint("Every label gets a rule, so allow at least %d.", labelling->k));
    finding->features = feature_list(&labelling->features);
    finding->types = palloc(count * sizeof(ValueType));
    for (int j = 0; j < count; j++) {
        const Feature *feature = &finding->features[j];
        const ValueType type = feature_field(labelling, feature)->type;

        if (is_category(feature) && type.kind != KIND_CATEGORY &&
            (type.kind != KIND_NUMBER || type.encoding == ENCODING_MONEY))
            option_refuse("categorical", psprintf("A rule can only compare \"%s\" by size, unless "
                                                  "the source casts it to text.",
                                                  feature->name));
        finding->types[j] = type;
        features[j] = (TreeFeature){feature->slot, is_category(feature), feature->level_count};
    }
    finding->problem = (TreeProblem){.k = labelling->k,
                                     .most_leaves = most_rules != 0 ? most_rules : 2 * labelling->k,
                                     .feature_count = count,
                                     .features = features,
                                     .label_slot = labelling->columns,
                                     .seed = seed,
                                     .round = round_feature,
                                     .round_context = finding->types};
}

/* A row's values, its weight and its address, and the engine's copies of those. */
static double held_row_bytes(const Labelling *labelling)
{
    return (double)(labelling->spool.width + 9) * sizeof(double);
}

static int choose_sample_size(const RuleFinding *finding)
{
    const Labelling *labelling = finding->labelling;
    const Host *host = labelling->host;
    const int64 rows = labelling->spool.count;
    const int64 by_rules =
        Max((int64)SAMPLED_ROWS_PER_RULE * finding->problem.most_leaves, FEWEST_SAMPLED_ROWS);
    const int64 by_width = Max(MOST_SAMPLED_VALUES / labelling->spool.width, FEWEST_USEFUL_ROWS);
    const int64 wanted =
        Min(rows <= MOST_SEARCHED_ROWS ? rows : Min(by_rules, MOST_SEARCHED_ROWS), by_width);
    const double room = (double)(host->memory_limit - host->memory_used) -
                        decision_tree_fixed_bytes(&finding->problem);
    const double own = labelled_sample_row_bytes(labelling);
    const double fitted = own + decision_tree_row_bytes(&finding->problem);
    const double refined =
        fmax(SECOND_SAMPLE_GROWTH * fitted + own,
             SECOND_SAMPLE_GROWTH * own + MOST_HELD_ROWS * held_row_bytes(labelling));

    if ((double)wanted * (wanted == rows ? fitted : refined) <= room)
        return (int)wanted;

    const int size = (int)Min(wanted, Max((int64)(room / refined), FEWEST_USEFUL_ROWS));

    if (size < wanted)
        ereport(NOTICE,
                errmsg("the rules come from a sample of %d rows instead of " INT64_FORMAT
                       ", to keep within cluster.max_memory",
                       size, wanted),
                errdetail("Their purity and coverage are still counted on all the rows."));
    return size;
}

static inline void count_row(RuleFinding *finding, size_t leaf, const double *row)
{
    const Labelling *labelling = finding->labelling;
    const int k = labelling->k;

    finding->counts[leaf * (k + 1) + k]++;
    if (labelling->is_weighted)
        sum_add(&finding->weights[leaf * k + row_label(labelling, row)],
                row_weight(labelling, row));
    else
        finding->counts[leaf * (k + 1) + row_label(labelling, row)]++;
}

/*
 * Count the rows, but for those that pass through a window.  Those are copied into the room, if
 * there is some.  Returns false, with only some counted, if it is too small.
 */
static bool count_rows(RuleFinding *finding, double *room, int capacity, TreeRows *held)
{
    const Labelling *labelling = finding->labelling;
    const size_t nodes = finding->tree.node_count;
    const size_t width = labelling->spool.width;

    memset(finding->counts, 0, nodes * (labelling->k + 1) * sizeof(double));
    if (labelling->is_weighted)
        memset(finding->weights, 0, nodes * labelling->k * sizeof(ReproducibleSum));
    for (RowBlock block = {0}; row_spool_next(&labelling->spool, &block);) {
        for_each_labelled (row, labelling, block) {
            bool is_near;
            const int node = decision_tree_route(&finding->tree, row, &is_near);

            if (!is_near || room == NULL)
                count_row(finding, node, row);
            else if (held->count == capacity)
                return false;
            else {
                held->rows[held->count] =
                    memcpy(room + held->count * width, row, width * sizeof(double));
                held->weights[held->count++] = row_weight(labelling, row);
            }
        }
    }
    return true;
}

/* Returns false if more rows lie near a threshold than the sample led it to expect. */
static bool refine_and_count(RuleFinding *finding, TreeRows sample, int sample_size)
{
    const Labelling *labelling = finding->labelling;
    Host *host = labelling->host;
    const double room_rows =
        (double)(host->memory_limit - host->memory_used) / held_row_bytes(labelling);
    const int most = (int)fmin(MOST_HELD_ROWS * sample_size, room_rows);
    const int capacity = (int)Min(most, labelling->spool.count);

    decision_tree_open_windows(host, &finding->tree, sample,
                               capacity == labelling->spool.count
                                   ? INFINITY
                                   : (double)most * HELD_ROWS / MOST_HELD_ROWS /
                                         (double)labelling->spool.count);

    double *room = host_alloc(host, capacity, labelling->spool.width * sizeof(double));
    TreeRows held = {0, host_alloc(host, capacity, sizeof(double *)),
                     host_alloc(host, capacity, sizeof(double))};
    const bool fits = count_rows(finding, room, capacity, &held);

    if (fits)
        decision_tree_refine(host, &finding->problem, &finding->tree, held);
    for (int i = 0; fits && i < held.count; i++) {
        host_check_at(host, i, 16);
        count_row(finding, decision_tree_leaf(&finding->tree, 0, held.rows[i]), held.rows[i]);
    }
    host_free_all(host, room, held.rows, held.weights);
    return fits;
}

static TreeRows rows_of(const LabelledSample *sample)
{
    return (TreeRows){sample->count, sample->rows, sample->weights};
}

typedef struct Focus {
    const RuleFinding *finding;
    double of_errors;
    double of_near_rows;
    bool has_met_error;
} Focus;

static double emphasis_of(void *context, const double *row)
{
    Focus *focus = context;
    const DecisionTree *tree = &focus->finding->tree;
    bool is_near;
    const int leaf = decision_tree_route(tree, row, &is_near);

    if (tree->nodes[leaf].label == row_label(focus->finding->labelling, row))
        return is_near ? focus->of_near_rows : 1;
    focus->has_met_error = true;
    return focus->of_errors;
}

/* Replace the sample by one that dwells on the rows that the tree gets wrong, and fit again. */
static void fit_to_errors(RuleFinding *finding, LabelledSample *sample, int size)
{
    const Labelling *labelling = finding->labelling;
    const double least_share = size / 3.0 / (double)labelling->spool.count;
    const double errors = fmax(finding->tree.error_share, least_share / NEAR_ROWS_PER_ERROR);
    Focus focus = {finding, 1 / errors, 1 / (NEAR_ROWS_PER_ERROR * errors), false};

    decision_tree_open_windows(labelling->host, &finding->tree, rows_of(sample),
                               NEAR_ROWS_PER_ERROR * errors);

    LabelledSample second = labelling_sample_emphasised(labelling, size, finding->problem.seed + 1,
                                                        (RowEmphasis){emphasis_of, &focus});

    if (!focus.has_met_error) {
        labelled_sample_free(labelling->host, &second);
        return;
    }
    decision_tree_free(labelling->host, &finding->tree);
    labelled_sample_free(labelling->host, sample);
    *sample = second;
    finding->problem.effort = TREE_OF_SAMPLE;
    finding->tree = decision_tree_fit(labelling->host, &finding->problem, rows_of(sample));
}

static void fit_and_count(RuleFinding *finding)
{
    const Labelling *labelling = finding->labelling;
    Host *host = labelling->host;
    const size_t k = labelling->k;
    const size_t nodes = 2 * (size_t)finding->problem.most_leaves;

    finding->counts = host_alloc(host, nodes * (k + 1), sizeof(double));
    finding->weights =
        host_alloc(host, labelling->is_weighted * nodes * k, sizeof(ReproducibleSum));

    const int size = choose_sample_size(finding);
    LabelledSample sample = labelling_sample(labelling, size, finding->problem.seed);

    host->stage = "searching for rules";
    finding->problem.effort = sample.is_whole ? TREE_OF_ALL_ROWS : TREE_OF_FIRST_SAMPLE;
    finding->tree = decision_tree_fit(host, &finding->problem, rows_of(&sample));
    if (!sample.is_whole && finding->tree.has_few_errors)
        fit_to_errors(finding, &sample, SECOND_SAMPLE_GROWTH * size);
    host->stage = "counting the rows of each rule";
    if (sample.is_whole || !refine_and_count(finding, rows_of(&sample), size))
        count_rows(finding, NULL, 0, NULL);
    for (size_t i = 0; labelling->is_weighted && i < finding->tree.node_count * k; i++)
        finding->counts[i + i / k] = sum_total(&finding->weights[i]);
    decision_tree_tidy(&finding->tree, labelling->k, finding->counts);
    labelled_sample_free(host, &sample);
}

/* The way from the root to a node: the last split on it, the side taken, and the way to that. */
typedef struct Way {
    const DecisionNode *split;
    int side;
    const struct Way *before;
} Way;

static void list_levels(const RuleFinding *finding, const Way *way, int feature,
                        Condition *condition)
{
    const Feature *category = condition->feature;

    condition->levels = palloc(category->level_count * sizeof(char *));
    for (int level = 0; level < category->level_count; level++) {
        bool is_admitted = true;

        host_check_at(finding->labelling->host, level, 64);
        for (const Way *step = way; step != NULL && is_admitted; step = step->before)
            is_admitted =
                step->split->feature != feature || step->split->is_listed[level] != step->side;
        if (is_admitted != condition->is_negated)
            condition->levels[condition->level_count++] =
                finding->labelling->features.labels[category->first_level + level];
    }
    condition->admits_values = condition->is_negated || condition->level_count > 0;
    condition->levels = repalloc(condition->levels, condition->level_count * sizeof(char *));
}

/* All that a way asks of one feature. */
static Condition condition_of(const RuleFinding *finding, const Way *way, int feature)
{
    Condition condition = {&finding->features[feature], true, true, NAN, NAN, .is_negated = true};

    for (const Way *step = way; step != NULL; step = step->before) {
        const DecisionNode *split = step->split;

        if (split->feature != feature)
            continue;
        condition.admits_null &= split->missing_side == step->side;
        if (is_category(condition.feature))
            condition.is_negated &= step->side == 1;
        else if (split->threshold == -INFINITY)
            condition.admits_values &= step->side == 1;
        else if (step->side == 1)
            condition.low = fmax(condition.low, split->threshold);
        else
            condition.high = fmin(condition.high, split->threshold);
    }
    if (is_category(condition.feature))
        list_levels(finding, way, feature, &condition);
    else if (condition.low >= condition.high)
        condition.admits_values = false;
    return condition;
}

/* A condition for each feature, in the order in which the way meets them. */
static void add_conditions(const RuleFinding *finding, const Way *whole, const Way *way, Rule *rule)
{
    if (way == NULL)
        return;
    add_conditions(finding, whole, way->before, rule);
    for (int i = 0; i < rule->condition_count; i++) {
        if (rule->conditions[i].feature == &finding->features[way->split->feature])
            return;
    }
    rule->conditions[rule->condition_count++] = condition_of(finding, whole, way->split->feature);
}

static void add_rules(RuleFinding *finding, int label, int node, const Way *way, int depth)
{
    const Labelling *labelling = finding->labelling;
    const DecisionNode *at = &finding->tree.nodes[node];
    const double *counts = finding->counts + (size_t)node * (labelling->k + 1);

    for (int side = 0; side < 2 && at->feature != NO_SPLIT; side++)
        add_rules(finding, label, at->children[side], &(Way){at, side, way}, depth + 1);
    if (at->feature != NO_SPLIT || at->label != label)
        return;

    double weight = 0;

    for (int each = 0; each < labelling->k; each++)
        weight += counts[each];

    Rule rule = {.label = labelling->labels[label],
                 .conditions = palloc(depth * sizeof(Condition)),
                 .rows = (int64)counts[labelling->k],
                 .purity = counts[label] / weight,
                 .coverage = fmin(counts[label] / labelling->weights[label], 1)};
    Rule *place = &finding->rules.rules[finding->rules.count++];

    add_conditions(finding, way, way, &rule);
    rule.sql = rule_sql(labelling, finding->source, &rule);
    for (; place > finding->rules.rules && place[-1].label == rule.label &&
           place[-1].coverage < rule.coverage;
         place--)
        *place = place[-1];
    *place = rule;
}

static void list_rules(RuleFinding *finding)
{
    Rules *rules = &finding->rules;

    rules->rules = palloc((finding->tree.node_count + finding->problem.k) * sizeof(Rule));
    for (int label = 0; label < finding->problem.k; label++) {
        const int before = rules->count;

        add_rules(finding, label, 0, NULL, 0);
        if (rules->count == before)
            rules->rules[rules->count++] =
                (Rule){finding->labelling->labels[label], "false", .purity = NAN};
    }
}

Rules find_rules(LabellingRequest request, int most_rules)
{
    Labelling *labelling = labelling_read(backend_host("Or use fewer columns or rules."), request,
                                          read_comparable_row, MOST_TREE_LABELS);
    RuleFinding finding = {.source = request.source, .labelling = labelling};

    if (labelling->k > 0) {
        pose_problem(&finding, most_rules, request.options != NULL ? request.options->seed : 0);
        fit_and_count(&finding);
        list_rules(&finding);
        decision_tree_free(labelling->host, &finding.tree);
    }
    row_spool_free(&labelling->spool);
    return finding.rules;
}
