/* A dendrogram as lines of text. */
#ifndef LINKAGE_TREE_TEXT_H
#define LINKAGE_TREE_TEXT_H

#include "linkage/tree.h"

/* A line for each leaf of the tree's top. */
char **tree_as_text(Host *host, const Tree *tree, const TreeTop *top);

#endif
