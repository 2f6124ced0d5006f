/*
 * The cursor of a transfer between databases: how each message arrives exactly once.
 *
 * The idea
 *
 * The two databases cannot commit together, so the target keeps the cursor, in dbqueue._arrival.
 * The sender calls dbqueue.accept_transfer() there (accept.c) with a parcel of messages and two
 * places, `from` and `to`. If the cursor is at `from`, the target enqueues the parcel and moves the
 * cursor to `to`, in one transaction. Otherwise it enqueues nothing, and answers where the cursor
 * is. Because of this compare-and-swap, a parcel does no harm if it comes twice, or comes after one
 * that failed. So the sender need not wait for an answer before it sends the next parcel, and after
 * any doubt it simply asks where the cursor is.
 *
 * The source has a cursor too, for trimming and for the views. That one follows what the target
 * confirms, and is set from the target's answer each time the sender has asked.
 *
 * Epochs
 *
 * A message number alone does not identify a place. After a failover or a restore, two copies of
 * the source may give the same numbers to different messages; and after a rewind, an old parcel
 * would match the cursor again. So a place is a number and an epoch, which is a random id. The
 * source lists its epochs in dbqueue._epoch. It begins a new one when the queue's counter has been
 * rebuilt, as after any restart, and when an administrator rewinds, skips or changes the target.
 *
 * Before it sends, the sender asks where the target is, and dbqueue._resume_point() decides:
 *
 * - If the target is in a listed epoch, or has no cursor yet, the transfer goes on from the
 *   target's number. But whatever a later counter has numbered is new to the target, so it goes on
 *   from below that counter's first number if that is lower.
 * - If an administrator has moved the cursor and the target has not followed yet, the transfer goes
 *   on from the place that was ordered. A skip never moves the target backwards.
 * - If the target has changed to another queue, that queue starts after the last message that the
 *   old one confirmed.
 * - If the target has gone back in time, it is sent again what the source still has. The numbers
 *   that are already trimmed are recorded for dbqueue.health.
 * - If the target is in an epoch that is not listed, another copy of the source has been sending.
 *   This copy is displaced: it sends nothing, and leaves its own cursor alone, until an
 *   administrator rewinds it.
 *
 * If the chosen place differs from the target's, an empty parcel moves the target there. From then
 * on, no parcel of an earlier epoch can match. Of two copies that try this, only the first
 * succeeds.
 *
 * Domains of one name
 *
 * A test system that is set up from an export has the addresses of the real one, but its domain has
 * another id. Within a domain, the sender gives that id when it asks, and a target of another id
 * refuses. Each connection begins with that question. Version 0.1.0 neither gives nor checks the
 * id.
 *
 * Invariants
 *
 * 1. The target's cursor moves only in the transaction that enqueues the messages it moves past.
 * 2. A message leaves the source only when neither a crash nor a failover to a synchronous standby
 *    can undo its commit (process_secure_commits). Otherwise the target could have a message that
 *    the source never had.
 * 3. The same holds for an epoch's row. Otherwise the source could forget its own epoch, and take
 *    it for that of another copy.
 * 4. The target reports a place only when it is on its disk and on its synchronous standby, since
 *    the source will trim up to there. If the target's wait for its standby is cancelled, the
 * sender drops the connection and ignores the answer (net/database/pipeline.c).
 *
 * Locks
 *
 * The sender holds the locks of a step (qtm/service.h), and none between steps while it waits for
 * an answer. The target locks the queue's table and then LOCK_ARRIVAL, which keeps two calls for
 * one transfer apart. It only tries both locks, and answers "busy" if either is taken.
 *
 * Errors and crashes
 *
 * An error at the target undoes the parcel and the move together, and the parcels behind it then
 * find the cursor elsewhere. After an error, a lost connection or a crash at either end, the sender
 * forgets the parcels under way and asks again. One of them may still commit after the target has
 * answered. Then the next parcel finds the cursor elsewhere, and the sender asks once more.
 */
#ifndef DBQUEUE_REMOTE_CURSOR_H
#define DBQUEUE_REMOTE_CURSOR_H

#include "message/parcel.h"
#include "net/database/remote.h"
#include "service/common/reader.h"

/* A uuid as text, with its zero byte. */
#define EPOCH_TEXT_BYTES 37

/* A place of the cursor. */
typedef struct RemoteCursor
{
	char epoch[EPOCH_TEXT_BYTES]; /* empty if the target has no cursor yet */
	int64 msg_no;				  /* the last number passed, in the source */
} RemoteCursor;

/* The queue that keeps a transfer's cursor, and the way to it. */
typedef struct RemoteTarget
{
	const pg_uuid_t *transfer;
	const char *queue;	/* its address */
	const char *server; /* the foreign server */
	RemoteLink *link;	/* NULL while the transfer has hung up */
	Oid role;			/* whose user mapping the link uses */
} RemoteTarget;

typedef enum Outcome
{
	OUTCOME_ACCEPTED,  /* the whole parcel was enqueued */
	OUTCOME_FULL,	   /* what fitted was enqueued, and the cursor is at the last of it */
	OUTCOME_ELSEWHERE, /* the cursor was not at `from`, or the sender only asked */
	OUTCOME_BUSY	   /* a lock was taken, and the rest of the answer means nothing */
} Outcome;

typedef struct Answer
{
	Outcome outcome;
	RemoteCursor cursor; /* where it is now */
	int64 delivered;	 /* how many messages the target has had from this transfer */
} Answer;

/* Each of these two sends one statement, which gets one answer. Neither waits. */
extern void remote_cursor_ask(const RemoteTarget *target);
extern void remote_cursor_move(const RemoteTarget *target, const RemoteCursor *from,
							   const RemoteCursor *to, const Parcel *parcel);

/* Takes the oldest answer, or returns false if it has not come. Raises the target's error. */
extern bool remote_cursor_take_answer(const RemoteTarget *target, Answer *answer);

/* From where a transfer goes on. */
typedef struct ResumePoint
{
	bool is_displaced; /* it must not go on, and the other fields are not set */
	RemoteCursor cursor;
	uint64 incarnation; /* of the source's counter; the epoch is good only while that lasts */
} ResumePoint;

/*
 * Decides from the target's answer where to go on, and returns false if the source is locked. It
 * may begin an epoch, so the step must commit before the point is used.
 */
extern bool remote_cursor_resume(Reader *reader, const Answer *answer, ResumePoint *point);

#endif
