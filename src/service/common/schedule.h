/* When a transfer may send. dbqueue._schedule() has the rules; this remembers its last answer. */
#ifndef DBQUEUE_SCHEDULE_H
#define DBQUEUE_SCHEDULE_H

#include "qtm/service.h"

typedef struct Schedule
{
	bool is_set;
	bool is_open;
	bool closes_when_drained;
	TimestampTz as_of;
	TimestampTz changes_at;
} Schedule;

extern Schedule schedule_from_options(Jsonb *options);

/* Also asks for a step when that will change. */
extern bool schedule_is_open(Schedule *schedule, Service *service);

/* The backlog has been sent. */
extern void schedule_note_drained(Schedule *schedule, Service *service);

#endif
