/*
 * Turns a form's call into SQL. The browser sends no SQL: function names come from the lists here,
 * argument names are plain words, and every value is quoted. Connections use UTF-8, in which no
 * character contains a quote's byte.
 */
#include <string.h>

#include "console/routes/form_call.h"

static const char *const row_functions[] = {"dequeue", "implement", NULL};

/* clang-format off */
static const char *const plain_functions[] = {
	"add_listener", "add_message_column", "add_scheduler", "create_capture", "create_data_source",
	"create_domain", "create_handler", "create_message_type", "create_poller", "create_publisher",
	"create_qtm", "create_queue", "create_transfer", "create_worker_group", "discard",
	"drop_capture", "drop_data_source", "drop_domain", "drop_listener", "drop_message_type",
	"drop_qtm", "drop_queue", "drop_scheduler", "drop_service", "enqueue", "pause", "purge",
	"redrive", "resume", "rewind", "rotate_secret", "run_now", "set_option", "skip", "start_qtm",
	"stop_qtm", NULL};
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

static void
write_quoted(FILE *out, const char *text, char quote, const char *doubled)
{
	fputc(quote, out);
	for (const char *c = text; *c != '\0'; c++)
	{
		if (strchr(doubled, *c) != NULL)
			fputc(*c, out);
		fputc(*c, out);
	}
	fputc(quote, out);
}

void
sql_identifier(FILE *out, const char *name)
{
	write_quoted(out, name, '"', "\"");
}

/* Means the same whatever standard_conforming_strings is. */
static void
write_literal(FILE *out, const char *text)
{
	if (strchr(text, '\\') != NULL)
		fputc('E', out);
	write_quoted(out, text, '\'', "'\\");
}

static bool
write_array(FILE *out, const json_t *array)
{
	fputs("ARRAY[", out);
	for (size_t i = 0; i < json_array_size(array); i++)
	{
		const char *element = json_string_value(json_array_get(array, i));

		if (element == NULL)
			return false;
		fputs(i > 0 ? ", " : "", out);
		write_literal(out, element);
	}
	fputs(json_array_size(array) > 0 ? "]" : "]::text[]", out);
	return true;
}

static bool
write_value(FILE *out, const json_t *value)
{
	if (json_is_array(value))
		return write_array(out, value);
	if (json_is_string(value))
		write_literal(out, json_string_value(value));
	else if (json_is_integer(value))
		fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
	else if (json_is_boolean(value))
		fputs(json_is_true(value) ? "true" : "false", out);
	else if (json_is_null(value))
		fputs("NULL", out);
	else
		return false;
	return true;
}

static const char *
write_function_call(FILE *out, const char *function, json_t *arguments)
{
	bool is_long = json_object_size(arguments) > 2;
	const char *separator = is_long ? "\n    " : "";
	const char *name;
	json_t *value;

	fprintf(out, "SELECT %sdbqueue.%s(", is_among(function, row_functions) ? "* FROM " : "",
			function);
	json_object_foreach(arguments, name, value)
	{
		if (!is_word(name))
			return "an argument's name must consist of lower-case letters and underscores";
		fprintf(out, "%s%s => ", separator, name);
		if (!write_value(out, value))
			return "an argument must be a string, an integer, a boolean, null or a list of strings";
		separator = is_long ? ",\n    " : ", ";
	}
	fputs(");", out);
	return NULL;
}

/* A command on the foreign server that the argument "server" names. The rest are its options. */
static const char *
write_server_command(FILE *out, const char *before, const char *after, json_t *arguments,
					 bool is_for_display)
{
	const char *server = json_string_value(json_object_get(arguments, "server"));
	bool has_options = false;
	const char *name;
	json_t *value;

	if (server == NULL)
		return "the argument \"server\" must be a string";
	fputs(before, out);
	sql_identifier(out, server);
	fputs(after, out);
	json_object_foreach(arguments, name, value)
	{
		if (!is_word(name) || !json_is_string(value))
			return "an option must have a plain name, and a string for its value";
		if (strcmp(name, "server") == 0)
			continue;
		fprintf(out, "%s%s ", has_options ? ", " : "\n    OPTIONS (", name);
		write_literal(out, is_for_display && strcmp(name, "password") == 0
							   ? "********"
							   : json_string_value(value));
		has_options = true;
	}
	fputs(has_options ? ");" : ";", out);
	return NULL;
}

const char *
sql_statement(FILE *out, json_t *call, bool is_for_display)
{
	const char *function = json_string_value(json_object_get(call, "function"));
	json_t *arguments = json_object_get(call, "arguments");

	if (function == NULL || !json_is_object(arguments))
		return "a call must have the string \"function\" and the object \"arguments\"";
	if (strcmp(function, "create_server") == 0)
		return write_server_command(out, "CREATE SERVER ", " FOREIGN DATA WRAPPER dbqueue",
									arguments, is_for_display);
	if (strcmp(function, "create_user_mapping") == 0)
		return write_server_command(out, "CREATE USER MAPPING FOR CURRENT_USER SERVER ", "",
									arguments, is_for_display);
	if (!is_among(function, plain_functions) && !is_among(function, row_functions))
		return "the console does not call that function";
	return write_function_call(out, function, arguments);
}
