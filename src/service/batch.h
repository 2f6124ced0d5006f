/*
 * The bytes in which a transfer sends messages to another database; docs/protocols.md has the
 * format. Values travel in PostgreSQL's binary form and text as UTF-8, so neither end's settings
 * can change them. Both ends need client_encoding UTF8.
 */
#ifndef DBQUEUE_BATCH_H
#define DBQUEUE_BATCH_H

#include "lib/stringinfo.h"

#include "queue/message.h"

typedef struct BatchType BatchType;

typedef struct Batch
{
	StringInfoData bytes;
	MemoryContext memory;
	List *types; /* those described so far */
	int count;	 /* of messages */
} Batch;

extern void batch_start_writing(Batch *batch);

/* `origin` is for a message that has none yet. */
extern void batch_write(Batch *batch, Message *message, text *origin);

/* The bytes come from another server, and are not trusted. */
extern void batch_start_reading(Batch *batch, bytea *bytes);

/* Reads the next of `count` messages, and checks it against this database's message type. */
extern void batch_read(Batch *batch, Message *message);

#endif
