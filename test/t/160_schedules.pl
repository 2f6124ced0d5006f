# Windows and run_now, for a target in the same database and for one on another server.
use strict;
use warnings FATAL => 'all';

use DBQueue::Proxy;
use DBQueue::Session;
use DBQueue::Sites qw(new_pair reach wait_for_status);
use DBQueue::Test  qw(enqueue_ids wait_for wait_for_ids wait_for_query);
use Test::More;

my ($source, $target) = new_pair();
my $here  = DBQueue::Session->new($source);
my $proxy = DBQueue::Proxy->new($target);
reach($source, 'site', $proxy);

# Each case has a source, and transfers to two queues NAME_in. The witness has no schedule: once it
# has sent a message, the QTM has offered that to the others too.
my $create = sub {
	my ($name, $schedule) = @_;
	$_->safe_psql('postgres', "SELECT dbqueue.create_queue('${name}_in')") for $source, $target;
	$here->query(<<~"SQL");
		BEGIN;
		SELECT dbqueue.create_queue('$name', role => 'source'), dbqueue.create_queue('${name}_seen');
		SELECT dbqueue.create_transfer('${name}_near', '$name', '${name}_in', $schedule);
		SELECT dbqueue.create_transfer('${name}_far', '$name', 'far:site:${name}_in', $schedule);
		SELECT dbqueue.create_transfer('${name}_witness', '$name', '${name}_seen');
		SELECT dbqueue.enqueue('$name', '1', id => 1);
		COMMIT;
		SQL
};
my $both = sub {
	my ($name, $column) = @_;
	return $here->query(
		"SELECT DISTINCT $column FROM dbqueue.services WHERE name IN ('${name}_near', '${name}_far')");
};
my $arrives = sub {
	my ($name, $final, $why) = @_;
	wait_for_ids($_, "${name}_in", [ 1 .. $final ], $_->name . ": $why") for $source, $target;
};
my $closes = sub {
	my ($name, $id, $why) = @_;
	wait_for(sub { $both->($name, 'state') }, 'scheduled', $why);
	enqueue_ids($source, $name, $id, $id);
	wait_for_ids($source, "${name}_seen", [ 1 .. $id ], 'a later message is ready');
	is($both->($name, 'state, backlog, delivered'), 'scheduled|1|' . ($id - 1), 'and waits');
};
my $run_now = sub { $here->query("SELECT dbqueue.run_now('$_[0]_near'), dbqueue.run_now('$_[0]_far')") };

$create->(nightly => q{starts_at => '2999-01-01 02:00 UTC', every => '1 day'});
wait_for_ids($source, 'nightly_seen', [1], 'a message is ready');
is($both->(nightly => q{state, backlog, next_run = '2999-01-01 02:00 UTC'}),
	'scheduled|1|t', 'it waits for the first window');
is($proxy->order('count'), 0, 'with no connection to the target');
enqueue_ids($source, 'nightly', 2, 5000);
$run_now->('nightly');
$arrives->('nightly', 5000, 'run_now sends the whole backlog');
$closes->('nightly', 5001, 'and then the schedule holds again');

$create->(once => q{starts_at => now() + '1 s'});
$arrives->('once', 1, 'a window opens by itself');
$closes->('once', 2, 'with no duration, it closes when the backlog is sent');
is($both->(once => 'next_run IS NULL'), 't', 'with no period, it has no next run');
$here->quit;
$source->restart;
$here = DBQueue::Session->new($source);
enqueue_ids($source, 'once', 3, 3);
wait_for_ids($source, 'once_seen', [ 1 .. 3 ], 'after a restart');
is($both->(once => 'state, backlog'), 'scheduled|2', 'it stays closed');

$create->(often => q{every => '300 ms'});
for my $id (2, 3)
{
	enqueue_ids($source, 'often', $id, $id);
	$arrives->('often', $id, 'windows repeat');
}

$create->(office => q{starts_at => now() - '25 h'::interval, every => '24 h', duration => '8 h'});
$arrives->('office', 1, 'a window with a duration is open');
enqueue_ids($source, 'office', 2, 2);
$arrives->('office', 2, 'and stays so after the backlog');
$here->query(<<~'SQL');
	SELECT dbqueue.set_option('transfer', name, 'duration',
	                          clock_timestamp() - (next_run - '24 h'::interval) + '1 s')
	FROM dbqueue.services WHERE name IN ('office_near', 'office_far')
	SQL
$closes->('office', 3, 'until the duration is over');
$here->query(<<~'SQL');
	SELECT dbqueue.set_option('transfer', name, option, NULL::text)
	FROM unnest('{office_near,office_far}'::text[]) name, unnest('{duration,every,starts_at}'::text[]) option
	SQL
$arrives->('office', 3, 'with its schedule removed, a transfer runs');
is($both->(office => 'state, next_run'), 'running|', 'all the time');

# The reply to the backlog is held back until there is more to send, so the source is never empty.
$target->safe_psql('postgres', <<~'SQL');
	CREATE FUNCTION gate(id bigint) RETURNS bigint IMMUTABLE LANGUAGE sql SET lock_timeout = 0
	AS 'SELECT pg_advisory_xact_lock_shared(id); SELECT id';
	CREATE INDEX ON dbq.once_in (gate(msg_id));
	SQL
my $there = DBQueue::Session->new($target);
$there->query('SELECT pg_advisory_lock(2), pg_advisory_lock(4)');
$run_now->('once');
wait_for_query($target, 'SELECT count(*) FROM pg_locks WHERE NOT granted', 1, 'a backlog is on its way');
enqueue_ids($source, 'once', 4, 4);
$there->query('SELECT pg_advisory_unlock(2)');
wait_for_status($source, 'once_far', 'scheduled|1|', 'newer messages do not keep the window open');
$there->quit;

# The first window was in the other half of the year, when the zone's offset was an hour off. Of the
# two zones, one is not changing its clocks just now.
my ($zone, $first) = split /\|/, $here->query(<<~'SQL');
	SELECT zone, n FROM unnest('{Europe/London,America/New_York}'::text[]) zone,
		generate_series(1, 365) n, LATERAL (SELECT now() - n * interval '24 h') t (earlier)
	WHERE (earlier AT TIME ZONE zone)::time <> (now() AT TIME ZONE zone)::time
		AND ((earlier - '48 h'::interval) AT TIME ZONE zone)::time = (earlier AT TIME ZONE zone)::time
		AND ((earlier + '48 h'::interval) AT TIME ZONE zone)::time = (earlier AT TIME ZONE zone)::time
		AND ((now() - '48 h'::interval) AT TIME ZONE zone)::time
			= ((now() + '48 h'::interval) AT TIME ZONE zone)::time
	LIMIT 1
	SQL
$here->query("SET timezone = '$zone'");
my $opening = $here->query(q{SELECT now() + '3 s'});
$create->(summer =>
	  "starts_at => timestamptz '$opening' - interval '$first days', every => '1 day', duration => '30 min'");
$here->query('SET timezone = UTC');
is($both->(summer => "next_run IN ('$opening', timestamptz '$opening' + '24 h')"),
	't', q{across a daylight-saving change, the window keeps its local time in the creator's zone});
$arrives->('summer', 1, 'and opens');
is($both->(summer => "now() >= '$opening'"), 't', 'no earlier');
$here->query(q{SELECT dbqueue.set_option('transfer', name, 'time_zone', 'UTC'::text)
	FROM unnest('{summer_near,summer_far}'::text[]) name});
is($both->(summer => "next_run - '$opening' IN ('1 h', '23 h')"), 't', 'in UTC it is an hour off');

for (
	[ every     => q{'0'} ],
	[ every     => q{'-1 day'} ],
	[ every     => q{'1 month -30 days 1 s'} ],
	[ every     => q{'101 years'} ],
	[ duration  => q{'0'} ],
	[ duration  => q{'-1 h'} ],
	[ starts_at => q{'infinity'} ],
	[ time_zone => q{'Nowhere/Land'} ],
	[ time_zone => q{''} ])
{
	my ($option, $value) = @$_;
	like($here->query_error($_), qr/22023: invalid $option for transfer/, "refused: $_")
	  for "SELECT dbqueue.create_transfer('bad', 'once', 'once_in', $option => $value)",
	  "SELECT dbqueue.set_option('transfer', 'once_far', '$option', ${value}::text)";
}
like($here->query_error(q{SELECT dbqueue.run_now('nothing')}), qr/42704/, 'run_now needs a service');
like($here->query_error(q{SELECT dbqueue.pause('once_far'); SELECT dbqueue.run_now('once_far')}),
	qr/55000/, 'that is not paused');

$here->quit;
done_testing();
