/* JSON as text: the same as jsonb's own output, in a fraction of the time. */
#ifndef DBQUEUE_JSON_TEXT_H
#define DBQUEUE_JSON_TEXT_H

#include "utils/jsonb.h"

extern void json_text_append(StringInfo json, Jsonb *document);
extern void json_text_append_string(StringInfo json, const char *string, int length);
extern bool json_text_needs_escape(const char *string, int length);

#endif
