/* cc sale.c $(pkg-config --cflags --libs dbqueue) -o sale && ./sale */
#include <stdio.h>
#include <stdlib.h>

#include <dbqueue.h>

static void
fail(const char *message)
{
	fprintf(stderr, "%s\n", message);
	exit(EXIT_FAILURE);
}

static void
execute(PGconn *conn, const char *command)
{
	PGresult *result = PQexec(conn, command);

	if (PQresultStatus(result) != PGRES_COMMAND_OK)
		fail(PQerrorMessage(conn));
	PQclear(result);
}

int
main(void)
{
	PGconn *conn = PQconnectdb("client_encoding=UTF8");
	const char *sale = "{\"customer\": \"Jones\", \"item\": \"radio\", \"price\": 39.95}";
	dbqueue_messages messages;
	dbqueue_error error;

	if (PQstatus(conn) != CONNECTION_OK)
		fail(PQerrorMessage(conn));

	/* The message commits, or not, with whatever else the transaction does. */
	execute(conn, "BEGIN");
	if (dbqueue_enqueue(conn, "sales", sale, NULL, NULL, &error) < 0)
		fail(error.message);
	execute(conn, "COMMIT");

	/* A failure before this commit leaves the message in the queue. */
	execute(conn, "BEGIN");
	if (dbqueue_dequeue(conn, "sales", &(dbqueue_read_options){.wait_ms = 5000}, &messages,
						&error) < 0)
		fail(error.message);
	for (size_t i = 0; i < messages.count; i++)
		printf("%s %s\n", messages.items[i]->type, messages.items[i]->body);
	execute(conn, "COMMIT");

	dbqueue_messages_free(&messages);
	PQfinish(conn);
	return EXIT_SUCCESS;
}
