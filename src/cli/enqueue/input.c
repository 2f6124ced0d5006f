#include <errno.h>
#include <unistd.h>

#include "cli/enqueue/input.h"

#define NOT_UTF8 \
	"found bytes that are not UTF-8; save the input as UTF-8, in a spreadsheet as \"CSV UTF-8\""

void
input_open(Input *input, int descriptor, size_t limit)
{
	*input = (Input){.line = 1, .descriptor = descriptor, .limit = limit};
	buffer_set_length(&input->text, 0);
}

void
input_close(Input *input)
{
	if (input->converter != NULL)
		iconv_close(input->converter);
	buffer_free(&input->text);
}

Span
input_window(const Input *input)
{
	return (Span){input->text.text + input->start, input->text.text + input->text.length};
}

/* Neither byte of UTF-16's mark occurs in UTF-8. */
static bool
open_converter(Input *input)
{
	if (input->raw_length < 2 && (unsigned char) input->raw[0] >= 0xFE)
		return false;
	input->is_utf16 =
		memcmp(input->raw, "\xFF\xFE", 2) == 0 || memcmp(input->raw, "\xFE\xFF", 2) == 0;

	iconv_t converter = iconv_open("UTF-8", !input->is_utf16		  ? "UTF-8"
											: input->raw[0] == '\xFF' ? "UTF-16LE"
																	  : "UTF-16BE");

	if ((intptr_t) converter == -1)
		input->flaw = "the C library cannot convert the input to UTF-8";
	else
		input->converter = converter;
	return input->flaw == NULL;
}

/* The bytes of a character that is not whole yet stay in `raw`. */
static void
convert(Input *input)
{
	size_t room = 2 * input->raw_length;
	char *from = input->raw;
	char *first = buffer_reserve(&input->text, room);
	char *to = first;

	if (iconv(input->converter, &from, &input->raw_length, &to, &room) == (size_t) -1 &&
		errno != EINVAL)
		input->flaw = input->is_utf16 ? "invalid UTF-16: half of a surrogate pair" : NOT_UTF8;
	memmove(input->raw, from, input->raw_length);

	size_t length = strnlen(first, (size_t) (to - first));

	if (first + length < to)
		input->flaw = "found a zero byte; save the input as UTF-8, and not compressed or as a "
					  "workbook";
	buffer_set_length(&input->text, input->text.length + length);
}

static void
read_chunk(Input *input)
{
	ssize_t count = read(input->descriptor, input->raw + input->raw_length,
						 sizeof(input->raw) - input->raw_length);

	input->is_at_end = count == 0;
	if (count < 0)
		input->flaw = strerror(errno);
	else if (count == 0 && input->raw_length > 0)
		input->flaw = input->is_utf16 ? "the input ends within a UTF-16 character" : NOT_UTF8;
	else if (count > 0)
	{
		input->raw_length += (size_t) count;
		if (input->converter != NULL || open_converter(input))
			convert(input);
	}
}

static bool
is_within_limit(Input *input, size_t length)
{
	input->is_too_long |= length > input->limit;
	return !input->is_too_long;
}

bool
input_widen(Input *input)
{
	size_t length = input->text.length - input->start;

	if (!is_within_limit(input, length))
		return false;
	if (input->start > 0)
		memmove(input->text.text, input->text.text + input->start, length);
	input->start = 0;
	buffer_set_length(&input->text, length);

	while (input->text.length == length && input->flaw == NULL && !input->is_at_end)
		read_chunk(input);
	if (input->text.length > length)
		return true;
	input->problem = input->flaw;
	return false;
}

int64_t
input_line_at(const Input *input, size_t offset)
{
	const char *text = input_window(input).start;
	bool follows_cr = input->follows_cr;
	int64_t line = input->line;

	for (size_t i = 0; i < offset; i++)
	{
		line += text[i] == '\r' || (text[i] == '\n' && !follows_cr);
		follows_cr = text[i] == '\r';
	}
	return line;
}

void
input_consume(Input *input, size_t length)
{
	if (length == 0)
		return;
	input->line = input_line_at(input, length);
	input->start += length;
	input->follows_cr = input->text.text[input->start - 1] == '\r';
}

char
input_skip_space(Input *input)
{
	for (;;)
	{
		const char *text = input_window(input).start;
		size_t length = strncmp(text, BYTE_ORDER_MARK, strlen(BYTE_ORDER_MARK)) == 0
							? strlen(BYTE_ORDER_MARK)
							: strspn(text, " \t\r\n");

		input_consume(input, length);
		if (length == 0 && (*text != '\0' || !input_widen(input)))
			return *input_window(input).start;
	}
}

bool
input_next_line(Input *input, Span *line, Span *ending)
{
	size_t length = 0;
	bool is_whole;

	/* What follows a CR tells whether it is the whole ending. */
	do
	{
		const char *text = input_window(input).start;

		length += strcspn(text + length, "\r\n");
		is_whole = text[length] == '\n' || (text[length] == '\r' && text[length + 1] != '\0');
	} while (!is_whole && input_widen(input));

	const char *end = input_window(input).start + length;

	if (!is_within_limit(input, length))
		return false;
	if (*end == '\0' && (length == 0 || input->problem != NULL))
		return false;

	/* A flaw behind a CR belongs to the next line, and is met again there. */
	input->problem = NULL;
	*line = (Span){end - length, end};
	*ending = (Span){end, end + (end[0] == '\r' && end[1] == '\n' ? 2 : end[0] != '\0')};
	input->start += length + span_length(*ending);
	input->follows_cr = false;
	input->line++;
	return true;
}
