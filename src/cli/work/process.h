/*
 * Runs the user's command. Each process gets its own process group, so that the first Ctrl-C does
 * not reach it and it can finish.
 */
#ifndef DBQUEUE_CLI_PROCESS_H
#define DBQUEUE_CLI_PROCESS_H

#include <stdatomic.h>

#include "cli/work/reason.h"

/* What became of one run. */
typedef struct Outcome
{
	int failure; /* the errno that kept the command from starting, or 0 */
	int status;	 /* from waitpid */
	Tail error_output;
} Outcome;

/* Whether the name is that of an executable file, as a path or along PATH. */
extern bool process_can_run(const char *name);

/* Sets this process up to run that many commands at once. */
extern void process_prepare(int tasks);

/* Runs the command to its end, with the line as its input. Meanwhile *pid is its pid, and then 0.
 */
extern void process_run(char *const *command, const char *line, atomic_int *pid, Outcome *outcome);

#endif
