#include "core/compat.h"

#include "access/nbtree.h"
#include "access/xact.h"
#include "miscadmin.h"
#include "storage/smgr.h"

#include "core/settings.h"
#include "queue/lane/entries.h"

/* About what a full leaf of lane keys has at its start. */
#define LINE_POINTER_BYTES 768
#define CACHE_LINE_BYTES 64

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
		leaf_aim_at(parent, &entries[i]);
		if (leaf_is_beyond(parent) ||
			(place = leaf_find_place(parent, place, 4)) == InvalidOffsetNumber)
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
		!leaf_is_beyond(leaf))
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
		leaf->key = _bt_mkscankey(leaf->index, entry_form_tuple(leaf->index, entries));
	leaf_aim_at(leaf, entries);

	BlockNumber parent = lock_suggested_leaf(leaf, entries->leaf)
							 ? InvalidBlockNumber
							 : search_and_lock_leaf(leaf, table);

	leaf_add_entries(leaf, entries, count);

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
			(void) index_insert(index, next->key, unconstify(bool *, &entry_no_nulls[0]),
								&next->row, table,
								check_unique ? UNIQUE_CHECK_YES : UNIQUE_CHECK_NO, false, NULL);
		done += Max(inserted, 1);
		CHECK_FOR_INTERRUPTS();
	}
}
