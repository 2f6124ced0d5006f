/*
 * A visit's way through the sections of one key. It starts each section at its floor, jumps over
 * the gaps that the directory knows, and notes the new floors and gaps that it finds
 * (queue/directory/floors.h).
 */
#ifndef DBQUEUE_WALK_H
#define DBQUEUE_WALK_H

#include "queue/directory/directory.h"
#include "queue/limit/key_scan.h"

typedef struct Walk
{
	KeyScan scan;
	KeyNotes notes;
	KeyReport report;
	bool saw_own_removal;

	/* The dead entries that it has just passed, with nothing unread between them. */
	Range run;
	int run_length;
	bool is_judged;	   /* the entry under the scan */
	LaneKey last_live; /* a dead version of that row may follow, with the same key */
} Walk;

/* The caller holds the key's gate. */
extern void walk_begin(Walk *walk, KeyHash key);
extern void walk_end(Walk *walk);

/*
 * Each of these goes to an entry, and returns false if the section has no more. A section's floor
 * is found anew from when it is entered, so the caller must judge its first entries.
 */
extern bool walk_enter(Walk *walk, Section section);
extern bool walk_step(Walk *walk, Section section);
extern bool walk_jump(Walk *walk, LaneKey to);

/* Says what has become of the row under the scan. ROW_GONE if it needs no further look. */
extern void walk_judge(Walk *walk, RowStatus status);

#endif
