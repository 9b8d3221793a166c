/* What a model knows of its features: their names, kinds, scaling and levels. */
#ifndef FEATURES_FEATURE_SPACE_H
#define FEATURES_FEATURE_SPACE_H

#include "input/values.h"
#include "pg/options.h"

/* Of all the level labels in one model, so that its JSON form stays within jsonb's limit. */
#define MAX_LABEL_BYTES (8 << 20)

extern const char *const scaling_names[SCALING_PLACE + 1];

#define SPHERE_AXES 3

/* What a column holds of a position.  Stored models hold these values. */
typedef enum CoordinateRole {
    HOLDS_NOTHING,
    HOLDS_LATITUDE,
    HOLDS_LONGITUDE,
    HOLDS_PLACE,     /* a vector of both, in that order */
    HOLDS_FLAT_POINT /* a vector of x and y, which get one scale */
} CoordinateRole;

typedef struct Coordinates {
    CoordinateRole role;
    int pair;          /* a latitude and its longitude have the same, below MAX_PLACES */
    bool is_unchecked; /* see place_layout.h */
    bool lacks_origin; /* 0, 0 stands for "unknown"; said of the column with the latitude */
} Coordinates;

static inline bool has_sphere(Coordinates coordinates)
{
    return coordinates.role == HOLDS_LATITUDE || coordinates.role == HOLDS_PLACE;
}

static inline bool is_of_place(Coordinates coordinates)
{
    return has_sphere(coordinates) || coordinates.role == HOLDS_LONGITUDE;
}

/* The slots of a place: see place.h. */
typedef struct PlaceSlots {
    const char *name;           /* such as "lat, lon" or "location" */
    const char *longitude_name; /* if that has a column of its own */
    int latitude;
    int longitude;
    int sphere; /* the first of three */
    bool is_unchecked;
    bool lacks_origin;
} PlaceSlots;

/*
 * One input column: one feature, or a vector of them.
 *
 * A row has a slot for each feature, and for some scalars also derived numbers, which lie between
 * the other numbers and the categories.  A time of day has two, its cosine and sine on the clock,
 * and its own slot has scale 0.  If being missing is flagged, the next is 1 where it is missing.
 * The column that holds a latitude then has three more, and the place's own slots have scale 0.
 */
typedef struct Column {
    const char *name; /* empty for a bare array */
    Kind kind;
    bool is_vector;
    int length; /* its features */
    int slot;   /* where the first of them lies in a row */
    bool flags_missing;
    int derived_slot; /* of its first derived number */
    Coordinates coordinates;
} Column;

typedef struct FeatureSpace {
    Space space;
    bool named; /* or else the names are made up, and columns can only be matched by position */
    int column_count;
    const Column *columns; /* in the user's order */
    const uint8 *scalings; /* a Scaling per number */
    const char **labels;   /* of all levels, as space.level_start divides them */
} FeatureSpace;

/* One feature, as feature_list gives it. */
typedef struct Feature {
    const char *name; /* such as "spend", "embedding[3]" or "f2" */
    const Column *column;
    int slot;
    int first_level; /* of a category, among all levels */
    int level_count;
    const PlaceSlots *place; /* of a latitude or a longitude; or NULL */
} Feature;

/*
 * Wherever a place counts as one feature, its latitude stands for it and its longitude is left out.
 */
static inline bool is_longitude(const Feature *feature)
{
    return feature->place != NULL && feature->slot == feature->place->longitude;
}

static inline const char *whole_feature_name(const Feature *feature)
{
    return feature->place != NULL ? feature->place->name : feature->name;
}

static inline bool is_category(const Feature *feature)
{
    return feature->column->kind == KIND_CATEGORY;
}

static inline int derived_count(Kind kind, bool flags_missing, Coordinates coordinates)
{
    return 2 * (kind == KIND_TIME) + flags_missing + SPHERE_AXES * has_sphere(coordinates);
}

static inline int column_derived_count(const Column *column)
{
    return derived_count(column->kind, column->flags_missing, column->coordinates);
}

/* The slots of a feature: its own, then any derived from it.  Returns their count. */
#define MOST_FEATURE_SLOTS 5
int feature_slots(const Feature *feature, int slots[MOST_FEATURE_SLOTS]);

/* Work out the derived numbers of one value, but for those of a place. */
void derive_numbers(Kind kind, bool flags_missing, double value, double *derived);

/* The time of day in the direction of a cosine and a sine, which need not have length 1. */
double time_of_direction(double cosine, double sine);

/* The features, and those of them that are numbers, which have the first slots. */
int feature_count(const FeatureSpace *features);

static inline int numeric_feature_count(const FeatureSpace *features)
{
    return feature_count(features) - features->space.categories;
}

/* A category's sum of squares about its shares, where a mismatch counts 1. */
double level_squares(const double *level_weights, int count);

/* Give each column its slots.  Returns how many are numbers, derived ones included. */
int assign_slots(Column *columns, int count);

/* The features, in the user's order. */
Feature *feature_list(const FeatureSpace *features);

/*
 * The slots that a name refers to: a column's, or one feature of a vector.  Returns the first and
 * sets their count.  An unknown name is an error, unless missing_ok: then the count is 0.
 */
int find_feature(const FeatureSpace *features, const char *name, bool missing_ok, int *count);

/* The same, for many names. */
typedef struct FeatureFinder FeatureFinder;
FeatureFinder *feature_finder(const FeatureSpace *features);
int feature_finder_find(FeatureFinder *finder, const char *name, bool missing_ok, int *count);

/* How a number becomes a coordinate, its weight included. */
Transform feature_transform(const FeatureSpace *features, int number);

/* The oldest format of a model that can hold these features. */
int feature_space_format(const FeatureSpace *features);

/* Whether positions and centres mean the same in both. */
bool feature_spaces_equal(const FeatureSpace *a, const FeatureSpace *b);

/* Append the stored form to a buffer whose length is a multiple of 8, which it remains. */
void feature_space_store(const FeatureSpace *features, StringInfo out);

/* Read the stored form at an aligned address, pointing into it.  Returns the address after it. */
const char *feature_space_open(const char *stored, FeatureSpace *features);

/* The JSON form is some members of the model's object. */
void feature_space_write_json(const FeatureSpace *features, StringInfo out);
FeatureSpace feature_space_from_json(Json object);

#endif
