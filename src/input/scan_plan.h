/* Choosing the plan that scan_node.c reads: above all, whether it is parallel. */
#ifndef INPUT_SCAN_PLAN_H
#define INPUT_SCAN_PLAN_H

#include "postgres.h"

#include "nodes/plannodes.h"
#include "utils/plancache.h"

/* What is done with a row once the plan has delivered it, which the planner cannot know. */
typedef struct RowWork {
    int texts;       /* values that are looked up or written as text */
    int decimals;    /* values of type numeric */
    bool has_arrays; /* they may have to be fetched from a TOAST table */
    bool allows_workers;
} RowWork;

/*
 * A plan for a statement with no parameters.  Its top is a Gather that only passes rows on, if the
 * planner finds that safe, allowed and quicker; or else a long, bare scan.  NULL if there is
 * neither.
 */
PlannedStmt *scan_plan(CachedPlanSource *statement, RowWork work);

#endif
