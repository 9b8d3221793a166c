/*
 * The planner decides whether a source is read in parallel, and by how many workers, so its checks
 * and settings all hold.  Its costs are corrected for this reader: rows reach the leader in
 * batches, each takes work that no plan shows, and a table of long arrays is mostly TOAST.
 */
#include "input/scan_plan.h"

#include "access/relation.h"
#include "access/xact.h"
#include "optimizer/cost.h"
#include "optimizer/optimizer.h"
#include "optimizer/paths.h"
#include "storage/bufmgr.h"
#include "tcop/tcopprot.h"
#include "utils/rel.h"

/*
 * The time that workers can take over, in units of cpu_tuple_cost.  With the default settings they
 * start one worker where it breaks even, on tables of 1 to 768 numbers: at some 16 ms of serial
 * reading.
 */
#define BARE_ROW_COST 0.3
#define ROW_COST 0.75
#define TEXT_COST 0.6
#define DECIMAL_COST 0.2
#define BYTE_COST (1 / 3000.0) /* little, for the leader must still copy each */
#define TOAST_BYTE_COST (1 / 120.0)
#define COMPRESSED_BYTE_COST (1 / 100.0)
/* Statistics do not tell whether arrays are compressed in line, as those of wider rows often are.
 */
#define LEAST_COMPRESSED_WIDTH 256
/* A row's header and line pointer. */
#define ROW_OVERHEAD 28
#define ROWS_PER_BATCH 1000
/* Fewer rows do not repay a copy of the plan. */
#define LEAST_BARE_ROWS 500

/* The planner's settings that are corrected. */
typedef struct Costs {
    double row;
    double passing_a_row;
    int least_table_blocks;
} Costs;

static Costs swap_costs(Costs costs)
{
    const Costs were = {cpu_tuple_cost, parallel_tuple_cost, min_parallel_table_scan_size};

    cpu_tuple_cost = costs.row;
    parallel_tuple_cost = costs.passing_a_row;
    min_parallel_table_scan_size = costs.least_table_blocks;
    return were;
}

/* Adds the blocks of a relation, if it has any.  Returns its TOAST table. */
static Oid add_blocks(Oid id, double *blocks)
{
    Relation relation = relation_open(id, AccessShareLock);
    const Oid toast = relation->rd_rel->reltoastrelid;

    if (RELKIND_HAS_TABLE_AM(relation->rd_rel->relkind))
        *blocks += RelationGetNumberOfBlocks(relation);
    relation_close(relation, AccessShareLock);
    return toast;
}

/* How many times larger a plan's tables are with their TOAST tables. */
static double toast_factor(const PlannedStmt *plan)
{
    double own_blocks = 0;
    double toast_blocks = 0;
    ListCell *cell;

    foreach (cell, plan->rtable) {
        const RangeTblEntry *entry = lfirst(cell);
        const Oid toast =
            entry->rtekind == RTE_RELATION ? add_blocks(entry->relid, &own_blocks) : InvalidOid;

        if (OidIsValid(toast))
            add_blocks(toast, &toast_blocks);
    }
    return 1 + toast_blocks / Max(own_blocks, 1);
}

static PlannedStmt *plan_with_costs(const CachedPlanSource *statement, Costs costs)
{
    Query *query = copyObjectImpl(linitial(statement->query_list));
    const Costs own = swap_costs(costs);
    PlannedStmt *volatile plan;

    PG_TRY();
    {
        plan = pg_plan_query(query, statement->query_string, CURSOR_OPT_PARALLEL_OK, NULL);
    }
    PG_FINALLY();
    {
        swap_costs(own);
    }
    PG_END_TRY();
    return plan;
}

/* Whether a node hands on its input's columns as they come. */
static bool keeps_columns(const Plan *node)
{
    ListCell *cell;

    foreach (cell, node->targetlist) {
        const TargetEntry *entry = lfirst(cell);

        if (!IsA(entry->expr, Var) || ((const Var *)entry->expr)->varattno != entry->resno)
            return false;
    }
    return true;
}

/* A Gather computes the columns that only the leader may, such as random(). */
static bool only_gathers(const Plan *top)
{
    return IsA(top, Gather) && !((const Gather *)top)->single_copy && keeps_columns(top);
}

/* Whether it delivers a table's rows as they are stored, which slot_read_plan is quickest at. */
static bool is_bare_scan(const Plan *top)
{
    return IsA(top, SeqScan) && top->qual == NIL && keeps_columns(top);
}

static PlannedStmt *parallel_plan(const CachedPlanSource *statement, const PlannedStmt *usual,
                                  RowWork work)
{
    const Plan *top = usual->planTree;
    const double toast = work.has_arrays ? toast_factor(usual) : 1;
    const bool may_be_compressed = work.has_arrays && top->plan_width >= LEAST_COMPRESSED_WIDTH;
    const double byte_cost =
        (may_be_compressed ? COMPRESSED_BYTE_COST : BYTE_COST) + (toast - 1) * TOAST_BYTE_COST;
    const double row_cost =
        cpu_tuple_cost *
        ((is_bare_scan(top) ? BARE_ROW_COST : ROW_COST) + work.texts * TEXT_COST +
         work.decimals * DECIMAL_COST + (top->plan_width + ROW_OVERHEAD) * byte_cost);
    const bool has_much_to_read = top->plan_rows * row_cost >= parallel_setup_cost;
    const bool has_much_to_search = !is_bare_scan(top) && top->total_cost >= parallel_setup_cost;
    Costs costs = {cpu_tuple_cost, parallel_tuple_cost / ROWS_PER_BATCH,
                   min_parallel_table_scan_size};

    if (has_much_to_read) {
        costs.row = row_cost;
        costs.least_table_blocks = (int)(costs.least_table_blocks / toast);
    } else if (!has_much_to_search)
        return NULL;

    PlannedStmt *plan = plan_with_costs(statement, costs);

    /* The added cost is none that compiling could save. */
    plan->jitFlags = usual->jitFlags;
    return only_gathers(plan->planTree) ? plan : NULL;
}

PlannedStmt *scan_plan(CachedPlanSource *statement, RowWork work)
{
    /* The statement keeps this plan, so it is not made again. */
    CachedPlan *cached = GetCachedPlan(statement, NULL, NULL, NULL);
    const PlannedStmt *usual = linitial(cached->stmt_list);
    PlannedStmt *plan = NULL;

    if (work.allows_workers && max_parallel_workers_per_gather > 0 && !IsInParallelMode())
        plan = parallel_plan(statement, usual, work);
    if (plan == NULL && is_bare_scan(usual->planTree) &&
        usual->planTree->plan_rows >= LEAST_BARE_ROWS)
        plan = copyObjectImpl(usual);
    ReleaseCachedPlan(cached, NULL);
    return plan;
}
