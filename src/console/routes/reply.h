#ifndef DBQUEUE_CONSOLE_REPLY_H
#define DBQUEUE_CONSOLE_REPLY_H

#include <stdio.h>

#include <jansson.h>
#include <libpq-fe.h>
#include <microhttpd.h>

typedef struct Request
{
	struct MHD_Connection *connection;
	const char *body;
	size_t size;
} Request;

/* The body is allocated, and belongs to whoever holds the reply. */
typedef struct Reply
{
	unsigned int status;
	const char *type;
	char *body;
	size_t size;
} Reply;

/* A parameter of the query string, or NULL if it is absent or empty. */
const char *request_parameter(const Request *request, const char *name);

/* Takes over the reference to value. */
Reply reply_json(unsigned int status, json_t *value);
Reply reply_error(unsigned int status, const char *code, const char *message);
Reply reply_database_error(const PGresult *result);

/* The result's only value, which is JSON already, or else its error. Frees the result. */
Reply reply_json_result(PGresult *result);

/* open_memstream and fclose, which end the program if memory runs out. */
FILE *text_open(char **text, size_t *size);
void text_close(FILE *stream);

/* Returns its argument, or ends the program if that is NULL. */
void *must(void *allocation);

#endif
