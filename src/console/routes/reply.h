/* What a route is given, and the ways to make its answer. */
#ifndef DBQUEUE_CONSOLE_REPLY_H
#define DBQUEUE_CONSOLE_REPLY_H

#include <stdio.h>

#include <jansson.h>
#include <libpq-fe.h>
#include <microhttpd.h>

/* An HTTP request whose body has been read in full. */
typedef struct Request
{
	struct MHD_Connection *connection;
	const char *body;
	size_t size;
} Request;

/* An HTTP answer. Its body comes from malloc, and whoever holds the reply must free it. */
typedef struct Reply
{
	unsigned int status;
	const char *type;
	char *body;
	size_t size;
} Reply;

/* Returns a parameter of the query string, or NULL if it is absent or empty. */
const char *request_parameter(const Request *request, const char *name);

/* Answers with the value, and releases it. */
Reply reply_json(unsigned int status, json_t *value);
Reply reply_error(unsigned int status, const char *code, const char *message);
Reply reply_database_error(const PGresult *result);
Reply reply_copy(Reply reply);

/* Answers with the result's single value, which is JSON already, or with its error. Frees it. */
Reply reply_json_result(PGresult *result);

/* A JSON string or null for a message, which may be in another encoding or be cut short. */
json_t *lenient_string(const char *text);

/* {"severity", "message", "detail", "hint"} */
json_t *json_of_notice(const PGresult *notice);

/* These are open_memstream and fclose, but they end the program if memory runs out. */
FILE *text_open(char **text, size_t *size);
void text_close(FILE *stream);

/* Returns its argument, or ends the program if that is NULL. */
void *must(void *allocation);

#endif
