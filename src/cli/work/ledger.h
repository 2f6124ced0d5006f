/*
 * The leases that dbqueue work --queue holds, and how its threads share them.
 *
 * Two threads have a connection each. The taker waits in dbqueue.receive while a runner is idle.
 * The settler extends leases and reports results, which must not wait for that. Runners only use
 * the ledger.
 *
 * A receipt outlasts a lost connection, a restart, and even its lease, until the message is taken
 * again. So the settler repeats each call until the server answers. The taker must not take our own
 * messages in the meantime, which would run them twice: it begins only while every lease that we
 * hold is known to outlast its statement.
 *
 * The taker sees the receipts before it commits. If the commit's answer is lost, those leases are
 * in doubt, and an extension shows whether they exist.
 */
#ifndef DBQUEUE_CLI_LEDGER_H
#define DBQUEUE_CLI_LEDGER_H

#include <sys/queue.h>

#include "cli/work/reason.h"
#include "cli/session.h"
#include "client/deadline.h"

#define LEASE_MS 30000
#define EXTEND_EVERY_MS 5000

typedef enum LeaseState
{
	LEASE_IN_DOUBT,
	LEASE_UNSTARTED,
	LEASE_STARTED,	/* a runner has the message */
	LEASE_SETTLING, /* and waits for the settler's answer */
	LEASE_OVER		/* the settler, and nobody else, will free it */
} LeaseState;

typedef struct Lease
{
	TAILQ_ENTRY(Lease) place;
	LeaseState state;
	int64_t number;
	char *receipt;			  /* as an SQL constant */
	dbqueue_message *message; /* NULL if it cannot be read; it then fails, with no runner */
	Deadline lasts_until;	  /* at least; 0 if that is not known */
	Deadline extend_at;
	bool is_lost; /* the server has ended it, or its latest extension has failed */

	/* What the runner asks for, and the answer. */
	Settlement settlement;
	Reason reason;
	bool may_be_settled; /* a connection was lost during such a request */
	int was_held;
	dbqueue_error error;
	pthread_cond_t answered;
} Lease;

typedef struct Ledger
{
	char *queue;	/* as an SQL constant */
	Session taking; /* the taker's; it is interrupted when taking stops */
	Session settling;

	pthread_mutex_t lock; /* guards the members below, and what changes in a lease */
	pthread_cond_t for_runners;
	pthread_cond_t for_taker;
	pthread_cond_t for_settler;
	TAILQ_HEAD(, Lease) leases;
	int idle_runners;
	bool takes_no_more;
	bool taker_has_ended;
	bool is_closing;
	dbqueue_error failure; /* that has ended the taker, unless its sqlstate is empty */
} Ledger;

/* Returns a lease that is in no ledger yet, or NULL if memory runs out. */
extern Lease *lease_create(int64_t number, const char *receipt);
extern void lease_free(Lease *lease);

/* The caller of these holds the lock. */

/* Returns the oldest lease in that state, or NULL. */
extern Lease *ledger_find(Ledger *ledger, LeaseState state);

/* Passes on a lease that is known to exist: to a runner, or to the settler if it has no message. */
extern void ledger_offer(Ledger *ledger, Lease *lease);

/* The bodies of the two threads. Their argument is the ledger. */
extern void *taker_main(void *argument);
extern void *settler_main(void *argument);

#endif
