/* The keeper's removal of events that are past dbqueue.event_retention. */
#ifndef DBQUEUE_OLD_EVENTS_H
#define DBQUEUE_OLD_EVENTS_H

#include "core/clock.h"

/* Removes some if that is due, in a transaction of its own. Returns when to call it again. */
extern Alarm old_events_trim(void);

#endif
