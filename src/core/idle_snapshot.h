/*
 * A statement's snapshot keeps dead rows in every table, also while the statement sleeps in a call.
 * It can be given up if nothing will read through it again: the statement came from the client,
 * selects from that call alone, and the transaction has no other snapshot.
 */
#ifndef DBQUEUE_IDLE_SNAPSHOT_H
#define DBQUEUE_IDLE_SNAPSHOT_H

#include "fmgr.h"

/* Before each sleep. False if the snapshot has to stay. */
extern bool idle_snapshot_give_up(FunctionCallInfo call);

#endif
