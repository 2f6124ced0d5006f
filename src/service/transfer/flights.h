/*
 * The parcels that a transfer has sent to another database, and that are not answered yet. Such a
 * parcel is a flight: it is launched when it is sent, and lands when the target has accepted it.
 * Answers come in the order of the launches.
 */
#ifndef DBQUEUE_FLIGHTS_H
#define DBQUEUE_FLIGHTS_H

#include "service/transfer/throttle.h"

#define MAX_FLIGHTS 3

typedef struct Flight
{
	int rows;		/* of the source, with those that the filter left out */
	int64 messages; /* in the parcel */
	int64 last_no;

	/* If the parcel ends the backlog, the schedule's `as_of` at its launch. Otherwise DT_NOEND. */
	TimestampTz drains;
} Flight;

typedef struct Flights
{
	Reader *reader;
	const RemoteTarget *target;
	Throttle throttle;

	RemoteCursor sent;	/* where the target's cursor will be once every flight has landed */
	uint64 incarnation; /* of the source's counter, when the epoch of `sent` was chosen */

	Flight each[MAX_FLIGHTS]; /* the oldest first */
	int count;
	bool has_landed; /* some flight has, in the step under way */
} Flights;

/*
 * Takes the answers that have come, and moves the source's cursor past each parcel that was
 * accepted. Returns false at the first that was not; the flights behind it are then void.
 */
extern bool flights_land(Flights *flights);

extern bool flights_may_launch(const Flights *flights);

/*
 * Sends the next batch of the source, if there is one. It sets `is_outdated` instead if the
 * source's counter has been rebuilt or its owner has changed. The caller must then hang up, and
 * start again with the new epoch or user mapping.
 */
extern StepResult flights_launch(Flights *flights, bool *is_outdated);

#endif
