/*
 * Checking the type of a value against a model's category.  Levels are compared as text, so a
 * value of another type would match none of them, and its feature would silently count as missing.
 */
#ifndef FEATURES_LEVEL_TYPES_H
#define FEATURES_LEVEL_TYPES_H

#include "features/feature_space.h"

/* What a level was made from, as far as its text shows. */
typedef enum LevelType {
    LEVEL_TEXT,
    LEVEL_BOOLEAN,
    LEVEL_NUMBER,
    LEVEL_DATE,
    LEVEL_TIMESTAMP,
    LEVEL_TIMESTAMPTZ,
    LEVEL_DURATION
} LevelType;

/* The type of all the levels of a category; LEVEL_TEXT if they differ. */
LevelType level_type_of(const FeatureSpace *features, const Column *column);

/* Whether values of this scalar type can be levels of the category. */
bool levels_admit(const FeatureSpace *features, const Column *column, ValueType type);

/* For ereport: a detail that shows one of the levels. */
int errdetail_levels(const FeatureSpace *features, const Column *column);

/*
 * The level that some text stands for, as 't' does for true and '07' for 7.  Text that is not of
 * the type is an error if it must convert, and else stays as it is.  It may lie in the buffer.
 */
Label level_from_text(Label text, LevelType type, bool must_convert, const char *column,
                      char buffer[NAMEDATALEN]);

/* Refuse an enum that seems to have had one of the category's levels renamed. */
void check_enum_labels(const FeatureSpace *features, const Column *column, Oid type);

#endif
