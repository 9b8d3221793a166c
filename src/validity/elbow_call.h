/* The sweep behind kmeans_elbow, for every function that takes its arguments. */
#ifndef VALIDITY_ELBOW_CALL_H
#define VALIDITY_ELBOW_CALL_H

#include "validity/elbow.h"
#include "kmeans/source_points.h"

/*
 * The sweep for the arguments (source, max_k, columns, options), with no steps if there is no
 * point.  Call it after begin_work.
 */
Elbow elbow_of_source(FunctionCallInfo fcinfo);

#endif
