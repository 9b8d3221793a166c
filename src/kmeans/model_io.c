/* The input and output of kmeans_model. */
#include "kmeans/model.h"
#include "pg/json_type.h"

static Datum model_from_text(const char *text)
{
    return PointerGetDatum(model_parse(text));
}

static char *model_to_text(FunctionCallInfo fcinfo)
{
    return model_write_json((StoredModel *)PG_DETOAST_DATUM(PG_GETARG_DATUM(0)));
}

JSON_TYPE_FUNCTIONS(model)
