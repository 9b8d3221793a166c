/* The section on stability, in words for a reader who has not heard of resampling. */
#include "report/sections.h"

#include "plots/figures.h"

#include <math.h>

static const char *const verdict_words[] = {
    [FIRMNESS_DISSOLVES] = "dissolves: another sample would draw it differently",
    [FIRMNESS_DOUBTFUL] = "doubtful: it only partly comes back",
    [FIRMNESS_STABLE] = "stable: it comes back, and more than by chance"};

/* Most segments of real tables are of this kind, and "doubtful" alone would mislead. */
static bool is_firm_cut(const Stability *stability, int segment)
{
    return stability->verdicts[segment] == FIRMNESS_DOUBTFUL &&
           stability->jaccards[segment] >= LEAST_STABLE;
}

void write_firmness_finding(StringInfo list, const Report *report)
{
    static const char *const words[][2] = {{"comes back", "come back"},
                                           {"partly comes back", "partly come back"},
                                           {"does not come back", "do not come back"}};
    const Stability *stability = report->findings.stability;
    int counts[lengthof(words)] = {0};
    int told = 0;

    if (stability == NULL)
        return;
    for (int segment = 0; segment < report->k; segment++)
        counts[stability->jaccards[segment] >= LEAST_STABLE    ? 0
               : stability->jaccards[segment] >= LEAST_TRUSTED ? 1
                                                               : 2]++;
    appendStringInfoString(list, "<li>When the analysis is repeated on other samples");
    for (size_t i = 0; i < lengthof(words); i++) {
        if (counts[i] == 0)
            continue;
        appendStringInfo(
            list, "%s %s%s %s", told > 0 && told + counts[i] == report->k ? " and" : ",",
            counts[i] == report->k ? "all " : "",
            told == 0 ? figure_count(counts[i], "segment") : figure_grouped(counts[i], 0),
            words[i][counts[i] > 1]);
        told += counts[i];
    }
    appendStringInfoString(list, ".</li>\n");
}

void write_firmness(StringInfo out, const Report *report)
{
    const Stability *stability = report->findings.stability;

    if (stability == NULL)
        return;
    html_open_section(
        out, "stability", "How firm they are",
        psprintf(
            "The segments were made anew from %d random samples. The match is how closely each "
            "came back. Even data with no groups in it can reach %s.",
            DEFAULT_RESAMPLES, share_label(stability->noise_jaccard)));
    html_open_table(out);
    appendStringInfoString(out, "<th colspan=\"3\">segment</th><th class=\"number\">match</th><th "
                                "class=\"below\">verdict</th>");
    for (int segment = 0; segment < report->k; segment++) {
        const double jaccard = stability->jaccards[segment];

        html_next_row(out);
        write_segment_cells(out, report, segment, NULL);
        write_bar_cell(out, jaccard, segment);
        html_element(out, "td", "number", share_label(jaccard));
        html_element(out, "td", "below",
                     isnan(jaccard) ? "empty"
                     : is_firm_cut(stability, segment)
                         ? "doubtful: it comes back, but has no sharp edge"
                         : verdict_words[stability->verdicts[segment]]);
    }
    html_close_table(out);
    html_close_section(out);
}
