/* Quoting of names, strings and arrays. */
#include <stdlib.h>
#include <string.h>

#include "client/sql/quote.h"

/* Writes the text between quotes. Each character that is in `doubled` is written twice. */
static void
write_quoted(FILE *out, const char *text, char quote, const char *doubled)
{
	fputc(quote, out);
	for (const char *c = text; *c != '\0'; c++)
	{
		if (strchr(doubled, *c) != NULL)
			fputc(*c, out);
		fputc(*c, out);
	}
	fputc(quote, out);
}

void
quote_name(FILE *out, const char *name)
{
	write_quoted(out, name, '"', "\"");
}

void
quote_text(FILE *out, const char *text)
{
	if (strchr(text, '\\') != NULL)
		fputc('E', out);
	write_quoted(out, text, '\'', "'\\");
}

static char *
append_element(char *at, const char *text)
{
	if (text == NULL)
		return stpcpy(at, "NULL");
	*at++ = '"';
	for (; *text != '\0'; text++)
	{
		if (*text == '"' || *text == '\\')
			*at++ = '\\';
		*at++ = *text;
	}
	*at++ = '"';
	return at;
}

char *
quote_array(const char *const *elements, size_t count)
{
	size_t size = sizeof("{}");

	for (size_t i = 0; i < count; i++)
		size += sizeof("NULL,") + (elements[i] != NULL ? 2 * strlen(elements[i]) : 0);

	char *literal = malloc(size);
	char *at = literal;

	if (literal == NULL)
		return NULL;
	*at++ = '{';
	for (size_t i = 0; i < count; i++)
	{
		if (i > 0)
			*at++ = ',';
		at = append_element(at, elements[i]);
	}
	memcpy(at, "}", sizeof("}"));
	return literal;
}
