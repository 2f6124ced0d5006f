/* The console's forms, as far as their SQL. No text of the user's may stand outside quotes. */
#include <string.h>

#include "console/actions/actions.h"
#include "fuzz.h"

static void
check_statement(const char *sql)
{
	char quote = '\0';

	for (; sql[1] != '\0'; sql++)
	{
		if (*sql == quote)
			quote = '\0';
		else if (quote == '\'' && *sql == '\\')
			CHECK(*++sql == '\\');
		else if (quote == '\0' && (*sql == '\'' || *sql == '"'))
			quote = *sql;
		else if (quote == '\0')
			CHECK(strchr(";/$\\", *sql) == NULL && strncmp(sql, "--", 2) != 0);
	}
	CHECK(quote == '\0' && *sql == ';');
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	Reply reply = route_preview(&(Request){.body = (const char *) data, .size = size});
	json_t *answer = json_loadb(reply.body, reply.size, 0, NULL);

	CHECK(reply.status == MHD_HTTP_OK ? json_is_array(answer) : json_is_object(answer));
	for (size_t i = 0; i < json_array_size(answer); i++)
		check_statement(json_string_value(json_array_get(answer, i)));
	accepted += reply.status == MHD_HTTP_OK;
	json_decref(answer);
	free(reply.body);
	return 0;
}
