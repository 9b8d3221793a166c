/*
 * The heat map of a report.  A cell holds a cluster's mean of a number, with outliers capped, or
 * its share of a level.  The colour shows the z-score of that against all the rows.
 */
#include "plots/heat_map.h"

#include "miscadmin.h"

#include "explain/description.h"
#include "plots/dimensions.h"
#include "plots/figures.h"
#include "plots/html.h"

#include <math.h>

#define ENOUGH_ROWS 22 /* no more features are added once there are so many */
#define MOST_LEVELS 4
#define MOST_COLUMNS 10
#define MOST_DECIMALS 8
#define LONGEST_LABEL 300

/* The z-score that gets the strongest colour, and that strength: dark text must stay readable. */
#define FULL_Z 1.5
#define FULL_HEAT 0.72

/* The table for some of the clusters.  More than fit across the page go on in another. */
typedef struct HeatTable {
    StringInfo out;
    const Profile *profile;
    int first;
    int count;
} HeatTable;

static void write_heading(const HeatTable *table, const char **names)
{
    html_element(table->out, "th", "feature", "feature");
    for (int cluster = table->first; cluster < table->first + table->count; cluster++) {
        appendStringInfo(table->out, "<th class=\"name\" style=\"width:%.2f%%\">",
                         fmin(68.0 / table->count, 20));
        html_badge(table->out, cluster);
        write_letters(table->out, letters_shorten(letters_of(names[cluster]), LABEL_SIZE,
                                                  fmin(LONGEST_LABEL, 1400.0 / table->count)));
        appendStringInfoString(table->out, "</th>\n");
    }
    html_element(table->out, "th", "all", "all rows");
}

static void write_cell(StringInfo out, const char *text, double difference, double deviation)
{
    double z = deviation > 0 && !isnan(difference) ? difference / deviation : 0;

    appendStringInfo(out, "<td class=\"heat\" style=\"background:" COLOUR_FORMAT "\">",
                     heat_colour(FULL_HEAT * fmin(fmax(z / FULL_Z, -1), 1)));
    write_text(out, text);
    appendStringInfoString(out, "</td>\n");
}

/* All the numbers of a row have the same decimals: enough to show 1/40 of a standard deviation. */
static const char *mean_label(const Profile *profile, int cluster, const Feature *number)
{
    const double mean = profile_robust_mean(profile, cluster, number);
    const double decimals =
        fmax(ceil(-log10(sqrt(profile_robust_variance(profile, ALL_CLUSTERS, number)) / 40)), 0);

    if (isnan(mean))
        return "";
    if (number->column->kind != KIND_NUMBER || decimals > MOST_DECIMALS || fabs(mean) >= 1e15)
        return describe_mean(profile, cluster, number);
    return figure_grouped(mean, (int)decimals);
}

static void write_number_row(const HeatTable *table, const Feature *number)
{
    const Profile *profile = table->profile;
    const double overall = profile_robust_mean(profile, ALL_CLUSTERS, number);
    const double deviation = sqrt(profile_robust_variance(profile, ALL_CLUSTERS, number));

    html_next_row(table->out);
    html_element(table->out, "td", "feature", number->name);
    for (int cluster = table->first; cluster < table->first + table->count; cluster++)
        write_cell(table->out, mean_label(profile, cluster, number),
                   mean_difference(number, profile_robust_mean(profile, cluster, number), overall),
                   deviation);
    html_element(table->out, "td", "all pale", mean_label(profile, ALL_CLUSTERS, number));
}

static void write_level_row(const HeatTable *table, const Feature *category, int level)
{
    const Profile *profile = table->profile;
    const char *label = profile->summary.features.labels[category->first_level + level];
    double *shares = palloc(category->level_count * sizeof(double));
    const double weight = profile_shares(profile, ALL_CLUSTERS, category, shares);
    const double overall = shares[level];
    const double deviation = profile_share_deviation(profile, ALL_CLUSTERS, overall, weight);

    html_next_row(table->out);
    appendStringInfoString(table->out, "<td class=\"feature\">");
    write_text(table->out, category->name);
    appendStringInfoString(table->out, " = ");
    write_letters(table->out,
                  letters_shorten(letters_of(level_label(label)), LABEL_SIZE, LONGEST_LABEL));
    appendStringInfoString(table->out, "</td>\n");
    for (int cluster = table->first; cluster < table->first + table->count; cluster++) {
        bool is_known = profile_shares(profile, cluster, category, shares) > 0;

        write_cell(table->out, is_known ? describe_share(shares[level]) : "",
                   shares[level] - overall, deviation);
    }
    html_element(table->out, "td", "all pale", weight > 0 ? describe_share(overall) : "");
    pfree(shares);
}

typedef struct HeatRow {
    const Feature *feature;
    int level; /* -1 for a number */
} HeatRow;

/* A number has one row.  A category has one for each common level, or of two only the rarer. */
static int add_rows(const Profile *profile, const Feature *feature, HeatRow *rows)
{
    if (!is_category(feature)) {
        rows[0] = (HeatRow){feature, -1};
        return 1;
    }

    const int *levels = rank_levels(profile, feature);
    int count = 0;

    for (int i = feature->level_count == 2; i < Min(feature->level_count, MOST_LEVELS); i++)
        rows[count++] = (HeatRow){feature, levels[i]};
    return count;
}

static void write_table(const HeatTable *table, const char **names, const HeatRow *rows,
                        int row_count)
{
    html_open_table(table->out);
    write_heading(table, names);
    for (const HeatRow *row = rows; row < rows + row_count; row++) {
        CHECK_FOR_INTERRUPTS();
        if (row->level >= 0)
            write_level_row(table, row->feature, row->level);
        else
            write_number_row(table, row->feature);
    }
    html_close_table(table->out);
}

void write_heat_map(StringInfo out, const Profile *profile, const char **names)
{
    const Feature **ranked = rank_features(profile);
    const int k = profile->summary.tally.k;
    const int columns = (int)divide_up(k, divide_up(k, MOST_COLUMNS));
    HeatRow rows[ENOUGH_ROWS + MOST_LEVELS];
    int row_count = 0;
    int shown = 0;

    for (; row_count < ENOUGH_ROWS && shown < profile->feature_count; shown++)
        row_count += add_rows(profile, ranked[shown], rows + row_count);
    html_open_section(
        out, "profile", "What sets them apart",
        psprintf(
            "Each segment's average: orange where it is above that of all rows, and blue where "
            "it is below. %s",
            shown < profile->feature_count
                ? psprintf("These %d of the %s matter most.", shown,
                           figure_count(profile->feature_count, "feature"))
                : "What matters most comes first."));
    for (int first = 0; first < k; first += columns)
        write_table(&(HeatTable){out, profile, first, Min(columns, k - first)}, names, rows,
                    row_count);
    html_close_section(out);
}
