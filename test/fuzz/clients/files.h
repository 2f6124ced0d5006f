/* What the fuzzers of the formats of dbqueue enqueue share. */
#ifndef DBQUEUE_FUZZ_FILES_H
#define DBQUEUE_FUZZ_FILES_H

#include <inttypes.h>
#include <jansson.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "cli/enqueue/json_body.h"
#include "fuzz.h"

typedef bool (*Format)(Reader *reader, int descriptor);

/* A field of each kind, named by one letter so that the fuzzer finds them. */
static const Fields typed = {.count = 10,
							 .items = {{"t", FIELD_TEXT, false, INT_MAX, 0},
									   {"i", FIELD_INTEGER, false, INT_MAX, 0},
									   {"n", FIELD_DECIMAL, false, 2, 0},
									   {"m", FIELD_MONEY, false, 2, 0},
									   {"b", FIELD_BOOLEAN, false, INT_MAX, 0},
									   {"j", FIELD_JSON, false, INT_MAX, 0},
									   {"d", FIELD_DATE, false, INT_MAX, 0},
									   {"s", FIELD_TIMESTAMP, false, INT_MAX, 0},
									   {"v", FIELD_INTERVAL, false, INT_MAX, 0},
									   {"a", FIELD_DATE, true, INT_MAX, 0}}};
static const Fields untyped;

static bool
collect_body(Reader *reader, Span body)
{
	CHECK(reader->place.line > 0 && memchr(body.start, '\0', span_length(body)) == NULL);
	json_array_append_new(reader->context, json_stringn_nocheck(body.start, span_length(body)));
	return true;
}

static void
ignore_warning(Reader *reader, const char *warning)
{
	CHECK(reader->place.line > 0 && warning[0] != '\0');
}

/* The text of each body, or NULL if the input is refused. */
static json_t *
bodies_of(Format read_format, FileOptions options, const Fields *fields, const void *data,
		  size_t size)
{
	int descriptor = memfd_create("input", 0);
	Reader reader = {.options = options,
					 .fields = *fields,
					 .server_order = DATE_ORDER_MDY,
					 .send = collect_body,
					 .warn = ignore_warning,
					 .context = json_array()};

	CHECK(descriptor >= 0 && pwrite(descriptor, data, size, 0) == (ssize_t) size);

	bool is_read = read_format(&reader, descriptor);

	CHECK(is_read ? reader.problem[0] == '\0' : reader.problem[0] != '\0' && reader.place.line > 0);
	reader_free(&reader);
	close(descriptor);
	if (is_read)
		return reader.context;
	json_decref(reader.context);
	return NULL;
}

static inline json_t *
parsed_body(const json_t *bodies, size_t index)
{
	return json_loads(json_string_value(json_array_get(bodies, index)), JSON_ANY_TEXT, NULL);
}

#endif
