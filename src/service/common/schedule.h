/*
 * When a transfer may send. dbqueue._schedule() has the rules, and a Schedule remembers its last
 * answer, so that most steps need no query.
 */
#ifndef DBQUEUE_SCHEDULE_H
#define DBQUEUE_SCHEDULE_H

#include "qtm/service.h"

typedef struct Schedule
{
	bool is_set; /* if not, the transfer may always send */
	bool is_open;
	bool closes_when_drained; /* the present run ends once the backlog has been sent */
	TimestampTz as_of;		  /* when the answer was given */
	TimestampTz changes_at;	  /* when it must be asked for again */
} Schedule;

extern Schedule schedule_from_options(Jsonb *options);

/* May the transfer send now? This also asks for a step when the answer will change. */
extern bool schedule_is_open(Schedule *schedule, Service *service);

/* Records that the backlog has been sent, which ends the run if it closes when drained. */
extern void schedule_note_drained(Schedule *schedule, Service *service);

#endif
