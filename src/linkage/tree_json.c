/* A tree's JSON form, in which nodes count from 1, as linkage_merges shows them. */
#include "linkage/tree.h"

#include "utils/json.h"

#include "pg/backend.h"

#include <float.h>

static void write_ids(StringInfo out, const char *key, const char *const *ids, int32 count)
{
    json_write_key(out, key);
    appendStringInfoChar(out, '[');
    for (int32 i = 0; i < count; i++) {
        json_write_comma(out);
        escape_json(out, ids[i]);
    }
    appendStringInfoChar(out, ']');
}

static void write_side(StringInfo out, const char *key, Dendrogram tree, bool is_left)
{
    json_write_key(out, key);
    appendStringInfoChar(out, '[');
    for (int32 i = 0; i < tree.leaves - 1; i++) {
        json_write_comma(out);
        appendStringInfo(out, "%d", (is_left ? tree.merges[i].left : tree.merges[i].right) + 1);
    }
    appendStringInfoChar(out, ']');
}

void tree_write_json(const Tree *tree, StringInfo out)
{
    const Dendrogram dendrogram = tree->dendrogram;

    appendStringInfo(out, "{\"format\":%d,\"method\":\"%s\"", tree_format(tree),
                     method_names[tree->method]);
    if (tree->metric != GIVEN_DISTANCES)
        appendStringInfo(out, ",\"metric\":\"%s\"", metric_names[tree->metric]);
    write_ids(out, "ids", tree->ids, dendrogram.leaves);
    write_side(out, "left", dendrogram, true);
    write_side(out, "right", dendrogram, false);
    json_write_key(out, "height");
    json_write_numbers(out, &dendrogram.merges->height, dendrogram.leaves - 1,
                       sizeof(Merge) / sizeof(double));
    if (tree->id_count > dendrogram.leaves)
        write_ids(out, "unplaced", tree->ids + dendrogram.leaves,
                  tree->id_count - dendrogram.leaves);
    appendStringInfoChar(out, '}');
}

/* Each node but the last must be a child once, and of a later node. */
static void read_side(Json side, int32 leaves, bool is_left, bool *is_child, Merge *merges)
{
    double *nodes = palloc(leaves * sizeof(double));

    json_numbers(side, 1, 2.0 * leaves - 2, leaves - 1, 1, nodes);
    for (int32 i = 0; i < leaves - 1; i++) {
        int32 node = (int32)nodes[i] - 1;

        if (node + 1 != nodes[i] || node >= leaves + i || is_child[node])
            json_refuse(side, "at step %d a node that exists and is not yet merged", i + 1);
        is_child[node] = true;
        *(is_left ? &merges[i].left : &merges[i].right) = node;
    }
    pfree(nodes);
}

static Dendrogram read_merges(Json document, int32 leaves)
{
    Merge *merges = palloc(leaves * sizeof(Merge));
    bool *is_child = palloc0(2 * sizeof(bool) * leaves);

    read_side(json_member(document, "left"), leaves, true, is_child, merges);
    read_side(json_member(document, "right"), leaves, false, is_child, merges);
    json_numbers(json_member(document, "height"), 0, DBL_MAX, leaves - 1,
                 sizeof(Merge) / sizeof(double), &merges->height);
    return (Dendrogram){leaves, merges};
}

Tree tree_from_json(Json document)
{
    json_integer(json_member(document, "format"), 1, TREE_FORMAT);

    const Json metric = json_member(document, "metric");
    const Json ids = json_member(document, "ids");
    const Json unplaced = json_member(document, "unplaced");
    const int32 leaves = json_length(ids, 1, MAX_LEAVES);
    Tree tree = {
        .method = (Method)json_choice(json_member(document, "method"), method_names,
                                      lengthof(method_names)),
        .metric = json_is_null(metric) ? GIVEN_DISTANCES
                                       : json_choice(metric, metric_names, lengthof(metric_names)),
        .dendrogram = read_merges(document, leaves),
        .id_count = leaves + (json_is_null(unplaced) ? 0 : json_length(unplaced, 0, MAX_LEAVES)),
    };
    Host *host = backend_host("");

    /* A dump must load whatever the settings. */
    host->memory_limit = SIZE_MAX;
    tree.ids = palloc(tree.id_count * sizeof(char *));
    for (int32 i = 0; i < tree.id_count; i++)
        tree.ids[i] =
            json_string(i < leaves ? json_element(ids, i) : json_element(unplaced, i - leaves));
    order_ids(host, tree.ids, tree.id_count);
    return tree;
}
