/* Comparing the traits that segments were named for with those that they have. */
#include "segment/run/meaning.h"

#include "miscadmin.h"

#include "explain/description.h"

#include <math.h>

/* A level that a segment was named for lacking stays rare up to this share. */
#define RARE 0.15

/*
 * The features may come in another order.  Returns false if today's rows do not have the level at
 * all.
 */
static bool find_trait_today(const Profile *named, const Profile *today, Trait *trait)
{
    const Feature *was = trait->feature;

    for (trait->feature = today->features; strcmp(trait->feature->name, was->name) != 0;)
        trait->feature++;
    if (!is_category(was) || trait->level == MISSING_LEVEL)
        return true;

    const char *label = named->summary.features.labels[was->first_level + trait->level];

    for (trait->level = 0; trait->level < trait->feature->level_count; trait->level++) {
        if (strcmp(today->summary.features.labels[trait->feature->first_level + trait->level],
                   label) == 0)
            return true;
    }
    return false;
}

static bool is_still_rare(const Profile *today, int segment, Trait trait)
{
    if (!is_category(trait.feature) || trait.level == MISSING_LEVEL || trait.direction > 0)
        return false;

    double *shares = palloc(trait.feature->level_count * sizeof(double));

    profile_shares(today, segment, trait.feature, shares);
    return !(shares[trait.level] > RARE);
}

/*
 * A trait is lost once a description would no longer name it, and it is half as strong.  Without
 * the second condition, one that was barely notable would come and go each night.
 */
static char *lost_trait(const Profile *named, int was, Trait trait, const Profile *today,
                        int segment)
{
    const double strength = fabs(trait_z_score(named, was, trait));
    Trait now = trait;

    now.other = ALL_CLUSTERS;
    if (!find_trait_today(named, today, &now))
        return trait.direction < 0 ? NULL
                                   : psprintf("had %s, and no row has that level now",
                                              describe_trait(named, was, trait));
    if (trait.direction * trait_z_score(today, segment, now) >= fmin(NOTABLE, strength / 2) ||
        is_still_rare(today, segment, now))
        return NULL;
    if (profile_missing_share(today, segment, now.feature) == 1)
        now.level = MISSING_LEVEL;

    /* The segment's own figure may be as it was, while that of all the rows has come to it. */
    const char *overall = word_trait(today, segment, now, NULL).other_figure;

    return psprintf("had %s, and now has %s against %s for all rows",
                    describe_trait(named, was, trait), describe_trait(today, segment, now),
                    overall != NULL ? overall : describe_mean(today, ALL_CLUSTERS, now.feature));
}

char **find_lost_meanings(const Model *named, const Model *summary, const int *counterparts)
{
    const Profile then = model_profile(named);
    const Profile today = model_profile(summary);
    const Description *descriptions = describe_clusters(&then, "segment");
    char **losses = palloc0(summary->tally.k * sizeof(char *));

    Assert(then.feature_count == today.feature_count);
    for (int segment = 0; segment < summary->tally.k; segment++) {
        const int was = counterparts != NULL ? counterparts[segment] : segment;

        CHECK_FOR_INTERRUPTS();
        if (was < 0)
            continue;
        if (summary->tally.totals[segment].weight == 0)
            losses[segment] = pstrdup("has no rows");
        for (int i = 0; i < descriptions[was].trait_count && losses[segment] == NULL; i++) {
            const Trait trait = descriptions[was].traits[i];

            if (trait.feature != NULL && trait.direction != 0)
                losses[segment] = lost_trait(&then, was, trait, &today, segment);
        }
    }
    return losses;
}
