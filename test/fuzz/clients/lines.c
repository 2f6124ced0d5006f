/* The command's reader of JSON Lines. UTF-16 must give the same lines as its UTF-8 from iconv. */
#include <iconv.h>
#include <string.h>

#include "cli/lines.h"
#include "fuzz.h"

/* All lines with their numbers, or NULL if the input is refused. */
static char *
read_all(const void *data, size_t size)
{
	LineReader reader = {.stream = fmemopen((void *) data, size, "r")};
	char *all = NULL;
	size_t length;
	FILE *out = open_memstream(&all, &length);

	CHECK(reader.stream != NULL && out != NULL);
	for (const char *line; (line = lines_next(&reader)) != NULL;)
	{
		CHECK(*line != '\0' && strpbrk(line, "\r\n") == NULL);
		fprintf(out, "%lld %s\n", (long long) reader.number, line);
	}
	fclose(out);
	fclose(reader.stream);
	lines_free(&reader);
	if (reader.problem == NULL)
		return all;
	free(all);
	return NULL;
}

static void
check_utf16(const uint8_t *data, size_t size, const char *lines)
{
	static iconv_t converters[2];
	iconv_t *converter = &converters[data[0] == 0xFF];
	size_t room = 2 * size;
	char *utf8 = malloc(room);
	char *from = (char *) data;
	char *to = utf8;

	if (*converter == NULL)
		*converter = iconv_open("UTF-8", data[0] == 0xFF ? "UTF-16LE" : "UTF-16BE");
	CHECK(iconv(*converter, &from, &size, &to, &room) == 0);

	char *expected = read_all(utf8, to - utf8);

	CHECK(expected != NULL && strcmp(lines, expected) == 0);
	free(expected);
	free(utf8);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char *lines = size > 0 ? read_all(data, size) : NULL;

	if (lines != NULL && data[0] >= 0xFE)
		check_utf16(data, size, lines);
	accepted += lines != NULL;
	free(lines);
	return 0;
}
