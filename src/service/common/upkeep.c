/*
 * The upkeep is an internal service, of which one runs for each source queue that has services. It
 * numbers what prepared transactions have staged, trims the messages that every cursor has passed,
 * and prunes the cursors' history.
 */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "utils/timestamp.h"

#include "core/locks.h"
#include "core/sql.h"
#include "json/json.h"
#include "qtm/process.h"
#include "qtm/qtm.h"
#include "queue/log/source.h"
#include "service/common/upkeep.h"

/* Lets messages gather, so that trimming is done in bulk. */
#define TRIM_DELAY_MS 100

/* How long trimming may give way to a service that is working off a backlog. */
#define LONGEST_DEFERRAL_MS 5000

/* How often it looks at work that waits for another transaction, and how often it prunes. */
#define POLL_MS 100
#define PRUNE_MS 60000

/* It rests this many times as long as a look took, so looking takes at most a tenth of the time. */
#define REST_PER_POLL 10

typedef struct Upkeep
{
	Service service;

	/*
	 * Some service of the queue is held, as in a copy of the database. Nothing is trimmed then,
	 * since the copy may be there to recover messages from.
	 */
	bool is_held;

	Moment pruned_at;
	bool has_seen_backlog; /* since the last step */
	Moment deferred_since; /* since when trimming has been behind, or 0 */
} Upkeep;

/*
 * Trimming gives way to a service with a backlog, for a while. Not so in a queue with a capacity,
 * where producers may be waiting for the room.
 */
static SourceWork
trim_unless_busy(Upkeep *upkeep, Queue *queue, int64 bound)
{
	bool is_busy = upkeep->has_seen_backlog && queue->def->capacity == 0;

	upkeep->has_seen_backlog = false;
	if (upkeep->deferred_since == 0)
		upkeep->deferred_since = clock_now();
	if (is_busy && !clock_has_run(upkeep->deferred_since, LONGEST_DEFERRAL_MS))
		return SOURCE_PENDING;

	SourceWork work = source_trim(queue, bound);

	if (work != SOURCE_MORE)
		upkeep->deferred_since = 0;
	return work;
}

/* Returns the number of the last message that may be trimmed. The caller holds LOCK_RETENTION. */
static int64
find_trim_bound(Service *service)
{
	static SqlStatement bound = {"SELECT msg_no, changes_at FROM dbqueue._trim_bound($1)",
								 {REGCLASSOID}};
	SqlResult result = sql_run(&bound, SQL_ARGUMENTS(SQL_VALUE(ObjectIdGetDatum(service->queue))));
	NullableDatum changes_at = sql_value(&result, 0, 1);

	if (!changes_at.isnull)
		service_wake_at(service, DatumGetTimestampTz(changes_at.value));
	return DatumGetInt64(sql_value(&result, 0, 0).value);
}

/* Pruning sets no alarm of its own, so that an idle QTM writes nothing. */
static void
prune_history(Upkeep *upkeep)
{
	static SqlStatement prune = {"SELECT dbqueue._prune_progress($1)", {REGCLASSOID}};

	if (!clock_has_run(upkeep->pruned_at, PRUNE_MS))
		return;
	(void) sql_run(&prune, SQL_ARGUMENTS(SQL_VALUE(ObjectIdGetDatum(upkeep->service.queue))));
	upkeep->pruned_at = clock_now();
}

static void
start(Service *service, Jsonb *options)
{
	((Upkeep *) service)->is_held = json_get_boolean(options, "is_held");
}

static StepResult
step(Service *service)
{
	Moment began = clock_now();
	bool may_trim = lock_try(LOCK_RETENTION, service->queue, ExclusiveLock);
	int64 bound = may_trim && !((Upkeep *) service)->is_held ? find_trim_bound(service) : 0;
	RoleSwitch saved;
	Queue *queue = service_open_queue(service, &saved);

	if (queue == NULL)
		return STEP_LOCKED;
	if (!queue->def->is_source)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("queue \"%s\" is not a source queue", queue->def->name));
	(void) service_wait_for(service, queue, WAIT_STAGED_ROWS);

	SourceWork staged = source_number_staged(queue);
	SourceWork trimmed =
		may_trim ? trim_unless_busy((Upkeep *) service, queue, bound) : SOURCE_PENDING;

	queue_close(queue);
	role_restore(saved);
	if (may_trim)
		prune_history((Upkeep *) service);

	/*
	 * If a crash undoes this step, it is done again. A service that sends a newly numbered message
	 * out of the database calls process_secure_commits first.
	 */
	process_commit_lazily();

	if (staged == SOURCE_PENDING || trimmed == SOURCE_PENDING)
		service_wake_in(service, POLL_MS + (clock_now() - began) * REST_PER_POLL / 1000);
	return staged == SOURCE_MORE || trimmed == SOURCE_MORE ? STEP_MORE : STEP_IDLE;
}

SERVICE_KIND(upkeep_kind) = {
	.name = "upkeep",
	.size = sizeof(Upkeep),
	.start = start,
	.step = step,
};

void
upkeep_request(Oid queue)
{
	Service *service = qtm_find_service(&upkeep_kind, queue);

	if (service != NULL)
		service_wake_in(service, TRIM_DELAY_MS);
}

void
upkeep_note_backlog(Oid queue)
{
	Upkeep *upkeep = (Upkeep *) qtm_find_service(&upkeep_kind, queue);

	if (upkeep != NULL)
		upkeep->has_seen_backlog = true;
}
