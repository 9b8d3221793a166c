/*
 * The nearest-neighbour chain algorithm, with many chains at once so that queries come in batches.
 * See Murtagh, "A Survey of Recent Advances in Hierarchical Clustering Algorithms" (1983), and Yu
 * and others, "ParChain: A Framework for Parallel Hierarchical Agglomerative Clustering using
 * Nearest-Neighbor Chain" (2021).  It takes O(n) queries.
 *
 * A chain leads from a cluster to its nearest, to that one's nearest, and so on, until two are each
 * other's nearest.  Those can merge at once: no other merge can bring anything nearer to them.
 *
 * Each round finds the nearest of a batch of clusters.  Each then merges, or follows its nearest,
 * which joins the next batch.  When a cluster merges, its followers become idle.  An idle cluster
 * with followers of its own is queued at once, which continues their chain.  Any other waits in a
 * pool, and each merge takes only a few from there.  So a cluster that is the nearest of all the
 * others does not cause n queries each time it merges.
 *
 * A cluster follows another only at a cost above the other's own, so no tie or rounding error can
 * close a loop.
 */
#include "engine/linkage/agglomeration.h"

/* The new chains to start for each merge, and the fewest: enough to fill threads and packets. */
#define STARTS_PER_MERGE 2
#define FEWEST_STARTS 32

typedef enum ChainState { STATE_IDLE, STATE_QUEUED, STATE_FOLLOWING, STATE_GONE } ChainState;

typedef struct ChainLink {
    int32_t first_follower;
    int32_t next; /* among the followers of its nearest */
    int32_t previous;
    uint8_t state; /* a ChainState */
    bool is_pooled;
    int32_t merged_in; /* the round in which it last merged */
} ChainLink;

typedef struct Chains {
    Agglomeration *clusters;
    ChainLink *links;
    Neighbour *nearest;
    int32_t *batch; /* for the next round */
    int32_t batch_count;
    int32_t *spare_batch;
    int32_t *pool; /* every idle cluster, and some that no longer are */
    int32_t pool_count;
    int32_t round;
    int32_t remaining;
    int32_t goal; /* to stop at */
} Chains;

static void enqueue(Chains *chains, int32_t cluster)
{
    const Agglomeration *clusters = chains->clusters;

    if (chains->links[cluster].state != STATE_IDLE ||
        (clusters->is_frozen != NULL && clusters->is_frozen(clusters, cluster)))
        return;
    chains->links[cluster].state = STATE_QUEUED;
    chains->batch[chains->batch_count++] = cluster;
}

static void make_idle(Chains *chains, int32_t cluster)
{
    ChainLink *link = &chains->links[cluster];

    link->state = STATE_IDLE;
    if (link->first_follower != NO_POINT) {
        enqueue(chains, cluster);
    } else if (!link->is_pooled) {
        link->is_pooled = true;
        chains->pool[chains->pool_count++] = cluster;
    }
}

static void follow(Chains *chains, int32_t cluster, int32_t leader)
{
    ChainLink *links = chains->links;

    links[cluster].state = STATE_FOLLOWING;
    links[cluster].previous = NO_POINT;
    links[cluster].next = links[leader].first_follower;
    if (links[cluster].next != NO_POINT)
        links[links[cluster].next].previous = cluster;
    links[leader].first_follower = cluster;
    enqueue(chains, leader);
}

static void stop_following(Chains *chains, int32_t cluster)
{
    ChainLink *links = chains->links;
    const ChainLink *link = &links[cluster];

    if (link->previous != NO_POINT)
        links[link->previous].next = link->next;
    else
        links[chains->nearest[cluster].point].first_follower = link->next;
    if (link->next != NO_POINT)
        links[link->next].previous = link->previous;
}

/* Take a cluster that is about to merge out of the chains. */
static void retire(Chains *chains, int32_t cluster)
{
    ChainLink *links = chains->links;

    for (int32_t other = links[cluster].first_follower; other != NO_POINT;
         other = links[other].next)
        make_idle(chains, other);
    links[cluster].first_follower = NO_POINT;
    links[cluster].state = STATE_GONE;
    links[cluster].merged_in = chains->round;
}

static void merge(Chains *chains, int32_t cluster, int32_t follower, double cost)
{
    stop_following(chains, follower);
    retire(chains, cluster);
    retire(chains, follower);

    int32_t kept = chains->clusters->merge(chains->clusters, cluster, follower, cost);

    make_idle(chains, kept);
    chains->remaining--;
}

/* The nearest of a cluster's followers. */
static Neighbour nearest_follower(const Chains *chains, int32_t cluster)
{
    Neighbour best = NO_NEIGHBOUR;

    for (int32_t other = chains->links[cluster].first_follower; other != NO_POINT;
         other = chains->links[other].next) {
        Neighbour follower = {chains->nearest[other].cost, other};

        if (is_nearer(cluster, follower, best))
            best = follower;
    }
    return best;
}

/* If its nearest has merged in this round, what was found is out of date. */
static void act_on_nearest(Chains *chains, int32_t cluster)
{
    Neighbour nearest = chains->nearest[cluster];
    Neighbour follower = nearest_follower(chains, cluster);
    const ChainLink *leader = &chains->links[nearest.point];

    if (follower.point != NO_POINT && follower.cost <= nearest.cost)
        merge(chains, cluster, follower.point, follower.cost);
    else if (leader->merged_in == chains->round)
        make_idle(chains, cluster);
    else if (leader->state == STATE_FOLLOWING &&
             nearest.cost <= chains->nearest[nearest.point].cost)
        merge(chains, cluster, nearest.point, nearest.cost);
    else
        follow(chains, cluster, nearest.point);
}

static void start_chains(Chains *chains, int64_t count)
{
    int64_t end = chains->batch_count + count;

    while (chains->batch_count < end && chains->pool_count > 0) {
        int32_t cluster = chains->pool[--chains->pool_count];

        chains->links[cluster].is_pooled = false;
        enqueue(chains, cluster);
    }
}

/* Query the batch, and gather the next.  Returns the count of merges. */
static int64_t run_round(Chains *chains)
{
    Agglomeration *clusters = chains->clusters;
    int32_t *queries = chains->batch;
    const int32_t count = chains->batch_count;
    const int32_t before = chains->remaining;

    chains->batch = chains->spare_batch;
    chains->spare_batch = queries;
    chains->batch_count = 0;
    chains->round++;
    clusters->find_nearest(clusters, queries, count, chains->nearest);
    for (int32_t i = 0; i < count && chains->remaining > chains->goal; i++) {
        act_on_nearest(chains, queries[i]);
        host_check_at(clusters->host, i, 1024);
    }
    return before - chains->remaining;
}

void merge_by_nn_chains(Agglomeration *clusters, int32_t remaining)
{
    Host *host = clusters->host;
    Chains chains = {
        .clusters = clusters,
        .links = host_alloc(host, clusters->count, sizeof(ChainLink)),
        .nearest = host_alloc(host, clusters->count, sizeof(Neighbour)),
        .batch = host_alloc(host, clusters->count, sizeof(int32_t)),
        .spare_batch = host_alloc(host, clusters->count, sizeof(int32_t)),
        .pool = host_alloc(host, clusters->count, sizeof(int32_t)),
        .remaining = clusters->count,
        .goal = remaining,
    };

    for (int32_t i = 0; i < clusters->count; i++) {
        chains.links[i] = (ChainLink){.first_follower = NO_POINT};
        make_idle(&chains, i);
    }
    start_chains(&chains, clusters->count / 8 + FEWEST_STARTS);
    while (chains.remaining > chains.goal && chains.batch_count > 0) {
        start_chains(&chains, STARTS_PER_MERGE * run_round(&chains));
        if (chains.batch_count == 0)
            start_chains(&chains, FEWEST_STARTS);
    }
    host_free_all(host, chains.links, chains.nearest, chains.batch, chains.spare_batch,
                  chains.pool);
}
