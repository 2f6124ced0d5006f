/* The format csv. libcsv splits the rows; it is fed line by line, so that lines can be counted. */
#include <csv.h>
#include <ctype.h>

#include "cli/enqueue/table.h"

/* libcsv grows a cell by this much at a time. */
#define CELL_GROWTH_BYTES ((size_t) 64 * 1024)

typedef struct Csv
{
	Reader *reader;
	struct csv_parser parser;
	Table table;
	char file_ending[3]; /* that of the first line */

	Row row;
	int64_t row_line;
	size_t row_bytes; /* that have been fed; 0 between rows */
	bool has_text;
	bool has_stopped;
} Csv;

static void
on_cell(void *text, size_t length, void *context)
{
	Csv *csv = context;
	Buffer *cells = &csv->row.cells;

	buffer_add(cells, (Span){text, (char *) text + length});
	csv->has_text |= strspn(cells->text + cells->length - length, " \t\r\n") < length;
	buffer_add_zero(cells);
	csv->row.count++;
}

static void
on_row(int ending, void *context)
{
	Csv *csv = context;

	(void) ending;
	if (csv->has_text && !csv->has_stopped)
	{
		csv->reader->place.line = csv->row_line;
		csv->has_stopped = !table_add_row(&csv->table, &csv->row);
	}
	buffer_set_length(&csv->row.cells, 0);
	csv->row.count = csv->row_bytes = 0;
	csv->has_text = false;
}

static bool
refuse_row(Csv *csv, const char *problem)
{
	csv->reader->place.line = csv->row_line;
	return reader_refuse(csv->reader, "%s", problem);
}

static size_t
parse(Csv *csv, const char *text, size_t length, bool is_strict)
{
	csv_set_opts(&csv->parser, CSV_REPALL_NL | CSV_STRICT_FINI | (is_strict ? CSV_STRICT : 0));
	return csv_parse(&csv->parser, text, length, on_cell, on_row, csv);
}

/*
 * In a cell that does not start with a quote, one can only be meant as it stands, as in 27"
 * monitor. In a quoted cell, a stray quote leaves it open where the cell ends.
 */
static bool
feed(Csv *csv, Span text)
{
	while ((text.start += parse(csv, text.start, span_length(text), true)) < text.end)
	{
		if (csv_error(&csv->parser) != CSV_EPARSE)
			return refuse_row(csv, csv_strerror(csv_error(&csv->parser)));
		if (csv->parser.quoted)
			return refuse_row(csv, "a quoted cell is not closed properly; end it with a quote just "
								   "before the delimiter, and double each quote within it");
		text.start += parse(csv, text.start, 1, false);
	}
	return !csv->has_stopped;
}

/* Excel's line "sep=;". Returns the delimiter that it names, or 0 for any other line. */
static char
declared_delimiter(Span line)
{
	if (span_length(line) == 7 && line.start[0] == '"' && line.end[-1] == '"')
		line = (Span){line.start + 1, line.end - 1};
	if (span_length(line) != 5 || strncasecmp(line.start, "sep=", 4) != 0 || line.start[4] == '"')
		return '\0';
	return line.start[4];
}

static bool
use_declared_delimiter(Csv *csv, char delimiter)
{
	FileOptions *options = &csv->reader->options;

	if (options->delimiter != '\0' && options->delimiter != delimiter)
		return refuse_row(csv, "the file names another delimiter; leave out --delimiter");
	options->delimiter = delimiter;
	csv_set_delim(&csv->parser, (unsigned char) delimiter);
	return true;
}

/* A queue of the type json would take any line as a header, so the likely mistakes are named here.
 */
static bool
check_first_line(Csv *csv, Span line)
{
	Reader *reader = csv->reader;
	const char *text = line.start + strspn(line.start, " ");
	const char *flag = likelier_delimiter(line, (char) csv_get_delim(&csv->parser),
										  reader->options.delimiter != '\0');

	if (text[0] == '{')
		return refuse_row(csv, "the input looks like JSON Lines; for that, give --format jsonl");
	if (text[0] == '[' && !isalpha((unsigned char) text[1]))
		return refuse_row(csv, "the input looks like a JSON array; for that, give --format array");
	if (flag == NULL)
		return true;
	reader->place.line = csv->row_line;
	return reader_refuse(reader, "the header \"%s\" seems to have another delimiter; give %s",
						 excerpt_of(line).text, flag);
}

static bool
read_line(Csv *csv, int64_t number, Span line, Span ending)
{
	if (csv->row_bytes == 0)
	{
		csv->row_line = number;
		while (strncmp(line.start, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0)
			line.start += strlen(BYTE_ORDER_MARK);
	}
	if (csv->row_bytes == 0 && csv->table.columns == NULL)
	{
		if (declared_delimiter(line) != '\0')
			return use_declared_delimiter(csv, declared_delimiter(line));
		if (!check_first_line(csv, line))
			return false;
	}

	csv->row_bytes += span_length(line) + 1;
	if (csv->row_bytes > csv->reader->input.limit)
	{
		csv->reader->place.line = csv->row_line;
		return reader_refuse(csv->reader, "the row is longer than %d MB; a quote may not be closed",
							 MAX_RECORD_MEGABYTES);
	}
	if (!feed(csv, line))
		return false;

	/* The file's own line ending is an LF in a cell too, so it does not matter where it was saved.
	 */
	if (csv->file_ending[0] == '\0')
		memcpy(csv->file_ending, ending.start, span_length(ending));
	return feed(csv, span_length(ending) == 0 || span_equals(ending, csv->file_ending)
						 ? span_of("\n")
						 : ending);
}

static bool
read_rows(Csv *csv)
{
	Reader *reader = csv->reader;
	Input *input = &reader->input;
	Span line;
	Span ending;

	for (int64_t number = 1; input_next_line(input, &line, &ending); number++)
	{
		if (!read_line(csv, number, line, ending))
			return false;
	}
	if (input->is_too_long)
		reader->place.line = input->line;
	if (!reader_check_input(reader, "row"))
		return false;
	if (csv->row_bytes > 0)
		return refuse_row(csv, "a quote that opens in this row is never closed");
	return table_finish(&csv->table);
}

bool
read_csv(Reader *reader, int descriptor)
{
	Csv csv = {.reader = reader, .table.reader = reader};

	input_open(&reader->input, descriptor, (size_t) MAX_RECORD_MEGABYTES << 20);
	csv_init(&csv.parser, 0);
	csv_set_blk_size(&csv.parser, CELL_GROWTH_BYTES);
	if (reader->options.delimiter != '\0')
		csv_set_delim(&csv.parser, (unsigned char) reader->options.delimiter);

	bool is_read = read_rows(&csv);

	csv_free(&csv.parser);
	table_free(&csv.table);
	buffer_free(&csv.row.cells);
	return is_read;
}
