/* Keeping the cheapest of a stream of moves by repeated selection, and then as a binary heap. */
#include "engine/sizes/shortlist.h"

#include <string.h>

static void make_room(Host *host, Shortlist *list)
{
    if (list->count < list->capacity)
        return;
    list->capacity = larger(2 * list->capacity, 4);

    Move *moves = host_alloc(host, list->capacity, sizeof(Move));

    if (list->count > 0)
        memcpy(moves, list->moves, list->count * sizeof(Move));
    host_free(host, list->moves);
    list->moves = moves;
}

/* Hoare's selection: no move before the rank costs more than the one at it, and none after less. */
static void select_rank(Host *host, Move *moves, int64_t count, int64_t rank)
{
    for (int64_t low = 0, high = count - 1; low < high;) {
        const double pivot = moves[rank].cost;
        int64_t i = low;
        int64_t j = high;

        if (high - low > VALUES_PER_CHECK)
            host_check(host);
        while (i <= j) {
            while (moves[i].cost < pivot)
                i++;
            while (pivot < moves[j].cost)
                j--;
            if (i <= j) {
                const Move move = moves[i];

                moves[i++] = moves[j];
                moves[j--] = move;
            }
        }
        low = j < rank ? i : low;
        high = rank < i ? j : high;
    }
}

void shortlist_trim(Host *host, Shortlist *list, double *bound)
{
    if (list->count < 2 * list->quota)
        return;
    select_rank(host, list->moves, list->count, list->quota);
    list->count = list->quota;
    *bound = list->moves[list->quota].cost;
}

void shortlist_offer(Host *host, Shortlist *list, Move move, double *bound)
{
    make_room(host, list);
    list->moves[list->count++] = move;
    shortlist_trim(host, list, bound);
}

static void sift_down(Shortlist *list, int64_t place, Move move)
{
    Move *moves = list->moves;

    for (int64_t child; (child = 2 * place + 1) < list->count; place = child) {
        child += child + 1 < list->count && moves[child + 1].cost < moves[child].cost;
        if (!(moves[child].cost < move.cost))
            break;
        moves[place] = moves[child];
    }
    moves[place] = move;
}

void shortlist_close(Host *host, Shortlist *list)
{
    for (int64_t place = list->count / 2 - 1; place >= 0; place--) {
        host_check_at(host, place, 1);
        sift_down(list, place, list->moves[place]);
    }
}

void shortlist_push(Host *host, Shortlist *list, Move move)
{
    make_room(host, list);

    int64_t place = list->count++;

    for (; place > 0 && move.cost < list->moves[(place - 1) / 2].cost; place = (place - 1) / 2)
        list->moves[place] = list->moves[(place - 1) / 2];
    list->moves[place] = move;
}

void shortlist_pop(Shortlist *list)
{
    list->count--;
    sift_down(list, 0, list->moves[list->count]);
}
