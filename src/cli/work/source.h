/*
 * Where the messages of dbqueue work come from: a worker group, or a queue in the database. A
 * source extends the lease of each message until it is forgotten. Any number of threads may call
 * it.
 */
#ifndef DBQUEUE_CLI_SOURCE_H
#define DBQUEUE_CLI_SOURCE_H

#include "cli/cli.h"
#include "client/socket/worker.h"

typedef struct Source
{
	/* Waits for a message and returns 1. It returns 0 once taking has stopped and none is left. */
	int (*next)(const dbqueue_message **message, dbqueue_error *error);

	/* Returns 1, or 0 if the lease was no longer held. After -1 it may be called again. */
	int (*settle)(const dbqueue_message *message, Settlement settlement, const char *reason,
				  dbqueue_error *error);

	/* Frees the message. */
	void (*forget)(const dbqueue_message *message);

	/* Messages that have been taken already still come from `next`. */
	void (*stop_taking)(void);

	/* No other call may be under way. */
	void (*close)(void);
} Source;

/* A process has one source. If it cannot be opened, these report why and exit. */
extern const Source *group_source_open(const Options *options);
extern const Source *queue_source_open(const Options *options);

#endif
