/* Putting traits into words, each with the cluster's figure and the one to compare it with. */
#include "explain/description.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/datetime.h"

#include "features/place.h"

#include <math.h>

/* In standard deviations. */
#define EXTREME 1.5
#define SLIGHT 0.1

/*
 * A mean that is off by this share of the overall one does not look average, whatever the spread.
 */
#define VISIBLY_OFF 0.25

#define LONGEST_LEVEL 60

/* A mean or a share says so once this share of the cluster has no value. */
#define NOTABLY_MISSING 0.05

/* Three figures, or as many as it takes to tell values of this spread apart. */
static void write_rounded(StringInfo out, double value, double spread)
{
    double resolution = fmax(fmin(fabs(value), 10 * spread), spread / 10) / 100;
    int decimals = resolution > 0 ? (int)fmax(-floor(log10(resolution)), 0) : 0;

    if (decimals > 9 || fabs(value) >= 1e15) {
        appendStringInfo(out, "%.3g", value);
        return;
    }

    double rounded = rint(value * pow(10, decimals)) / pow(10, decimals) + 0.0;

    appendStringInfo(out, "%.15g", rounded);
}

static void write_duration(StringInfo out, double seconds, double spread)
{
    const char *name;
    double unit = duration_unit(seconds, &name);

    write_rounded(out, seconds / unit, spread / unit);
    appendStringInfo(out, " %s", name);
}

char *describe_mean(const Profile *profile, int cluster, const Feature *number)
{
    Kind kind = number->column->kind;
    double mean = profile_robust_mean(profile, cluster, number);
    double overall = profile_robust_mean(profile, ALL_CLUSTERS, number);
    double spread = sqrt(profile_robust_variance(profile, ALL_CLUSTERS, number));
    StringInfoData out;

    if (kind == KIND_DATE || (kind_is_moment(kind) && spread > 3 * SECS_PER_DAY))
        return number_to_text(KIND_DATE, kind == KIND_DATE ? mean : mean - SECS_PER_DAY / 2.0);
    if (kind == KIND_TIME && spread > 10 * SECS_PER_MINUTE)
        return pnstrdup(number_to_text(kind, mean + SECS_PER_MINUTE / 2.0), strlen("hh:mm"));
    if (kind_is_moment(kind) || kind == KIND_TIME)
        return number_to_text(kind, rint(mean));
    initStringInfo(&out);
    if (kind == KIND_INTERVAL)
        write_duration(&out, mean, spread);
    else
        write_rounded(&out, mean, fmin(spread, mean != 0 && overall > 0 ? overall : spread));

    char *text = pstrdup(out.data);

    pfree(out.data);
    return text;
}

char *describe_share(double share)
{
    if (share > 0 && share < 0.001)
        return pstrdup("<0.1%");
    if (share > 0.999 && share < 1)
        return pstrdup(">99.9%");

    bool is_near_end = (share > 0 && share < 0.0095) || (share >= 0.995 && share < 1);

    return psprintf("%.*f%%", is_near_end, 100 * share);
}

static const char *how_often(double share, double usual_share)
{
    return share > 0.5                                ? "mostly"
           : share_z_score(share, usual_share) >= 0.1 ? "often"
           : share < 0.1                              ? "rarely"
                                                      : "sometimes";
}

/* The level is NULL for having no value, and the other's name is NULL for all the rows. */
static TraitWords word_share(const char *name, const char *level, double share, double other_share,
                             const char *other)
{
    const char *often = other == NULL         ? how_often(share, other_share)
                        : share > other_share ? "more often"
                                              : "less often";
    const char *than = other != NULL ? psprintf(" than %s", other) : "";

    return (TraitWords){level != NULL ? psprintf("%s %s = %s%s", often, name, level, than)
                                      : psprintf("%s missing %s%s", often, name, than),
                        psprintf("%s %s%s", often, level != NULL ? level : "missing", than),
                        .figure = describe_share(share),
                        .other_figure = describe_share(other_share)};
}

/* Long names differ most at their ends. */
char *describe_level(const char *level)
{
    const int length = (int)strlen(level);

    if (length > LONGEST_LEVEL)
        return psprintf("%.*s...%s", pg_mbcliplen(level, length, LONGEST_LEVEL / 2), level,
                        level + pg_mbcliplen(level, length, length - LONGEST_LEVEL / 3));
    return psprintf("%s%s", level, level[strspn(level, " ")] == '\0' ? "''" : "");
}

static TraitWords word_flag(const Profile *profile, int cluster, Trait trait, const char *other)
{
    const double share = flag_share(profile, cluster, trait.feature);
    const double other_share = flag_share(profile, trait.other, trait.feature);

    return share >= other_share
               ? word_share(trait.feature->name, "1", share, other_share, other)
               : word_share(trait.feature->name, "0", 1 - share, 1 - other_share, other);
}

/* A time is neither high nor low.  One that varies by over five hours has no useful mean. */
static TraitWords word_time(const Profile *profile, int cluster, const Feature *time)
{
    const double hours = sqrt(profile_robust_variance(profile, cluster, time)) / SECS_PER_HOUR;

    if (hours > 5)
        return (TraitWords){psprintf("scattered %s", time->name), "scattered", .figure = "all day"};

    const char *around = psprintf("around %s", describe_mean(profile, cluster, time));

    return (TraitWords){psprintf("%s %s", time->name, around), around,
                        .figure = psprintf("+/- %.*f hours", hours < 0.095 ? 2 : 1, hours)};
}

/*
 * As in "near 51.5N 0.1W (+/- 25 km)", with as many decimals as that distance makes worth giving.
 */
static TraitWords word_place(const Profile *profile, int cluster, const PlaceSlots *place)
{
    const MeanPlace mean = profile_place(profile, cluster, place);
    const double radius = sqrt(mean.scatter);
    const double metres = radius * EARTH_RADIUS;
    const int decimals = (int)fmin(fmax(ceil(-log10(radius / DEGREE / 4)), 1), 5);
    const double unit = metres >= 995 ? 1000 : 1;
    bool is_only_place = true;

    for (int i = 0; i < profile->feature_count; i++)
        is_only_place &= profile->features[i].place == NULL ||
                         profile->features[i].place->latitude == place->latitude;

    const char *near =
        psprintf("near %.*f%c %.*f%c", decimals, fabs(mean.latitude), mean.latitude < 0 ? 'S' : 'N',
                 decimals, fabs(mean.longitude), mean.longitude < 0 ? 'W' : 'E');

    return (TraitWords){
        is_only_place ? near : psprintf("%s %s", place->name, near), near,
        .figure =
            psprintf("+/- %.*f %s", unit > 1 && metres<9950, metres / unit, unit> 1 ? "km" : "m")};
}

static bool is_visibly_off(const Profile *profile, int cluster, const Feature *number,
                           double z_score)
{
    const double overall = profile_robust_mean(profile, ALL_CLUSTERS, number);
    const double difference = profile_robust_mean(profile, cluster, number) - overall;

    return !kind_is_moment(number->column->kind) && fabs(z_score) >= SLIGHT &&
           difference * z_score > 0 && fabs(difference) > VISIBLY_OFF * fabs(overall);
}

static TraitWords word_number(const Profile *profile, int cluster, Trait trait, const char *other)
{
    static const char *const adjectives[][4] = {{"low", "high", "lower", "higher"},
                                                {"early", "recent", "earlier", "later"},
                                                {"short", "long", "shorter", "longer"}};
    const Feature *number = trait.feature;
    const Kind kind = number->column->kind;
    const char *const *words = adjectives[kind_is_moment(kind) ? 1 : kind == KIND_INTERVAL ? 2 : 0];
    const double z_score = visible_z_score(profile, cluster, trait.other, number);
    const char *than = other != NULL ? psprintf(" than %s", other) : "";
    const char *adjective = other != NULL              ? words[2 + (z_score > 0)]
                            : fabs(z_score) >= EXTREME ? psprintf("very %s", words[z_score > 0])
                            : fabs(z_score) >= NOTABLE ? words[z_score > 0]
                            : is_visibly_off(profile, cluster, number, z_score)
                                ? psprintf("fairly %s", words[z_score > 0])
                                : "average";

    return (TraitWords){psprintf("%s %s%s", adjective, number->name, than),
                        psprintf("%s%s", adjective, than),
                        .figure = describe_mean(profile, cluster, number),
                        .other_figure = describe_mean(profile, trait.other, number)};
}

TraitWords word_trait(const Profile *profile, int cluster, Trait trait, const char *const *names)
{
    const Feature *feature = trait.feature;
    const double missing = profile_missing_share(profile, cluster, feature);
    const char *other = trait.other == ALL_CLUSTERS ? NULL
                        : names != NULL             ? names[trait.other]
                                                    : psprintf("cluster %d", trait.other + 1);
    TraitWords words;

    if (trait.level == MISSING_LEVEL)
        return word_share(whole_feature_name(feature), NULL, missing,
                          profile_missing_share(profile, trait.other, feature), other);
    if (is_category(feature))
        words = word_share(
            feature->name,
            describe_level(profile->summary.features.labels[feature->first_level + trait.level]),
            level_share(profile, cluster, feature, trait.level),
            level_share(profile, trait.other, feature, trait.level), other);
    else if (feature->place != NULL)
        words = word_place(profile, cluster, feature->place);
    else if (feature->column->kind == KIND_TIME)
        words = word_time(profile, cluster, feature);
    else if (is_flag(profile, feature))
        words = word_flag(profile, cluster, trait, other);
    else
        words = word_number(profile, cluster, trait, other);
    words.missing = missing >= NOTABLY_MISSING ? describe_share(missing) : NULL;
    return words;
}

char *trait_figures(TraitWords words, bool says_overall)
{
    return psprintf("%s%s%s%s%s", words.figure, words.other_figure != NULL ? " vs " : "",
                    words.other_figure != NULL ? words.other_figure : "",
                    words.other_figure != NULL && says_overall ? " overall" : "",
                    words.missing != NULL ? psprintf("; %s missing", words.missing) : "");
}

char *describe_trait(const Profile *profile, int cluster, Trait trait)
{
    trait.other = ALL_CLUSTERS;

    TraitWords words = word_trait(profile, cluster, trait, NULL);

    words.other_figure = NULL;
    return psprintf("%s (%s)", words.phrase, trait_figures(words, false));
}

/* Once one figure has been called the overall one, the next need not be. */
static Description describe(const Profile *profile, int cluster, Rivals rivals,
                            const char *const *names)
{
    Description description = {0};
    const int count = choose_traits(profile, cluster, rivals, description.traits);
    bool is_overall_known = false;
    StringInfoData out;

    initStringInfo(&out);
    for (int i = 0; i < count; i++) {
        const Trait trait = description.traits[i];
        const TraitWords words = word_trait(profile, cluster, trait, names);

        appendStringInfoString(&out, i > 0 ? ", " : "");
        appendStringInfo(&out, "%s (%s)", words.phrase,
                         trait_figures(words, trait.other == ALL_CLUSTERS && !is_overall_known));
        is_overall_known = trait.other == ALL_CLUSTERS && words.other_figure != NULL;
    }
    description.trait_count = count;
    description.text = pstrdup(count > 0 ? out.data : "no trait");
    pfree(out.data);
    return description;
}

static int compare_descriptions(const void *first, const void *second, void *context)
{
    const Description *descriptions = context;
    int a = *(const int *)first;
    int b = *(const int *)second;
    int order = strcmp(descriptions[a].text, descriptions[b].text);

    CHECK_FOR_INTERRUPTS();
    return order != 0 ? order : a - b;
}

/* For each cluster, another with the same description, or -1. */
static int *find_twins(Description *descriptions, int k)
{
    int *order = palloc(k * sizeof(int));
    int *twins = palloc(k * sizeof(int));

    for (int cluster = 0; cluster < k; cluster++) {
        order[cluster] = cluster;
        twins[cluster] = -1;
    }
    qsort_arg(order, k, sizeof(int), compare_descriptions, descriptions);
    for (int i = 1; i < k; i++) {
        if (strcmp(descriptions[order[i - 1]].text, descriptions[order[i]].text) == 0) {
            twins[order[i - 1]] = order[i];
            twins[order[i]] = order[i - 1];
        }
    }
    return twins;
}

Description *describe_clusters(const Profile *profile, const char *noun)
{
    const int k = profile->summary.tally.k;
    const Rivals *rivals = find_rivals(profile);
    Description *descriptions = palloc(k * sizeof(Description));
    const char **names = palloc(k * sizeof(char *));

    for (int cluster = 0; cluster < k; cluster++)
        names[cluster] = psprintf("%s %d", noun, cluster + 1);
    for (int cluster = 0; cluster < k; cluster++)
        descriptions[cluster] = k > 1 ? describe(profile, cluster, rivals[cluster], names)
                                      : (Description){.text = pstrdup("all rows")};

    const int *twins = find_twins(descriptions, k);

    for (int cluster = 0; cluster < k; cluster++) {
        if (twins[cluster] >= 0)
            descriptions[cluster] =
                describe(profile, cluster, (Rivals){1, .clusters = {twins[cluster]}}, names);
    }
    twins = find_twins(descriptions, k);
    for (int cluster = 0; cluster < k; cluster++) {
        if (twins[cluster] >= 0)
            descriptions[cluster].text =
                psprintf("%s [%s]", descriptions[cluster].text, names[cluster]);
    }
    return descriptions;
}
