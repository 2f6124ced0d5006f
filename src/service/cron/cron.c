/*
 * A cron enqueues a message for each tick of its timetable.
 *
 * Its place is the last tick that it has sent or passed over (sql/service/ticks.sql). The place
 * moves in the transaction that enqueues the messages, and only forwards. So no crash, failover or
 * step of the clock can repeat a tick, or part it from its message. Every primary of the QTM runs
 * the cron, and LOCK_TICK makes them take turns.
 *
 * A tick is missed if the cron was not able to send at that time, or if it is over a minute late
 * for any other reason. A process that has just started has missed all that came before.
 */
#include "core/compat.h"

#include "access/xact.h"
#include "catalog/pg_type.h"
#include "utils/resowner.h"
#include "utils/timestamp.h"

#include "core/locks.h"
#include "core/sql.h"
#include "json/json.h"
#include "qtm/service.h"
#include "queue/send/capacity.h"
#include "queue/send/enqueue.h"
#include "queue/send/flush.h"
#include "service/cron/tick_message.h"
#include "service/cron/timetable.h"

/* How many missed ticks `all` sends. It is about a week of minutes. */
#define MAX_MISSED_TICKS 10000

#define LATEST_ON_TIME_US (60 * USECS_PER_SEC)

#define BATCH_TICKS 1000
#define BATCH_BYTES ((Size) 2 * 1024 * 1024)

/* A plain DELETE, or a producer's rollback, makes room without a signal. */
#define RETRY_FULL_MS 1000

typedef enum Missed
{
	MISSED_ONCE,
	MISSED_ALL,
	MISSED_NONE
} Missed;

typedef struct Cron
{
	Service service;
	Timetable timetable;
	Missed missed;
	Moment able_since; /* 0 while it is paused, failing or short of room */
	bool has_failed;   /* its last step did */
} Cron;

static void
start(Service *service, Jsonb *options)
{
	Cron *cron = (Cron *) service;
	const char *missed = json_get_text(options, "missed");

	if (service->is_paused)
		cron->able_since = 0;
	cron->timetable =
		timetable_parse(json_get_text(options, "cron"), json_get_text(options, "time_zone"));
	cron->missed = strcmp(missed, "all") == 0	 ? MISSED_ALL
				   : strcmp(missed, "none") == 0 ? MISSED_NONE
												 : MISSED_ONCE;
}

static TimestampTz
read_place(const Service *service)
{
	static SqlStatement place = {"SELECT passed FROM dbqueue._cron_places WHERE id = $1",
								 {UUIDOID}};
	SqlResult result = sql_run(&place, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&service->id))));

	return DatumGetTimestampTz(sql_value(&result, 0, 0).value);
}

static void
move_place(const Service *service, TimestampTz passed, int sent)
{
	static SqlStatement move = {"SELECT dbqueue._pass_ticks($1, $2, $3)",
								{UUIDOID, TIMESTAMPTZOID, INT4OID}};

	Assert(lock_is_held(LOCK_TICK, lock_key_of_service(&service->id), ExclusiveLock));
	(void) sql_run(&move, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&service->id)),
										SQL_VALUE(TimestampTzGetDatum(passed)),
										SQL_VALUE(Int32GetDatum(sent))));
}

/* For dbqueue.health: these ticks were wanted, but were too many. */
static void
note_lost_ticks(const Service *service, TimestampTz first, TimestampTz last)
{
	static SqlStatement note = {"SELECT dbqueue._note_lost_ticks($1, $2, $3)",
								{UUIDOID, TIMESTAMPTZOID, TIMESTAMPTZOID}};

	(void) sql_run(&note, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&service->id)),
										SQL_VALUE(TimestampTzGetDatum(first)),
										SQL_VALUE(TimestampTzGetDatum(last))));
}

/* Returns the place beyond the missed ticks that are not to be sent. */
static TimestampTz
pass_over_missed(const Cron *cron, TimestampTz place, TimestampTz now)
{
	const Timetable *timetable = &cron->timetable;
	TimestampTz missed_until = now - Min(clock_now() - cron->able_since, LATEST_ON_TIME_US);

	if (timetable_next(timetable, place) > missed_until)
		return place;
	if (cron->missed == MISSED_NONE)
		return timetable_pass_over(timetable, place, missed_until, 0);
	return timetable_pass_over(timetable, place, now,
							   cron->missed == MISSED_ALL ? MAX_MISSED_TICKS : 1);
}

static void
note_able(Cron *cron)
{
	service_stop_waiting(&cron->service, WAIT_ROOM);
	if (cron->able_since == 0)
		cron->able_since = clock_now();
}

/* Reserves room for one message, or else waits for room and returns false. */
static bool
reserve_room(Cron *cron, Queue *queue)
{
	/* The status is published after the commit, so its text must outlive the transaction. */
	static char queue_is_full[NAMEDATALEN * 2];
	Service *service = &cron->service;

	if (capacity_reserve_up_to(queue, 1) > 0 ||
		(service_wait_for(service, queue, WAIT_ROOM) && capacity_reserve_up_to(queue, 1) > 0))
	{
		note_able(cron);
		return true;
	}

	snprintf(queue_is_full, sizeof(queue_is_full), "queue \"%s\" is full", queue->def->name);
	service->obstacle = queue_is_full;
	service_wake_in(service, RETRY_FULL_MS);
	cron->able_since = 0;
	return false;
}

/* Returns the message's size. */
static Size
send_tick(Service *service, Queue *queue, TimestampTz tick)
{
	Message message;

	tick_message_compose(&message, queue, NameStr(service->name), service->options, tick);
	(void) enqueue_send(queue, &message);
	return message_size(&message);
}

/*
 * Writes a message and rolls it back. A cron that sends no missed ticks would otherwise seem to be
 * well again as soon as it had passed over the tick that failed.
 */
static void
rehearse(Service *service, TimestampTz tick)
{
	MemoryContext memory = CurrentMemoryContext;
	ResourceOwner owner = CurrentResourceOwner;

	BeginInternalSubTransaction(NULL);

	Queue *queue = queue_open_table(service->queue, QUEUE_ENQUEUE);

	(void) send_tick(service, queue, tick);
	queue_close(queue);
	flush_now();
	RollbackAndReleaseCurrentSubTransaction();
	MemoryContextSwitchTo(memory);
	CurrentResourceOwner = owner;
}

/* Sends a batch of the ticks after *place, and moves that on. The first has its room already. */
static int
send_due_ticks(Cron *cron, Queue *queue, TimestampTz *place, TimestampTz now)
{
	Size bytes = 0;
	int sent = 0;

	while (sent < BATCH_TICKS && bytes < BATCH_BYTES)
	{
		TimestampTz tick = timetable_next(&cron->timetable, *place);

		if (tick > now || (sent > 0 && !reserve_room(cron, queue)))
			break;
		bytes += send_tick(&cron->service, queue, tick);
		*place = tick;
		sent++;
	}
	return sent;
}

/* Deals with ticks that are due, and moves *place past them. Returns false if the queue is locked.
 */
static bool
catch_up(Cron *cron, TimestampTz *place, TimestampTz now)
{
	Service *service = &cron->service;
	TimestampTz before = *place;
	TimestampTz passed_over = before;
	int sent = 0;
	RoleSwitch saved;
	Queue *queue = service_open_queue(service, &saved);

	if (queue == NULL)
		return false;
	queue_close(queue);
	queue = queue_open_table(service->queue, QUEUE_ENQUEUE);

	if (reserve_room(cron, queue))
	{
		*place = passed_over = pass_over_missed(cron, before, now);
		sent = send_due_ticks(cron, queue, place, now);
		if (sent == 0 && cron->has_failed)
			rehearse(service, *place);
	}
	queue_close(queue);

	/* An index may run the owner's code, so the rows are written in the owner's name. */
	flush_now();
	role_restore(saved);

	if (cron->missed == MISSED_ALL && passed_over > before)
		note_lost_ticks(service, timetable_next(&cron->timetable, before), passed_over);
	if (*place > before)
		move_place(service, *place, sent);
	return true;
}

static StepResult
step(Service *service)
{
	Cron *cron = (Cron *) service;

	if (!lock_try(LOCK_TICK, lock_key_of_service(&service->id), ExclusiveLock))
		return STEP_LOCKED;

	TimestampTz place = read_place(service);
	TimestampTz now = GetCurrentTimestamp();

	if (timetable_next(&cron->timetable, place) > now)
		note_able(cron);
	else if (!catch_up(cron, &place, now))
		return STEP_LOCKED;

	if (service->obstacle == NULL)
		service_wake_at(service, timetable_next(&cron->timetable, place));
	return STEP_IDLE;
}

static void
finish(Service *service, const ErrorData *error)
{
	Cron *cron = (Cron *) service;

	if (error != NULL && error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
		return;
	cron->has_failed = error != NULL;
	if (cron->has_failed)
		cron->able_since = 0;
}

SERVICE_KIND(cron_kind) = {
	.name = "cron",
	.size = sizeof(Cron),
	.start = start,
	.step = step,
	.finish = finish,
};
