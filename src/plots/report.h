/* The segment report: one HTML page, which is well-formed XML too. */
#ifndef PLOTS_REPORT_H
#define PLOTS_REPORT_H

#include "plots/scatter.h"
#include "segment/history.h"

void write_report(StringInfo out, const History *history, const Scatter *scatter);

#endif
