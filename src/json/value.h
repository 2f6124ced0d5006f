/*
 * PostgreSQL can compute some values that it refuses to read: a time zone of 20 hours, or a
 * timestamp that is rounded past the last one. Such a value would block a transfer or a restore.
 */
#ifndef DBQUEUE_VALUE_H
#define DBQUEUE_VALUE_H

#include "fmgr.h"

/* True for the usual values of the usual types, at next to no cost. */
extern bool value_is_plainly_readable(Datum value, Oid type);

/* Raises a data exception unless its text can be read back, and if need be its binary form. */
extern void value_check_readable(Datum value, Oid type, bool in_binary);

/*
 * Finds the type's binary input function. For int2vector and oidvector it gives a wrapper that also
 * reads empty vectors, which PostgreSQL's own function refuses.
 */
extern void value_find_receiver(Oid type, FmgrInfo *function, Oid *parameter);

#endif
