/*
 * The transportation problem: give rows to fixed centres at the least cost, so that each cluster's
 * load lies between two limits.  A row's mass is a whole number, so loads are exact.
 */
#ifndef ENGINE_SIZES_TRANSPORT_H
#define ENGINE_SIZES_TRANSPORT_H

#include "engine/centroids/centres.h"
#include "engine/sizes/shortlist.h"

typedef struct Transport {
    /* Set by the caller, before transport_init. */
    int k;
    int64_t count;
    const double *const *positions;
    const int64_t *masses; /* NULL when all are 1 */

    /* If set, each row's present cluster or -1.  Staying there costs less by the loyalty. */
    const int32_t *incumbents;
    double loyalty;

    /* Set by the caller, before each solution.  The limits must leave room for the total mass. */
    const Centres *centres;
    int64_t *least; /* [k] */
    int64_t *most;
    double *prices; /* k that are a guess, and then the answer; and room for more */

    /*
     * A guess at how far the prices will move apart, or infinity.  Dearer moves are listed only if
     * they prove needed.  Each solution sets it for a next one that is like it.
     */
    double reach;

    /* The answer. */
    int32_t *labels; /* below 0 for a row that is split */
    int64_t *loads;
    int split_slots;
    int32_t *split_rows; /* per slot: a row, or -1 */
    int64_t *pieces;     /* [split_slots][k]: its mass in each cluster */
    double work;         /* steps so far */

    /* Private. */
    int lanes;        /* k, padded for vectors */
    Shortlist *lists; /* [from][to] */
    double *bounds;   /* [from][lanes]: no move that is not listed costs less */
    double *cheapest; /* [from][to]: nor does any move */
    int64_t *targets;
    double *costs; /* [SIFT_ROWS][lanes] */
    double *guess;
    struct PathNode *visits;
} Transport;

void transport_init(Host *host, Transport *transport);
void transport_free(Host *host, Transport *transport);

/* The least bytes that it takes.  The lists grow with the rows that have to move. */
double transport_memory(int64_t count, int k);

/* Find the optimum.  Rows of mass 1 stay whole; of others, about k are split. */
void transport_solve(Host *host, Transport *transport);

/* Move some of a row's mass, whatever the limits. */
void transport_move(Host *host, Transport *transport, int32_t row, int from, int to, int64_t mass);

/*
 * The optimal prices leave rows exactly on borders.  Shift them, by no more than the reach, so that
 * the only rows left there are those that no prices could part.
 */
void transport_clear_borders(Host *host, Transport *transport, double reach);

static inline int64_t transport_mass(const Transport *transport, int64_t row)
{
    return transport->masses != NULL ? transport->masses[row] : 1;
}

#endif
