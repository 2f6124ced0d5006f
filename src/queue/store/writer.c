#include "core/compat.h"

#include "access/tableam.h"
#include "access/xact.h"
#include "executor/executor.h"
#include "utils/memutils.h"

#include "core/role.h"
#include "queue/lane/entries.h"
#include "queue/lane/lane.h"
#include "queue/lane/sections.h"
#include "queue/store/gate.h"
#include "queue/store/transaction.h"
#include "queue/store/writer.h"

#define MAX_BUFFERED_ROWS 256
#define MAX_BUFFERED_BYTES ((Size) 512 * 1024)
#define MAX_BUFFERED_CUTS 16

typedef struct Cut
{
	Lane lane;
	LaneKey key;
} Cut;

struct Writer
{
	Queue *queue;
	WriteKind kind;
	MemoryContext memory;
	MemoryContext scratch;
	int64 written;
	TimestampTz sweep_at;

	TupleTableSlot *slots[MAX_BUFFERED_ROWS];
	int slot_count;
	int row_count;
	Size bytes;

	Cut cuts[MAX_BUFFERED_CUTS];
	int cut_count;

	/* For the indexes that users have added. */
	EState *executor;
	ResultRelInfo *target;
};

/* Prepares the executor to keep up the users' indexes, and to leave the lanes alone. */
static void
open_other_indexes(Writer *writer)
{
	const QueueDef *def = writer->queue->def;

	writer->executor = CreateExecutorState();
	writer->target = makeNode(ResultRelInfo);
	InitResultRelInfo(writer->target, writer->queue->table, 0, NULL, 0);

	/* This evaluates the constant parts of their expressions, which are the owner's code too. */
	RoleSwitch saved = role_assume(def->owner);

	ExecOpenIndices(writer->target, false);
	role_restore(saved);

	for (int i = 0; i < writer->target->ri_NumIndices; i++)
	{
		for (Lane lane = 0; lane < LANE_COUNT; lane++)
		{
			if (def->lanes[lane] == RelationGetRelid(writer->target->ri_IndexRelationDescs[i]))
				writer->target->ri_IndexRelationInfo[i]->ii_ReadyForInserts = false;
		}
	}
}

Writer *
writer_begin(Queue *queue, WriteKind kind)
{
	Writer *writer = palloc(sizeof(Writer));

	Assert(queue->lock_mode == RowExclusiveLock && queue->ranges_apply);
	writer->queue = queue;
	writer->kind = kind;
	writer->memory = CurrentMemoryContext;
	writer->scratch =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue writer", ALLOCSET_DEFAULT_SIZES);
	writer->written = 0;
	writer->sweep_at = DT_NOEND;
	writer->slot_count = writer->row_count = writer->cut_count = 0;
	writer->bytes = 0;
	writer->executor = NULL;
	if (queue->def->has_other_indexes)
		open_other_indexes(writer);
	return writer;
}

static void
apply_cuts(Writer *writer)
{
	QueueState *state = writer->queue->state;

	if (writer->cut_count == 0)
		return;
	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	for (int i = 0; i < writer->cut_count; i++)
		ranges_cut(&state->empty[writer->cuts[i].lane], writer->cuts[i].key);
	LWLockRelease(&state->lock);
	writer->cut_count = 0;
}

/* A cut covers all higher numbers of its group and time, so only the lowest of each is kept. */
static void
note_cut(Writer *writer, Lane lane, LaneKey key)
{
	for (int i = 0; i < writer->cut_count; i++)
	{
		Cut *cut = &writer->cuts[i];

		if (cut->lane == lane && cut->key.group == key.group && cut->key.time == key.time)
		{
			cut->key.number = Min(cut->key.number, key.number);
			return;
		}
	}
	if (writer->cut_count == MAX_BUFFERED_CUTS)
		apply_cuts(writer);
	writer->cuts[writer->cut_count++] = (Cut){lane, key};
}

/* False if the lane's index has no entry for the row. */
static bool
form_entry(const QueueDef *queue, Lane lane, TupleTableSlot *row, Entry *entry)
{
	bool is_in_lane = lane_key_of_row(queue, lane, row, &entry->order);
	const Datum *values = row->tts_values;

	entry->row = row->tts_tid;
	entry->needs_cut = is_in_lane;
	if (lane == LANE_NUMBER)
		entry->key[0] = values[MSG_NO];
	else if (lane == LANE_ID)
	{
		entry->order.group = DatumGetInt64(values[MSG_ID]);
		entry->order.time = lane_rank(queue, row);
		entry->key[0] = values[MSG_ID];
		entry->key[1] = values[queue->by_priority ? MSG_PRIORITY : MSG_NO];
		entry->key[2] = values[MSG_NO];
	}
	else if (is_in_lane)
		entry->key[0] = lane_key_to_datum(entry->order);
	return is_in_lane || lane == LANE_NUMBER;
}

static void
index_lane(Writer *writer, Lane lane, TupleTableSlot **rows, int row_count, Entry *entries)
{
	Queue *queue = writer->queue;
	int count = 0;

	for (int i = 0; i < row_count; i++)
		count += form_entry(queue->def, lane, rows[i], &entries[count]);
	if (count == 0)
		return;

	/*
	 * A new version needs no check of its number: it shares that only with the version it replaces.
	 */
	entries_insert(queue_index(queue, lane), queue->table, entries, count,
				   lane == LANE_NUMBER && writer->kind == WRITE_NEW_MESSAGES);

	for (int i = 0; lane != LANE_ID && i < count; i++)
	{
		if (entries[i].needs_cut)
			note_cut(writer, lane, entries[i].order);
		if (lane == LANE_SWEEP)
			writer->sweep_at = Min(writer->sweep_at, entries[i].order.time);
	}
}

/* The entries have their order and their row. */
static void
index_by_key(Queue *queue, Entry *entries, int count)
{
	LaneKey *keys = palloc(sizeof(LaneKey) * count);

	for (int i = 0; i < count; i++)
	{
		keys[i] = entries[i].order;
		entries[i].key[0] = lane_key_to_datum(keys[i]);
	}
	entries_insert(queue_index(queue, LANE_BY_KEY), queue->table, entries, count, false);
	directory_note_rows(queue->directory, keys, count);
}

static void
index_new_keys(Writer *writer, TupleTableSlot **rows, int count, Entry *entries)
{
	Queue *queue = writer->queue;

	for (int i = 0; i < count; i++)
	{
		KeyHash hash = gate_key_of(queue, rows[i]);

		transaction_touch(queue, hash, false);
		entries[i] =
			(Entry){.order = lane_key_by_key(queue->def, rows[i], hash), .row = rows[i]->tts_tid};
	}
	index_by_key(queue, entries, count);
}

/* Index expressions are the owner's code, so they run as the owner, whoever is writing. */
static void
keep_up_other_indexes(Writer *writer, TupleTableSlot **rows, int count, bool only_summarizing)
{
	RoleSwitch saved = role_assume(writer->queue->def->owner);

	for (int i = 0; i < count; i++)
	{
		if (insert_index_tuples(writer->target, rows[i], writer->executor, only_summarizing) != NIL)
			ereport(ERROR, errcode(ERRCODE_UNIQUE_VIOLATION),
					errmsg("message conflicts with a deferrable constraint of queue \"%s\"",
						   writer->queue->def->name),
					errdetail("Constraints on a queue are never deferred."));
		ResetPerTupleExprContext(writer->executor);
	}
	role_restore(saved);
}

/*
 * The lanes come last, because a cut must follow every entry that a scan might read. During REINDEX
 * CONCURRENTLY, one of the other indexes is a copy of a lane, and a consumer may be scanning that
 * copy.
 */
static void
index_rows(Writer *writer, TupleTableSlot **rows, int count)
{
	Entry *entries = palloc(sizeof(Entry) * count);

	if (writer->executor != NULL)
	{
		/* The executor keeps what it prepares in the current context. */
		MemoryContext scratch = MemoryContextSwitchTo(writer->memory);

		keep_up_other_indexes(writer, rows, count, false);
		MemoryContextSwitchTo(scratch);
	}
	for (Lane lane = 0; lane < LANE_BY_KEY; lane++)
	{
		if (OidIsValid(writer->queue->def->lanes[lane]))
			index_lane(writer, lane, rows, count, entries);
	}
	if (writer->kind == WRITE_NEW_MESSAGES && limits_have_key(&writer->queue->def->limits))
		index_new_keys(writer, rows, count, entries);
}

static void
insert_rows(Writer *writer)
{
	Relation table = writer->queue->table;

	if (writer->row_count == 1)
		table_tuple_insert(table, writer->slots[0], GetCurrentCommandId(true), 0, NULL);
	else
		table_multi_insert(table, writer->slots, writer->row_count, GetCurrentCommandId(true), 0,
						   NULL);
}

void
writer_drain(Writer *writer)
{
	if (writer->row_count == 0)
		return;

	MemoryContext caller = MemoryContextSwitchTo(writer->scratch);

	/* New versions are in the table already, and wait only for their index entries. */
	if (writer->kind == WRITE_NEW_MESSAGES)
		insert_rows(writer);
	index_rows(writer, writer->slots, writer->row_count);

	for (int i = 0; i < writer->row_count; i++)
		ExecClearTuple(writer->slots[i]);
	writer->written += writer->row_count;
	writer->row_count = 0;
	writer->bytes = 0;
	MemoryContextSwitchTo(caller);
	MemoryContextReset(writer->scratch);
}

static TupleTableSlot *
store_in_next_slot(Writer *writer, HeapTuple row)
{
	if (writer->row_count == writer->slot_count)
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->memory);

		writer->slots[writer->slot_count++] =
			MakeSingleTupleTableSlot(writer->queue->def->columns, &TTSOpsHeapTuple);
		MemoryContextSwitchTo(caller);
	}
	return ExecStoreHeapTuple(row, writer->slots[writer->row_count], true);
}

static void
keep_slot(Writer *writer, Size bytes)
{
	writer->row_count++;
	writer->bytes += bytes;
	if (writer->row_count == MAX_BUFFERED_ROWS || writer->bytes >= MAX_BUFFERED_BYTES)
		writer_drain(writer);
}

void
writer_add(Writer *writer, HeapTuple row)
{
	Assert(writer->kind == WRITE_NEW_MESSAGES);
	(void) store_in_next_slot(writer, row);
	keep_slot(writer, row->t_len);
}

/* Returns whether the new version needs index entries. */
static bool
update_row(Writer *writer, ItemPointer old, TupleTableSlot *slot, HeapTuple row)
{
	MemoryContext caller = MemoryContextSwitchTo(writer->scratch);
	IndexUpdates updates;

	simple_table_tuple_update(writer->queue->table, old, slot, InvalidSnapshot, &updates);

	/* A version that stays in its chain may still widen the range of a BRIN index. */
	MemoryContextSwitchTo(writer->memory);
	if (only_summaries_need_update(updates))
		keep_up_other_indexes(writer, &slot, 1, true);
	MemoryContextSwitchTo(caller);
	if (HeapTupleHasExternal(row))
		MemoryContextReset(writer->scratch);
	return all_indexes_need_update(updates);
}

static void
keep_version(Writer *writer, TupleTableSlot *slot, Size bytes, bool needs_entries)
{
	if (needs_entries)
		keep_slot(writer, bytes);
	else
	{
		ExecClearTuple(slot);
		writer->written++;
	}
}

/*
 * Whoever next has the gate must find the new version, so the entries by which places are counted
 * cannot wait for the rest of the batch. A look keeps a queue's own gate until it has finished its
 * writer.
 */
static ItemPointerData
update_within_limits(Writer *writer, ItemPointer old, TupleTableSlot *slot, HeapTuple row)
{
	Queue *queue = writer->queue;
	const Limits *limits = &queue->def->limits;
	KeyHash hash = gate_key_of(queue, slot);
	LaneKey key = lane_key_by_key(queue->def, slot, hash);
	bool is_new_lease = queue->is_claiming && section_of(key) == SECTION_LEASED;
	bool needs_gate = !queue->is_claiming;

	if (limits_have_key(limits))
		transaction_touch(queue, hash, is_new_lease);
	if (limits_have_key(limits) && is_new_lease)
		touches_note_lease(transaction_touches(queue), section_due(key));
	transaction_of(queue)->written += !is_new_lease;
	if (needs_gate)
		gate_enter(queue, hash);

	bool needs_entries = update_row(writer, old, slot, row);
	ItemPointerData place = slot->tts_tid;

	keep_version(writer, slot, row->t_len, needs_entries);
	if (writer->executor != NULL || (needs_gate && limits->concurrency > 0))
	{
		writer_drain(writer);
		apply_cuts(writer);
	}
	if (needs_entries && limits_have_key(limits))
	{
		MemoryContext caller = MemoryContextSwitchTo(writer->scratch);

		index_by_key(queue, &(Entry){.order = key, .row = place}, 1);
		MemoryContextSwitchTo(caller);
	}
	if (needs_gate)
		gate_leave(queue, hash);
	return place;
}

ItemPointerData
writer_update(Writer *writer, ItemPointer old, HeapTuple row)
{
	TupleTableSlot *slot = store_in_next_slot(writer, row);

	Assert(writer->kind == WRITE_NEW_VERSIONS);
	if (writer->queue->def->limits.is_set)
		return update_within_limits(writer, old, slot, row);

	bool needs_entries = update_row(writer, old, slot, row);
	ItemPointerData place = slot->tts_tid;

	keep_version(writer, slot, row->t_len, needs_entries);
	return place;
}

int64
writer_finish(Writer *writer)
{
	writer_drain(writer);
	apply_cuts(writer);

	int64 written = writer->written;

	if (written > 0)
	{
		QueueTransaction *transaction = transaction_of(writer->queue);

		/* New versions wake one consumer, which is enough to notice when they fall due. */
		transaction->written += writer->kind == WRITE_NEW_MESSAGES ? written : 1;
		transaction->sweep_at = Min(transaction->sweep_at, writer->sweep_at);
	}
	if (writer->executor != NULL)
	{
		ExecCloseIndices(writer->target);
		FreeExecutorState(writer->executor);
	}
	for (int i = 0; i < writer->slot_count; i++)
		ExecDropSingleTupleTableSlot(writer->slots[i]);
	MemoryContextDelete(writer->scratch);
	pfree(writer);
	return written;
}
