/*
 * Which messages a consumer has had to pass over, because a producer's open transaction was editing
 * them (queue/job/edit.h). The next unique call then leaves such a message alone, so that a stream
 * of calls cannot keep it from ever being taken.
 *
 * The notes are in shared memory, by msg_id, and are guarded by QueueState.lock. Two messages may
 * want one place. It stays with the first for as long as consumers keep passing that, so the head
 * of the queue gets its turn, and the other is noted by a later look.
 */
#ifndef DBQUEUE_PASSED_H
#define DBQUEUE_PASSED_H

#include "queue/store/queue.h"

/* For a row that is due, and that the caller cannot take because another transaction has it. */
extern void passed_note(Queue *queue, TupleTableSlot *row);

/* Says whether there is a note for the id, and removes it. */
extern bool passed_take(Queue *queue, int64 id);

#endif
