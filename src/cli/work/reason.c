/* Makes bounded, valid text out of whatever a command has written. */
#include <ctype.h>
#include <string.h>

#include "cli/work/reason.h"

#define MAX_SUMMARY_BYTES 400
#define SEPARATOR ": "
#define ELLIPSIS "..."

void
tail_append(Tail *tail, const char *bytes, size_t length)
{
	size_t added = length < sizeof(tail->bytes) ? length : sizeof(tail->bytes);
	size_t room = sizeof(tail->bytes) - added;
	size_t kept = tail->length < room ? tail->length : room;

	memmove(tail->bytes, tail->bytes + tail->length - kept, kept);
	memcpy(tail->bytes + kept, bytes + length - added, added);
	tail->length = kept + added;
}

static bool
is_continuation(char byte)
{
	return (byte & 0xC0) == 0x80;
}

/* The length of the UTF-8 character at `text`, or 0 if it is malformed or a control character. */
static size_t
printable_length(const char *text, size_t available)
{
	/* A lower code point has a shorter form, or is a control character. */
	static const uint32_t lowest[] = {[2] = 0xA0, [3] = 0x800, [4] = 0x10000};
	unsigned char first = (unsigned char) text[0];

	if (first < 0x80)
		return isprint(first) || first == '\t' || first == '\n' || first == '\r';

	size_t length = first >= 0xF0 ? 4 : first >= 0xE0 ? 3 : 2;
	uint32_t code = first & (0xFFU >> length);

	if (first < 0xC0 || length > available)
		return 0;
	for (size_t i = 1; i < length; i++)
	{
		if (!is_continuation(text[i]))
			return 0;
		code = code << 6 | (text[i] & 0x3F);
	}

	bool is_surrogate = code >= 0xD800 && code <= 0xDFFF;

	return code >= lowest[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

/* Writes exactly as many bytes as it reads, and returns their end. */
static char *
copy_as_text(char *out, const char *start, const char *end)
{
	while (start < end)
	{
		size_t length = printable_length(start, (size_t) (end - start));

		if (length > 0)
			out = mempcpy(out, start, length);
		else
			*out++ = '?';
		start += length > 0 ? length : 1;
	}
	return out;
}

void
reason_compose(Reason *reason, const char *summary, const Tail *tail)
{
	char *out = copy_as_text(reason->text, summary, summary + strnlen(summary, MAX_SUMMARY_BYTES));
	const char *start = tail->bytes;
	const char *end = start + tail->length;
	bool is_cut = tail->length == sizeof(tail->bytes);

	while (start < end && isspace((unsigned char) end[-1]))
		end--;
	if (start < end)
	{
		out = stpcpy(out, SEPARATOR);

		const char *limit = reason->text + MAX_REASON_BYTES;

		if (is_cut || end - start > limit - out)
		{
			out = stpcpy(out, ELLIPSIS);
			if (end - start > limit - out)
				start = end - (limit - out);

			/* The cut may have left up to three bytes of a character. */
			for (int i = 0; i < 3 && start < end && is_continuation(*start); i++)
				start++;
		}
		out = copy_as_text(out, start, end);
	}
	*out = '\0';
}

bool
reason_make_ascii(Reason *reason)
{
	char *out = reason->text;
	const char *at = reason->text;

	for (; *at != '\0'; at++)
	{
		if (!is_continuation(*at))
			*out++ = isascii(*at) ? *at : '?';
	}

	/* Every character beyond ASCII has become shorter. */
	*out = '\0';
	return out < at;
}
