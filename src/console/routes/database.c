/*
 * A small pool of connections. Each loan starts with a BEGIN, which reveals a connection that has
 * died in the pool before any work is sent on it. So no statement ever has to be repeated.
 */
#include <pthread.h>
#include <stdbool.h>
#include <stddef.h>

#include "client/deadline.h"
#include "console/routes/database.h"

#define POOL_SIZE 8

/* A place in the pool. Its connection is opened when the slot is first lent. */
typedef struct Slot
{
	PGconn *connection; /* changed only by the borrower, under the lock */
	PGcancel *cancel;
	bool is_lent;
} Slot;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t slot_freed = PTHREAD_COND_INITIALIZER;
static pthread_cond_t interrupted;
static Slot slots[POOL_SIZE];
static const char *target;
static bool is_interrupted;

void
database_init(const char *conninfo)
{
	target = conninfo;
	deadline_init_condition(&interrupted);
}

static void
ignore_notice(void *argument, const char *message)
{
	(void) argument;
	(void) message;
}

/*
 * The keys before dbname are defaults, and those after it override the user's connection string.
 * The keepalives detect a host that has restarted or vanished during a query.
 */
PGconn *
database_open(void)
{
	const char *keys[] = {"connect_timeout", "keepalives_idle", "keepalives_interval",
						  "dbname",			 "client_encoding", NULL};
	const char *values[] = {"5", "5", "2", target, "UTF8", NULL};
	PGconn *connection = PQconnectdbParams(keys, values, true);

	PQsetNoticeProcessor(connection, ignore_notice, NULL);
	return connection;
}

static void
replace_connection(Slot *slot, PGconn *connection)
{
	pthread_mutex_lock(&lock);
	PQfreeCancel(slot->cancel);
	PQfinish(slot->connection);
	slot->connection = connection;
	slot->cancel = PQgetCancel(connection);
	pthread_mutex_unlock(&lock);
}

/* Waits for a free slot. Returns NULL once database_interrupt has been called. */
static Slot *
borrow_slot(void)
{
	Slot *slot = NULL;

	pthread_mutex_lock(&lock);
	while (slot == NULL && !is_interrupted)
	{
		for (int i = 0; i < POOL_SIZE && slot == NULL; i++)
			if (!slots[i].is_lent)
				slot = &slots[i];
		if (slot == NULL)
			pthread_cond_wait(&slot_freed, &lock);
		else
			slot->is_lent = true;
	}
	pthread_mutex_unlock(&lock);
	return slot;
}

static Slot *
slot_of(const PGconn *connection)
{
	Slot *slot = slots;

	pthread_mutex_lock(&lock);
	while (slot->connection != connection)
		slot++;
	pthread_mutex_unlock(&lock);
	return slot;
}

static void
free_slot(Slot *slot)
{
	pthread_mutex_lock(&lock);
	slot->is_lent = false;
	pthread_cond_signal(&slot_freed);
	pthread_mutex_unlock(&lock);
}

PGconn *
database_take(const char *begin, PGresult **failure)
{
	Slot *slot = borrow_slot();
	PGresult *result = NULL;

	*failure = NULL;
	if (slot == NULL)
		return NULL;

	if (PQstatus(slot->connection) == CONNECTION_OK)
		result = PQexec(slot->connection, begin);
	if (PQresultStatus(result) != PGRES_COMMAND_OK)
	{
		PQclear(result);
		replace_connection(slot, database_open());
		result = PQstatus(slot->connection) == CONNECTION_OK
					 ? PQexec(slot->connection, begin)
					 : PQmakeEmptyPGresult(slot->connection, PGRES_FATAL_ERROR);
	}
	if (PQresultStatus(result) != PGRES_COMMAND_OK)
	{
		*failure = result;
		database_give_back(slot->connection);
		return NULL;
	}
	PQclear(result);
	return slot->connection;
}

void
database_give_back(PGconn *connection)
{
	PGTransactionStatusType status = PQtransactionStatus(connection);

	if (status == PQTRANS_INTRANS || status == PQTRANS_INERROR)
		PQclear(PQexec(connection, "ROLLBACK"));
	free_slot(slot_of(connection));
}

void
database_discard(PGconn *connection)
{
	Slot *slot = slot_of(connection);

	replace_connection(slot, NULL);
	free_slot(slot);
}

PGconn *
database_take_to_read(PGresult **failure)
{
	return database_take("BEGIN ISOLATION LEVEL READ COMMITTED READ ONLY;"
						 "SET LOCAL statement_timeout = '15s';"
						 "SET LOCAL lock_timeout = '2s';"
						 "SET LOCAL search_path = pg_catalog, pg_temp;"
						 "SET LOCAL intervalstyle = postgres;"
						 "SET LOCAL jit = off",
						 failure);
}

PGresult *
database_read(const char *sql, int count, const char *const *parameters)
{
	PGresult *result;
	PGconn *connection = database_take_to_read(&result);

	if (connection != NULL)
	{
		result = PQexecParams(connection, sql, count, NULL, parameters, NULL, NULL, 0);
		database_give_back(connection);
	}
	return result;
}

bool
database_pause(int seconds)
{
	Deadline deadline = deadline_after(seconds * 1000);

	pthread_mutex_lock(&lock);
	while (!is_interrupted && deadline_left(deadline, 1) > 0)
		deadline_wait(deadline, &interrupted, &lock);

	bool may_go_on = !is_interrupted;

	pthread_mutex_unlock(&lock);
	return may_go_on;
}

void
database_interrupt(void)
{
	char error[256];

	pthread_mutex_lock(&lock);
	is_interrupted = true;
	for (int i = 0; i < POOL_SIZE; i++)
		if (slots[i].is_lent && slots[i].cancel != NULL)
			PQcancel(slots[i].cancel, error, sizeof error);
	pthread_cond_broadcast(&slot_freed);
	pthread_cond_broadcast(&interrupted);
	pthread_mutex_unlock(&lock);
}

void
database_fini(void)
{
	for (int i = 0; i < POOL_SIZE; i++)
		replace_connection(&slots[i], NULL);
}
