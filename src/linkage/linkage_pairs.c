/*
 * linkage_pairs_agg: linkage from the user's own distances, in O(n^2) time and memory.  Pairs come
 * in any order, so they are kept by the ids' order of arrival, and copied into a matrix at the end.
 */
#include "call/group.h"

#include "miscadmin.h"
#include "utils/float.h"
#include "utils/lsyscache.h"

#include "engine/linkage/linkage.h"
#include "features/levels.h"
#include "linkage/tree.h"

#include <math.h>

PG_FUNCTION_INFO_V1(cluster_linkage_pairs_transition);
PG_FUNCTION_INFO_V1(cluster_linkage_pairs_final);

enum { ID_A = 1, ID_B, DISTANCE, OPTIONS };

typedef struct Pairs {
    FmgrInfo outputs[2]; /* of the two ids' types */
    Levels ids;          /* coded in their order of arrival */
    double **distances;  /* per id: to each earlier one, or NaN */
    int capacity;
} Pairs;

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

/* Add a distance, or NaN for none.  What it keeps goes in the current memory context. */
static void pairs_add(Host *host, Pairs *pairs, const char *id_a, const char *id_b, double distance)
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

/* It leaves the pairs as they are: as a window function, the aggregate may add more. */
static Tree tree_of_pairs(Host *host, const Pairs *pairs, const Options *options)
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

static const char *id_text(FunctionCallInfo fcinfo, Pairs *pairs, int argument)
{
    if (PG_ARGISNULL(argument))
        ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("an id is NULL"),
                errhint("Leave out the pairs that lack an id."));
    return id_to_text(&pairs->outputs[argument - ID_A], PG_GETARG_DATUM(argument));
}

static void add_pair(FunctionCallInfo fcinfo, RowGroup *group)
{
    if (group->state == NULL) {
        Pairs *pairs = group->state = MemoryContextAllocZero(group->context, sizeof(Pairs));

        for (int argument = ID_A; argument <= ID_B; argument++) {
            Oid function;
            bool is_varlena;

            getTypeOutputInfo(get_fn_expr_argtype(fcinfo->flinfo, argument), &function,
                              &is_varlena);
            fmgr_info_cxt(function, &pairs->outputs[argument - ID_A], group->context);
        }
    }

    Pairs *pairs = group->state;
    const char *id_a = id_text(fcinfo, pairs, ID_A);
    const char *id_b = id_text(fcinfo, pairs, ID_B);
    MemoryContext previous = MemoryContextSwitchTo(group->context);

    pairs_add(group->host, pairs, id_a, id_b,
              PG_ARGISNULL(DISTANCE) ? NAN : PG_GETARG_FLOAT8(DISTANCE));
    MemoryContextSwitchTo(previous);
}

Datum cluster_linkage_pairs_transition(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = DISTANCE,
                                        .options = OPTIONS,
                                        .add_row = add_pair,
                                        .option_table = &pairs_option_table,
                                        .memory_hint =
                                            "Or link fewer ids: every two of them take 16 bytes."};

    return group_transition(fcinfo, &signature);
}

Datum cluster_linkage_pairs_final(PG_FUNCTION_ARGS)
{
    const RowGroup *group = (RowGroup *)PG_GETARG_POINTER(0);
    const Pairs *pairs = group->state;
    const size_t bytes_before = group->host->memory_used;
    Tree tree = tree_of_pairs(group->host, pairs, group->options);

    group->host->memory_used = bytes_before;
    PG_RETURN_POINTER(tree_store(&tree));
}
