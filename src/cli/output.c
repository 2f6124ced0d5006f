/* Writes to standard output, and notices every failure to do so. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "cli/output.h"
#include "cli/report.h"

#define BATCH_MESSAGES 1000
#define BATCH_BYTES ((size_t) 8 * 1024 * 1024)

static int
report_failure(void)
{
	report("could not write to standard output: %s", strerror(errno));
	return EXIT_FAILED;
}

int
output_line(const char *line)
{
	return puts(line) == EOF ? report_failure() : EXIT_OK;
}

int
output_flush(void)
{
	return fflush(stdout) != 0 || ferror(stdout) ? report_failure() : EXIT_OK;
}

int
output_sync(void)
{
	struct stat file;
	int status = output_flush();

	if (status == EXIT_OK && fstat(STDOUT_FILENO, &file) == 0 && S_ISREG(file.st_mode) &&
		fsync(STDOUT_FILENO) != 0)
		return report_failure();
	return status;
}

int
output_next_batch_size(int size, size_t bytes)
{
	if (bytes > BATCH_BYTES)
		return (size + 1) / 2;
	return 2 * size < BATCH_MESSAGES ? 2 * size : BATCH_MESSAGES;
}
