#include "core/compat.h"

#include "mb/pg_wchar.h"
#include "utils/fmgrprotos.h"
#include "utils/guc.h"

#include "json/json.h"
#include "message/session_headers.h"

static char *setting_headers;

/* The headers that dbqueue writes itself, and that consumers and redrive() rely on. */
static const char *const reserved[] = {"dead_letter", "key", "cron", "transaction"};

/*
 * The server's configuration is checked before there is a database, and so without an encoding.
 * That is why each use parses the text again.
 */
static Jsonb *
parse_headers(const char *text)
{
	(void) pg_verifymbstr(text, (int) strlen(text), false);
	return json_parse(text);
}

/*
 * NULL if it is not JSON. A check hook must not raise an error, which would end the postmaster at a
 * reload. Parsing holds nothing but memory, so its errors need no subtransaction.
 */
static Jsonb *
try_parse_headers(const char *text)
{
	MemoryContext caller = CurrentMemoryContext;
	Jsonb *volatile headers = NULL;

	PG_TRY();
	{
		headers = parse_headers(text);
	}
	PG_CATCH();
	{
		MemoryContextSwitchTo(caller);
		if (ERRCODE_TO_CATEGORY(geterrcode()) == ERRCODE_OPERATOR_INTERVENTION)
			PG_RE_THROW();

		ErrorData *error = CopyErrorData();

		FlushErrorState();
		GUC_check_errdetail("It cannot be read as JSON: %s",
							error->detail != NULL ? error->detail : error->message);
	}
	PG_END_TRY();
	return headers;
}

static bool
check_headers(char **value, void **extra, GucSource source)
{
	if (**value == '\0')
		return true;

	Jsonb *headers = try_parse_headers(*value);

	if (headers == NULL || !JB_ROOT_IS_OBJECT(headers))
	{
		GUC_check_errhint(
			"Give a JSON object, such as '{\"traceparent\": \"...\"}', or '' for none.");
		return false;
	}
	for (size_t i = 0; i < lengthof(reserved); i++)
	{
		if (getKeyJsonValueFromContainer(&headers->root, reserved[i], (int) strlen(reserved[i]),
										 NULL) != NULL)
		{
			GUC_check_errdetail("The header \"%s\" is one that dbqueue writes itself.",
								reserved[i]);
			GUC_check_errhint("Choose another name.");
			return false;
		}
	}
	return true;
}

void
session_headers_define(void)
{
	DefineCustomStringVariable("dbqueue.headers",
							   "JSON object that is merged into the headers of new messages.", NULL,
							   &setting_headers, "", PGC_USERSET, 0, check_headers, NULL, NULL);
}

bool
session_headers_merge(Message *message)
{
	if (setting_headers[0] == '\0')
		return false;

	Jsonb *headers = parse_headers(setting_headers);
	Datum merged = JsonbPGetDatum(headers);

	if (JB_ROOT_COUNT(headers) == 0)
		return false;
	if (!message->nulls[MSG_HEADERS])
		merged = DirectFunctionCall2(jsonb_concat, merged, message->values[MSG_HEADERS]);
	message_set(message, MSG_HEADERS, merged, false);
	return true;
}
