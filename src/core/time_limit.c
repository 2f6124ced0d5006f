/* A timer that cancels the query, and a subtransaction that catches the cancel; see time_limit.h.
 */
#include "core/compat.h"

#include "miscadmin.h"
#include "utils/timeout.h"
#include "utils/timestamp.h"

#include "core/subtransaction.h"
#include "core/time_limit.h"

/* A cancel that meets a lock_timeout is taken for that, and may be caught. So it is repeated. */
#define REPEAT_MS 20

typedef struct Task
{
	void (*work)(void *);
	void *argument;
	Moment deadline;
} Task;

static volatile sig_atomic_t has_struck;

/* Runs in a signal handler, which also sets the latch. */
static void
strike(void)
{
	if (QueryCancelPending)
		return;
	has_struck = true;
	QueryCancelPending = true;
	InterruptPending = true;
}

static void
run_against_timer(void *argument)
{
	static TimeoutId timer = MAX_TIMEOUTS;
	const Task *task = argument;
	long ms = alarm_timeout(alarm_at_moment(task->deadline), PG_INT32_MAX);

	if (timer == MAX_TIMEOUTS)
		timer = RegisterTimeout(USER_TIMEOUT, strike);
	PG_TRY();
	{
		enable_timeout_every(timer, TimestampTzPlusMilliseconds(GetCurrentTimestamp(), ms),
							 REPEAT_MS);
		task->work(task->argument);
	}
	PG_FINALLY();
	{
		disable_timeout(timer, false);
		if (has_struck)
			QueryCancelPending = false;
	}
	PG_END_TRY();
}

bool
time_limit_try(void (*work)(void *), void *argument, Moment deadline, ErrorData **error)
{
	Task task = {work, argument, deadline};
	bool had_statement_timeout = get_timeout_active(STATEMENT_TIMEOUT);

	has_struck = false;
	*error = subtransaction_try(run_against_timer, &task);

	bool is_cancelled = *error != NULL && (*error)->sqlerrcode == ERRCODE_QUERY_CANCELED;
	bool has_timed_out = had_statement_timeout && !get_timeout_active(STATEMENT_TIMEOUT);

	if (is_cancelled && (!has_struck || has_timed_out))
		ReThrowError(*error);
	if (has_timed_out)
		QueryCancelPending = InterruptPending = true;
	return !is_cancelled;
}
