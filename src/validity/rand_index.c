/*
 * The adjusted Rand index (Hubert and Arabie, 1985).  It counts pairs of rows, in whole numbers, so
 * their order cannot matter.  Memory grows with the combinations of labels that occur.
 */
#include "call/group.h"

#include "catalog/pg_type.h"

#include "input/label_map.h"

PG_FUNCTION_INFO_V1(cluster_rand_index_transition);
PG_FUNCTION_INFO_V1(cluster_rand_index_final);

enum { BY_A, BY_B, BY_BOTH, GROUPINGS };

typedef struct Agreement {
    LabelMap *labels[GROUPINGS];
    uint64 pairs[GROUPINGS]; /* of rows that share a label */
    uint64 rows;
} Agreement;

static Agreement *agreement_create(FunctionCallInfo fcinfo, const RowGroup *group)
{
    MemoryContext previous = MemoryContextSwitchTo(group->context);
    Agreement *agreement = palloc0(sizeof(Agreement));

    for (int by = 0; by < GROUPINGS; by++)
        agreement->labels[by] = label_map_create(
            group->host, by == BY_BOTH ? INT8OID : get_fn_expr_argtype(fcinfo->flinfo, 1 + by),
            PG_GET_COLLATION());
    MemoryContextSwitchTo(previous);
    return agreement;
}

static int64 count_label(Agreement *agreement, int by, Datum value)
{
    const LabelCount *label = label_map_add(agreement->labels[by], value);

    agreement->pairs[by] += label->rows - 1;
    return label->number;
}

static void add_labels(FunctionCallInfo fcinfo, RowGroup *group)
{
    if (group->state == NULL)
        group->state = agreement_create(fcinfo, group);
    if (PG_ARGISNULL(1 + BY_A) || PG_ARGISNULL(1 + BY_B))
        return;

    Agreement *agreement = group->state;
    const int64 a = count_label(agreement, BY_A, PG_GETARG_DATUM(1 + BY_A));
    const int64 b = count_label(agreement, BY_B, PG_GETARG_DATUM(1 + BY_B));

    count_label(agreement, BY_BOTH, Int64GetDatum(a << 32 | b));
    if (++agreement->rows > PG_UINT32_MAX)
        ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                errmsg("adjusted_rand_index can compare at most %u rows", PG_UINT32_MAX),
                errhint("Compare a sample of the rows."));
}

Datum cluster_rand_index_transition(PG_FUNCTION_ARGS)
{
    static const Signature signature = {.features = 1,
                                        .options = NO_ARGUMENT,
                                        .k = NO_ARGUMENT,
                                        .weight = NO_ARGUMENT,
                                        .id = NO_ARGUMENT,
                                        .add_row = add_labels,
                                        .memory_hint =
                                            "Or compare labellings with fewer clusters."};

    return group_transition(fcinfo, &signature);
}

Datum cluster_rand_index_final(PG_FUNCTION_ARGS)
{
    const Agreement *agreement = ((RowGroup *)PG_GETARG_POINTER(0))->state;

    if (agreement->rows == 0)
        PG_RETURN_NULL();

    const uint64 *pairs = agreement->pairs;
    const uint64 all = agreement->rows * (agreement->rows - 1) / 2;
    const double both = (double)pairs[BY_BOTH];
    const double only_a = (double)(pairs[BY_A] - pairs[BY_BOTH]);
    const double only_b = (double)(pairs[BY_B] - pairs[BY_BOTH]);
    const double neither = (double)(all - pairs[BY_A] - (pairs[BY_B] - pairs[BY_BOTH]));

    if (only_a == 0 && only_b == 0)
        PG_RETURN_FLOAT8(1);
    PG_RETURN_FLOAT8(2 * (both * neither - only_a * only_b) /
                     ((both + only_a) * (only_a + neither) + (both + only_b) * (only_b + neither)));
}
