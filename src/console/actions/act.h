/*
 * An act: a form's calls, in one transaction, which commits only if it does what the form showed.
 *
 * An inventory (inventory.h) is taken before the calls and after them. The first must have what the
 * form expects, so a name that has come to mean another thing is noticed. The difference between
 * the two is what the calls have really done, dependents included. It is what the form reports, and
 * it must hold no loss that the person has not accepted. So the console needs no model of what each
 * function does, which could drift from the server.
 */
#ifndef DBQUEUE_CONSOLE_ACT_H
#define DBQUEUE_CONSOLE_ACT_H

#include "console/actions/ticket.h"

/* Any member but the calls may be NULL. */
typedef struct Act
{
	json_t *calls;	  /* which form_call_print has accepted */
	json_t *locks;	  /* queues to lock first, so that nothing arrives between a check and a drop */
	json_t *expected; /* for inventory_meets */
	json_t *accepted; /* for inventory_accepts */
	const char *scope;	 /* of the inventories; without one, none is taken */
	bool is_rehearsal;	 /* it is rolled back in any case */
	bool keeps_snapshot; /* so that a call fails on a row that has changed since the inventory */
	Ticket *ticket;
} Act;

/*
 * Answers with an error, or with {"is_committed", "results", "notices", "changes"}. The results are
 * the rows of each call. An act without a ticket answers with only the rows of its last call.
 */
Reply act_run(const Act *act);

#endif
