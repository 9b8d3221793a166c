/* The rules, in words for the reader and as SQL for whoever must apply them. */
#include "report/sections.h"

#include "datatype/timestamp.h"
#include "miscadmin.h"
#include "utils/builtins.h"

#include "plots/figures.h"

#include <math.h>

#define MOST_LISTED_LEVELS 6

static const char *bound_label(Kind kind, double bound)
{
    const char *text = number_to_text(kind, bound);
    const char *point = strchr(text, '.');
    const char *unit;

    if (kind == KIND_INTERVAL) {
        const double seconds = duration_unit(bound, &unit);

        return psprintf("%g %s", bound / seconds, unit);
    }
    if (kind_is_moment(kind) && fmod(bound, SECS_PER_DAY) == 0)
        return day_label(bound);
    if (kind != KIND_NUMBER || strchr(text, 'e') != NULL)
        return text;
    return figure_grouped(bound, point != NULL ? (int)strlen(point + 1) : 0);
}

static const char *range_words(const Condition *condition)
{
    const Kind kind = condition->feature->column->kind;
    const bool is_when = kind_is_moment(kind) || kind == KIND_TIME;
    const char *from = isnan(condition->low) ? NULL
                                             : psprintf(is_when ? "%s or later" : "%s or more",
                                                        bound_label(kind, condition->low));
    const char *to = isnan(condition->high) ? NULL
                                            : psprintf(is_when ? "before %s" : "under %s",
                                                       bound_label(kind, condition->high));

    if (from != NULL && to != NULL)
        return psprintf("%s but %s", from, to);
    return from != NULL ? from : to != NULL ? to : "known";
}

static const char *level_words(const Condition *condition)
{
    const int listed = Min(condition->level_count, MOST_LISTED_LEVELS);
    StringInfo words = makeStringInfo();

    if (condition->level_count == 0)
        return "known";
    appendStringInfoString(words, condition->is_negated ? "not " : "");
    for (int i = 0; i < listed; i++)
        appendStringInfo(words, "%s%s",
                         i == 0                            ? ""
                         : i == condition->level_count - 1 ? " or "
                                                           : ", ",
                         level_label(condition->levels[i]));
    if (listed < condition->level_count)
        appendStringInfo(words, " or %s", figure_count(condition->level_count - listed, "other"));
    return words->data;
}

static const char *condition_words(const Condition *condition)
{
    if (!condition->admits_values)
        return "missing";
    return psprintf(
        "%s%s", is_category(condition->feature) ? level_words(condition) : range_words(condition),
        condition->admits_null ? ", or missing" : "");
}

static void write_conditions(StringInfo out, const Rule *rule)
{
    appendStringInfoString(out, "<td class=\"below\">");
    if (rule->condition_count == 0)
        appendStringInfoString(out, rule->rows > 0 ? "always" : "no simple rule finds it");
    for (const Condition *condition = rule->conditions;
         condition < rule->conditions + rule->condition_count; condition++)
        html_element(out, "span", "condition",
                     psprintf("%s: %s", condition->feature->name, condition_words(condition)));
    appendStringInfoString(out, "</td>\n");
}

static void write_case(StringInfo out, const Rules *rules)
{
    appendStringInfoString(out, "<details><summary>The rules as SQL</summary>\n<pre>CASE");
    for (const Rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        appendStringInfoString(out, "\n  WHEN ");
        html_whole_text(out, psprintf("%s THEN %s", rule->sql, rule->label));
    }
    appendStringInfoString(out, "\nEND</pre></details>\n");
}

void write_rules(StringInfo out, const Report *report)
{
    const Rules *rules = report->findings.rules;
    double rows = 0;
    double right = 0;

    if (rules == NULL || rules->count == 0)
        return;
    for (const Rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        rows += (double)rule->rows;
        right += rule->rows > 0 ? (double)rule->rows * rule->purity : 0;
    }
    html_open_section(
        out, "rules", "How to recognise them",
        psprintf(
            "These rules put %s of %s in the right segment. \"Finds\" is the share of the "
            "segment that a rule picks out, and \"right\" is how often its pick belongs there.",
            share_label(right / rows), report->noun));
    html_open_table(out);
    appendStringInfoString(
        out, "<th colspan=\"2\">segment</th><th class=\"below\">if all of these hold</th>"
             "<th class=\"number\">finds</th><th class=\"number\">right</th>");
    for (const Rule *rule = rules->rules; rule < rules->rules + rules->count; rule++) {
        const bool is_further = rule > rules->rules && strcmp(rule->label, rule[-1].label) == 0;

        CHECK_FOR_INTERRUPTS();
        html_next_row(out);
        write_segment_cells(out, report, is_further ? OUTSIDE : pg_strtoint32(rule->label) - 1,
                            "or");
        write_conditions(out, rule);
        html_element(out, "td", "number", share_label(rule->coverage));
        html_element(out, "td", "number", share_label(rule->purity));
    }
    html_close_table(out);
    write_case(out, rules);
    html_close_section(out);
}
