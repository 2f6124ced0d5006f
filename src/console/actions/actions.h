/* The routes by which forms change the database. console/http.c maps paths to them. */
#ifndef DBQUEUE_CONSOLE_ACTIONS_H
#define DBQUEUE_CONSOLE_ACTIONS_H

#include "console/routes/reply.h"

/* backfill.c */
Reply route_backfills(const Request *request);

/* calls.c */
Reply route_preview(const Request *request);
Reply route_run(const Request *request);
Reply route_act(const Request *request);

/* ticket.c */
Reply route_ticket(const Request *request);
Reply route_stop(const Request *request);
Reply route_outcome(const Request *request);
Reply route_forget(const Request *request);

#endif
