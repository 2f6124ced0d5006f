/* A queue in the database as the source of messages. This is the runners' side of ledger.h. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "cli/database.h"
#include "cli/endpoint.h"
#include "cli/report.h"
#include "cli/work/ledger.h"
#include "cli/work/source.h"
#include "client/error.h"
#include "client/socket/thread.h"

static Ledger ledger = {.lock = PTHREAD_MUTEX_INITIALIZER,
						.for_runners = PTHREAD_COND_INITIALIZER,
						.for_taker = PTHREAD_COND_INITIALIZER,
						.leases = TAILQ_HEAD_INITIALIZER(ledger.leases)};
static char *conninfo;
static pthread_t taker;
static pthread_t settler;

static int
next(const dbqueue_message **message, dbqueue_error *error)
{
	Lease *lease;
	int status = 0;

	pthread_mutex_lock(&ledger.lock);
	ledger.idle_runners++;
	pthread_cond_signal(&ledger.for_taker);
	while ((lease = ledger_find(&ledger, LEASE_UNSTARTED)) == NULL &&
		   (!ledger.taker_has_ended || ledger_find(&ledger, LEASE_IN_DOUBT) != NULL))
		pthread_cond_wait(&ledger.for_runners, &ledger.lock);
	ledger.idle_runners--;
	if (lease != NULL)
	{
		lease->state = LEASE_STARTED;
		*message = lease->message;
		status = 1;
	}
	else if (ledger.failure.sqlstate[0] != '\0')
	{
		*error = ledger.failure;
		status = -1;
	}
	pthread_mutex_unlock(&ledger.lock);
	return status;
}

/* The caller holds the lock. */
static Lease *
lease_of(const dbqueue_message *message)
{
	Lease *lease = TAILQ_FIRST(&ledger.leases);

	while (lease->message != message)
		lease = TAILQ_NEXT(lease, place);
	return lease;
}

static int
settle(const dbqueue_message *message, Settlement settlement, const char *reason,
	   dbqueue_error *error)
{
	pthread_mutex_lock(&ledger.lock);

	Lease *lease = lease_of(message);

	lease->state = LEASE_SETTLING;
	lease->settlement = settlement;
	snprintf(lease->reason.text, sizeof(lease->reason.text), "%s", reason != NULL ? reason : "");
	pthread_cond_signal(&ledger.for_settler);
	while (lease->state == LEASE_SETTLING)
		pthread_cond_wait(&lease->answered, &ledger.lock);

	int was_held = lease->was_held;

	if (was_held < 0)
		*error = lease->error;
	pthread_mutex_unlock(&ledger.lock);
	return was_held;
}

static void
forget(const dbqueue_message *message)
{
	pthread_mutex_lock(&ledger.lock);
	lease_of(message)->state = LEASE_OVER;
	pthread_cond_signal(&ledger.for_settler);
	pthread_mutex_unlock(&ledger.lock);
}

static void
stop_taking(void)
{
	pthread_mutex_lock(&ledger.lock);
	ledger.takes_no_more = true;
	pthread_cond_signal(&ledger.for_taker);
	pthread_mutex_unlock(&ledger.lock);
	(void) eventfd_write(ledger.taking.interrupt, 1);
}

static void
close_source(void)
{
	stop_taking();
	pthread_join(taker, NULL);
	pthread_mutex_lock(&ledger.lock);
	ledger.is_closing = true;
	pthread_cond_signal(&ledger.for_settler);
	pthread_mutex_unlock(&ledger.lock);
	pthread_join(settler, NULL);
	close(ledger.taking.interrupt);
	free(ledger.queue);
	free(conninfo);
}

/* Takes no message, but fails as the real calls would: for the queue, and for each right. */
static int
check_queue(dbqueue_error *error)
{
	const char *queue = ledger.queue;
	PGresult *result =
		session_begin(&ledger.taking, 0, error,
					  "SELECT dbqueue.ack(%s, receipt), dbqueue.nack(%s, receipt),"
					  " dbqueue.extend_lease(%s, receipt) FROM dbqueue.receive(%s, 0); COMMIT",
					  queue, queue, queue, queue);
	int status = result != NULL ? 0 : -1;

	PQclear(result);
	return status;
}

/* An address ends with the queue's name, of which only the ASCII letters are folded. */
static int
check_dead_letters(const char *address, dbqueue_error *error)
{
	PGresult *result = session_begin(
		&ledger.taking, 0, error,
		"SELECT FROM dbqueue.queue_options WHERE dead_letter IS NULL"
		" AND name = pg_catalog.lower(pg_catalog.split_part(%s COLLATE \"C\", ':', -1)); COMMIT",
		ledger.queue);
	int status = result != NULL ? 0 : -1;

	if (PQntuples(result) > 0)
	{
		error_set(error, SQLSTATE_NOT_IN_STATE,
				  "--reject-status needs a dead-letter queue, and queue \"%s\" has none", address);
		status = error_add_hint(error, "Set the queue's option dead_letter.");
	}
	PQclear(result);
	return status;
}

static int
start_threads(dbqueue_error *error)
{
	ledger.taking.interrupt = eventfd(0, EFD_CLOEXEC);

	int failure =
		ledger.taking.interrupt < 0 ? errno : thread_create(&settler, settler_main, &ledger);

	if (failure == 0)
		failure = thread_create(&taker, taker_main, &ledger);
	if (failure == 0)
		return 0;
	return error_set(error, SQLSTATE_NO_RESOURCES, "could not start a thread: %s",
					 strerror(failure));
}

/* Only the first connections must succeed, so that a wrong host or password shows at once. */
const Source *
queue_source_open(const Options *options)
{
	static const Source source = {next, settle, forget, stop_taking, close_source};
	dbqueue_error error;

	endpoint_hide_secret();
	conninfo = database_conninfo(options);
	ledger.queue = session_quote(options->queue);
	ledger.taking = ledger.settling = (Session){.conninfo = conninfo, .interrupt = -1};
	deadline_init_condition(&ledger.for_settler);

	if (check_queue(&error) == 0 &&
		(options->reject_status == 0 || check_dead_letters(options->queue, &error) == 0) &&
		session_connect(&ledger.settling, &error) == 0 && start_threads(&error) == 0)
		return &source;
	session_close(&ledger.taking);
	exit(report_error(NULL, &error));
}
