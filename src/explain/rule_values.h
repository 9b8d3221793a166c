/*
 * Values as a rule compares them.  A row here is below a threshold exactly when PostgreSQL finds it
 * below the threshold's literal, whatever the session's settings.
 */
#ifndef EXPLAIN_RULE_VALUES_H
#define EXPLAIN_RULE_VALUES_H

#include "features/layout.h"

/* A RowReader.  Only NULL is missing: NaN is infinite, as it sorts above every number. */
void read_comparable_row(const Layout *layout, const Datum *values, const bool *nulls,
                         Vocabulary *vocabulary, bool weighs, double *row);

/* As a Rounder does, for values of this type. */
bool round_values(ValueType type, double value, int fineness, double round[2]);

const char *threshold_literal(ValueType type, double threshold);

#endif
