/*
 * The adjusted Rand index (Hubert and Arabie, "Comparing Partitions", 1985).  It counts pairs of
 * rows, in whole numbers, so their order cannot matter.  Memory grows with the combinations of
 * labels that occur.
 */
#include "call/group.h"

#include "catalog/pg_type.h"

#include "input/label_map.h"

PG_FUNCTION_INFO_V1(cluster_rand_index_transition);
PG_FUNCTION_INFO_V1(cluster_rand_index_final);

enum { BY_A, BY_B, BY_BOTH, GROUPINGS };

typedef struct PairCounts {
    LabelMap *labels[GROUPINGS];
    uint64 pairs[GROUPINGS]; /* of rows that share a label */
    uint64 rows;
} PairCounts;

static PairCounts *pair_counts_create(FunctionCallInfo fcinfo, const RowGroup *group)
{
    MemoryContext previous = MemoryContextSwitchTo(group->context);
    PairCounts *counts = palloc0(sizeof(PairCounts));

    for (int by = 0; by < GROUPINGS; by++)
        counts->labels[by] = label_map_create(
            group->host, by == BY_BOTH ? INT8OID : get_fn_expr_argtype(fcinfo->flinfo, 1 + by),
            PG_GET_COLLATION());
    MemoryContextSwitchTo(previous);
    return counts;
}

static int64 count_label(PairCounts *counts, int by, Datum value)
{
    const LabelCount *label = label_map_add(counts->labels[by], value);

    counts->pairs[by] += label->rows - 1;
    return label->number;
}

static void add_labels(FunctionCallInfo fcinfo, RowGroup *group)
{
    if (group->state == NULL)
        group->state = pair_counts_create(fcinfo, group);
    if (PG_ARGISNULL(1 + BY_A) || PG_ARGISNULL(1 + BY_B))
        return;

    PairCounts *counts = group->state;
    const int64 a = count_label(counts, BY_A, PG_GETARG_DATUM(1 + BY_A));
    const int64 b = count_label(counts, BY_B, PG_GETARG_DATUM(1 + BY_B));

    count_label(counts, BY_BOTH, Int64GetDatum(a << 32 | b));
    if (++counts->rows > PG_UINT32_MAX)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("adjusted_rand_index can compare at most %u rows", PG_UINT32_MAX),
                errhint("Compare a sample of the rows."));
}

Datum cluster_rand_index_transition(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 1,
                                        .add_row = add_labels,
                                        .memory_hint =
                                            "Or compare labellings with fewer clusters."};

    return group_transition(fcinfo, &signature);
}

Datum cluster_rand_index_final(PG_FUNCTION_ARGS)
{
    const PairCounts *counts = ((RowGroup *)PG_GETARG_POINTER(0))->state;

    if (counts->rows == 0)
        PG_RETURN_NULL();

    const uint64 *pairs = counts->pairs;
    const uint64 all = counts->rows * (counts->rows - 1) / 2;
    const double both = (double)pairs[BY_BOTH];
    const double only_a = (double)(pairs[BY_A] - pairs[BY_BOTH]);
    const double only_b = (double)(pairs[BY_B] - pairs[BY_BOTH]);
    const double neither = (double)(all - pairs[BY_A] - (pairs[BY_B] - pairs[BY_BOTH]));

    if (only_a == 0 && only_b == 0)
        PG_RETURN_FLOAT8(1);
    PG_RETURN_FLOAT8(2 * (both * neither - only_a * only_b) /
                     ((both + only_a) * (only_a + neither) + (both + only_b) * (only_b + neither)));
}
