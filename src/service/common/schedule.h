/*
 * When a transfer may send. dbqueue._schedule() has the rules, and a Schedule remembers its last
 * answer, so that most steps need no query.
 *
 * It also notes how each window has gone, for dbqueue.health. One that sent its backlog and closed
 * without trouble is recorded in dbqueue._run. The error of any other outlasts the window in the
 * service's statistics, until the backlog is next sent.
 */
#ifndef DBQUEUE_SCHEDULE_H
#define DBQUEUE_SCHEDULE_H

#include "qtm/service.h"

typedef enum WindowOutcome
{
	WINDOW_SETTLED, /* the last one has been recorded, or there was none */
	WINDOW_UNFINISHED,
	WINDOW_DRAINED /* the backlog has been sent at least once */
} WindowOutcome;

typedef struct Schedule
{
	bool is_set; /* if not, the transfer may always send */
	bool is_open;
	bool closes_when_drained; /* the present run ends once the backlog has been sent */
	TimestampTz as_of;		  /* when the answer was given */
	TimestampTz changes_at;	  /* when it must be asked for again */
	WindowOutcome outcome;
	TimestampTz drained_at;
} Schedule;

/* Forgets the last answer, but not how the window has gone. */
extern void schedule_start(Schedule *schedule, Jsonb *options);

/* May the transfer send now? This also asks for a step when the answer will change. */
extern bool schedule_is_open(Schedule *schedule, Service *service);

/* Records that the backlog has been sent, which ends the run if it closes when drained. */
extern void schedule_note_drained(Schedule *schedule, Service *service);

#endif
