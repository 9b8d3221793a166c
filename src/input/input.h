/* What rows look like as they arrive, from a features argument or from a source query. */
#ifndef INPUT_INPUT_H
#define INPUT_INPUT_H

#include "postgres.h"

#include "access/tupdesc.h"
#include "fmgr.h"
#include "utils/array.h"

#include "input/values.h"

#include <math.h>

typedef enum InputForm {
    INPUT_NAMED,      /* a table's row, or a subquery's */
    INPUT_POSITIONAL, /* ROW(...) */
    INPUT_BARE        /* an array or a scalar */
} InputForm;

typedef struct Input {
    InputForm form;
    int count;
    const char **names; /* NULL for a dropped column */
    Oid *types;
    bool may_be_named; /* it looks like ROW(...), but may be a subquery with columns f1, f2, ... */
    Oid relation;      /* whose rows these are, or InvalidOid */
} Input;

Input input_of_row(TupleDesc row);

/*
 * A flag per attribute: whether it is part of the relation's primary key.  NULL if there is none.
 */
bool *input_primary_key(const Input *input);

/* Whether a name is the one that ROW(...) gives to its field of that index, from 0. */
bool is_made_up_name(const char *name, int index);

/* What a call's features stand for, if each is an argument of its own. */
typedef enum Unpacking {
    UNPACK_NONE,
    UNPACK_FIELDS, /* fields that are matched by position, whatever the model's names */
    UNPACK_ROW,    /* ROW(...) */
    UNPACK_ARRAY   /* ARRAY[...] of float8 */
} Unpacking;

/* A features argument, taken apart.  input describes values and nulls. */
typedef struct Argument {
    Input input;
    Datum *values;
    bool *nulls;

    /* Private. */
    MemoryContext context;
    Oid type;
    bool is_row;
    ArrayType *array;               /* under UNPACK_ARRAY, filled anew for each row */
    const ValueType *element_types; /* NULL if all are float8 */
    TupleDesc row;
    uint64 row_version;
    const uint64 *latest_version; /* the type cache's, which ALTER TYPE or ALTER TABLE changes */
} Argument;

/* It allocates in the context that is current now. */
Argument *argument_create(Oid type);

/* The same for features that come as a call's arguments, from the first given to the last. */
Argument *argument_of_fields(FunctionCallInfo fcinfo, int first, Unpacking unpacking);

/*
 * Take a value, which is not NULL, apart.  Returns true if input has changed, as it does at the
 * first value: only then are the fields of a record known.  The old input is then gone.
 */
bool argument_unpack(Argument *argument, Datum value);

/* The same for one that argument_of_fields made: it takes the call's last arguments. */
static inline void argument_take_fields(Argument *argument, FunctionCallInfo fcinfo)
{
    const int count =
        argument->array != NULL ? ARR_DIMS(argument->array)[0] : argument->input.count;
    const NullableDatum *fields = fcinfo->args + PG_NARGS() - count;

    if (argument->array != NULL) {
        double *elements = (double *)ARR_DATA_PTR(argument->array);
        const ValueType *types = argument->element_types;

        /* A NaN is as missing as a NULL. */
        for (int i = 0; i < count; i++)
            elements[i] = fields[i].isnull        ? NAN
                          : likely(types == NULL) ? DatumGetFloat8(fields[i].value)
                                                  : value_to_number(types[i], fields[i].value);
        return;
    }
    for (int i = 0; i < count; i++) {
        argument->values[i] = fields[i].value;
        argument->nulls[i] = fields[i].isnull;
    }
}

#endif
