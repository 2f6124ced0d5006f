/* The parsed requests of listeners and workers. docs/protocols.md specifies their JSON. */
#ifndef DBQUEUE_REQUEST_H
#define DBQUEUE_REQUEST_H

#include "common/sha2.h"
#include "lib/stringinfo.h"

#include "queue/take/receipt.h"

/* Limits on a request: its depth, and its "wait_ms", "max", and "tasks" or "receipts". */
#define MAX_NESTING 8
#define MAX_WAIT_MS 30000
#define MAX_FETCH 10000
#define MAX_TASKS 1000

typedef enum Protocol
{
	PROTOCOL_LISTENER,
	PROTOCOL_WORKER
} Protocol;

typedef enum Operation
{
	OP_FETCH,
	OP_CONFIRM,
	OP_TAKE,
	OP_DONE,
	OP_FAIL,
	OP_EXTEND,
	OP_RELEASE
} Operation;

/* The fields that the operation does not have are zero. */
typedef struct Request
{
	Operation operation;
	NameData client; /* the listener's or the worker's name, folded */
	uint8 secret_hash[PG_SHA256_DIGEST_LENGTH];
	int64 after;	   /* fetch: only messages after this number */
	int64 upto;		   /* confirm: all messages up to this number */
	int max_messages;  /* fetch */
	int wait_ms;	   /* fetch, take */
	int tasks;		   /* take: how many jobs the worker can hold at once */
	int weight;		   /* take */
	Receipt *receipts; /* done, fail, extend, release */
	int receipt_count;
	text *reason; /* fail; or NULL */
	bool retry;	  /* fail */
} Request;

/*
 * Raises an error for anything but a whole, valid request. Only `receipts` and `reason` are
 * allocated in `memory`.
 */
extern void request_parse(Request *request, Protocol protocol, StringInfo bytes,
						  MemoryContext memory);

/* Raises an error unless the request's secret has this hash. A NULL hash matches no secret. */
extern void request_authenticate(const Request *request, const bytea *secret_hash);

#endif
