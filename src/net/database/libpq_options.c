/*
 * Finding out which options libpq would connect with.
 *
 * libpq has no function that reads a given service. But it gathers all options before it checks
 * them, and checks them before it looks up a name or opens a socket. So it is asked to connect with
 * one invalid option, and then which options it had.
 */
#include "core/compat.h"

#include "libpq-fe.h"

#include "net/database/libpq_options.h"

/* The invalid option. Every source has its own value for it, so it hides none from a service. */
#define SPOILED_KEYWORD "target_session_attrs"
#define SPOILED_VALUE "invalid"

/* Returns a list that ends with `last` and NULL. */
static const char **
copy_with_last(const char **items, int count, const char *last)
{
	const char **copy = palloc0(sizeof(char *) * (count + 2));

	memcpy(copy, items, sizeof(char *) * count);
	copy[count] = last;
	return copy;
}

static PQconninfoOption *
gather_options(const DataSource *source)
{
	int count = 0;

	while (source->keywords[count] != NULL)
		count++;

	PGconn *refused = PQconnectStartParams(copy_with_last(source->keywords, count, SPOILED_KEYWORD),
										   copy_with_last(source->values, count, SPOILED_VALUE), 0);
	PQconninfoOption *options = PQconninfo(refused);

	PQfinish(refused);
	if (options == NULL)
		ereport(ERROR, errcode(ERRCODE_OUT_OF_MEMORY), errmsg("could not list libpq's options"));
	return options;
}

/* The source's value for the keyword. As in libpq, the last one that is not empty counts. */
static const char *
own_value(const DataSource *source, const char *keyword)
{
	const char *value = NULL;

	for (int i = 0; source->keywords[i] != NULL; i++)
	{
		if (strcmp(source->keywords[i], keyword) == 0 && source->values[i][0] != '\0')
			value = source->values[i];
	}
	Assert(value != NULL);
	return value;
}

static const DataSource *
with_options(const DataSource *source, const PQconninfoOption *options)
{
	DataSource *complete = palloc(sizeof(DataSource));
	Size slots = 1;
	int count = 0;

	for (const PQconninfoOption *option = options; option->keyword != NULL; option++)
		slots++;
	*complete = *source;
	complete->keywords = palloc0(sizeof(char *) * slots);
	complete->values = palloc0(sizeof(char *) * slots);

	/*
	 * `service` is left out, or libpq would fill a host's empty item with the service's whole list.
	 */
	for (const PQconninfoOption *option = options; option->keyword != NULL; option++)
	{
		if (option->val == NULL || strcmp(option->keyword, "service") == 0)
			continue;
		complete->keywords[count] = pstrdup(option->keyword);
		complete->values[count++] = strcmp(option->keyword, SPOILED_KEYWORD) == 0
										? own_value(source, SPOILED_KEYWORD)
										: pstrdup(option->val);
	}

	/* libpq keeps no option at all if it cannot read the service. */
	return count > 0 ? complete : source;
}

const DataSource *
libpq_options_complete(const DataSource *source)
{
	PQconninfoOption *options = gather_options(source);
	const DataSource *volatile complete = NULL;

	PG_TRY();
	{
		complete = with_options(source, options);
	}
	PG_FINALLY();
	{
		PQconninfoFree(options);
	}
	PG_END_TRY();
	return complete;
}
