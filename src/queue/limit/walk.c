/* Going through a key's sections, past what is known to be dead; see walk.h. */
#include "core/compat.h"

#include "queue/limit/walk.h"

/* Reading fewer dead entries than this is cheaper than jumping over them. */
#define ENTRIES_WORTH_A_GAP 16

void
walk_begin(Walk *walk, KeyHash key)
{
	directory_begin_visit(walk->scan.queue->directory, key, &walk->notes);
	walk->report.verdict = VERDICT_WAIT;
	walk->report.until = DT_NOEND;
	walk->report.floors = walk->report.own_floors = walk->notes.floors;
	walk->report.owner = InvalidTransactionId;
	walk->report.most_places = walk->notes.most_places;
	walk->report.gaps.count = 0;
	walk->saw_own_removal = false;
	walk->run_length = 0;
	key_scan_show_dead(&walk->scan, walk->notes.has_entry);
	key_scan_restart(&walk->scan);
}

/* A run is a gap only if something lies below it. Otherwise the floor rises past it. */
static void
end_run(Walk *walk)
{
	Gaps *gaps = &walk->report.gaps;

	if (walk->run_length >= ENTRIES_WORTH_A_GAP && gaps->count < MOST_GAPS &&
		lane_key_before(walk->run.from, walk->run.to))
		gaps->of[gaps->count++] = walk->run;
	walk->run_length = 0;
}

/* A row that is still there may have the very key of the run's last entry. */
static void
end_run_before_entry(Walk *walk)
{
	if (walk->run_length > 0 && walk->scan.has_entry &&
		lane_key_before(walk->scan.key, walk->run.to))
		walk->run.to = walk->scan.key;
	end_run(walk);
}

void
walk_end(Walk *walk)
{
	end_run_before_entry(walk);
	if (walk->saw_own_removal)
		walk->report.owner = GetCurrentTransactionId();
	directory_end_visit(walk->scan.queue->directory, &walk->notes, &walk->report);
}

static bool
is_in_section(const Walk *walk, Section section)
{
	return walk->scan.has_entry && section_of(walk->scan.key) == section;
}

static void
extend_run(Walk *walk, Range dead, int length)
{
	Floor floor = walk->report.floors.of[section_of(dead.from)];

	if (!floor_is_set(floor) ||
		!lane_key_before((LaneKey){dead.from.group, floor.time, floor.number}, dead.from))
		return;
	if (walk->run_length == 0)
		walk->run.from = dead.from;
	walk->run.to = dead.to;
	walk->run_length += length;
}

static bool
pass_gaps(Walk *walk, Section section)
{
	const Gaps *gaps = &walk->notes.gaps;

	walk->is_judged = false;
	for (int i = 0; i < gaps->count && is_in_section(walk, section); i++)
	{
		if (lane_key_before(walk->scan.key, gaps->of[i].from) ||
			!lane_key_before(walk->scan.key, gaps->of[i].to))
			continue;
		extend_run(walk, gaps->of[i], ENTRIES_WORTH_A_GAP);
		key_scan_restart(&walk->scan);
		(void) key_scan_seek(&walk->scan, gaps->of[i].to);
	}
	return is_in_section(walk, section);
}

bool
walk_jump(Walk *walk, LaneKey to)
{
	end_run_before_entry(walk);
	(void) key_scan_seek(&walk->scan, to);
	walk->last_live = (LaneKey){0};
	return pass_gaps(walk, section_of(to));
}

bool
walk_enter(Walk *walk, Section section)
{
	Floor floor = walk->notes.floors.of[section];

	walk->report.floors.of[section] = walk->report.own_floors.of[section] = NO_FLOOR;
	return floor_is_set(floor) &&
		   walk_jump(walk, (LaneKey){walk->notes.key, floor.time, floor.number});
}

bool
walk_step(Walk *walk, Section section)
{
	if (!walk->is_judged)
	{
		end_run_before_entry(walk);
		walk->last_live = walk->scan.key;
	}
	(void) key_scan_next(&walk->scan);
	return pass_gaps(walk, section);
}

void
walk_judge(Walk *walk, RowStatus status)
{
	LaneKey key = walk->scan.key;
	Floor floor = {key.time, key.number};

	walk->is_judged = true;
	if (status == ROW_GONE)
	{
		if (lane_key_compare(key, walk->last_live) != 0)
			extend_run(walk, (Range){key, lane_key_after(key)}, 1);
		return;
	}

	end_run_before_entry(walk);
	walk->last_live = key;
	floor_lower(&walk->report.floors.of[section_of(key)], floor);
	if (status == ROW_MINE)
		walk->saw_own_removal = true;
	else
		floor_lower(&walk->report.own_floors.of[section_of(key)], floor);
}
