/* Which k of a sweep to suggest, and how sure that is. */
#ifndef ENGINE_VALIDITY_SUGGESTION_H
#define ENGINE_VALIDITY_SUGGESTION_H

#include <stdbool.h>

typedef enum Clarity { CLARITY_NONE, CLARITY_WEAK, CLARITY_CLEAR } Clarity;

/* What is known of one k. */
typedef struct Evidence {
    int k;
    double sse;
    double valley;
    bool cuts_a_shape; /* see saddle.h; false until it has been looked at */
} Evidence;

typedef struct Suggestion {
    int k;
    Clarity clarity;
    bool stops_short;  /* more clusters stand apart than the sweep reached */
    bool cuts_a_shape; /* the rows have deep gaps, and yet a border runs through a dense region */
} Suggestion;

/*
 * The evidence is for k = 1 to count, and then for so many larger k, of which the first is
 * count + 1.  There are none of those only if the last SSE is 0.  It suggests no fewer than
 * min_k, unless count is fewer.
 */
Suggestion suggest_k(const Evidence *evidence, int count, int beyond, int min_k);

/* Whether the rows have gaps deep enough that a cut through a shape would be news. */
bool suggestion_has_gaps(Suggestion suggestion, const Evidence *evidence);

#endif
