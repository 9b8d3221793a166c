/*
 * A cluster's traits are the features in which it lies furthest from all the rows, in standard
 * deviations.  A trait that only repeats an earlier one, as a charge repeats its minutes, is
 * skipped.
 */
#include "explain/description.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "utils/datetime.h"

#include <math.h>

#define FEWEST_TRAITS 2

/* In standard deviations. */
#define EXTREME 1.5
#define SAME_TRAIT 0.02

#define MOST_CANDIDATES 32
#define CLUSTERS_COMPARED 16
#define LONGEST_LEVEL 60

/* A rare level's tiny variance would make any change in its share look large. */
#define LEAST_SHARE_VARIANCE 0.1

/* A mean or a share says so once this share of the cluster has no value. */
#define NOTABLY_MISSING 0.1

/* Past this share, the mean of the rest is not worth naming. */
#define MOSTLY_MISSING 0.75

typedef struct Describer {
    const Profile *profile;
    double *shares; /* room for one category, twice */
    double *other_shares;
} Describer;

static double share_z_score(double share, double other_share)
{
    return (share - other_share) /
           sqrt(fmax(other_share * (1 - other_share), LEAST_SHARE_VARIANCE));
}

/* What a cluster has says more than what it lacks. */
static Trait category_trait(const Describer *describer, int cluster, int other,
                            const Feature *category)
{
    const Space *space = &describer->profile->summary.features.space;
    Trait trait = {category, .strength = -1};

    if (category->level_count < 2 || space->mismatch[category->slot - space->numbers] == 0)
        return trait;
    profile_shares(describer->profile, cluster, category, describer->shares);
    profile_shares(describer->profile, other, category, describer->other_shares);
    for (int level = 0; level < category->level_count; level++) {
        double z_score = share_z_score(describer->shares[level], describer->other_shares[level]);
        double strength = z_score >= 0                     ? z_score
                          : describer->shares[level] < 0.1 ? -0.6 * z_score
                                                           : 0;

        if (strength > trait.strength && !isnan(z_score))
            trait = (Trait){category, level, .strength = strength};
    }
    return trait;
}

/* Only values of 0 and 1, but for a few, give a mean between them such a variance. */
static bool is_flag(const Profile *profile, const Feature *number)
{
    const double mean = profile_robust_mean(profile, ALL_CLUSTERS, number);
    const double variance = profile_robust_variance(profile, ALL_CLUSTERS, number);
    const bool has_caps = profile->summary.features.space.low != NULL;

    return number->column->kind == KIND_NUMBER &&
           profile->summary.features.scalings[number->slot] == SCALING_TWO_VALUES &&
           fabs(variance - mean * (1 - mean)) < (has_caps ? 0.02 : 1e-9) * variance;
}

static double missing_z_score(const Profile *profile, int cluster, int other,
                              const Feature *feature)
{
    return share_z_score(profile_missing_share(profile, cluster, feature),
                         profile_missing_share(profile, other, feature));
}

/*
 * How a cluster differs from another in one feature.  The strength is negative if it cannot.  An
 * ordinary mean may fill a description out, but an ordinary share would only be noise.
 */
static Trait trait_of(const Describer *describer, int cluster, int other, const Feature *feature)
{
    const Profile *profile = describer->profile;
    const double missing = missing_z_score(profile, cluster, other, feature);
    Trait trait = {feature, .strength = -1};

    if (is_category(feature))
        trait = category_trait(describer, cluster, other, feature);
    else
        trait.strength = fmax(fabs(profile_z_score(profile, cluster, other, feature)), -1);
    if (missing >= NOTABLE && (missing > trait.strength ||
                               profile_missing_share(profile, cluster, feature) > MOSTLY_MISSING))
        return (Trait){feature, MISSING_LEVEL, .strength = missing};
    if (other == ALL_CLUSTERS && trait.strength < NOTABLE &&
        (is_category(feature) || is_flag(profile, feature)))
        trait.strength = -1;
    return trait;
}

static double signed_z_score(const Describer *describer, int cluster, Trait trait)
{
    if (trait.level == MISSING_LEVEL)
        return missing_z_score(describer->profile, cluster, ALL_CLUSTERS, trait.feature);
    if (!is_category(trait.feature))
        return profile_z_score(describer->profile, cluster, ALL_CLUSTERS, trait.feature);
    profile_shares(describer->profile, cluster, trait.feature, describer->shares);
    profile_shares(describer->profile, ALL_CLUSTERS, trait.feature, describer->other_shares);
    return share_z_score(describer->shares[trait.level], describer->other_shares[trait.level]);
}

/* With two clusters, any features that split them cleanly look alike, so there is no telling. */
static bool repeats(const Describer *describer, Trait a, Trait b)
{
    int k = describer->profile->summary.tally.k;
    bool same = k > 2 && a.strength >= NOTABLE && is_category(a.feature) == is_category(b.feature);

    for (int cluster = 0; same && cluster < Min(k, CLUSTERS_COMPARED); cluster++)
        same = fabs(fabs(signed_z_score(describer, cluster, a)) -
                    fabs(signed_z_score(describer, cluster, b))) < SAME_TRAIT;
    return same;
}

/* The strongest traits against another cluster, strongest first.  Returns their count. */
static int rank_traits(const Describer *describer, int cluster, int other, Trait *ranked)
{
    int count = 0;

    for (int i = 0; i < describer->profile->feature_count; i++) {
        Trait trait = trait_of(describer, cluster, other, &describer->profile->features[i]);
        int place = count;

        CHECK_FOR_INTERRUPTS();
        if (!(trait.strength >= 0))
            continue;
        for (; place > 0 && trait.strength > ranked[place - 1].strength + 1e-9; place--)
            ranked[place] = ranked[place - 1];
        ranked[place] = trait;
        count = Min(count + 1, MOST_CANDIDATES);
    }
    return count;
}

static int choose_traits(const Describer *describer, int cluster, Trait *chosen)
{
    Trait ranked[MOST_CANDIDATES + 1];
    int candidates = rank_traits(describer, cluster, ALL_CLUSTERS, ranked);
    int count = 0;

    for (int i = 0; i < candidates && count < MOST_TRAITS; i++) {
        bool is_wanted = ranked[i].strength >= NOTABLE || count < FEWEST_TRAITS;

        for (int j = 0; j < count && is_wanted; j++)
            is_wanted = !repeats(describer, chosen[j], ranked[i]);
        if (is_wanted)
            chosen[count++] = ranked[i];
    }
    if (count < FEWEST_TRAITS && candidates >= FEWEST_TRAITS)
        chosen[count++] = ranked[1];
    return count;
}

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
    return out.data;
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

/* The writers of a trait leave its parenthesis open. */
static void write_share(StringInfo out, const char *name, const char *level, double share,
                        double usual_share)
{
    int length = (int)strlen(level);
    int shown = pg_mbcliplen(level, length, LONGEST_LEVEL);

    appendStringInfo(out, "%s %s = %.*s%s (%s", how_often(share, usual_share), name, shown, level,
                     shown < length                      ? "..."
                     : level[strspn(level, " ")] == '\0' ? "''"
                                                         : "",
                     describe_share(share));
}

/* A capped value, or rounding, can put the mean of a flag just outside 0 to 1. */
static double share_of_flag(const Profile *profile, int cluster, const Feature *flag, bool value)
{
    const double mean = fmin(fmax(profile_robust_mean(profile, cluster, flag), 0), 1);

    return value ? mean : 1 - mean;
}

/* A time is neither high nor low.  One that varies by over five hours has no useful mean. */
static void write_time(StringInfo out, const Profile *profile, int cluster, const Feature *time)
{
    const double hours = sqrt(profile_robust_variance(profile, cluster, time)) / SECS_PER_HOUR;

    if (hours > 5)
        appendStringInfo(out, "scattered %s (all day", time->name);
    else
        appendStringInfo(out, "%s around %s (+/- %.*f hours", time->name,
                         describe_mean(profile, cluster, time), hours < 0.095 ? 2 : 1, hours);
}

static void write_number(StringInfo out, const Profile *profile, int cluster, const Feature *number)
{
    Kind kind = number->column->kind;
    double z_score = profile_z_score(profile, cluster, ALL_CLUSTERS, number);
    const char *high = kind_is_moment(kind) ? "recent" : kind == KIND_INTERVAL ? "long" : "high";
    const char *low = kind_is_moment(kind) ? "early" : kind == KIND_INTERVAL ? "short" : "low";

    if (is_flag(profile, number)) {
        write_share(out, number->name, z_score >= 0 ? "1" : "0",
                    share_of_flag(profile, cluster, number, z_score >= 0),
                    share_of_flag(profile, ALL_CLUSTERS, number, z_score >= 0));
        return;
    }

    char *text = describe_mean(profile, cluster, number);

    appendStringInfo(out, "%s%s %s (%s", fabs(z_score) >= EXTREME ? "very " : "",
                     z_score >= NOTABLE    ? high
                     : z_score <= -NOTABLE ? low
                                           : "average",
                     number->name, text);
    pfree(text);
}

static void write_trait(StringInfo out, const Describer *describer, int cluster, Trait trait)
{
    const Profile *profile = describer->profile;
    const Feature *feature = trait.feature;
    const double missing = profile_missing_share(profile, cluster, feature);

    if (trait.level == MISSING_LEVEL)
        appendStringInfo(out, "%s missing %s (%s",
                         how_often(missing, profile_missing_share(profile, ALL_CLUSTERS, feature)),
                         feature->name, describe_share(missing));
    else if (is_category(feature)) {
        profile_shares(profile, cluster, feature, describer->shares);
        profile_shares(profile, ALL_CLUSTERS, feature, describer->other_shares);
        write_share(out, feature->name,
                    profile->summary.features.labels[feature->first_level + trait.level],
                    describer->shares[trait.level], describer->other_shares[trait.level]);
    } else if (feature->column->kind == KIND_TIME)
        write_time(out, profile, cluster, feature);
    else
        write_number(out, profile, cluster, feature);
    if (trait.level != MISSING_LEVEL && missing >= NOTABLY_MISSING)
        appendStringInfo(out, "; %s missing", describe_share(missing));
    appendStringInfoChar(out, ')');
}

static Description phrase(const Describer *describer, int cluster, const Trait *traits, int count)
{
    Description description = {.trait_count = Max(count, 1)};
    StringInfoData out;

    initStringInfo(&out);
    for (int i = 0; i < count; i++) {
        const double z_score = signed_z_score(describer, cluster, traits[i]);

        appendStringInfoString(&out, i > 0 ? TRAIT_SEPARATOR : "");
        description.starts[i] = out.len;
        description.traits[i] = traits[i];
        description.traits[i].direction = (z_score >= NOTABLE) - (z_score <= -NOTABLE);
        write_trait(&out, describer, cluster, traits[i]);
    }
    description.text = pstrdup(count > 0 ? out.data : "no trait");
    pfree(out.data);
    return description;
}

/* Describe a cluster, and if it has a twin, let the last trait be what tells them apart. */
static Description describe(const Describer *describer, int cluster, int twin)
{
    Trait traits[MOST_TRAITS];
    Trait ranked[MOST_CANDIDATES + 1];
    int count = choose_traits(describer, cluster, traits);
    bool has_difference = twin >= 0 && rank_traits(describer, cluster, twin, ranked) > 0;

    for (int i = 0; i < count && has_difference; i++)
        has_difference =
            traits[i].feature != ranked[0].feature || traits[i].level != ranked[0].level;
    if (has_difference) {
        count = Min(count + 1, MOST_TRAITS);
        traits[count - 1] = ranked[0];
    }
    return phrase(describer, cluster, traits, count);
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

Description *describe_clusters(const Profile *profile)
{
    const int k = profile->summary.tally.k;
    const size_t share_bytes = space_levels(&profile->summary.features.space) * sizeof(double);
    const Describer describer = {profile, palloc(share_bytes), palloc(share_bytes)};
    Description *descriptions = palloc(k * sizeof(Description));

    for (int cluster = 0; cluster < k; cluster++)
        descriptions[cluster] = k > 1 ? describe(&describer, cluster, -1)
                                      : (Description){pstrdup("all rows"), .trait_count = 1};

    const int *twins = find_twins(descriptions, k);

    for (int cluster = 0; cluster < k; cluster++) {
        if (twins[cluster] >= 0)
            descriptions[cluster] = describe(&describer, cluster, twins[cluster]);
    }
    twins = find_twins(descriptions, k);
    for (int cluster = 0; cluster < k; cluster++) {
        if (twins[cluster] >= 0)
            descriptions[cluster].text =
                psprintf("%s [cluster %d]", descriptions[cluster].text, cluster + 1);
    }
    return descriptions;
}

static Describer describer_for(const Profile *profile, Trait trait)
{
    const size_t bytes = trait.feature->level_count * sizeof(double);

    return (Describer){profile, palloc(bytes), palloc(bytes)};
}

double trait_z_score(const Profile *profile, int cluster, Trait trait)
{
    const Describer describer = describer_for(profile, trait);

    return signed_z_score(&describer, cluster, trait);
}

char *describe_trait(const Profile *profile, int cluster, Trait trait)
{
    const Describer describer = describer_for(profile, trait);
    StringInfo out = makeStringInfo();

    write_trait(out, &describer, cluster, trait);
    return out->data;
}
