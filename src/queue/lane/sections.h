/*
 * The key lane, which a queue has if it has a key. Its group is the hash of a message's key, so
 * each key's rows lie together. Within a key they are in five sections, and within a section they
 * are in the order of msg_due and then msg_no.
 *
 * A row's section depends only on its own columns, so the clock moves no row. Only whether a lease
 * is still running, or a delay over, is a matter of where the present lies within the section.
 */
#ifndef DBQUEUE_SECTIONS_H
#define DBQUEUE_SECTIONS_H

#include "datatype/timestamp.h"

#include "queue/lane/ranges.h"

typedef enum Section
{
	SECTION_TAKEN,	 /* the marks of open transactions that have dequeued; see limit/places.h */
	SECTION_LEASED,	 /* with a lease, running or not */
	SECTION_RETRY,	 /* leased before, and given back */
	SECTION_DELAYED, /* enqueued with a delay, and never leased */
	SECTION_READY	 /* with no msg_due */
} Section;

#define SECTION_COUNT (SECTION_READY + 1)

/* The msg_due of a mark. No lease lasts that long. */
#define MARK_DUE DT_NOEND

/* A lane key's time has the section above these bits, which count up to the year 38,000. */
#define DUE_BITS 60
#define LATEST_DUE ((INT64CONST(1) << DUE_BITS) - 1)

static inline int64
section_time(Section section, TimestampTz due)
{
	return ((int64) section << DUE_BITS) + Min(Max(due, 0), LATEST_DUE);
}

static inline Section
section_of(LaneKey key)
{
	return (Section) (key.time >> DUE_BITS);
}

static inline TimestampTz
section_due(LaneKey key)
{
	return key.time & LATEST_DUE;
}

#endif
