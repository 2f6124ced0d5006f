/* Errors, notices and the progress line. */
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/report.h"
#include "client/deadline.h"

#define PROGRESS_AFTER_MS 500
#define PROGRESS_EVERY_MS 100
#define CLEAR_LINE "\r\033[K"

static Deadline next_progress;
static bool shows_progress;

static void
report_list(const char *format, va_list arguments)
{
	flockfile(stderr);
	report_progress_end();
	fputs("dbqueue: ", stderr);
	vfprintf(stderr, format, arguments);
	fputc('\n', stderr);
	funlockfile(stderr);
}

void
report(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report_list(format, arguments);
	va_end(arguments);
}

void
report_usage(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	report_list(format, arguments);
	va_end(arguments);
	fputs("Try \"dbqueue --help\".\n", stderr);
	exit(EXIT_USAGE);
}

int
report_error(const char *place, const dbqueue_error *error)
{
	const char *hint = error->hint;

	/* A missing schema or table means that this database does not have the extension. */
	if (strcmp(error->sqlstate, "3F000") == 0 || strcmp(error->sqlstate, "42P01") == 0)
		hint = "Connect to the right database, or run CREATE EXTENSION dbqueue in this one.";

	report("%s%s%s (SQLSTATE %s)%s%s%s%s", place != NULL ? place : "", place != NULL ? ": " : "",
		   error->message, error->sqlstate, error->detail[0] != '\0' ? "\nDETAIL: " : "",
		   error->detail, hint[0] != '\0' ? "\nHINT: " : "", hint);
	return strncmp(error->sqlstate, "08", 2) == 0 || strncmp(error->sqlstate, "57P", 3) == 0
			   ? EXIT_NO_CONNECTION
			   : EXIT_FAILED;
}

void
report_notice(void *unused, const char *notice)
{
	(void) unused;
	report("%s", notice);
}

void
report_in_handler(const char *text)
{
	ssize_t written = write(STDERR_FILENO, text, strlen(text));

	(void) written;
}

void
report_progress(const char *format, ...)
{
	va_list arguments;

	if (next_progress == 0)
		next_progress = isatty(STDERR_FILENO) ? deadline_after(PROGRESS_AFTER_MS) : DEADLINE_NEVER;
	if (deadline_left(next_progress, 1) > 0)
		return;
	next_progress = deadline_after(PROGRESS_EVERY_MS);
	shows_progress = true;
	fputs(CLEAR_LINE, stderr);
	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
}

void
report_progress_now(const char *text)
{
	if (shows_progress)
		fprintf(stderr, CLEAR_LINE "%s", text);
}

void
report_progress_end(void)
{
	if (shows_progress)
		fputs(CLEAR_LINE, stderr);
	shows_progress = false;
}
