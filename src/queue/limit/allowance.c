/* A queue's concurrency and rate; see allowance.h. */
#include "core/compat.h"

#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/limit/allowance.h"
#include "queue/limit/visit.h"
#include "queue/store/gate.h"

void
allowance_begin(Allowance *allowance, Queue *queue)
{
	int32 concurrency = queue->def->limits.concurrency;

	if (gate_is_for_queue(queue))
		gate_enter(queue, KEY_HASH_NONE);
	*allowance = (Allowance){.queue = queue,
							 .now = GetCurrentTimestamp(),
							 .free_places = PG_INT64_MAX,
							 .frees_at = ALARM_NEVER};
	if (concurrency == 0)
		return;

	PushActiveSnapshot(GetTransactionSnapshot());

	Places places = places_of_queue(queue, allowance->now);

	PopActiveSnapshot();
	allowance->free_places = Max(concurrency - places.count, 0);
	if (allowance->free_places == 0)
	{
		allowance->frees_at.time = places.first_end;
		allowance->saw_open = places.saw_open;
	}
}

void
allowance_end(Allowance *allowance)
{
	if (gate_is_for_queue(allowance->queue))
		gate_leave(allowance->queue, KEY_HASH_NONE);
}

bool
allowance_is_within_rate(Allowance *allowance)
{
	Rate rate = allowance->queue->def->limits.rate;

	if (rate.count == 0)
		return true;

	Moment allowed_at = directory_rate_allows_at(allowance->queue->directory, rate);

	if (allowed_at <= clock_now())
		return true;
	allowance->frees_at.moment = allowed_at;
	return false;
}

void
allowance_spend(Allowance *allowance, bool takes_place)
{
	Rate rate = allowance->queue->def->limits.rate;

	allowance->free_places -= takes_place;
	Assert(allowance->free_places >= 0);
	if (rate.count > 0)
		directory_count_for_rate(allowance->queue->directory, rate);
}

bool
allowance_has_place_for(Queue *queue, KeyHash key, TimestampTz now)
{
	const Limits *limits = &queue->def->limits;
	Visit visit = {.now = now};

	if (limits->concurrency > 0 && places_of_queue(queue, now).count >= limits->concurrency)
		return false;
	if (limits->key_concurrency == 0 || key == KEY_HASH_NONE)
		return true;

	key_scan_open(&visit.walk.scan, queue);
	(void) visit_begin(&visit, key, true);
	visit_decline(&visit);
	(void) visit_end(&visit);
	key_scan_close(&visit.walk.scan);
	return visit.has_room;
}
