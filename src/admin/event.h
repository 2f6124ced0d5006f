/* Writing to dbqueue.events from C; see sql/events/events.sql. */
#ifndef DBQUEUE_EVENT_H
#define DBQUEUE_EVENT_H

#include "commands/event_trigger.h"

/* Records an act on a queue, which the caller has just done. */
extern void event_record_on_queue(const char *queue, const char *action, const char *detail);

/* Records what a command has dropped or renamed. `owner` is the extension's. */
extern void event_record_ddl(const EventTriggerData *command, Oid owner);

#endif
