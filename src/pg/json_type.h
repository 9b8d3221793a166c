/* The input and output functions of a type whose every external form is its JSON. */
#ifndef PG_JSON_TYPE_H
#define PG_JSON_TYPE_H

#include "postgres.h"

#include "libpq/pqformat.h"
#include "utils/builtins.h"

static inline const char *message_text(StringInfo message)
{
    int length;

    return pq_getmsgtext(message, message->len - message->cursor, &length);
}

#define SQL_FUNCTION(name, result)                                                                 \
    PG_FUNCTION_INFO_V1(name);                                                                     \
    Datum name(PG_FUNCTION_ARGS)                                                                   \
    {                                                                                              \
        return result;                                                                             \
    }

/* A type's five functions, from its type_from_text and type_to_text. */
#define JSON_TYPE_FUNCTIONS(type)                                                                  \
    SQL_FUNCTION(cluster_##type##_in, type##_from_text(PG_GETARG_CSTRING(0)))                      \
    SQL_FUNCTION(cluster_##type##_out, CStringGetDatum(type##_to_text(fcinfo)))                    \
    SQL_FUNCTION(cluster_##type##_to_json, CStringGetTextDatum(type##_to_text(fcinfo)))            \
    SQL_FUNCTION(cluster_##type##_receive,                                                         \
                 type##_from_text(message_text((StringInfo)PG_GETARG_POINTER(0))))                 \
    SQL_FUNCTION(cluster_##type##_send,                                                            \
                 DirectFunctionCall1(textsend, CStringGetTextDatum(type##_to_text(fcinfo))))

#endif
