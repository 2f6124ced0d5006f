/*
 * The table in which a queue keeps its history. dbqueue._equip_for_history() makes it. Its owner
 * can alter it by hand, so whatever the C code relies on is checked here.
 */
#ifndef DBQUEUE_HISTORY_TABLE_H
#define DBQUEUE_HISTORY_TABLE_H

#include "catalog/header.h"

/* They follow the columns of dbqueue.message, in both layouts. */
typedef enum HistoryColumn
{
	HISTORY_OUTCOME = MESSAGE_COLUMNS,
	HISTORY_FINISHED_AT,
	HISTORY_LAST_ERROR,
	HISTORY_RESULT
} HistoryColumn;

#define HISTORY_COLUMNS (HISTORY_RESULT + 1)

typedef struct HistoryTable
{
	Oid by_time; /* the index on finished_at */
	Oid by_id;	 /* the index on msg_id and finished_at */
	bool has_other_indexes;
	const char *defect; /* why it is not usable, or NULL */
} HistoryTable;

/* The caller holds a lock on the table. */
extern const HistoryTable *history_table_lookup(Oid relid);

#endif
