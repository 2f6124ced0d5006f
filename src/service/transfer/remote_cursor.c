/* The sender's side of the cursor between databases. remote_cursor.h explains the protocol. */
#include "core/compat.h"

#include "catalog/pg_type.h"
#include "utils/builtins.h"

#include "core/sql.h"
#include "service/common/upkeep.h"
#include "service/transfer/remote_cursor.h"

#define ACCEPT_STATEMENT \
	"SELECT outcome, at_epoch, at_no, delivered FROM dbqueue.accept_transfer($1, $2, $3, $4, $5, $6, $7)"

static RemoteArgument
number_argument(int64 number)
{
	return (RemoteArgument){psprintf("%lld", (long long) number)};
}

void
remote_cursor_move(const RemoteTarget *target, const RemoteCursor *from, const RemoteCursor *to,
				   const Parcel *parcel)
{
	RemoteArgument arguments[] = {
		{remote_to_utf8(target->queue)},
		{DatumGetCString(DirectFunctionCall1(uuid_out, PointerGetDatum(target->transfer)))},
		{from->epoch[0] != '\0' ? from->epoch : NULL},
		number_argument(from->msg_no),
		{to->epoch[0] != '\0' ? to->epoch : NULL},
		number_argument(to->msg_no),
		{parcel != NULL ? parcel->bytes.data : NULL, parcel != NULL ? parcel->bytes.len : 0},
	};

	remote_send(target->link, ACCEPT_STATEMENT, arguments, lengthof(arguments));
}

/* Without a parcel, the target moves nothing and only answers. The new epoch is then free for the
 * domain's id. */
void
remote_cursor_ask(const RemoteTarget *target)
{
	static SqlStatement own_domain = {
		"SELECT domain_id::text FROM dbqueue._site WHERE domain = split_part($1, ':', 1)",
		{TEXTOID}};
	SqlResult domain =
		sql_run(&own_domain, SQL_ARGUMENTS(SQL_VALUE(CStringGetTextDatum(target->queue))));
	RemoteCursor to = {0};

	if (domain.count > 0)
		strlcpy(to.epoch, sql_text(&domain, 0, 0), EPOCH_TEXT_BYTES);
	remote_cursor_move(target, &(RemoteCursor){0}, &to, NULL);
}

static Outcome
parse_outcome(const char *name)
{
	if (strcmp(name, "accepted") == 0)
		return OUTCOME_ACCEPTED;
	if (strcmp(name, "full") == 0)
		return OUTCOME_FULL;
	return strcmp(name, "busy") == 0 ? OUTCOME_BUSY : OUTCOME_ELSEWHERE;
}

bool
remote_cursor_take_answer(const RemoteTarget *target, Answer *answer)
{
	char **values = remote_answer(target->link, 4);

	if (values == NULL)
		return false;
	if (values[0] == NULL || values[2] == NULL || values[3] == NULL)
		ereport(ERROR, errcode(ERRCODE_PROTOCOL_VIOLATION),
				errmsg("server \"%s\" gave an incomplete answer", target->server));
	*answer = (Answer){.outcome = parse_outcome(values[0]),
					   .cursor.msg_no = pg_strtoint64(values[2]),
					   .delivered = pg_strtoint64(values[3])};
	strlcpy(answer->cursor.epoch, values[1] != NULL ? values[1] : "", EPOCH_TEXT_BYTES);
	return true;
}

bool
remote_cursor_resume(Reader *reader, const Answer *answer, ResumePoint *point)
{
	static SqlStatement resume = {
		"SELECT epoch::text, after FROM dbqueue._resume_point($1, $2, $3, $4::uuid, $5, $6, $7)",
		{UUIDOID, INT8OID, INT8OID, TEXTOID, INT8OID, INT8OID, INT8OID}};
	Service *service = &reader->service;
	Batch batch;

	if (!batch_begin_after(&batch, reader, answer->cursor.msg_no))
		return false;

	/* The first message after the target's place shows how much it misses that is trimmed. */
	Watermark watermark = batch.scan.watermark;
	TupleTableSlot *next = source_next(&batch.scan);
	NullableDatum next_no =
		next == NULL ? SQL_NULL : SQL_VALUE(Int64GetDatum(source_row_number(next)));

	batch_close(&batch);

	SqlResult row =
		sql_run(&resume, SQL_ARGUMENTS(SQL_VALUE(UUIDPGetDatum(&service->id)),
									   SQL_VALUE(Int64GetDatum((int64) watermark.incarnation)),
									   SQL_VALUE(Int64GetDatum(watermark.first_number)),
									   answer->cursor.epoch[0] == '\0'
										   ? SQL_NULL
										   : SQL_VALUE(CStringGetTextDatum(answer->cursor.epoch)),
									   SQL_VALUE(Int64GetDatum(answer->cursor.msg_no)),
									   SQL_VALUE(Int64GetDatum(answer->delivered)), next_no));

	point->is_displaced = sql_value(&row, 0, 0).isnull;
	if (point->is_displaced)
		return true;

	point->incarnation = watermark.incarnation;
	strlcpy(point->cursor.epoch, sql_text(&row, 0, 0), EPOCH_TEXT_BYTES);
	point->cursor.msg_no = DatumGetInt64(sql_value(&row, 0, 1).value);
	upkeep_request(service->queue);
	return true;
}
