/*
 * Checking the type of a value against a model's category.  Levels are compared as text, so a
 * value of another type would match none of them, and its feature would silently count as missing.
 */
#ifndef FEATURES_LEVEL_TYPES_H
#define FEATURES_LEVEL_TYPES_H

#include "features/feature_space.h"

/* Whether a category has no level but "true" and "false". */
bool levels_are_booleans(const FeatureSpace *features, const Column *column);

/* Whether values of this scalar type can be levels of the category. */
bool levels_admit(const FeatureSpace *features, const Column *column, ValueType type);

/* For ereport: a detail that shows one of the levels. */
int errdetail_levels(const FeatureSpace *features, const Column *column);

/*
 * The level that text such as 't' or 'yes' stands for.  Other text is refused, or stays as it is.
 */
Label boolean_level(Label text, bool must_be_boolean, const char *column);

/* Refuse an enum that seems to have had one of the category's levels renamed. */
void check_enum_labels(const FeatureSpace *features, const Column *column, Oid type);

#endif
