/* Trying a foreign server's hosts, and each host's addresses, one after another; see dial.h. */
#include "core/compat.h"

#include <netdb.h>
#include <unistd.h>

#include "nodes/pg_list.h"
#include "storage/fd.h"
#include "storage/latch.h"

#include "core/settings.h"
#include "net/database/dial.h"
#include "net/database/libpq_options.h"
#include "net/database/lookup.h"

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

	/*
	 * The options for the next attempt. They are the source's, with one host's items in place of
	 * the lists, and with one more at `address_option` for the address that was looked up.
	 */
	const char **keywords;
	const char **values;
	int address_option;

	HostList lists[LISTS];
	bool leaves_names_to_libpq; /* the lists differ in length, which libpq is left to report */
	int hosts;
	int hosts_tried;
	int connect_timeout; /* in seconds, or 0 for dbqueue.remote_timeout */

	/* These are for the current host, if its name has to be looked up. */
	const char *name;
	pgsocket lookup;
	Addresses addresses;
	int addresses_tried;

	PGconn *connection;
	int events;
	Moment began_at; /* the lookup or connection that is under way */

	/* What went wrong with each host so far, and the SQLSTATE of the last. */
	int failure_code;
	char failure[FAILURE_BYTES];
};

/* Splits as libpq does: there is no quoting, and an empty item stands for the default. */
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

/* Returns 0 if the lengths of the lists do not match. */
static int
count_hosts(const HostList *lists)
{
	int names = list_length(lists[LIST_HOST].items);
	int addresses = list_length(lists[LIST_HOSTADDR].items);
	int ports = list_length(lists[LIST_PORT].items);
	int hosts = Max(Max(names, addresses), 1);

	if ((names > 0 && addresses > 0 && names != addresses) || (ports > 1 && ports != hosts))
		return 0;
	return hosts;
}

Dial *
dial_create(const DataSource *given)
{
	const DataSource *source = libpq_options_complete(given);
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

	Size size = sizeof(char *) * count;
	int hosts = count_hosts(dial->lists);

	dial->source = source;
	dial->keywords = memcpy(palloc0(size + 2 * sizeof(char *)), source->keywords, size);
	dial->values = memcpy(palloc0(size + 2 * sizeof(char *)), source->values, size);
	dial->keywords[count] = list_keywords[LIST_HOSTADDR];
	dial->address_option = count;
	dial->lookup = PGINVALID_SOCKET;

	/* Lists that do not match are passed to libpq whole, and it says what is wrong. */
	dial->hosts = Max(hosts, 1);
	dial->leaves_names_to_libpq = hosts == 0;
	return dial;
}

static bool
is_under_way(const Dial *dial)
{
	return dial->connection != NULL || dial->lookup != PGINVALID_SOCKET;
}

void
dial_hang_up(Dial *dial)
{
	if (!is_under_way(dial))
		return;
	if (dial->connection != NULL)
		PQfinish(dial->connection);
	else
		close(dial->lookup);
	ReleaseExternalFD();
	dial->connection = NULL;
	dial->lookup = PGINVALID_SOCKET;
}

/* Ends the current attempt, and adds the first line of the reason to the failure. */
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

/*
 * A lookup is not bound by connect_timeout. That is meant to be low, and a resolver may take
 * seconds to turn to its second server.
 */
static bool
uses_connect_timeout(const Dial *dial)
{
	return dial->connect_timeout > 0 && dial->lookup == PGINVALID_SOCKET;
}

static void
give_up_name(Dial *dial, const char *cause)
{
	char reason[FAILURE_BYTES];

	snprintf(reason, sizeof(reason), "could not look up host name \"%s\": %s", dial->name, cause);
	give_up_host(dial, ERRCODE_SQLCLIENT_UNABLE_TO_ESTABLISH_SQLCONNECTION, reason);
}

static void
give_up_waiting(Dial *dial)
{
	const char *silence = uses_connect_timeout(dial) ? "no answer within connect_timeout"
													 : "no answer within dbqueue.remote_timeout";
	char reason[FAILURE_BYTES];

	if (dial->connection == NULL)
	{
		give_up_name(dial, silence);
		return;
	}
	snprintf(reason, sizeof(reason), "%s from \"%s\", port %s", silence, PQhost(dial->connection),
			 PQport(dial->connection));
	give_up_host(dial, ERRCODE_CONNECTION_FAILURE, reason);
}

static void
ignore_notice(void *argument, const PGresult *notice)
{
}

/* Begins a lookup or a connection. Returns false if there is no file descriptor for it. */
static bool
begin_attempt(Dial *dial, int events)
{
	dial->events = events;
	dial->began_at = clock_now();
	if (AcquireExternalFD())
		return true;
	give_up_host(dial, ERRCODE_INSUFFICIENT_RESOURCES, "too many open files");
	return false;
}

/*
 * `address` is NULL unless it was looked up. libpq still gets the host's name, to check its
 * certificate by.
 */
static void
try_address(Dial *dial, const char *address)
{
	if (!begin_attempt(dial, WL_SOCKET_WRITEABLE))
		return;
	dial->values[dial->address_option] = address;
	dial->connection = PQconnectStartParams(dial->keywords, dial->values, 0);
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

static void
begin_lookup(Dial *dial)
{
	if (!begin_attempt(dial, WL_SOCKET_READABLE))
		return;
	dial->lookup = lookup_start(dial->name);
	if (dial->lookup != PGINVALID_SOCKET)
		return;
	give_up_name(dial, errno == EAGAIN ? "too many lookups are under way" : strerror(errno));
	ReleaseExternalFD();
}

static void
end_lookup(Dial *dial)
{
	lookup_read(dial->lookup, &dial->addresses);
	dial_hang_up(dial);
	dial->addresses_tried = 0;
	if (dial->addresses.count == 0)
		give_up_name(dial, gai_strerror(dial->addresses.failure));
}

static const char *
current_item(const Dial *dial, int list)
{
	return dial->lists[list].items == NIL ? "" : dial->values[dial->lists[list].option];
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
	dial->name = current_item(dial, LIST_HOST);

	if (!dial->leaves_names_to_libpq && current_item(dial, LIST_HOSTADDR)[0] == '\0' &&
		lookup_is_needed(dial->name))
		begin_lookup(dial);
	else
		try_address(dial, NULL);
}

/* Goes on with libpq's handshake, and returns true once it is connected. */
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
		if (!is_under_way(dial))
		{
			if (dial->addresses_tried < dial->addresses.count)
				try_address(dial, dial->addresses.numeric[dial->addresses_tried++]);
			else if (dial->hosts_tried < dial->hosts)
				try_next_host(dial);
			else
				return DIAL_FAILED;
		}
		/* libpq must not be polled before the socket is ready for what it asked. */
		else if (dial_socket_is_ready(dial, dial->events))
		{
			if (dial->connection == NULL)
				end_lookup(dial);
			else if (poll_host(dial))
				return DIAL_CONNECTED;
		}
		else if (clock_now() >= dial_deadline(dial))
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
	return dial->connection == NULL ? dial->lookup : PQsocket(dial->connection);
}

int
dial_events(const Dial *dial)
{
	return dial->events;
}

Moment
dial_deadline(const Dial *dial)
{
	if (uses_connect_timeout(dial))
		return dial->began_at + dial->connect_timeout * USECS_PER_SEC;
	return clock_after(dial->began_at, setting_remote_timeout);
}

PGconn *
dial_connection(const Dial *dial)
{
	Assert(dial->connection != NULL);
	return dial->connection;
}

const char *
dial_failure(const Dial *dial, int *code)
{
	*code = dial->failure_code;
	return dial->failure;
}
