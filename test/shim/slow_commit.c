/*
 * A module for LOAD. While the file "hold_commit" is in the data directory, it stops a commit that
 * is already visible, before other processes' caches have heard of it.
 */
#include "postgres.h"

#include <unistd.h>

#include "access/xact.h"
#include "fmgr.h"

PG_MODULE_MAGIC;

PGDLLEXPORT void _PG_init(void);

static void
hold_commit(XactEvent event, void *argument)
{
	while (event == XACT_EVENT_COMMIT && access("hold_commit", F_OK) == 0)
		pg_usleep(10000);
}

/* Callbacks run newest first, so this follows those that dbqueue registers later. */
void
_PG_init(void)
{
	RegisterXactCallback(hold_commit, NULL);
}
