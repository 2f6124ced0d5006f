/* Standard output. Each function reports its failure, and returns an exit status. */
#ifndef DBQUEUE_CLI_OUTPUT_H
#define DBQUEUE_CLI_OUTPUT_H

extern int output_line(const char *line);
extern int output_flush(void);

/* Flushes, and waits for the disk if the output is a file. */
extern int output_sync(void);

#endif
