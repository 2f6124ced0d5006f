/* What the commands that talk to an nng url share. */
#ifndef DBQUEUE_CLI_ENDPOINT_H
#define DBQUEUE_CLI_ENDPOINT_H

#include "cli/cli.h"

/* The longest wait between looks at endpoint_stop_signal. */
#define ENDPOINT_POLL_MS 500

/* If a name was given, this takes the secret out of the environment, or exits. */
extern dbqueue_socket_options endpoint_options(const Options *options);

/* Reports why a url could not be opened, and returns the exit status. */
extern int endpoint_report_failure(const dbqueue_error *error);

/*
 * From now on SIGINT or SIGTERM asks the command to stop. A second one ends the process, and so
 * does the end of the grace (cli/grace.h). Both first call `last_words`, which must be safe in a
 * signal handler, or NULL.
 */
extern void endpoint_catch_signals(void (*last_words)(void));

/* If the command has been asked to stop, its grace begins anew. */
extern void endpoint_renew_grace(void);

/* The signal that asked, or 0. */
extern int endpoint_stop_signal(void);

#endif
