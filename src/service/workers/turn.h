/* What the parts of a worker group's scheduler share during one step. */
#ifndef DBQUEUE_TURN_H
#define DBQUEUE_TURN_H

#include "queue/take/take.h"
#include "service/common/responder.h"
#include "service/workers/workers.h"

typedef struct Turn
{
	Responder *responder;
	Workers *workers;
	Queue *queue;
	int64 lease_us;		/* the group's complete_time */
	ResumeKeys *resume; /* where the last search for messages stopped; it outlasts the step */

	bool has_looked_enough; /* a search has found nothing, so further ones would not either */
	int64 done;				/* how many messages were acknowledged */
} Turn;

/* The worker that sent the request. It is added to the group if it is new. */
static inline Worker *
turn_worker(Turn *turn, const PendingRequest *pending)
{
	return workers_find_or_add(turn->workers, NameStr(pending->request.client),
							   turn->responder->socket);
}

#endif
