/* Standard output. Each function that writes reports its failure, and returns an exit status. */
#ifndef DBQUEUE_CLI_OUTPUT_H
#define DBQUEUE_CLI_OUTPUT_H

#include <stddef.h>

extern int output_line(const char *line);
extern int output_flush(void);

/* Flushes, and waits for the disk if the output is a file. */
extern int output_sync(void);

/*
 * How many messages to fetch after a batch of that size has printed that many bytes. Batches start
 * small and grow while they fit, since a message may be many megabytes.
 */
extern int output_next_batch_size(int size, size_t bytes);

#endif
