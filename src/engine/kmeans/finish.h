/* Turning centres into a fit that keeps every promise of fit.h. */
#ifndef ENGINE_KMEANS_FINISH_H
#define ENGINE_KMEANS_FINISH_H

#include "engine/kmeans/lloyd.h"

/*
 * The Lloyd's centres come from iterations that ended as progress says.  If those settled, the
 * fit's centres are its tally's means to the bit.  The Lloyd stays usable.
 */
KmeansFit finish_fit(Host *host, Lloyd *lloyd, const KmeansSettings *settings, Progress progress);

/* The bytes that it takes beyond the Lloyd, the fit included. */
double finish_memory(const Host *host, const Space *space, int64_t count, int k);

#endif
