/* Turns the rows of a CSV file into bodies. The first row is the header, which names the fields. */
#ifndef DBQUEUE_CLI_TABLE_H
#define DBQUEUE_CLI_TABLE_H

#include "cli/enqueue/header.h"

/* As in a spreadsheet. */
#define MAX_COLUMNS 16384

typedef struct Row
{
	Buffer cells; /* each ends with a zero byte */
	size_t count;
} Row;

/* To start, set `reader` and leave the rest zero. */
typedef struct Table
{
	Reader *reader;
	Row header;
	Column *columns; /* NULL until the header has been read */
	int64_t rows;

	/* Whether the latest row looks like one of totals. */
	bool is_called_total;
	bool has_sum;
} Table;

/* Takes a row that is not empty. Returns false if it refuses it, or the sender has stopped. */
extern bool table_add_row(Table *table, const Row *row);

/* Checks what only the end of the input can tell. */
extern bool table_finish(Table *table);

extern void table_free(Table *table);

#endif
