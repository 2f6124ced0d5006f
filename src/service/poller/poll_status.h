/* Refuses a poller whose status values can never work in its status column. */
#ifndef DBQUEUE_POLL_STATUS_H
#define DBQUEUE_POLL_STATUS_H

#include "utils/jsonb.h"
#include "utils/rel.h"

/*
 * Needs SPI to be connected. Constraints may call any function, so the caller must have assumed
 * the role that runs them in a poll.
 */
extern void poll_status_check(const char *poller, Relation table, Jsonb *options);

#endif
