/*
 * Many nearest-neighbour chains at once (after Murtagh, 1983; and Yu and others' ParChain, 2021).
 *
 * Each round asks a batch of clusters for their nearest, and merges those that name each other.  A
 * cluster that waits on another is its follower.  When a cluster merges, its followers fall idle.
 * An idle cluster is asked again at once if it has followers of its own, which continues a chain.
 * Otherwise it starts a new chain, and each merge pays for only a few of those.  So there are O(n)
 * questions even if one hub is everyone's nearest.  A round costs no more than its questions, so
 * points along a line, with one merge a round, are quick too.
 *
 * A cluster follows another only at a cost above the other's own, so no tie or rounding error can
 * close a loop.
 */
#include "engine/linkage/forest.h"

#define STARTS_PER_MERGE 2
#define FEWEST_STARTS 32
#define FIRST_SCOUTS 8
#define QUESTIONS_PER_SCOUT 32

typedef enum State { STATE_IDLE, STATE_ASKED, STATE_FOLLOWING, STATE_GONE } State;

typedef struct Link {
    int32_t first_follower;
    int32_t next; /* among the followers of its nearest; once gone, the cluster that took it in */
    int32_t previous;
    uint8_t state;
    bool is_pooled;
    int32_t merged_in; /* the round */
} Link;

typedef struct Chains {
    Forest *forest;
    Link *links;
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

static void ask(Chains *chains, int32_t cluster)
{
    const Forest *forest = chains->forest;

    if (chains->links[cluster].state != STATE_IDLE ||
        (forest->is_frozen != NULL && forest->is_frozen(forest, cluster)))
        return;
    chains->links[cluster].state = STATE_ASKED;
    chains->batch[chains->batch_count++] = cluster;
}

static void make_idle(Chains *chains, int32_t cluster)
{
    Link *link = &chains->links[cluster];

    link->state = STATE_IDLE;
    if (link->first_follower != NO_CLUSTER) {
        ask(chains, cluster);
    } else if (!link->is_pooled) {
        link->is_pooled = true;
        chains->pool[chains->pool_count++] = cluster;
    }
}

static void follow(Chains *chains, int32_t cluster, int32_t leader)
{
    Link *links = chains->links;

    links[cluster].state = STATE_FOLLOWING;
    links[cluster].previous = NO_CLUSTER;
    links[cluster].next = links[leader].first_follower;
    if (links[cluster].next != NO_CLUSTER)
        links[links[cluster].next].previous = cluster;
    links[leader].first_follower = cluster;
    ask(chains, leader);
}

static void stop_following(Chains *chains, int32_t cluster)
{
    Link *links = chains->links;
    const Link *link = &links[cluster];

    if (link->previous != NO_CLUSTER)
        links[link->previous].next = link->next;
    else
        links[chains->nearest[cluster].cluster].first_follower = link->next;
    if (link->next != NO_CLUSTER)
        links[link->next].previous = link->previous;
}

static void retire(Chains *chains, int32_t cluster)
{
    Link *links = chains->links;

    for (int32_t other = links[cluster].first_follower; other != NO_CLUSTER;
         other = links[other].next)
        make_idle(chains, other);
    links[cluster].first_follower = NO_CLUSTER;
    links[cluster].state = STATE_GONE;
    links[cluster].merged_in = chains->round;
}

static void merge(Chains *chains, int32_t cluster, int32_t follower, double cost)
{
    stop_following(chains, follower);
    retire(chains, cluster);
    retire(chains, follower);

    int32_t kept = chains->forest->merge(chains->forest, cluster, follower, cost);

    chains->links[kept == cluster ? follower : cluster].next = kept;
    make_idle(chains, kept);
    chains->remaining--;
}

/* The nearest of a cluster's followers. */
static Neighbour nearest_follower(const Chains *chains, int32_t cluster)
{
    Neighbour best = NO_NEIGHBOUR;

    for (int32_t other = chains->links[cluster].first_follower; other != NO_CLUSTER;
         other = chains->links[other].next) {
        Neighbour follower = {chains->nearest[other].cost, other};

        if (is_nearer(cluster, follower, best))
            best = follower;
    }
    return best;
}

static void take_answer(Chains *chains, int32_t cluster)
{
    Neighbour answer = chains->nearest[cluster];
    Neighbour follower = nearest_follower(chains, cluster);
    const Link *leader = &chains->links[answer.cluster];

    if (follower.cluster != NO_CLUSTER && follower.cost <= answer.cost)
        merge(chains, cluster, follower.cluster, follower.cost);
    else if (leader->merged_in == chains->round)
        make_idle(chains, cluster);
    else if (leader->state == STATE_FOLLOWING &&
             answer.cost <= chains->nearest[answer.cluster].cost)
        merge(chains, cluster, answer.cluster, answer.cost);
    else
        follow(chains, cluster, answer.cluster);
}

static void start_chains(Chains *chains, int64_t count)
{
    int64_t end = chains->batch_count + count;

    while (chains->batch_count < end && chains->pool_count > 0) {
        int32_t cluster = chains->pool[--chains->pool_count];

        chains->links[cluster].is_pooled = false;
        ask(chains, cluster);
    }
}

static bool goes_on(const Chains *chains)
{
    return chains->remaining > chains->goal && chains->batch_count > 0;
}

/* Ask the batch, and gather the next.  Returns the count of merges. */
static int64_t run_round(Chains *chains)
{
    Forest *forest = chains->forest;
    int32_t *asked = chains->batch;
    const int32_t count = chains->batch_count;
    const int32_t before = chains->remaining;

    chains->batch = chains->spare_batch;
    chains->spare_batch = asked;
    chains->batch_count = 0;
    chains->round++;
    forest->find_nearest(forest, asked, count, chains->nearest);
    for (int32_t i = 0; i < count && chains->remaining > chains->goal; i++) {
        take_answer(chains, asked[i]);
        host_check_at(forest->host, i, 1024);
    }
    return before - chains->remaining;
}

static void ask_scouts(Chains *chains, int32_t *scouts, int32_t count)
{
    for (int32_t i = 0; i < count; i++) {
        while (chains->links[scouts[i]].state == STATE_GONE)
            scouts[i] = chains->links[scouts[i]].next;
        ask(chains, scouts[i]);
    }
}

/* Merge on behalf of so many scouts, until they are stuck or the questions are spent. */
static void settle_scouts(Chains *chains, int32_t *scouts, int32_t count, int64_t *questions)
{
    ask_scouts(chains, scouts, count);
    while (*questions > 0 && goes_on(chains)) {
        *questions -= larger(chains->batch_count, FIRST_SCOUTS);
        run_round(chains);
        ask_scouts(chains, scouts, count);
    }
}

static bool is_stuck(const Chains *chains, int32_t cluster)
{
    while (chains->links[cluster].state == STATE_FOLLOWING)
        cluster = chains->nearest[cluster].cluster;
    return chains->forest->is_frozen(chains->forest, cluster);
}

/*
 * Behind a frozen hub the scouts are soon stuck; with none they would draw in everyone.  A few go
 * ahead to freeze it, since each of its merges sends all who wait on it to be asked again.
 */
static void send_scouts(Chains *chains)
{
    Forest *forest = chains->forest;
    int32_t *scouts = host_alloc(forest->host, forest->scouts, sizeof(int32_t));
    int64_t questions = (int64_t)QUESTIONS_PER_SCOUT * forest->scouts;

    for (int32_t i = 0; i < forest->scouts; i++)
        scouts[i] = (int32_t)((int64_t)i * forest->count / forest->scouts);
    settle_scouts(chains, scouts, (int32_t)smaller(FIRST_SCOUTS, forest->scouts), &questions);
    settle_scouts(chains, scouts, forest->scouts, &questions);
    for (int32_t i = 0; i < forest->scouts; i++) {
        scouts[i] = is_stuck(chains, scouts[i]) ? scouts[i] : NO_CLUSTER;
        host_check(forest->host);
    }
    forest->report_scouts(forest, scouts);
    host_free(forest->host, scouts);
}

void merge_reciprocal_pairs(Forest *forest, int32_t remaining)
{
    Host *host = forest->host;
    Chains chains = {
        .forest = forest,
        .links = host_alloc(host, forest->count, sizeof(Link)),
        .nearest = host_alloc(host, forest->count, sizeof(Neighbour)),
        .batch = host_alloc(host, forest->count, sizeof(int32_t)),
        .spare_batch = host_alloc(host, forest->count, sizeof(int32_t)),
        .pool = host_alloc(host, forest->count, sizeof(int32_t)),
        .remaining = forest->count,
        .goal = remaining,
    };

    for (int32_t i = 0; i < forest->count; i++) {
        chains.links[i] = (Link){.first_follower = NO_CLUSTER};
        make_idle(&chains, i);
    }
    if (forest->scouts > 0)
        send_scouts(&chains);
    start_chains(&chains, forest->count / 8 + FEWEST_STARTS);
    while (goes_on(&chains)) {
        start_chains(&chains, STARTS_PER_MERGE * run_round(&chains));
        if (chains.batch_count == 0)
            start_chains(&chains, FEWEST_STARTS);
    }
    host_free(host, chains.links);
    host_free(host, chains.nearest);
    host_free(host, chains.batch);
    host_free(host, chains.spare_batch);
    host_free(host, chains.pool);
}
