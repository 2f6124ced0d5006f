/* Checks a form's call, and turns it into a statement (client/sql/statement.h). */
#include <stdlib.h>
#include <string.h>

#include "client/error.h"
#include "client/sql/quote.h"
#include "client/sql/statement.h"
#include "console/actions/backfill.h"
#include "console/actions/form_call.h"
#include "console/actions/server_command.h"
#include "console/routes/reply.h"

#define BAD_VALUE "an argument must be a string, an integer, a boolean, null or a list of strings"

/* The functions that a form may call: those that return rows, and those that return one value. */
static const char *const row_functions[] = {"definitions", "dequeue", "enqueue_unique", "implement",
											NULL};

/* clang-format off */
static const char *const scalar_functions[] = {
	"add_listener", "add_message_column", "add_scheduler", "cancel", "create_capture",
	"create_cron", "create_data_source", "create_domain", "create_handler", "create_message_type",
	"create_poller", "create_publisher", "create_qtm", "create_queue", "create_subscription",
	"create_token_group", "create_transfer", "create_worker_group", "define", "discard",
	"drop_capture", "drop_data_source", "drop_domain", "drop_listener", "drop_message_type",
	"drop_qtm", "drop_queue", "drop_scheduler", "drop_service", "drop_token_group", "enqueue",
	"enqueue_at", "pause", "purge", "redrive", "redrive_messages", "reschedule", "resume",
	"resume_capture", "rewind", "rewind_listener", "rewind_to", "rotate_secret", "run_now",
	"set_option", "skip", "skip_message", "start_qtm", "stop_qtm", "take_over_domain", NULL};
/* clang-format on */

static bool
is_among(const char *name, const char *const *names)
{
	while (*names != NULL && strcmp(*names, name) != 0)
		names++;
	return *names != NULL;
}

static bool
is_word(const char *name)
{
	return *name != '\0' && name[strspn(name, "abcdefghijklmnopqrstuvwxyz_")] == '\0';
}

static int
refuse(dbqueue_error *error, const char *reason)
{
	return error_set(error, SQLSTATE_INVALID_PARAMETER, "%s", reason);
}

/* Allocates the list of the array's strings, which free_lists frees. */
static int
add_list(Statement *statement, const char *name, const json_t *array, dbqueue_error *error)
{
	size_t count = json_array_size(array);
	const char **elements = must(calloc(count + 1, sizeof *elements));

	statement_add_list(statement, name, elements, count);
	for (size_t i = 0; i < count; i++)
	{
		elements[i] = json_string_value(json_array_get(array, i));
		if (elements[i] == NULL)
			return refuse(error, BAD_VALUE);
	}
	return 0;
}

static void
free_lists(Statement *statement)
{
	for (int i = 0; i < statement->count; i++)
		free((void *) statement->arguments[i].elements);
}

static int
add_argument(Statement *statement, const char *name, const json_t *value, dbqueue_error *error)
{
	if (!is_word(name))
		return refuse(error,
					  "an argument's name must consist of lower-case letters and underscores");
	if (json_is_array(value))
		return add_list(statement, name, value, error);
	if (json_is_string(value) || json_is_null(value))
		statement_add(statement, name, json_string_value(value));
	else if (json_is_integer(value))
		statement_add_integer(statement, name, json_integer_value(value));
	else if (json_is_boolean(value))
		statement_add_boolean(statement, name, json_is_true(value));
	else
		return refuse(error, BAD_VALUE);
	return 0;
}

/* Fills in the statement. The caller must call free_lists, even after a failure. */
static int
make_statement(Statement *statement, const char *function, json_t *arguments, dbqueue_error *error)
{
	const char *name;
	json_t *value;

	*statement = (Statement){.function = function,
							 .is_scalar = is_among(function, scalar_functions),
							 .sends_types = true};
	if (!statement->is_scalar && !is_among(function, row_functions))
		return refuse(error, "the console does not call that function");
	json_object_foreach(arguments, name, value)
	{
		if (add_argument(statement, name, value, error) < 0)
			return -1;

		/* One argument too many is enough for the statement to be refused. */
		if (statement->count > STATEMENT_MAX_ARGUMENTS)
			break;
	}
	return 0;
}

int
form_call_print(json_t *call, FILE *out, dbqueue_error *error)
{
	const char *function = json_string_value(json_object_get(call, "function"));
	json_t *arguments = json_object_get(call, "arguments");

	if (function == NULL || !json_is_object(arguments))
		return refuse(error,
					  "a call must have the string \"function\" and the object \"arguments\"");
	if (strcmp(function, "define") == 0 && !json_is_boolean(json_object_get(call, "creates")))
		return refuse(error, "a call of define must have the boolean \"creates\"");
	if (server_command_exists(function))
		return server_command_print(function, arguments, out, error);
	if (backfill_is_command(function))
		return backfill_print(function, arguments, out, error);

	Statement statement;
	int status = make_statement(&statement, function, arguments, error);

	if (status == 0)
		status = statement_print(&statement, out, error);
	free_lists(&statement);
	return status;
}

bool
form_call_outlasts_rollback(json_t *call)
{
	return backfill_is_command(json_string_value(json_object_get(call, "function")));
}

PGresult *
form_call_run(json_t *call, PGconn *connection)
{
	const char *function = json_string_value(json_object_get(call, "function"));
	json_t *arguments = json_object_get(call, "arguments");

	if (server_command_exists(function))
		return server_command_run(function, arguments, connection);
	if (backfill_is_command(function))
		return backfill_run(function, arguments, connection);

	Statement statement;
	PGresult *result = NULL;

	if (make_statement(&statement, function, arguments, NULL) == 0)
		result = statement_send(&statement, connection, NULL);
	free_lists(&statement);
	return result;
}

int
form_call_check_outcome(json_t *call, const PGresult *result, dbqueue_error *error)
{
	const char *wanted = json_string_value(json_object_get(call, "returns"));

	if (wanted != NULL && (PQntuples(result) != 1 || strcmp(PQgetvalue(result, 0, 0), wanted) != 0))
		return error_set(error, SQLSTATE_OUTDATED, OUTDATED);
	if (strcmp(json_string_value(json_object_get(call, "function")), "define") != 0)
		return 0;

	bool has_created = strcmp(PQgetvalue(result, 0, 0), "created") == 0;

	if (has_created == json_is_true(json_object_get(call, "creates")))
		return 0;

	/* define has accepted both of these, so they are strings. */
	json_t *arguments = json_object_get(call, "arguments");
	const char *kind = json_string_value(json_object_get(arguments, "kind"));
	const char *name = json_string_value(json_object_get(arguments, "name"));

	return has_created ? error_set(error, "42704", "%s \"%s\" does not exist", kind, name)
					   : error_set(error, "42710", "%s \"%s\" already exists", kind, name);
}
