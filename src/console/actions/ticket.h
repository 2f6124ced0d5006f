/*
 * Tickets, by which a form runs at most once, can be stopped, and finds out what it has done.
 *
 * The browser gets a ticket (/api/ticket), and spends it on one act (/api/act). The console keeps
 * the reply until the browser has it (/api/forget). So if the reply is lost, the browser asks for
 * it again (/api/outcome), and does not have to repeat the act.
 *
 * Invariants
 *
 * 1. A ticket starts one act at most. Asking for the outcome of an unspent ticket voids it, so the
 *    answer "nothing was done" stays true even if the act's request is still on its way.
 * 2. An act commits only after ticket_may_commit, which is decided under the same lock as a stop
 *    (/api/stop). So a stop that is granted holds, whether or not the database hears of it. The
 *    same goes for starting or stopping a backfill, which no rollback undoes.
 * 3. The rows of an act that may have committed reach the browser, in the error's "if_committed".
 *    They may be the only copy of dequeued messages or of a secret.
 *
 * Each function also takes NULL, for an act that has no ticket.
 */
#ifndef DBQUEUE_CONSOLE_TICKET_H
#define DBQUEUE_CONSOLE_TICKET_H

#include <stdbool.h>

#include "console/routes/reply.h"

typedef struct Ticket Ticket;

/* Spends the request's ticket. Returns NULL with the refusal if it is unknown or has been spent. */
Ticket *ticket_spend(const Request *request, Reply *refusal);

/* From now on, a stop cancels the statement that runs on this connection. */
void ticket_watch(Ticket *ticket, PGconn *connection);

bool ticket_is_stopped(Ticket *ticket);
Reply ticket_stopped_reply(void);

/* Returns false if the act has been stopped. After true, it no longer can be. */
bool ticket_may_commit(Ticket *ticket);

/* Ends the act, and keeps a copy of its reply. */
void ticket_answer(Ticket *ticket, Reply reply);

/*
 * Ends an act whose COMMIT got no answer, and returns the error that says so. Takes over what it
 * has to say if it did commit, which the database is asked later. `transaction` is the value of
 * queries/transaction.sql.
 */
Reply ticket_doubt(Ticket *ticket, Reply if_committed, const char *transaction);

void ticket_fini(void);

#endif
