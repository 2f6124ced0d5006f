/* Matches the headings of a CSV file with the fields of the message type. */
#ifndef DBQUEUE_CLI_HEADER_H
#define DBQUEUE_CLI_HEADER_H

#include "cli/enqueue/reader.h"

typedef struct Column
{
	const char *heading;
	Field *field; /* NULL for the type json, whose values are all strings */
	Buffer key;	  /* in JSON; empty if the column has no heading */
	double sum;	  /* of its numbers so far */
	bool has_rounded_code;
} Column;

/* Fills in each column's field and key from its heading. Returns false if it refuses one. */
extern bool header_match(Reader *reader, Column *columns, size_t count);

#endif
