/* dbqueue enqueue: the input goes to the server in batches, all in one transaction. */
#include <errno.h>
#include <inttypes.h>
#include <string.h>

#include "cli/database.h"
#include "cli/lines.h"
#include "cli/report.h"

#define BATCH_LINES 1000
#define BATCH_BYTES ((size_t) 256 * 1024)

/* The state of one run, and the batch of lines that it is collecting. */
typedef struct Upload
{
	PGconn *conn;
	const char *queue;
	const dbqueue_send_options *options;
	const char *input_name;
	int64_t sent;

	size_t count;
	size_t bytes;
	char text[BATCH_BYTES]; /* holds the bodies, except a last one that does not fit */
	const char *bodies[BATCH_LINES];
	int64_t line_numbers[BATCH_LINES];
} Upload;

static int
report_bad_line(const Upload *upload, int64_t number, const dbqueue_error *error)
{
	char place[1024];

	snprintf(place, sizeof(place), "%s, line %" PRId64, upload->input_name, number);

	int status = report_error(place, error);

	if (strcmp(error->sqlstate, "22021") == 0)
		report("save the input as UTF-8");
	else if (strcmp(error->sqlstate, "22P02") == 0 && strstr(error->message, "json") != NULL)
		report("each line must be one whole JSON value");
	return status;
}

/* Whether one line could have caused the error: a bad value, a broken constraint or a limit. */
static bool
may_blame_a_line(const dbqueue_error *error)
{
	return strncmp(error->sqlstate, "22", 2) == 0 || strncmp(error->sqlstate, "23", 2) == 0 ||
		   strncmp(error->sqlstate, "54", 2) == 0;
}

/*
 * A batch's error does not say which line is at fault. To find it, this sends the lines again one
 * by one, in a transaction that is never committed.
 */
static int
report_bad_batch(const Upload *upload, const dbqueue_error *batch_error)
{
	dbqueue_error error;

	if (upload->count > 0 && may_blame_a_line(batch_error) &&
		database_execute(upload->conn, "ROLLBACK AND CHAIN") == EXIT_OK)
	{
		for (size_t i = 0; i < upload->count; i++)
		{
			if (dbqueue_enqueue(upload->conn, upload->queue, upload->bodies[i], upload->options,
								NULL, &error) == 0)
				continue;
			if (!may_blame_a_line(&error))
				break;
			return report_bad_line(upload, upload->line_numbers[i], &error);
		}
	}
	return report_error(NULL, batch_error);
}

static int
send_batch(Upload *upload)
{
	dbqueue_error error;
	int status = EXIT_OK;

	if (dbqueue_enqueue_batch(upload->conn, upload->queue, upload->bodies, upload->count,
							  upload->options, NULL, &error) < 0)
		status = report_bad_batch(upload, &error);
	else
	{
		upload->sent += (int64_t) upload->count;
		report_progress("%" PRId64 " messages read", upload->sent);
	}
	upload->count = upload->bytes = 0;
	return status;
}

static int
send_lines(Upload *upload, LineReader *reader)
{
	const char *line;
	int status = EXIT_OK;

	while (status == EXIT_OK && (line = lines_next(reader)) != NULL)
	{
		size_t size = strlen(line) + 1;
		bool fits = size <= BATCH_BYTES - upload->bytes;

		upload->bodies[upload->count] =
			fits ? memcpy(upload->text + upload->bytes, line, size) : line;
		upload->line_numbers[upload->count++] = reader->number;
		upload->bytes += size;
		if (upload->count == BATCH_LINES || !fits)
			status = send_batch(upload);
	}
	if (status == EXIT_OK && upload->count > 0)
		status = send_batch(upload);
	if (status != EXIT_OK || reader->problem == NULL)
		return status;
	report("%s, line %" PRId64 ": %s", upload->input_name, reader->number, reader->problem);
	return EXIT_FAILED;
}

int
run_enqueue(const Options *options)
{
	const char *path = options->operands[1];
	bool reads_file = path != NULL && strcmp(path, "-") != 0;
	LineReader reader = {.stream = reads_file ? fopen(path, "r") : stdin};

	if (reader.stream == NULL)
	{
		report("could not open \"%s\": %s", path, strerror(errno));
		return EXIT_FAILED;
	}

	Upload upload = {.conn = database_connect(options, "nothing was enqueued"),
					 .queue = options->operands[0],
					 .options = &options->send,
					 .input_name = reads_file ? path : "standard input"};

	/* An empty batch checks the queue, the rights and the options before any input is read. */
	int status = send_batch(&upload);

	if (status == EXIT_OK)
		status = database_begin(upload.conn);
	if (status == EXIT_OK)
		status = send_lines(&upload, &reader);
	if (status == EXIT_OK)
		status = database_commit(upload.conn);

	/*
	 * Once the commit has succeeded, a failure to print must not change the exit status. The caller
	 * might otherwise send everything again.
	 */
	if (status == EXIT_OK)
		printf("{\"enqueued\":%" PRId64 "}\n", upload.sent);
	lines_free(&reader);
	fclose(reader.stream);
	return database_finish(upload.conn, status);
}
