/*
 * A poll locks unread rows one by one, enqueues them, and marks them with one statement. The lock,
 * the message and the mark share a transaction, so no row is taken twice or lost.
 *
 * An index on the queue or a trigger on the table may reject a row long after it was read. The poll
 * is then undone, and done again carefully: each row is written and marked in a subtransaction.
 */
#include "core/compat.h"

#include "access/table.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "miscadmin.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/memutils.h"
#include "utils/rls.h"

#include "core/settings.h"
#include "core/subtransaction.h"
#include "qtm/companion.h"
#include "qtm/statistics.h"
#include "queue/send/flush.h"
#include "service/poller/poll.h"
#include "service/poller/poll_crash.h"
#include "service/poller/poll_messages.h"
#include "service/poller/poll_query.h"

/* How many rows that cannot be taken a poll looks past. */
#define MAX_REFUSED_ROWS 1000

/* A poll takes no further row once its messages are this large in all. */
#define MAX_BYTES ((Size) 64 * 1024 * 1024)

/* The state of one poll. */
typedef struct PollRun
{
	Poll *poll;
	Queue *queue;
	PollQuery query;
	PollMessages messages;
	PollCrashes crashes;
	MemoryContext lasting; /* the caller's */
	bool is_careful;	   /* it writes and marks each row by itself */
	bool is_marking;	   /* marking is the last thing that it began, so an error came from that */
	bool is_full;		   /* the queue has no more room */
	bool has_seen_all;	   /* it has fetched every unread row that was not locked */

	TupleTableSlot *row; /* the current one */

	/* The tableoid and ctid of each row that is taken and not yet marked. */
	ArrayBuildState *tables;
	ArrayBuildState *places;
} PollRun;

/* Writes nothing, so its subtransaction uses no transaction id. */
static void
convert_row(void *argument)
{
	PollRun *run = argument;

	poll_messages_convert(&run->messages, run->row);
}

/* A cancellation or a lack of memory is no fault of the row. */
static bool
is_about_row(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_DATA_EXCEPTION || category == ERRCODE_PROGRAM_LIMIT_EXCEEDED ||
		   category == ERRCODE_INTEGRITY_CONSTRAINT_VIOLATION ||
		   category == ERRCODE_PLPGSQL_ERROR || category == ERRCODE_TRIGGERED_ACTION_EXCEPTION ||
		   category == ERRCODE_FEATURE_NOT_SUPPORTED;
}

static void
remember(ArrayBuildState *array, const TupleTableSlot *row, int column)
{
	(void) accumArrayResult(array, row->tts_values[column], false, array->element_type,
							array->mcontext);
}

static void
forget_rows(PollRun *run)
{
	run->tables = initArrayResult(OIDOID, CurrentMemoryContext, true);
	run->places = initArrayResult(TIDOID, CurrentMemoryContext, true);
	poll_messages_forget_group(&run->messages);
}

/* Enqueues and marks the rows that have been taken since forget_rows. */
static void
write_and_mark(PollRun *run)
{
	if (run->places->nelems == 0)
		return;
	poll_messages_send_group(&run->messages);
	if (run->queue->def->has_other_indexes)
		flush_now();
	run->is_marking = true;
	poll_query_mark(&run->query, run->tables, run->places);

	/*
	 * Deferred checks run now, so that a failure can be blamed on a row. Not so in poll(), where
	 * the transaction and its deferred checks are the caller's.
	 */
	if (run->poll->service != NULL)
		AfterTriggerSetState(
			&(ConstraintsSetStmt){.type = T_ConstraintsSetStmt, .deferred = false});
}

static void
add_row(PollRun *run)
{
	run->is_full = !poll_messages_add(&run->messages, run->poll->taken == 0);
	if (run->is_full)
		return;
	remember(run->tables, run->row, POLL_TABLEOID);
	remember(run->places, run->row, POLL_CTID);
}

static void
take_row_alone(void *argument)
{
	PollRun *run = argument;

	forget_rows(run);
	convert_row(run);
	add_row(run);
	write_and_mark(run);
}

/* Records why the row is left unread, if it is the first such row of this poll. */
static void
note_refusal(PollRun *run, HeapTuple row, const char *reason)
{
	if (run->poll->refusal != NULL)
		return;
	run->poll->refusal = MemoryContextStrdup(
		run->lasting, psprintf("row %s cannot be %s: %s",
							   poll_query_name_row(&run->query, row, run->row->tts_tupleDescriptor),
							   run->is_marking ? "marked" : "enqueued", reason));
}

static void
take_row(PollRun *run, HeapTuple row)
{
	(void) ExecStoreHeapTuple(row, run->row, false);
	run->is_marking = false;
	if (!poll_crashes_admit(&run->crashes, row))
	{
		note_refusal(run, row, "the server has crashed over it, so it waits until it is updated");
		return;
	}

	ErrorData *error = subtransaction_try(run->is_careful ? take_row_alone : convert_row, run);

	if (error != NULL && !is_about_row(error))
		ReThrowError(error);
	if (error != NULL)
	{
		note_refusal(run, row, error->message);
		return;
	}
	if (!run->is_careful)
		add_row(run);
	run->poll->taken += !run->is_full;
}

/* One pass over the unread rows. It fetches them one by one, to lock no more than it needs. */
static void
take_rows(void *argument)
{
	PollRun *run = argument;
	Poll *poll = run->poll;
	int64 limit = poll->max_rows + MAX_REFUSED_ROWS;
	Portal portal =
		SPI_cursor_open(NULL, run->query.take, (Datum[]){Int64GetDatum(limit)}, NULL, false);
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue polled row", ALLOCSET_DEFAULT_SIZES);

	run->row = MakeSingleTupleTableSlot(CreateTupleDescCopy(portal->tupDesc), &TTSOpsHeapTuple);
	poll_messages_begin(&run->messages, portal->tupDesc);
	run->is_full = run->has_seen_all = false;
	poll->taken = 0;
	poll->refusal = NULL;
	forget_rows(run);

	for (; !run->is_full && poll->taken < poll->max_rows && run->messages.bytes < MAX_BYTES;
		 limit--)
	{
		SPI_cursor_fetch(portal, true, 1);
		if (SPI_processed == 0)
		{
			run->has_seen_all = limit > 0;
			break;
		}

		SPITupleTable *fetched = SPI_tuptable;
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		take_row(run, fetched->vals[0]);
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
		SPI_freetuptable(fetched);
	}
	ExecDropSingleTupleTableSlot(run->row);
	SPI_cursor_close(portal);
	if (!run->is_careful)
		write_and_mark(run);
}

/*
 * Takes the rows all together, or else carefully. If no row at all can be marked, a caller of
 * poll() gets the first error itself.
 */
static void
take_rows_either_way(PollRun *run)
{
	ErrorData *error = run->is_careful ? NULL : subtransaction_try(take_rows, run);
	bool was_marking = run->is_marking;

	if (!run->is_careful && error == NULL)
		return;
	if (error != NULL && !is_about_row(error))
		ReThrowError(error);
	run->is_careful = true;
	take_rows(run);
	if (error != NULL && was_marking && run->poll->taken == 0 && run->poll->service == NULL)
		ReThrowError(error);
}

static void
refuse_row_security(Relation table)
{
	if (check_enable_rls(RelationGetRelid(table), InvalidOid, true) == RLS_ENABLED)
		ereport(
			ERROR, errcode(ERRCODE_INSUFFICIENT_PRIVILEGE),
			errmsg("table \"%s\" has row-level security that applies to role \"%s\"",
				   RelationGetRelationName(table), GetUserNameFromId(GetUserId(), false)),
			errdetail("A poller never bypasses policies, and under them would leave rows behind "
					  "unnoticed."),
			errhint("Poll as a role to which the policies do not apply."));
}

void
poll_run(Poll *poll)
{
	PollRun run = {.poll = poll,
				   .lasting = CurrentMemoryContext,
				   .queue = queue_open_table(poll->queue, QUEUE_ENQUEUE)};
	int settings = settings_begin_portable();

	SPI_connect();
	run.query = poll_query_prepare(poll->options);
	refuse_row_security(run.query.table);
	poll_messages_init(&run.messages, run.queue, poll->options);
	if (poll->service != NULL)
	{
		companion_release_catalog(poll->service);
		run.crashes = poll_crashes_begin(poll->service);
		run.is_careful = run.crashes.seeks_culprit;
	}

	/* An index may reject what the caller has enqueued before, and no row is to blame for that. */
	if (run.queue->def->has_other_indexes)
		flush_now();
	take_rows_either_way(&run);
	poll_crashes_end(&run.crashes, run.has_seen_all);
	if (poll->taken > 0)
		statistics_count(&poll->id, poll->queue, poll->taken);
	statistics_set_error(&poll->id, poll->queue, poll->refusal);

	table_close(run.query.table, NoLock);
	SPI_finish();
	queue_close(run.queue);

	/* Also undoes what the table's triggers have set. */
	AtEOXact_GUC(false, settings);
}
