/* The few rows of one cluster that are cheapest to move to one other. */
#ifndef ENGINE_SIZES_SHORTLIST_H
#define ENGINE_SIZES_SHORTLIST_H

#include "engine/runtime/host.h"

typedef struct Move {
    double cost;
    int32_t row;
} Move;

typedef struct Shortlist {
    Move *moves;
    int64_t count;
    int64_t capacity;
    int64_t quota; /* it keeps at least so many of the moves that it is offered */
    int64_t taken; /* a count for its user */
} Shortlist;

/* While it is being filled.  It may drop moves, and then lowers the bound to the least of them. */
void shortlist_offer(Host *host, Shortlist *list, Move move, double *bound);

/* Drop moves in that way, if it has twice its quota.  Close it afterwards. */
void shortlist_trim(Host *host, Shortlist *list, double *bound);

/* End the filling.  From then on it is a heap, with the cheapest move first. */
void shortlist_close(Host *host, Shortlist *list);
void shortlist_push(Host *host, Shortlist *list, Move move);
void shortlist_pop(Shortlist *list);

#endif
