/*
 * Enqueuing once only: what a call does with the message that already has its unique key.
 *
 * The rule is that no request is lost. A call is absorbed only by a message that nobody has begun
 * to work on, and that message must not run before the call's transaction commits. So the call
 * first claims the key (unique_key.h), then locks the message's row (edit.h), and gives it a new
 * version. The lock keeps consumers away until the transaction ends. The new version also keeps
 * away those whose snapshot is too old to see what that transaction has done.
 *
 * If a consumer has the row, or has had to pass it over (queue/store/passed.h), the call enqueues a
 * new message, and the key stands for that one from then on.
 *
 * A replacement that is due at once keeps the old message's number, or a stream of calls would move
 * it to the back of a long queue for ever. One with a delay is enqueued under a new number, so that
 * its many dead versions do not share one place in the lanes.
 *
 * Nothing is written here when a message is taken. The keeper finds out later that a key is spent.
 */
#ifndef DBQUEUE_UNIQUE_H
#define DBQUEUE_UNIQUE_H

#include "message/message.h"
#include "queue/job/unique_key.h"

typedef struct UniqueCall
{
	text *key;
	bool replaces;
	TimestampTz window_end; /* DT_NOBEGIN without `within` */
	int64 max_delay_us;		/* negative for none */
} UniqueCall;

typedef enum UniqueOutcome
{
	UNIQUE_ENQUEUED,
	UNIQUE_SKIPPED,
	UNIQUE_REPLACED
} UniqueOutcome;

/* Leaves the id of the message that stands for the call in the given one's msg_id. */
extern UniqueOutcome unique_enqueue(Queue *queue, Message *message, const UniqueCall *call);

/*
 * For the keeper, with a key whose check_at has come. Drops it if it is spent, and otherwise puts
 * off the check. False if another transaction has the key.
 */
extern bool unique_check_key(UniqueKeys *keys, const UniqueKey *key, TimestampTz now);

#endif
