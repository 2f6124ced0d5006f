# What happens around a job: who wakes track(), and when history and unique keys go away.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('main', preload => 1, conf => "autovacuum = off\ndbqueue.max_message_size = 64kB");
my ($admin, $waiter, $holder) = map { DBQueue::Session->new($node) } 1 .. 3;

# These wait while the other tests run.
$admin->query(<<~'SQL');
	SELECT dbqueue.define('queue', 'patient', '{"history": "1 day"}');
	SELECT dbqueue.enqueue_unique('patient', 'ready', '0', id => 1);
	SELECT dbqueue.enqueue_unique('patient', 'delayed', '0', id => 2, delay => '1 day');
	SELECT dbqueue.enqueue_unique('patient', 'window', '0', id => 3, within => '1 day');
	SELECT dbqueue.cancel('patient', 3);
	SQL
my $first_check = $admin->query('SELECT min(check_at) FROM dbqueue._unique_key');

$admin->query(<<~'SQL');
	SELECT dbqueue.create_queue('dead');
	SELECT dbqueue.define('queue', name, '{"history": "1 day", "max_attempts": 1, "dead_letter": "dead"}')
	FROM unnest('{jobs,handled}'::text[]) name;
	SELECT dbqueue.define('queue', 'bare', '{"history": "1 day"}');
	CREATE FUNCTION answer(m dbqueue.message) RETURNS jsonb RETURN to_jsonb(repeat('x', m.body::int));
	SELECT dbqueue.create_handler('answer', 'handled', 'answer');
	SQL

my $id = 0;

# Waits for the next id, which has not been enqueued yet.
sub start_tracking
{
	my ($queue) = @_;
	$id++;
	$waiter->send_query("SELECT state, result, last_error FROM dbqueue.track('$queue', $id, '1 day')");
	return await_sleep();
}

sub await_sleep
{
	return wait_for(sub { $admin->query('SELECT wait_event_type FROM pg_stat_activity WHERE pid = ' . $waiter->pid) },
		'Extension', 'track waits');
}

my $receive = q{FROM dbqueue.receive('jobs', lease => '1 day')};
for my $case (
	[ 'ack',         'jobs', "dbqueue.ack('jobs', receipt) $receive",                  qr/^done\|\|$/ ],
	[ 'complete',    'jobs', "dbqueue.complete('jobs', receipt, '7') $receive",        qr/^done\|7\|$/ ],
	[ 'dequeue',     'jobs', q{dbqueue.dequeue('jobs')},                               qr/^done\|\|$/ ],
	[ 'cancel',      'jobs', q{dbqueue.cancel('jobs', msg_id) FROM dbq.jobs},          qr/^cancelled\|\|$/ ],
	[ 'discard',     'jobs', q{dbqueue.discard('jobs', msg_no) FROM dbq.jobs},         qr/^cancelled\|\|$/ ],
	[ 'a last nack', 'jobs', "dbqueue.nack('jobs', receipt, reason => 'no') $receive", qr/^dead\|\|no$/ ],
	[ 'the end of a last lease', 'jobs', q{dbqueue.receive('jobs', lease => '10 ms')}, qr/^dead\|\|./ ])
{
	my ($name, $queue, $call, $expected) = @$case;

	start_tracking($queue);
	$admin->query("SELECT dbqueue.enqueue('$queue', '0', id => $id); BEGIN; SELECT $call; ROLLBACK");
	await_sleep();
	$admin->query("SELECT $call");
	like($waiter->wait_result, $expected, "track is woken by $name");
}

for my $case (
	[ 'expiry',                             'jobs',    q{'0', ttl => '10 ms'}, qr/^expired\|\|/ ],
	[ 'expiry with no dead-letter queue',   'bare',    q{'0', ttl => '10 ms'}, qr/^expired\|\|/ ],
	[ 'a handler, with its result',         'handled', q{'3'},                 qr/^done\|"xxx"\|$/ ],
	[ 'a handler with too large a result', 'handled', q{'100000'},            qr/^dead\|\|.*too large/ ])
{
	my ($name, $queue, $arguments, $expected) = @$case;

	start_tracking($queue);
	$admin->query("SELECT dbqueue.enqueue('$queue', $arguments, id => $id)");
	like($waiter->wait_result, $expected, "track is woken by $name");
}

start_tracking('jobs');
$admin->query(<<~"SQL");
	SELECT dbqueue.enqueue('jobs', '0', id => $id);
	BEGIN; SELECT dbqueue.dequeue('jobs'); PREPARE TRANSACTION 'undone'; ROLLBACK PREPARED 'undone';
	BEGIN; SELECT dbqueue.dequeue('jobs'); PREPARE TRANSACTION 'done';
	SQL
await_sleep();
$admin->query(q{COMMIT PREPARED 'done'});
is($waiter->wait_result, 'done||', 'track is woken by COMMIT PREPARED');

start_tracking('jobs');
is($admin->query_error(<<~'SQL'), '', 'it blocks no DDL');
	ALTER TABLE dbq.jobs ADD COLUMN note text;
	VACUUM FULL dbq.jobs, dbq."jobs$history";
	SELECT dbqueue.set_option('queue', 'jobs', 'history', '2 days');
	SQL
$admin->query("SELECT dbqueue.enqueue('jobs', '0', id => $id); SELECT dbqueue.dequeue('jobs')");
is($waiter->wait_result, 'done||', 'and goes on after it');

for my $case (
	[ 'it is cancelled',       'pg_cancel_backend(' . $waiter->pid . ')',                 '57014' ],
	[ 'the history is dropped', q{dbqueue.set_option('queue', 'bare', 'history', NULL)}, '55000' ],
	[ 'the queue is dropped',  q{dbqueue.drop_queue('jobs')},                             '42\w+' ])
{
	my ($name, $call, $state) = @$case;

	start_tracking($name =~ /history/ ? 'bare' : 'jobs');
	$admin->query("SELECT $call");
	like($waiter->wait_error, qr/^ERROR:  $state/, "it ends when $name");
}

# What is spent goes away.
$admin->query(<<~'SQL');
	SELECT dbqueue.define('queue', 'brief', '{"history": "1 s"}'), dbqueue.create_queue('log', role => 'source');
	SELECT dbqueue.enqueue_unique('brief', n::text, '0') FROM generate_series(1, 3000) n;
	SELECT dbqueue.enqueue_unique('log', n::text, '0', within => '1 s') FROM generate_series(1, 3000) n;
	SELECT count(*) FROM dbqueue.dequeue('brief', 3000);
	SQL
my $leftovers = <<~'SQL';
	SELECT count(*) FROM dbq."brief$history"
	UNION ALL SELECT count(*) FROM dbqueue._unique_key WHERE queue <> 'dbq.patient'::regclass
	SQL
wait_for_query($node, $leftovers, "0\n0", 'old history and spent keys go away, also in a source queue');

# What is needed stays.
wait_for_query($node, "SELECT min(check_at) > '$first_check' FROM dbqueue._unique_key",
	't', 'the keeper has checked the key of a message that still waits');
my $calls = <<~'SQL';
	SELECT * FROM dbqueue.enqueue_unique('patient', 'delayed', '0')
	UNION ALL SELECT * FROM dbqueue.enqueue_unique('patient', 'window', '0', within => '1 s')
	UNION ALL SELECT msg_id, outcome FROM dbqueue.history('patient', id => 3)
	SQL
is($admin->query(q{SELECT * FROM dbqueue.enqueue_unique('patient', 'ready', '0')}),
	'1|skipped', 'and it still absorbs calls');
is($admin->query($calls), "2|skipped\n3|skipped\n3|cancelled", 'a delayed message, a window and young history stay too');

$admin->query(q{SELECT dbqueue.cancel('patient', 1)});
$holder->query(<<~'SQL');
	BEGIN;
	SELECT dbqueue.enqueue_unique('brief', 'k', '0', id => 1, within => '1 s'), dbqueue.cancel('brief', 1);
	SELECT dbqueue.enqueue_unique('log', 'k', '0', within => '1 s');
	PREPARE TRANSACTION 'late';
	SQL
$_->quit for $admin, $waiter, $holder;
$node->restart;
wait_for_query($node, 'SELECT count(*) FROM dbqueue._unique_key', 2, 'the key of a message that waited long goes too');
$node->safe_psql('postgres', q{COMMIT PREPARED 'late'});
wait_for_query($node, $leftovers, "0\n0", 'so does what a prepared transaction wrote before a restart');

$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.enqueue_unique('brief', 'k', '0', id => 1, within => '1 s'), dbqueue.cancel('brief', 1);
	SELECT dbqueue.enqueue_unique('log', 'k', '0', within => '1 s');
	SQL
$node->stop('immediate');
$node->start;
wait_for_query($node, $leftovers, "0\n0", 'and after a crash, when no session uses the queues');

# The background writer logs once after the last write, so one quiet spell is enough. It spans a one-second timer.
($admin, $waiter) = map { DBQueue::Session->new($node) } 1, 2;
$id = 1;
start_tracking('patient');

sub traces
{
	my ($sleeps) = $^O eq 'linux' ? slurp_file('/proc/' . $waiter->pid . '/status') =~ /^voluntary_ctxt_switches:\s*(\d+)/m : 0;
	return "$sleeps " . $admin->query('SELECT pg_current_wal_insert_lsn(), pg_snapshot_xmax(pg_current_snapshot())');
}
wait_for(
	sub {
		my $before = traces();
		sleep 2;
		my $after = traces();
		return $after eq $before ? 'quiet' : "$before, then $after";
	},
	'quiet',
	'while a delayed message waits, no WAL is written and track does not poll');
is($admin->query($calls), "2|skipped\n3|skipped\n3|cancelled", 'what is needed has outlasted the restarts');

$_->quit for $admin, $waiter;
done_testing();
