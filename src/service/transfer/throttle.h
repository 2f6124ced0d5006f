/*
 * How much a transfer may send to another database, and how soon. It holds the transfer back while
 * the target is full or locked, or takes too long over a parcel.
 */
#ifndef DBQUEUE_THROTTLE_H
#define DBQUEUE_THROTTLE_H

#include "service/transfer/remote_cursor.h"

typedef struct Throttle
{
	/* After a parcel is refused, the transfer pauses. Each pause in a row is twice as long. */
	const char *obstacle; /* the reason, for the service's status; or NULL */
	int pauses;
	Moment paused_until;

	/*
	 * After the target was full, one parcel goes at a time, with at most `window` rows. The window
	 * doubles with each parcel that is accepted, and is 0 once it no longer limits anything.
	 */
	int window;

	/* Rows in a parcel. It is halved when a parcel times out, and grows again by an eighth. */
	int row_ceiling;
} Throttle;

extern void throttle_reset(Throttle *throttle);

/* The most rows that the next parcel may cover. */
extern int throttle_row_limit(const Throttle *throttle);

/* The target has accepted a whole parcel that covered so many rows. */
extern void throttle_note_success(Throttle *throttle, int rows);

/* The target has given any other answer, and has enqueued `accepted` messages of the parcel. */
extern void throttle_note_refusal(Throttle *throttle, Outcome outcome, int64 accepted);

/* A step has failed while the oldest unanswered parcel covered so many rows. */
extern void throttle_note_error(Throttle *throttle, int rows, const ErrorData *error);

#endif
