/* The arcs of the graph that transport.c searches: where each row is, and its cheapest moves. */
#ifndef ENGINE_SIZES_TRANSPORT_ARCS_H
#define ENGINE_SIZES_TRANSPORT_ARCS_H

#include "engine/sizes/transport.h"

/* Put each row in its cheapest cluster.  A list is sized by what the last solution took from it. */
void arcs_start(Host *host, Transport *transport);

/* A list has run out.  Fill all those of its cluster again, and lengthen any that was short. */
void arcs_refill(Host *host, Transport *transport, int from);

/* The mass in each cluster of the split row that has this label. */
static inline int64_t *transport_pieces(const Transport *transport, int32_t label)
{
    return transport->pieces + (size_t)(-1 - label) * transport->k;
}

/* How much of a row is in a cluster. */
static inline int64_t transport_held(const Transport *transport, int64_t row, int cluster)
{
    const int32_t label = transport->labels[row];

    if (label < 0)
        return transport_pieces(transport, label)[cluster];
    return label == cluster ? transport_mass(transport, row) : 0;
}

#endif
