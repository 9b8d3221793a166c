/* Labelling a view again and again, exactly as centres_nearest would, while its centres move. */
#ifndef ENGINE_CENTROIDS_ASSIGN_H
#define ENGINE_CENTROIDS_ASSIGN_H

#include "engine/centroids/pack.h"
#include "engine/centroids/screen.h"

/* The methods give the same labels, and differ in speed and memory alone. */
typedef enum AssignMethod {
    ASSIGN_EXACT,   /* float8 throughout, for a few rows */
    ASSIGN_SCREEN,  /* screen every row, and keep nothing: for long vectors and many centres */
    ASSIGN_SCAN,    /* filter every row of a float32 copy */
    ASSIGN_HAMERLY, /* filter only the rows that the centres' moves may have relabelled */
    ASSIGN_ELKAN    /* keep a bound per row and centre, and no copy: for many numbers */
} AssignMethod;

/* What one worker has to itself. */
typedef struct WorkerScratch {
    _Alignas(64) int64_t moved;
    bool tied;
    double *distances; /* [capacity] */
    float *block;
    float *rows;       /* a batch, on its way into the block */
    float *bounds;     /* [capacity][BLOCK_ROWS] */
    double *positions; /* of a block, if keeps_positions */
} WorkerScratch;

typedef struct Assigner {
    const PointView *view;
    Centres *centres;  /* those last given */
    int32_t *labels;   /* -1 before the first pass */
    uint64_t *changed; /* a bit per row, set when its label changes, for the caller to clear */
    int64_t changes;   /* how many times that has happened, likewise */
    bool tied;         /* in the last pass some row was as near to a second centre */

    /* The rest is for assign*.c. */
    AssignMethod method;
    int capacity;
    int k;
    bool is_first_pass;
    int64_t task_rows;
    WorkerScratch *workers;
    Filter filter;
    Screen screen;
    double
        *previous; /* the centres of the pass before: under the screen, the exact ones themselves */
    float *drifts; /* how far each has moved since; for Hamerly, what its rows' margins lose */
    float *copy;   /* in blocks for ASSIGN_SCAN, and row by row for ASSIGN_HAMERLY */
    float *margins; /* for Hamerly, per row */
    float *upper;   /* for Elkan, per row: a bound on the distance to its own centre */
    float *lower;   /* for Elkan, [row][bounds_stride(capacity)] */
    double *costs;  /* where this pass writes them, or NULL */
    bool wants_sse;
    double *block_costs; /* if so, their weighted sum in each block */
} Assigner;

/* For up to capacity centres.  The view must outlive it. */
Assigner assigner_create(Host *host, const PointView *view, int capacity);
void assigner_free(Host *host, Assigner *assigner);
double assigner_memory(const Host *host, const Space *space, int64_t count, int capacity);

/* The same with ASSIGN_SCREEN, which is the quickest for a few passes and takes the least memory.
 */
Assigner assigner_create_screened(Host *host, const PointView *view, int capacity);
double assigner_screened_memory(const Host *host, const Space *space, int64_t count, int capacity);

/*
 * Label every row, and return how many labels changed.  Unless costs is NULL it gets each row's
 * cost, the squared float8 distance to its centre, measured while the row is still in cache.
 */
int64_t assign(Host *host, Assigner *assigner, int k, const double *centres, double *costs);

/* The SSE of the rows as last assigned.  Each one's cost is written too, unless costs is NULL. */
double measure_costs(Host *host, const Assigner *assigner, double *costs);

/* What the methods' files share. */

/* No task has more rows. */
#define MAX_TASK_ROWS 8192
/* A block of so many positions, 32 kB, stays in the first-level cache. */
#define MOST_KEPT_COLUMNS 64

void assign_scanning(void *assigner, int64_t task, int worker);
void assign_hamerly(void *assigner, int64_t task, int worker);
void assign_elkan(void *assigner, int64_t task, int worker);

/* The float8 label of a position.  It notes a tie. */
int exact_label(const Assigner *assigner, int worker, const double *position);

/* Whether a first pass also measures costs, from positions that it keeps for a block of rows. */
static inline bool keeps_positions(AssignMethod method, const Space *space, int64_t count)
{
    return (method == ASSIGN_SCAN || method == ASSIGN_HAMERLY) && count >= MAX_TASK_ROWS &&
           space_columns(space) <= MOST_KEPT_COLUMNS;
}

static inline bool scan_measures_costs(const Assigner *assigner)
{
    return assigner->is_first_pass && assigner->costs != NULL && !assigner->view->is_float32 &&
           keeps_positions(assigner->method, assigner->view->space, assigner->view->count);
}

static inline int bounds_stride(int k)
{
    return (k + 15) / 16 * 16;
}

static inline int64_t task_end(const Assigner *assigner, int64_t task)
{
    return smaller((task + 1) * assigner->task_rows, assigner->view->count);
}

static inline void set_label(const Assigner *assigner, int worker, int64_t row, int label)
{
    uint64_t differs = assigner->labels[row] != label;

    assigner->labels[row] = label;
    assigner->changed[(uint64_t)row / BLOCK_ROWS] |= differs << ((uint64_t)row % BLOCK_ROWS);
    assigner->workers[worker].moved += (int64_t)differs;
}

#endif
