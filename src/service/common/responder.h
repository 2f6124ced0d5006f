/*
 * What the services that answer requests have in common: certified publishers and worker groups.
 *
 * The idea
 *
 * A reply must never tell of something that a rollback could undo, such as a lease or a
 * confirmation. So a step only writes each answer into its pending request, and responder_finish
 * sends the replies after the step has committed. That also lets many requests share one flush of
 * the WAL.
 *
 * A step calls responder_begin, which receives and authenticates new requests; then responder_try
 * for each request that it wants to work on; and then responder_end. A request for messages that
 * finds none is parked: it stays pending for later steps, until its deadline.
 *
 * Invariants
 *
 * 1. Only two kinds of reply leave before the commit, and neither depends on it: the refusal of a
 *    malformed request, and that of a wrong secret.
 * 2. No request is tried unless it has been authenticated under the catalog's current revision. So
 *    a withdrawn secret also ends the requests that are parked.
 * 3. A request for messages is dropped once its connection is known to have ended. Other requests
 *    are still carried out.
 *
 * Errors and crashes
 *
 * Each try is a subtransaction, so its error undoes that request alone and becomes its answer. If
 * the whole step fails, every pending request gets that error instead of any answer that it had.
 *
 * If the process ends, pending requests get no reply, and their senders' sockets send them again.
 * That can also happen between the commit and the reply, so a client must expect that a request
 * without a reply may have taken effect.
 *
 * The requests belong to one process, so they need no lock.
 */
#ifndef DBQUEUE_RESPONDER_H
#define DBQUEUE_RESPONDER_H

#include "message/message.h"
#include "net/socket/rep_socket.h"
#include "qtm/service.h"
#include "service/common/request.h"

/* A reply takes no further message once it is this long. */
#define FULL_REPLY_BYTES (1024 * 1024)

/* A request that has been received, and not yet replied to. */
typedef struct PendingRequest
{
	Request request;
	ConnectionId connection;
	Moment deadline;   /* until when it may stay parked */
	bool is_new;	   /* no step has reached responder_end since it arrived */
	bool is_answered;  /* `answer` is complete */
	bool is_searching; /* its search goes on in the next step, even past the deadline */
	uint64 revision;   /* of the catalog, when it was authenticated */
	int64 watermark;   /* for a fetch: the source has nothing for it below this; or 0 */

	/*
	 * Open during responder_try. The subtransaction opens the queue anew, since the step's own
	 * handle belongs to another resource owner.
	 */
	Queue *queue;

	MemoryContext memory; /* holds this struct and all that belongs to it */
	Exchange *exchange;	  /* NULL if it was listed, but then no request had come */
	StringInfoData answer;
} PendingRequest;

typedef struct Responder
{
	Service service;
	RepSocket *socket; /* NULL while it does not listen */
	List *requests;	   /* of PendingRequest, the oldest first */
	Size answer_bytes; /* written in this step */
	bool has_more;	   /* another step should follow at once */
} Responder;

typedef void (*RequestCallback)(PendingRequest *pending, void *argument);

/* Listens on the url. If it does so already, the socket and its pending requests stay. */
extern void responder_listen(Responder *responder, const char *url);

/*
 * These two are a ServiceKind's `stop` and `finish`, for a kind whose struct begins with a
 * Responder. The first closes the socket, and the second sends the replies.
 */
extern void responder_stop(Service *service);
extern void responder_finish(Service *service, const ErrorData *error);

/*
 * Receives new requests. It refuses at once those that are malformed, and those for which
 * `authenticate` raises an error.
 */
extern void responder_begin(Responder *responder, Protocol protocol, RequestCallback authenticate,
							void *argument);

/*
 * Runs `handle` for the request in a subtransaction. It does nothing if the request has been
 * answered, or if the step's answers are already large enough.
 */
extern void responder_try(Responder *responder, PendingRequest *pending, RequestCallback handle,
						  void *argument);

/* Parks the requests that are left, or answers them with no messages if their time is up. */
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
