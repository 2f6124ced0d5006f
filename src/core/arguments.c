#include "core/compat.h"

#include "utils/builtins.h"
#include "utils/timestamp.h"

#include "core/arguments.h"

/* Over 100,000 years, and safe to add to either clock. */
#define LONGEST_WAIT_US (PG_INT64_MAX / 2)

Datum
argument_required(FunctionCallInfo fcinfo, int position, const char *name)
{
	if (PG_ARGISNULL(position))
		ereport(ERROR, errcode(ERRCODE_NULL_VALUE_NOT_ALLOWED), errmsg("%s must not be null", name),
				errhint("Pass a value for %s.", name));
	return PG_GETARG_DATUM(position);
}

char *
argument_required_text(FunctionCallInfo fcinfo, int position, const char *name)
{
	return TextDatumGetCString(argument_required(fcinfo, position, name));
}

text *
argument_optional_text(FunctionCallInfo fcinfo, int position)
{
	return PG_ARGISNULL(position) ? NULL : PG_GETARG_TEXT_PP(position);
}

int32
argument_count(FunctionCallInfo fcinfo, int position, const char *name)
{
	int32 count = DatumGetInt32(argument_required(fcinfo, position, name));

	if (count < 0)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must not be negative", name), errdetail("It is %d.", count),
				errhint("Pass the most messages that the call may handle."));
	return count;
}

TimestampTz
argument_deadline(FunctionCallInfo fcinfo, int position, const char *name, TimestampTz start)
{
	TimestampTz end =
		DatumGetTimestampTz(DirectFunctionCall2(timestamptz_pl_interval, TimestampTzGetDatum(start),
												argument_required(fcinfo, position, name)));

	if (end < start || TIMESTAMP_NOT_FINITE(end))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				end < start ? errmsg("%s must not be negative", name)
							: errmsg("%s must be finite", name),
				errhint("Pass a length of time from now, such as '30 s'."));
	return end;
}

TimestampTz
argument_later_deadline(FunctionCallInfo fcinfo, int position, const char *name, TimestampTz start)
{
	TimestampTz end = argument_deadline(fcinfo, position, name, start);

	if (end == start)
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE),
				errmsg("%s must be longer than zero", name),
				errhint("Pass a length of time from now, such as '30 s'."));
	return end;
}

TimestampTz
argument_time(FunctionCallInfo fcinfo, int position, const char *name)
{
	TimestampTz time = DatumGetTimestampTz(argument_required(fcinfo, position, name));

	if (TIMESTAMP_NOT_FINITE(time))
		ereport(ERROR, errcode(ERRCODE_INVALID_PARAMETER_VALUE), errmsg("%s must be finite", name),
				errhint("Pass a time, such as now() + '1 h'."));
	return time;
}

int64
argument_wait(FunctionCallInfo fcinfo, int position)
{
	const Interval *wait = DatumGetIntervalP(argument_required(fcinfo, position, "wait"));

	if (wait->time == 0 && wait->day == 0 && wait->month == 0)
		return 0;

	TimestampTz now = GetCurrentTimestamp();
	TimestampTz end = argument_deadline(fcinfo, position, "wait", now);

	return Min(end - now, LONGEST_WAIT_US);
}
