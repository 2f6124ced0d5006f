#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <strings.h>

#include "cli/enqueue/dates.h"
#include "cli/enqueue/json_body.h"
#include "cli/enqueue/numbers.h"
#include "cli/enqueue/table.h"

static Span
trimmed(Span text)
{
	while (text.start < text.end && strchr(" \t\r\n", text.start[0]) != NULL)
		text.start++;
	while (text.start < text.end && strchr(" \t\r\n", text.end[-1]) != NULL)
		text.end--;
	return text;
}

/* The list ends with NULL. */
static bool
is_one_of(Span text, const char *const *words)
{
	while (*words != NULL && (strlen(*words) != span_length(text) ||
							  strncasecmp(*words, text.start, span_length(text)) != 0))
		words++;
	return *words != NULL;
}

static bool
read_header(Table *table, const Row *row)
{
	if (row->count > MAX_COLUMNS)
		return reader_refuse(table->reader, "the header has more than %d columns", MAX_COLUMNS);

	/* The copy has the headings without the spaces around them. */
	for (const char *cell = row->cells.text; table->header.count < row->count;
		 cell += strlen(cell) + 1)
	{
		buffer_add(&table->header.cells, trimmed(span_of(cell)));
		buffer_add_zero(&table->header.cells);
		table->header.count++;
	}

	const char *heading = table->header.cells.text;

	table->columns = require_memory(calloc(row->count + 1, sizeof(Column)));
	for (size_t i = 0; i < row->count; i++, heading += strlen(heading) + 1)
		table->columns[i].heading = heading;
	return header_match(table->reader, table->columns, row->count);
}

static bool
add_string(Reader *reader, Span text)
{
	return buffer_add_json_string(&reader->body, text) ||
		   reader_refuse(reader, "found bytes that are not UTF-8");
}

/* The text is checked first, or it could reach beyond its own field in the body. */
static bool
add_json(Reader *reader, Field *field, Span text)
{
	json_error_t error;
	json_t *value = json_loadb(text.start, span_length(text), JSON_ANY_TEXT, &error);

	if (value == NULL)
		return reader_refuse(reader, "field \"%s\": \"%s\" is not JSON: %s", field->name,
							 excerpt_of(text).text, excerpt_of(span_of(error.text)).text);
	json_decref(value);
	return json_body_add_value(reader, field, text);
}

static bool
add_boolean(Reader *reader, Span text)
{
	static const char *const truths[] = {"true", "t",	 "yes",		  "y",	  "on",	  "1",
										 "wahr", "vrai", "verdadero", "vero", "waar", NULL};
	static const char *const falsehoods[] = {"false",  "f",	   "no",	"n",	  "off", "0",
											 "falsch", "faux", "falso", "onwaar", NULL};

	if (!is_one_of(text, truths) && !is_one_of(text, falsehoods))
		return add_string(reader, text);
	buffer_add_text(&reader->body, is_one_of(text, truths) ? "true" : "false");
	return true;
}

static bool
add_number(Table *table, Column *column, Span text)
{
	Buffer *body = &table->reader->body;
	size_t start = body->length;

	if (!numbers_read(table->reader, column->field, text, body))
		return false;

	double number = strtod(body->text + start, NULL);

	table->has_sum |= number != 0 && fabs(number - column->sum) < 0.01 + fabs(number) * 1e-9;
	column->sum += number;
	return true;
}

/* An array is JSON, or PostgreSQL's own literal in braces. */
static bool
add_value(Table *table, Column *column, Span text)
{
	Reader *reader = table->reader;
	Field *field = column->field;

	if (field == NULL)
		return add_string(reader, text);
	if (field->is_array ? text.start[0] == '[' : field->kind == FIELD_JSON)
		return add_json(reader, field, text);
	buffer_set_length(&reader->scratch, 0);
	if (field_is_date(field))
		return dates_settle(reader, field, text, &reader->scratch) &&
			   add_string(reader, buffer_span(&reader->scratch));
	if (field_is_interval(field))
		return numbers_settle_interval(reader, field, text, &reader->scratch) &&
			   add_string(reader, buffer_span(&reader->scratch));
	if (field->is_array || field->kind == FIELD_TEXT)
		return add_string(reader, text);
	return field->kind == FIELD_BOOLEAN ? add_boolean(reader, text)
										: add_number(table, column, text);
}

/* A spreadsheet takes a barcode for a number, and saves it as 4.00123E+12. */
static void
warn_of_rounded_code(Reader *reader, Column *column, Span text)
{
	if (column->has_rounded_code || fnmatch("[1-9][.,][0-9]*E+[12][0-9]", text.start, 0) != 0)
		return;
	column->has_rounded_code = true;
	reader_warn(reader, "field \"%s\": \"%s\" looks like a code that a spreadsheet has rounded",
				column->field->name, excerpt_of(text).text);
}

static bool
add_cell(Table *table, size_t position, Span text)
{
	static const char *const totals[] = {
		"total",	   "totals",   "total:",		"grand total",
		"sum",		   "summe",	   "gesamt",		"gesamtergebnis",
		"gesamtsumme", "ergebnis", "total general", "total général",
		"eindtotaal",  "totaal",   "totale",		NULL};
	Reader *reader = table->reader;
	Column *column = &table->columns[position];
	bool is_first = reader->body.length == 1;

	if (column->field == NULL ? column->key.length == 0
							  : column->field->kind != FIELD_TEXT || column->field->is_array)
		text = trimmed(text);
	if (span_length(text) == 0)
		return true;
	if (column->key.length == 0)
		return reader_refuse(
			reader,
			"\"%s\" is in column %zu, which has no name; the first row must be the "
			"header, with no title above it",
			excerpt_of(text).text, position + 1);

	if (column->field != NULL && column->field->kind == FIELD_TEXT)
		warn_of_rounded_code(reader, column, text);
	table->is_called_total |= is_first && is_one_of(text, totals);
	buffer_add_text(&reader->body, is_first ? "" : ",");
	buffer_add(&reader->body, buffer_span(&column->key));
	buffer_add_text(&reader->body, ":");
	return add_value(table, column, text);
}

/* Even an empty cell too many or too few may mean that the others have slipped. */
static bool
refuse_ragged(const Table *table, const Row *row)
{
	const char *remedy = "give every row a cell for each column, empty or not";

	if (row->count > table->header.count)
		remedy = table->header.count == 1 && table->rows == 0
					 ? "the first row must be the header, with no title above it"
					 : "put a value that holds the delimiter in quotes, or give the right "
					   "--delimiter";
	return reader_refuse(table->reader, "the row has %zu cell%s, but the header has %zu; %s",
						 row->count, row->count == 1 ? "" : "s", table->header.count, remedy);
}

static bool
repeats_header(const Table *table, const Row *row)
{
	return row->count > 1 && row->cells.length == table->header.cells.length &&
		   memcmp(row->cells.text, table->header.cells.text, row->cells.length) == 0;
}

bool
table_add_row(Table *table, const Row *row)
{
	Reader *reader = table->reader;
	const char *cell = row->cells.text;

	if (table->columns == NULL)
		return read_header(table, row);
	if (row->count != table->header.count)
		return refuse_ragged(table, row);
	if (repeats_header(table, row))
		return reader_refuse(reader, "the row repeats the header; if files were joined, remove it");

	table->is_called_total = table->has_sum = false;
	buffer_set_length(&reader->body, 0);
	buffer_add_text(&reader->body, "{");
	for (size_t i = 0; i < row->count; i++, cell += strlen(cell) + 1)
	{
		if (!add_cell(table, i, span_of(cell)))
			return false;
	}
	buffer_add_text(&reader->body, "}");
	table->rows++;
	return reader->send(reader, buffer_span(&reader->body));
}

bool
table_finish(Table *table)
{
	Reader *reader = table->reader;

	if (table->is_called_total && table->has_sum)
		return reader_refuse(reader, "the last row holds the totals of the others; remove it");
	if (table->is_called_total && table->rows > 1)
		reader_warn(reader, "the last row looks like a row of totals, and is read as a message");
	return numbers_finish(reader);
}

void
table_free(Table *table)
{
	for (size_t i = 0; table->columns != NULL && i < table->header.count; i++)
		buffer_free(&table->columns[i].key);
	free(table->columns);
	buffer_free(&table->header.cells);
}
