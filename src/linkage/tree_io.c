/* The input and output of linkage_tree. */
#include "linkage/tree.h"
#include "pg/json_type.h"

static Datum tree_from_text(const char *text)
{
    Tree tree = tree_from_json(json_parse(text, "linkage_tree"));

    return PointerGetDatum(tree_store(&tree));
}

static char *tree_to_text(FunctionCallInfo fcinfo)
{
    Tree tree = PG_GETARG_TREE(0);
    StringInfo text = makeStringInfo();

    tree_write_json(&tree, text);
    return text->data;
}

JSON_TYPE_FUNCTIONS(tree)
