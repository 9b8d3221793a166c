/* Which input column goes where in a row of doubles, and reading one row by that plan. */
#ifndef FEATURES_LAYOUT_H
#define FEATURES_LAYOUT_H

#include "features/level_types.h"
#include "features/levels.h"
#include "input/input.h"

typedef struct Field {
    const char *name;
    int attribute; /* its index in the values that arrive */
    ValueType type;
    bool is_category;
    bool is_float8;       /* a scalar number of the commonest type, which is read as it is */
    bool is_chosen;       /* the user named it as a category or a feature, so it is no mistake */
    bool is_boolean_text; /* text that is read against a model's boolean levels */
    bool is_strict;       /* such text must spell a boolean */
    bool flags_missing;
    bool is_guessed_place; /* only its name says that it is a latitude or a longitude */
    bool is_forgiving;     /* a number out of range counts as missing, and is no error */
    int slot;
    int derived_slot; /* see Column */
    int length;       /* 0 for a vector until its first value is seen */
    int run;          /* so many float8 fields from this one on arrive side by side */
    Coordinates coordinates;
} Field;

typedef struct Layout {
    InputForm form;
    bool named;
    int field_count;
    Field *fields;
    int numbers;
    int categories;
    bool has_derived; /* some of the numbers are derived */
    int unsized_vectors;
    int place_count;
    const PlaceSlots *places;
    Field weight; /* its attribute is -1 if no column holds weights */
} Layout;

/*
 * The layout for a new fit.  columns names the features, or is NULL for all but the excluded ones,
 * the weight, a table's primary key, and the key, which is an attribute or -1.  Features that the
 * options inherit from a model are matched instead.
 */
Layout layout_choose(const Input *input, const Options *options, const NameList *columns, int key);

/* The layout that gives a model its features, by name or by position.  It has no weight. */
Layout layout_match(const Input *input, const FeatureSpace *features);

/*
 * Make a layout from layout_match refuse what it would take for unseen levels, but are more likely
 * mistakes: an enum whose values have been renamed, and words where the model has booleans.
 */
void layout_make_strict(Layout *layout, const Input *input, const FeatureSpace *features);

/* An attribute as the layout's weight. */
Field layout_weight_field(const Input *input, const char *const *names, int attribute);

/* Work out the slots and the counts again, after a vector's length has changed. */
void layout_arrange(Layout *layout);

/* For a nightly run, which one bad value must not stop. */
static inline void layout_forgive_infinities(Layout *layout)
{
    for (int i = 0; i < layout->field_count; i++)
        layout->fields[i].is_forgiving = true;
}

/* Find the runs again, after the attributes have changed. */
void layout_find_runs(Layout *layout);

static inline Kind field_kind(const Field *field)
{
    return field->is_category ? KIND_CATEGORY : field->type.kind;
}

Column column_of_field(const Field *field);

/* The levels of every category. */
typedef struct Vocabulary {
    Levels *categories;
    MemoryContext context; /* where new levels go; NULL if they count as missing instead */
    size_t label_bytes;
    bool is_full;  /* a level is past MAX_LEVELS or MAX_LABEL_BYTES */
    char **unseen; /* if set: per category, a copy of the last label that counted as missing */
} Vocabulary;

/* It starts with the levels of the features, if given, under their codes. */
Vocabulary vocabulary_create(int categories, const FeatureSpace *features, bool grows);

/* The code of a label in a category, which it learns if it may; or else -1. */
int vocabulary_code(Vocabulary *vocabulary, int category, Label label, bool weighs);

/* Fill a row, with no -0 and no NaN but NAN.  It leaves garbage in the current memory context. */
void layout_read(const Layout *layout, const Datum *values, const bool *nulls,
                 Vocabulary *vocabulary, bool weighs, double *row);

/* The same for a layout of one vector of float32 or halves, with scratch for a row of doubles. */
void layout_read_floats(const Layout *layout, const Datum *values, const bool *nulls,
                        double *scratch, float *row);

/* Work out the derived numbers of a row from its others, as layout_read does. */
void layout_derive(const Layout *layout, double *row);

/* The row's weight: the one given, times its weight column's.  A missing weight is 0. */
double layout_read_weight(const Layout *layout, const Datum *values, const bool *nulls,
                          double given);

#endif
