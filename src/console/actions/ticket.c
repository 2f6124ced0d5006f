/* Issuing tickets, and answering for them. See ticket.h. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "console/actions/actions.h"
#include "console/actions/ticket.h"
#include "console/routes/query.h"

/* No fewer than the web server has connections, so that one is always free of a running act. */
#define MAX_TICKETS 129
#define NAME_BYTES 12

#define SQLSTATE_CANCELED "57014"
#define SQLSTATE_NOT_YET_KNOWN "08007"
#define SQLSTATE_NEVER_KNOWN "40003"

typedef enum TicketState
{
	TICKET_FREE,
	TICKET_ISSUED,
	TICKET_RUNNING,
	TICKET_STOPPING,
	TICKET_COMMITTING,
	TICKET_IN_DOUBT,
	TICKET_ANSWERED
} TicketState;

struct Ticket
{
	char name[2 * NAME_BYTES + 1];
	TicketState state;
	PGcancel *cancel;  /* while it is running */
	Reply reply;	   /* once it is answered or in doubt */
	char *transaction; /* while it is in doubt */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Ticket tickets[MAX_TICKETS]; /* a ring, so that the oldest is reused first */
static int next_place;

static bool
is_busy(const Ticket *ticket)
{
	return ticket->state == TICKET_RUNNING || ticket->state == TICKET_STOPPING ||
		   ticket->state == TICKET_COMMITTING;
}

static void
clear(Ticket *ticket)
{
	free(ticket->reply.body);
	free(ticket->transaction);
	*ticket = (Ticket){0};
}

/* The caller holds the lock. */
static Ticket *
find(const Request *request)
{
	const char *name = request_parameter(request, "ticket");

	for (int i = 0; name != NULL && i < MAX_TICKETS; i++)
		if (strcmp(tickets[i].name, name) == 0)
			return &tickets[i];
	return NULL;
}

static Reply
never_known(const char *reason)
{
	return reply_error(MHD_HTTP_GONE, SQLSTATE_NEVER_KNOWN, reason);
}

static Reply
not_yet_known(void)
{
	return reply_error(MHD_HTTP_SERVICE_UNAVAILABLE, SQLSTATE_NOT_YET_KNOWN,
					   "the outcome is not known yet");
}

static Reply
unknown_ticket(void)
{
	return never_known(
		"the console has no record of this request, perhaps because it was restarted");
}

/* A name is random, so that a console which has been restarted takes none for its own. */
Reply
route_ticket(const Request *request)
{
	unsigned char bytes[NAME_BYTES];
	Ticket *ticket;

	(void) request;
	if (getentropy(bytes, sizeof bytes) != 0)
		return reply_error(MHD_HTTP_INTERNAL_SERVER_ERROR, "58000", "cannot make a ticket");

	pthread_mutex_lock(&lock);
	do
	{
		ticket = &tickets[next_place];
		next_place = (next_place + 1) % MAX_TICKETS;
	} while (is_busy(ticket));
	clear(ticket);
	ticket->state = TICKET_ISSUED;
	for (size_t i = 0; i < sizeof bytes; i++)
		snprintf(ticket->name + 2 * i, 3, "%02x", bytes[i]);

	json_t *name = json_string(ticket->name);

	pthread_mutex_unlock(&lock);
	return reply_json(MHD_HTTP_OK, json_pack("{s:o}", "ticket", name));
}

Ticket *
ticket_spend(const Request *request, Reply *refusal)
{
	pthread_mutex_lock(&lock);

	Ticket *ticket = find(request);
	bool is_spendable = ticket != NULL && ticket->state == TICKET_ISSUED;

	if (is_spendable)
		ticket->state = TICKET_RUNNING;
	pthread_mutex_unlock(&lock);
	if (is_spendable)
		return ticket;
	*refusal = ticket == NULL ? unknown_ticket() : not_yet_known();
	return NULL;
}

void
ticket_watch(Ticket *ticket, PGconn *connection)
{
	if (ticket == NULL)
		return;
	pthread_mutex_lock(&lock);
	ticket->cancel = PQgetCancel(connection);
	pthread_mutex_unlock(&lock);
}

bool
ticket_is_stopped(Ticket *ticket)
{
	pthread_mutex_lock(&lock);

	bool is_stopped = ticket != NULL && ticket->state == TICKET_STOPPING;

	pthread_mutex_unlock(&lock);
	return is_stopped;
}

Reply
ticket_stopped_reply(void)
{
	return reply_error(MHD_HTTP_CONFLICT, SQLSTATE_CANCELED, "it was stopped");
}

bool
ticket_may_commit(Ticket *ticket)
{
	if (ticket == NULL)
		return true;
	pthread_mutex_lock(&lock);

	bool may_commit = ticket->state == TICKET_RUNNING || ticket->state == TICKET_COMMITTING;

	if (may_commit)
		ticket->state = TICKET_COMMITTING;
	pthread_mutex_unlock(&lock);
	return may_commit;
}

/* Takes over the reply. The caller holds the lock. */
static void
settle(Ticket *ticket, TicketState state, Reply reply)
{
	PQfreeCancel(ticket->cancel);
	ticket->cancel = NULL;
	ticket->state = state;
	ticket->reply = reply;
}

void
ticket_answer(Ticket *ticket, Reply reply)
{
	if (ticket == NULL)
		return;
	pthread_mutex_lock(&lock);
	settle(ticket, TICKET_ANSWERED, reply_copy(reply));
	pthread_mutex_unlock(&lock);
}

/* Takes over both replies. */
static Reply
with_report(Reply error, Reply if_committed)
{
	json_t *answer = must(json_loadb(error.body, error.size, 0, NULL));

	json_object_set_new(json_object_get(answer, "error"), "if_committed",
						must(json_loadb(if_committed.body, if_committed.size, 0, NULL)));
	free(error.body);
	free(if_committed.body);
	return reply_json(error.status, answer);
}

Reply
ticket_doubt(Ticket *ticket, Reply if_committed, const char *transaction)
{
	if (ticket != NULL)
	{
		pthread_mutex_lock(&lock);
		settle(ticket, TICKET_IN_DOUBT, reply_copy(if_committed));
		ticket->transaction = must(strdup(transaction));
		pthread_mutex_unlock(&lock);
	}
	return with_report(
		reply_error(
			MHD_HTTP_SERVICE_UNAVAILABLE, SQLSTATE_NOT_YET_KNOWN,
			"the connection was lost during the commit; see whether the change was made before repeating it"),
		if_committed);
}

/* This has a thread of its own, since it waits for as long as the database is silent. */
static void *
send_cancel(void *cancel)
{
	char error[256];

	PQcancel(cancel, error, sizeof error);
	PQfreeCancel(cancel);
	return NULL;
}

/* Answers whether the act is now sure not to commit. */
Reply
route_stop(const Request *request)
{
	pthread_t sender;

	pthread_mutex_lock(&lock);

	Ticket *ticket = find(request);
	TicketState state = ticket != NULL ? ticket->state : TICKET_FREE;

	if (state == TICKET_ISSUED)
		settle(ticket, TICKET_ANSWERED, ticket_stopped_reply());
	else if (state == TICKET_RUNNING)
	{
		ticket->state = TICKET_STOPPING;
		if (ticket->cancel != NULL &&
			pthread_create(&sender, NULL, send_cancel, ticket->cancel) == 0)
		{
			pthread_detach(sender);
			ticket->cancel = NULL;
		}
	}
	pthread_mutex_unlock(&lock);
	return reply_json(MHD_HTTP_OK, json_pack("{s:b}", "is_stopped",
											 state == TICKET_ISSUED || state == TICKET_RUNNING ||
												 state == TICKET_STOPPING));
}

/* Asks the database what became of a transaction. Takes over the reply for its commit. */
static Reply
resolve_doubt(const char *transaction, Reply if_committed)
{
	PGresult *result = query_read("fate", 1, &transaction);
	const char *fate = PQntuples(result) == 1 ? PQgetvalue(result, 0, 0) : "";
	Reply reply;

	if (strcmp(fate, "committed") == 0)
		reply = if_committed;
	else if (strcmp(fate, "aborted") == 0)
	{
		free(if_committed.body);
		reply = reply_error(MHD_HTTP_SERVICE_UNAVAILABLE, "08006",
							"the connection to the database was lost before the commit");
	}
	else if (strcmp(fate, "unknown") == 0)
		reply =
			with_report(never_known("the database has restarted during the commit"), if_committed);
	else
		reply = with_report(not_yet_known(), if_committed);
	PQclear(result);
	return reply;
}

Reply
route_outcome(const Request *request)
{
	char *transaction = NULL;
	Reply reply;

	pthread_mutex_lock(&lock);

	Ticket *ticket = find(request);

	if (ticket != NULL && ticket->state == TICKET_ISSUED)
		settle(ticket, TICKET_ANSWERED,
			   reply_error(MHD_HTTP_SERVICE_UNAVAILABLE, "08006",
						   "the request did not reach the console"));
	if (ticket == NULL)
		reply = unknown_ticket();
	else if (is_busy(ticket))
		reply = not_yet_known();
	else
	{
		reply = reply_copy(ticket->reply);
		if (ticket->state == TICKET_IN_DOUBT)
			transaction = must(strdup(ticket->transaction));
	}
	pthread_mutex_unlock(&lock);

	if (transaction != NULL)
		reply = resolve_doubt(transaction, reply);
	free(transaction);
	return reply;
}

/* A reply may be large, and may hold messages or a secret. */
Reply
route_forget(const Request *request)
{
	pthread_mutex_lock(&lock);

	Ticket *ticket = find(request);

	if (ticket != NULL && !is_busy(ticket))
		clear(ticket);
	pthread_mutex_unlock(&lock);
	return reply_json(MHD_HTTP_OK, json_object());
}

void
ticket_fini(void)
{
	for (int i = 0; i < MAX_TICKETS; i++)
		clear(&tickets[i]);
}
