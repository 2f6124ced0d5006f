/*
 * What a service tells the upkeep of its source queue. Both functions do nothing if that upkeep
 * runs in another process.
 */
#ifndef DBQUEUE_UPKEEP_H
#define DBQUEUE_UPKEEP_H

/* A cursor has moved, so there may be messages to trim. */
extern void upkeep_request(Oid queue);

/* A service has filled a whole batch and probably has more to send, so trimming should wait. */
extern void upkeep_note_backlog(Oid queue);

#endif
