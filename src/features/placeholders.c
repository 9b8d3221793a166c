/* The notice that names likely placeholders, such as 9999-12-31 and -999. */
#include "features/placeholders.h"

#include "pg/backend.h"

#define MOST_FEATURES_NAMED 10

static int compare_doubles(const void *first, const void *second)
{
    const double a = *(const double *)first;
    const double b = *(const double *)second;

    return (a > b) - (a < b);
}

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
