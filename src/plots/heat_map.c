/* A cell holds a cluster's robust mean or its share, and is coloured by its z-score. */
#include "plots/heat_map.h"

#include "miscadmin.h"

#include "explain/description.h"
#include "plots/dimensions.h"
#include "plots/figures.h"
#include "plots/html.h"

#include <math.h>

#define ENOUGH_ROWS 22
#define MOST_LEVELS 4
#define MOST_COLUMNS 10
#define MOST_DECIMALS 8
#define LONGEST_LABEL 300

/* The z of the strongest colour, and how strong that is: dark text must read on it. */
#define FULL_Z 1.5
#define FULL_HEAT 0.72

/* The table for some of the clusters.  More than fit across the page go on in another. */
typedef struct Sheet {
    StringInfo out;
    const Profile *profile;
    int first;
    int count;
} Sheet;

static void write_heading(const Sheet *sheet, const char **names)
{
    html_element(sheet->out, "th", "feature", "feature");
    for (int cluster = sheet->first; cluster < sheet->first + sheet->count; cluster++) {
        appendStringInfo(sheet->out, "<th class=\"name\" style=\"width:%.2f%%\">",
                         fmin(68.0 / sheet->count, 20));
        html_badge(sheet->out, cluster);
        write_letters(sheet->out, letters_shorten(letters_of(names[cluster]), LABEL_SIZE,
                                                  fmin(LONGEST_LABEL, 1400.0 / sheet->count)));
        appendStringInfoString(sheet->out, "</th>\n");
    }
    html_element(sheet->out, "th", "all", "all rows");
}

static void write_cell(StringInfo out, const char *text, double difference, double deviation)
{
    double z = deviation > 0 && !isnan(difference) ? difference / deviation : 0;

    appendStringInfo(out, "<td class=\"heat\" style=\"background:" COLOUR_FORMAT "\">",
                     heat_colour(FULL_HEAT * fmin(fmax(z / FULL_Z, -1), 1)));
    write_text(out, text);
    appendStringInfoString(out, "</td>\n");
}

/* The plain numbers of a row all have the same decimals: enough to show a fortieth of their spread.
 */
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

static void write_number_row(const Sheet *sheet, const Feature *number)
{
    const Profile *profile = sheet->profile;
    const double overall = profile_robust_mean(profile, ALL_CLUSTERS, number);
    const double deviation = sqrt(profile_robust_variance(profile, ALL_CLUSTERS, number));

    html_next_row(sheet->out);
    html_element(sheet->out, "td", "feature", number->name);
    for (int cluster = sheet->first; cluster < sheet->first + sheet->count; cluster++)
        write_cell(sheet->out, mean_label(profile, cluster, number),
                   mean_difference(number, profile_robust_mean(profile, cluster, number), overall),
                   deviation);
    html_element(sheet->out, "td", "all pale", mean_label(profile, ALL_CLUSTERS, number));
}

static void write_level_row(const Sheet *sheet, const Feature *category, int level)
{
    const Profile *profile = sheet->profile;
    const char *label = profile->summary.features.labels[category->first_level + level];
    double *shares = palloc(category->level_count * sizeof(double));
    const double weight = profile_shares(profile, ALL_CLUSTERS, category, shares);
    const double overall = shares[level];
    const double deviation = profile_share_deviation(profile, ALL_CLUSTERS, overall, weight);

    html_next_row(sheet->out);
    appendStringInfoString(sheet->out, "<td class=\"feature\">");
    write_text(sheet->out, category->name);
    appendStringInfoString(sheet->out, " = ");
    write_letters(sheet->out,
                  letters_shorten(letters_of(level_label(label)), LABEL_SIZE, LONGEST_LABEL));
    appendStringInfoString(sheet->out, "</td>\n");
    for (int cluster = sheet->first; cluster < sheet->first + sheet->count; cluster++) {
        bool is_known = profile_shares(profile, cluster, category, shares) > 0;

        write_cell(sheet->out, is_known ? describe_share(shares[level]) : "",
                   shares[level] - overall, deviation);
    }
    html_element(sheet->out, "td", "all pale", weight > 0 ? describe_share(overall) : "");
    pfree(shares);
}

typedef struct Row {
    const Feature *feature;
    int level; /* -1 for a number */
} Row;

/* Add a feature's rows: those of its commonest levels, or of just two the rarer, which says it all.
 */
static int add_rows(const Profile *profile, const Feature *feature, Row *rows)
{
    if (!is_category(feature)) {
        rows[0] = (Row){feature, -1};
        return 1;
    }

    const int *levels = rank_levels(profile, feature);
    int count = 0;

    for (int i = feature->level_count == 2; i < Min(feature->level_count, MOST_LEVELS); i++)
        rows[count++] = (Row){feature, levels[i]};
    return count;
}

static void write_sheet(const Sheet *sheet, const char **names, const Row *rows, int row_count)
{
    html_open_table(sheet->out);
    write_heading(sheet, names);
    for (const Row *row = rows; row < rows + row_count; row++) {
        CHECK_FOR_INTERRUPTS();
        if (row->level >= 0)
            write_level_row(sheet, row->feature, row->level);
        else
            write_number_row(sheet, row->feature);
    }
    html_close_table(sheet->out);
}

void write_heat_map(StringInfo out, const Profile *profile, const char **names)
{
    const Feature **ranked = rank_features(profile);
    const int k = profile->summary.tally.k;
    const int columns = (int)divide_up(k, divide_up(k, MOST_COLUMNS));
    Row rows[ENOUGH_ROWS + MOST_LEVELS];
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
        write_sheet(&(Sheet){out, profile, first, Min(columns, k - first)}, names, rows, row_count);
    html_close_section(out);
}
