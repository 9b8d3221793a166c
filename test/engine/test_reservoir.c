/* The sample of distinct rows and the majority vote, against naive versions. */
#include "support.h"

#include "engine/sampling/majority.h"
#include "engine/sampling/reservoir.h"

#include <math.h>

enum { DISTINCT = 3000, STREAM = 20000, CAPACITY = 200 };

static TestHost test;

static Draw draw_of(int value, uint64_t seed)
{
    return (Draw){scramble(seed * DISTINCT + value), value % 100 == 0 ? 1e6 : 1 + value % 3, 1, 1};
}

static void offer(Reservoir *reservoir, int value, uint64_t seed)
{
    double row = value;

    reservoir_offer(reservoir, draw_of(value, seed), &row);
}

static void any_order_and_any_split_give_one_sample(void)
{
    for (uint64_t seed = 0; seed < 40; seed++) {
        int stream[STREAM];
        int copies[DISTINCT] = {0};
        Random random = {seed};

        test_host_init(&test, 1);

        Reservoir whole = reservoir_create(&test.host, 1, CAPACITY, INFINITY);
        Reservoir halves[2] = {reservoir_create(&test.host, 1, CAPACITY, INFINITY),
                               reservoir_create(&test.host, 1, CAPACITY, INFINITY)};

        for (int i = 0; i < STREAM; i++) {
            stream[i] = (int)random_below(&random, seed % 4 == 0 ? CAPACITY : DISTINCT);
            copies[stream[i]]++;
            offer(&whole, stream[i], seed);
        }
        for (int i = STREAM - 1; i >= 0; i--)
            offer(&halves[i < 700], stream[i], seed);
        reservoir_lower(&halves[0], halves[1].threshold);
        for (int i = 0; i < halves[1].count; i++)
            reservoir_offer(&halves[0], halves[1].draws[i], &halves[1].rows[i]);

        CHECK(whole.threshold == halves[0].threshold && whole.count == halves[0].count &&
                  whole.count <= CAPACITY && whole.count > CAPACITY / 2,
              "seed %d: %d and %d rows", (int)seed, whole.count, halves[0].count);
        CHECK((isinf(whole.threshold) != 0) == (seed % 4 == 0), "seed %d", (int)seed);
        for (int i = 0; i < whole.count; i++) {
            const Draw *other = reservoir_find(&halves[0], whole.draws[i].hash);

            CHECK(other != NULL && other->copies == copies[(int)whole.rows[i]] &&
                      whole.draws[i].copies == other->copies,
                  "seed %d, row %g", (int)seed, whole.rows[i]);
        }
        test_host_clear(&test);
    }
}

static void chances_give_unbiased_totals(void)
{
    const int seeds = 300;
    double estimate = 0;

    for (int seed = 0; seed < seeds; seed++) {
        test_host_init(&test, 1);

        Reservoir reservoir = reservoir_create(&test.host, 1, CAPACITY, INFINITY);

        for (int value = 0; value < DISTINCT; value++)
            offer(&reservoir, value, seed);
        for (int value = 0; value < DISTINCT; value += 100)
            CHECK(reservoir_find(&reservoir, draw_of(value, seed).hash), "important row %d", value);
        for (int i = 0; i < reservoir.count; i++)
            estimate += 1 / reservoir_chance(&reservoir, &reservoir.draws[i]) / seeds;
        test_host_clear(&test);
    }
    CHECK(is_close(estimate, DISTINCT, 0.02), "%g rows", estimate);
}

static void a_dominant_row_leads_any_vote(void)
{
    Random random = {1};

    for (int round = 0; round < 2000; round++) {
        Vote parts[3] = {{0}};
        int copies = 0;

        for (int i = 0; i < 60; i++) {
            uint64_t hash =
                random_unit(&random) < 0.68 ? 7 : 8 + random_below(&random, 1 + round % 3);

            copies += hash == 7;
            vote_merge(&parts[random_below(&random, 3)], (Vote){hash, 1, 1});
        }
        vote_merge(&parts[0], parts[1]);
        vote_merge(&parts[0], parts[2]);
        CHECK(vote_is_won_by(&parts[0], copies) == (copies > 40), "%d copies", copies);
        CHECK(copies <= 40 || (parts[0].leader == 7 && vote_is_promising(&parts[0])), "round %d",
              round);
    }
}

int main(void)
{
    RUN(any_order_and_any_split_give_one_sample);
    RUN(chances_give_unbiased_totals);
    RUN(a_dominant_row_leads_any_vote);
    return 0;
}
