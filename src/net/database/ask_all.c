/*
 * Asking every database of a domain a question at once, this one included, with one deadline for
 * all. Whatever goes wrong with one of them is its outcome, and no error. The questions change
 * nothing, so one that is given up needs no undoing.
 */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "funcapi.h"
#include "miscadmin.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/array.h"
#include "utils/builtins.h"
#include "utils/wait_event.h"

#include "core/arguments.h"
#include "core/sql.h"
#include "core/subtransaction.h"
#include "core/time_limit.h"
#include "json/json.h"
#include "net/database/lookup.h"
#include "net/database/remote.h"

/* Descriptors that are left for waiting, and for the session's other connections. */
#define SPARE_DESCRIPTORS 8

#define LOOKUP_POLL_MS 10
#define EVENTS_AT_ONCE 64

/* A site gives up this much later than its caller, whose own deadline so always strikes first. */
#define SITE_GRACE_MS 1000

/* The transaction that a site runs. It is sent in one go. */
enum
{
	STEP_BEGIN,
	STEP_SETTINGS,
	STEP_TIMEOUT,
	STEP_REQUEST,
	STEP_COMMIT,
	STEPS
};

/*
 * A site's backend that waits for a lock would not notice that its caller has gone, and every call
 * would leave one more behind. So it has a time limit, and watches its connection.
 *
 * Version 0.1.0 does not know the request "health". Its views are read instead, into the form that
 * dbqueue._report() gives.
 */
static const char *const steps[STEPS] = {
	[STEP_BEGIN] = "BEGIN ISOLATION LEVEL READ COMMITTED",
	[STEP_SETTINGS] = "SELECT pg_catalog.set_config('search_path', 'pg_catalog, pg_temp', true),"
					  " pg_catalog.set_config('quote_all_identifiers', 'off', true),"
					  " pg_catalog.set_config('idle_in_transaction_session_timeout', '0', true),"
					  " pg_catalog.set_config('array_nulls', 'on', true),"
					  " pg_catalog.set_config('standard_conforming_strings', 'on', true),"
					  " pg_catalog.set_config('intervalstyle', 'postgres', true),"
					  " pg_catalog.set_config('datestyle', 'ISO', true),"
					  " pg_catalog.set_config('jit', 'off', true),"
					  " pg_catalog.set_config('client_connection_check_interval', '500', true)",
	[STEP_TIMEOUT] = "SELECT set_config('statement_timeout', least($1::integer, nullif("
					 "extract(epoch FROM current_setting('statement_timeout')::interval) * 1000, 0)"
					 ")::integer::text, true)",
	[STEP_REQUEST] = "SELECT CASE WHEN $1::jsonb ->> 'op' <> 'health' OR extversion <> '0.1.0'"
					 " THEN dbqueue._answer_catalog($1)"
					 " WHEN dbqueue._is_enrolled($1) THEN jsonb_build_object('version', extversion,"
					 " 'health', (SELECT jsonb_agg(h) FROM dbqueue.health h),"
					 " 'queues', (SELECT jsonb_agg(q) FROM dbqueue.queues q),"
					 " 'services', (SELECT jsonb_agg(s) FROM dbqueue.services s),"
					 " 'qtms', (SELECT jsonb_agg(q) FROM dbqueue.qtms q))"
					 " ELSE '[]' END FROM pg_extension WHERE extname = 'dbqueue'",
	[STEP_COMMIT] = "COMMIT",
};

/* How far a question has got. Its outcome is the stage that it is in at the deadline. */
typedef enum Stage
{
	STAGE_UNASKED,
	STAGE_CONNECTING,
	STAGE_ASKED,
	STAGE_ANSWERED,
	STAGE_FAILED
} Stage;

static const char *const stage_names[] = {"unasked", "connecting", "asked", "answered", "failed"};

typedef struct Question
{
	const char *server; /* NULL for this database */
	Jsonb *request;
	Moment deadline;

	Stage stage;
	RemoteLink *link; /* while it is connecting or asked */
	bool is_due;	  /* something may have happened to the link */
	int steps_answered;
	Jsonb *answer;
	ErrorData *error;
} Question;

typedef struct Survey
{
	Question *questions;
	int count;
	Question *own; /* NULL once it has been asked, or if there is none */

	Moment own_begins_by;
	Moment own_deadline;
	Moment lookups_awaited_until;
	Moment deadline;
} Survey;

static void
make_due(void *argument)
{
	((Question *) argument)->is_due = true;
}

static void
send_request(Question *question)
{
	long ms = alarm_timeout(alarm_at_moment(question->deadline), PG_INT32_MAX - SITE_GRACE_MS);
	RemoteArgument arguments[STEPS] = {
		[STEP_TIMEOUT] = {psprintf("%ld", ms + SITE_GRACE_MS)},
		[STEP_REQUEST] = {remote_to_utf8(
			JsonbToCString(NULL, &question->request->root, (int) VARSIZE(question->request)))}};

	for (int step = 0; step < STEPS; step++)
		remote_send(question->link, steps[step], &arguments[step], arguments[step].value != NULL);
	question->stage = STAGE_ASKED;
}

static void
take_answers(Question *question)
{
	char **row;

	while ((row = remote_answer(question->link, question->steps_answered == STEP_REQUEST)) != NULL)
	{
		if (question->steps_answered == STEP_REQUEST)
			question->answer = json_parse(row[0] != NULL ? row[0] : "null");
		if (++question->steps_answered == STEPS)
		{
			question->stage = STAGE_ANSWERED;
			return;
		}
	}
	(void) remote_check(question->link);
}

/* Holds back a cancel, so that any error here is the site's, even one with a cancel's SQLSTATE. */
static void
take_steps(void *argument)
{
	Question *question = argument;

	HOLD_CANCEL_INTERRUPTS();
	if (question->stage == STAGE_UNASKED)
	{
		question->link = remote_open(question->server, ACCESS_READ, make_due, question);
		question->stage = STAGE_CONNECTING;
	}
	question->is_due = false;
	remote_pump(question->link);
	if (question->stage == STAGE_CONNECTING && remote_check(question->link))
		send_request(question);
	if (question->stage == STAGE_ASKED)
		take_answers(question);
	RESUME_CANCEL_INTERRUPTS();
}

static void
hang_up(Question *question)
{
	if (question->link != NULL)
		remote_release(question->link);
	question->link = NULL;
}

static void
advance(Question *question)
{
	question->error = subtransaction_try(take_steps, question);
	if (question->error != NULL)
		question->stage = STAGE_FAILED;
	if (question->stage >= STAGE_ANSWERED)
		hang_up(question);
	CHECK_FOR_INTERRUPTS();
}

static bool
has_spare_descriptor(void)
{
	/* PostgreSQL lets a third of a process's descriptors be other than files. */
	return remote_link_count() < Max(max_safe_fds / 3 - SPARE_DESCRIPTORS, 1);
}

/* Lookups that never end must not keep back the sites that need none, so this wait has an end. */
static bool
awaits_lookups(const Survey *survey)
{
	return lookup_is_busy() && clock_now() < survey->lookups_awaited_until;
}

static int
count_sites(const Survey *survey, Stage first, Stage last)
{
	int count = 0;

	for (const Question *each = survey->questions; each < survey->questions + survey->count; each++)
		count += each->server != NULL && each->stage >= first && each->stage <= last;
	return count;
}

static void
advance_sites(Survey *survey)
{
	int open = count_sites(survey, STAGE_CONNECTING, STAGE_ASKED);

	for (Question *each = survey->questions; each < survey->questions + survey->count; each++)
	{
		if (each->link != NULL && (each->is_due || clock_now() >= remote_deadline(each->link)))
		{
			advance(each);
			open -= each->link == NULL;
		}
	}
	for (Question *each = survey->questions; each < survey->questions + survey->count; each++)
	{
		if (each->server == NULL || each->stage != STAGE_UNASKED)
			continue;
		if ((open > 0 && !has_spare_descriptor()) || awaits_lookups(survey) ||
			clock_now() >= survey->deadline)
			return;
		advance(each);
		open += each->link != NULL;
	}
}

static void
answer_here(void *argument)
{
	static SqlStatement statement = {"SELECT dbqueue._answer_here($1)", {JSONBOID}};
	Question *question = argument;
	SqlResult result =
		sql_run(&statement, SQL_ARGUMENTS(SQL_VALUE(JsonbPGetDatum(question->request))));

	question->answer = DatumGetJsonbP(sql_value(&result, 0, 0).value);
}

/*
 * No connection moves while this database works on its own answer. So that waits until the sites
 * have their requests, unless some are slow to connect.
 */
static void
ask_here_in_turn(Survey *survey)
{
	Question *own = survey->own;

	if (own == NULL || (count_sites(survey, STAGE_UNASKED, STAGE_CONNECTING) > 0 &&
						clock_now() < survey->own_begins_by))
		return;
	survey->own = NULL;
	if (!time_limit_try(answer_here, own, survey->own_deadline, &own->error))
		own->stage = STAGE_ASKED;
	else
		own->stage = own->error != NULL ? STAGE_FAILED : STAGE_ANSWERED;
}

static Moment
next_alarm(const Survey *survey)
{
	Moment alarm = survey->own != NULL ? survey->own_begins_by : survey->deadline;

	/* A lookup's thread says nothing when it ends. */
	if (count_sites(survey, STAGE_UNASKED, STAGE_UNASKED) > 0)
		alarm = Min(alarm, clock_in(LOOKUP_POLL_MS));
	for (const Question *each = survey->questions; each < survey->questions + survey->count; each++)
	{
		if (each->link != NULL)
			alarm = Min(alarm, each->is_due ? 0 : remote_deadline(each->link));
	}
	return alarm;
}

/* Data sources with equal servers share a socket, which a set can hold only once. */
static void
watch_sockets(WaitEventSet *set, const Survey *survey)
{
	List *sockets = NIL;

	(void) AddWaitEventToSet(set, WL_LATCH_SET, PGINVALID_SOCKET, MyLatch, NULL);
	(void) AddWaitEventToSet(set, WL_EXIT_ON_PM_DEATH, PGINVALID_SOCKET, NULL, NULL);
	for (Question *each = survey->questions; each < survey->questions + survey->count; each++)
	{
		if (each->link == NULL || each->is_due ||
			list_member_int(sockets, remote_socket(each->link)))
			continue;
		sockets = lappend_int(sockets, remote_socket(each->link));
		(void) AddWaitEventToSet(set, remote_events(each->link), remote_socket(each->link), NULL,
								 each);
	}
	list_free(sockets);
}

/* Sleeps, and makes due each question whose socket is ready. */
static void
wait_for_sites(const Survey *survey)
{
	WaitEvent events[EVENTS_AT_ONCE];
	long timeout = alarm_timeout(alarm_at_moment(next_alarm(survey)), PG_INT32_MAX);
	WaitEventSet *set = create_session_wait_set(survey->count + 2);

	PG_TRY();
	{
		watch_sockets(set, survey);

		int count = WaitEventSetWait(set, timeout, events, lengthof(events), PG_WAIT_EXTENSION);

		for (int i = 0; i < count; i++)
		{
			if (events[i].user_data != NULL)
				make_due(events[i].user_data);
		}
	}
	PG_FINALLY();
	{
		FreeWaitEventSet(set);
	}
	PG_END_TRY();
	ResetLatch(MyLatch);
	CHECK_FOR_INTERRUPTS();
}

static void
conduct(Survey *survey)
{
	for (;;)
	{
		advance_sites(survey);
		ask_here_in_turn(survey);
		if (count_sites(survey, STAGE_UNASKED, STAGE_ASKED) == 0 || clock_now() >= survey->deadline)
			return;
		wait_for_sites(survey);
	}
}

static void
plan_times(Survey *survey, FunctionCallInfo fcinfo, int position)
{
	Moment now = clock_now();

	if (PG_ARGISNULL(position))
	{
		survey->own_begins_by = survey->lookups_awaited_until = clock_after(now, 1000);
		survey->own_deadline = survey->deadline = MOMENT_NEVER;
		return;
	}

	int64 wait = argument_wait(fcinfo, position);

	survey->own_begins_by = now + wait / 4;
	survey->lookups_awaited_until = now + wait / 2;

	/* The rest is for reading what the sites have answered meanwhile. */
	survey->own_deadline = now + wait - wait / 10;
	survey->deadline = now + wait;
}

static void
read_questions(Survey *survey, ArrayType *server_array, ArrayType *request_array)
{
	Datum *servers;
	Datum *requests;
	bool *is_here;
	int request_count;

	deconstruct_array(server_array, TEXTOID, -1, false, TYPALIGN_INT, &servers, &is_here,
					  &survey->count);
	deconstruct_array(request_array, JSONBOID, -1, false, TYPALIGN_INT, &requests, NULL,
					  &request_count);
	if (request_count != survey->count)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("each server needs one request"));

	survey->questions = palloc(sizeof(Question) * survey->count);
	for (int i = 0; i < survey->count; i++)
	{
		Question *question = &survey->questions[i];

		*question = (Question){is_here[i] ? NULL : TextDatumGetCString(servers[i]),
							   DatumGetJsonbP(requests[i]), survey->deadline};
		if (is_here[i])
			survey->own = question;
	}
}

static void
put_outcome(ReturnSetInfo *result, const Question *question)
{
	const ErrorData *error = question->stage == STAGE_FAILED ? question->error : NULL;
	const char *texts[] = {
		stage_names[question->stage], error != NULL ? unpack_sql_state(error->sqlerrcode) : NULL,
		error != NULL ? error->message : NULL, error != NULL ? error->detail : NULL,
		error != NULL ? error->hint : NULL};
	Datum values[1 + lengthof(texts)] = {PointerGetDatum(question->answer)};
	bool nulls[1 + lengthof(texts)] = {question->stage != STAGE_ANSWERED};

	for (size_t i = 0; i < lengthof(texts); i++)
	{
		nulls[1 + i] = texts[i] == NULL;
		values[1 + i] = texts[i] != NULL ? CStringGetTextDatum(texts[i]) : (Datum) 0;
	}
	tuplestore_putvalues(result->setResult, result->setDesc, values, nulls);
}

PG_FUNCTION_INFO_V1(dbqueue_ask_all);

/*
 * Takes (servers, requests, wait), and returns a row for each server in turn. A null server is this
 * database. With a null wait, a site has dbqueue.remote_timeout, and this database no limit.
 */
Datum
dbqueue_ask_all(PG_FUNCTION_ARGS)
{
	Survey *survey = palloc0(sizeof(Survey));

	plan_times(survey, fcinfo, 2);
	read_questions(survey, DatumGetArrayTypeP(argument_required(fcinfo, 0, "servers")),
				   DatumGetArrayTypeP(argument_required(fcinfo, 1, "requests")));
	InitMaterializedSRF(fcinfo, 0);
	PG_TRY();
	{
		conduct(survey);
	}
	PG_FINALLY();
	{
		for (int i = 0; i < survey->count; i++)
			hang_up(&survey->questions[i]);
	}
	PG_END_TRY();

	for (int i = 0; i < survey->count; i++)
		put_outcome((ReturnSetInfo *) fcinfo->resultinfo, &survey->questions[i]);
	return (Datum) 0;
}
