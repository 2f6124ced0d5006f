/* dbqueue enqueue: the input goes to the server in batches, all in one transaction. */
#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "cli/database.h"
#include "cli/enqueue/reader.h"
#include "cli/report.h"

#define BATCH_BODIES 1000
#define BATCH_BYTES ((size_t) 256 * 1024)

/* The state of one run, and the batch of bodies that it is collecting. */
typedef struct Upload
{
	PGconn *conn;
	const char *queue;
	const dbqueue_send_options *options;
	const char *input_name;
	Reader reader;
	int64_t sent;
	int status;
	char last_notice[1024];

	size_t count;
	Buffer text; /* the bodies, each with a zero byte at its end */
	const char *bodies[BATCH_BODIES];
	Place places[BATCH_BODIES];
} Upload;

typedef struct PlaceName
{
	char text[1024];
} PlaceName;

static PlaceName
name_of(const Upload *upload, Place place)
{
	PlaceName name;
	char element[40] = "";

	if (place.element > 0)
		snprintf(element, sizeof(element), ": element %" PRId64, place.element);
	snprintf(name.text, sizeof(name.text), "%s, line %" PRId64 "%s", upload->input_name, place.line,
			 element);
	return name;
}

static bool
is_state(const dbqueue_error *error, const char *prefix)
{
	return strncmp(error->sqlstate, prefix, strlen(prefix)) == 0;
}

static bool
quotes_number_with_comma(const dbqueue_error *error)
{
	const char *comma = strrchr(error->message, ',');

	return comma != NULL && comma > error->message && isdigit((unsigned char) comma[-1]) &&
		   isdigit((unsigned char) comma[1]);
}

/* Names the flag or the change that may mend what the server has refused. */
static void
advise(const Reader *reader, Place place, const dbqueue_error *error)
{
	const FileOptions *options = &reader->options;
	bool is_bad_json = is_state(error, "22P02") && strstr(error->message, "json") != NULL;
	bool is_bad_shape = is_bad_json || is_state(error, "22023") || is_state(error, "54");

	if (is_state(error, "22021"))
		report("save the input as UTF-8");
	else if (options->format == FORMAT_CSV)
	{
		for (DoubtKind kind = 0; kind < DOUBT_KINDS; kind++)
		{
			if (!reader->doubts[kind].is_settled && reader->doubts[kind].place.line == place.line)
				report("%s", reader->doubts[kind].text);
		}
	}
	else if (is_bad_shape && place.line == reader->first_line && reader->advice[0] != '\0')
		report("each line must be one whole JSON value; %s", reader->advice);
	else if (is_bad_json && options->format != FORMAT_ARRAY)
		report("each line must be one whole JSON value");
	else if (is_state(error, "22008") && options->date_order == DATE_ORDER_NONE)
		report("if the date is in another order, give --date-order dmy, mdy or ymd");
	else if (is_state(error, "22P02") && quotes_number_with_comma(error) &&
			 !options->has_decimal_comma)
		report("if the comma is a decimal mark, give --decimal-comma");
}

/* Whether one body could have caused the error: a bad value, a broken constraint or a limit. */
static bool
may_blame_a_body(const dbqueue_error *error)
{
	return is_state(error, "22") || is_state(error, "23") || is_state(error, "54");
}

/*
 * A batch's error does not say which body is at fault. To find it, this sends the bodies again one
 * by one, in a transaction that is never committed.
 */
static int
report_bad_batch(const Upload *upload, const dbqueue_error *batch_error)
{
	dbqueue_error error;

	if (upload->count > 0 && may_blame_a_body(batch_error) &&
		database_execute(upload->conn, "ROLLBACK AND CHAIN") == EXIT_OK)
	{
		for (size_t i = 0; i < upload->count; i++)
		{
			if (dbqueue_enqueue(upload->conn, upload->queue, upload->bodies[i], upload->options,
								NULL, &error) == 0)
				continue;
			if (!may_blame_a_body(&error))
				break;

			int status = report_error(name_of(upload, upload->places[i]).text, &error);

			advise(&upload->reader, upload->places[i], &error);
			return status;
		}
	}
	return report_error(NULL, batch_error);
}

static bool
send_batch(Upload *upload)
{
	const char *body = upload->text.text;
	dbqueue_error error;

	for (size_t i = 0; i < upload->count; i++, body += strlen(body) + 1)
		upload->bodies[i] = body;
	if (dbqueue_enqueue_batch(upload->conn, upload->queue, upload->bodies, upload->count,
							  upload->options, NULL, &error) < 0)
		upload->status = report_bad_batch(upload, &error);
	else
	{
		upload->sent += (int64_t) upload->count;
		report_progress("%" PRId64 " messages read", upload->sent);
	}
	upload->count = 0;
	buffer_set_length(&upload->text, 0);
	return upload->status == EXIT_OK;
}

static bool
add_to_batch(Reader *reader, Span body)
{
	Upload *upload = reader->context;

	buffer_add(&upload->text, body);
	buffer_add_zero(&upload->text);
	upload->places[upload->count++] = reader->place;
	return (upload->count < BATCH_BODIES && upload->text.length < BATCH_BYTES) ||
		   send_batch(upload);
}

static void
print_warning(Reader *reader, const char *warning)
{
	report("%s: warning: %s", name_of(reader->context, reader->place).text, warning);
}

/* What the server says about the options, it says for each batch. */
static void
print_notice(void *context, const char *notice)
{
	Upload *upload = context;

	if (strncmp(notice, upload->last_notice, sizeof(upload->last_notice) - 1) == 0)
		return;
	snprintf(upload->last_notice, sizeof(upload->last_notice), "%s", notice);
	report_progress_end();
	fputs(notice, stderr);
}

static DateOrder
server_date_order(const PGconn *conn)
{
	const char *style = PQparameterStatus(conn, "DateStyle");

	if (style != NULL && strstr(style, "DMY") != NULL)
		return DATE_ORDER_DMY;
	return style != NULL && strstr(style, "YMD") != NULL ? DATE_ORDER_YMD : DATE_ORDER_MDY;
}

static int
send_input(Upload *upload, int descriptor)
{
	Reader *reader = &upload->reader;
	const FileOptions *options = &reader->options;

	if (reader->fields.count == 0 &&
		(options->date_order != DATE_ORDER_NONE || options->has_decimal_comma))
		report("warning: --date-order and --decimal-comma change nothing, since the message type "
			   "json has no date or number fields");

	bool is_read = options->format == FORMAT_CSV	 ? read_csv(reader, descriptor)
				   : options->format == FORMAT_ARRAY ? read_json_array(reader, descriptor)
													 : read_json_lines(reader, descriptor);

	/* Even after a refusal, since a body of the last batch may have an earlier fault. */
	if (upload->count > 0)
		(void) send_batch(upload);
	if (upload->status != EXIT_OK || is_read)
		return upload->status;
	report("%s: %s", name_of(upload, reader->place).text, reader->problem);
	return EXIT_FAILED;
}

int
run_enqueue(const Options *options)
{
	if (options->file.delimiter != '\0' && options->file.format != FORMAT_CSV)
		report_usage("--delimiter needs --format csv");

	const char *path = options->operands[1];
	bool reads_file = path != NULL && strcmp(path, "-") != 0;
	int descriptor = reads_file ? open(path, O_RDONLY | O_CLOEXEC) : STDIN_FILENO;

	if (descriptor < 0)
	{
		report("could not open \"%s\": %s", path, strerror(errno));
		return EXIT_FAILED;
	}

	Upload upload = {
		.conn = database_connect(options, "nothing was enqueued"),
		.queue = options->operands[0],
		.options = &options->send,
		.input_name = reads_file ? path : "standard input",
		.reader = {.options = options->file, .send = add_to_batch, .warn = print_warning}};
	Reader *reader = &upload.reader;

	reader->context = &upload;
	reader->server_order = server_date_order(upload.conn);
	PQsetNoticeProcessor(upload.conn, print_notice, &upload);

	/* An empty batch checks the queue, the rights and the options before any input is read. */
	int status = send_batch(&upload) ? fields_fetch(&reader->fields, upload.conn, upload.queue,
													options->send.message_type)
									 : upload.status;

	if (status == EXIT_OK)
		status = database_begin(upload.conn);
	if (status == EXIT_OK)
		status = send_input(&upload, descriptor);
	if (status == EXIT_OK)
		status = database_commit(upload.conn);

	/*
	 * Once the commit has succeeded, a failure to print must not change the exit status. The caller
	 * might otherwise send everything again.
	 */
	if (status == EXIT_OK)
		printf("{\"enqueued\":%" PRId64 "}\n", upload.sent);
	PQclear(reader->fields.names);
	reader_free(reader);
	buffer_free(&upload.text);
	close(descriptor);
	return database_finish(upload.conn, status);
}
