#include "core/compat.h"

#include "nodes/pg_list.h"
#include "storage/fd.h"
#include "storage/latch.h"
#include "utils/timestamp.h"

#include "core/settings.h"
#include "net/dial.h"

#define FAILURE_BYTES 1024

/* The options that have an item for each host. */
enum
{
	LIST_HOST,
	LIST_HOSTADDR,
	LIST_PORT,
	LISTS
};

static const char *const list_keywords[LISTS] = {"host", "hostaddr", "port"};

typedef struct HostList
{
	int option; /* its place among the options */
	List *items;
} HostList;

struct Dial
{
	const DataSource *source;
	const char **values; /* the source's, with one host's items in place of the lists */
	HostList lists[LISTS];
	int hosts;
	int hosts_tried;
	int connect_timeout; /* in seconds, or 0 for dbqueue.remote_timeout */

	PGconn *connection;
	int events;
	TimestampTz began_at;

	int failure_code;
	char failure[FAILURE_BYTES];
};

/* As libpq does it: no quoting, and an empty item stands for the default. */
static List *
split_at_commas(const char *text)
{
	List *items = NIL;

	while (text[0] != '\0' || items != NIL)
	{
		size_t length = strcspn(text, ",");

		items = lappend(items, pnstrdup(text, length));
		if (text[length] == '\0')
			break;
		text += length + 1;
	}
	return items;
}

/* Lists that do not match count as one host: libpq gets them whole, and says what is wrong. */
static int
count_hosts(const HostList *lists)
{
	int names = list_length(lists[LIST_HOST].items);
	int addresses = list_length(lists[LIST_HOSTADDR].items);
	int ports = list_length(lists[LIST_PORT].items);
	int hosts = Max(Max(names, addresses), 1);

	if ((names > 0 && addresses > 0 && names != addresses) || (ports > 1 && ports != hosts))
		return 1;
	return hosts;
}

Dial *
dial_create(const DataSource *source)
{
	Dial *dial = palloc0(sizeof(Dial));
	int count = 0;

	for (; source->keywords[count] != NULL; count++)
	{
		const char *keyword = source->keywords[count];

		for (int list = 0; list < LISTS; list++)
		{
			if (strcmp(keyword, list_keywords[list]) == 0)
				dial->lists[list] = (HostList){count, split_at_commas(source->values[count])};
		}
		if (strcmp(keyword, "connect_timeout") == 0)
		{
			long seconds = strtol(source->values[count], NULL, 10);

			dial->connect_timeout = (int) Min(Max(seconds, 0), PG_INT32_MAX);
		}
	}

	Size size = sizeof(char *) * (count + 1);

	dial->source = source;
	dial->values = memcpy(palloc(size), source->values, size);
	dial->hosts = count_hosts(dial->lists);
	return dial;
}

void
dial_hang_up(Dial *dial)
{
	if (dial->connection == NULL)
		return;
	PQfinish(dial->connection);
	ReleaseExternalFD();
	dial->connection = NULL;
}

static void
give_up_host(Dial *dial, int code, const char *reason)
{
	size_t used = strlen(dial->failure);

	snprintf(dial->failure + used, FAILURE_BYTES - used, "%s%.*s", used > 0 ? "; " : "",
			 (int) strcspn(reason, "\n"), reason);
	dial->failure_code = code;
	dial_hang_up(dial);
}

static void
give_up_as_libpq_says(Dial *dial)
{
	give_up_host(dial, ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION,
				 PQerrorMessage(dial->connection));
}

static void
give_up_waiting(Dial *dial)
{
	char reason[FAILURE_BYTES];

	snprintf(reason, sizeof(reason), "no answer within %s from \"%s\", port %s",
			 dial->connect_timeout > 0 ? "connect_timeout" : "dbqueue.remote_timeout",
			 PQhost(dial->connection), PQport(dial->connection));
	give_up_host(dial, ERRCODE_CONNECTION_FAILURE, reason);
}

static void
ignore_notice(void *argument, const PGresult *notice)
{
}

static void
try_next_host(Dial *dial)
{
	for (int list = 0; list < LISTS && dial->hosts > 1; list++)
	{
		const HostList *hosts = &dial->lists[list];

		if (list_length(hosts->items) == dial->hosts)
			dial->values[hosts->option] = list_nth(hosts->items, dial->hosts_tried);
	}
	dial->hosts_tried++;

	if (!AcquireExternalFD())
	{
		give_up_host(dial, ERRCODE_INSUFFICIENT_RESOURCES, "too many open files");
		return;
	}
	dial->connection = PQconnectStartParams(dial->source->keywords, dial->values, 0);
	dial->events = WL_SOCKET_WRITEABLE;
	dial->began_at = GetCurrentTimestamp();
	if (dial->connection == NULL)
	{
		ReleaseExternalFD();
		give_up_host(dial, ERRCODE_OUT_OF_MEMORY, "out of memory");
	}
	else if (PQstatus(dial->connection) == CONNECTION_BAD)
		give_up_as_libpq_says(dial);
	else
		(void) PQsetNoticeReceiver(dial->connection, ignore_notice, NULL);
}

/* True once it is connected. */
static bool
poll_host(Dial *dial)
{
	PostgresPollingStatusType status = PQconnectPoll(dial->connection);

	if (status == PGRES_POLLING_FAILED)
		give_up_as_libpq_says(dial);
	else if (status != PGRES_POLLING_OK)
		dial->events = status == PGRES_POLLING_READING ? WL_SOCKET_READABLE : WL_SOCKET_WRITEABLE;
	else if (dial->source->needs_password && !PQconnectionUsedPassword(dial->connection))
		give_up_host(dial, ERRCODE_S_R_E_PROHIBITED_SQL_STATEMENT_ATTEMPTED,
					 "it did not ask for a password, and only superusers may connect without one");
	else
		return true;
	return false;
}

DialProgress
dial_advance(Dial *dial)
{
	for (DialProgress progress = DIAL_UNCHANGED;; progress = DIAL_MOVED)
	{
		if (dial->connection == NULL)
		{
			if (dial->hosts_tried == dial->hosts)
				return DIAL_FAILED;
			try_next_host(dial);
		}
		/* libpq must not be polled before the socket is ready for what it asked. */
		else if (dial_socket_is_ready(dial, dial->events))
		{
			if (poll_host(dial))
				return DIAL_CONNECTED;
		}
		else if (GetCurrentTimestamp() >= dial_deadline(dial))
			give_up_waiting(dial);
		else
			return progress;
	}
}

bool
dial_socket_is_ready(const Dial *dial, int events)
{
	return (WaitLatchOrSocket(NULL, events | WL_TIMEOUT | WL_EXIT_ON_PM_DEATH, dial_socket(dial), 0,
							  0) &
			events) != 0;
}

pgsocket
dial_socket(const Dial *dial)
{
	return dial->connection == NULL ? PGINVALID_SOCKET : PQsocket(dial->connection);
}

int
dial_events(const Dial *dial)
{
	return dial->events;
}

TimestampTz
dial_deadline(const Dial *dial)
{
	if (dial->connect_timeout > 0)
		return dial->began_at + dial->connect_timeout * USECS_PER_SEC;
	return TimestampTzPlusMilliseconds(dial->began_at, setting_remote_timeout);
}

PGconn *
dial_connection(const Dial *dial)
{
	return dial->connection;
}

const char *
dial_failure(const Dial *dial, int *code)
{
	*code = dial->failure_code;
	return dial->failure;
}
