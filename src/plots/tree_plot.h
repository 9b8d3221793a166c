/* A dendrogram as a picture. */
#ifndef PLOTS_TREE_PLOT_H
#define PLOTS_TREE_PLOT_H

#include "linkage/tree.h"

/* A taller picture is more than browsers will show. */
#define MOST_DRAWN_LEAVES 2000

#define NO_CUT 0

/* The top of the tree, coloured by its cut into k. */
void draw_tree(StringInfo out, Host *host, const Tree *tree, int k, int max_leaves);

#endif
