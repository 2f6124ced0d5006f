/*
 * The member "dead_letter" of a message's msg_headers, which says which queue gave the message up,
 * when and why.
 *
 * dbqueue.redrive() sends a dead letter back to the queue that this header names, with the rights
 * of its own caller. Any sender can write such a header, so one that the engine did not write is
 * checked on its way into a target queue.
 */
#ifndef DBQUEUE_DEAD_LETTER_HEADER_H
#define DBQUEUE_DEAD_LETTER_HEADER_H

#include "message/message.h"

/* What the header says. A member that is NULL is left out. */
typedef struct DeadLetterNote
{
	const char *queue;
	const char *reason;
	const char *service;	/* the one that skipped the message */
	const char *last_error; /* why its last attempt failed */
	const char *holder;		/* of the lease with which it ended */
} DeadLetterNote;

/* The settings must be portable. */
extern void dead_letter_header_add(Message *message, const DeadLetterNote *note);
extern void dead_letter_header_remove(Message *message);

/*
 * If the message has the header, marks it as unverified, unless the sender could as well have
 * enqueued to the queue that it names.
 */
extern void dead_letter_header_check(Message *message);

/* The queue to send it back to. NULL if there is no header, or an unverified one, or a service's.
 */
extern char *dead_letter_header_home(const Message *message);

#endif
