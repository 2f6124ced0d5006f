/*
 * Writing an event when a service gets into or out of trouble.
 *
 * This only notices that the status has changed. sql/events/trouble.sql compares it with the last
 * event, so a restart repeats none, and it says when a service that flaps may have its next.
 */
#ifndef DBQUEUE_TROUBLE_H
#define DBQUEUE_TROUBLE_H

#include "core/clock.h"
#include "qtm/status.h"

/* Starts as zeros. */
typedef struct Trouble
{
	int failed_calls;	/* of a handler's function, in a row */
	bool is_untried;	/* it rests between windows, and the last did not show that it is well */
	bool has_obstacle;	/* its status is "retrying" for an obstacle, and not for an error */
	bool has_good_call; /* in this process */
	ServiceState state; /* these three are as last noticed */
	bool had_obstacle;
	int64 blocked_no;
	bool has_looked;	/* at the last event, in this process */
	bool is_news;		/* the events may not have them yet */
	Moment quiet_until; /* nothing is written before this */
	Moment doubt_until; /* nor is a recovery or an obstacle before this */
} Trouble;

/*
 * Call it outside a transaction, after each step and about once a second. `is_undecided` says that
 * a status of "running" means nothing yet. Returns whether it has run a transaction.
 */
extern bool trouble_attend(Trouble *trouble, const ServiceStatus *status, bool is_undecided);

/* A handler whose calls fail is in trouble, though its steps succeed. */
extern void trouble_count_call(Trouble *trouble, bool has_failed);

/* So is a poller, for as long as its polls meet a row that they cannot take. */
extern void trouble_count_poll(Trouble *trouble, bool has_refused);

#endif
