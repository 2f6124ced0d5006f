/*
 * A transfer to another database, as a service: its connection, and the phases in which it follows
 * the protocol of remote_cursor.h. A step never waits for the target. It does what the answers so
 * far allow, and asks for another step when the socket is ready.
 */
#include "core/compat.h"

#include "access/xlog.h"
#include "miscadmin.h"
#include "utils/inval.h"
#include "utils/syscache.h"

#include "core/locks.h"
#include "json/json.h"
#include "qtm/process.h"
#include "service/transfer/flights.h"

/* An error, or a parcel that is not accepted, leads back to the first phase. */
typedef enum Phase
{
	PHASE_UNSURE,	 /* it does not know where the target is, and will ask after any pause */
	PHASE_ASKING,	 /* it waits for the answer */
	PHASE_RESUMING,	 /* it has chosen where to go on, and that step must commit first */
	PHASE_DISPLACED, /* it has recorded another copy's progress, and the next step will fail */
	PHASE_SENDING	 /* it launches and lands flights */
} Phase;

typedef struct RemoteTransfer
{
	Reader reader;
	RemoteTarget target;
	uint64 mapping_revision; /* when the link was opened */

	Phase phase;
	RemoteCursor found; /* where the target last said that it was */
	Flights flights;

	/* Still set at the next step if this one raised an error, which leaves the phase in doubt. */
	bool is_in_step;
} RemoteTransfer;

/* Grows with each change to a server, user mapping or role. Transfers then connect again. */
static uint64 mapping_revision;

static void
note_mapping_change(Datum argument, int cache, uint32 hash)
{
	mapping_revision++;
}

/*
 * The link's RemoteNotice, which may come in the step of another transfer on the same connection.
 * The socket may have been closed or replaced, so it leaves the wait set until the next step.
 */
static void
notice(void *argument)
{
	service_wait_for_socket(argument, PGINVALID_SOCKET, 0);
	service_wake_by(argument, ALARM_NOW);
}

/* Forgets what is under way, so that the transfer asks the target again. */
static void
start_over(RemoteTransfer *transfer)
{
	if (transfer->target.link != NULL)
		remote_forget_statements(transfer->target.link);
	transfer->phase = PHASE_UNSURE;
	transfer->flights.count = 0;
}

static void
hang_up(Service *service)
{
	RemoteTransfer *transfer = (RemoteTransfer *) service;

	start_over(transfer);
	service_wait_for_socket(service, PGINVALID_SOCKET, 0);
	if (transfer->target.link != NULL)
		remote_release(transfer->target.link);
	transfer->target.link = NULL;
}

static void
start(Service *service, Jsonb *options)
{
	static bool is_prepared;
	RemoteTransfer *transfer = (RemoteTransfer *) service;

	hang_up(service);
	if (!is_prepared)
	{
		CacheRegisterSyscacheCallback(FOREIGNSERVEROID, note_mapping_change, (Datum) 0);
		CacheRegisterSyscacheCallback(USERMAPPINGOID, note_mapping_change, (Datum) 0);
		CacheRegisterSyscacheCallback(AUTHOID, note_mapping_change, (Datum) 0);
		CacheRegisterSyscacheCallback(AUTHMEMROLEMEM, note_mapping_change, (Datum) 0);
		is_prepared = true;
	}
	reader_start(service, options);
	transfer->target.transfer = &service->id;
	transfer->target.queue = json_get_text(options, "target");
	transfer->target.server = json_get_text(options, "server");
	transfer->flights.reader = &transfer->reader;
	transfer->flights.target = &transfer->target;
	throttle_reset(&transfer->flights.throttle);
}

/* Opens the link with the user mapping of the source's owner. False if the source is locked. */
static bool
open_link(RemoteTransfer *transfer)
{
	Service *service = &transfer->reader.service;
	RoleSwitch saved;
	Queue *source = service_open_queue(service, &saved);

	if (source == NULL)
		return false;
	transfer->mapping_revision = mapping_revision;
	transfer->target.role = GetUserId();
	transfer->target.link = remote_open(transfer->target.server, ACCESS_WRITE, notice, service);
	queue_close(source);
	role_restore(saved);
	return true;
}

/* Leaves PHASE_ASKING for the phase that the answer leads to. False if the source is locked. */
static bool
choose_resume_point(RemoteTransfer *transfer, const Answer *answer)
{
	ResumePoint point;

	if (!remote_cursor_resume(&transfer->reader, answer, &point))
		return false;
	if (point.is_displaced)
	{
		transfer->phase = PHASE_DISPLACED;
		return true;
	}
	transfer->found = answer->cursor;
	transfer->flights.sent = point.cursor;
	transfer->flights.incarnation = point.incarnation;
	transfer->phase = PHASE_RESUMING;
	return true;
}

/* The work of PHASE_UNSURE and PHASE_ASKING. */
static StepResult
ask_target(RemoteTransfer *transfer)
{
	Throttle *throttle = &transfer->flights.throttle;
	Answer answer;

	if (transfer->phase == PHASE_UNSURE && clock_now() >= throttle->paused_until)
	{
		remote_cursor_ask(&transfer->target);
		transfer->phase = PHASE_ASKING;
	}
	if (transfer->phase != PHASE_ASKING || !remote_cursor_take_answer(&transfer->target, &answer))
		return STEP_IDLE;

	if (answer.outcome == OUTCOME_BUSY)
	{
		throttle_note_refusal(throttle, answer.outcome, 0);
		start_over(transfer);
	}
	else if (!choose_resume_point(transfer, &answer))
	{
		start_over(transfer);
		return STEP_LOCKED;
	}
	return STEP_MORE;
}

static void
report_displacement(RemoteTransfer *transfer)
{
	transfer->reader.service.is_blocked = true;
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("another server has been sending to \"%s\" in this transfer's name",
				   transfer->target.queue),
			errdetail("This database, or the other, is a copy or a former primary."),
			errhint("If this is the one that should send, stop the other and call "
					"dbqueue.rewind() as dbqueue.health says."));
}

/* Begins to send if the target is at the resume point, and otherwise moves it there first. */
static void
resume(RemoteTransfer *transfer)
{
	const RemoteCursor *point = &transfer->flights.sent;
	Parcel empty;

	transfer->phase = PHASE_SENDING;
	if (strcmp(transfer->found.epoch, point->epoch) == 0 && transfer->found.msg_no == point->msg_no)
		return;

	/* A promoted standby that lacked the epoch would take it for another copy's. */
	process_secure_commits(Max(XactLastCommitEnd, GetFlushRecPtr(NULL)));

	/* The answer to this says where the target is, so there is no need to ask separately. */
	parcel_start_writing(&empty);
	remote_cursor_move(&transfer->target, &transfer->found, point, &empty);
	transfer->phase = PHASE_ASKING;
}

/* Does the work of the current phase. `is_open` says whether the schedule allows sending. */
static StepResult
run_phase(RemoteTransfer *transfer, bool is_open)
{
	Reader *reader = &transfer->reader;
	bool is_outdated;

	if (transfer->phase == PHASE_DISPLACED)
		report_displacement(transfer);
	if (transfer->phase == PHASE_RESUMING)
		resume(transfer);
	if (transfer->phase == PHASE_SENDING && !flights_land(&transfer->flights))
		start_over(transfer);
	if (transfer->phase != PHASE_SENDING)
		return ask_target(transfer);

	/* A flight that has just landed may have drained the backlog, and so closed the schedule. */
	if (!is_open || !schedule_is_open(&reader->schedule, &reader->service) ||
		!flights_may_launch(&transfer->flights))
		return STEP_IDLE;

	StepResult result = flights_launch(&transfer->flights, &is_outdated);

	if (is_outdated)
		hang_up(&reader->service);
	return result;
}

/* A connection to a database of this server must not keep it from being dropped or copied. */
static void
watch_local_target(RemoteTransfer *transfer)
{
	Oid database = remote_local_database(transfer->target.link);

	if (!OidIsValid(database))
		return;
	if (lock_database_is_wanted(database))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the target database is being dropped, renamed or copied"));
	service_wake_in(&transfer->reader.service, PROCESS_TICK_MS);
}

/* Does the link's input and output, runs the phase once connected, and says what to wait for. */
static StepResult
use_link(RemoteTransfer *transfer, bool is_open)
{
	Service *service = &transfer->reader.service;
	StepResult result = STEP_IDLE;

	if (transfer->target.link == NULL && !open_link(transfer))
		return STEP_LOCKED;
	remote_pump(transfer->target.link);
	watch_local_target(transfer);
	if (remote_check(transfer->target.link))
		result = run_phase(transfer, is_open);

	RemoteLink *link = transfer->target.link;

	if (link == NULL)
		return result;
	service_wait_for_socket(service, remote_socket(link), remote_events(link));
	service_wake_by(service, alarm_at_moment(remote_deadline(link)));
	if (transfer->phase == PHASE_UNSURE && remote_check(link))
		service_wake_by(service, alarm_at_moment(transfer->flights.throttle.paused_until));
	return result;
}

/* While the schedule is closed, the transfer lands its flights and then hangs up. */
static StepResult
step(Service *service)
{
	RemoteTransfer *transfer = (RemoteTransfer *) service;
	Flights *flights = &transfer->flights;
	bool is_open = schedule_is_open(&transfer->reader.schedule, service);

	if (transfer->is_in_step)
		start_over(transfer);
	if (transfer->mapping_revision != mapping_revision || (!is_open && flights->count == 0))
		hang_up(service);
	if (!is_open && transfer->target.link == NULL)
		return STEP_IDLE;

	transfer->is_in_step = true;
	flights->has_landed = false;

	StepResult result = use_link(transfer, is_open);

	transfer->is_in_step = false;
	service->obstacle = flights->throttle.obstacle;
	service->is_undecided = service->obstacle == NULL && !flights->has_landed &&
							(transfer->phase != PHASE_SENDING || flights->count > 0);
	return !is_open && flights->count == 0 ? STEP_MORE : result;
}

/* It keeps the connection only while it narrows down which message the target rejects. */
static bool
recover(Service *service, const ErrorData *error)
{
	RemoteTransfer *transfer = (RemoteTransfer *) service;
	Flights *flights = &transfer->flights;
	bool try_again = reader_recover(service, error);

	if (flights->count > 0)
		throttle_note_error(&flights->throttle, flights->each[0].rows, error);
	start_over(transfer);
	if (!try_again)
		hang_up(service);
	return try_again;
}

SERVICE_KIND(remote_transfer_kind) = {
	.name = "remote transfer",
	.size = sizeof(RemoteTransfer),
	.start = start,
	.step = step,
	.recover = recover,
	.stop = hang_up,
};
