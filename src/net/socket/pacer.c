/* Estimating from nng's statistics how far behind each subscriber is; see pacer.h. */
#include "core/compat.h"

#include "utils/memutils.h"

#include "core/clock.h"
#include "net/socket/pacer.h"
#include "net/socket/watchdog.h"

/*
 * A subscriber that is behind, and takes less than so many bytes in this time, is not waited for.
 */
#define KEEPING_UP_BYTES ((uint64) 1024 * 1024)
#define KEEPING_UP_MS 1000

typedef struct Subscriber
{
	uint64 id;
	uint64 frames_sent;
	int64 queued; /* the frames that wait for it; never an overestimate */

	/* When it was last seen to keep up, and how many bytes it had been sent by then. */
	Moment kept_up_at;
	uint64 bytes_then;
} Subscriber;

/*
 * Returns the subscriber's new state, from its statistics and its state at the last look. A new
 * subscriber is taken to have no frames queued.
 */
static Subscriber *
follow(const Pacer *pacer, nng_stat *pipe, int64 new_frames, int depth, Moment now)
{
	Subscriber *subscriber = palloc(sizeof(Subscriber));
	uint64 bytes = watchdog_statistic(pipe, "tx_bytes");
	ListCell *cell;

	*subscriber = (Subscriber){watchdog_statistic(pipe, "id"), watchdog_statistic(pipe, "tx_msgs"),
							   0, now, bytes};
	foreach(cell, pacer->subscribers)
	{
		const Subscriber *before = lfirst(cell);

		if (before->id != subscriber->id)
			continue;

		int64 sent = (int64) (subscriber->frames_sent - before->frames_sent);

		subscriber->queued = Max(Min(before->queued + new_frames, depth) - sent, 0);
		if (before->queued > depth / 4 && bytes - before->bytes_then < KEEPING_UP_BYTES)
		{
			subscriber->kept_up_at = Min(before->kept_up_at, now);
			subscriber->bytes_then = before->bytes_then;
		}
	}
	return subscriber;
}

/*
 * It looks after each eighth of the depth, and holds while a subscriber has more than a quarter
 * queued. That leaves room for a batch.
 */
bool
pacer_must_hold(Pacer *pacer, nng_socket socket, uint64 frames, int depth)
{
	int64 new_frames = (int64) (frames - pacer->frames);
	List *subscribers = NIL;
	nng_stat *root;

	if ((!pacer->is_holding && new_frames <= depth / 8) || nng_stats_get(&root) != 0)
		return false;

	MemoryContext caller = MemoryContextSwitchTo(TopMemoryContext);
	Moment now = clock_now();

	pacer->is_holding = false;
	for (nng_stat *scope = nng_stat_child(root); scope != NULL; scope = nng_stat_next(scope))
	{
		if (strcmp(nng_stat_name(scope), "pipe") != 0 ||
			watchdog_statistic(scope, "socket") != socket.id)
			continue;

		Subscriber *subscriber = follow(pacer, scope, new_frames, depth, now);

		subscribers = lappend(subscribers, subscriber);
		pacer->is_holding |=
			subscriber->queued > depth / 4 && !clock_has_run(subscriber->kept_up_at, KEEPING_UP_MS);
	}
	MemoryContextSwitchTo(caller);
	nng_stats_free(root);
	pacer_free(pacer);
	pacer->subscribers = subscribers;
	pacer->frames = frames;
	return pacer->is_holding;
}

void
pacer_free(Pacer *pacer)
{
	list_free_deep(pacer->subscribers);
	pacer->subscribers = NIL;
}
