/* The console's requests, over a loopback socket. Its role can only read; see database.sql. */
#include <arpa/inet.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "console/routes/database.h"
#include "console/http.h"
#include "fuzz.h"

#define TOKEN "0123456789abcdef"

static int
connect_to_console(void)
{
	static uint16_t port;

	if (port == 0)
	{
		signal(SIGPIPE, SIG_IGN);
		database_init("user=reader");
		CHECK(http_start(&port, TOKEN));
		atexit(http_stop);
	}

	struct sockaddr_in address = {
		.sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
	int connection = socket(AF_INET, SOCK_STREAM, 0);

	/* So that closed connections do not use up the ports. */
	setsockopt(connection, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0}, sizeof(struct linger));
	CHECK(connect(connection, (struct sockaddr *) &address, sizeof address) == 0);
	return connection;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	int connection = connect_to_console();
	FILE *replies = fdopen(connection, "r");
	char status[sizeof "HTTP/1.1 200"] = "";
	char rest[4096];

	CHECK(write(connection, data, size) == (ssize_t) size);
	shutdown(connection, SHUT_WR);
	if (fgets(status, sizeof status, replies) != NULL && strcmp(status, "HTTP/1.1 200") == 0)
	{
		/* Any of the token's characters may be written as %XX. */
		CHECK(memmem(data, size, TOKEN, strlen(TOKEN)) != NULL || memchr(data, '%', size) != NULL);
		accepted++;
	}
	while (fread(rest, 1, sizeof rest, replies) > 0)
		continue;
	fclose(replies);
	return 0;
}
