# dbqueue work --queue, as an ordinary role with awkward settings.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(bodies connect_to dbqueue need_clients);
use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for);
use DBQueue::Work qw(gated open_gate wait_until_started work);
use Test::More;

need_clients();
my $node    = new_node('main');
my $session = DBQueue::Session->new($node);

sub sql { my ($query) = @_; return $session->query($query); }

# The role of the PG* variables may not enqueue.
sub put
{
	my ($queue, $first, $final) = @_;
	return sql("SELECT count(dbqueue.enqueue('$queue', to_jsonb(n), id => n)) FROM generate_series($first, $final) n");
}

sub becomes
{
	my ($worker, $query, $expected, $name) = @_;
	return wait_for(sub { $worker->pump; sql($query) }, $expected, $name);
}

sql(<<~'SQL');
	CREATE ROLE app LOGIN;
	ALTER ROLE app SET default_transaction_isolation = serializable;
	ALTER ROLE app SET standard_conforming_strings = off;
	ALTER ROLE app SET search_path = '';
	SELECT dbqueue.create_queue(name) FROM unnest(ARRAY['jobs', 'slow', 'idle', 'closed', 'brief']) name;
	SELECT dbqueue.create_queue('feed', role => 'source');
	SELECT dbqueue.create_message_type('step', 'customer integer, n integer');
	SELECT dbqueue.define('queue', 'steps',
		'{"layout": "visible", "message_types": ["step"], "key": "body.customer", "concurrency": 2}');
	GRANT SELECT, DELETE ON dbq.jobs, dbq.slow, dbq.idle, dbq.feed, dbq.steps, dbq.brief TO app;
	SQL
connect_to($node);
local $ENV{PGUSER} = 'app';

# These two run beside the rest, since an extension comes only after some seconds.
put('slow', 1, 5);
my $slow = work([qw(--queue slow --tasks 3)], gated('slow'));
wait_until_started($slow, 3, 'commands run side by side');
my $first_due = sql('SELECT max(msg_due) FROM dbq.slow');

my $idle    = work([ qw(--queue idle -d), "application_name=idle options='-c statement_timeout=2s'" ], 'cat');
my $waiting = q{FROM pg_stat_activity WHERE application_name = 'idle' AND wait_event_type = 'Extension'};
becomes($idle, "SELECT backend_xmin IS NULL AND backend_xid IS NULL $waiting", 't', 'an idle worker holds up no vacuum');

for my $case (
	[ [qw(--queue jobs)],                            2, 'work needs a command' ],
	[ [qw(-- cat)],                                  2, 'or --queue QUEUE' ],
	[ [qw(--worker w -- cat)],                       2, 'work needs a url and a command' ],
	[ [qw(--queue jobs --worker w -- cat)],          2, '--worker is for a worker group' ],
	[ [qw(--queue jobs --weight 0 -- cat)],          2, '--weight is for a worker group' ],
	[ [qw(--queue jobs --reject-status 0 -- cat)],   2, 'from 1 to 255' ],
	[ [qw(--queue jobs --reject-status 256 -- cat)], 2, 'from 1 to 255' ],
	[ [qw(--queue jobs -- no-such-program)],         2, 'not a program that can be run' ],
	[ [qw(--queue none -- cat)],                     1, 'queue "none" does not exist' ],
	[ [ '--queue', q{a'b\\}, qw(-- cat) ],           1, q{invalid queue name "a'b\\"} ],
	[ [qw(--queue closed -- cat)],                   1, 'permission denied for queue "closed"' ],
	[ [qw(--queue feed -- cat)],                     1, 'is a source queue' ],
	[ [qw(--queue JOBS --reject-status 9 -- cat)],   1, 'needs a dead-letter queue, and queue "JOBS" has none' ],
	[ [qw(--queue jobs -d template1 -- cat)],        1, 'CREATE EXTENSION dbqueue' ],
	[ [qw(--queue jobs -d none -- cat)],             3, 'database "none" does not exist' ])
{
	my ($arguments, $status, $text) = @$case;
	like(join(':', dbqueue([ 'work', @$arguments ])), qr/\A${status}::.*\Q$text\E/s, "@$arguments");
}

put('jobs', 1, 100);
sql('REVOKE EXECUTE ON FUNCTION dbqueue.ack FROM PUBLIC');
like(join(':', dbqueue([qw(work --queue jobs -- cat)])),
	qr/\A1::.*permission denied for function ack/, 'a worker that could not report runs nothing');
sql('GRANT EXECUTE ON FUNCTION dbqueue.ack TO PUBLIC');

my $worker = work([qw(--queue jobs --tasks 4)], 'cat');
becomes($worker, 'SELECT count(*) FROM dbq.jobs', 0, 'exit status 0 means done');
is($worker->signal('INT')->finish . $worker->err, 0, 'Ctrl-C ends an idle worker');
is(join(' ', sort { $a <=> $b } split /\|/, bodies($worker->out)), "@{[ 1 .. 100 ]}", 'each ran once');

put('jobs', 1, 20_000);
for my $round (1 .. 3)
{
	$worker = work([qw(--queue jobs --tasks 16)], 'cat');
	wait_for(sub { scalar(() = $worker->out =~ /"receipt"/g) > 32 }, 1, 'a worker is busy');
	is($worker->signal('TERM')->finish . sql('SELECT count(*) FROM dbq.jobs WHERE msg_attempts > 0'),
		'00', 'its end costs no message an attempt');
}

sql(<<~'SQL');
	SELECT dbqueue.enqueue('steps', jsonb_build_object('customer', customer, 'n', n))
	FROM generate_series(1, 5) n, generate_series(1, 3) customer
	SQL
$worker = work([qw(--queue steps --tasks 6)], gated('steps'));
wait_until_started($worker, 2, 'a visible queue with a key and a limit');
is(sql('SELECT count(DISTINCT customer), count(*) FROM dbq.steps WHERE msg_attempts > 0'), '2|2', 'keeps to the limit');
open_gate('steps');
becomes($worker, 'SELECT count(*) FROM dbq.steps', 0, 'is worked off');
is($worker->signal('TERM')->finish, 0, 'with no trouble');
is(join('', $worker->out =~ /"n": (\d), "customer": $_/g), '12345', "and keeps customer $_ in order") for 1 .. 3;

put('brief', 1, 1);
$worker = work([qw(--queue brief)], gated('never'));
wait_until_started($worker, 1, 'a command hangs');
$worker->signal('INT');
wait_for(sub { $worker->err }, qr/waiting for running commands/, 'a first Ctrl-C waits');
is($worker->signal('INT')->finish, 130, 'a second one ends the worker and the command');

put('brief', 2, 2);
$worker = work([qw(--queue brief --tasks 2)], 'cat');
becomes($worker, 'SELECT msg_id FROM dbq.brief', 1, 'the next worker leaves that lease alone');
sql("SELECT dbqueue.drop_queue('brief', force => true)");
like($worker->finish . $worker->err, qr/\A1dbqueue: queue "brief" does not exist[^\n]*\n(?:HINT[^\n]*\n)?\z/,
	'and ends with one error when its queue is dropped');

becomes($idle, "SELECT clock_timestamp() - query_start > '3 s' $waiting", 't', 'one statement waits, past statement_timeout');
put('idle', 7, 7);
wait_for(sub { bodies($idle->out) }, 7, 'until a message comes');
becomes($idle, 'SELECT count(*) FROM dbq.idle', 0, 'and is done');
is($idle->signal('TERM')->finish . $idle->err, 0, 'with nothing to report');

becomes($slow, "SELECT count(*) FROM dbq.slow WHERE msg_due > '$first_due'", 3, 'leases are extended');
$slow->signal('INT');
wait_for(sub { $slow->err }, qr/waiting for running commands/, 'Ctrl-C waits for their commands');
open_gate('slow');
is($slow->finish, 0, 'until they finish');
is(sql('SELECT msg_id, msg_attempts FROM dbq.slow ORDER BY 1'), "4|0\n5|0", 'and takes no more');

done_testing();
