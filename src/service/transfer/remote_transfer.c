/*
 * A transfer to another database, which keeps the cursor; see accept.c.
 *
 * The sender asks where the target stands, and settles from where to go on (dbqueue._resume_point).
 * If the target is not yet in the source's current epoch, an empty parcel takes it there, and the
 * sender asks again. Then parcels follow one another without waiting for their answers. Anything
 * but "accepted" voids those behind it, and the sender starts over by asking.
 *
 * The local cursor only repeats what the target has confirmed, for trimming and the views.
 */
#include "core/compat.h"

#include "access/xlog.h"
#include "catalog/pg_type.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/inval.h"
#include "utils/memutils.h"
#include "utils/syscache.h"
#include "utils/timestamp.h"

#include "catalog/name.h"
#include "json/json.h"
#include "core/locks.h"
#include "core/sql.h"
#include "net/database/remote.h"
#include "qtm/process.h"
#include "service/common/upkeep.h"
#include "message/parcel.h"
#include "service/common/reader.h"
#include "service/transfer/route.h"

#define MAX_FLIGHTS 3

/* Shared among a QTM's transfers, each of which may have a parcel waiting to be sent. */
#define WAITING_BYTES ((Size) 24 * 1024 * 1024)

#define FIRST_PAUSE_MS 10
#define LONGEST_PAUSE_MS 1000
#define EPOCH_TEXT_BYTES 37

#define ACCEPT_STATEMENT \
	"SELECT outcome, at_epoch, at_no, delivered FROM dbqueue.accept_transfer($1, $2, $3, $4, $5, $6, $7)"

typedef enum Phase
{
	PHASE_UNSURE,
	PHASE_ASKING,
	PHASE_RESUMING,	 /* what was settled must commit before anything is sent */
	PHASE_DISPLACED, /* by another copy; where that has got must commit before the error is raised
					  */
	PHASE_SENDING
} Phase;

typedef struct Mark
{
	char epoch[EPOCH_TEXT_BYTES]; /* empty for none */
	int64 msg_no;
} Mark;

/* A parcel that is not yet answered. */
typedef struct Flight
{
	int rows; /* with those that the filter left out */
	int64 messages;
	int64 last_no;
	TimestampTz drains; /* the schedule's `as_of`, if this is the end of the backlog */
} Flight;

typedef struct RemoteTransfer
{
	Reader reader;
	const char *target;
	const char *server;
	RemoteLink *link;
	uint64 mapping_revision;
	Oid role;		 /* whose user mapping that is */
	bool is_in_step; /* still set after an error, which leaves all that follows in doubt */

	Phase phase;
	Mark found; /* where the target said it was */
	Mark sent;	/* where it will be when every flight has landed */
	uint64 incarnation;
	Flight flights[MAX_FLIGHTS];
	int flight_count;
	bool has_landed; /* in this step */
	int row_ceiling; /* lowered by a parcel that may have taken the target too long */

	/* While the target is full or locked. */
	const char *obstacle;
	int window; /* rows in a parcel, or 0 for no limit of its own */
	int pauses;
	Moment paused_until;
} RemoteTransfer;

static uint64 mapping_revision;

static void
note_mapping_change(Datum argument, int cache, uint32 hash)
{
	mapping_revision++;
}

/* The socket may be another or none by now, so it must leave the wait set until the next step. */
static void
notice(void *argument)
{
	service_wait_for_socket(argument, PGINVALID_SOCKET, 0);
	service_wake_by(argument, ALARM_NOW);
}

static void
start_over(RemoteTransfer *transfer)
{
	if (transfer->link != NULL)
		remote_forget_statements(transfer->link);
	transfer->phase = PHASE_UNSURE;
	transfer->flight_count = 0;
}

static void
hang_up(Service *service)
{
	RemoteTransfer *transfer = (RemoteTransfer *) service;

	start_over(transfer);
	service_wait_for_socket(service, PGINVALID_SOCKET, 0);
	if (transfer->link != NULL)
		remote_release(transfer->link);
	transfer->link = NULL;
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
	transfer->target = json_get_text(options, "target");
	transfer->server = json_get_text(options, "server");
	transfer->obstacle = NULL;
	transfer->window = transfer->pauses = 0;
	transfer->paused_until = 0;
	transfer->row_ceiling = BATCH_ROWS;
}

static bool
dial(RemoteTransfer *transfer)
{
	Service *service = &transfer->reader.service;
	RoleSwitch saved;
	Queue *source = service_open_queue(service, &saved);

	if (source == NULL)
		return false;
	transfer->mapping_revision = mapping_revision;
	transfer->role = GetUserId();
	transfer->link = remote_open(transfer->server, notice, service);
	queue_close(source);
	role_restore(saved);
	return true;
}

static RemoteArgument
number_argument(int64 number)
{
	return (RemoteArgument){psprintf("%lld", (long long) number)};
}

static void
send_to_target(RemoteTransfer *transfer, const Mark *from, const Mark *to, const Parcel *parcel)
{
	Datum id = UUIDPGetDatum(&transfer->reader.service.id);
	RemoteArgument arguments[] = {
		{remote_to_utf8(transfer->target)},
		{DatumGetCString(DirectFunctionCall1(uuid_out, id))},
		{from->epoch[0] != '\0' ? from->epoch : NULL},
		number_argument(from->msg_no),
		{to->epoch[0] != '\0' ? to->epoch : NULL},
		number_argument(to->msg_no),
		{parcel != NULL ? parcel->bytes.data : NULL, parcel != NULL ? parcel->bytes.len : 0},
	};

	remote_send(transfer->link, ACCEPT_STATEMENT, arguments, lengthof(arguments));
}

typedef struct Answer
{
	const char *outcome;
	Mark mark;
	int64 delivered;
} Answer;

static bool
take_answer(RemoteTransfer *transfer, Answer *answer)
{
	char **values = remote_answer(transfer->link, 4);

	if (values == NULL)
		return false;
	if (values[0] == NULL || values[2] == NULL || values[3] == NULL)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("server \"%s\" gave an incomplete answer", transfer->server));
	*answer = (Answer){.outcome = values[0],
					   .mark.msg_no = pg_strtoint64(values[2]),
					   .delivered = pg_strtoint64(values[3])};
	strlcpy(answer->mark.epoch, values[1] != NULL ? values[1] : "", EPOCH_TEXT_BYTES);
	return true;
}

static void
pause_for(RemoteTransfer *transfer, const char *obstacle)
{
	transfer->obstacle = obstacle;
	transfer->paused_until = process_backoff(transfer->pauses++, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
	start_over(transfer);
}

/* False if the source is locked. */
static bool
choose_resume_point(RemoteTransfer *transfer, const Answer *answer)
{
	static SqlStatement resume = {
		"SELECT epoch::text, after FROM dbqueue._resume_point($1, $2, $3, $4::uuid, $5, $6, $7)",
		{UUIDOID, INT8OID, INT8OID, TEXTOID, INT8OID, INT8OID, INT8OID}};
	Service *service = &transfer->reader.service;
	Batch batch;

	if (!batch_begin_after(&batch, &transfer->reader, answer->mark.msg_no))
		return false;

	Watermark watermark = batch.scan.watermark;
	TupleTableSlot *next = source_next(&batch.scan);
	NullableDatum next_no =
		next == NULL ? SQL_NULL : SQL_VALUE(Int64GetDatum(source_row_number(next)));

	batch_close(&batch);

	SqlResult point =
		sql_run(&resume, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&service->id)),
									   SQL_VALUE(Int64GetDatum((int64) watermark.incarnation)),
									   SQL_VALUE(Int64GetDatum(watermark.first_number)),
									   answer->mark.epoch[0] == '\0'
										   ? SQL_NULL
										   : SQL_VALUE(CStringGetTextDatum(answer->mark.epoch)),
									   SQL_VALUE(Int64GetDatum(answer->mark.msg_no)),
									   SQL_VALUE(Int64GetDatum(answer->delivered)), next_no));

	if (sql_value(&point, 0, 0).isnull)
	{
		transfer->phase = PHASE_DISPLACED;
		return true;
	}

	transfer->incarnation = watermark.incarnation;
	transfer->found = answer->mark;
	strlcpy(transfer->sent.epoch, sql_text(&point, 0, 0), EPOCH_TEXT_BYTES);
	transfer->sent.msg_no = DatumGetInt64(sql_value(&point, 0, 1).value);
	transfer->phase = PHASE_RESUMING;
	upkeep_request(service->queue);
	return true;
}

static void
report_displacement(RemoteTransfer *transfer)
{
	transfer->reader.service.is_blocked = true;
	ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("another server has been sending to \"%s\" in this transfer's name",
				   transfer->target),
			errdetail("This database, or the other, is a copy or a former primary."),
			errhint("If this is the one that should send, stop the other and call "
					"dbqueue.rewind() as dbqueue.health says."));
}

static void
claim_epoch_or_send(RemoteTransfer *transfer)
{
	Parcel empty;

	transfer->phase = PHASE_SENDING;
	if (strcmp(transfer->found.epoch, transfer->sent.epoch) == 0 &&
		transfer->found.msg_no == transfer->sent.msg_no)
		return;

	/* A promoted standby that lacked the epoch would take it for another server's. */
	process_secure_commits(Max(XactLastCommitEnd, GetFlushRecPtr(NULL)));

	/* Its answer says where the target stands, and so serves as that of the next question. */
	parcel_start_writing(&empty);
	send_to_target(transfer, &transfer->found, &transfer->sent, &empty);
	transfer->phase = PHASE_ASKING;
}

static void
note_refusal(RemoteTransfer *transfer, const Answer *answer, int64 accepted)
{
	if (strcmp(answer->outcome, "full") != 0)
	{
		pause_for(transfer,
				  strcmp(answer->outcome, "busy") == 0 ? "the target queue is locked" : NULL);
		return;
	}
	if (accepted > 0)
		transfer->pauses = 0;
	transfer->window = (int) Max(accepted, 1);
	pause_for(transfer, "the target queue is full");
}

static void
land_flights(RemoteTransfer *transfer)
{
	Reader *reader = &transfer->reader;
	Answer answer;

	while (transfer->flight_count > 0)
	{
		Flight flight = transfer->flights[0];

		reader->rows_taken = flight.rows;
		reader->last_taken_no = flight.last_no;
		reader->is_sending = flight.messages > 0;

		bool has_answer = take_answer(transfer, &answer);

		reader->is_sending = false;
		if (!has_answer)
			return;
		if (strcmp(answer.outcome, "accepted") != 0)
		{
			note_refusal(transfer, &answer, answer.delivered - reader_progress(reader).delivered);
			return;
		}

		memmove(transfer->flights, transfer->flights + 1,
				sizeof(Flight) * --transfer->flight_count);
		reader_advance(reader, flight.last_no, flight.messages);
		if (flight.drains == reader->schedule.as_of)
			schedule_note_drained(&reader->schedule, &reader->service);
		transfer->has_landed = true;
		transfer->obstacle = NULL;
		transfer->pauses = 0;
		transfer->window = transfer->window > BATCH_ROWS ? 0 : transfer->window * 2;
		if (flight.rows >= transfer->row_ceiling)
			transfer->row_ceiling = Min(flight.rows + flight.rows / 8 + 1, BATCH_ROWS);

		/* After a crash the target is asked again. */
		process_commit_lazily();
	}
}

/* At most one parcel of each transfer waits to be sent, and none can starve the others. */
static bool
may_launch(const RemoteTransfer *transfer)
{
	if (transfer->flight_count == 0)
		return true;
	return transfer->flight_count < MAX_FLIGHTS && transfer->window == 0 &&
		   transfer->flights[0].last_no > transfer->reader.suspect_no &&
		   !remote_is_congested(transfer->link);
}

static void
pack_parcel(Parcel *parcel, Batch *batch)
{
	text *address = cstring_to_text(address_in_full(batch->source->def->name));
	MemoryContext scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue message", ALLOCSET_DEFAULT_SIZES);
	Message message;

	parcel_start_writing(parcel);
	while (batch_has_next(batch))
	{
		TupleTableSlot *row = batch->row;
		MemoryContext caller = MemoryContextSwitchTo(scratch);

		batch_take(batch, &message);
		parcel_write(parcel, &message, route_leave(batch->source->def, address, row, &message));
		MemoryContextSwitchTo(caller);
		MemoryContextReset(scratch);
	}
	MemoryContextDelete(scratch);
}

static StepResult
launch_flight(RemoteTransfer *transfer)
{
	Reader *reader = &transfer->reader;
	Parcel parcel = {0};
	Batch batch;

	if (!batch_begin_after(&batch, reader, transfer->sent.msg_no))
		return STEP_LOCKED;
	batch.byte_limit = Min(batch.byte_limit, WAITING_BYTES / remote_link_count());
	batch.row_limit = Min(batch.row_limit, transfer->row_ceiling);
	if (transfer->window > 0)
		batch.row_limit = Min(batch.row_limit, transfer->window);

	Watermark watermark = batch.scan.watermark;
	bool is_outdated =
		watermark.incarnation != transfer->incarnation || GetUserId() != transfer->role;

	if (!is_outdated)
		pack_parcel(&parcel, &batch);
	batch_close(&batch);

	if (is_outdated)
	{
		hang_up(&reader->service);
		return STEP_MORE;
	}
	if (reader->rows_taken == 0 && batch.is_full)
		return STEP_MORE;
	if (reader->rows_taken == 0)
	{
		if (transfer->flight_count == 0)
		{
			transfer->obstacle = NULL;
			schedule_note_drained(&reader->schedule, &reader->service);
		}
		return STEP_IDLE;
	}

	Mark from = transfer->sent;
	Assert(transfer->phase == PHASE_SENDING && transfer->flight_count < MAX_FLIGHTS);

	process_secure_commits(watermark.commit_lsn);
	transfer->sent.msg_no = reader->last_taken_no;
	send_to_target(transfer, &from, &transfer->sent, &parcel);
	transfer->flights[transfer->flight_count++] =
		(Flight){reader->rows_taken, parcel.count, reader->last_taken_no,
				 batch.is_full ? DT_NOEND : reader->schedule.as_of};
	return batch.is_full ? STEP_MORE : STEP_IDLE;
}

static StepResult
ask_target(RemoteTransfer *transfer)
{
	Answer answer;

	if (transfer->phase == PHASE_UNSURE && clock_now() >= transfer->paused_until)
	{
		send_to_target(transfer, &(Mark){0}, &(Mark){0}, NULL);
		transfer->phase = PHASE_ASKING;
	}
	if (transfer->phase != PHASE_ASKING || !take_answer(transfer, &answer))
		return STEP_IDLE;

	if (strcmp(answer.outcome, "busy") == 0)
		note_refusal(transfer, &answer, 0);
	else if (!choose_resume_point(transfer, &answer))
	{
		start_over(transfer);
		return STEP_LOCKED;
	}
	return STEP_MORE;
}

static StepResult
go_on(RemoteTransfer *transfer, bool is_open)
{
	if (transfer->phase == PHASE_DISPLACED)
		report_displacement(transfer);
	if (transfer->phase == PHASE_RESUMING)
		claim_epoch_or_send(transfer);
	if (transfer->phase == PHASE_SENDING)
		land_flights(transfer);
	if (transfer->phase != PHASE_SENDING)
		return ask_target(transfer);

	/* A landing may have ended the window. */
	is_open = is_open && schedule_is_open(&transfer->reader.schedule, &transfer->reader.service);
	return is_open && may_launch(transfer) ? launch_flight(transfer) : STEP_IDLE;
}

/* A connection to a database of this server must not keep it from being dropped or copied. */
static void
watch_local_target(RemoteTransfer *transfer)
{
	Oid database = remote_local_database(transfer->link);

	if (!OidIsValid(database))
		return;
	if (lock_database_is_wanted(database))
		ereport(ERROR, errcode(ERRCODE_OBJECT_IN_USE),
				errmsg("the target database is being dropped, renamed or copied"));
	service_wake_in(&transfer->reader.service, PROCESS_TICK_MS);
}

static StepResult
converse(RemoteTransfer *transfer, bool is_open)
{
	Service *service = &transfer->reader.service;
	StepResult result = STEP_IDLE;

	if (transfer->link == NULL && !dial(transfer))
		return STEP_LOCKED;
	remote_pump(transfer->link);
	watch_local_target(transfer);
	if (remote_check(transfer->link))
		result = go_on(transfer, is_open);
	if (transfer->link == NULL)
		return result;

	service_wait_for_socket(service, remote_socket(transfer->link), remote_events(transfer->link));
	service_wake_by(service, alarm_at_moment(remote_deadline(transfer->link)));
	if (transfer->phase == PHASE_UNSURE && remote_check(transfer->link))
		service_wake_by(service, alarm_at_moment(transfer->paused_until));
	return result;
}

static StepResult
step(Service *service)
{
	RemoteTransfer *transfer = (RemoteTransfer *) service;
	bool is_open = schedule_is_open(&transfer->reader.schedule, service);

	if (transfer->is_in_step)
		start_over(transfer);
	if (transfer->mapping_revision != mapping_revision || (!is_open && transfer->flight_count == 0))
		hang_up(service);
	if (!is_open && transfer->link == NULL)
		return STEP_IDLE;

	transfer->is_in_step = true;
	transfer->has_landed = false;

	StepResult result = converse(transfer, is_open);

	transfer->is_in_step = false;
	service->obstacle = transfer->obstacle;
	service->is_undecided = transfer->obstacle == NULL && !transfer->has_landed &&
							(transfer->phase != PHASE_SENDING || transfer->flight_count > 0);
	return !is_open && transfer->flight_count == 0 ? STEP_MORE : result;
}

/*
 * A parcel that outlasts the target's statement_timeout would do so every time. So would one that
 * outlasts its transaction_timeout or dbqueue.remote_timeout, which end the connection.
 */
static void
shrink_slow_parcel(RemoteTransfer *transfer, const ErrorData *error)
{
	if (transfer->flight_count > 0 && transfer->flights[0].rows > 1 &&
		(error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
		 error->sqlerrcode == ERRCODE_CONNECTION_FAILURE))
		transfer->row_ceiling = transfer->flights[0].rows / 2;
}

static bool
recover(Service *service, const ErrorData *error)
{
	bool try_again = reader_recover(service, error);

	shrink_slow_parcel((RemoteTransfer *) service, error);
	start_over((RemoteTransfer *) service);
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
