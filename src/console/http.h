#ifndef DBQUEUE_CONSOLE_HTTP_H
#define DBQUEUE_CONSOLE_HTTP_H

#include <stdbool.h>
#include <stdint.h>

/* Serves 127.0.0.1:*port from other threads, choosing the port if it is 0. Reports a failure. */
bool http_start(uint16_t *port, const char *token);
void http_stop(void);

#endif
