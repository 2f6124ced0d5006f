/*
 * The two statements of a poll. They name everything in full, so they mean the same under any
 * search_path, while the table's own triggers still see the session's.
 */
#ifndef DBQUEUE_POLL_QUERY_H
#define DBQUEUE_POLL_QUERY_H

#include "executor/spi.h"
#include "utils/array.h"
#include "utils/jsonb.h"
#include "utils/rel.h"

/* The first two columns of `take`. The table's own columns follow them. */
#define POLL_TABLEOID 0
#define POLL_CTID 1

typedef struct PollQuery
{
	Relation table;
	SPIPlanPtr take; /* locks up to $1 unread rows */
	SPIPlanPtr mark; /* takes arrays of tableoid and ctid, and counts the rows that are now read */
} PollQuery;

extern Relation poll_query_open_table(Jsonb *options);

/* Opens the poller's table and plans, as the current user. Needs SPI to be connected. */
extern PollQuery poll_query_prepare(Jsonb *options);

/* Marks the rows with these tableoids and ctids, and raises an error if any is still unread. */
extern void poll_query_mark(const PollQuery *query, ArrayBuildState *tables,
							ArrayBuildState *places);

/* Names a row of `take` for a message, by its primary key or else its ctid: (id)=(5). */
extern char *poll_query_name_row(const PollQuery *query, HeapTuple row, TupleDesc columns);

#endif
