/* The notices about likely placeholders, and about categories that had no say. */
#include "features/notices.h"

#include "miscadmin.h"

#include "engine/runtime/sorting.h"
#include "features/place.h"
#include "pg/backend.h"

#define MOST_FEATURES_NAMED 10

/* A category had no say if its importance is this little above what chance would give. */
#define IDLE_IMPORTANCE 0.01
#define FEWEST_ROWS_TO_TELL 100

static void write_values(StringInfo out, const Feature *feature, ColumnShape *shape)
{
    qsort(shape->placeholders, shape->placeholder_count, sizeof(double), compare_doubles);
    for (int i = 0; i < shape->placeholder_count; i++)
        appendStringInfo(out, "%s%s", i > 0 ? ", " : "",
                         number_to_text(feature->column->kind, shape->placeholders[i]));
    appendStringInfo(out, " in \"%s\"", feature->name);
}

void notice_placeholders(Host *host, const FeatureSpace *features, ColumnShape *shapes)
{
    int count = 0;

    for (int j = 0; j < features->space.numbers; j++)
        count += shapes[j].placeholder_count > 0;
    if (count == 0 || !notice_is_allowed(host, NOTICE_PLACEHOLDERS))
        return;

    const Feature *feature = feature_list(features);
    StringInfoData list;

    initStringInfo(&list);
    for (int named = 0; named < Min(count, MOST_FEATURES_NAMED); feature++) {
        if (!is_category(feature) && shapes[feature->slot].placeholder_count > 0) {
            appendStringInfoString(&list, named++ > 0 ? "; " : "");
            write_values(&list, feature, &shapes[feature->slot]);
        }
    }
    if (count > MOST_FEATURES_NAMED)
        appendStringInfo(&list, "; and more in %d other features", count - MOST_FEATURES_NAMED);
    notice_disallow(host, NOTICE_PLACEHOLDERS);
    ereport(NOTICE,
            errmsg("some values are so far out that they look like placeholders: %s", list.data),
            features->space.low != NULL
                ? errdetail("Each counts as the nearest ordinary value of its feature.")
                : 0,
            errhint("If they stand for \"unknown\", make them NULL with nullif()."),
            errhidecontext(true));
}

void notice_stray_places(Host *host, const PlaceSlots *place, int64 count, const double *row)
{
    if (!notice_is_allowed(host, NOTICE_STRAY_PLACES))
        return;
    notice_disallow(host, NOTICE_STRAY_PLACES);
    ereport(NOTICE,
            errmsg_plural("a place in (%s) lies far from all the others: %s",
                          "some places in (%s) lie far from all the others, such as %s", count,
                          place->name, place_text(row[place->latitude], row[place->longitude])),
            errdetail("Each counts as lying at the edge of the others."),
            errhint("If they stand for \"unknown\", make them NULL. If they are real, pass the "
                    "option \"scale\": \"standard\"."),
            errhidecontext(true));
}

/* Its R^2, or NaN if it has only one level or no weight. */
static double category_importance(const Space *space, const Tally *tally, int category)
{
    const int first = space->level_start[category];
    const int count = space->level_start[category + 1] - first;
    double *overall = palloc0(count * sizeof(double));
    double within = 0;

    for (size_t cluster = 0; cluster < (size_t)tally->k; cluster++) {
        const double *weights = tally->level_weights + cluster * space_levels(space) + first;

        within += level_squares(weights, count);
        for (int i = 0; i < count; i++)
            overall[i] += weights[i];
    }

    const double total = level_squares(overall, count);

    pfree(overall);
    return total > 0 && space->mismatch[category] > 0 ? 1 - within / total : NAN;
}

void notice_idle_categories(Host *host, const FeatureSpace *features, const Tally *tally)
{
    const Space *space = &features->space;
    const double rows = tally_totals(tally).rows;
    StringInfoData names;
    int count = 0;

    if (space->categories == 0 || tally->k < 2 || rows < FEWEST_ROWS_TO_TELL ||
        !notice_is_allowed(host, NOTICE_IDLE_CATEGORIES))
        return;
    initStringInfo(&names);
    for (const Column *column = features->columns;
         column < features->columns + features->column_count; column++) {
        const double importance =
            column->kind == KIND_CATEGORY
                ? category_importance(space, tally, column->slot - space->numbers)
                : NAN;

        CHECK_FOR_INTERRUPTS();
        if (importance > IDLE_IMPORTANCE + tally->k / rows)
            return;
        if (!isnan(importance) && count++ < MOST_FEATURES_NAMED)
            appendStringInfo(&names, "%s\"%s\"", count > 1 ? ", " : "", column->name);
    }
    if (count == 0)
        return;
    if (count > MOST_FEATURES_NAMED)
        appendStringInfo(&names, " and %d more", count - MOST_FEATURES_NAMED);
    notice_disallow(host, NOTICE_IDLE_CATEGORIES);
    ereport(NOTICE, errmsg("the clusters do not differ in any category: %s", names.data),
            errhint("To give a category more say, raise it to 4 or more in the option "
                    "\"feature_weights\"."),
            errhidecontext(true));
}

void notice_fewer_clusters(Host *host, int clusters, int k)
{
    if (clusters >= k || !notice_is_allowed(host, NOTICE_FEWER_CLUSTERS))
        return;
    notice_disallow(host, NOTICE_FEWER_CLUSTERS);
    ereport(NOTICE,
            errmsg_plural("found only %d cluster, where k is %d",
                          "found only %d clusters, where k is %d", clusters, clusters, k),
            errdetail("There are too few different rows for more."));
}
