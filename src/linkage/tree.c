/* Storing and opening a linkage_tree, and checking, ordering and showing its ids. */
#include "linkage/tree.h"

#include "mb/pg_wchar.h"
#include "miscadmin.h"

#include <ctype.h>

/*
 * A tree must come back from a dump, which is read as jsonb.  This is the most that a leaf adds
 * there besides its id's bytes, and the room that is left for all the leaves.
 */
#define JSONB_BYTES_PER_LEAF 60
#define JSONB_BYTES_FOR_LEAVES (JENTRY_OFFLENMASK - 1024)

#define LABEL_CHARACTERS 32

typedef struct SortedId {
    int64 value; /* of an integer; the highest for any other id */
    int32 index;
} SortedId;

StoredTree *tree_store(const Tree *tree)
{
    const size_t merge_bytes = (tree->dendrogram.leaves - 1) * sizeof(Merge);
    size_t bytes = sizeof(StoredTree) + merge_bytes;

    for (int32 i = 0; i < tree->id_count; i++)
        bytes += strlen(tree->ids[i]) + 1;

    StoredTree *stored = palloc(bytes);
    char *next = (char *)(stored + 1) + merge_bytes;

    *stored = (StoredTree){.format = tree_format(tree),
                           .method = tree->method,
                           .metric = tree->metric,
                           .leaves = tree->dendrogram.leaves,
                           .id_count = tree->id_count};
    SET_VARSIZE(stored, bytes);
    memcpy(stored + 1, tree->dendrogram.merges, merge_bytes);
    for (int32 i = 0; i < tree->id_count; i++) {
        CHECK_FOR_INTERRUPTS();
        next = stpcpy(next, tree->ids[i]) + 1;
    }
    return stored;
}

Tree tree_open(const StoredTree *stored)
{
    if (stored->format < 1 || stored->format > TREE_FORMAT)
        ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
                errmsg("this release cannot read a linkage_tree of format %d", stored->format),
                errhint("Install the release of cluster that made the tree, or a later one."));

    Tree tree = {.method = (Method)stored->method,
                 .metric = stored->metric,
                 .dendrogram = {stored->leaves, (const Merge *)(stored + 1)},
                 .id_count = stored->id_count,
                 .ids = palloc(stored->id_count * sizeof(char *))};
    const char *next = (const char *)(tree.dendrogram.merges + stored->leaves - 1);

    for (int32 i = 0; i < tree.id_count; i++) {
        tree.ids[i] = next;
        next += strlen(next) + 1;
    }
    return tree;
}

static void check_ids_fit(const char *const *ids, int64 count)
{
    int64 bytes = 0;

    for (int64 i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        if (ids[i] == NULL)
            ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("an id is NULL"),
                    errhint("Give each row an id of its own, such as its primary key."));
        bytes += JSONB_BYTES_PER_LEAF + (int64)strlen(ids[i]);
        if (bytes > JSONB_BYTES_FOR_LEAVES)
            ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
                    errmsg("a linkage_tree cannot hold %lld rows", (long long)count),
                    errdetail("With these ids, it is full at %lld.", (long long)i),
                    errhint("Use shorter ids, or linkage() OVER (), which stores no tree."));
    }
}

static int compare_ids(const void *first, const void *second, void *argument)
{
    const SortedId *a = first;
    const SortedId *b = second;
    const char *const *ids = argument;

    if (a->value != b->value)
        return a->value < b->value ? -1 : 1;
    return strcmp(ids[a->index], ids[b->index]);
}

/* Cut short at a character, with a space for each control character. */
static char *printable(const char *id)
{
    int length = (int)strlen(id);
    int kept = pg_mbcharcliplen(id, length, LABEL_CHARACTERS);
    char *text = psprintf("%.*s%s", kept, id, kept < length ? "..." : "");

    for (char *c = text; *c != '\0'; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = ' ';
    }
    return text;
}

int32 *order_ids(Host *host, const char *const *ids, int64 count)
{
    check_ids_fit(ids, count);

    int32 *order = host_alloc(host, count, sizeof(int32));
    SortedId *sorted = host_alloc(host, count, sizeof(SortedId));

    for (int32 i = 0; i < count; i++) {
        char *end;
        int64 value = strtoi64(ids[i], &end, 10);
        bool is_integer = *end == '\0' && (*ids[i] == '-' || isdigit((unsigned char)*ids[i]));

        CHECK_FOR_INTERRUPTS();
        sorted[i] = (SortedId){is_integer ? value : PG_INT64_MAX, i};
    }
    qsort_interruptible(sorted, count, sizeof(SortedId), compare_ids, (void *)ids);
    for (int32 i = 0; i < count; i++) {
        CHECK_FOR_INTERRUPTS();
        if (i > 0 && compare_ids(&sorted[i - 1], &sorted[i], (void *)ids) == 0)
            ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
                    errmsg("id \"%s\" is repeated", printable(ids[sorted[i].index])),
                    errhint("Give each row an id of its own, such as its primary key."));
        order[i] = sorted[i].index;
    }
    host_free(host, sorted);
    return order;
}

TreeTop tree_top(Host *host, const Tree *tree, int max_leaves)
{
    if (max_leaves < 1)
        ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
                errmsg("max_leaves must be at least 1, not %d", max_leaves));
    return dendrogram_top(host, tree->dendrogram, max_leaves);
}

const char *tree_first_id(const Tree *tree, int32 node)
{
    while (node >= tree->dendrogram.leaves)
        node = dendrogram_merge(tree->dendrogram, node)->left;
    return tree->ids[node];
}

char *tree_top_label(const Tree *tree, const TreeTop *top, int32 leaf)
{
    char *id = printable(tree_first_id(tree, top->nodes[leaf]));

    return top->sizes[leaf] > 1 ? psprintf("%s and %d more", id, top->sizes[leaf] - 1) : id;
}
