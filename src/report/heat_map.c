/* The heat map: a row for each measure, a column for each segment, and colours for the z-scores. */
#include "report/sections.h"

#include "miscadmin.h"

#include "plots/figures.h"
#include "report/measures.h"

#include <math.h>

#define ENOUGH_ROWS 30 /* no more features are added once there are so many */
#define MOST_COLUMNS 10
#define LONGEST_LABEL 300

/* The z-score that gets the strongest colour, and that strength: dark text must stay readable. */
#define FULL_Z 1.5
#define FULL_HEAT 0.72

typedef struct HeatMap {
    const Report *report;
    Measure rows[ENOUGH_ROWS + MOST_FEATURE_MEASURES];
    int row_count;
    int features; /* that it shows */
    int repeats;  /* levels that it leaves out */
} HeatMap;

/* The table for some of the segments.  More than fit across the page go on in another. */
typedef struct HeatTable {
    StringInfo out;
    int first;
    int count;
} HeatTable;

/* As when "no internet service" is a level of each of six add-ons.  Two clusters could not tell. */
static bool repeats_a_row(const HeatMap *map, Measure level)
{
    for (const Measure *row = map->rows; row < map->rows + map->row_count; row++) {
        bool is_same = map->report->k > 2 && level.feature->level_count > 2 &&
                       row->feature != level.feature && is_category(row->feature);

        for (int segment = 0; is_same && segment < map->report->k; segment++)
            is_same = measure_value(*row, segment) == measure_value(level, segment);
        if (is_same)
            return true;
    }
    return false;
}

static void choose_rows(HeatMap *map)
{
    const Profile *profile = map->report->profile;
    const Feature **ranked = rank_features(profile);

    for (; map->row_count < ENOUGH_ROWS && map->features < profile->feature_count;
         map->features++) {
        Measure measures[MOST_FEATURE_MEASURES];
        const int count = feature_measures(profile, ranked[map->features], measures);

        for (int i = 0; i < count; i++) {
            if (repeats_a_row(map, measures[i]))
                map->repeats++;
            else
                map->rows[map->row_count++] = measures[i];
        }
    }
}

static void write_heading(const HeatTable *table, const char **names)
{
    html_element(table->out, "th", "feature", "");
    for (int segment = table->first; segment < table->first + table->count; segment++) {
        appendStringInfo(table->out, "<th class=\"name\" style=\"width:%.2f%%\">",
                         fmin(62.0 / table->count, 20));
        html_badge(table->out, segment);
        write_letters(table->out, letters_shorten(letters_of(names[segment]), LABEL_SIZE,
                                                  fmin(LONGEST_LABEL, 1400.0 / table->count)));
        appendStringInfoString(table->out, "</th>\n");
    }
    html_element(table->out, "th", "all", "overall");
}

static void write_row(const HeatTable *table, Measure measure)
{
    html_next_row(table->out);
    html_element(table->out, "td", "feature", measure_name(measure));
    for (int segment = table->first; segment < table->first + table->count; segment++) {
        const double heat = fmin(fmax(measure_z_score(measure, segment) / FULL_Z, -1), 1);

        appendStringInfo(table->out, "<td class=\"heat\" style=\"background:" COLOUR_FORMAT "\">",
                         heat_colour(FULL_HEAT * heat));
        write_text(table->out, measure_text(measure, segment));
        appendStringInfoString(table->out, "</td>\n");
    }
    html_element(table->out, "td", "all pale", measure_text(measure, ALL_CLUSTERS));
}

static void write_table(const HeatTable *table, const HeatMap *map)
{
    html_open_table(table->out);
    write_heading(table, map->report->names);
    for (int i = 0; i < map->row_count; i++) {
        CHECK_FOR_INTERRUPTS();
        write_row(table, map->rows[i]);
    }
    html_close_table(table->out);
}

static void write_omissions(StringInfo out, const HeatMap *map)
{
    const int features = map->report->profile->feature_count;
    StringInfo left_out = makeStringInfo();

    if (map->features < features)
        appendStringInfo(left_out, "; %s of less importance",
                         figure_count(features - map->features, "feature"));
    for (int i = 0; i < map->row_count; i++) {
        const Feature *feature = map->rows[i].feature;
        const bool is_first = i == 0 || map->rows[i - 1].feature != feature;
        const int unmeasured = is_first ? unmeasured_levels(map->report->profile, feature) : 0;

        if (unmeasured > 0)
            appendStringInfo(left_out, "; %s of %s", figure_count(unmeasured, "less telling value"),
                             feature->name);
    }
    if (map->repeats > 0)
        appendStringInfo(left_out, "; %s with the same figures as one above",
                         figure_count(map->repeats, "line"));
    if (left_out->len > 0)
        html_element(out, "p", "footnote", psprintf("Not shown:%s.", left_out->data + 1));
}

void write_heat_map(StringInfo out, const Report *report)
{
    const int columns = (int)divide_up(report->k, divide_up(report->k, MOST_COLUMNS));
    HeatMap map = {.report = report};

    choose_rows(&map);
    html_open_section(out, "profile", "What sets them apart",
                      "Each segment's average: orange where it is above the overall one, and blue "
                      "where it is below. What matters most comes first.");
    for (int first = 0; first < report->k; first += columns)
        write_table(&(HeatTable){out, first, Min(columns, report->k - first)}, &map);
    write_omissions(out, &map);
    html_close_section(out);
}
