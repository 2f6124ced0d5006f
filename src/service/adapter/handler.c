/*
 * A handler. Each step leases one message, calls the function in a subtransaction, and acknowledges
 * or refuses the lease; so attempts, backoff and dead letters are those of receive().
 *
 * If the whole transaction fails, or the function ends its process, the lease is undone too. So the
 * message in hand is noted in the roster, which outlives both, and its attempt is charged
 * afterwards. If it takes the server down, a crash note does the same.
 */
#include "core/compat.h"

#include "access/xact.h"
#include "catalog/namespace.h"
#include "catalog/pg_proc.h"
#include "catalog/pg_type.h"
#include "commands/trigger.h"
#include "executor/spi.h"
#include "funcapi.h"
#include "mb/pg_wchar.h"
#include "miscadmin.h"
#include "parser/parse_func.h"
#include "pgstat.h"
#include "utils/acl.h"
#include "utils/builtins.h"
#include "utils/guc.h"
#include "utils/lsyscache.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"
#include "utils/typcache.h"
#include "utils/varlena.h"

#include "catalog/extension.h"
#include "core/subtransaction.h"
#include "json/json.h"
#include "message/message.h"
#include "message/message_row.h"
#include "qtm/companion.h"
#include "qtm/crash_note.h"
#include "qtm/process.h"
#include "qtm/statistics.h"
#include "queue/send/flush.h"
#include "queue/store/row.h"
#include "queue/take/dead_letter.h"
#include "queue/take/lease.h"
#include "queue/take/retire.h"

#define MAX_REASON_BYTES 1024

/* Nobody else sees the lease, since it is settled before its transaction ends. */
#define LEASE_US USECS_PER_DAY

#define REASON_CRASHED "the server crashed during the handler's call"

/* A call can crash the server through another process, such as a parallel worker. */
#define BLAMELESS_INTERRUPTIONS 2

typedef struct Handler
{
	Service service;
	List *function;
	int timeout_ms; /* 0 for none */

	/* A message whose transaction failed; msg_no is 0 if there is none. */
	MessageInHand lost;
	char lost_reason[MAX_REASON_BYTES + 1];

	CrashNote *charged_note; /* by the step under way */
	ResumeKeys resume;
} Handler;

typedef struct Call
{
	Handler *handler;
	MemoryContext memory;
	Oid message_type;
	Datum message;
	MessageInHand identity;
	int32 attempts;
	Receipt receipt;
	CrashNote *crash;		 /* that this step is to charge */
	bool has_crashed_before; /* in the attempt before that one */
} Call;

/* What the previous process on this roster entry had in hand when it ended. */
static MessageInHand inherited;

static void
clear_hand(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_COMMIT)
		my_process->in_hand.msg_no = 0;
}

static void
note_lost(Handler *handler, MessageInHand *message, const char *reason)
{
	handler->lost = *message;
	message->msg_no = 0;
	strlcpy(handler->lost_reason, reason,
			pg_mbcliplen(reason, (int) strlen(reason), MAX_REASON_BYTES) + 1);
}

static void
start(Service *service, Jsonb *options)
{
	static bool is_registered;
	Handler *handler = (Handler *) service;
	int64 timeout = json_get_integer(options, "timeout_ms", 0);

	if (!is_registered)
	{
		inherited = my_process->in_hand;
		RegisterXactCallback(clear_hand, NULL);
		is_registered = true;
	}
	if (inherited.msg_no != 0 && inherited.queue == service->queue)
		note_lost(handler, &inherited, "the handler's process ended");

	handler->function =
		textToQualifiedNameList(cstring_to_text(json_get_text(options, "function")));
	handler->timeout_ms = (int) timeout;
}

/* Without its function the service fails as a whole, and no message loses an attempt. */
static Oid
check_function(const Handler *handler)
{
	Oid type = get_rel_type_id(extension_relation(CATALOG_SCHEMA, "message"));
	Oid function = LookupFuncName(handler->function, 1, &type, false);

	if (function_aclcheck(function, GetUserId(), ACL_EXECUTE) != ACLCHECK_OK)
		aclcheck_error(ACLCHECK_NO_PRIV, OBJECT_FUNCTION, NameListToString(handler->function));
	return type;
}

static Datum
message_argument(Call *call, Queue *queue, TupleTableSlot *row)
{
	MemoryContext caller = MemoryContextSwitchTo(call->memory);
	TupleDesc columns = lookup_rowtype_tupdesc_copy(call->message_type, -1);
	Message message;

	message_from_row(&message, queue->def, row);
	message_pack(&message);
	message_set(&message, MSG_ATTEMPTS, Int32GetDatum(call->attempts), false);

	Datum record = HeapTupleGetDatum(heap_form_tuple(columns, message.values, message.nulls));

	MemoryContextSwitchTo(caller);
	return record;
}

static bool
is_to_blame(const CrashNote *note)
{
	return !note->was_bystander || note->interruptions >= BLAMELESS_INTERRUPTIONS;
}

/* Takes over the next note of this queue that costs an attempt, if there is one. */
static CrashNote *
adopt_crash(Handler *handler)
{
	ListCell *cell;

	foreach(cell, crash_notes_left())
	{
		CrashNote *note = lfirst(cell);

		if (note->kind != NOTE_MESSAGE || note->queue != handler->service.queue ||
			crash_note_is_discarded(note))
			continue;
		if (is_to_blame(note))
		{
			note_lost(handler, &(MessageInHand){note->queue, note->number, note->msg_id},
					  REASON_CRASHED);
			return note;
		}
		crash_note_discard(note);
	}
	return NULL;
}

/* It need not be cleared at commit, since the message is then gone or has had that attempt. */
static void
write_crash_note(const Call *call)
{
	CrashNote note = {.kind = NOTE_MESSAGE,
					  .queue = call->identity.queue,
					  .number = call->identity.msg_no,
					  .msg_id = call->identity.msg_id,
					  .attempt = call->attempts};
	ListCell *cell;

	foreach(cell, crash_notes_left())
	{
		const CrashNote *earlier = lfirst(cell);

		if (earlier->queue == note.queue && earlier->number == note.number &&
			earlier->attempt == note.attempt)
			note.interruptions = Max(note.interruptions, earlier->interruptions + 1);
	}
	crash_note_write(&note);
}

static bool
last_attempt_crashed(const QueueDef *queue, TupleTableSlot *row)
{
	const text *error = row_delivery(queue, row).error;

	return error != NULL && strcmp(text_to_cstring(error), REASON_CRASHED) == 0;
}

static bool
claim(Take *take, Queue *queue, TupleTableSlot *row)
{
	Call *call = take->argument;
	const Handler *handler = call->handler;

	slot_getallattrs(row);
	call->identity = (MessageInHand){queue->def->relid, DatumGetInt64(row->tts_values[MSG_NO]),
									 DatumGetInt64(row->tts_values[MSG_ID])};
	call->attempts = Min(DatumGetInt32(row->tts_values[MSG_ATTEMPTS]), PG_INT32_MAX - 1) + 1;
	if (handler->lost.msg_no != 0 && handler->lost.msg_no != call->identity.msg_no)
		return false;

	/* Another process may have charged it already. */
	if (call->crash != NULL && call->crash->attempt != call->attempts)
		return false;
	call->has_crashed_before = call->crash != NULL && last_attempt_crashed(queue->def, row);
	if (!lease_grant(take, queue, row, take->now + LEASE_US, NULL, &call->receipt))
		return false;

	if (handler->lost.msg_no == 0)
	{
		my_process->in_hand = call->identity;
		write_crash_note(call);
		call->message = message_argument(call, queue, row);
	}
	return true;
}

/* For the function, and for the commit, which writes what the function has enqueued. */
static void
wait_as_owner_does(GucAction action)
{
	(void) set_config_option("lock_timeout", NULL, PGC_USERSET, PGC_S_SESSION, action, true, 0,
							 false);
}

/* Whatever the function sets, its role included, ends with the call. */
static void
call_function(void *argument)
{
	Call *call = argument;
	char *query = psprintf("SELECT %s($1)", NameListToQuotedString(call->handler->function));
	ConstraintsSetStmt immediately = {.type = T_ConstraintsSetStmt, .deferred = false};
	int settings = NewGUCNestLevel();

	wait_as_owner_does(GUC_ACTION_SAVE);
	pgstat_report_activity(STATE_RUNNING, query);
	if (call->handler->timeout_ms > 0)
		enable_timeout_after(STATEMENT_TIMEOUT, call->handler->timeout_ms);
	SPI_connect();
	if (SPI_execute_with_args(query, 1, &call->message_type, &call->message, NULL, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", query);
	SPI_finish();

	/* A deferred check that fails here fails this message, and not the commit. */
	AfterTriggerSetState(&immediately);
	disable_timeout(STATEMENT_TIMEOUT, true);
	CHECK_FOR_INTERRUPTS();
	AtEOXact_GUC(false, settings);
}

static bool
has_dead_letters(const Queue *queue)
{
	Queue *dead_letters = dead_letter_open(queue, false);

	if (dead_letters != NULL)
		queue_close(dead_letters);
	return dead_letters != NULL;
}

typedef struct Burial
{
	Oid queue;
	Receipt receipt;
	Refusal refusal;
} Burial;

/* Writes the dead letter at once, since an index that rejects it would fail the commit. */
static void
bury(void *argument)
{
	Burial *burial = argument;
	Queue *queue = queue_open_table(burial->queue, QUEUE_CONSUME);

	(void) lease_refuse(queue, &burial->receipt, 1, &burial->refusal);
	queue_close(queue);
	flush_now();
}

/*
 * A last attempt with nowhere to go is left as a lease that ran out, and is retired later. Without
 * max_attempts, the second crash in a row is the last, and with nowhere to go it is set aside.
 */
static void
refuse(Call *call, Queue *queue, const char *reason)
{
	Service *service = &call->handler->service;
	int length = pg_mbcliplen(reason, (int) strlen(reason), MAX_REASON_BYTES);
	bool gives_up = call->has_crashed_before && queue->def->max_attempts == 0;
	Refusal refusal = {.reason = cstring_to_text_with_len(reason, length), .retry = !gives_up};

	if (!gives_up && !retire_is_last_attempt(queue->def, call->attempts))
		(void) lease_refuse(queue, &call->receipt, 1, &refusal);
	else if (!has_dead_letters(queue) ||
			 subtransaction_try(bury, &(Burial){service->queue, call->receipt, refusal}) != NULL)
		(void) lease_extend(queue, &call->receipt, 1,
							gives_up ? SET_ASIDE_UNTIL : GetCurrentTimestamp());
	statistics_set_error(
		&service->id, service->queue,
		psprintf("message %lld: %.*s", (long long) call->identity.msg_no, length, reason));
}

static void
handle(Call *call, Queue *queue)
{
	Service *service = &call->handler->service;

	companion_release_catalog(service);

	ErrorData *error = subtransaction_try(call_function, call);

	if (error != NULL)
	{
		disable_timeout(STATEMENT_TIMEOUT, false);
		QueryCancelPending = false;
		refuse(call, queue, error->message);
	}
	else
	{
		(void) lease_acknowledge(queue, &call->receipt, 1);
		statistics_count(&service->id, service->queue, 1);
	}
	pgstat_report_activity(STATE_IDLE, NULL);
}

static StepResult
step(Service *service)
{
	Handler *handler = (Handler *) service;
	Call call = {.handler = handler, .memory = CurrentMemoryContext};
	Take take = {.max_messages = 1, .claim = claim, .argument = &call, .changes_rows = true};

	if (!companion_lock_queue(service))
		return STEP_LOCKED;

	Queue *queue = queue_open_table(service->queue, QUEUE_CONSUME);

	call.message_type = check_function(handler);

	/* A process that is held up must not use up the one signal that a message sends. */
	(void) service_wait_for(service, queue, WAIT_SOME_MESSAGE);

	if (handler->lost.msg_no == 0)
		call.crash = adopt_crash(handler);

	bool charges_lost = handler->lost.msg_no != 0;

	take.selector = (Selector){.has_id = charges_lost, .id = handler->lost.msg_id};

	bool has_message = take_in_steps(&take, queue, &handler->resume) > 0;

	handler->lost.msg_no = 0;
	handler->charged_note = call.crash;
	if (has_message && charges_lost)
		refuse(&call, queue, handler->lost_reason);
	else if (has_message)
		handle(&call, queue);
	else
		service_wake_by(service, take_look_again(&take));
	queue_close(queue);
	wait_as_owner_does(GUC_ACTION_LOCAL);
	return has_message || charges_lost || handler->resume.is_set ? STEP_MORE : STEP_IDLE;
}

static void
finish(Service *service, const ErrorData *error)
{
	Handler *handler = (Handler *) service;

	if (error == NULL && handler->charged_note != NULL)
		crash_note_discard(handler->charged_note);
	handler->charged_note = NULL;
	if (error == NULL)
		return;
	crash_note_clear();

	/* Giving way to a lock is no fault of the message. */
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		my_process->in_hand.msg_no = 0;
}

static bool
recover(Service *service, const ErrorData *error)
{
	if (my_process->in_hand.msg_no == 0)
		return false;
	note_lost((Handler *) service, &my_process->in_hand, error->message);
	return true;
}

SERVICE_KIND(handler_kind) = {
	.name = "handler",
	.size = sizeof(Handler),
	.companions = 4,
	.start = start,
	.step = step,
	.finish = finish,
	.recover = recover,
};
