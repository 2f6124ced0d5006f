/* Reading a source queue in batches from a cursor; see reader.h. */
#include "core/compat.h"

#include "access/xact.h"
#include "miscadmin.h"
#include "utils/snapmgr.h"

#include "core/locks.h"
#include "core/settings.h"
#include "message/message_row.h"
#include "service/common/reader.h"
#include "service/common/upkeep.h"

/*
 * This is below the default work_mem, so that a batch of ordinary messages is not spooled to disk.
 */
#define BATCH_BYTES ((Size) 2 * 1024 * 1024)

void
reader_start(Service *service, Jsonb *options)
{
	((Reader *) service)->filter = filter_from_options(options);
	schedule_start(&((Reader *) service)->schedule, options);
	((Reader *) service)->suspect_no = 0;
}

/* Could the same message go through on another try, with nothing changed? */
static bool
is_passing_trouble(const ErrorData *error)
{
	int category = ERRCODE_TO_CATEGORY(error->sqlerrcode);

	return category == ERRCODE_CONNECTION_EXCEPTION || category == ERRCODE_TRANSACTION_ROLLBACK ||
		   category == ERRCODE_INSUFFICIENT_RESOURCES ||
		   category == ERRCODE_OPERATOR_INTERVENTION || category == ERRCODE_SYSTEM_ERROR ||
		   error->sqlerrcode == ERRCODE_READ_ONLY_SQL_TRANSACTION;
}

/*
 * An index may reject a row long after it was taken, so only halving the batch tells which one it
 * was.
 */
bool
reader_recover(Service *service, const ErrorData *error)
{
	Reader *reader = (Reader *) service;
	int rows = reader->rows_taken;
	bool was_sending = reader->is_sending;

	reader->is_sending = false;
	if (!was_sending || is_passing_trouble(error))
		return false;

	reader->suspect_no = reader->last_taken_no;
	reader->row_limit = Max(rows / 2, 1);
	if (rows == 1)
		service->blocked_no = reader->last_taken_no;
	return rows > 1;
}

Progress
reader_progress(const Reader *reader)
{
	const Service *service = &reader->service;
	Progress progress;

	CommandCounterIncrement();
	PushActiveSnapshot(GetTransactionSnapshot());

	/* A parallel restore may bring the service before its cursor. */
	if (!progress_read(&service->id, GetActiveSnapshot(), &progress))
		ereport(
			ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
			errmsg("service \"%s\" has no cursor", NameStr(service->name)),
			errhint(
				"If the database is being restored, wait. Otherwise create the service again."));
	PopActiveSnapshot();
	return progress;
}

void
reader_advance(Reader *reader, int64 msg_no, int64 newly_delivered)
{
	Assert(lock_is_held(LOCK_CURSOR, lock_key_of_service(&reader->service.id), ShareLock));
	Assert(!InSecurityRestrictedOperation());
	(void) progress_advance(&reader->service.id, msg_no, newly_delivered);
	upkeep_request(reader->service.queue);
}

bool
batch_begin(Batch *batch, Reader *reader)
{
	reader->is_sending = false;

	Progress progress = reader_progress(reader);
	bool has_begun = batch_begin_after(batch, reader, progress.msg_no);

	batch->delivered_before = progress.delivered;
	return has_begun;
}

bool
batch_begin_after(Batch *batch, Reader *reader, int64 position)
{
	Service *service = &reader->service;

	reader->rows_taken = 0;
	reader->is_sending = false;
	*batch = (Batch){.reader = reader,
					 .row_limit = position < reader->suspect_no ? reader->row_limit : BATCH_ROWS,
					 .byte_limit = BATCH_BYTES};
	batch->source = service_open_queue(service, &batch->saved_role);
	if (batch->source == NULL)
		return false;
	if (!batch->source->def->is_source)
		ereport(ERROR, errcode(ERRCODE_WRONG_OBJECT_TYPE),
				errmsg("queue \"%s\" is not a source queue", batch->source->def->name));

	/* These settings last until the role is restored. */
	(void) settings_begin_portable();
	(void) service_wait_for(service, batch->source, WAIT_WATERMARK);
	batch->scan = source_begin_scan(batch->source, position);
	source_bound(&batch->scan);
	return true;
}

/* Counts the current row as read, whether it is sent or left out. */
static void
pass_row(Batch *batch)
{
	Assert(source_row_number(batch->row) < batch->scan.watermark.number);
	Assert(batch->reader->rows_taken == 0 ||
		   source_row_number(batch->row) > batch->reader->last_taken_no);
	batch->reader->rows_taken++;
	batch->reader->last_taken_no = source_row_number(batch->row);
	batch->row = NULL;
}

bool
batch_has_next(Batch *batch)
{
	while (batch->row == NULL)
	{
		batch->is_full =
			batch->reader->rows_taken >= batch->row_limit || batch->bytes >= batch->byte_limit;
		if (batch->is_full || (batch->row = source_next(&batch->scan)) == NULL)
		{
			batch->is_full |= source_has_stopped(&batch->scan);
			return false;
		}
		if (!filter_passes(&batch->reader->filter, batch->row))
			pass_row(batch);
	}
	return true;
}

void
batch_take(Batch *batch, Message *message)
{
	TupleTableSlot *row = batch->row;

	pass_row(batch);
	batch->reader->is_sending = true;
	message_from_row(message, batch->source->def, row);
	batch->bytes += message_size(message);
	batch->delivered++;
}

void
batch_close(Batch *batch)
{
	batch->reader->is_sending = false;
	if (batch->is_full)
		upkeep_note_backlog(batch->reader->service.queue);
	source_end_scan(&batch->scan);
	queue_close(batch->source);
	role_restore(batch->saved_role);
}

StepResult
batch_end(Batch *batch)
{
	Reader *reader = batch->reader;

	batch_close(batch);
	if (reader->rows_taken > 0)
		reader_advance(reader, reader->last_taken_no, batch->delivered);
	return batch->is_full ? STEP_MORE : STEP_IDLE;
}
