#ifndef DBQUEUE_CONSOLE_H
#define DBQUEUE_CONSOLE_H

/*
 * Serves the web console until SIGINT or SIGTERM, and returns the exit status: 0, 1 for a failure,
 * 2 for bad usage, 3 if the database cannot be reached. conninfo is a complete connection string
 * for PQconnectdb. argv[0] is "console", and the connection options have been taken out.
 */
int console_main(const char *conninfo, int argc, char **argv);

#endif
