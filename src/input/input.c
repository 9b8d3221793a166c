/* Describing the rows that arrive, and taking a features argument apart into its fields. */
#include "input/input.h"

#include "access/htup_details.h"
#include "access/sysattr.h"
#include "catalog/pg_constraint.h"
#include "catalog/pg_type.h"
#include "fmgr.h"
#include "utils/lsyscache.h"
#include "utils/typcache.h"

Input input_of_row(TupleDesc row)
{
    Input input = {.form = INPUT_NAMED,
                   .count = row->natts,
                   .names = palloc0(row->natts * sizeof(char *)),
                   .types = palloc0(row->natts * sizeof(Oid)),
                   .relation = get_typ_typrelid(row->tdtypeid)};

    for (int i = 0; i < row->natts; i++) {
        Form_pg_attribute attribute = TupleDescAttr(row, i);

        if (!attribute->attisdropped) {
            const char *name = NameStr(attribute->attname);

            /* A ROW(...) that Citus has fetched from its workers has no names. */
            input.names[i] = name[0] != '\0' ? pstrdup(name) : psprintf("f%d", i + 1);
            input.types[i] = attribute->atttypid;
        }
    }
    return input;
}

bool *input_primary_key(const Input *input)
{
    Oid constraint;
    const Bitmapset *key = OidIsValid(input->relation)
                               ? get_primary_key_attnos(input->relation, true, &constraint)
                               : NULL;
    bool *flags = key != NULL ? palloc0(input->count * sizeof(bool)) : NULL;

    for (int i = 0; key != NULL && i < input->count; i++)
        flags[i] =
            input->names[i] != NULL && bms_is_member(get_attnum(input->relation, input->names[i]) -
                                                         FirstLowInvalidHeapAttributeNumber,
                                                     key);
    return flags;
}

Argument *argument_create(Oid type)
{
    Argument *argument = palloc0(sizeof(Argument));

    if (!OidIsValid(type))
        ereport(ERROR, errcode(ERRCODE_INDETERMINATE_DATATYPE),
                errmsg("could not determine the type of the features"));
    argument->context = CurrentMemoryContext;
    argument->type = type;
    argument->is_row = type_is_rowtype(type);
    return argument;
}

static ValueType element_type(Oid type)
{
    const ValueType element = value_type_of(type);

    if (element.container != CONTAINER_NONE || element.encoding > ENCODING_NUMERIC)
        ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH), errmsg("each feature must be a number"),
                errhint("Call kmeans_predict() instead."));
    return element;
}

/* postgres_fdw sends no implicit cast, so on a shard the elements may be any numbers. */
static Argument *argument_of_elements(FunctionCallInfo fcinfo, int first)
{
    Argument *argument = argument_create(FLOAT8ARRAYOID);
    const int count = PG_NARGS() - first;
    ValueType *types = palloc(count * sizeof(ValueType));

    for (int i = 0; i < count; i++) {
        types[i] = element_type(get_fn_expr_argtype(fcinfo->flinfo, first + i));
        if (types[i].encoding != ENCODING_FLOAT8)
            argument->element_types = types;
    }
    argument->array = construct_array(palloc0(count * sizeof(Datum)), count, FLOAT8OID,
                                      sizeof(float8), FLOAT8PASSBYVAL, TYPALIGN_DOUBLE);
    argument_unpack(argument, PointerGetDatum(argument->array));
    return argument;
}

Argument *argument_of_fields(FunctionCallInfo fcinfo, int first, Unpacking unpacking)
{
    if (unpacking == UNPACK_ARRAY)
        return argument_of_elements(fcinfo, first);

    Argument *argument = argument_create(RECORDOID);
    int count = PG_NARGS() - first;

    argument->input = (Input){INPUT_POSITIONAL,
                              count,
                              palloc(count * sizeof(char *)),
                              palloc(count * sizeof(Oid)),
                              unpacking == UNPACK_ROW,
                              InvalidOid};
    argument->values = palloc(count * sizeof(Datum));
    argument->nulls = palloc(count * sizeof(bool));
    for (int i = 0; i < count; i++) {
        argument->input.names[i] = psprintf("f%d", i + 1);
        argument->input.types[i] = get_fn_expr_argtype(fcinfo->flinfo, first + i);
    }
    return argument;
}

bool is_made_up_name(const char *name, int index)
{
    char made_up[NAMEDATALEN];

    snprintf(made_up, sizeof made_up, "f%d", index + 1);
    return name != NULL && strcmp(name, made_up) == 0;
}

static bool has_made_up_names(const Input *input)
{
    for (int i = 0; i < input->count; i++) {
        if (!is_made_up_name(input->names[i], i))
            return false;
    }
    return true;
}

static void note_version(Argument *argument)
{
    const Oid type = argument->row->tdtypeid;

    argument->latest_version =
        type == RECORDOID ? &argument->row_version
                          : &lookup_type_cache(type, TYPECACHE_TUPDESC)->tupDesc_identifier;
    argument->row_version = *argument->latest_version;
}

/* A PL/pgSQL record may have another type at every call. */
static void forget_row(Argument *argument)
{
    for (int i = 0; i < argument->input.count; i++) {
        if (argument->input.names[i] != NULL)
            pfree(unconstify(char *, argument->input.names[i]));
    }
    pfree(argument->input.names);
    pfree(argument->input.types);
    pfree(argument->values);
    pfree(argument->nulls);
    FreeTupleDesc(argument->row);
    argument->values = NULL;
}

static void describe(Argument *argument, HeapTupleHeader row)
{
    MemoryContext previous = MemoryContextSwitchTo(argument->context);
    Input *input = &argument->input;

    if (argument->values != NULL)
        forget_row(argument);
    if (row != NULL) {
        argument->row = lookup_rowtype_tupdesc_copy(HeapTupleHeaderGetTypeId(row),
                                                    HeapTupleHeaderGetTypMod(row));
        note_version(argument);
        *input = input_of_row(argument->row);
        if (argument->row->tdtypeid == RECORDOID && has_made_up_names(input)) {
            input->form = INPUT_POSITIONAL;
            input->may_be_named = true;
        }
    } else {
        *input = (Input){INPUT_BARE, 1, palloc(sizeof(char *)), &argument->type, false, InvalidOid};
        input->names[0] = "f1";
    }
    argument->values = palloc(input->count * sizeof(Datum));
    argument->nulls = palloc0(input->count * sizeof(bool));
    MemoryContextSwitchTo(previous);
}

/* PL/pgSQL keeps a call's state across statements.  Most new versions, as of ANALYZE, are equal. */
static pg_noinline bool was_altered(Argument *argument)
{
    TupleDesc latest = lookup_rowtype_tupdesc(argument->row->tdtypeid, argument->row->tdtypmod);
    bool is_equal = equalTupleDescs(latest, argument->row);

    ReleaseTupleDesc(latest);
    note_version(argument);
    return !is_equal;
}

static inline bool has_other_type(Argument *argument, HeapTupleHeader row)
{
    return HeapTupleHeaderGetTypeId(row) != argument->row->tdtypeid ||
           HeapTupleHeaderGetTypMod(row) != argument->row->tdtypmod ||
           (unlikely(*argument->latest_version != argument->row_version) && was_altered(argument));
}

bool argument_unpack(Argument *argument, Datum value)
{
    HeapTupleHeader row = argument->is_row ? DatumGetHeapTupleHeader(value) : NULL;
    bool changed = argument->values == NULL || (row != NULL && has_other_type(argument, row));

    if (changed)
        describe(argument, row);
    if (row != NULL) {
        HeapTupleData tuple = {.t_len = HeapTupleHeaderGetDatumLength(row), .t_data = row};

        heap_deform_tuple(&tuple, argument->row, argument->values, argument->nulls);
    } else
        argument->values[0] = value;
    return changed;
}
