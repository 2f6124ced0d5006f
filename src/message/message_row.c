#include "core/compat.h"

#include "access/detoast.h"
#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "utils/builtins.h"

#include "message/field.h"
#include "message/message_row.h"

static Datum
inline_value(TupleTableSlot *row, int column)
{
	Datum value = row->tts_values[column];

	if (row->tts_isnull[column] || TupleDescAttr(row->tts_tupleDescriptor, column)->attlen != -1 ||
		!VARATT_IS_EXTERNAL(DatumGetPointer(value)))
		return value;
	return PointerGetDatum(detoast_external_attr((struct varlena *) DatumGetPointer(value)));
}

/*
 * The queue's definition and its message type are cached apart, so one may be newer than the other.
 */
static void
check_fields_match(const QueueDef *queue, const MessageType *type)
{
	bool matches = type != NULL && type->field_count == queue->field_count;

	for (int i = 0; matches && i < type->field_count; i++)
		matches = TupleDescAttr(queue->columns, queue->field_columns[i])->atttypid ==
				  type->fields[i].type;
	if (!matches)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the columns of queue \"%s\" differ from those of its message type",
					   queue->name),
				errhint("Change a message type only with dbqueue.add_message_column()."));
}

void
message_from_row(Message *message, const QueueDef *queue, TupleTableSlot *row)
{
	slot_getallattrs(row);
	for (int i = 0; i < (queue->is_visible ? HEADER_COLUMNS : MESSAGE_COLUMNS); i++)
		message_set(message, i, inline_value(row, i), row->tts_isnull[i]);
	message->type = NULL;
	if (!queue->is_visible)
		return;

	message_set(message, MSG_BODY, (Datum) 0, true);
	message->type = message_type_lookup(linitial(queue->message_types));
	check_fields_match(queue, message->type);
	for (int i = 0; i < queue->field_count; i++)
	{
		message->fields[i] = inline_value(row, queue->field_columns[i]);
		message->field_nulls[i] = row->tts_isnull[queue->field_columns[i]];
	}
}

/*
 * The row is written at commit, which is too late for a useful error. So this checks now that it
 * will fit a page once its large values have been moved out of line.
 */
static void
check_fits_page(const QueueDef *queue, const Datum *values, const bool *nulls)
{
	Size least = MAXALIGN(SizeofHeapTupleHeader + BITMAPLEN(queue->columns->natts));

	for (int i = 0; i < queue->columns->natts; i++)
	{
		Form_pg_attribute column = TupleDescAttr(queue->columns, i);
		bool can_move = column->attlen == -1 && column->attstorage != TYPSTORAGE_PLAIN;

		/* The lease columns are null now, but will need their room. */
		if (can_move)
			least += MAXALIGN(TOAST_POINTER_SIZE);
		else if (column->attlen > 0)
			least += MAXALIGN(column->attlen);
		else if (!nulls[i])
			least += MAXALIGN(VARSIZE_ANY(DatumGetPointer(values[i])));
	}
	if (least > MaxHeapTupleSize)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("message is too large for a row of queue \"%s\"", queue->name),
				errdetail("It has values of a type that PostgreSQL cannot store out of line."),
				errhint("Use a packaged queue, or a text column."));
}

/* The table's owner may have made a column NOT NULL that the message type does not require. */
static void
check_nullable(const QueueDef *queue, int position)
{
	Form_pg_attribute column = TupleDescAttr(queue->columns, position);

	if (column->attnotnull)
		ereport(ERROR, errcode(ERRCODE_NOT_NULL_VIOLATION),
				errmsg("column \"%s\" of queue \"%s\" must not be null", NameStr(column->attname),
					   queue->name),
				errhint("Give it a value, or drop the column's NOT NULL constraint."));
}

HeapTuple
message_to_row(Message *message, const QueueDef *queue, const char *holder)
{
	int count = queue->columns->natts;
	Datum *values = palloc(sizeof(Datum) * count);
	bool *nulls = memset(palloc(count), true, count);
	int fixed = queue->is_visible ? HEADER_COLUMNS : MESSAGE_COLUMNS;

	if (queue->is_visible)
	{
		fields_from_body(message);
		check_fields_match(queue, message->type);
		for (int i = 0; i < queue->field_count; i++)
		{
			values[queue->field_columns[i]] = message->fields[i];
			nulls[queue->field_columns[i]] = message->field_nulls[i];
			if (message->field_nulls[i])
				check_nullable(queue, queue->field_columns[i]);
		}
	}
	else
		message_pack(message);
	memcpy(values, message->values, sizeof(Datum) * fixed);
	memcpy(nulls, message->nulls, fixed);
	values[queue->holder_column] = holder == NULL ? (Datum) 0 : CStringGetTextDatum(holder);
	nulls[queue->holder_column] = holder == NULL;

	HeapTuple row = heap_form_tuple(queue->columns, values, nulls);

	if (row->t_len > TOAST_TUPLE_THRESHOLD)
		check_fits_page(queue, values, nulls);

	/* The row that a value points into may be gone by the time of the commit. */
	return HeapTupleHasExternal(row) ? toast_flatten_tuple(row, queue->columns) : row;
}
