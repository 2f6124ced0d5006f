/* Reading and building jsonb objects. A getter treats a missing key and a JSON null alike. */
#ifndef DBQUEUE_JSON_H
#define DBQUEUE_JSON_H

#include "nodes/pg_list.h"
#include "utils/jsonb.h"

extern Jsonb *json_parse(const char *text);

/* Each raises an error if the value is of another kind. */
extern char *json_get_text(Jsonb *object, const char *key);
extern int64 json_get_integer(Jsonb *object, const char *key, int64 otherwise);
extern bool json_get_boolean(Jsonb *object, const char *key);
extern Jsonb *json_get_object(Jsonb *object, const char *key);
extern List *json_get_texts(Jsonb *object, const char *key);

/* The text of an interval as microseconds, with 30 days to a month; 0 if there is none. */
extern int64 json_get_duration(Jsonb *object, const char *key);

/* Adds a member to the object under construction, unless the value is NULL. */
extern void json_push_text(JsonbParseState **state, const char *key, const char *value);

/* A copy of the object, which may be NULL, with the key set; or removed, if value is NULL. */
extern Jsonb *json_with_member(Jsonb *object, const char *key, Jsonb *value);

/* to_jsonb() of a value of the given type. */
extern Datum json_from_value(Datum value, Oid type);

#endif
