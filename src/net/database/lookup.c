/* Looking up host names in threads; see lookup.h. */
#include "core/compat.h"

#include <fcntl.h>
#include <netdb.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <unistd.h>

#include "net/database/lookup.h"
#include "net/thread.h"

/* The limit on threads. A lookup that was given up keeps its thread until the resolver returns. */
#define MAX_LOOKUPS 64

/* What a thread is to look up, and where it sends the answer. The thread frees it. */
typedef struct Question
{
	pgsocket socket;
	char host[FLEXIBLE_ARRAY_MEMBER];
} Question;

static atomic_int lookups;

static Addresses
resolve(const char *host, int flags)
{
	struct addrinfo hints = {.ai_flags = flags, .ai_socktype = SOCK_STREAM};
	struct addrinfo *found;
	Addresses addresses = {.failure = getaddrinfo(host, NULL, &hints, &found)};

	if (addresses.failure != 0)
		return addresses;
	for (struct addrinfo *each = found; each != NULL && addresses.count < MAX_ADDRESSES;
		 each = each->ai_next)
	{
		addresses.failure =
			getnameinfo(each->ai_addr, each->ai_addrlen, addresses.numeric[addresses.count],
						ADDRESS_BYTES, NULL, 0, NI_NUMERICHOST);
		addresses.count += addresses.failure == 0;
	}
	freeaddrinfo(found);
	return addresses;
}

bool
lookup_is_needed(const char *host)
{
	return host[0] != '\0' && host[0] != '/' && host[0] != '@' &&
		   resolve(host, AI_NUMERICHOST).count == 0;
}

bool
lookup_is_busy(void)
{
	return atomic_load(&lookups) >= MAX_LOOKUPS;
}

/* The thread's function. */
static void *
answer(void *argument)
{
	Question *question = argument;
	Addresses addresses = resolve(question->host, 0);

	(void) send(question->socket, &addresses, sizeof(addresses), MSG_NOSIGNAL);
	close(question->socket);
	free(question);
	atomic_fetch_sub(&lookups, 1);
	return NULL;
}

/* Starts the thread, which then owns the socket. Returns 0, or an errno. */
static int
ask(const char *host, pgsocket socket)
{
	size_t size = strlen(host) + 1;
	Question *question = malloc(sizeof(Question) + size);

	if (question == NULL)
		return ENOMEM;
	question->socket = socket;
	memcpy(question->host, host, size);

	int failure =
		atomic_fetch_add(&lookups, 1) < MAX_LOOKUPS ? thread_start(answer, question) : EAGAIN;

	if (failure != 0)
	{
		atomic_fetch_sub(&lookups, 1);
		free(question);
	}
	return failure;
}

pgsocket
lookup_start(const char *host)
{
	pgsocket ends[2];

	if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends) != 0)
		return PGINVALID_SOCKET;
	for (size_t i = 0; i < lengthof(ends); i++)
		(void) fcntl(ends[i], F_SETFD, FD_CLOEXEC);

	int failure = ask(host, ends[1]);

	if (failure == 0)
		return ends[0];
	close(ends[0]);
	close(ends[1]);
	errno = failure;
	return PGINVALID_SOCKET;
}

void
lookup_read(pgsocket socket, Addresses *addresses)
{
	if (recv(socket, addresses, sizeof(Addresses), MSG_WAITALL) != sizeof(Addresses))
		*addresses = (Addresses){.failure = EAI_AGAIN};
}
