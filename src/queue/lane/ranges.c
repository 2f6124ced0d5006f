#include "core/compat.h"

#include "common/pg_prng.h"

#include "core/shared.h"
#include "queue/lane/ranges.h"

/*
 * Each message that is stuck among dead entries divides a range in two. So this is also about how
 * many stuck messages a lane can have before some dead entries are walked again.
 */
#define MAX_RANGES 8192

static Range *
ranges_of(const RangeSet *set)
{
	return shared_address(set->ranges);
}

static inline LWLock *
lock_of(const RangeSet *set)
{
	return (LWLock *) (unconstify(char *, (const char *) set) + set->lock_offset);
}

/* For assertions. Checks only the neighbours of one place, since a set may be large. */
static inline bool
is_sorted_around(const RangeSet *set, int index)
{
	const Range *ranges = ranges_of(set);

	for (int i = Max(index - 1, 0); i <= index + 1 && i < set->count; i++)
	{
		if (!lane_key_before(ranges[i].from, ranges[i].to) ||
			(i > 0 && !lane_key_before(ranges[i - 1].to, ranges[i].from)))
			return false;
	}
	return true;
}

void
ranges_init(RangeSet *set, LWLock *lock)
{
	*set = (RangeSet){.lock_offset = (char *) lock - (char *) set};
}

/* The index of the first range that ends after the key, or at it if `or_at`. */
static int
first_ending_after(const RangeSet *set, LaneKey key, bool or_at)
{
	const Range *ranges = ranges_of(set);
	int low = 0;
	int high = set->count;

	while (low < high)
	{
		int middle = (low + high) / 2;
		int order = lane_key_compare(ranges[middle].to, key);

		if (order > 0 || (or_at && order == 0))
			high = middle;
		else
			low = middle + 1;
	}
	return low;
}

Range
ranges_skip(const RangeSet *set, LaneKey from)
{
	const Range *ranges = ranges_of(set);
	int i = first_ending_after(set, from, false);

	Assert(LWLockHeldByMe(lock_of(set)));
	Assert(is_sorted_around(set, i));
	if (i < set->count && !lane_key_before(from, ranges[i].from))
		from = ranges[i++].to;
	return (Range){from, i < set->count ? ranges[i].from : LANE_KEY_LAST};
}

int
ranges_list(const RangeSet *set, Range within, Range *found, int most)
{
	const Range *ranges = ranges_of(set);
	int count = 0;

	Assert(LWLockHeldByMe(lock_of(set)));
	for (int i = first_ending_after(set, within.from, false);
		 i < set->count && count < most && !lane_key_before(within.to, ranges[i].to); i++)
		found[count++] = ranges[i];
	return count;
}

static void
remove_span(RangeSet *set, int first, int end)
{
	if (first >= end)
		return;

	Range *ranges = ranges_of(set);

	memmove(&ranges[first], &ranges[end], sizeof(Range) * (set->count - end));
	set->count -= end - first;
}

static bool
grow(RangeSet *set)
{
	int allocated = Max(8, set->allocated * 2);
	dsa_pointer larger =
		dsa_allocate_extended(shared_area(), sizeof(Range) * allocated, DSA_ALLOC_NO_OOM);

	if (!DsaPointerIsValid(larger))
		return false;
	if (set->allocated > 0)
	{
		memcpy(shared_address(larger), ranges_of(set), sizeof(Range) * set->count);
		dsa_free(shared_area(), set->ranges);
	}
	set->ranges = larger;
	set->allocated = allocated;
	return true;
}

static void
insert_at(RangeSet *set, int index, Range range)
{
	if (set->count == MAX_RANGES)
	{
		/* Make room by dropping a range at random. The first stays, as every dequeue needs it. */
		int victim = (int) pg_prng_uint64_range(&pg_global_prng_state, 1, MAX_RANGES - 1);

		remove_span(set, victim, victim + 1);
		if (victim < index)
			index--;
	}
	if (set->count == set->allocated && !grow(set))
		return;

	Range *ranges = ranges_of(set);

	memmove(&ranges[index + 1], &ranges[index], sizeof(Range) * (set->count - index));
	ranges[index] = range;
	set->count++;
	Assert(is_sorted_around(set, index));
}

/* Adds a range, and joins it with all those that it overlaps or touches. */
static void
merge(RangeSet *set, Range range, bool only_extend)
{
	Range *ranges = ranges_of(set);
	int first = first_ending_after(set, range.from, true);
	int end = first;

	while (end < set->count && !lane_key_before(range.to, ranges[end].from))
		end++;

	if (end == first)
	{
		if (!only_extend)
			insert_at(set, first, range);
		return;
	}
	if (lane_key_before(range.from, ranges[first].from))
		ranges[first].from = range.from;
	ranges[first].to =
		lane_key_before(range.to, ranges[end - 1].to) ? ranges[end - 1].to : range.to;
	remove_span(set, first + 1, end);
	Assert(is_sorted_around(set, first));
}

static Range
extent_of_cut(LaneKey key)
{
	LaneKey end = {key.group, key.time, PG_INT64_MAX};

	return (Range){key, end};
}

void
ranges_add(RangeSet *set, Range range, uint64 seen_generation, bool only_extend)
{
	Assert(LWLockHeldByMeInMode(lock_of(set), LW_EXCLUSIVE));
	Assert(seen_generation <= set->generation);
	if (set->generation - seen_generation > RECENT_CUTS)
		return;

	/* Each round adds the part before the lowest cut that is left, and goes on after that cut. */
	while (lane_key_before(range.from, range.to))
	{
		Range lowest = {range.to, range.to};

		for (uint64 generation = seen_generation; generation < set->generation; generation++)
		{
			Range cut = extent_of_cut(set->recent_cuts[generation % RECENT_CUTS]);

			if (lane_key_before(range.from, cut.to) && lane_key_before(cut.from, lowest.from))
				lowest = cut;
		}
		if (lane_key_before(range.from, lowest.from))
			merge(set, (Range){range.from, lowest.from}, only_extend);
		range.from = lowest.to;
	}
}

void
ranges_erase(RangeSet *set, Range range)
{
	Range *ranges = ranges_of(set);
	int first = first_ending_after(set, range.from, false);

	Assert(LWLockHeldByMeInMode(lock_of(set), LW_EXCLUSIVE));
	if (first < set->count && lane_key_before(ranges[first].from, range.from))
	{
		Range rest = {range.to, ranges[first].to};

		ranges[first++].to = range.from;
		if (lane_key_before(rest.from, rest.to))
		{
			insert_at(set, first, rest);
			return;
		}
	}

	int end = first;

	while (end < set->count && !lane_key_before(range.to, ranges[end].to))
		end++;
	if (end < set->count && lane_key_before(ranges[end].from, range.to))
		ranges[end].from = range.to;
	remove_span(set, first, end);
	Assert(is_sorted_around(set, first));
}

void
ranges_cut(RangeSet *set, LaneKey key)
{
	Range cut = extent_of_cut(key);
	const Range *last = set->count > 0 ? &ranges_of(set)[set->count - 1] : NULL;

	/*
	 * If the key lies in a last range that runs to the end of the lane, give up all the rest of
	 * that range. New messages will have later keys, and each would split it again.
	 */
	if (last != NULL && !lane_key_before(last->to, LANE_KEY_LAST) &&
		!lane_key_before(key, last->from))
		cut.to = LANE_KEY_LAST;
	set->recent_cuts[set->generation++ % RECENT_CUTS] = key;
	ranges_erase(set, cut);
	Assert(lane_key_compare(ranges_skip(set, key).from, key) == 0);
}

void
ranges_forget(RangeSet *set)
{
	Assert(LWLockHeldByMeInMode(lock_of(set), LW_EXCLUSIVE));
	if (set->allocated > 0)
		dsa_free(shared_area(), set->ranges);
	set->ranges = InvalidDsaPointer;
	set->count = 0;
	set->allocated = 0;
	set->generation += RECENT_CUTS + 1;
}
