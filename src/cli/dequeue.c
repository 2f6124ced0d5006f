/* dbqueue dequeue: one transaction, which commits once all of its output is written. */
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "cli/database.h"
#include "cli/output.h"
#include "cli/report.h"

static int
print_messages(PGconn *conn, const Options *options)
{
	dbqueue_read_options read = {.max_messages = 1,
								 .wait_ms = options->wait_ms,
								 .subject = options->send.subject,
								 .message_type = options->send.message_type};
	int64_t wanted = options->count > 0 ? options->count : 1;
	bool prints_on_terminal = isatty(STDOUT_FILENO);
	int status = EXIT_OK;

	for (int64_t taken = 0; status == EXIT_OK && taken < wanted;)
	{
		dbqueue_messages messages;
		dbqueue_error error;
		size_t bytes = 0;

		if (read.max_messages > wanted - taken)
			read.max_messages = (int) (wanted - taken);

		int count = dbqueue_dequeue(conn, options->operands[0], &read, &messages, &error);

		if (count <= 0)
			return count < 0 ? report_error(NULL, &error) : EXIT_OK;
		for (int i = 0; status == EXIT_OK && i < count; i++)
		{
			status = output_line(messages.items[i]->json);
			bytes += strlen(messages.items[i]->json);
		}
		dbqueue_messages_free(&messages);
		taken += count;
		read.wait_ms = 0;
		read.max_messages = output_next_batch_size(read.max_messages, bytes);
		if (status == EXIT_OK && !prints_on_terminal)
			report_progress("%" PRId64 " messages written", taken);
	}
	return status;
}

int
run_dequeue(const Options *options)
{
	PGconn *conn = database_connect(options, "nothing was dequeued");
	int status = database_begin(conn);

	if (status == EXIT_OK)
		status = print_messages(conn, options);
	if (status == EXIT_OK)
		status = output_sync();
	if (status == EXIT_OK)
		status = database_commit(conn);
	return database_finish(conn, status);
}
