/* The two ways of counting against a rate; see rate.h. */
#include "core/compat.h"

#include "queue/directory/rate.h"

/* What a key may catch up, in hundredths of its rate. It goes that much slower for it. */
#define BURST_PERCENT 7

Moment
rate_log_next(RateLog *log, Rate rate, Moment now)
{
	int old = 0;
	int64 count = 0;

	while (old < log->length && log->slices[old].last + rate.period_us < now)
		old++;
	log->length -= old;
	memmove(log->slices, log->slices + old, sizeof(RateSlice) * log->length);

	for (int i = log->length - 1; i >= 0; i--)
	{
		count += log->slices[i].count;
		if (count >= rate.count)
			return log->slices[i].last + rate.period_us + 1;
	}
	return now;
}

void
rate_log_count(RateLog *log, Rate rate, Moment now)
{
	if (log->length == 0 ||
		(log->length < (int) lengthof(log->slices) &&
		 now - log->slices[log->length - 1].first > rate.period_us / RATE_SLICES))
		log->slices[log->length++] = (RateSlice){.first = now};
	log->slices[log->length - 1].last = now;
	log->slices[log->length - 1].count++;
}

/* How many hand-outs a key may be ahead of an even spread. */
static int64
lead_of(Rate rate)
{
	return rate.count * BURST_PERCENT / 100;
}

/* The lead and the hand-outs that are spread over one period together stay within the rate. */
static int64
spacing_of(Rate rate)
{
	return rate.period_us * 1000 / (rate.count - lead_of(rate)) + 1;
}

Moment
rate_pace_next(Pace *pace, Rate rate, Moment now)
{
	int64 lead = lead_of(rate) * spacing_of(rate);

	/* It is further ahead only if it was counted under a slower rate. */
	*pace = Min(*pace, now * 1000 + lead + spacing_of(rate));
	return (*pace - lead + 999) / 1000;
}

void
rate_pace_count(Pace *pace, Rate rate, Moment now)
{
	*pace = Max(*pace, now * 1000) + spacing_of(rate);
}
