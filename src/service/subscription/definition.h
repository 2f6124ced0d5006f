/* Finding a subscription by its name. */
#ifndef DBQUEUE_SUBSCRIPTION_DEFINITION_H
#define DBQUEUE_SUBSCRIPTION_DEFINITION_H

#include "utils/jsonb.h"

#include "queue/store/queue.h"
#include "service/common/progress.h"

typedef struct Subscription
{
	const char *name;
	pg_uuid_t id;
	Oid queue;
	Jsonb *options;
	bool is_paused;
	Progress cursor;
} Subscription;

/*
 * As it is now, by one snapshot. Raises an error if there is none, or if the transaction cannot use
 * one.
 */
extern Subscription subscription_read(const char *name);

#endif
