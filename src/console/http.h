/* The console's web server. */
#ifndef DBQUEUE_CONSOLE_HTTP_H
#define DBQUEUE_CONSOLE_HTTP_H

#include <stdbool.h>
#include <stdint.h>

/*
 * Starts to serve 127.0.0.1:*port from other threads. If *port is 0, it is set to a free port.
 * After a failure it reports and returns false.
 */
bool http_start(uint16_t *port, const char *access_token);
void http_stop(void);

#endif
