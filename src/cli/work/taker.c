/* The thread that leases messages for idle runners; see ledger.h. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/report.h"
#include "cli/work/ledger.h"
#include "client/decode.h"
#include "client/error.h"

/*
 * The server ends a wait as soon as there is a message. It has a limit only so that a silent server
 * is noticed, and so that a pooler gets its connection back.
 */
#define WAIT_MS 10000

typedef struct Taker
{
	Ledger *ledger;
	Session *session;

	/*
	 * A message that cannot be written as UTF-8 fails its whole batch, each time. Until it has been
	 * found, messages are leased without their content, which is then read one by one.
	 */
	bool seeks_unreadable;

	/* What the open transaction has leased. */
	Lease *batch[MAX_WORK_TASKS];
	int count;
} Taker;

static bool
is_unreadable(const dbqueue_error *error)
{
	return strncmp(error->sqlstate, "22", 2) == 0 || strncmp(error->sqlstate, "54", 2) == 0;
}

/* How many messages may be taken now. The caller holds the lock. */
static int
room_now(Ledger *ledger)
{
	Deadline end_of_take = deadline_after(WAIT_MS + SESSION_STATEMENT_MS);
	int room = ledger->idle_runners;
	Lease *lease;

	TAILQ_FOREACH(lease, &ledger->leases, place)
	{
		if (lease->state != LEASE_OVER && !lease->is_lost && lease->lasts_until < end_of_take)
			return 0;
		room -= lease->state == LEASE_UNSTARTED;
	}
	return room;
}

/* Returns how many messages to take, or 0 once taking has stopped. */
static int
await_room(Ledger *ledger)
{
	int room = 0;

	pthread_mutex_lock(&ledger->lock);
	while (!ledger->takes_no_more && (room = room_now(ledger)) <= 0)
		pthread_cond_wait(&ledger->for_taker, &ledger->lock);
	room = ledger->takes_no_more ? 0 : room;
	pthread_mutex_unlock(&ledger->lock);
	return room;
}

static bool
has_stopped(Ledger *ledger)
{
	pthread_mutex_lock(&ledger->lock);

	bool takes_no_more = ledger->takes_no_more;

	pthread_mutex_unlock(&ledger->lock);
	return takes_no_more;
}

/* The new connection may lead to a promoted standby, which has missed the latest extensions. */
static int
reconnect(Taker *taker, dbqueue_error *error)
{
	Ledger *ledger = taker->ledger;
	Lease *lease;

	if (session_connect(taker->session, error) < 0)
		return -1;
	pthread_mutex_lock(&ledger->lock);
	TAILQ_FOREACH(lease, &ledger->leases, place)
	{
		lease->lasts_until = lease->extend_at = 0;
	}
	pthread_cond_signal(&ledger->for_settler);
	pthread_mutex_unlock(&ledger->lock);
	return 0;
}

static int
decode(Lease *lease, const PGresult *result, int row, int column, dbqueue_error *error)
{
	const char *json = PQgetvalue(result, row, column);

	lease->message =
		decode_message((Span){json, json + PQgetlength(result, row, column)}, NULL, error);
	return lease->message != NULL ? 0 : -1;
}

/* Reads the leased message in a savepoint. If it is unreadable, that becomes the lease's reason. */
static int
read_alone(Taker *taker, Lease *lease, dbqueue_error *error)
{
	PGresult *result = session_continue(
		taker->session, error,
		"SAVEPOINT message; SELECT pg_catalog.row_to_json(r)"
		" FROM (SELECT *, %s AS receipt FROM dbqueue.browse(%s, 1, after => %" PRId64 ")) r;"
		" RELEASE message",
		lease->receipt, taker->ledger->queue, lease->number - 1);
	int status = result != NULL ? decode(lease, result, 0, 0, error) : -1;

	if (result == NULL && taker->session->conn != NULL && is_unreadable(error))
	{
		reason_compose(&lease->reason, error->message, &(Tail){0});
		report("message %" PRId64 " failed: %s", lease->number, lease->reason.text);
		taker->seeks_unreadable = false;
		result = session_continue(taker->session, error, "ROLLBACK TO message; RELEASE message");
		status = result != NULL ? 0 : -1;
	}
	PQclear(result);
	return status;
}

/* Fills the batch, in a transaction that stays open. Returns 0 or -1. */
static int
receive(Taker *taker, int room, dbqueue_error *error)
{
	bool reads_alone = taker->seeks_unreadable;

	/* After trouble it does not wait, so that the end of the trouble is reported at once. */
	int wait_ms = taker->session->pause_ms == 0 ? WAIT_MS : 0;
	PGresult *result = session_begin(
		taker->session, wait_ms, error,
		"SELECT msg_no, receipt%s FROM dbqueue.receive(%s, %d, lease => '%d ms', wait => '%d ms') r",
		reads_alone ? "" : ", pg_catalog.row_to_json(r)", taker->ledger->queue, room, LEASE_MS,
		wait_ms);
	int status = result != NULL ? 0 : -1;

	for (int row = 0; status == 0 && row < PQntuples(result) && row < room; row++)
	{
		Lease *lease =
			lease_create(strtoll(PQgetvalue(result, row, 0), NULL, 10), PQgetvalue(result, row, 1));

		if (lease == NULL)
			status = error_no_memory(error);
		else
		{
			taker->batch[taker->count++] = lease;
			status = reads_alone ? read_alone(taker, lease, error)
								 : decode(lease, result, row, 2, error);
		}
	}
	PQclear(result);
	return status;
}

/*
 * Moves the batch into the ledger. The leases began at some moment after `began`, and one whose
 * commit was slow may be over already, so it is in doubt too.
 */
static void
record(Taker *taker, Deadline began, bool is_committed)
{
	Ledger *ledger = taker->ledger;
	bool is_certain = is_committed && deadline_left(began + LEASE_MS - EXTEND_EVERY_MS, 1) > 0;

	pthread_mutex_lock(&ledger->lock);
	for (int i = 0; i < taker->count; i++)
	{
		Lease *lease = taker->batch[i];

		TAILQ_INSERT_TAIL(&ledger->leases, lease, place);
		if (is_certain)
		{
			lease->lasts_until = began + LEASE_MS;
			lease->extend_at = began + EXTEND_EVERY_MS;
			ledger_offer(ledger, lease);
		}
	}
	if (taker->count > 0)
		pthread_cond_signal(&ledger->for_settler);
	pthread_mutex_unlock(&ledger->lock);
	taker->count = 0;
}

/* One transaction. What it leases after taking has stopped is rolled back. Returns 0 or -1. */
static int
take(Taker *taker, int room, dbqueue_error *error)
{
	Deadline began = deadline_after(0);
	int status = receive(taker, room, error);

	if (status == 0 && !has_stopped(taker->ledger))
	{
		status = session_commit(taker->session, error);
		if (status == 0 || taker->session->conn == NULL)
			record(taker, began, status == 0);
	}
	if (status == 0)
		session_note_success(taker->session);
	session_roll_back(taker->session);
	while (taker->count > 0)
		lease_free(taker->batch[--taker->count]);
	return status;
}

void *
taker_main(void *argument)
{
	Ledger *ledger = argument;
	Taker taker = {.ledger = ledger, .session = &ledger->taking};
	dbqueue_error error;
	bool has_failed = false;

	for (int room; !has_failed && (room = await_room(ledger)) > 0;)
	{
		int status =
			taker.session->conn != NULL ? take(&taker, room, &error) : reconnect(&taker, &error);

		if (status == 0)
			continue;
		if (has_stopped(ledger))
			break;
		if (session_may_recover(taker.session, &error))
			session_recover(taker.session, &error);
		else if (is_unreadable(&error) && !taker.seeks_unreadable)
			taker.seeks_unreadable = true;
		else
			has_failed = true;
	}
	session_close(taker.session);

	pthread_mutex_lock(&ledger->lock);
	if (has_failed)
		ledger->failure = error;
	ledger->taker_has_ended = true;
	pthread_cond_broadcast(&ledger->for_runners);
	pthread_mutex_unlock(&ledger->lock);
	return NULL;
}
