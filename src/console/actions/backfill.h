/*
 * Backfills, which a form asks for as if they were the functions "backfill" and "stop_backfill".
 *
 * A backfill commits as it goes and may take hours, so it cannot be part of the form's transaction.
 * It gets a connection of its own, and the form only starts it. dbqueue.backfills has its progress.
 */
#ifndef DBQUEUE_CONSOLE_BACKFILL_H
#define DBQUEUE_CONSOLE_BACKFILL_H

#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>

#include "dbqueue.h"

bool backfill_is_command(const char *function);

/* These two are to such a command what form_call_print and form_call_run are to any call. */
int backfill_print(const char *function, json_t *arguments, FILE *out, dbqueue_error *error);
PGresult *backfill_run(const char *function, json_t *arguments, PGconn *connection);

/* Closes the connections of those that have ended, and keeps their reports for /api/backfills. */
void backfill_collect(void);
void backfill_fini(void);

#endif
