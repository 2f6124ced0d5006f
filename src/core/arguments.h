/* Checked access to the arguments of SQL-callable functions that are not strict. */
#ifndef DBQUEUE_ARGUMENTS_H
#define DBQUEUE_ARGUMENTS_H

#include "datatype/timestamp.h"

extern Datum argument_required(FunctionCallInfo fcinfo, int position, const char *name);
extern char *argument_required_text(FunctionCallInfo fcinfo, int position, const char *name);

/* NULL for a null argument. */
extern text *argument_optional_text(FunctionCallInfo fcinfo, int position);

/* Refuses a negative count. */
extern int32 argument_count(FunctionCallInfo fcinfo, int position, const char *name);

/* The time at which an interval from `start` ends. Refuses a negative or infinite one. */
extern TimestampTz argument_deadline(FunctionCallInfo fcinfo, int position, const char *name,
									 TimestampTz start);

/* Likewise, but refuses zero too. */
extern TimestampTz argument_later_deadline(FunctionCallInfo fcinfo, int position, const char *name,
										   TimestampTz start);

/* A point in time. Refuses an infinite one. */
extern TimestampTz argument_time(FunctionCallInfo fcinfo, int position, const char *name);

/* The interval `wait`, in microseconds. */
extern int64 argument_wait(FunctionCallInfo fcinfo, int position);

#endif
