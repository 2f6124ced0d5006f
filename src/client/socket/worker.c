/*
 * A worker of a worker group.
 *
 * Many threads may wait for messages, but only one at a time asks the server, on behalf of all. A
 * separate thread, the extender, renews the leases for as long as the process and its connection
 * last.
 */
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <time.h>

#include "client/error.h"
#include "client/socket/requester.h"
#include "client/socket/thread.h"
#include "client/socket/worker.h"

#define SETTLE_WAIT_MS 30000

/* The server's limit. */
#define MAX_RECEIPTS 1000

#define SHORTEST_EXTEND_MS 50
#define LONGEST_EXTEND_MS 1000

/* A message that the worker holds under a lease. */
typedef struct Task
{
	TAILQ_ENTRY(Task) place;
	dbqueue_message *message;
	bool is_started; /* the application has been given the message */
	int extend_every_ms;
	Deadline extend_at;
} Task;

struct dbqueue_worker
{
	Requester requester;
	int max_tasks;
	int weight;
	pthread_t extender;

	pthread_mutex_t lock; /* guards the members below */
	pthread_cond_t changed;
	TAILQ_HEAD(, Task) tasks;
	bool is_taking; /* a thread is asking the server for messages */
	bool takes_no_more;
	bool is_closing;
};

/*
 * Returns how often to extend a lease that ends at `due`, in milliseconds: a third of the time that
 * is left. That is measured by this machine's clock, which may disagree with the server's, so the
 * result is kept within narrow bounds.
 */
static int
extension_period(const char *due)
{
	struct tm fields = {0};
	struct timespec now;
	char *zone;
	const char *seconds = due != NULL ? strptime(due, "%Y-%m-%dT%H:%M:", &fields) : NULL;

	if (seconds == NULL)
		return SHORTEST_EXTEND_MS;

	int64_t due_ms = ((int64_t) timegm(&fields) + strtol(seconds, &zone, 10)) * 1000;

	if (*zone == '.')
	{
		for (int unit = 100; *++zone >= '0' && *zone <= '9'; unit /= 10)
			due_ms += (*zone - '0') * unit;
	}
	if (strptime(zone, "%z", &fields) != NULL)
		due_ms -= fields.tm_gmtoff * 1000;
	clock_gettime(CLOCK_REALTIME, &now);

	int64_t third = (due_ms - (int64_t) now.tv_sec * 1000 - now.tv_nsec / 1000000) / 3;

	if (third < SHORTEST_EXTEND_MS)
		return SHORTEST_EXTEND_MS;
	return third > LONGEST_EXTEND_MS ? LONGEST_EXTEND_MS : (int) third;
}

/*
 * Returns the receipts of the leases to extend now, including those that are nearly due, to save
 * requests. Lowers *next to the time of the next extension. The caller holds the lock.
 */
static json_t *
due_receipts(dbqueue_worker *worker, Deadline *next)
{
	json_t *receipts = json_array();
	Deadline now = deadline_after(0);
	Task *task;

	TAILQ_FOREACH(task, &worker->tasks, place)
	{
		if (task->extend_at - task->extend_every_ms / 4 <= now &&
			json_array_size(receipts) < MAX_RECEIPTS)
		{
			(void) json_array_append_new(receipts, json_string(task->message->receipt));
			task->extend_at = now + task->extend_every_ms;
		}
		if (task->extend_at < *next)
			*next = task->extend_at;
	}
	return receipts;
}

static void
extend(dbqueue_worker *worker, json_t *receipts)
{
	json_t *request = json_pack("{s:s, s:O}", "op", "extend", "receipts", receipts);
	dbqueue_error error;
	int64_t extended;

	if (requester_ask_number(&worker->requester, request, deadline_after(LONGEST_EXTEND_MS),
							 "extended", &extended, &error) < 0)
		link_notice(worker->requester.link, "could not extend leases: %s", error.message);
}

/* The body of the extender. */
static void *
keep_extending(void *argument)
{
	dbqueue_worker *worker = argument;

	pthread_mutex_lock(&worker->lock);
	while (!worker->is_closing)
	{
		Deadline next = DEADLINE_NEVER;
		json_t *receipts = due_receipts(worker, &next);

		if (json_array_size(receipts) == 0)
			deadline_wait(next, &worker->changed, &worker->lock);
		else
		{
			pthread_mutex_unlock(&worker->lock);
			extend(worker, receipts);
			pthread_mutex_lock(&worker->lock);
		}
		json_decref(receipts);
	}
	pthread_mutex_unlock(&worker->lock);
	return NULL;
}

static int
start_extender(dbqueue_worker *worker, dbqueue_error *error)
{
	int failure = thread_create(&worker->extender, keep_extending, worker);

	if (failure != 0)
		return error_set(error, SQLSTATE_NO_RESOURCES, "could not start a thread: %s",
						 strerror(failure));
	return 0;
}

static void
free_worker(dbqueue_worker *worker)
{
	requester_close(&worker->requester);
	for (Task *task = TAILQ_FIRST(&worker->tasks), *next; task != NULL; task = next)
	{
		next = TAILQ_NEXT(task, place);
		free(task->message);
		free(task);
	}
	pthread_cond_destroy(&worker->changed);
	pthread_mutex_destroy(&worker->lock);
	free(worker);
}

dbqueue_worker *
dbqueue_worker_open(const char *url, const dbqueue_socket_options *options, dbqueue_error *error)
{
	dbqueue_worker *worker = calloc(1, sizeof(*worker));

	if (worker == NULL)
		error_no_memory(error);
	if (worker == NULL || requester_open(&worker->requester, "worker", url, options, error) < 0)
	{
		free(worker);
		return NULL;
	}
	worker->max_tasks = options->tasks != 0 ? options->tasks : 1;
	worker->weight = options->weight != NULL ? *options->weight : 1;
	pthread_mutex_init(&worker->lock, NULL);
	deadline_init_condition(&worker->changed);
	TAILQ_INIT(&worker->tasks);
	if (start_extender(worker, error) == 0)
		return worker;
	free_worker(worker);
	return NULL;
}

/* Moves the messages out of the list and into new tasks. The caller holds the lock. */
static int
add_tasks(dbqueue_worker *worker, dbqueue_messages *messages, dbqueue_error *error)
{
	for (size_t i = 0; i < messages->count; i++)
	{
		if (messages->items[i]->receipt == NULL)
			return error_set(error, SQLSTATE_PROTOCOL_VIOLATION, "a message has no receipt");

		Task *task = calloc(1, sizeof(*task));

		if (task == NULL)
			return error_no_memory(error);
		task->message = messages->items[i];
		messages->items[i] = NULL;
		task->extend_every_ms = extension_period(task->message->due);
		task->extend_at = deadline_after(task->extend_every_ms);
		TAILQ_INSERT_TAIL(&worker->tasks, task, place);
	}
	return 0;
}

/* Asks the server for messages, and releases the lock meanwhile. Returns 0 or -1. */
static int
take(dbqueue_worker *worker, Deadline deadline, dbqueue_error *error)
{
	dbqueue_messages messages = {0};
	json_t *request = json_pack("{s:s, s:i, s:i}", "op", "take", "tasks", worker->max_tasks,
								"weight", worker->weight);

	worker->is_taking = true;
	pthread_mutex_unlock(&worker->lock);

	int status = requester_ask_messages(&worker->requester, request, deadline, &messages, error);

	pthread_mutex_lock(&worker->lock);
	worker->is_taking = false;
	if (status > 0)
		status = add_tasks(worker, &messages, error);
	dbqueue_messages_free(&messages);
	pthread_cond_broadcast(&worker->changed);
	return status;
}

/* Returns a message that the application has not been given yet, or NULL. */
static const dbqueue_message *
start_task(dbqueue_worker *worker)
{
	Task *task;

	TAILQ_FOREACH(task, &worker->tasks, place)
	{
		if (!task->is_started)
		{
			task->is_started = true;
			return task->message;
		}
	}
	return NULL;
}

int
dbqueue_worker_next(dbqueue_worker *worker, int wait_ms, const dbqueue_message **message,
					dbqueue_error *error)
{
	Deadline deadline = deadline_after(wait_ms);
	bool has_time = true;
	int status = 0;

	pthread_mutex_lock(&worker->lock);
	*message = NULL;
	while (status == 0 && (*message = start_task(worker)) == NULL && has_time)
	{
		if (worker->is_taking)
			deadline_wait(deadline, &worker->changed, &worker->lock);
		else if (worker->takes_no_more)
			break;
		else
			status = take(worker, deadline, error);
		has_time = deadline_left(deadline, 1) > 0;
	}
	pthread_mutex_unlock(&worker->lock);
	return status < 0 ? -1 : *message != NULL;
}

void
dbqueue_worker_stop_taking(dbqueue_worker *worker)
{
	pthread_mutex_lock(&worker->lock);
	worker->takes_no_more = true;
	pthread_mutex_unlock(&worker->lock);
}

void
worker_forget(dbqueue_worker *worker, const dbqueue_message *message)
{
	Task *task;

	pthread_mutex_lock(&worker->lock);
	TAILQ_FOREACH(task, &worker->tasks, place)
	{
		if (task->message == message)
		{
			TAILQ_REMOVE(&worker->tasks, task, place);
			free(task->message);
			free(task);
			break;
		}
	}
	pthread_mutex_unlock(&worker->lock);
}

/* Shortens a reason that is too long or is not UTF-8, so that the failure can still be reported. */
static json_t *
reason_as_json(const char *reason)
{
	json_t *text = NULL;

	if (reason == NULL)
		return json_null();
	for (size_t length = strnlen(reason, MAX_REASON_BYTES); text == NULL && length > 0; length--)
		text = json_stringn(reason, length);
	return text != NULL ? text : json_null();
}

static int
settle_within(dbqueue_worker *worker, const dbqueue_message *message, Settlement settlement,
			  const char *reason, int wait_ms, dbqueue_error *error)
{
	/* The reply's `key` counts the leases that the request has ended. */
	static const struct
	{
		const char *op;
		const char *key;
	} forms[] = {[SETTLE_DONE] = {"done", "done"},
				 [SETTLE_FAIL] = {"fail", "failed"},
				 [SETTLE_REJECT] = {"fail", "failed"},
				 [SETTLE_RELEASE] = {"release", "released"}};
	const char *op = forms[settlement].op;
	json_t *request =
		settlement_has_reason(settlement)
			? json_pack("{s:s, s:[s], s:o, s:b}", "op", op, "receipts", message->receipt, "reason",
						reason_as_json(reason), "retry", settlement == SETTLE_FAIL)
			: json_pack("{s:s, s:[s]}", "op", op, "receipts", message->receipt);
	int64_t count = 0;
	int status = requester_ask_number(&worker->requester, request, deadline_after(wait_ms),
									  forms[settlement].key, &count, error);

	if (status == 0)
		return requester_timed_out(&worker->requester, error);
	return status < 0 ? -1 : count > 0;
}

int
worker_settle(dbqueue_worker *worker, const dbqueue_message *message, Settlement settlement,
			  const char *reason, dbqueue_error *error)
{
	return settle_within(worker, message, settlement, reason, SETTLE_WAIT_MS, error);
}

int
dbqueue_worker_done(dbqueue_worker *worker, const dbqueue_message *message, dbqueue_error *error)
{
	int was_held = worker_settle(worker, message, SETTLE_DONE, NULL, error);

	worker_forget(worker, message);
	return was_held;
}

int
dbqueue_worker_fail(dbqueue_worker *worker, const dbqueue_message *message, const char *reason,
					bool retry, dbqueue_error *error)
{
	int was_held =
		worker_settle(worker, message, retry ? SETTLE_FAIL : SETTLE_REJECT, reason, error);

	worker_forget(worker, message);
	return was_held;
}

int
dbqueue_worker_release(dbqueue_worker *worker, const dbqueue_message *message, dbqueue_error *error)
{
	int was_held = worker_settle(worker, message, SETTLE_RELEASE, NULL, error);

	worker_forget(worker, message);
	return was_held;
}

/* If the server does not hear of it, the lease ends with the connection, or runs out. */
void
dbqueue_worker_abandon(dbqueue_worker *worker, const dbqueue_message *message, const char *reason)
{
	(void) settle_within(worker, message, SETTLE_FAIL, reason, 0, NULL);
	worker_forget(worker, message);
}

/*
 * Asks once to release what the application was never given. If that fails, as it does with a
 * server of 0.1.0, those messages go back when the connection ends.
 */
static void
release_unstarted(dbqueue_worker *worker)
{
	json_t *receipts = json_array();
	int64_t released;
	Task *task;

	pthread_mutex_lock(&worker->lock);
	TAILQ_FOREACH(task, &worker->tasks, place)
	{
		if (!task->is_started && json_array_size(receipts) < MAX_RECEIPTS)
			(void) json_array_append_new(receipts, json_string(task->message->receipt));
	}
	pthread_mutex_unlock(&worker->lock);
	if (json_array_size(receipts) > 0)
		(void) requester_ask_number(&worker->requester,
									json_pack("{s:s, s:O}", "op", "release", "receipts", receipts),
									deadline_after(0), "released", &released, NULL);
	json_decref(receipts);
}

void
dbqueue_worker_close(dbqueue_worker *worker)
{
	if (worker == NULL)
		return;
	pthread_mutex_lock(&worker->lock);
	worker->is_closing = true;
	pthread_cond_broadcast(&worker->changed);
	pthread_mutex_unlock(&worker->lock);
	link_begin_closing(worker->requester.link);
	release_unstarted(worker);
	pthread_join(worker->extender, NULL);
	free_worker(worker);
}
