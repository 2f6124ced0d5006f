#include "core/compat.h"

#include "access/xact.h"
#include "mb/pg_wchar.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "core/subtransaction.h"
#include "queue/send/flush.h"
#include "queue/store/row.h"
#include "queue/store/scan.h"
#include "queue/store/transaction.h"
#include "queue/take/dead_letter.h"
#include "queue/take/receipt.h"
#include "queue/take/retire.h"
#include "queue/take/sweep.h"

#define ENTRIES_PER_STEP 10000
#define ROWS_PER_STEP 1000

/*
 * A large row, or one that gets a subtransaction, counts as this many rows. So a scan uses at most
 * 50 subtransactions, of the 64 that PostgreSQL caches.
 */
#define COSTLY_ROW 20

#define RETRY_MS 1000

/*
 * Nothing reports the GRANT or the repair that makes a dead-letter queue usable again, so the
 * keeper tries this often.
 */
#define RETRY_FAILED_MS 30000

/* Sweeps lag a little, so that messages expiring one after another share a transaction. */
#define PAUSE_US (USECS_PER_SEC / 10)

typedef struct Step Step;

/* What to do with step->row. Returns RETIRE_DONE if it has removed or rewritten the row. */
typedef Retirement (*Treatment)(const Step *step, Queue *queue, Writer *writer);

struct Step
{
	Queue *queue;
	Writer *writer;
	SweepProgress *progress;
	TimestampTz now;
	int rows_left;

	TupleTableSlot *row;
	Treatment treat;
	Retirement outcome;
};

static void
retry_in(SweepProgress *progress, int milliseconds)
{
	Moment at = clock_in(milliseconds);

	progress->retry_at = Min(progress->retry_at, at);
}

/* Keeps the first error of a sweep, for dbqueue.health. */
static void
note_error(SweepProgress *progress, int64 number, const char *error)
{
	retry_in(progress, RETRY_FAILED_MS);
	if (progress->has_failed)
		return;
	progress->has_failed = true;
	progress->failed_no = number;
	strlcpy(progress->error, error,
			pg_mbcliplen(error, (int) strlen(error), SWEEP_ERROR_BYTES - 1) + 1);
}

/*
 * Retires the row. If max_attempts has been raised since its last lease, takes the mark off
 * instead.
 */
static Retirement
retire_or_reprieve(const Step *step, Queue *queue, Writer *writer)
{
	Retirement outcome = retire_if_due(queue, step->row, step->now);

	if (outcome != RETIRE_NOT_DUE)
		return outcome;

	Delivery delivery = row_delivery(queue->def, step->row);

	Assert(delivery.lease < 0);
	delivery.lease = -delivery.lease;
	return row_change(queue, writer, step->row, &delivery, false) ? RETIRE_DONE : RETIRE_LATER;
}

/*
 * Marks the row with a negative lease, which puts it into the sweep lane. A running lease may run
 * to its end, unless it only sets the message aside.
 */
static Retirement
mark_as_spent(const Step *step, Queue *queue, Writer *writer)
{
	Delivery delivery = row_delivery(queue->def, step->row);

	if (delivery.lease == 0 || delivery.due == SET_ASIDE_UNTIL)
		delivery.due = Min(delivery.due, step->now);
	delivery.lease =
		delivery.lease != 0 ? -Max(delivery.lease, -delivery.lease) : -receipt_new_nonce(step->now);
	return row_change(queue, writer, step->row, &delivery, false) ? RETIRE_DONE : RETIRE_LATER;
}

/*
 * Runs in a subtransaction. It opens the queue and a writer again, since the step's own belong to
 * another resource owner.
 */
static void
treat_and_write(void *argument)
{
	Step *step = argument;
	Queue *queue = queue_open_table(step->queue->def->relid, QUEUE_MAINTAIN);
	Writer *writer = writer_begin(queue, WRITE_NEW_VERSIONS);

	step->outcome = step->treat(step, queue, writer);
	(void) writer_finish(writer);
	queue_close(queue);
	flush_now();
}

/*
 * Treats the row in a subtransaction, and writes its dead letter at once, so that an error is known
 * to be this row's. Returns RETIRE_NOT_DUE after such an error.
 */
static Retirement
treat_carefully(Step *step, int64 number)
{
	ErrorData *error = subtransaction_try(treat_and_write, step);

	step->progress->careful_rows--;
	if (error == NULL)
		return step->outcome;
	if (error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE)
	{
		step->rows_left = 0;
		return RETIRE_LATER;
	}
	note_error(step->progress, number, error->message);
	return RETIRE_NOT_DUE;
}

/* Deals with the row under the scan, and moves past it. */
static Retirement
treat_row(Step *step, LaneScan *scan, bool is_careful)
{
	step->rows_left -= is_careful || row_is_large(step->row) ? COSTLY_ROW : 1;

	Retirement outcome = is_careful ? treat_carefully(step, scan->key.number)
									: step->treat(step, step->queue, step->writer);

	scan_advance(scan, outcome == RETIRE_DONE);
	return outcome;
}

static LaneScan *
open_lane(Step *step, Lane lane, LaneKey from)
{
	LaneScan *scan =
		scan_open(step->queue, lane, (Range){from, LANE_KEY_LAST}, GetActiveSnapshot());

	scan->budget = ENTRIES_PER_STEP;
	step->rows_left = ROWS_PER_STEP;
	return scan;
}

/* Where the next step starts. That is after the last row, even if that could not be retired. */
static LaneKey
place_to_go_on(const LaneScan *scan)
{
	return scan->has_stopped ? scan_resume_key(scan) : lane_key_after(scan->key);
}

/* Would all the other rows fail too, because the dead-letter queue is missing or locked? */
static bool
is_hopeless(const Queue *queue, Retirement outcome)
{
	return outcome == RETIRE_NOWHERE ||
		   (outcome == RETIRE_LATER && queue->def->dead_letter != NULL &&
			dead_letter_is_locked(queue));
}

/*
 * Retires a bounded number of rows. Returns when the next message will lapse, if the scan has got
 * as far as that message.
 */
static TimestampTz
retire_lapsed(Step *step)
{
	SweepProgress *progress = step->progress;
	LaneScan *scan = open_lane(step, LANE_SWEEP, progress->from);
	bool is_careful = progress->careful_rows > 0;

	scan->latest = step->now;
	step->treat = retire_or_reprieve;
	progress->has_more = true;
	while (progress->has_more && step->rows_left > 0 && (step->row = scan_peek(scan)) != NULL)
	{
		Retirement outcome = treat_row(step, scan, is_careful);

		if (outcome == RETIRE_LATER || outcome == RETIRE_NOWHERE)
			retry_in(progress, outcome == RETIRE_LATER ? RETRY_MS : RETRY_FAILED_MS);
		progress->has_more = !is_hopeless(step->queue, outcome);
	}
	if (scan->saw_uncommitted)
		retry_in(progress, RETRY_MS);

	TimestampTz next = Max(scan->next_time, step->now + PAUSE_US);

	progress->has_more &= step->rows_left <= 0 || scan->has_stopped;
	progress->from =
		progress->has_more ? place_to_go_on(scan) : (LaneKey){0, step->now + 1, PG_INT64_MIN};
	if (!progress->has_more && !progress->has_failed)
		progress->error[0] = '\0';
	scan_close(scan);
	return next;
}

static bool
is_unmarked_and_spent(const QueueDef *queue, TupleTableSlot *row)
{
	Delivery delivery = row_delivery(queue, row);

	return (delivery.lease >= 0 || delivery.due == SET_ASIDE_UNTIL) && queue->dead_letter != NULL &&
		   queue_def_is_last_attempt(queue, delivery.attempts);
}

/* Marks the rows that have become spent because max_attempts was lowered. */
static void
review_attempts(Step *step)
{
	SweepProgress *progress = step->progress;
	LaneScan *scan = open_lane(step, LANE_DUE, progress->review_from);
	bool is_careful = progress->careful_rows > 0;

	step->treat = mark_as_spent;
	while (step->rows_left > 0 && (step->row = scan_peek(scan)) != NULL)
	{
		if (!is_unmarked_and_spent(step->queue->def, step->row))
			scan_advance(scan, false);
		else if (treat_row(step, scan, is_careful) == RETIRE_LATER)
		{
			progress->must_review_again = true;
			retry_in(progress, RETRY_MS);
		}
	}
	progress->is_reviewing = step->rows_left <= 0 || scan->has_stopped;
	progress->review_from = place_to_go_on(scan);
	scan_close(scan);
}

/*
 * Decides where the step starts, and clears the time that commits have reported. The step takes its
 * snapshot after this, so each row is either seen by the step or reported anew by its commit.
 */
static SweepProgress
begin_step(Queue *queue)
{
	QueueState *state = queue->state;
	SweepProgress *progress = &state->sweep;

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	LaneKey reported = {0, state->sweep_at, PG_INT64_MIN};

	if (state->sweep_at == DT_NOBEGIN || (!progress->has_more && progress->retry_at <= clock_now()))
	{
		progress->from = LANE_KEY_FIRST;
		progress->retry_at = MOMENT_NEVER;
		progress->has_failed = false;
		state->needs_review |= progress->must_review_again && !progress->is_reviewing;
	}
	else if (lane_key_before(reported, progress->from))
		progress->from = reported;
	if (state->needs_review)
	{
		progress->is_reviewing = queue->def->max_attempts > 0;
		progress->must_review_again = false;
		progress->review_from = LANE_KEY_FIRST;
	}
	state->needs_review = false;
	state->sweep_at = DT_NOEND;

	SweepProgress copy = *progress;

	/* If the keeper dies during the step, this has the sweep start again soon. */
	progress->has_more = false;
	retry_in(progress, RETRY_MS);
	LWLockRelease(&state->lock);
	return copy;
}

Sweep
sweep_step(Queue *queue)
{
	Assert(!queue->def->is_source);

	Sweep sweep = {.progress = begin_step(queue)};

	PushActiveSnapshot(GetTransactionSnapshot());

	Step step = {.queue = queue,
				 .writer = writer_begin(queue, WRITE_NEW_VERSIONS),
				 .progress = &sweep.progress,
				 .now = GetCurrentTimestamp()};

	sweep.next = retire_lapsed(&step);
	if (sweep.progress.is_reviewing)
		review_attempts(&step);
	if (!sweep.progress.has_more && !sweep.progress.is_reviewing)
		sweep.progress.careful_rows = 0;
	(void) writer_finish(step.writer);
	PopActiveSnapshot();
	flush_now();
	return sweep;
}

static void
store_progress(QueueState *state, void *argument)
{
	const Sweep *sweep = argument;

	state->sweep = sweep->progress;
	state->sweep_at = Min(state->sweep_at, sweep->next);
}

void
sweep_note_success(Oid relid, Sweep *sweep)
{
	state_visit(relid, store_progress, sweep);
}

static void
postpone(QueueState *state, void *until)
{
	state->sweep_at = DT_NOEND;
	state->sweep.has_more = false;
	state->sweep.retry_at = *(Moment *) until;
	state->sweep.must_review_again |= state->sweep.is_reviewing;
	state->sweep.is_reviewing = false;
}

void
sweep_postpone(Oid relid, Moment until)
{
	state_visit(relid, postpone, &until);
}

/*
 * Dead letters are written at the end of a step, so its error does not say which row is to blame.
 * The step is therefore done again with a subtransaction for each row. If that fails too, the sweep
 * is put off.
 */
static void
store_failure(QueueState *state, void *argument)
{
	const ErrorData *error = argument;
	SweepProgress *progress = &state->sweep;

	if (progress->careful_rows <= 0)
	{
		progress->careful_rows = ROWS_PER_STEP;
		progress->has_more = true;
		return;
	}
	if (error->sqlerrcode != ERRCODE_LOCK_NOT_AVAILABLE)
		note_error(progress, 0, error->message);
	postpone(state,
			 &(Moment){clock_in(
				 error->sqlerrcode == ERRCODE_LOCK_NOT_AVAILABLE ? RETRY_MS : RETRY_FAILED_MS)});
}

void
sweep_note_failure(Oid relid, ErrorData *error)
{
	state_visit(relid, store_failure, error);
}

/* The queues that are due for a sweep, and when the first of the others will be. */
typedef struct Agenda
{
	Alarm now;
	List *due;
	Alarm next;
} Agenda;

static void
add_to_agenda(QueueState *state, void *argument)
{
	Agenda *agenda = argument;
	Alarm alarm = {state->sweep_at, state->sweep.retry_at};

	if (state->sweep.has_more || state->sweep.is_reviewing || alarm.time <= agenda->now.time ||
		alarm.moment <= agenda->now.moment)
		agenda->due = lappend_oid(agenda->due, state->key.relid);
	else
		agenda->next = alarm_earliest(agenda->next, alarm);
}

List *
sweep_due_queues(Alarm *next)
{
	Agenda agenda = {.now = {GetCurrentTimestamp(), clock_now()}, .next = ALARM_NEVER};

	state_visit_all(add_to_agenda, &agenda);
	*next = agenda.next;
	return agenda.due;
}

static void
check_if_known(QueueState *state, void *is_known)
{
	*(bool *) is_known = state->is_counting;
}

bool
sweep_knows_queue(Oid relid)
{
	bool is_known = false;

	state_visit(relid, check_if_known, &is_known);
	return is_known;
}

/* A change of options holds a lock that keeps consumers and the keeper out until it commits. */
void
sweep_note_change(Queue *queue)
{
	QueueState *state = queue->state;
	QueueTransaction *transaction = transaction_of(queue);

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	if (state->skipped_as_of != 0)
		state_forget_ranges(state);
	state->needs_review |= queue->def->max_attempts > 0;
	if (state->needs_review || state->sweep_at != DT_NOEND || state->sweep.retry_at != MOMENT_NEVER)
		transaction->sweep_at = DT_NOBEGIN;
	LWLockRelease(&state->lock);
}
