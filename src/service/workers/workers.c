#include "core/compat.h"

#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#include "utils/snapmgr.h"
#include "utils/timestamp.h"

#include "queue/store/scan.h"
#include "queue/store/row.h"
#include "service/workers/workers.h"

#define FORGET_AFTER_MS 60000
#define ENTRIES_PER_STEP 10000

Member *
crew_find(const Crew *crew, const char *name)
{
	ListCell *cell;

	foreach(cell, crew->members)
	{
		Member *member = lfirst(cell);

		if (strcmp(NameStr(member->status.name), name) == 0)
			return member;
	}
	return NULL;
}

static Member *
add_member(Crew *crew, const char *name)
{
	MemoryContext caller = MemoryContextSwitchTo(crew->memory);
	Member *member = palloc0(sizeof(Member));

	namestrcpy(&member->status.name, name);
	member->jobs_allocated = 4;
	member->jobs = palloc(sizeof(Job) * member->jobs_allocated);
	crew->members = lappend(crew->members, member);
	MemoryContextSwitchTo(caller);
	return member;
}

static void
free_member(Member *member)
{
	pfree(member->jobs);
	pfree(member);
}

void
member_add_job(Member *member, Job job)
{
	if (member->status.holding == member->jobs_allocated)
	{
		member->jobs = repalloc(member->jobs, sizeof(Job) * member->jobs_allocated * 2);
		member->jobs_allocated *= 2;
	}
	member->jobs[member->status.holding++] = job;
}

static void
recover_lease(Crew *crew, const QueueDef *queue, TupleTableSlot *row)
{
	Delivery delivery = row_delivery(queue, row);
	size_t prefix_length = strlen(crew->holder_prefix);

	if (delivery.lease == 0 || delivery.holder == NULL)
		return;

	char *holder = text_to_cstring(delivery.holder);

	if (strncmp(holder, crew->holder_prefix, prefix_length) == 0)
	{
		Member *member = crew_find(crew, holder + prefix_length);
		Receipt receipt = {DatumGetInt64(row->tts_values[MSG_NO]),
						   delivery.lease < 0 ? -delivery.lease : delivery.lease};

		member_add_job(member != NULL ? member : add_member(crew, holder + prefix_length),
					   (Job){.receipt = receipt, .until = delivery.due});
	}
	pfree(holder);
}

Crew *
crew_create(const char *group)
{
	MemoryContext memory =
		AllocSetContextCreate(CurrentMemoryContext, "dbqueue workers", ALLOCSET_SMALL_SIZES);
	Crew *crew = MemoryContextAllocZero(memory, sizeof(Crew));

	crew->memory = memory;
	crew->holder_prefix = MemoryContextStrdup(memory, psprintf("worker %s/", group));
	crew->read_to = POSITION_FIRST;
	MemoryContextSetParent(memory, TopMemoryContext);
	return crew;
}

/* The snapshot is a new one, since the last scheduler may have committed after this step began. */
void
crew_read_leases(Crew *crew, Queue *queue)
{
	Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
	Cursor *cursor = cursor_open(queue, LANE_DUE, (Range){crew->read_to, POSITION_LAST}, snapshot);
	TupleTableSlot *row;

	cursor->earliest = GetCurrentTimestamp();
	cursor->budget = ENTRIES_PER_STEP;
	while ((row = cursor_peek(cursor)) != NULL)
	{
		recover_lease(crew, queue->def, row);
		cursor_advance(cursor, false);
	}
	crew->is_complete = !cursor->has_stopped;
	crew->read_to = cursor_bookmark(cursor);
	cursor_close(cursor);
	UnregisterSnapshot(snapshot);
}

void
crew_free(Crew *crew)
{
	if (crew != NULL)
		MemoryContextDelete(crew->memory);
}

text *
crew_holder(const Crew *crew, const Member *member)
{
	return cstring_to_text(psprintf("%s%s", crew->holder_prefix, NameStr(member->status.name)));
}

static bool
is_gone(const Member *member, RepSocket *socket)
{
	return member->status.holding == 0 && !rep_is_connected(socket, member->connection);
}

Member *
crew_member(Crew *crew, const char *name, RepSocket *socket)
{
	Member *member = crew_find(crew, name);
	ListCell *cell;

	if (member != NULL)
		return member;
	foreach(cell, crew->members)
	{
		member = lfirst(cell);
		if (list_length(crew->members) >= MAX_WORKERS && is_gone(member, socket))
		{
			crew->members = foreach_delete_current(crew->members, cell);
			free_member(member);
		}
	}
	if (list_length(crew->members) >= MAX_WORKERS)
		ereport(ERROR, errcode(ERRCODE_PROGRAM_LIMIT_EXCEEDED),
				errmsg("the group already has %d workers", MAX_WORKERS));
	return add_member(crew, name);
}

static void
remove_job(Member *member, Job *job)
{
	*job = member->jobs[--member->status.holding];
}

void
crew_forget_the_past(Crew *crew, RepSocket *socket, TimestampTz now)
{
	ListCell *cell;

	foreach(cell, crew->members)
	{
		Member *member = lfirst(cell);

		for (int i = member->status.holding - 1; i >= 0; i--)
		{
			if (member->jobs[i].until <= now)
			{
				remove_job(member, &member->jobs[i]);
				member->is_late = true;
			}
		}
		if (clock_has_run(member->heard_at, FORGET_AFTER_MS) && is_gone(member, socket))
		{
			crew->members = foreach_delete_current(crew->members, cell);
			free_member(member);
		}
	}
}

void
crew_show(Crew *crew, Service *service, RepSocket *socket)
{
	WorkerStatus *statuses = palloc(sizeof(WorkerStatus) * list_length(crew->members));
	int count = 0;
	ListCell *cell;

	foreach(cell, crew->members)
	{
		Member *member = lfirst(cell);

		member->status.is_connected = rep_is_connected(socket, member->connection);
		if (member->status.is_connected || member->status.holding > 0)
			statuses[count++] = member->status;
	}
	scheduler_show_workers(service, statuses, count);
}

Job *
member_job(Member *member, Receipt receipt)
{
	for (int i = 0; i < member->status.holding; i++)
	{
		Job *job = &member->jobs[i];

		if (job->receipt.number == receipt.number && job->receipt.token == receipt.token)
			return job;
	}
	return NULL;
}

void
member_remove_jobs(Member *member, const Receipt *receipts, int count)
{
	for (int i = 0; i < count; i++)
	{
		Job *job = member_job(member, receipts[i]);

		if (job != NULL)
			remove_job(member, job);
	}
}
