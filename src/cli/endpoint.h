/* What the subcommands share that talk to an nng url, or run until a signal comes. */
#ifndef DBQUEUE_CLI_ENDPOINT_H
#define DBQUEUE_CLI_ENDPOINT_H

#include "cli/cli.h"

/* A subcommand must check endpoint_stop_signal at least this often. */
#define ENDPOINT_POLL_MS 500

/*
 * Returns the options for the socket. A listener or worker also needs DBQUEUE_SECRET, and the
 * process exits without it.
 */
extern dbqueue_socket_options endpoint_options(const Options *options);

/* Unsets DBQUEUE_SECRET, so that child processes do not see it. No thread may be running yet. */
extern void endpoint_hide_secret(void);

/* Reports why a url could not be opened, and returns the exit status. */
extern int endpoint_report_failure(const dbqueue_error *error);

/*
 * From now on, SIGINT or SIGTERM asks the subcommand to stop. A second signal ends the process, and
 * so does the end of the grace period (cli/grace.h). Either way `last_words` is called first,
 * unless it is NULL. It must be safe in a signal handler.
 */
extern void endpoint_catch_signals(void (*last_words)(void));

/* Restarts the grace period, if the subcommand has been asked to stop. */
extern void endpoint_renew_grace(void);

/* Returns the signal that asked the subcommand to stop, or 0. */
extern int endpoint_stop_signal(void);

/* A descriptor that is readable once that signal has come, or -1 if none could be made. */
extern int endpoint_stop_descriptor(void);

/* A signal is the normal end, unless it comes before --count is reached. */
extern int endpoint_final_status(const Options *options, int64_t printed, int status);

#endif
