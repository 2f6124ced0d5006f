/* Making, finding and passing on leases; see ledger.h. */
#include <stdlib.h>

#include "cli/work/ledger.h"

Lease *
lease_create(int64_t number, const char *receipt)
{
	Lease *lease = calloc(1, sizeof(*lease));

	if (lease == NULL)
		return NULL;
	lease->state = LEASE_IN_DOUBT;
	lease->number = number;
	lease->receipt = session_quote(receipt);
	pthread_cond_init(&lease->answered, NULL);
	return lease;
}

void
lease_free(Lease *lease)
{
	pthread_cond_destroy(&lease->answered);
	free(lease->message);
	free(lease->receipt);
	free(lease);
}

Lease *
ledger_find(Ledger *ledger, LeaseState state)
{
	Lease *lease;

	TAILQ_FOREACH(lease, &ledger->leases, place)
	{
		if (lease->state == state)
			break;
	}
	return lease;
}

void
ledger_offer(Ledger *ledger, Lease *lease)
{
	if (lease->message != NULL)
	{
		lease->state = LEASE_UNSTARTED;
		pthread_cond_signal(&ledger->for_runners);
		return;
	}
	lease->state = LEASE_SETTLING;
	lease->settlement = SETTLE_FAIL;
	pthread_cond_signal(&ledger->for_settler);
}
