/*
 * Merging clusters greedily by Ward's cost, the rise in SSE ("Hierarchical grouping to optimize an
 * objective function", 1963), in about k * k * width steps.
 *
 * Each cluster remembers its cheapest partner.  A merge brings no cluster closer to a third, so
 * only those that were paired with one of the two need a new partner.
 */
#include "engine/kmeans/merge.h"

#include <math.h>
#include <string.h>

typedef struct Member {
    double weight;
    double cost; /* of merging with its partner */
    int partner; /* the cheapest among the later clusters, or -1 */
    bool is_merged;
} Member;

_Static_assert(sizeof(Member) <= MERGE_BYTES_PER_CLUSTER, "see merge.h");

static void find_partner(Host *host, const Lloyd *lloyd, Member *members, int a)
{
    Member *member = &members[a];

    member->cost = INFINITY;
    member->partner = -1;
    for (int b = a + 1; b < lloyd->k; b++) {
        if (members[b].is_merged)
            continue;

        double sqdist =
            centre_sqdist(lloyd->view->space, lloyd_centre(lloyd, a), lloyd_centre(lloyd, b));
        double cost =
            sqdist * member->weight * (members[b].weight / (member->weight + members[b].weight));

        if (cost < member->cost) {
            member->cost = cost;
            member->partner = b;
        }
    }
    host_check(host);
}

static int cheapest_member(const Member *members, int count)
{
    int cheapest = 0;

    for (int a = 1; a < count; a++)
        cheapest = members[a].cost < members[cheapest].cost ? a : cheapest;
    return cheapest;
}

static void merge_pair(const Lloyd *lloyd, Member *members, int a, int b)
{
    const double share = members[b].weight / (members[a].weight + members[b].weight);
    const double *other = lloyd_centre(lloyd, b);
    double *centre = lloyd_centre(lloyd, a);

    for (size_t j = 0; j < lloyd->width; j++)
        centre[j] += share * (other[j] - centre[j]);
    centre_normalise(lloyd->view->space, centre);
    members[a].weight += members[b].weight;
    members[b] = (Member){.cost = INFINITY, .partner = -1, .is_merged = true};
}

/* The last centres fill the holes, so that most keep their numbers. */
static void close_holes(Lloyd *lloyd, const Member *members, int k)
{
    int last = lloyd->k;

    for (int hole = 0; hole < k; hole++) {
        if (!members[hole].is_merged)
            continue;
        while (members[--last].is_merged)
            ;
        memcpy(lloyd_centre(lloyd, hole), lloyd_centre(lloyd, last), lloyd->width * sizeof(double));
    }
    lloyd->k = k;
}

void merge_clusters(Host *host, Lloyd *lloyd, int k)
{
    if (lloyd->k <= k)
        return;

    Member *members = host_alloc(host, lloyd->k, sizeof(Member));

    for (int a = 0; a < lloyd->k; a++) {
        members[a] = (Member){.weight = sums_record(&lloyd->sums, a)[RECORD_WEIGHT]};
        sums_move_centre(&lloyd->sums, a, lloyd_centre(lloyd, a));
    }
    for (int a = 0; a < lloyd->k; a++)
        find_partner(host, lloyd, members, a);
    for (int left = lloyd->k; left > k; left--) {
        const int a = cheapest_member(members, lloyd->k);
        const int b = members[a].partner;

        merge_pair(lloyd, members, a, b);
        for (int other = 0; other < b; other++) {
            if (members[other].partner == a || members[other].partner == b)
                find_partner(host, lloyd, members, other);
        }
    }
    close_holes(lloyd, members, k);
    host_free(host, members);
}
