/* Messages and replies from the server. Where Jansson reads the same text, the two must agree. */
#include <jansson.h>
#include <string.h>

#include "client/decode.h"
#include "fuzz.h"

static void
check_message(const dbqueue_message *message)
{
	const char *texts[] = {message->type,	 message->subject, message->time, message->sender,
						   message->origin,	 message->headers, message->due,  message->expires,
						   message->receipt, message->body,	   message->topic};
	json_t *object = json_loads(message->json, JSON_REJECT_DUPLICATES, NULL);
	size_t length = 0;

	for (size_t i = 0; i < sizeof texts / sizeof *texts; i++)
		length += texts[i] != NULL ? strlen(texts[i]) : 0;
	CHECK(length > 0 && message->no > 0);

	/* The server escapes nothing in a key, so the decoder does not look for that. */
	if (object != NULL && strstr(message->json, "\\u") == NULL)
	{
		json_t *body = json_loads(message->body, JSON_DECODE_ANY, NULL);

		CHECK(json_equal(body, json_object_get(object, "body")));
		CHECK(message->id == json_integer_value(json_object_get(object, "msg_id")));
		CHECK(message->priority == json_integer_value(json_object_get(object, "msg_priority")));
		CHECK(message->attempts == json_integer_value(json_object_get(object, "msg_attempts")));
		json_decref(body);
	}
	json_decref(object);
	accepted++;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Span input = {(const char *) data, (const char *) data + size};
	dbqueue_messages messages = {0};
	dbqueue_error error;
	dbqueue_message *message = decode_message(input, "queue:subject", &error);

	if (message != NULL)
		check_message(message);
	free(message);

	if (decode_reply(&messages, input, &error) != 0)
		CHECK(messages.count == 0 && strcmp(error.sqlstate, "08P01") == 0);
	for (size_t i = 0; i < messages.count; i++)
		check_message(messages.items[i]);
	dbqueue_messages_free(&messages);
	return 0;
}
