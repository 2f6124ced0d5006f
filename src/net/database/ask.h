/* Waiting for another database, in an ordinary session. Each wait can be cancelled. */
#ifndef DBQUEUE_ASK_H
#define DBQUEUE_ASK_H

#include "net/database/remote.h"

/*
 * Returns a link once it is connected. It is released only when the transaction ends, so later
 * requests reuse its connection.
 */
extern RemoteLink *ask_connect(const char *server, Access access);

/* Like remote_answer, but waits for the answer. */
extern char **ask_await(RemoteLink *link, int columns);

#endif
