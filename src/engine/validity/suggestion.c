/*
 * Suggesting k, from two signs that fail in different ways.
 *
 * The kink: without clusters the SSE falls as a power of k, so the true k is where that power drops
 * most.  But a square has a kink at 4.  The valley (valley.c) is 0 without clusters, but is as deep
 * for too few of them as for all.  So the valley says whether, and the two together say where.
 */
#include "engine/validity/suggestion.h"

#include <math.h>

/* These were tuned on the SIPU sets, and on generated tables of one blob and of several. */
#define CLEAR_VALLEY 0.4
#define CLEAR_KINK 1.25
/* A shallower valley is weak evidence, if it times the kink (up to a limit) is WEAK_PRODUCT. */
#define WEAK_VALLEY 0.15
#define WEAK_PRODUCT 0.35
#define WEAK_KINK_LIMIT 3
/*
 * Groups of clusters stand further apart than the clusters do, so merit grows as this power of k.
 */
#define CREDIT_POWER 0.3
/* A k that cuts through a shape keeps this share of its merit. */
#define CUT_MERIT 0.5
/* Without a valley, a kink this sharp is suggested, if its step removes such a share of the SSE. */
#define SHARP_KINK 2
#define LEAST_STEP 0.02
/* To count as having more clusters, a k past the sweep needs this valley, and these margins. */
#define BEYOND_VALLEY 0.2
#define MARGIN_SHARE 0.02
#define MARGIN_CLUSTERS 0.5
/* An SSE that stops falling would make the kink infinite. */
#define LARGEST_KINK 1000

/* The power of k at which the SSE falls, on the way to k. */
static double fall_to(const Evidence *evidence, int k)
{
    return log(evidence[k - 2].sse / evidence[k - 1].sse) / log(k / (k - 1.0));
}

static double kink_at(const Evidence *evidence, int k)
{
    if (evidence[k - 1].sse == 0)
        return LARGEST_KINK;

    const double before = fall_to(evidence, k);
    const double after = fall_to(evidence, k + 1);

    return before < LARGEST_KINK * after ? fmax(before / after, 0) : LARGEST_KINK;
}

/* The k that lies furthest below the chord of the curve, which starts just before least. */
static int knee_of(const Evidence *evidence, int least, int count)
{
    const Evidence *start = &evidence[least - 2];
    const double slope = (start->sse - evidence[count - 1].sse) / (count - start->k);
    double deepest = 0;
    int knee = count;

    for (int k = least; k < count; k++) {
        double depth = start->sse - (k - start->k) * slope - evidence[k - 1].sse;

        if (depth > deepest) {
            deepest = depth;
            knee = k;
        }
    }
    return knee;
}

/* For when there is no valley: the sharpest kink, which overlapping clusters leave, or the knee. */
static int convenient_k(const Evidence *evidence, int least, int count)
{
    double sharpest = SHARP_KINK;
    int best = count >= least ? knee_of(evidence, least, count) : count;

    for (int k = least; k <= count && evidence[k - 1].sse > 0; k++) {
        if (kink_at(evidence, k) > sharpest &&
            evidence[k - 2].sse - evidence[k - 1].sse > LEAST_STEP * evidence[0].sse) {
            sharpest = kink_at(evidence, k);
            best = k;
        }
    }
    return best;
}

static Clarity clarity_at(const Evidence *evidence, int k)
{
    const double valley = evidence[k - 1].valley;
    const double kink = kink_at(evidence, k);

    if (valley >= CLEAR_VALLEY)
        return kink >= CLEAR_KINK && !evidence[k - 1].cuts_a_shape ? CLARITY_CLEAR : CLARITY_WEAK;

    /* Any few values end in an SSE of 0, so that kink is no evidence. */
    if (valley < WEAK_VALLEY || evidence[k - 1].sse == 0)
        return CLARITY_NONE;
    return valley * fmin(kink, WEAK_KINK_LIMIT) >= WEAK_PRODUCT ? CLARITY_WEAK : CLARITY_NONE;
}

/* The most clusters that stand apart at any of these k, estimated as k times its valley. */
static double most_apart(const Evidence *evidence, int count, double least_valley)
{
    double most = 0;

    for (int i = 0; i < count; i++) {
        if (evidence[i].valley >= least_valley)
            most = fmax(most, evidence[i].k * evidence[i].valley);
    }
    return most;
}

Suggestion suggest_k(const Evidence *evidence, int count, int beyond, int min_k)
{
    const int least = min_k > 2 ? min_k : 2;
    Suggestion suggestion = {.k = convenient_k(evidence, least, count)};
    double best = 0;

    for (int k = least; k <= count; k++) {
        double merit = kink_at(evidence, k) * sqrt(evidence[k - 1].valley) * pow(k, CREDIT_POWER) *
                       (evidence[k - 1].cuts_a_shape ? CUT_MERIT : 1);

        if (merit > best && clarity_at(evidence, k) != CLARITY_NONE) {
            best = merit;
            suggestion = (Suggestion){.k = k, .clarity = clarity_at(evidence, k)};
        }
    }
    suggestion.stops_short = most_apart(evidence + count, beyond, BEYOND_VALLEY) >
                             most_apart(evidence, count, 0) * (1 + MARGIN_SHARE) + MARGIN_CLUSTERS;

    /*
     * If there are more clusters than max_k, a smaller k stands only as a clear grouping of them.
     */
    if (suggestion.stops_short &&
        (suggestion.clarity != CLARITY_CLEAR || kink_at(evidence, suggestion.k) < SHARP_KINK))
        return (Suggestion){count, CLARITY_WEAK, .stops_short = true};
    return suggestion;
}

bool suggestion_has_gaps(Suggestion suggestion, const Evidence *evidence)
{
    return suggestion.k > 1 &&
           (suggestion.stops_short || evidence[suggestion.k - 1].valley >= CLEAR_VALLEY);
}
