/*
 * Collecting the user's own distances, and linking them in a matrix: O(n^2) time and memory.  Pairs
 * come in any order, so they are kept by order of arrival, and copied into order of id at the end.
 */
#include "linkage/tree_pairs.h"

#include "miscadmin.h"
#include "utils/float.h"

#include "engine/linkage/linkage.h"

static int code_of(Host *host, Pairs *pairs, const char *id)
{
    const Label label = {id, (int)strlen(id)};
    int code = levels_find(&pairs->ids, label);

    if (code >= 0)
        return code;
    code = levels_add(&pairs->ids, label);
    if (code == pairs->capacity) {
        pairs->capacity = 2 * pairs->capacity + 8;
        pairs->distances = code == 0
                               ? palloc(pairs->capacity * sizeof(double *))
                               : repalloc(pairs->distances, pairs->capacity * sizeof(double *));
    }
    pairs->distances[code] = host_alloc(host, code, sizeof(double));
    for (int other = 0; other < code; other++)
        pairs->distances[code][other] = NAN;
    return code;
}

static double *distance_between(const Pairs *pairs, int a, int b)
{
    return &pairs->distances[Max(a, b)][Min(a, b)];
}

void pairs_add(Host *host, Pairs *pairs, const char *id_a, const char *id_b, double distance)
{
    int a = code_of(host, pairs, id_a);
    int b = code_of(host, pairs, id_b);

    if (a == b || isnan(distance))
        return;
    if (distance < 0 || distance > MAX_MAGNITUDE)
        ereport(ERROR, errcode(ERRCODE_NUMERIC_VALUE_OUT_OF_RANGE),
                errmsg("the distance between \"%s\" and \"%s\" is out of range", id_a, id_b),
                errdetail("It is %g, and must be from 0 to %g.", distance, MAX_MAGNITUDE));

    double *known = distance_between(pairs, a, b);

    if (!isnan(*known) && *known != distance)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("\"%s\" and \"%s\" are given two different distances", id_a, id_b),
                errdetail("They are %s and %s.", float8out_internal(*known),
                          float8out_internal(distance)),
                errhint("Give each pair once, as with WHERE id_a < id_b."));
    *known = distance + 0.0;
}

Tree tree_of_pairs(Host *host, const Pairs *pairs, const Options *options)
{
    const int32 count = pairs->ids.count;
    const char **arrivals = palloc(count * sizeof(char *));
    Tree tree = {.method = linkage_options(options)->method,
                 .metric = GIVEN_DISTANCES,
                 .id_count = count,
                 .ids = palloc(count * sizeof(char *))};

    for (int32 i = 0; i < count; i++)
        arrivals[i] = pairs->ids.levels[i].label.bytes;

    const int32 *order = order_ids(host, arrivals, count);
    Matrix matrix = matrix_create(host, count);

    for (int32 a = 0; a < count; a++) {
        double *row = matrix_row(&matrix, a);

        CHECK_FOR_INTERRUPTS();
        tree.ids[a] = arrivals[order[a]];
        for (int32 b = 0; b < a; b++) {
            row[b] = *distance_between(pairs, order[a], order[b]);
            if (isnan(row[b]))
                ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                        errmsg("there is no distance between \"%s\" and \"%s\"", tree.ids[b],
                               tree.ids[a]),
                        errhint("Every two ids need one. Give unrelated pairs a large distance."));
        }
    }
    tree.dendrogram = link_distances(host, &matrix, tree.method);
    host_join_threads(host);
    matrix_free(host, &matrix);
    return tree;
}
