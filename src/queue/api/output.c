#include "core/compat.h"

#include "access/heaptoast.h"
#include "access/htup_details.h"
#include "utils/builtins.h"
#include "utils/memutils.h"

#include "message/message_row.h"
#include "queue/api/output.h"

void
output_begin(Output *output, FunctionCallInfo fcinfo)
{
	output->result = (ReturnSetInfo *) fcinfo->resultinfo;

	/* The executor has worked out the columns already, if the call is in a FROM clause. */
	InitMaterializedSRF(fcinfo, output->result != NULL && IsA(output->result, ReturnSetInfo) &&
										output->result->expectedDesc != NULL
									? MAT_SRF_USE_EXPECTED_DESC
									: 0);
	output->points_into_table = false;
	output->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue output", ALLOCSET_DEFAULT_SIZES);
}

void
output_message(Output *output, Message *message, const char *receipt)
{
	Datum values[MESSAGE_COLUMNS + 1];
	bool nulls[MESSAGE_COLUMNS + 1];

	if (output->result->setDesc->natts != MESSAGE_COLUMNS + (receipt != NULL))
		elog(ERROR, "type dbqueue.message has been altered");
	message_pack(message);
	memcpy(values, message->values, sizeof(message->values));
	memcpy(nulls, message->nulls, sizeof(message->nulls));
	values[MESSAGE_COLUMNS] = receipt == NULL ? (Datum) 0 : CStringGetTextDatum(receipt);
	nulls[MESSAGE_COLUMNS] = false;
	tuplestore_putvalues(output->result->setResult, output->result->setDesc, values, nulls);
}

static void
put_flattened(Output *output, Datum *values, bool *nulls)
{
	MemoryContext caller = MemoryContextSwitchTo(output->scratch);
	TupleDesc columns = output->result->setDesc;
	HeapTuple copy = heap_form_tuple(columns, values, nulls);

	tuplestore_puttuple(output->result->setResult,
						HeapTupleHasExternal(copy) ? toast_flatten_tuple(copy, columns) : copy);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(output->scratch);
}

void
output_values(Output *output, Datum *values, bool *nulls, int count)
{
	if (output->result->setDesc->natts != count)
		elog(ERROR, "the result of a function of dbqueue has been altered");
	put_flattened(output, values, nulls);
}

/*
 * The fast path: returns the row without taking it apart. That works if no value has to be
 * fetched, and its columns beyond the result's are all null.
 */
static bool
put_as_stored(Output *output, TupleTableSlot *row)
{
	HeapTuple stored = ExecFetchSlotHeapTuple(row, false, NULL);
	int wanted = output->result->setDesc->natts;
	int count = HeapTupleHeaderGetNatts(stored->t_data);

	if ((HeapTupleHasExternal(stored) && !output->points_into_table) || count < wanted ||
		count != row->tts_tupleDescriptor->natts)
		return false;
	for (int i = wanted; i < count; i++)
	{
		if (!HeapTupleHasNulls(stored) || !att_isnull(i, stored->t_data->t_bits))
			return false;
	}

	HeapTuple trimmed = count == wanted ? NULL : heap_copytuple(stored);

	if (trimmed != NULL)
		HeapTupleHeaderSetNatts(trimmed->t_data, wanted);
	tuplestore_puttuple(output->result->setResult, trimmed != NULL ? trimmed : stored);
	if (trimmed != NULL)
		heap_freetuple(trimmed);
	return true;
}

void
output_converted(Output *output, const Queue *queue, TupleTableSlot *row, const char *receipt)
{
	MemoryContext caller = MemoryContextSwitchTo(output->scratch);
	Message message;

	if (output->points_into_table && !queue->def->is_visible)
	{
		slot_getallattrs(row);
		memcpy(message.values, row->tts_values, sizeof(message.values));
		memcpy(message.nulls, row->tts_isnull, sizeof(message.nulls));
		message.type = NULL;
	}
	else
		message_from_row(&message, queue->def, row);
	output_message(output, &message, receipt);
	MemoryContextSwitchTo(caller);
	MemoryContextReset(output->scratch);
}

void
output_packed(Output *output, const Queue *queue, TupleTableSlot *row)
{
	if (queue->def->is_visible || output->result->setDesc->natts != MESSAGE_COLUMNS ||
		!put_as_stored(output, row))
		output_converted(output, queue, row, NULL);
}

/* A column may have been added since the statement began, while it waited. */
static void
check_columns(const QueueDef *queue, TupleDesc expected)
{
	bool matches = expected->natts <= queue->columns->natts;

	for (int i = 0; matches && i < expected->natts; i++)
		matches =
			TupleDescAttr(expected, i)->atttypid == TupleDescAttr(queue->columns, i)->atttypid;
	if (!matches)
		ereport(ERROR, errcode(ERRCODE_OBJECT_NOT_IN_PREREQUISITE_STATE),
				errmsg("the columns of queue \"%s\" changed during the call", queue->name),
				errhint("Call the function again."));
}

void
output_row(Output *output, const Queue *queue, TupleTableSlot *row)
{
	TupleDesc columns = output->result->setDesc;

	check_columns(queue->def, columns);
	if (put_as_stored(output, row))
		return;
	slot_getallattrs(row);

	/* Returning the message without that column would lose its value. */
	for (int i = columns->natts; i < queue->def->columns->natts; i++)
	{
		if (!row->tts_isnull[i])
			ereport(ERROR, errcode(ERRCODE_T_R_SERIALIZATION_FAILURE),
					errmsg("queue \"%s\" gained a column during the call", queue->def->name),
					errhint("Call the function again."));
	}
	put_flattened(output, row->tts_values, row->tts_isnull);
}
