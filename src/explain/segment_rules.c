/* segment_rules: its options and its rows. */
#include "explain/rules.h"

#include "pg/backend.h"
#include "pg/results.h"

PG_FUNCTION_INFO_V1(cluster_segment_rules);

typedef struct RuleOptions {
    Options common;
    int most_rules;
} RuleOptions;

static void read_max_rules(Options *options, Json json)
{
    ((RuleOptions *)options)->most_rules = (int)json_integer(json, 1, MOST_RULES);
}

static const OptionKey keys[] = {{"max_rules", read_max_rules}, {0}};

static const OptionTable option_table = {.algorithm = "segment_rules",
                                         .keys = keys,
                                         .size = sizeof(RuleOptions),
                                         .check = refuse_distance_options};

Datum cluster_segment_rules(PG_FUNCTION_ARGS)
{
    Results *results = results_open(fcinfo);
    MemoryContext caller = begin_work();
    const LabellingRequest request = labelling_request(fcinfo, &option_table);
    const Rules rules = find_rules(request, ((const RuleOptions *)request.options)->most_rules);

    for (const Rule *rule = rules.rules; rule < rules.rules + rules.count; rule++) {
        results_begin_row(results);
        results_add_text(results, rule->label);
        results_add_text(results, rule->sql);
        results_add(results, Int64GetDatum(rule->rows));
        results_add_double(results, rule->purity);
        results_add_double(results, rule->coverage);
        results_end_row(results);
    }
    return end_work(caller, NULL);
}
