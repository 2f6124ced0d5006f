/*
 * The commands for foreign servers and user mappings, which a form asks for as if they were
 * functions. The argument "server" names the server, and the others are the command's options. For
 * an ALTER, an option's name starts with "add_", "set_" or "drop_".
 */
#ifndef DBQUEUE_CONSOLE_SERVER_COMMAND_H
#define DBQUEUE_CONSOLE_SERVER_COMMAND_H

#include <stdbool.h>
#include <stdio.h>

#include <jansson.h>

#include "dbqueue.h"

bool server_command_exists(const char *function);

/* These two are to such a command what form_call_print and form_call_run are to any call. */
int server_command_print(const char *function, json_t *arguments, FILE *out, dbqueue_error *error);
PGresult *server_command_run(const char *function, json_t *arguments, PGconn *connection);

#endif
