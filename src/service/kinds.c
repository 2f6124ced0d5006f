/*
 * The one list of the kinds of service, and the entry point of the processes that run them.
 *
 * To add a kind, describe it with SERVICE_KIND in a file of its own, and add one line here. Its
 * name is the one that the view dbqueue._qtm_work gives in the column `kind`.
 */
#include "core/compat.h"

#include "qtm/qtm.h"

/* clang-format off */
#define SERVICE_KINDS(KIND) \
	KIND(certified_publisher_kind) \
	KIND(cron_kind) \
	KIND(handler_kind) \
	KIND(poller_kind) \
	KIND(publisher_kind) \
	KIND(remote_transfer_kind) \
	KIND(subscription_kind) \
	KIND(transfer_kind) \
	KIND(upkeep_kind) \
	KIND(worker_group_kind)
/* clang-format on */

#define DECLARATION(kind) extern const ServiceKind kind;
#define ADDRESS(kind) &(kind),

SERVICE_KINDS(DECLARATION)

PGDLLEXPORT void dbqueue_qtm_main(Datum argument);

/* The launcher names this function for each QTM instance and each companion. */
void
dbqueue_qtm_main(Datum argument)
{
	static const ServiceKind *const kinds[] = {SERVICE_KINDS(ADDRESS) NULL};

	qtm_run(kinds);
}
