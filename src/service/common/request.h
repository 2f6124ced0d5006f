/* The requests of listeners and workers; docs/protocols.md specifies them. */
#ifndef DBQUEUE_REQUEST_H
#define DBQUEUE_REQUEST_H

#include "common/sha2.h"
#include "lib/stringinfo.h"

#include "queue/take/receipt.h"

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
	OP_EXTEND
} Operation;

/* Members that the operation does not have are zero. */
typedef struct Request
{
	Operation operation;
	NameData client; /* the listener's or the worker's name, folded */
	uint8 secret_hash[PG_SHA256_DIGEST_LENGTH];
	int64 after;
	int64 upto;
	int max_messages;
	int wait_ms;
	int tasks;
	int weight;
	Receipt *receipts;
	int receipt_count;
	text *reason; /* or NULL */
	bool retry;
} Request;

/* Raises an error for anything but a whole request. Only `receipts` and `reason` go into `memory`.
 */
extern void request_parse(Request *request, Protocol protocol, StringInfo bytes,
						  MemoryContext memory);

/* Raises an error unless the request has the secret of this hash, which may be NULL. */
extern void request_authenticate(const Request *request, const bytea *secret_hash);

#endif
