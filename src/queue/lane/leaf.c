#include "core/compat.h"

#include "access/nbtree.h"
#include "access/nbtxlog.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/predicate.h"

#include "queue/lane/leaf.h"

/* What the WAL record of one entry takes, besides the entry. */
#define RECORD_OVERHEAD 48

const bool entry_no_nulls[MAX_KEY_COLUMNS] = {false};

IndexTuple
entry_form_tuple(Relation index, Entry *entry)
{
	IndexTuple tuple = index_form_tuple(RelationGetDescr(index), entry->key,
										unconstify(bool *, &entry_no_nulls[0]));

	tuple->t_tid = entry->row;
	return tuple;
}

void
leaf_aim_at(Leaf *leaf, Entry *entry)
{
	for (int i = 0; i < leaf->key->keysz; i++)
		leaf->key->scankeys[i].sk_argument = entry->key[i];
	leaf->key->scantid = leaf->check_unique ? NULL : &entry->row;
}

static int
compare_at(const Leaf *leaf, int offset)
{
	return _bt_compare(leaf->index, leaf->key, leaf->page, offset);
}

bool
leaf_is_beyond(const Leaf *leaf)
{
	return !P_RIGHTMOST(BTPageGetOpaque(leaf->page)) && compare_at(leaf, P_HIKEY) >= 0;
}

int
leaf_find_place(const Leaf *leaf, int low, int stride)
{
	int high = (int) PageGetMaxOffsetNumber(leaf->page) + 1;

	for (; low < high; stride = Min(stride * 2, MaxIndexTuplesPerPage))
	{
		int probe = low + Min(stride - 1, (high - low) / 2);
		int order = compare_at(leaf, probe);

		if (order == 0)
			return InvalidOffsetNumber;
		if (order > 0)
			low = probe + 1;
		else
			high = probe;
	}
	return low;
}

/* Chooses the leading entries that belong on the page and fit. Changes nothing, so it may fail. */
static void
plan(Leaf *leaf, Entry *entries, int count)
{
	BTPageOpaque opaque = BTPageGetOpaque(leaf->page);
	Size room = PageGetExactFreeSpace(leaf->page);
	int place = P_FIRSTDATAKEY(opaque);

	for (leaf->count = 0; leaf->count < count; leaf->count++)
	{
		Entry *entry = &entries[leaf->count];

		if (leaf->count > 0 && !lane_key_before(entry[-1].order, entry->order))
			return;
		leaf_aim_at(leaf, entry);
		if (leaf_is_beyond(leaf))
			return;
		place = leaf_find_place(leaf, place, leaf->count == 0 ? MaxIndexTuplesPerPage : 1);

		IndexTuple tuple = entry_form_tuple(leaf->index, entry);
		Size size = MAXALIGN(IndexTupleSize(tuple)) + sizeof(ItemIdData);

		if (place == InvalidOffsetNumber || size > room)
			return;
		room -= size;
		leaf->tuples[leaf->count] = tuple;
		leaf->offsets[leaf->count] = place + leaf->count;
	}
}

static void
log_entry(const Leaf *leaf, int i)
{
	xl_btree_insert record = {.offnum = leaf->offsets[i]};

	XLogBeginInsert();
	XLogRegisterData((char *) &record, SizeOfBtreeInsert);
	XLogRegisterBuffer(0, leaf->buffer, REGBUF_STANDARD);
	XLogRegisterBufData(0, (char *) leaf->tuples[i], (int) IndexTupleSize(leaf->tuples[i]));

	XLogRecPtr end = XLogInsert(RM_BTREE_ID, XLOG_BTREE_INSERT_LEAF);

	PageSetLSN(leaf->page, end);
}

/* One image of the page is far quicker to log than many entries, unless it is compressed. */
static bool
image_is_smaller(const Leaf *leaf)
{
	return wal_compression == WAL_COMPRESSION_NONE &&
		   BLCKSZ - PageGetExactFreeSpace(leaf->page) <= (Size) leaf->count * RECORD_OVERHEAD;
}

/* Adds the planned entries to the page, and logs them. */
static void
apply(const Leaf *leaf)
{
	bool is_logged = RelationNeedsWAL(leaf->index);
	bool as_image = image_is_smaller(leaf);

	CheckForSerializableConflictIn(leaf->index, NULL, BufferGetBlockNumber(leaf->buffer));
	START_CRIT_SECTION();
	MarkBufferDirty(leaf->buffer);
	for (int i = 0; i < leaf->count; i++)
	{
		if (PageAddItem(leaf->page, (Item) leaf->tuples[i],
						MAXALIGN(IndexTupleSize(leaf->tuples[i])), leaf->offsets[i], false,
						false) == InvalidOffsetNumber)
			elog(PANIC, "failed to add an entry to index \"%s\"",
				 RelationGetRelationName(leaf->index));
		if (is_logged && !as_image)
			log_entry(leaf, i);
	}
	if (is_logged && as_image)
		(void) log_newpage_buffer(leaf->buffer, true);
	END_CRIT_SECTION();
}

/* For assertions: does each new entry lie where its key belongs, by the index's own comparison? */
static inline bool
is_in_order(Leaf *leaf, Entry *entries)
{
	BTPageOpaque opaque = BTPageGetOpaque(leaf->page);

	for (int i = 0; i < leaf->count; i++)
	{
		int offset = leaf->offsets[i];

		leaf_aim_at(leaf, &entries[i]);
		if (compare_at(leaf, offset) != 0 ||
			(offset > P_FIRSTDATAKEY(opaque) && compare_at(leaf, offset - 1) <= 0) ||
			(offset < PageGetMaxOffsetNumber(leaf->page) && compare_at(leaf, offset + 1) >= 0))
			return false;
	}
	return true;
}

void
leaf_add_entries(Leaf *leaf, Entry *entries, int count)
{
	plan(leaf, entries, count);
	if (leaf->count > 0)
		apply(leaf);
	Assert(is_in_order(leaf, entries));
}
