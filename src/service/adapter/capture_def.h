/*
 * A capture is a row trigger whose argument holds its definition, so it is dumped with its table
 * and copied to each partition. sql/adapter/capture_triggers.sql describes the two further triggers
 * that it may have.
 */
#ifndef DBQUEUE_CAPTURE_DEF_H
#define DBQUEUE_CAPTURE_DEF_H

#include "nodes/bitmapset.h"
#include "nodes/pg_list.h"
#include "utils/rel.h"

/* A capture as it applies to one table or partition. */
typedef struct Capture
{
	Oid trigger;
	Oid root_trigger; /* for a partition, the one that its trigger was copied from */
	Oid table;		  /* that trigger's table */
	char *name;
	char *queue;
	Bitmapset *left_out; /* the columns that are no part of the message */
	List *key_columns;	 /* see row_key.h; NIL if its messages have no key */
	bool has_condition;
	bool skips_unchanged;
	bool has_transaction_header;
	bool sends_truncates;
} Capture;

/* The capture that one of the table's triggers defines. It lasts until the transaction ends. */
extern const Capture *capture_of_trigger(Relation table, const Trigger *trigger);

/* The row trigger of the capture with that name, or NULL. */
extern const Trigger *capture_find_trigger(Relation table, const char *name);

/* Follows a partition's trigger up to the one that it was copied from, and gives that one's table.
 */
extern Oid capture_trigger_root(Oid trigger, Oid *table);

/* Does the trigger call dbqueue.FUNCTION with one argument? */
extern bool capture_trigger_calls(const Trigger *trigger, const char *function);

/*
 * The captured table's qualified name, and its owner. They are not cached, since renaming a
 * partitioned table or a schema does not invalidate the partitions.
 */
extern char *capture_table_name(Oid table, Oid *owner);
extern Oid capture_table_owner(Oid table);

/* An error context callback, whose argument is the capture's name. */
extern void capture_name_in_error(void *name);

#endif
