/*
 * One call that a form asks for: {"function": NAME, "arguments": {NAME: VALUE, ...}}.
 *
 * The browser sends no SQL. It can only name a function from a fixed list, and give it arguments.
 *
 * define() creates an entity or alters it, whichever is needed, but a form is meant to do only one
 * of the two. So a call of define also has the member "creates", which is true or false.
 *
 * Any call may have the member "returns". It is refused unless its result is that text, such as the
 * number of messages that the form has shown.
 */
#ifndef DBQUEUE_CONSOLE_FORM_CALL_H
#define DBQUEUE_CONSOLE_FORM_CALL_H

#include <stdio.h>

#include <jansson.h>

#include "dbqueue.h"

/* The refusal of a form whose subject is no longer as it was shown. */
#define SQLSTATE_OUTDATED "40001"
#define OUTDATED "what this form shows has changed meanwhile"

/* Writes the call's SQL for a person to read, with any password hidden. Returns -1 to refuse it. */
int form_call_print(json_t *call, FILE *out, dbqueue_error *error);

/* Whether the call takes effect at once, whatever becomes of the form's transaction. */
bool form_call_outlasts_rollback(json_t *call);

/*
 * Runs a call that form_call_print has accepted. Returns the server's result, which may be an
 * error, or NULL if the call could not be sent.
 */
PGresult *form_call_run(json_t *call, PGconn *connection);

/*
 * Returns -1 if the call has succeeded, but has not done what "creates" or "returns" asks for. The
 * caller must then roll back.
 */
int form_call_check_outcome(json_t *call, const PGresult *result, dbqueue_error *error);

#endif
