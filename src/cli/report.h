/* What the command says on standard error. */
#ifndef DBQUEUE_CLI_REPORT_H
#define DBQUEUE_CLI_REPORT_H

#include "dbqueue.h"

extern void report(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Exits with EXIT_USAGE. */
extern _Noreturn void report_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Returns the exit status that the error calls for. `place` may be NULL. */
extern int report_error(const char *place, const dbqueue_error *error);

/* Fits dbqueue_socket_options.on_notice. */
extern void report_notice(void *unused, const char *notice);

/* Writes the text as it is. Only this is safe in a signal handler. */
extern void report_in_handler(const char *text);

/* A line that rewrites itself, on a terminal, once the work has taken a while. */
extern void report_progress(const char *format, ...) __attribute__((format(printf, 1, 2)));
extern void report_progress_now(const char *text);
extern void report_progress_end(void);

#endif
