/*
 * A handler calls a user's function for each message of a target queue, in a companion.
 *
 * Each step leases one message, calls the function in a subtransaction, and acknowledges or refuses
 * the lease. So attempts, backoff and dead letters work as they do for receive(), and the
 * function's changes commit together with the removal of its message. handler_crash.h explains what
 * happens if the whole transaction is lost.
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
#include "qtm/statistics.h"
#include "queue/send/flush.h"
#include "queue/store/row.h"
#include "queue/store/transaction.h"
#include "queue/take/dead_letter.h"
#include "queue/take/lease.h"
#include "queue/take/retire.h"
#include "service/adapter/handler_crash.h"

/* Nobody else sees the lease, since it is settled before its transaction ends. */
#define LEASE_US USECS_PER_DAY

typedef struct Handler
{
	Service service;
	List *function;
	int timeout_ms; /* 0 for none */
	LostAttempt lost;
	ResumeKeys resume; /* where the last search for a message stopped */
} Handler;

/* One step's message, and the call of the function for it. */
typedef struct Call
{
	Handler *handler;
	MemoryContext memory;
	Oid message_type;
	Datum message;
	MessageInHand identity;
	int32 attempts;
	Receipt receipt;
	const Queue *queue;
	Jsonb *result;			 /* what the function has returned, for the history; or NULL */
	CrashNote *crash;		 /* the note of the crash that this step charges, or NULL */
	bool has_crashed_before; /* the attempt before that one crashed the server too */
} Call;

static void
start(Service *service, Jsonb *options)
{
	Handler *handler = (Handler *) service;
	int64 timeout = json_get_integer(options, "timeout_ms", 0);

	handler_crash_inherit(&handler->lost, service->queue);
	handler->function =
		textToQualifiedNameList(cstring_to_text(json_get_text(options, "function")));
	handler->timeout_ms = (int) timeout;
}

/*
 * Checks that the function exists and may be called, and returns its argument's type. This comes
 * before any lease, so that without its function the service fails and no message loses an attempt.
 */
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

/* A Take's callback: leases the row's message, either to call the function or to charge it. */
static bool
claim(Take *take, Queue *queue, TupleTableSlot *row)
{
	Call *call = take->argument;
	const Handler *handler = call->handler;

	slot_getallattrs(row);
	call->identity = (MessageInHand){queue->def->relid, DatumGetInt64(row->tts_values[MSG_NO]),
									 DatumGetInt64(row->tts_values[MSG_ID])};
	call->attempts = Min(DatumGetInt32(row->tts_values[MSG_ATTEMPTS]), PG_INT32_MAX - 1) + 1;
	if (handler->lost.message.msg_no != 0 && handler->lost.message.msg_no != call->identity.msg_no)
		return false;

	/* Another process may have charged it already. */
	if (call->crash != NULL && call->crash->attempt != call->attempts)
		return false;
	call->has_crashed_before =
		call->crash != NULL && handler_crash_was_last_attempt(queue->def, row);
	if (!lease_grant(take, queue, row, take->now + LEASE_US, NULL, &call->receipt))
		return false;

	if (handler->lost.message.msg_no == 0)
	{
		handler_crash_note_call(&call->identity, call->attempts);
		call->message = message_argument(call, queue, row);
	}
	return true;
}

/*
 * Gives up the step's short lock_timeout for the owner's own default. That is for the function, and
 * for the commit, which writes what the function has enqueued.
 */
static void
use_owners_lock_timeout(GucAction action)
{
	(void) set_config_option("lock_timeout", NULL, PGC_USERSET, PGC_S_SESSION, action, true, 0,
							 false);
}

static void
keep_result(Call *call)
{
	bool isnull;

	if (!history_is_kept(call->queue) || SPI_processed != 1 ||
		getBaseType(SPI_gettypeid(SPI_tuptable->tupdesc, 1)) != JSONBOID)
		return;

	Datum value = SPI_getbinval(SPI_tuptable->vals[0], SPI_tuptable->tupdesc, 1, &isnull);
	MemoryContext caller = MemoryContextSwitchTo(call->memory);

	call->result = isnull ? NULL : DatumGetJsonbPCopy(value);
	MemoryContextSwitchTo(caller);
	history_check_result(call->queue, call->result);
}

/* Whatever the function sets, its role included, ends with the call. */
static void
call_function(void *argument)
{
	Call *call = argument;
	char *query = psprintf("SELECT %s($1)", NameListToQuotedString(call->handler->function));
	ConstraintsSetStmt immediately = {.type = T_ConstraintsSetStmt, .deferred = false};
	int settings = NewGUCNestLevel();

	use_owners_lock_timeout(GUC_ACTION_SAVE);
	pgstat_report_activity(STATE_RUNNING, query);
	if (call->handler->timeout_ms > 0)
		enable_timeout_after(STATEMENT_TIMEOUT, call->handler->timeout_ms);
	SPI_connect();
	if (SPI_execute_with_args(query, 1, &call->message_type, &call->message, NULL, false, 0) < 0)
		elog(ERROR, "could not run \"%s\"", query);
	keep_result(call);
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

/* The refusal of a last attempt, which moves the message to the dead-letter queue. */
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
 * Counts a failed attempt. After the last one the message goes to the dead-letter queue. If there
 * is none, or it does not take the message, the lease is made to run out now and is retired later.
 *
 * In a queue without max_attempts, the second crash in a row counts as the last attempt. A message
 * that cannot become a dead letter is then set aside, so that it does not crash the server again.
 */
static void
refuse(Call *call, Queue *queue, const char *reason)
{
	Service *service = &call->handler->service;
	int length = pg_mbcliplen(reason, (int) strlen(reason), MAX_REASON_BYTES);
	bool gives_up = call->has_crashed_before && queue->def->max_attempts == 0;
	Refusal refusal = {.reason = cstring_to_text_with_len(reason, length), .retry = !gives_up};

	if (!gives_up && !queue_def_is_last_attempt(queue->def, call->attempts))
		(void) lease_refuse(queue, &call->receipt, 1, &refusal);
	else if (!has_dead_letters(queue) ||
			 subtransaction_try(bury, &(Burial){service->queue, call->receipt, refusal}) != NULL)
		transaction_of(queue)->counters.failed += lease_extend(
			queue, &call->receipt, 1, gives_up ? SET_ASIDE_UNTIL : GetCurrentTimestamp());
	trouble_count_call(&service->trouble, true);
	statistics_set_error(
		&service->id, service->queue,
		psprintf("message %lld: %.*s", (long long) call->identity.msg_no, length, reason));
}

/* Calls the function, and settles the lease by its result. */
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
		(void) lease_complete(queue, call->receipt, call->result);
		statistics_count(&service->id, service->queue, 1);
		trouble_count_call(&service->trouble, false);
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

	call.queue = queue;
	call.message_type = check_function(handler);

	/*
	 * This kind of waiter is woken by every new message, and does not count as one of the consumers
	 * that a commit wakes. A process that is held up in a call would waste such a signal.
	 */
	(void) service_wait_for(service, queue, WAIT_SOME_MESSAGE);

	if (handler->lost.message.msg_no == 0)
		call.crash = handler_crash_adopt(&handler->lost, service->queue);

	bool charges_lost = handler->lost.message.msg_no != 0;

	take.selector = (Selector){.has_id = charges_lost, .id = handler->lost.message.msg_id};

	take.ignores_limits = charges_lost;

	bool has_message = take_in_steps(&take, queue, &handler->resume) > 0;

	handler->lost.message.msg_no = 0;
	handler->lost.charged_note = call.crash;
	if (has_message && charges_lost)
		refuse(&call, queue, handler->lost.reason);
	else if (has_message)
		handle(&call, queue);
	else
		service_wake_by(service, take_look_again(&take));
	queue_close(queue);
	use_owners_lock_timeout(GUC_ACTION_LOCAL);
	return has_message || charges_lost || handler->resume.is_set ? STEP_MORE : STEP_IDLE;
}

static void
finish(Service *service, const ErrorData *error)
{
	handler_crash_finish(&((Handler *) service)->lost, error);
}

static bool
recover(Service *service, const ErrorData *error)
{
	return handler_crash_recover(&((Handler *) service)->lost, error);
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
