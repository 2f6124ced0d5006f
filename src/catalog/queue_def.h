/*
 * A queue's definition, as read from its table.
 *
 * The options are a JSON argument of the table's guard trigger. So they change transactionally
 * under the table's lock, belong to its owner, and are part of a schema-only dump; and a table that
 * is being restored is not a queue until its triggers and indexes are back.
 *
 * The owner can alter all of this by hand, so whatever the C code relies on is checked here.
 */
#ifndef DBQUEUE_QUEUE_DEF_H
#define DBQUEUE_QUEUE_DEF_H

#include "catalog/header.h"
#include "catalog/lane_index.h"
#include "catalog/message_type.h"

typedef struct QueueDef
{
	Oid relid;
	const char *name;
	Oid owner;
	bool is_visible;
	bool is_source;
	bool by_priority;
	List *message_types; /* folded names; a visible queue has one */
	int64 capacity;		 /* 0 for none */
	int32 max_attempts;	 /* 0 for none */
	const char *dead_letter;
	int backoff_count; /* 0 for the built-in backoff */
	int64 *backoff_us;
	int64 history_us; /* 0 for none */
	Oid history_table;
	Limits limits;
	int leading_fields; /* how many fields come before the options in a call of enq_NAME */

	/* The table's columns, and the places of those that are not fixed, counting from 0. */
	TupleDesc columns;
	int lease_column;
	int holder_column;
	int error_column;
	int field_count;
	int field_columns[MAX_FIELDS];

	Oid lanes[LANE_COUNT];	/* invalid for those that this kind of queue does without */
	bool has_other_indexes; /* users have added some */

	/* Changes when the trigger that reports outside writes is disabled or enabled. */
	TransactionId watch_stamp;
} QueueDef;

/* The table of the queue at an address of this database. */
extern Oid queue_def_resolve(const char *address);

/* The caller holds a lock on the table. Raises an error if it is not a whole queue. */
extern const QueueDef *queue_def_lookup(Oid relid);

/* Likewise, but returns NULL. */
extern const QueueDef *queue_def_try_lookup(Oid relid);

extern bool queue_def_accepts(const QueueDef *queue, const char *message_type);

/* Does the queue allow a message no more attempts than these? */
static inline bool
queue_def_is_last_attempt(const QueueDef *queue, int32 attempts)
{
	return queue->max_attempts > 0 && attempts >= queue->max_attempts;
}

extern void queue_def_report_missing(const char *name);
extern void queue_def_report_defect(const QueueDef *queue, const char *defect);

#endif
