/* Splits the input of dbqueue enqueue into lines, and converts UTF-16 to UTF-8. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "cli/lines.h"

/* No jsonb value can be larger. */
#define MAX_LINE_BYTES ((size_t) 256 * 1024 * 1024)

#define UTF8_MARK "\xEF\xBB\xBF"

static void
append_byte(LineReader *reader, int byte)
{
	if (reader->length + 1 >= reader->capacity)
	{
		size_t capacity = reader->capacity > 0 ? 2 * reader->capacity : 1024;
		char *text = capacity <= MAX_LINE_BYTES ? realloc(reader->text, capacity) : NULL;

		if (text == NULL)
		{
			reader->problem =
				capacity > MAX_LINE_BYTES ? "the line is longer than 256 MB" : "out of memory";
			return;
		}
		reader->text = text;
		reader->capacity = capacity;
	}
	reader->text[reader->length++] = (char) byte;
	reader->text[reader->length] = '\0';
}

/* Appends a code point in UTF-8. */
static void
append_character(LineReader *reader, int code)
{
	static const int first_bits[] = {0x00, 0xC0, 0xE0, 0xF0};
	int following = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);

	append_byte(reader, first_bits[following] | code >> (6 * following));
	while (following-- > 0)
		append_byte(reader, 0x80 | (code >> (6 * following) & 0x3F));
}

static int
read_utf16_unit(LineReader *reader)
{
	int first = getc_unlocked(reader->stream);
	int second = first != EOF ? getc_unlocked(reader->stream) : EOF;

	if (second == EOF)
	{
		if (first != EOF)
			reader->problem = "the input ends within a UTF-16 character";
		return EOF;
	}
	return reader->encoding == LINES_UTF16_BIG ? first << 8 | second : second << 8 | first;
}

static int
read_utf16_character(LineReader *reader)
{
	int unit = read_utf16_unit(reader);

	if (unit < 0xD800 || unit > 0xDFFF)
		return unit;

	int low = read_utf16_unit(reader);

	if (unit < 0xDC00 && low >= 0xDC00 && low <= 0xDFFF)
		return 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
	reader->problem = "invalid UTF-16: half of a surrogate pair";
	return EOF;
}

/*
 * Looks for UTF-16's byte-order mark. One byte tells, since neither of its bytes occurs in UTF-8.
 */
static void
detect_encoding(LineReader *reader)
{
	int first = getc_unlocked(reader->stream);

	if (first != 0xFF && first != 0xFE)
		(void) ungetc(first, reader->stream);
	else if (getc_unlocked(reader->stream) == (first ^ 1))
		reader->encoding = first == 0xFF ? LINES_UTF16_LITTLE : LINES_UTF16_BIG;
	else
		reader->problem = "the input is not UTF-8";
}

static void
read_line(LineReader *reader)
{
	reader->length = 0;
	if (reader->number++ == 0)
		detect_encoding(reader);
	while (reader->problem == NULL)
	{
		bool is_utf8 = reader->encoding == LINES_UTF8;
		int next = is_utf8 ? getc_unlocked(reader->stream) : read_utf16_character(reader);
		bool completes_crlf = next == '\n' && reader->follows_cr;

		reader->follows_cr = next == '\r';
		reader->is_at_end = next == EOF;
		if (completes_crlf)
			continue;
		if (next == EOF && ferror(reader->stream))
			reader->problem = strerror(errno);
		if (next == EOF || next == '\n' || next == '\r')
			return;
		if (next == '\0')
			reader->problem = "found a zero byte; save the input as UTF-8, and not compressed";
		else if (is_utf8)
			append_byte(reader, next);
		else
			append_character(reader, next);
	}
}

const char *
lines_next(LineReader *reader)
{
	while (!reader->is_at_end)
	{
		read_line(reader);
		if (reader->problem != NULL)
			break;

		const char *line = reader->length > 0 ? reader->text : "";

		/* Any line may start with a byte-order mark, since several files may have been joined. */
		while (strncmp(line, UTF8_MARK, strlen(UTF8_MARK)) == 0)
			line += strlen(UTF8_MARK);
		if (line[strspn(line, " \t")] != '\0')
			return line;
	}
	return NULL;
}

void
lines_free(LineReader *reader)
{
	free(reader->text);
}
