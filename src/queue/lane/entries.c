#include "core/compat.h"

#include "access/nbtree.h"
#include "access/nbtxlog.h"
#include "access/xact.h"
#include "access/xlog.h"
#include "access/xloginsert.h"
#include "miscadmin.h"
#include "storage/predicate.h"
#include "storage/smgr.h"

#include "core/settings.h"
#include "queue/lane/entries.h"

/* What the WAL record of one entry takes, besides the entry. */
#define RECORD_OVERHEAD 48

/* About what a full leaf of lane keys has at its start. */
#define LINE_POINTER_BYTES 768
#define CACHE_LINE_BYTES 64

/* A locked leaf page, and the entries that will go onto it. */
typedef struct Leaf
{
	Relation index;
	BTScanInsert key;
	bool check_unique;
	Buffer buffer;
	Page page;
	int count;
	IndexTuple tuples[MaxIndexTuplesPerPage];
	OffsetNumber offsets[MaxIndexTuplesPerPage]; /* once all before it have been added */
} Leaf;

static const bool no_nulls[MAX_KEY_COLUMNS];

static IndexTuple
form_tuple(Relation index, Entry *entry)
{
	IndexTuple tuple =
		index_form_tuple(RelationGetDescr(index), entry->key, unconstify(bool *, &no_nulls[0]));

	tuple->t_tid = entry->row;
	return tuple;
}

/*
 * Sets the search key to an entry's. In a unique index the row's address is left out, so that any
 * entry with that key compares as equal, and the search ends on the first page that could hold the
 * key. The lock on that page is what keeps two inserts of one key apart.
 */
static void
aim_at(Leaf *leaf, Entry *entry)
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

static bool
is_beyond_page(const Leaf *leaf)
{
	return !P_RIGHTMOST(BTPageGetOpaque(leaf->page)) && compare_at(leaf, P_HIKEY) >= 0;
}

/*
 * The first offset from `low` on whose entry is above the key, or 0 if one equals it. Probes in
 * growing strides, since the place is usually close by.
 */
static int
find_place(const Leaf *leaf, int low, int stride)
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
		aim_at(leaf, entry);
		if (is_beyond_page(leaf))
			return;
		place = find_place(leaf, place, leaf->count == 0 ? MaxIndexTuplesPerPage : 1);

		IndexTuple tuple = form_tuple(leaf->index, entry);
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

		aim_at(leaf, &entries[i]);
		if (compare_at(leaf, offset) != 0 ||
			(offset > P_FIRSTDATAKEY(opaque) && compare_at(leaf, offset - 1) <= 0) ||
			(offset < PageGetMaxOffsetNumber(leaf->page) && compare_at(leaf, offset + 1) >= 0))
			return false;
	}
	return true;
}

/*
 * Notes for the leading entries which of the parent's children they belong on. They are above an
 * entry whose search has passed through that parent, so none of them lies to its left.
 */
static void
suggest_leaves(Leaf *parent, BlockNumber block, Entry *entries, int count)
{
	parent->buffer = ReadBuffer(parent->index, block);
	_bt_lockbuf(parent->index, parent->buffer, BT_READ);
	parent->page = BufferGetPage(parent->buffer);

	BTPageOpaque opaque = BTPageGetOpaque(parent->page);
	int place = P_FIRSTDATAKEY(opaque) + 1;

	for (int i = 0; i < count && !P_IGNORE(opaque); i++)
	{
		if (!lane_key_before(entries[i - 1].order, entries[i].order))
			break;
		aim_at(parent, &entries[i]);
		if (is_beyond_page(parent) || (place = find_place(parent, place, 4)) == InvalidOffsetNumber)
			break;
		entries[i].leaf = BTreeTupleGetDownLink(
			(IndexTuple) PageGetItem(parent->page, PageGetItemId(parent->page, place - 1)));
	}
	_bt_relbuf(parent->index, parent->buffer);
}

/* Scattered leaves are rarely in the processor's cache, and a search would miss it at every step.
 */
static void
prefetch_line_pointers(Page page)
{
	__builtin_prefetch(page + BLCKSZ - 1);
	for (int byte = 0; byte < LINE_POINTER_BYTES; byte += CACHE_LINE_BYTES)
		__builtin_prefetch(page + byte);
}

/*
 * The page may have been split or deleted since it was suggested, as between any two steps of a
 * search. It cannot have been used again, since this transaction has had its id all the while.
 */
static bool
lock_suggested_leaf(Leaf *leaf, BlockNumber block)
{
	if (!BlockNumberIsValid(block))
		return false;

	Assert(TransactionIdIsValid(GetTopTransactionIdIfAny()));
	leaf->buffer = ReadBuffer(leaf->index, block);
	leaf->page = BufferGetPage(leaf->buffer);
	prefetch_line_pointers(leaf->page);
	_bt_lockbuf(leaf->index, leaf->buffer, BT_WRITE);
	_bt_checkpage(leaf->index, leaf->buffer);

	BTPageOpaque opaque = BTPageGetOpaque(leaf->page);

	if (P_ISLEAF(opaque) && !P_IGNORE(opaque) && !P_INCOMPLETE_SPLIT(opaque) &&
		!is_beyond_page(leaf))
		return true;
	_bt_relbuf(leaf->index, leaf->buffer);
	return false;
}

/* Returns the leaf's parent, if it has one. */
static BlockNumber
search_and_lock_leaf(Leaf *leaf, Relation table)
{
	/* The search may finish a split, and nbtree asserts that no page is noted then. */
	RelationSetTargetBlock(leaf->index, InvalidBlockNumber);

	BTStack path = lock_btree_leaf(leaf->index, table, leaf->key, &leaf->buffer);
	BlockNumber parent = path != NULL ? path->bts_blkno : InvalidBlockNumber;

	_bt_freestack(path);
	leaf->page = BufferGetPage(leaf->buffer);
	return parent;
}

/* Inserts the leading entries that go onto one leaf page, and returns how many, perhaps 0. */
static int
fill_leaf(Leaf *leaf, Relation table, Entry *entries, int count)
{
	if (leaf->key == NULL)
		leaf->key = _bt_mkscankey(leaf->index, form_tuple(leaf->index, entries));
	aim_at(leaf, entries);

	BlockNumber parent = lock_suggested_leaf(leaf, entries->leaf)
							 ? InvalidBlockNumber
							 : search_and_lock_leaf(leaf, table);

	plan(leaf, entries, count);
	if (leaf->count > 0)
		apply(leaf);
	Assert(is_in_order(leaf, entries));

	/*
	 * Note the last leaf as the target block, which index_insert tries before it descends. By
	 * itself, nbtree notes one only in a tall tree.
	 */
	BTPageOpaque opaque = BTPageGetOpaque(leaf->page);
	bool is_last = P_RIGHTMOST(opaque) && !P_ISROOT(opaque);
	BlockNumber block = BufferGetBlockNumber(leaf->buffer);

	_bt_relbuf(leaf->index, leaf->buffer);
	if (is_last)
		RelationSetTargetBlock(leaf->index, block);
	else if (BlockNumberIsValid(parent) && !leaf->check_unique && leaf->count > 0 &&
			 leaf->count < count)
		suggest_leaves(leaf, parent, entries + leaf->count, count - leaf->count);
	return leaf->count;
}

static int
compare_entries(const void *a, const void *b)
{
	return lane_key_compare(((const Entry *) a)->order, ((const Entry *) b)->order);
}

void
entries_insert(Relation index, Relation table, Entry *entries, int count, bool check_unique)
{
	Leaf leaf;

	leaf.index = index;
	leaf.check_unique = check_unique;
	leaf.key = NULL;
	qsort(entries, count, sizeof(Entry), compare_entries);
	for (int i = 0; i < count; i++)
		entries[i].leaf = InvalidBlockNumber;

	for (int done = 0; done < count;)
	{
		Entry *next = &entries[done];
		bool has_shortcut = count == 1 && BlockNumberIsValid(RelationGetTargetBlock(index));
		int inserted = has_shortcut || !setting_direct_index_writes
						   ? 0
						   : fill_leaf(&leaf, table, next, count - done);

		if (inserted == 0)
			(void) index_insert(index, next->key, unconstify(bool *, &no_nulls[0]), &next->row,
								table, check_unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false,
								NULL);
		done += Max(inserted, 1);
		CHECK_FOR_INTERRUPTS();
	}
}
