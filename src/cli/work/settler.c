/* The thread that extends leases and reports results; see ledger.h. */
#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "cli/report.h"
#include "cli/work/ledger.h"
#include "client/error.h"

/* One transaction, which does the same to each of its leases. */
typedef struct Round
{
	bool extends; /* if not, it settles them */
	Lease *leases[MAX_WORK_TASKS];
	int count;
} Round;

static void
free_finished(Ledger *ledger)
{
	for (Lease *lease = TAILQ_FIRST(&ledger->leases), *next; lease != NULL; lease = next)
	{
		next = TAILQ_NEXT(lease, place);
		if (lease->state == LEASE_OVER)
		{
			TAILQ_REMOVE(&ledger->leases, lease, place);
			lease_free(lease);
		}
	}
}

static int
compare_leases(const void *a, const void *b)
{
	const Lease *first = *(Lease *const *) a;
	const Lease *second = *(Lease *const *) b;

	return (first->number > second->number) - (first->number < second->number);
}

/*
 * Chooses the next round, and returns when an extension is due. Extensions come first, and take
 * along those that are nearly due. A failure goes alone, since its dead letter may be refused.
 */
static Deadline
plan(Ledger *ledger, Round *round)
{
	Deadline now = deadline_after(0);
	Deadline next_extension = DEADLINE_NEVER;
	const Lease *oldest = ledger_find(ledger, LEASE_SETTLING);
	Lease *lease;

	TAILQ_FOREACH(lease, &ledger->leases, place)
	{
		if (lease->extend_at < next_extension)
			next_extension = lease->extend_at;
	}
	round->extends = next_extension <= now;
	round->count = 0;
	TAILQ_FOREACH(lease, &ledger->leases, place)
	{
		bool is_alike = oldest != NULL && lease->state == LEASE_SETTLING &&
						lease->settlement == oldest->settlement &&
						(lease == oldest || !settlement_has_reason(lease->settlement));
		bool belongs = round->extends ? lease->extend_at <= now + EXTEND_EVERY_MS / 2 : is_alike;

		if (belongs && round->count < MAX_WORK_TASKS)
			round->leases[round->count++] = lease;
	}

	/* Rows are locked in the order of their numbers, so that two transactions cannot deadlock. */
	qsort(round->leases, (size_t) round->count, sizeof(Lease *), compare_leases);
	return next_extension;
}

static void
write_call(FILE *out, const char *queue, const Round *round)
{
	const Lease *first = round->leases[0];

	if (round->extends)
		fprintf(out, "dbqueue.extend_lease(%s, receipt, '%d ms')", queue, LEASE_MS);
	else if (!settlement_has_reason(first->settlement))
		fprintf(out, "dbqueue.%s(%s, receipt)",
				first->settlement == SETTLE_DONE ? "ack" : "release", queue);
	else
	{
		char *reason = session_quote(first->reason.text);

		fprintf(out, "dbqueue.nack(%s, receipt, reason => %s, retry => %s)", queue, reason,
				first->settlement == SETTLE_FAIL ? "true" : "false");
		free(reason);
	}
}

/* Returns a row for each lease, which says whether it was still held, or NULL after a failure. */
static PGresult *
carry_out(Ledger *ledger, const Round *round, dbqueue_error *error)
{
	char *sql = NULL;
	size_t size;
	FILE *out = open_memstream(&sql, &size);
	PGresult *result = NULL;

	if (out != NULL)
	{
		write_call(out, ledger->queue, round);
		fputs(" FROM pg_catalog.unnest(ARRAY[", out);
		for (int i = 0; i < round->count; i++)
			fprintf(out, "%s%s", i > 0 ? ", " : "", round->leases[i]->receipt);
	}
	if (out != NULL && fclose(out) == 0)
		result = session_begin(&ledger->settling, 0, error, "SELECT %s]) receipt; COMMIT", sql);
	else
		error_no_memory(error);
	free(sql);
	session_roll_back(&ledger->settling);
	return result;
}

/* A lost lease is still extended: under a limit, one that has run out may get a place again. */
static void
note_extension(Ledger *ledger, Lease *lease, bool is_held, Deadline began)
{
	if (lease->state == LEASE_IN_DOUBT && is_held)
		ledger_offer(ledger, lease);
	else if (lease->state == LEASE_IN_DOUBT)
		lease->state = LEASE_OVER;
	lease->is_lost = !is_held;
	lease->lasts_until = began + LEASE_MS;
	lease->extend_at = deadline_after(EXTEND_EVERY_MS);
}

static void
note_settlement(Lease *lease, int was_held, const dbqueue_error *error)
{
	lease->was_held = was_held;
	if (was_held < 0)
		lease->error = *error;
	else if (was_held == 0 && lease->may_be_settled)
		lease->was_held = error_set(&lease->error, SQLSTATE_CONNECTION_FAILURE,
									"the connection was lost while its result was reported");
	lease->is_lost |= was_held >= 0;
	lease->state = lease->message != NULL ? LEASE_STARTED : LEASE_OVER;
	pthread_cond_signal(&lease->answered);
}

/* A dead-letter queue that cannot be used is no passing trouble. Other results must not wait. */
static bool
is_worth_repeating(const Session *session, const Round *round, const dbqueue_error *error)
{
	if (!round->extends && settlement_has_reason(round->leases[0]->settlement) &&
		strcmp(error->sqlstate, SQLSTATE_NOT_IN_STATE) == 0)
		return false;
	return session_may_recover(session, error);
}

/* Gives up the lock while it talks to the server. */
static void
play(Ledger *ledger, const Round *round)
{
	Session *session = &ledger->settling;
	dbqueue_error error;

	pthread_mutex_unlock(&ledger->lock);

	bool is_sent = session_connect(session, &error) == 0;
	Deadline began = deadline_after(0);
	PGresult *result = is_sent ? carry_out(ledger, round, &error) : NULL;
	bool is_in_doubt = is_sent && result == NULL && session->conn == NULL;
	bool repeats = result == NULL && is_worth_repeating(session, round, &error);

	if (repeats)
		session_recover(session, &error);
	else if (result != NULL)
		session_note_success(session);
	else if (round->extends)
		report("could not extend leases: %s", error.message);

	pthread_mutex_lock(&ledger->lock);
	for (int i = 0; i < round->count; i++)
	{
		int was_held = result != NULL ? strcmp(PQgetvalue(result, i, 0), "t") == 0 : -1;

		if (repeats)
			round->leases[i]->may_be_settled |= is_in_doubt && !round->extends;
		else if (round->extends)
			note_extension(ledger, round->leases[i], was_held > 0, began);
		else
			note_settlement(round->leases[i], was_held, &error);
	}
	PQclear(result);
	pthread_cond_signal(&ledger->for_taker);
	if (ledger->taker_has_ended)
		pthread_cond_broadcast(&ledger->for_runners);
}

void *
settler_main(void *argument)
{
	Ledger *ledger = argument;
	Round round;

	pthread_mutex_lock(&ledger->lock);
	for (;;)
	{
		free_finished(ledger);
		if (ledger->is_closing && ledger_find(ledger, LEASE_SETTLING) == NULL)
			break;

		Deadline next_extension = plan(ledger, &round);

		if (round.count > 0)
			play(ledger, &round);
		else
			deadline_wait(next_extension, &ledger->for_settler, &ledger->lock);
	}
	pthread_mutex_unlock(&ledger->lock);
	session_close(&ledger->settling);
	return NULL;
}
