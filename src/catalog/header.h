/*
 * The columns that dbqueue itself gives a queue's table, described once. The C code reads these
 * lists, and SQL reads them through dbqueue._header_columns() to make a table and to check one.
 *
 * A table starts with the header, in this order. Then comes the body in a packaged queue, or the
 * fields of the message type in a visible one, and then the lease columns. Fields that are added
 * later come last, so the lease columns are found by name (QueueDef.lease_column).
 *
 * The header and the body are also the columns of the type dbqueue.message and of the result of
 * dbqueue.receive(), and they travel in frames and parcels. Those forms are released, so they
 * cannot follow a change here. test/sql/header.sql holds the SQL ones equal to this list.
 */
#ifndef DBQUEUE_HEADER_H
#define DBQUEUE_HEADER_H

/* No field of a message type may start with this. */
#define HEADER_PREFIX "msg_"

/* COLUMN(constant, name, type, is NOT NULL) */
#define MESSAGE_COLUMN_LIST(COLUMN) \
	COLUMN(MSG_NO, "msg_no", INT8OID, true) \
	COLUMN(MSG_ID, "msg_id", INT8OID, true) \
	COLUMN(MSG_TYPE, "msg_type", TEXTOID, true) \
	COLUMN(MSG_SUBJECT, "msg_subject", TEXTOID, false) \
	COLUMN(MSG_PRIORITY, "msg_priority", INT4OID, true) \
	COLUMN(MSG_TIME, "msg_time", TIMESTAMPTZOID, true) \
	COLUMN(MSG_SENDER, "msg_sender", TEXTOID, true) \
	COLUMN(MSG_ORIGIN, "msg_origin", TEXTOID, false) \
	COLUMN(MSG_HEADERS, "msg_headers", JSONBOID, false) \
	COLUMN(MSG_DUE, "msg_due", TIMESTAMPTZOID, false) \
	COLUMN(MSG_EXPIRES, "msg_expires", TIMESTAMPTZOID, false) \
	COLUMN(MSG_ATTEMPTS, "msg_attempts", INT4OID, true) \
	COLUMN(MSG_BODY, "body", JSONBOID, true)

/* These belong to the row and not to the message, so they do not travel; see queue/take/lease.h. */
#define LEASE_COLUMN_LIST(COLUMN) \
	COLUMN(LEASE_NONCE, "msg_lease", INT8OID, false) \
	COLUMN(LEASE_HOLDER, "msg_holder", TEXTOID, false) \
	COLUMN(LEASE_ERROR, "msg_error", TEXTOID, false)

#define COLUMN_CONSTANT(constant, name, type, is_required) constant,

/* A column's place in a Message and in a row, counting from 0. A visible queue has no MSG_BODY. */
typedef enum MessageColumn
{
	MESSAGE_COLUMN_LIST(COLUMN_CONSTANT)
} MessageColumn;

/* An index into lease_columns. */
typedef enum LeaseColumn
{
	LEASE_COLUMN_LIST(COLUMN_CONSTANT)
} LeaseColumn;

#define HEADER_COLUMNS MSG_BODY
#define MESSAGE_COLUMNS (MSG_BODY + 1)

typedef struct HeaderColumn
{
	const char *name;
	Oid type;
	bool is_required;
} HeaderColumn;

extern const HeaderColumn message_columns[MESSAGE_COLUMNS];
extern const HeaderColumn lease_columns[];

#endif
