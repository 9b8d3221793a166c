/*
 * A cache of predictors, for each call in a query.
 *
 * A model that is joined from a table arrives anew with every row, perhaps as a TOAST pointer, and
 * rows of different groups may alternate.  So models are cached by pointer or by fingerprint.
 */
#include "kmeans/model_cache.h"

#include "access/detoast.h"
#include "utils/memutils.h"

#include "engine/runtime/random.h"
#include "pg/settings.h"

/* The cache is emptied at so many models, or at a quarter of cluster.max_memory. */
#define MOST_MODELS 8192

typedef struct CachedModel {
    uint64 key;
    char status;
    Predictor *predictor;
} CachedModel;

#define SH_PREFIX models
#define SH_ELEMENT_TYPE CachedModel
#define SH_KEY_TYPE uint64
#define SH_KEY key
#define SH_HASH_KEY(table, key) ((uint32)scramble(key))
#define SH_EQUAL(table, a, b) ((a) == (b))
#define SH_SCOPE static inline pg_attribute_unused()
#define SH_DECLARE
#define SH_DEFINE
#include "lib/simplehash.h"

typedef struct ModelCache {
    Argument *features;
    bool is_strict;        /* not for a segmentation, which learns new levels at its next refit */
    MemoryContext context; /* of all the models */
    models_hash *models;
    uint64 last_key;
    Predictor *last;
} ModelCache;

uint64 model_fingerprint(Datum model)
{
    const int offset = offsetof(StoredModel, fingerprint) - VARHDRSZ;
    struct varlena *stored = (struct varlena *)DatumGetPointer(model);
    uint64 fingerprint;

    if (VARATT_IS_EXTERNAL(stored) || VARATT_IS_COMPRESSED(stored))
        stored = detoast_attr_slice(stored, 0, offset + (int)sizeof fingerprint);
    memcpy(&fingerprint, VARDATA_ANY(stored) + offset, sizeof fingerprint);
    return fingerprint;
}

/* Fingerprints are odd, and a key for a TOAST pointer is even. */
uint64 model_key(Datum model)
{
    struct varlena *stored = (struct varlena *)DatumGetPointer(model);
    struct varatt_external pointer;

    if (!VARATT_IS_EXTERNAL_ONDISK(stored))
        return model_fingerprint(model);
    VARATT_EXTERNAL_GET_POINTER(pointer, stored);
    return scramble((uint64)pointer.va_toastrelid << 32 | pointer.va_valueid) << 1;
}

static void clear(ModelCache *cache)
{
    MemoryContextReset(cache->context);
    cache->models = models_create(cache->context, 4, NULL);
    cache->last = NULL;
}

static ModelCache *cache_create(FunctionCallInfo fcinfo, int features_argument, Unpacking unpacking)
{
    FmgrInfo *function = fcinfo->flinfo;
    MemoryContext previous = MemoryContextSwitchTo(function->fn_mcxt);
    ModelCache *cache = palloc0(sizeof(ModelCache));

    cache->features = unpacking != UNPACK_NONE
                          ? argument_of_fields(fcinfo, features_argument, unpacking)
                          : argument_create(get_fn_expr_argtype(function, features_argument));
    cache->is_strict = unpacking != UNPACK_FIELDS;
    cache->context =
        AllocSetContextCreate(CurrentMemoryContext, "cluster models", ALLOCSET_DEFAULT_SIZES);
    clear(cache);
    MemoryContextSwitchTo(previous);
    return cache;
}

static Predictor *find_or_load(ModelCache *cache, uint64 key, Datum stored)
{
    const CachedModel *entry = models_lookup(cache->models, key);
    bool found;

    if (entry != NULL)
        return entry->predictor;
    if (cache->models->members >= MOST_MODELS ||
        MemoryContextMemAllocated(cache->context, false) > settings_max_memory() / 4)
        clear(cache);

    MemoryContext previous = MemoryContextSwitchTo(cache->context);
    Model model = model_open((StoredModel *)PG_DETOAST_DATUM_COPY(stored));
    Predictor *predictor = predictor_create(&model);

    predictor->layout = layout_match(&cache->features->input, &predictor->model.features);
    if (cache->is_strict)
        layout_make_strict(&predictor->layout, &cache->features->input, &model.features);
    MemoryContextSwitchTo(previous);
    models_insert(cache->models, key, &found)->predictor = predictor;
    return predictor;
}

static inline Predictor *read_features(ModelCache *cache, Datum model, bool *is_placed)
{
    uint64 key = model_key(model);

    if (unlikely(cache->last == NULL || key != cache->last_key)) {
        cache->last = find_or_load(cache, key, model);
        cache->last_key = key;
    }
    *is_placed = predictor_read(cache->last, cache->features->values, cache->features->nulls);
    return cache->last;
}

Predictor *predictor_for_call(FunctionCallInfo fcinfo, int model_argument, int features_argument,
                              bool *is_placed)
{
    if (unlikely(fcinfo->flinfo->fn_extra == NULL))
        fcinfo->flinfo->fn_extra = cache_create(fcinfo, features_argument, UNPACK_NONE);

    ModelCache *cache = fcinfo->flinfo->fn_extra;

    if (unlikely(argument_unpack(cache->features, PG_GETARG_DATUM(features_argument))))
        clear(cache);
    return read_features(cache, PG_GETARG_DATUM(model_argument), is_placed);
}

Predictor *predictor_for_fields(FunctionCallInfo fcinfo, Unpacking unpacking, bool *is_placed)
{
    if (unlikely(fcinfo->flinfo->fn_extra == NULL))
        fcinfo->flinfo->fn_extra = cache_create(fcinfo, 1, unpacking);

    ModelCache *cache = fcinfo->flinfo->fn_extra;

    argument_take_fields(cache->features, fcinfo);
    return read_features(cache, PG_GETARG_DATUM(0), is_placed);
}
