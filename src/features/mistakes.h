/* Refusing columns that would give meaningless clusters, each with its fix. */
#ifndef FEATURES_MISTAKES_H
#define FEATURES_MISTAKES_H

#include "features/dataset.h"

#include "nodes/pg_list.h"

/* Refuse the input's attributes that are listed, since their types cannot be features. */
void refuse_types(const Input *input, const char *const *names, const List *attributes,
                  const Options *options, bool are_named_outright);

/* Refuse ids, and numbers, dates and times stored as text. */
void refuse_mistakes(const Dataset *dataset, const Points *points);

/*
 * What refuse_mistakes would say of one field, or NULL.  The points are a sample of so many rows.
 */
const char *field_mistake(const Dataset *dataset, const Points *points, const Field *field,
                          int64 rows);

/* Whether field_mistake needs the points for this field. */
bool may_be_numeric_id(const Field *field, bool has_fractions);

/* For a vocabulary that is full: say which mistake filled it, or else state the limit. */
_Noreturn void refuse_too_many_levels(const Dataset *dataset);

/* State the limit that a vocabulary for these features is past. */
_Noreturn void refuse_full_vocabulary(const FeatureSpace *features, const Vocabulary *vocabulary);

/* Whether a scale is so large that new rows need check_within_reach before a fit. */
bool is_stretched(const Space *space);
void check_within_reach(const Space *space, const double *row);

/* For a row whose distance under some model's scaling would overflow. */
_Noreturn void refuse_out_of_reach(void);

#endif
