/* The web console, as the dbqueue command sees it. */
#ifndef DBQUEUE_CONSOLE_H
#define DBQUEUE_CONSOLE_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Serves the web console until SIGINT or SIGTERM, and returns the exit status: 0, 1 for a failure,
 * 2 for bad usage, 3 if the database cannot be reached. conninfo is a complete connection string
 * for PQconnectdb. Port 0 means any free one. With covers_domain, /metrics has every data source.
 */
int console_main(const char *conninfo, uint16_t port, bool covers_domain);

#endif
