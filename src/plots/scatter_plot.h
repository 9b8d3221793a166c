/* A scatter plot by cluster, with centroids and a legend. */
#ifndef PLOTS_SCATTER_PLOT_H
#define PLOTS_SCATTER_PLOT_H

#include "plots/scatter.h"

void draw_scatter(StringInfo out, const Scatter *scatter);

/* The plot alone, for a page that gives it a key of its own.  Returns its caption. */
const char *draw_bare_scatter(StringInfo out, const Scatter *scatter, double width, double height);

#endif
