/* Answers to requests. A failure is {"error": {"code", "message", "detail", "hint"}}. */
#include <stdlib.h>
#include <string.h>

#include "console/routes/reply.h"

#define JSON_TYPE "application/json"

void *
must(void *allocation)
{
	if (allocation == NULL)
	{
		fputs("dbqueue: out of memory\n", stderr);
		_Exit(1);
	}
	return allocation;
}

FILE *
text_open(char **text, size_t *size)
{
	return must(open_memstream(text, size));
}

void
text_close(FILE *stream)
{
	int has_failed = ferror(stream);

	if (fclose(stream) != 0 || has_failed)
		must(NULL);
}

const char *
request_parameter(const Request *request, const char *name)
{
	const char *value =
		MHD_lookup_connection_value(request->connection, MHD_GET_ARGUMENT_KIND, name);

	return value != NULL && *value != '\0' ? value : NULL;
}

Reply
reply_json(unsigned int status, json_t *value)
{
	char *body = must(json_dumps(must(value), JSON_COMPACT));

	json_decref(value);
	return (Reply){status, JSON_TYPE, body, strlen(body)};
}

Reply
reply_copy(Reply reply)
{
	reply.body = memcpy(must(malloc(reply.size)), reply.body, reply.size);
	return reply;
}

json_t *
lenient_string(const char *text)
{
	if (text == NULL)
		return json_null();

	json_t *string = json_string(text);

	if (string == NULL)
	{
		char *ascii = must(strdup(text));

		for (char *c = ascii; *c != '\0'; c++)
			if ((unsigned char) *c > 127)
				*c = '?';
		string = json_string(ascii);
		free(ascii);
	}
	return string;
}

json_t *
json_of_notice(const PGresult *notice)
{
	return json_pack("{s:o, s:o, s:o, s:o}", "severity",
					 lenient_string(PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED)),
					 "message", lenient_string(PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY)),
					 "detail", lenient_string(PQresultErrorField(notice, PG_DIAG_MESSAGE_DETAIL)),
					 "hint", lenient_string(PQresultErrorField(notice, PG_DIAG_MESSAGE_HINT)));
}

static Reply
failure(unsigned int status, const char *code, const char *message, const char *detail,
		const char *hint)
{
	return reply_json(status, json_pack("{s:{s:s, s:o, s:o, s:o}}", "error", "code", code,
										"message", lenient_string(message), "detail",
										lenient_string(detail), "hint", lenient_string(hint)));
}

Reply
reply_error(unsigned int status, const char *code, const char *message)
{
	return failure(status, code, message, NULL, NULL);
}

Reply
reply_database_error(const PGresult *result)
{
	const char *code = PQresultErrorField(result, PG_DIAG_SQLSTATE);
	unsigned int status = MHD_HTTP_BAD_REQUEST;

	/* libpq's own errors have no SQLSTATE. */
	if (code == NULL)
		return failure(MHD_HTTP_SERVICE_UNAVAILABLE, "08006", "the database cannot be reached",
					   PQresultErrorMessage(result), NULL);
	if (strncmp(code, "08", 2) == 0 || strncmp(code, "57", 2) == 0)
		status = MHD_HTTP_SERVICE_UNAVAILABLE;
	else if (strcmp(code, "42501") == 0)
		status = MHD_HTTP_FORBIDDEN;
	else if (strcmp(code, "42704") == 0 || strcmp(code, "42P01") == 0)
		status = MHD_HTTP_NOT_FOUND;
	return failure(status, code, PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY),
				   PQresultErrorField(result, PG_DIAG_MESSAGE_DETAIL),
				   PQresultErrorField(result, PG_DIAG_MESSAGE_HINT));
}

Reply
reply_json_result(PGresult *result)
{
	Reply reply;

	if (PQresultStatus(result) != PGRES_TUPLES_OK)
		reply = reply_database_error(result);
	else
		reply = (Reply){MHD_HTTP_OK, JSON_TYPE, must(strdup(PQgetvalue(result, 0, 0))),
						PQgetlength(result, 0, 0)};
	PQclear(result);
	return reply;
}
