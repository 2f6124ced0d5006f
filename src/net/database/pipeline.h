/*
 * One libpq connection in pipeline mode, driven without ever waiting. Statements are answered in
 * the order in which they were added. Each is followed by a sync, so it is a transaction of its own
 * unless it is inside an explicit BEGIN.
 *
 * A pipeline that fails stays failed: it drops its statements, and keeps the reason. Nothing here
 * raises an error, but for a lack of memory in pipeline_start and pipeline_add.
 */
#ifndef DBQUEUE_PIPELINE_H
#define DBQUEUE_PIPELINE_H

#include "lib/ilist.h"

#include "net/database/dial.h"

#define MAX_ARGUMENTS 12
#define PIPELINE_FAILURE_BYTES 1024
#define PIPELINE_MOST_NOTICES 8

/* A notice or a warning of the server. A field that it lacks is empty. */
typedef struct PipelineNotice
{
	bool is_warning;
	char message[PIPELINE_FAILURE_BYTES];
	char detail[PIPELINE_FAILURE_BYTES];
	char hint[PIPELINE_FAILURE_BYTES];
} PipelineNotice;

typedef struct RemoteStatement
{
	dlist_node node;  /* in one of the pipeline's lists; once answered, free for the sender's use */
	void *sender;	  /* NULL once nobody wants the answer */
	PGresult *result; /* its first error, or else its last result */

	/* These are needed only until it is sent. */
	const char *sql;
	int count;
	const char *values[MAX_ARGUMENTS];
	int lengths[MAX_ARGUMENTS]; /* 0 for text */
	char *copies;				/* the memory that holds the values */
} RemoteStatement;

typedef struct Pipeline Pipeline;

struct Pipeline
{
	/* The owner sets these three before pipeline_start. */
	MemoryContext memory;
	void (*on_change)(Pipeline *pipeline); /* it has connected, failed, or waits for other events */
	void (*on_answer)(RemoteStatement *statement); /* the callee now owns the statement */

	Dial *dial;
	PGconn *connection; /* NULL until it is ready, and once it has failed */
	int events;			/* the WL_SOCKET_* events to wait for */
	Moment heard_at;	/* the last sign of life, from which dbqueue.remote_timeout counts */
	bool is_in_doubt; /* the statement being answered has committed, perhaps without its standby */

	/*
	 * libpq moves its whole buffer after each partial write, which is slow for a large one. So a
	 * statement waits in `unsent` until that buffer is empty, and then in `sent` for its answer.
	 */
	dlist_head unsent;
	dlist_head sent;

	/* If the owner sets this to room for PIPELINE_MOST_NOTICES, the first ones are kept there. */
	PipelineNotice *notices;
	int notice_count;

	int failure_code; /* an SQLSTATE; 0 until it has failed */
	char failure[PIPELINE_FAILURE_BYTES];
};

/* Begins to connect. The source must last as long as the pipeline. */
extern void pipeline_start(Pipeline *pipeline, const DataSource *source);

/* Closes the connection, and frees the statements that are not answered. */
extern void pipeline_close(Pipeline *pipeline);

/* Makes it fail, unless it has already. */
extern void pipeline_abandon(Pipeline *pipeline);

/* Does all the connecting, input and output that is possible now. */
extern void pipeline_pump(Pipeline *pipeline);

/* Adds a copy of the statement and its values to a connected pipeline, and sends what it can. */
extern void pipeline_add(Pipeline *pipeline, const RemoteStatement *draft);

/* Drops the sender's unsent statements, and will discard the answers to those that are sent. */
extern void pipeline_forget(Pipeline *pipeline, const void *sender);

/* Is there output that the socket has not taken yet? */
extern bool pipeline_is_congested(const Pipeline *pipeline);

/* When it must be pumped, even if nothing has happened on its socket. */
extern Moment pipeline_deadline(Pipeline *pipeline);

/* Frees every statement in the list. */
extern void pipeline_free_statements(dlist_head *statements);

#endif
