/* What the command says on standard error. */
#ifndef DBQUEUE_CLI_REPORT_H
#define DBQUEUE_CLI_REPORT_H

#include "dbqueue.h"

extern void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Reports a mistake on the command line, and exits with EXIT_USAGE. */
extern _Noreturn void report_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Prints the error after `place`, which may be NULL. Returns the exit status that suits it. */
extern int report_error(const char *place, const dbqueue_error *error);

/* Prints a notice of the library. It is meant for dbqueue_socket_options.on_notice. */
extern void report_notice(void *unused, const char *notice);

/* Writes the text as it is. No other function here is safe in a signal handler. */
extern void report_in_handler(const char *text);

/*
 * Progress is one line that is rewritten in place. It appears only on a terminal, once the work has
 * taken half a second. report_progress_now replaces it at once, if it is showing.
 */
extern void report_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
extern void report_progress_now(const char *text);
extern void report_progress_end(void);

#endif
