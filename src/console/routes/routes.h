/* The functions that answer the console's routes. console/http.c maps paths to them. */
#ifndef DBQUEUE_CONSOLE_ROUTES_H
#define DBQUEUE_CONSOLE_ROUTES_H

#include "console/routes/reply.h"

/* history.c */
Reply route_history(const Request *request);

/* metrics.c */
Reply route_metrics(const Request *request);

#endif
