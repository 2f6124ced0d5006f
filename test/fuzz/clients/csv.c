/*
 * The command's reader of CSV. Each body must be a JSON object of the type's fields. As a quoted
 * cell, any text must come back as it is, and any number that strtod reads must keep its value.
 */
#include <math.h>

#include "files.h"

static void
check_bodies(FileOptions options, const Fields *fields, const uint8_t *data, size_t size)
{
	json_t *bodies = bodies_of(read_csv, options, fields, data, size);

	for (size_t i = 0; i < json_array_size(bodies); i++)
	{
		json_error_t error;
		json_t *body = json_loads(json_string_value(json_array_get(bodies, i)),
								  JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &error);

		CHECK(body != NULL || json_error_code(&error) == json_error_numeric_overflow ||
			  json_error_code(&error) == json_error_stack_overflow);
		CHECK(fields->count == 0 || json_object_size(body) <= (size_t) fields->count);
		json_decref(body);
	}
	accepted += bodies != NULL;
	json_decref(bodies);
}

/* The body that comes of the text as the one cell of that field, or NULL. */
static json_t *
read_as_cell(const char *field, const char *text)
{
	Buffer file = {0};

	buffer_printf(&file, "%s\n\"", field);
	for (; *text != '\0'; text++)
		buffer_printf(&file, "%s%c", *text == '"' ? "\"" : "", *text);
	buffer_add_text(&file, "\"\n");

	json_t *bodies =
		bodies_of(read_csv, (FileOptions){.format = FORMAT_CSV}, &typed, file.text, file.length);
	json_t *body = json_array_size(bodies) == 1 ? parsed_body(bodies, 0) : NULL;

	json_decref(bodies);
	buffer_free(&file);
	return body;
}

static void
check_cell(const char *text)
{
	json_t *string = json_string(text);
	json_t *body = read_as_cell("t", text);
	char *end;
	double number = strtod(text, &end);

	if (string != NULL && text[strspn(text, " \t\r\n")] != '\0')
		CHECK(json_equal(json_object_get(body, "t"), string));
	json_decref(string);
	json_decref(body);

	for (const char *const *field = (const char *const[]){"i", "n", NULL}; *field != NULL; field++)
	{
		body = read_as_cell(*field, text);
		if (*end == '\0' && isfinite(number) && json_is_number(json_object_get(body, *field)))
			CHECK(json_number_value(json_object_get(body, *field)) == number);
		json_decref(body);
	}
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FileOptions plain = {.format = FORMAT_CSV};
	char *text = strndup((const char *) data, size);

	check_bodies(plain, &untyped, data, size);
	check_bodies(plain, &typed, data, size);
	check_bodies((FileOptions){FORMAT_CSV, ';', 1 + size % 3, true}, &typed, data, size);
	check_cell(text);
	free(text);
	return 0;
}
