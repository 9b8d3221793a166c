/*
 * A custom scan node, put between a plan's Gather and the partial plan below it:
 *
 *     Gather -> cluster scan -> Parallel Seq Scan, or any other partial plan
 *
 * So the executor checks privileges, applies row security, shares the snapshot, starts what workers
 * are free, and passes on their errors, as for any query.  The node takes every row of its process
 * in one call, and returns none.  On top of a serial plan it only spares the executor's steps.
 *
 * It has queues of its own.  Those of Gather hold 64 kB, which a worker fills in less time than the
 * leader takes to fault in one huge page.
 */
#include "input/scan_node.h"

#include "access/parallel.h"
#include "executor/executor.h"
#include "miscadmin.h"
#include "nodes/extensible.h"
#include "optimizer/optimizer.h"
#include "utils/snapmgr.h"
#include "utils/wait_event.h"

/*
 * A worker loads the library anew, and so may find a later release than its leader has.  Raise the
 * number whenever a description or a message changes: that worker then fails with an error.
 */
#define NODE_NAME "cluster scan 1"

/* Larger queues gain nothing on rows of 8 to 768 numbers.  Docker has 64 MB for all sessions. */
#define MOST_QUEUE_BYTES ((size_t)512 << 10)
#define MOST_QUEUE_MEMORY ((size_t)2 << 20)

/* The leader empties the queues after so many rows of its own. */
#define ROWS_PER_TURN 64

/* What a message begins with.  Its size keeps the rest aligned. */
typedef uint64 Tag;
enum { TAG_MESSAGE, TAG_ROW };

/* In shared memory, followed by a queue for each worker, and then the description. */
typedef struct Shared {
    int columns;
    int workers;
    size_t queue_bytes;
    size_t description_bytes;
} Shared;

struct Outbox {
    shm_mq_handle *queue;
    int columns;
    TupleTableSlot *row; /* scratch */
    bool is_closed;
};

typedef struct Leader {
    Selection selection;
    RowReceiver receive;
    void *context;
    bool participates;
    StringInfoData description;
    ParallelContext *workers; /* NULL if the plan runs without any */
    SlotReader *reader;
    TupleTableSlot *sent_row;
    shm_mq_handle **queues; /* NULL once a worker has finished */
    int queue_count;
    int open_queues;
} Leader;

typedef struct ScanNode {
    CustomScanState state;
    Leader *leader; /* NULL in a worker */
    Shared *shared;
} ScanNode;

static const WorkerMethods *worker_methods;

static size_t queue_offset(const Shared *shared, int worker)
{
    return MAXALIGN(sizeof(Shared)) + worker * shared->queue_bytes;
}

static void *queue_at(Shared *shared, int worker)
{
    return (char *)shared + queue_offset(shared, worker);
}

static void send_tagged(Outbox *outbox, Tag tag, const shm_mq_iovec *parts, int count)
{
    shm_mq_iovec all[1 + MAX_MESSAGE_PARTS] = {{(const char *)&tag, sizeof tag}};

    Assert(count <= MAX_MESSAGE_PARTS);
    memcpy(all + 1, parts, count * sizeof(shm_mq_iovec));

    /* A leader that wants no more rows detaches. */
    if (!outbox->is_closed)
        outbox->is_closed =
            shm_mq_sendv(outbox->queue, all, 1 + count, false, true) != SHM_MQ_SUCCESS;
}

void outbox_send(Outbox *outbox, const shm_mq_iovec *parts, int count)
{
    send_tagged(outbox, TAG_MESSAGE, parts, count);
}

void outbox_send_row(Outbox *outbox, const Datum *values, const bool *nulls)
{
    ExecStoreAllNullTuple(outbox->row);
    memcpy(outbox->row->tts_values, values, outbox->columns * sizeof(Datum));
    memcpy(outbox->row->tts_isnull, nulls, outbox->columns * sizeof(bool));

    MinimalTuple row = ExecCopySlotMinimalTuple(outbox->row);

    send_tagged(outbox, TAG_ROW, &(shm_mq_iovec){(const char *)row, row->t_len}, 1);
}

void outbox_close(Outbox *outbox)
{
    outbox->is_closed = true;
}

static void run_worker(Shared *shared, PlanState *rows)
{
    shm_mq *queue = queue_at(shared, ParallelWorkerNumber);
    StringInfoData description = {.data = queue_at(shared, shared->workers),
                                  .len = (int)shared->description_bytes};

    shm_mq_set_sender(queue, MyProc);

    /* If it fails, the leader learns of that from the error, and needs no word from the queue. */
    Outbox outbox = {
        .queue = shm_mq_attach(queue, NULL, NULL),
        .columns = shared->columns,
        .row = ExecInitExtraTupleSlot(rows->state, ExecGetResultType(rows), &TTSOpsVirtual)};
    void *context = worker_methods->start(&description, &outbox);
    SlotReader *reader = slot_reader_create(ExecGetResultType(rows), shared->columns,
                                            worker_methods->receive, context);

    while (!outbox.is_closed && slot_read_plan(reader, rows, ROWS_PER_TURN, &outbox.is_closed))
        ;
    worker_methods->finish(context);
    shm_mq_detach(outbox.queue);
}

static bool has_stopped(const Leader *leader)
{
    return *leader->selection.stop;
}

static void open_queues(Leader *leader, Shared *shared)
{
    const ParallelContext *workers = leader->workers;

    leader->open_queues = leader->queue_count = workers != NULL ? workers->nworkers_launched : 0;
    leader->queues = palloc(leader->queue_count * sizeof(shm_mq_handle *));
    for (int i = 0; i < leader->queue_count; i++)
        leader->queues[i] =
            shm_mq_attach(queue_at(shared, i), workers->seg, workers->worker[i].bgwhandle);
}

static void close_queue(Leader *leader, int worker)
{
    if (leader->queues[worker] != NULL) {
        shm_mq_detach(leader->queues[worker]);
        leader->queues[worker] = NULL;
        leader->open_queues--;
    }
}

/* Returns whether a message was waiting. */
static bool take_message(Leader *leader, int worker)
{
    Size bytes;
    void *data;
    const shm_mq_result result = shm_mq_receive(leader->queues[worker], &bytes, &data, true);

    /* If the worker failed, Gather raises the error. */
    if (result == SHM_MQ_DETACHED)
        close_queue(leader, worker);
    if (result != SHM_MQ_SUCCESS)
        return false;

    StringInfoData message = {.data = (char *)data + sizeof(Tag),
                              .len = (int)(bytes - sizeof(Tag))};

    if (*(const Tag *)data == TAG_ROW)
        slot_read(leader->reader,
                  ExecStoreMinimalTuple((MinimalTuple)message.data, leader->sent_row, false));
    else
        leader->selection.sharing->absorb(leader->context, worker, &message);
    return true;
}

/* Take a message from each worker that has one.  Returns whether any had. */
static bool take_messages(Leader *leader)
{
    bool any = false;

    for (int i = 0; i < leader->queue_count && !has_stopped(leader); i++)
        any |= leader->queues[i] != NULL && take_message(leader, i);
    return any;
}

static void run_leader(Leader *leader, Shared *shared, PlanState *rows)
{
    TupleDesc row = ExecGetResultType(rows);

    leader->reader =
        slot_reader_create(row, leader->selection.count, leader->receive, leader->context);
    leader->sent_row = ExecInitExtraTupleSlot(rows->state, row, &TTSOpsMinimalTuple);
    open_queues(leader, shared);

    bool has_own_rows = leader->participates || leader->queue_count == 0;

    while (!has_stopped(leader) && (has_own_rows || leader->open_queues > 0)) {
        CHECK_FOR_INTERRUPTS();
        if (take_messages(leader))
            continue;
        if (has_own_rows)
            has_own_rows =
                slot_read_plan(leader->reader, rows, ROWS_PER_TURN, leader->selection.stop);
        else if (leader->open_queues > 0) {
            WaitLatch(MyLatch, WL_LATCH_SET | WL_EXIT_ON_PM_DEATH, 0, WAIT_EVENT_EXECUTE_GATHER);
            ResetLatch(MyLatch);
        }
    }
    for (int i = 0; i < leader->queue_count; i++)
        close_queue(leader, i);
}

static TupleTableSlot *run_node(CustomScanState *state)
{
    const ScanNode *node = (ScanNode *)state;

    if (node->leader != NULL)
        run_leader(node->leader, node->shared, outerPlanState(state));
    else
        run_worker(node->shared, outerPlanState(state));
    return NULL;
}

static Shared plan_shared(const Leader *leader, int workers)
{
    const size_t memory = Min(leader->selection.sharing->queue_memory, MOST_QUEUE_MEMORY);
    const size_t each = MAXALIGN_DOWN(memory / Max(workers, 1));

    return (Shared){leader->selection.count, workers,
                    Max(Min(each, MOST_QUEUE_BYTES), MAXALIGN(shm_mq_minimum_size)),
                    leader->description.len};
}

static Size estimate_shared(CustomScanState *state, ParallelContext *workers)
{
    const Shared shared = plan_shared(((ScanNode *)state)->leader, workers->nworkers);

    return queue_offset(&shared, shared.workers) + shared.description_bytes;
}

static void create_shared(CustomScanState *state, ParallelContext *workers, void *memory)
{
    ScanNode *node = (ScanNode *)state;
    Shared *shared = node->shared = memory;

    *shared = plan_shared(node->leader, workers->nworkers);
    for (int i = 0; i < shared->workers; i++)
        shm_mq_set_receiver(shm_mq_create(queue_at(shared, i), shared->queue_bytes), MyProc);
    memcpy(queue_at(shared, shared->workers), node->leader->description.data,
           shared->description_bytes);
    node->leader->workers = workers;
}

static void find_shared(CustomScanState *state, shm_toc *contents, void *memory)
{
    ((ScanNode *)state)->shared = memory;
}

static void begin_node(CustomScanState *state, EState *executor, int flags)
{
    outerPlanState(state) = ExecInitNode(outerPlan(state->ss.ps.plan), executor, flags);
}

static void end_node(CustomScanState *state)
{
    ExecEndNode(outerPlanState(state));
}

/* It lies at the top of its plan, where nothing scans it twice. */
static const CustomExecMethods exec_methods = {.CustomName = NODE_NAME,
                                               .BeginCustomScan = begin_node,
                                               .ExecCustomScan = run_node,
                                               .EndCustomScan = end_node,
                                               .EstimateDSMCustomScan = estimate_shared,
                                               .InitializeDSMCustomScan = create_shared,
                                               .InitializeWorkerCustomScan = find_shared};

static Node *create_node(CustomScan *plan)
{
    CustomScanState *state = (CustomScanState *)newNode(sizeof(ScanNode), T_CustomScanState);

    state->methods = &exec_methods;
    return (Node *)state;
}

static const CustomScanMethods plan_methods = {NODE_NAME, create_node};

void scan_node_register(const WorkerMethods *methods)
{
    worker_methods = methods;
    RegisterCustomScanMethods(&plan_methods);
}

static Plan *node_above(Plan *rows, int id)
{
    CustomScan *node = makeNode(CustomScan);

    node->scan.plan = (Plan){.type = T_CustomScan,
                             .startup_cost = rows->total_cost,
                             .total_cost = rows->total_cost,
                             .parallel_safe = rows->parallel_safe,
                             .plan_node_id = id,
                             .lefttree = rows,
                             .extParam = rows->extParam,
                             .allParam = rows->allParam};
    node->methods = &plan_methods;
    return &node->scan.plan;
}

static void insert_node(PlannedStmt *plan)
{
    Plan *top = plan->planTree;

    /* The id is a key in shared memory.  Gather's is free there, for workers do not run Gather. */
    if (IsA(top, Gather)) {
        outerPlan(top) = node_above(outerPlan(top), top->plan_node_id);
        outerPlan(top)->parallel_aware = true;
        top->targetlist = NIL;
    } else
        plan->planTree = node_above(top, top->plan_node_id);
}

/* Gather must call the node in the leader, which takes the messages even if it reads no rows. */
static void run_with_leader(QueryDesc *query)
{
    const bool was_on = parallel_leader_participation;

    parallel_leader_participation = true;
    PG_TRY();
    {
#if PG_VERSION_NUM >= 180000
        ExecutorRun(query, ForwardScanDirection, 0);
#else
        ExecutorRun(query, ForwardScanDirection, 0, true);
#endif
    }
    PG_FINALLY();
    {
        parallel_leader_participation = was_on;
    }
    PG_END_TRY();
}

/* As SPI does for a serial read. */
static void name_statement(void *text)
{
    errcontext("SQL statement \"%s\"", (const char *)text);
}

void scan_node_run(PlannedStmt *plan, Selection selection, RowReceiver receive, void *context)
{
    Leader leader = {.selection = selection,
                     .receive = receive,
                     .context = context,
                     .participates = parallel_leader_participation};
    ErrorContextCallback callback = {error_context_stack, name_statement,
                                     unconstify(char *, selection.query)};
    const bool is_parallel = IsA(plan->planTree, Gather);

    if (is_parallel) {
        initStringInfo(&leader.description);
        selection.sharing->describe(context, &leader.description);
    }
    insert_node(plan);

    QueryDesc *query = CreateQueryDesc(plan, selection.query, GetActiveSnapshot(), InvalidSnapshot,
                                       None_Receiver, NULL, NULL, 0);

    error_context_stack = &callback;
    ExecutorStart(query, 0);
    ((ScanNode *)(is_parallel ? outerPlanState(query->planstate) : query->planstate))->leader =
        &leader;
    run_with_leader(query);
    ExecutorFinish(query);
    ExecutorEnd(query);
    error_context_stack = callback.previous;
    FreeQueryDesc(query);
}
