/* The functions that answer the console's routes. console/http.c maps paths to them. */
#ifndef DBQUEUE_CONSOLE_ROUTES_H
#define DBQUEUE_CONSOLE_ROUTES_H

#include "console/routes/reply.h"

/* reads.c */
Reply route_state(const Request *request);
Reply route_domain(const Request *request);
Reply route_messages(const Request *request);
Reply route_message(const Request *request);

/* options.c */
Reply route_options(const Request *request);

/* calls.c */
Reply route_preview(const Request *request);
Reply route_run(const Request *request);

/* history.c */
Reply route_history(const Request *request);

/* metrics.c */
Reply route_metrics(const Request *request);

#endif
