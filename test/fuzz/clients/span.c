/* Splitting JSON. Whatever Jansson reads must split into the same members. */
#include <jansson.h>

#include "client/span.h"
#include "fuzz.h"

static void
check_member(Span span, const json_t *expected)
{
	json_t *value = json_loadb(span.start, span_length(span), JSON_DECODE_ANY, NULL);

	CHECK(expected == NULL || json_equal(value, expected));
	json_decref(value);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Span inside = {(const char *) data, (const char *) data + size};
	json_t *whole = json_loadb(inside.start, size, JSON_REJECT_DUPLICATES, NULL);
	void *member = json_object_iter(whole);
	Span key;
	Span value;
	size_t count = 0;
	int found = -1;

	if (span_enter(&inside, '['))
	{
		while ((found = span_next_element(&inside, &value)) > 0)
			check_member(value, json_array_get(whole, count++));
	}
	else if (span_enter(&inside, '{'))
	{
		for (; (found = span_next_member(&inside, &key, &value)) > 0; count++)
		{
			CHECK(key.start <= key.end);
			check_member(value, json_object_iter_value(member));
			member = json_object_iter_next(whole, member);
		}
	}
	if (whole != NULL)
	{
		CHECK(found == 0 && count == json_array_size(whole) + json_object_size(whole));
		accepted++;
	}
	json_decref(whole);
	return 0;
}
