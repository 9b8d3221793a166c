/* The input and output of kmeans_model. */
#include "kmeans/model.h"
#include "pg/json_type.h"

static Datum model_from_text(const char *text)
{
    Model model = model_from_json(json_parse(text, "kmeans_model"));

    return PointerGetDatum(model_store(&model));
}

static char *model_to_text(FunctionCallInfo fcinfo)
{
    Model model = PG_GETARG_MODEL(0);
    StringInfo text = makeStringInfo();

    model_write_json(&model, text);
    return text->data;
}

JSON_TYPE_FUNCTIONS(model)
