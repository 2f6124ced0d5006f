/* The fields of the message type that is being enqueued, as far as reading a file depends on them.
 */
#ifndef DBQUEUE_CLI_FIELDS_H
#define DBQUEUE_CLI_FIELDS_H

#include "cli/cli.h"

/* The server allows a message type 90. */
#define MAX_FIELDS 128

typedef enum FieldKind
{
	FIELD_TEXT, /* or any type that the server alone reads */
	FIELD_INTEGER,
	FIELD_DECIMAL,
	FIELD_MONEY,
	FIELD_BOOLEAN,
	FIELD_JSON,
	FIELD_INTERVAL,
	FIELD_DATE,		/* a date, a timestamp with a zone, or a range */
	FIELD_TIMESTAMP /* without a zone */
} FieldKind;

typedef struct Field
{
	const char *name;
	FieldKind kind; /* for an array, that of its elements */
	bool is_array;
	int scale;		 /* the most decimals that it keeps, or INT_MAX */
	unsigned warned; /* a bit for each Warning that has been given about it */
} Field;

/* The type json has no fields. */
typedef struct Fields
{
	int count;
	Field items[MAX_FIELDS];
	PGresult *names; /* which the caller clears */
} Fields;

/* For a queue and a type that enqueue has accepted. Reports a failure, and returns an exit status.
 */
extern int fields_fetch(Fields *fields, PGconn *conn, const char *queue, const char *message_type);

static inline bool
field_is_number(const Field *field)
{
	return field->kind == FIELD_INTEGER || field->kind == FIELD_DECIMAL ||
		   field->kind == FIELD_MONEY;
}

/* In an array's literal, a comma separates the elements. */
static inline bool
field_is_interval(const Field *field)
{
	return field->kind == FIELD_INTERVAL && !field->is_array;
}

static inline bool
field_is_date(const Field *field)
{
	return field->kind == FIELD_DATE || field->kind == FIELD_TIMESTAMP;
}

#endif
