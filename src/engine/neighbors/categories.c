/* Distances and sketches from sparse shares, in time linear in the levels that occur. */
#include "engine/neighbors/categories.h"

#include <math.h>
#include <string.h>

static bool is_manhattan(const Categories *categories)
{
    return categories->space->metric == METRIC_MANHATTAN;
}

int32_t categories_level(const Categories *categories, int category, double code)
{
    const Category *own = &categories->list[category];
    double level = categories->space->level_start[category] + category + code;

    return level < own->missing_level && own->mismatch > 0 ? (int32_t)level : own->missing_level;
}

static void weigh_levels(Host *host, Categories *categories, const Points *points)
{
    const Space *space = categories->space;

    for (int64_t i = 0; i < points->count && space->categories > 0; i++) {
        for (int j = 0; j < space->categories; j++) {
            int32_t level = categories_level(categories, j, points->rows[i][space->numbers + j]);

            categories->levels[level].share += points_weight(points, i);
        }
        host_check_at(host, i, space->categories);
    }
}

/* Turn a category's weights into shares, and fill in what follows from them. */
static void describe_category(Categories *categories, int index)
{
    Category *category = &categories->list[index];
    int count = categories->space->level_start[index + 1] - categories->space->level_start[index];
    CategoryLevel *levels = categories->levels + category->missing_level - count;
    double total = 0;
    double minor_norm = 0; /* the norm without any level that holds most of the weight */

    for (int level = 0; level < count; level++)
        total += levels[level].share;
    for (int level = 0; level < count; level++) {
        double share = total > 0 ? levels[level].share / total : 0;
        int column = category->first_column + level % SKETCH_COLUMNS;
        int32_t tag = level % SKETCH_COLUMNS * TAGS_PER_COLUMN + level / SKETCH_COLUMNS;

        levels[level] = (CategoryLevel){.tag = tag, .column = column, .share = share};
        category->norm += share * share;
        minor_norm += share > 0.5 ? 0 : share * share;
        categories->column_norms[column] += is_manhattan(categories) ? share : share * share;
    }
    for (int level = 0; level < count; level++) {
        const double share = levels[level].share;
        double apart = is_manhattan(categories) ? 1 - share : (1 + category->norm) / 2 - share;

        /* The same, in a form that keeps its digits as the share nears 1. */
        if (share > 0.5 && !is_manhattan(categories))
            apart = ((1 - share) * (1 - share) + minor_norm) / 2;
        levels[level].to_missing = category->mismatch * apart;
    }
    levels[count] = (CategoryLevel){.tag = NO_TAG};
}

Categories categories_of_points(Host *host, const Points *points)
{
    const Space *space = points->space;
    Categories categories = {
        .space = space,
        .list = host_alloc(host, space->categories, sizeof(Category)),
        .folded = host_alloc(host, space->categories, sizeof(int)),
        .levels =
            host_alloc_zero(host, space_levels(space) + space->categories, sizeof(CategoryLevel)),
    };

    for (int j = 0; j < space->categories; j++) {
        int count = space->level_start[j + 1] - space->level_start[j];

        categories.list[j] = (Category){
            .missing_level = space->level_start[j + 1] + j,
            .first_column = categories.sketch_width,
            .columns = (int)smaller(count, SKETCH_COLUMNS),
            .mismatch = is_manhattan(&categories) ? sqrt(space->mismatch[j]) : space->mismatch[j],
        };
        categories.sketch_width += categories.list[j].columns;
        if (count > SKETCH_COLUMNS)
            categories.folded[categories.folded_count++] = j;
    }
    categories.column_norms = host_alloc_zero(host, categories.sketch_width, sizeof(double));
    weigh_levels(host, &categories, points);
    for (int j = 0; j < space->categories; j++)
        describe_category(&categories, j);
    return categories;
}

void categories_free(Host *host, Categories *categories)
{
    host_free_all(host, categories->list, categories->folded, categories->levels,
                  categories->column_norms);
}

double categories_row_dissimilarity(const Categories *categories, const int32_t *a,
                                    const int32_t *b)
{
    double sum = 0;

    for (int j = 0; j < categories->space->categories; j++) {
        const Category *category = &categories->list[j];

        if (a[j] == category->missing_level || b[j] == category->missing_level)
            sum += categories->levels[a[j]].to_missing + categories->levels[b[j]].to_missing;
        else
            sum += (a[j] != b[j]) * category->mismatch;
    }
    return sum;
}

static int32_t next_level(const LevelShare *shares)
{
    return shares != NULL ? shares->level : INT32_MAX;
}

double categories_centre_sqdist(const Categories *categories, const LevelShare *a,
                                const LevelShare *b)
{
    double sum = 0;

    for (int j = 0; j < categories->space->categories; j++) {
        const Category *category = &categories->list[j];
        double squares = 0;
        double overlap = 0; /* of the difference with the shares among all rows */
        int32_t level;

        while ((level = (int32_t)smaller(next_level(a), next_level(b))) < category->missing_level) {
            double difference = shares_take(&a, level) - shares_take(&b, level);

            squares += difference * difference;
            overlap += difference * categories->levels[level].share;
        }

        double missing =
            shares_take(&a, category->missing_level) - shares_take(&b, category->missing_level);

        /* The share that is missing is spread over the levels as they are in all rows. */
        squares += missing * (2 * overlap + missing * category->norm);
        sum += squares > 0 ? squares * category->mismatch / 2 : 0;
    }
    return sum;
}

LevelShare *shares_of_row(const Categories *categories, const int32_t *levels, LevelShare *items)
{
    LevelShare *first = NULL;

    for (int j = categories->space->categories - 1; j >= 0; j--) {
        items[j] = (LevelShare){.next = first, .level = levels[j], .share = 1};
        first = &items[j];
    }
    return first;
}

LevelShare *shares_blend(LevelShare *a, double a_part, LevelShare *b, double b_part)
{
    LevelShare *first = NULL;

    for (LevelShare **link = &first; a != NULL || b != NULL; link = &(*link)->next) {
        if (a != NULL && b != NULL && a->level == b->level) {
            a->share += (b->share - a->share) * b_part;
            *link = a;
            a = a->next;
            b = b->next;
        } else if (b == NULL || (a != NULL && a->level < b->level)) {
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

/* Sketch the category whose levels start the list, and step past them. */
static void sketch_category(const Categories *categories, const Category *category,
                            const LevelShare **shares, double *sketch)
{
    const LevelShare *item = *shares;

    while (next_level(*shares) < category->missing_level)
        *shares = (*shares)->next;

    double missing = shares_take(shares, category->missing_level);

    for (; next_level(item) < category->missing_level; item = item->next) {
        const CategoryLevel *level = &categories->levels[item->level];

        sketch[level->column] +=
            item->share * (is_manhattan(categories) ? 1 : item->share + 2 * missing * level->share);
    }
    for (int j = category->first_column; j < category->first_column + category->columns; j++) {
        double unseen = missing * categories->column_norms[j];

        sketch[j] = is_manhattan(categories)
                        ? (sketch[j] + unseen) * category->mismatch / 2
                        : sqrt((sketch[j] + missing * unseen) * category->mismatch / 2);
    }
}

void categories_sketch(const Categories *categories, const LevelShare *shares, double *sketch)
{
    memset(sketch, 0, categories->sketch_width * sizeof(double));
    for (int j = 0; j < categories->space->categories; j++)
        sketch_category(categories, &categories->list[j], &shares, sketch);
}
