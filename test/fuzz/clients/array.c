/* The command's reader of a JSON array must agree with Jansson, which reads the array whole. */
#include "files.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	FileOptions options = {.format = FORMAT_ARRAY};
	json_t *bodies = bodies_of(read_json_array, options, &untyped, data, size);
	json_t *whole = json_loadb((const char *) data, size, JSON_ANY_TEXT, NULL);

	/* Jansson can pass over a zero byte. Only the reader knows byte-order marks. */
	if (json_is_array(whole) && memchr(data, 0, size) == NULL)
	{
		CHECK(bodies != NULL && json_array_size(bodies) == json_array_size(whole));
		for (size_t i = 0; i < json_array_size(whole); i++)
		{
			json_t *body = parsed_body(bodies, i);

			CHECK(json_equal(body, json_array_get(whole, i)));
			json_decref(body);
		}
	}
	else if (bodies != NULL)
		CHECK(data[0] >= 0xFE || memmem(data, size, BYTE_ORDER_MARK, 3) != NULL || size > 4000);
	accepted += bodies != NULL;
	json_decref(bodies);
	json_decref(whole);
	json_decref(bodies_of(read_json_array, options, &typed, data, size));
	return 0;
}
