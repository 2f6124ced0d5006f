/*
 * A handler. Each step leases one message, calls the function in a subtransaction, and acknowledges
 * or refuses the lease; so attempts, backoff and dead letters are those of receive().
 *
 * If the whole transaction fails, or the function ends its process, the lease is undone too. So the
 * message in hand is noted in the roster, which outlives both, and its attempt is charged
 * afterwards.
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
#include "core/json.h"
#include "core/subtransaction.h"
#include "qtm/companion.h"
#include "qtm/ledger.h"
#include "qtm/worker.h"
#include "queue/dead_letter.h"
#include "queue/lease.h"
#include "queue/message.h"
#include "queue/retire.h"
#include "service/kinds.h"

#define MAX_REASON_BYTES 1024

/* Nobody else sees the lease, since it is settled before its transaction ends. */
#define LEASE_US USECS_PER_DAY

typedef struct Handler
{
	Service service;
	List *function;
	int timeout_ms; /* 0 for none */

	/* A message whose transaction failed; msg_no is 0 if there is none. */
	MessageInHand lost;
	char lost_reason[MAX_REASON_BYTES + 1];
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
} Call;

/* What the previous process on this roster entry had in hand when it ended. */
static MessageInHand inherited;

static void
clear_hand(XactEvent event, void *argument)
{
	if (event == XACT_EVENT_COMMIT)
		my_worker->in_hand.msg_no = 0;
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
		inherited = my_worker->in_hand;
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
	if (!lease_grant(take, queue, row, take->now + LEASE_US, NULL, &call->receipt))
		return false;

	if (handler->lost.msg_no == 0)
	{
		my_worker->in_hand = call->identity;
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

/* A last attempt with nowhere to go is left as a lease that ran out, and is retired later. */
static void
refuse(Call *call, Queue *queue, const char *reason)
{
	Service *service = &call->handler->service;
	int length = pg_mbcliplen(reason, (int) strlen(reason), MAX_REASON_BYTES);
	Refusal refusal = {.reason = cstring_to_text_with_len(reason, length), .retry = true};

	if (retire_is_last_attempt(queue->def, call->attempts) && !has_dead_letters(queue))
		(void) lease_extend(queue, &call->receipt, 1, GetCurrentTimestamp());
	else
		(void) lease_refuse(queue, &call->receipt, 1, &refusal);
	ledger_set_error(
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
		ledger_count(&service->id, service->queue, 1);
	}
	pgstat_report_activity(STATE_IDLE, NULL);
}

static StepResult
step(Service *service)
{
	Handler *handler = (Handler *) service;
	Call call = {.handler = handler, .memory = CurrentMemoryContext};
	bool charges_lost = handler->lost.msg_no != 0;
	Take take = {.selector = {.has_id = charges_lost, .id = handler->lost.msg_id},
				 .max_messages = 1,
				 .claim = claim,
				 .argument = &call,
				 .changes_rows = true};

	if (!companion_lock_queue(service))
		return STEP_LOCKED;

	Queue *queue = queue_open_table(service->queue, QUEUE_CONSUME);

	call.message_type = check_function(handler);

	/* A process that is held up must not use up the one signal that a message sends. */
	(void) service_wait_for(service, queue, WAIT_SOME_MESSAGE);

	bool has_message = take_available(&take, queue) > 0;

	handler->lost.msg_no = 0;
	if (has_message && charges_lost)
		refuse(&call, queue, handler->lost_reason);
	else if (has_message)
		handle(&call, queue);
	else
		service_wake_by(service, take_look_again(&take));
	queue_close(queue);
	wait_as_owner_does(GUC_ACTION_LOCAL);
	return has_message || charges_lost ? STEP_MORE : STEP_IDLE;
}

/* Giving way to a lock is no fault of the message. */
static void
finish(Service *service, const ErrorData *error)
{
	if (error != NULL && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		my_worker->in_hand.msg_no = 0;
}

static bool
recover(Service *service, const ErrorData *error)
{
	if (my_worker->in_hand.msg_no == 0)
		return false;
	note_lost((Handler *) service, &my_worker->in_hand, error->message);
	return true;
}

const ServiceKind handler_kind = {
	.name = "handler",
	.size = sizeof(Handler),
	.first_companion = 1,
	.companions = 4,
	.start = start,
	.step = step,
	.finish = finish,
	.recover = recover,
};
