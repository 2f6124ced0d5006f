# Random crons tick when an independent implementation, Python's croniter, says that they do.
# Needs: croniter
use strict;
use warnings FATAL => 'all';

use DBQueue::Random qw(chance pick scaled seed);
use DBQueue::Test   qw(new_node);
use IPC::Run        ();
use Test::More;

my $TICKS = 12;

# The versions of croniter differ from cron(8), and from each other, in when one day field is enough. So
# that rule is spelt out here. The test cron_times has examples of it.
my $PEER = <<~"PYTHON";
	import datetime, sys
	from croniter import croniter, CroniterBadDateError

	def ticks(fields, after):
	    times = croniter(' '.join(fields), after, day_or=False, max_years_between_matches=50)
	    try:
	        return [times.get_next(datetime.datetime) for _ in range($TICKS)]
	    except CroniterBadDateError:
	        return []

	for line in sys.stdin:
	    start, minute, hour, day, month, weekday = line.split()
	    after = datetime.datetime.fromisoformat(start)
	    days = [(day, weekday)] if '*' in (day[0], weekday[0]) else [(day, '*'), ('*', weekday)]
	    found = {t for d, w in days for t in ticks([minute, hour, d, month, w], after)}
	    print(' '.join(t.isoformat() for t in sorted(found)[:$TICKS]))
	PYTHON

sub between
{
	my ($least, $most) = @_;
	return $least + int rand($most - $least + 1);
}

sub element
{
	my ($least, $most, @names) = @_;
	my $first = between($least,     $most - 1);
	my $final = between($first + 1, $most);
	my ($from, $to) = map { chance(0.5) && $names[ $_ - $least ] || $_ } $first, $final;
	return pick($from, $to, "$from-$to", "$from-$to/" . between(1, 4));
}

sub field
{
	my ($least, $most, @names) = @_;
	return '*'                                  if chance(0.3);
	return '*/' . between(1, $most - $least) if chance(0.25);
	return join ',', map { element($least, $most, @names) } 1 .. pick(1, 1, 2, 3);
}

sub random_case
{
	return sprintf '%d-%02d-%02dT%02d:%02d:%02d %s %s %s %s %s',
	  between(1990, 2110), between(1, 12), between(1, 28), between(0, 23), between(0, 59), pick(0, 30),
	  field(0, 59), field(0, 23), field(1, 31), field(1, 12, qw(jan Feb MAR apr may jun jul aug sep oct nov dec)),
	  field(0, 7, qw(sun Mon TUE wed thu fri sat));
}

seed();
my @cases = map { random_case() } 1 .. scaled(1000);
my $lines = join '', map { "$_\n" } @cases;

IPC::Run::run([ $ENV{PYTHON} // '/usr/bin/python3', '-c', $PEER ], \$lines, \my $expected) or BAIL_OUT('croniter failed');
my $found = new_node('main')->safe_psql('postgres', <<~"SQL");
	SET timezone = UTC;
	CREATE FUNCTION ticks(line text) RETURNS text LANGUAGE plpgsql AS \$\$
	BEGIN
		RETURN (SELECT string_agg(to_jsonb(t::timestamp) #>> '{}', ' ')
				FROM dbqueue.cron_times(substr(line, 21), 'UTC', left(line, 19)::timestamptz, $TICKS) t);
	EXCEPTION WHEN invalid_parameter_value THEN
		RETURN CASE WHEN SQLERRM !~ 'never fire' THEN SQLERRM END;
	END \$\$;
	SELECT ticks(line) FROM string_to_table(rtrim('$lines', E'\\n'), E'\\n') line;
	SQL

my @expected  = split /\n/, $expected;
my @found     = split /\n/, $found;
my @different = grep { ($found[$_] // '') ne ($expected[$_] // '') } 0 .. $#cases;

cmp_ok(scalar(grep { length } @expected), '>', 0.9 * @cases, 'most of the crons tick');
is(scalar @different, 0, 'and at the same times in both');
diag("$cases[$_]\n  dbqueue:  $found[$_]\n  croniter: $expected[$_]") for splice @different, 0, 5;

done_testing();
