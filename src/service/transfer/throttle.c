/* The pauses and parcel sizes of a transfer to another database; see throttle.h. */
#include "core/compat.h"

#include "qtm/process.h"
#include "service/transfer/throttle.h"

#define FIRST_PAUSE_MS 10
#define LONGEST_PAUSE_MS 1000

void
throttle_reset(Throttle *throttle)
{
	*throttle = (Throttle){.row_ceiling = BATCH_ROWS};
}

int
throttle_row_limit(const Throttle *throttle)
{
	return throttle->window > 0 ? Min(throttle->window, throttle->row_ceiling)
								: throttle->row_ceiling;
}

void
throttle_note_success(Throttle *throttle, int rows)
{
	throttle->obstacle = NULL;
	throttle->pauses = 0;
	throttle->window = throttle->window > BATCH_ROWS ? 0 : throttle->window * 2;
	if (rows >= throttle->row_ceiling)
		throttle->row_ceiling = Min(rows + rows / 8 + 1, BATCH_ROWS);
}

void
throttle_note_refusal(Throttle *throttle, Outcome outcome, int64 accepted)
{
	if (outcome == OUTCOME_FULL)
	{
		if (accepted > 0)
			throttle->pauses = 0;
		throttle->window = (int) Max(accepted, 1);
		throttle->obstacle = "the target queue is full";
	}
	else
		throttle->obstacle = outcome == OUTCOME_BUSY ? "the target queue is locked" : NULL;
	throttle->paused_until = process_backoff(throttle->pauses++, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
}

/*
 * A parcel that outlasts the target's statement_timeout would do so every time. So would one that
 * outlasts its transaction_timeout or dbqueue.remote_timeout, which end the connection.
 */
void
throttle_note_error(Throttle *throttle, int rows, const ErrorData *error)
{
	if (rows > 1 && (error->sqlerrcode == ERRCODE_QUERY_CANCELED ||
					 error->sqlerrcode == ERRCODE_CONNECTION_FAILURE))
		throttle->row_ceiling = rows / 2;
}
