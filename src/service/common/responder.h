/*
 * What the services that answer requests have in common.
 *
 * A call is a request that has not been replied to. A step tries each call in a subtransaction, so
 * that one's error is that one's answer. A call that finds nothing stays parked until its deadline.
 * Answers go out only after the step has committed.
 */
#ifndef DBQUEUE_RESPONDER_H
#define DBQUEUE_RESPONDER_H

#include "message/message.h"
#include "net/socket/rep_socket.h"
#include "qtm/service.h"
#include "service/common/request.h"

/* A reply takes no further message once it is this long. */
#define FULL_REPLY_BYTES (1024 * 1024)

typedef struct PendingRequest
{
	Request request;
	ConnectionId connection;
	Moment deadline;
	bool is_new; /* no step has come to its end since it arrived */
	bool is_answered;
	bool is_searching; /* it has yet to look at all that is there, so its deadline waits */
	uint64 revision;   /* of the catalog, when it was authenticated */
	int64 watermark;   /* below it, the source has nothing for it under that revision; or 0 */
	Queue *queue; /* open during responder_try; the step's own belongs to another resource owner */

	MemoryContext memory;
	Exchange *exchange;
	StringInfoData answer;
} PendingRequest;

typedef struct Responder
{
	Service service;
	RepSocket *socket; /* NULL while it does not listen */
	List *requests;	   /* the oldest first */
	Size answer_bytes; /* of this step */
	bool has_more;
} Responder;

typedef void (*RequestCallback)(PendingRequest *pending, void *argument);

/* Keeps the socket and its calls if the url is the same. */
extern void responder_listen(Responder *responder, const char *url);

/* These two fit ServiceKind, for a kind whose struct begins with a Responder. */
extern void responder_stop(Service *service);
extern void responder_finish(Service *service, const ErrorData *error);

/* Adds new calls, and refuses at once those that are malformed or that `authenticate` rejects. */
extern void responder_begin(Responder *responder, Protocol protocol, RequestCallback authenticate,
							void *argument);

/* Does nothing if the call has been answered, or if the step has done its share. */
extern void responder_try(Responder *responder, PendingRequest *pending, RequestCallback handle,
						  void *argument);

/* Parks the calls that are left, or answers them with no messages if their time is up. */
extern StepResult responder_end(Responder *responder);

/* Answers {"KEY":NUMBER}. */
extern void responder_answer_number(PendingRequest *pending, const char *key, int64 number);

/*
 * Adds a message to the answer; `receipt` may be NULL. If the message cannot be written as UTF-8
 * JSON of under 1 GB, it adds nothing and returns the error. Either way, the message's values are
 * no longer valid afterwards.
 */
extern ErrorData *responder_add_message(PendingRequest *pending, Message *message,
										const char *receipt);

/* Answers with the messages that were added, if any. */
extern void responder_answer_messages(PendingRequest *pending);

#endif
