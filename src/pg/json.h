/* Reading untrusted JSON with checks, and writing JSON that no setting can change. */
#ifndef PG_JSON_H
#define PG_JSON_H

#include "postgres.h"

#include "lib/stringinfo.h"
#include "utils/jsonb.h"

/* A place in a document.  Every check below raises an error that names the subject and the key. */
typedef struct Json {
    JsonbValue *value;   /* NULL for an absent key */
    const char *key;     /* the nearest key above it, or NULL */
    const char *subject; /* such as "options" */
    int error_code;
} Json;

Json json_root(Jsonb *document, const char *subject, int error_code);

/* The document behind the text form of a stored type. */
Json json_parse(const char *text, const char *type_name);

/* Say what the value should have been, as in "a number". */
_Noreturn void json_refuse(Json json, const char *expected, ...) pg_attribute_printf(2, 3);

bool json_is_null(Json json); /* absent counts too */
bool json_is_string(Json json);
bool json_is_boolean(Json json);
bool json_is_array(Json json);
bool json_is_object(Json json);

Json json_member(Json object, const char *key);

/* An object's members, each with its key. */
Json *json_members(Json object, int *count);

/* An array's length, which must lie in this range. */
int json_length(Json array, int least, int most);
Json json_element(Json array, int index);

bool json_boolean(Json json);
char *json_string(Json json);
double json_number(Json json, double least, double most);
int64 json_integer(Json json, int64 least, int64 most);

/* The index of a string among the choices, in any letter case. */
int json_choice(Json json, const char *const *choices, int count);

/* Read an array of exactly count numbers into every stride-th place. */
void json_numbers(Json array, double least, double most, int count, int stride, double *numbers);

/* Write the shortest text that reads back as the same number; null for NaN. */
void json_write_number(StringInfo out, double number);

/* Write an array of every stride-th number. */
void json_write_numbers(StringInfo out, const double *numbers, int count, int stride);

/* Write "key":, after a comma unless it is the object's first. */
void json_write_key(StringInfo out, const char *key);

/* Write a comma, unless an array or an object has just been opened. */
void json_write_comma(StringInfo out);

#endif
