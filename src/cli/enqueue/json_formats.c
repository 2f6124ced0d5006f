/* The formats jsonl and array. Both only find where each body ends. */
#include <stdio.h>

#include "cli/enqueue/json_body.h"

#define GIVE_ARRAY "for a message from each element of a JSON array, give --format array"
#define REMOVE_REMARK "JSON has no comments or code fences, so remove them"

static bool
starts_remark(char first)
{
	return first == '/' || first == '`';
}

static void
prepare_advice(Reader *reader, Span start)
{
	Span line = {start.start, start.start + strcspn(start.start, "\r\n")};
	const char *delimiter = likelier_delimiter(line, ',', false);

	reader->first_line = reader->input.line;
	if (line.start[0] == '[')
		snprintf(reader->advice, sizeof(reader->advice), GIVE_ARRAY);
	else if (starts_remark(line.start[0]))
		snprintf(reader->advice, sizeof(reader->advice), REMOVE_REMARK);
	else if (line.start[0] != '{')
		snprintf(reader->advice, sizeof(reader->advice), "for a CSV file, give --format csv%s%s",
				 delimiter != NULL ? " " : "", delimiter != NULL ? delimiter : "");
}

bool
read_json_lines(Reader *reader, int descriptor)
{
	Input *input = &reader->input;
	int64_t count = 0;
	Span line;
	Span ending;

	input_open(input, descriptor, (size_t) MAX_LINE_MEGABYTES << 20);

	char first = input_skip_space(input);

	prepare_advice(reader, input_window(input));
	reader->place.line = input->line;

	/* Such a line can be very long, and the server would refuse it only after parsing it. */
	if (first == '[' && reader->fields.count > 0)
		return reader_refuse(reader, "a body of this type must be a JSON object; " GIVE_ARRAY);

	/* Any line may start with a byte-order mark, since several files may have been joined. */
	for (; input_skip_space(input) != '\0'; count++)
	{
		reader->place.line = input->line;
		if (!input_next_line(input, &line, &ending))
			break;
		if (!json_body_send(reader, line))
			return false;
	}
	if (input->is_too_long && first == '[' && count == 0)
		return reader_refuse(reader, "the line is longer than %d MB; " GIVE_ARRAY,
							 MAX_LINE_MEGABYTES);
	if (!reader_check_input(reader, "line"))
		return false;
	if (first == '[' && count == 1 && reader->options.format == FORMAT_NONE)
		reader_warn(reader, "the only line is an array, and is read as one message; " GIVE_ARRAY
							", and else --format jsonl");
	return true;
}

/* Lends the window to the parser, without consuming it. */
typedef struct Loan
{
	Input *input;
	size_t length;
} Loan;

static size_t
lend(void *into, size_t room, void *context)
{
	Loan *loan = context;

	if (loan->length == span_length(input_window(loan->input)) && !input_widen(loan->input))
		return 0;

	Span window = input_window(loan->input);
	size_t left = span_length(window) - loan->length;
	size_t length = left < room ? left : room;

	memcpy(into, window.start + loan->length, length);
	loan->length += length;
	return length;
}

/* Jansson finds the element's end. The server gets the text, since parsing rounds numbers. */
static bool
read_element(Reader *reader)
{
	Input *input = &reader->input;
	Loan loan = {.input = input};
	json_error_t error;
	json_t *element =
		json_load_callback(lend, &loan, JSON_ANY_TEXT | JSON_DISABLE_EOF_CHECK, &error);
	size_t length = error.position > 0 ? (size_t) error.position : 0;
	bool is_valid = element != NULL;

	json_decref(element);
	input->is_too_long |= length > input->limit;
	if (!reader_check_input(reader, "element"))
		return false;
	if (!is_valid)
	{
		reader->place.line = input_line_at(input, length > 0 ? length - 1 : 0);
		return reader_refuse(reader, "invalid JSON: %s", excerpt_of(span_of(error.text)).text);
	}

	const char *start = input_window(input).start;

	input_consume(input, length);
	return json_body_send(reader, (Span){start, start + length});
}

static bool
refuse_here(Reader *reader, const char *problem)
{
	reader->place = (Place){.line = reader->input.line};
	return reader_check_input(reader, "element") && reader_refuse(reader, "%s", problem);
}

static const char *
why_no_array(char first)
{
	if (first == '\0')
		return "the input is empty, and not a JSON array";
	if (starts_remark(first))
		return REMOVE_REMARK;
	if (first == '{')
		return "the input is not a JSON array; for one value on each line, give --format jsonl, "
			   "and take an array out of an object first, as with \"jq .items\"";
	return "the input is not a JSON array; for a CSV file, give --format csv";
}

bool
read_json_array(Reader *reader, int descriptor)
{
	Input *input = &reader->input;

	input_open(input, descriptor, (size_t) MAX_RECORD_MEGABYTES << 20);

	char next = input_skip_space(input);

	if (next != '[')
		return refuse_here(reader, why_no_array(next));
	do
	{
		input_consume(input, 1);
		next = input_skip_space(input);
		if (next == ']' && reader->place.element > 0)
			return refuse_here(reader, "invalid JSON: a comma follows the last element");
		if (next == ']' || next == '\0')
			break;
		reader->place = (Place){input->line, reader->place.element + 1};
		if (next == '[' && reader->fields.count > 0)
			return reader_refuse(reader, "a body of this type must be a JSON object");
		if (!read_element(reader))
			return false;
		next = input_skip_space(input);
	} while (next == ',');

	if (next != ']')
		return refuse_here(reader, next == '\0' ? "the input ends before the array does"
												: "invalid JSON: expected \",\" or \"]\"");
	input_consume(input, 1);
	if (input_skip_space(input) != '\0')
		return refuse_here(reader, "more follows the array; for one value on each line, give "
								   "--format jsonl");
	return reader_check_input(reader, "element");
}
