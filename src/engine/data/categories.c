/*
 * Sparse shares of levels.  A gap costs time in the levels that occur in the two clusters.
 *
 * A sketch deals a category's levels into a few columns, each of which holds the norm of its
 * levels' shares.  By the triangle inequality, norms differ by no more than the vectors do.
 */
#include "engine/data/categories.h"

#include <math.h>
#include <string.h>

static bool is_manhattan(const Categories *categories)
{
    return categories->space->metric == METRIC_MANHATTAN;
}

int32_t categories_slot(const Categories *categories, int category, double code)
{
    const Category *own = &categories->list[category];
    double slot = categories->space->level_start[category] + category + code;

    return slot < own->missing_slot && own->mismatch > 0 ? (int32_t)slot : own->missing_slot;
}

static void weigh_slots(Host *host, Categories *categories, const Points *points)
{
    const Space *space = categories->space;

    for (int64_t i = 0; i < points->count && space->categories > 0; i++) {
        for (int j = 0; j < space->categories; j++) {
            int32_t slot = categories_slot(categories, j, points->rows[i][space->numbers + j]);

            categories->slots[slot].share += points_weight(points, i);
        }
        host_check_at(host, i, 16);
    }
}

/* Turn a category's weights into shares, and fill in what follows from them. */
static void describe_category(Categories *categories, int index)
{
    Category *category = &categories->list[index];
    int count = categories->space->level_start[index + 1] - categories->space->level_start[index];
    Slot *slots = categories->slots + category->missing_slot - count;
    double total = 0;

    for (int level = 0; level < count; level++)
        total += slots[level].share;
    for (int level = 0; level < count; level++) {
        double share = total > 0 ? slots[level].share / total : 0;
        int column = category->first_column + level % MAX_CATEGORY_COLUMNS;
        int32_t tag = level % MAX_CATEGORY_COLUMNS * TAGS_PER_COLUMN + level / MAX_CATEGORY_COLUMNS;

        slots[level] = (Slot){.tag = tag, .column = column, .share = share};
        category->norm += share * share;
        categories->column_norms[column] += is_manhattan(categories) ? share : share * share;
    }
    for (int level = 0; level < count; level++) {
        double rest = is_manhattan(categories) ? 1 : (1 + category->norm) / 2;

        slots[level].to_missing = category->mismatch * fmax(0, rest - slots[level].share);
    }
    slots[count] = (Slot){.tag = NO_TAG};
}

Categories categories_of_points(Host *host, const Points *points)
{
    const Space *space = points->space;
    Categories categories = {
        .space = space,
        .list = host_alloc(host, space->categories, sizeof(Category)),
        .crowded = host_alloc(host, space->categories, sizeof(int)),
        .slots = host_alloc_zero(host, space_levels(space) + space->categories, sizeof(Slot)),
    };

    for (int j = 0; j < space->categories; j++) {
        int count = space->level_start[j + 1] - space->level_start[j];

        categories.list[j] = (Category){
            .missing_slot = space->level_start[j + 1] + j,
            .first_column = categories.sketch_width,
            .columns = (int)smaller(count, MAX_CATEGORY_COLUMNS),
            .mismatch = is_manhattan(&categories) ? sqrt(space->mismatch[j]) : space->mismatch[j],
        };
        categories.sketch_width += categories.list[j].columns;
        if (count > MAX_CATEGORY_COLUMNS)
            categories.crowded[categories.crowded_count++] = j;
    }
    categories.column_norms = host_alloc_zero(host, categories.sketch_width, sizeof(double));
    weigh_slots(host, &categories, points);
    for (int j = 0; j < space->categories; j++)
        describe_category(&categories, j);
    return categories;
}

void categories_free(Host *host, Categories *categories)
{
    host_free(host, categories->list);
    host_free(host, categories->crowded);
    host_free(host, categories->slots);
    host_free(host, categories->column_norms);
}

double categories_row_dissimilarity(const Categories *categories, const int32_t *a,
                                    const int32_t *b)
{
    double gap = 0;

    for (int j = 0; j < categories->space->categories; j++) {
        const Category *category = &categories->list[j];

        if (a[j] == category->missing_slot || b[j] == category->missing_slot)
            gap += categories->slots[a[j]].to_missing + categories->slots[b[j]].to_missing;
        else
            gap += (a[j] != b[j]) * category->mismatch;
    }
    return gap;
}

/* Step a mix past a slot, and give the share that the slot has in it. */
static double take_share(const MixEntry **mix, int32_t slot)
{
    const MixEntry *entry = *mix;

    if (entry == NULL || entry->slot != slot)
        return 0;
    *mix = entry->next;
    return entry->share;
}

static int32_t next_slot(const MixEntry *mix)
{
    return mix != NULL ? mix->slot : INT32_MAX;
}

double categories_mix_sqdist(const Categories *categories, const MixEntry *a, const MixEntry *b)
{
    double gap = 0;

    for (int j = 0; j < categories->space->categories; j++) {
        const Category *category = &categories->list[j];
        double squares = 0;
        double overlap = 0; /* of the difference with the shares among all rows */
        int32_t slot;

        while ((slot = (int32_t)smaller(next_slot(a), next_slot(b))) < category->missing_slot) {
            double difference = take_share(&a, slot) - take_share(&b, slot);

            squares += difference * difference;
            overlap += difference * categories->slots[slot].share;
        }

        double missing =
            take_share(&a, category->missing_slot) - take_share(&b, category->missing_slot);

        squares += missing * (2 * overlap + missing * category->norm);
        gap += squares > 0 ? squares * category->mismatch / 2 : 0;
    }
    return gap;
}

MixEntry *mix_of_row(const Categories *categories, const int32_t *slots, MixEntry *entries)
{
    MixEntry *first = NULL;

    for (int j = categories->space->categories - 1; j >= 0; j--) {
        entries[j] = (MixEntry){.next = first, .slot = slots[j], .share = 1};
        first = &entries[j];
    }
    return first;
}

MixEntry *mix_blend(MixEntry *a, double a_part, MixEntry *b, double b_part)
{
    MixEntry *first = NULL;

    for (MixEntry **link = &first; a != NULL || b != NULL; link = &(*link)->next) {
        if (a != NULL && b != NULL && a->slot == b->slot) {
            a->share += (b->share - a->share) * b_part;
            *link = a;
            a = a->next;
            b = b->next;
        } else if (b == NULL || (a != NULL && a->slot < b->slot)) {
            a->share *= a_part;
            *link = a;
            a = a->next;
        } else {
            b->share *= b_part;
            *link = b;
            b = b->next;
        }
    }
    return first;
}

/* Sketch the category at which the mix stands, and step past it. */
static void sketch_category(const Categories *categories, const Category *category,
                            const MixEntry **mix, double *sketch)
{
    const MixEntry *entry = *mix;

    while (next_slot(*mix) < category->missing_slot)
        *mix = (*mix)->next;

    double missing = take_share(mix, category->missing_slot);

    for (; next_slot(entry) < category->missing_slot; entry = entry->next) {
        const Slot *slot = &categories->slots[entry->slot];

        sketch[slot->column] +=
            entry->share *
            (is_manhattan(categories) ? 1 : entry->share + 2 * missing * slot->share);
    }
    for (int j = category->first_column; j < category->first_column + category->columns; j++) {
        double unseen = missing * categories->column_norms[j];

        sketch[j] = is_manhattan(categories)
                        ? (sketch[j] + unseen) * category->mismatch / 2
                        : sqrt((sketch[j] + missing * unseen) * category->mismatch / 2);
    }
}

void categories_sketch(const Categories *categories, const MixEntry *mix, double *sketch)
{
    memset(sketch, 0, categories->sketch_width * sizeof(double));
    for (int j = 0; j < categories->space->categories; j++)
        sketch_category(categories, &categories->list[j], &mix, sketch);
}
