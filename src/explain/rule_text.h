/* A rule as a SQL predicate, which is true for its rows and for no others. */
#ifndef EXPLAIN_RULE_TEXT_H
#define EXPLAIN_RULE_TEXT_H

#include "explain/rules.h"

/* The field of a labelling that a feature comes from. */
const Field *feature_field(const Labelling *labelling, const Feature *feature);

const char *rule_sql(const Labelling *labelling, const Source *source, const Rule *rule);

#endif
