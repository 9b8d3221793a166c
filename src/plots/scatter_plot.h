/* A scatter plot by cluster, with centroids and a legend. */
#ifndef PLOTS_SCATTER_PLOT_H
#define PLOTS_SCATTER_PLOT_H

#include "plots/scatter.h"

void draw_scatter(StringInfo out, const Scatter *scatter);

/* The same picture without its heading, for a page on which the clusters are named segments. */
void draw_segment_scatter(StringInfo out, const Scatter *scatter, const char *const *names);

#endif
