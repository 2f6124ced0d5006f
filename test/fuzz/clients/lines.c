/*
 * The command's reader of JSON Lines. Without flags it refuses no object and changes no byte. With
 * them, it makes no JSON of a line that is none, and adds no member.
 */
#include "files.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FileOptions flags = {.date_order = 1 + size % 3, .has_decimal_comma = true};
	json_t *lines = bodies_of(read_json_lines, (FileOptions){0}, &untyped, data, size);
	json_t *plain = bodies_of(read_json_lines, (FileOptions){0}, &typed, data, size);
	json_t *settled = bodies_of(read_json_lines, flags, &typed, data, size);

	CHECK(lines != NULL || (plain == NULL && settled == NULL));
	for (size_t i = 0; i < json_array_size(lines); i++)
	{
		const char *text = json_string_value(json_array_get(lines, i));
		json_t *line = parsed_body(lines, i);
		json_t *other = settled != NULL ? parsed_body(settled, i) : NULL;

		CHECK(text[0] != '\0' && strpbrk(text, "\r\n") == NULL);
		CHECK(plain != NULL || i > 0 || text[0] == '[');
		CHECK(plain == NULL || json_equal(json_array_get(lines, i), json_array_get(plain, i)));
		CHECK(other == NULL || line != NULL);
		CHECK(json_object_size(other) == (other != NULL ? json_object_size(line) : 0));
		json_decref(line);
		json_decref(other);
	}
	accepted += settled != NULL;
	json_decref(lines);
	json_decref(plain);
	json_decref(settled);
	return 0;
}
