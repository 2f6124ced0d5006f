#include "core/compat.h"

#include "queue/store/passed.h"
#include "queue/table/row_status.h"

#define PLACES 1024

/* A waiting consumer passes a message several times within this. */
#define KEPT_FOR_MS 1000

typedef struct Passed
{
	int64 id;
	Moment at; /* 0 if the place is free */
} Passed;

/* NULL until there has been a note, and memory for it. */
static Passed *
place_of(const QueueState *state, int64 id)
{
	if (!DsaPointerIsValid(state->passed))
		return NULL;
	return (Passed *) shared_address(state->passed) + (uint64) id % PLACES;
}

void
passed_note(Queue *queue, TupleTableSlot *row)
{
	QueueState *state = queue->state;
	bool isnull;

	if (!row_is_being_edited(row))
		return;

	int64 id = DatumGetInt64(slot_getattr(row, MSG_ID + 1, &isnull));

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	if (!DsaPointerIsValid(state->passed))
		state->passed = dsa_allocate_extended(shared_area(), sizeof(Passed) * PLACES,
											  DSA_ALLOC_ZERO | DSA_ALLOC_NO_OOM);

	Passed *place = place_of(state, id);

	if (place != NULL &&
		(place->at == 0 || place->id == id || clock_has_run(place->at, KEPT_FOR_MS)))
		*place = (Passed){id, clock_now()};
	LWLockRelease(&state->lock);
}

bool
passed_take(Queue *queue, int64 id)
{
	QueueState *state = queue->state;

	LWLockAcquire(&state->lock, LW_EXCLUSIVE);
	Passed *place = place_of(state, id);
	bool is_noted = place != NULL && place->at != 0 && place->id == id;

	if (is_noted)
		place->at = 0;
	LWLockRelease(&state->lock);
	return is_noted;
}
