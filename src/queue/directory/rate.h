/*
 * Counting hand-outs against a rate. Neither count ever allows more than the rate's number within
 * one period. Both follow the steady clock, and neither survives a restart.
 *
 * The caller keeps others out between asking and counting.
 */
#ifndef DBQUEUE_RATE_H
#define DBQUEUE_RATE_H

#include "catalog/limits.h"
#include "core/clock.h"

#define RATE_SLICES 32

/* Hand-outs that came close together. They all count as if they had come at the last. */
typedef struct RateSlice
{
	Moment first;
	Moment last;
	int64 count;
} RateSlice;

/* For a queue: the hand-outs of the last period. A whole period's worth may go at once. */
typedef struct RateLog
{
	int length;
	RateSlice slices[RATE_SLICES + 1]; /* the oldest first */
} RateLog;

/* When the next hand-out is allowed, which may be in the past. */
extern Moment rate_log_next(RateLog *log, Rate rate, Moment now);
extern void rate_log_count(RateLog *log, Rate rate, Moment now);

/*
 * For a key, of which there are too many to keep a log each: the time, in nanoseconds, until which
 * its hand-outs so far would last if they were evenly spread. It may run a little ahead of the
 * clock, so that a consumer that comes late can catch up.
 */
typedef int64 Pace;

extern Moment rate_pace_next(Pace *pace, Rate rate, Moment now);
extern void rate_pace_count(Pace *pace, Rate rate, Moment now);

/* From then on, the pace allows as much as a new one would, and so can be forgotten. */
static inline Moment
rate_pace_end(Pace pace)
{
	return pace / 1000 + 1;
}

#endif
