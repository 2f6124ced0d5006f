#ifndef DBQUEUE_CONSOLE_STATEMENT_H
#define DBQUEUE_CONSOLE_STATEMENT_H

#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>

void sql_identifier(FILE *out, const char *name);

/*
 * Writes the SQL for {"function": NAME, "arguments": {NAME: VALUE, ...}}. Returns NULL, or why the
 * call is refused. The text for display differs only in that it hides a password.
 */
const char *sql_statement(FILE *out, json_t *call, bool is_for_display);

#endif
