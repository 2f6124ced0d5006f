# Timeouts, pauses and retries ignore a step of the wall clock. Messages' own times follow it.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(drain_ids enqueue_ids new_node wait_for_ids wait_for_query);
use IO::Select;
use IO::Socket::INET;
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

my $files = PostgreSQL::Test::Utils::tempdir_short();
system_or_bail(qw(cc -D_GNU_SOURCE -shared -fPIC test/shim/wall_clock.c -o), "$files/shim.so");

my $node = do {
	local @ENV{qw(LD_PRELOAD WALL_CLOCK_OFFSET)} = ("$files/shim.so", "$files/offset");
	new_node('main', preload => 1);
};
my ($admin, $waiter, $holder) = map { DBQueue::Session->new($node) } 1 .. 3;
my $offset = 0;

sub step_clock
{
	my ($hours) = @_;
	$offset += $hours * 3600;
	symlink $offset, "$files/next" or BAIL_OUT("symlink: $!");
	rename "$files/next", "$files/offset" or BAIL_OUT("rename: $!");
	return;
}

sub start_waiting
{
	my ($sql) = @_;
	$waiter->send_query($sql);
	return wait_for_query($node, 'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $waiter->pid,
		'Extension', 'a call waits');
}

$admin->query(<<~'SQL');
	SELECT dbqueue.create_queue('jobs'), dbqueue.create_queue('polled'),
		dbqueue.create_queue('small', capacity => 1), dbqueue.create_queue('log', role => 'source'),
		dbqueue.create_token_group('one');
	CREATE TABLE outbox (n int);
	INSERT INTO outbox VALUES (1);
	SELECT dbqueue.create_poller('p', 'outbox', 'polled', strategy => 'delete', polling_interval => '200 ms');
	SELECT dbqueue.create_transfer('t', 'log', 'small');
	SQL
enqueue_ids($node, 'log', 1, 2);
wait_for_query($node, 'SELECT count(*) FROM dbq.polled', 1, 'a poller runs');
wait_for_query($node, q{SELECT state FROM dbqueue.services WHERE name = 't'},
	'retrying', 'a transfer waits for room');

step_clock(-1);
$admin->query('INSERT INTO outbox VALUES (2); DELETE FROM dbq.small');
wait_for_query($node, 'SELECT count(*) FROM dbq.polled', 2, 'the poller goes on after a step back');
wait_for_ids($node, 'small', [2], 'and the transfer finds the room that a DELETE has made');

start_waiting(q{SELECT count(*) FROM dbqueue.dequeue('jobs', wait => '1.5 s')});
step_clock(-1);
is($waiter->wait_result, 0, 'a wait for a message ends on time');

$holder->query(q{SELECT dbqueue.acquire_token('one', 'first')});
start_waiting(q{SELECT dbqueue.acquire_token('one', 'second', wait => '1.5 s')});
step_clock(-1);
is($waiter->wait_result, '', 'and so does one for a token');

enqueue_ids($node, 'jobs', 3, 3);
$holder->query('BEGIN; SELECT FROM dbq.jobs FOR UPDATE');
start_waiting(q{SELECT msg_id FROM dbqueue.dequeue('jobs', wait => '1 day')});
step_clock(-1);
$holder->query('COMMIT');
is($waiter->wait_result, 3, 'a waiter looks again at a row that was locked');

$admin->query(q{SELECT dbqueue.enqueue('jobs', '0', id => 4, delay => '2 h')});
start_waiting(q{SELECT msg_id FROM dbqueue.dequeue('jobs', wait => '1 h')});
step_clock(3);
is($waiter->wait_result, 4, 'a step forward ends a delay, and not the wait');

# With no dead-letter queue to go to, expired messages stay, and consumers learn to skip them.
$admin->query(<<~'SQL');
	CREATE ROLE alice;
	SELECT dbqueue.create_queue('dead'), dbqueue.create_queue('brief', dead_letter => 'dead');
	ALTER TABLE dbq.brief OWNER TO alice;
	SELECT dbqueue.enqueue('brief', '0', id => n, ttl => '1 h') FROM generate_series(1, 20) n;
	SQL
step_clock(2);
is(drain_ids($node, 'brief'), '', 'a step forward makes messages expire');
step_clock(-2);
is(drain_ids($node, 'brief'), join(' ', 1 .. 20), 'and a step back revives those that are still there');

# Rewriting the table makes the server forget the last time that it gave out.
$admin->query(q{SELECT dbqueue.define('queue', 'kept', '{"history": "30 days"}')});
for my $round (0 .. 2)
{
	enqueue_ids($node, 'kept', 100 * $round + 1, 100 * $round + 100);
	drain_ids($node, 'kept');
	step_clock(-1);
	$admin->query('VACUUM FULL dbq.kept') if $round == 1;
}
is($admin->query(q{SELECT count(DISTINCT finished_at),
		array_agg(msg_id ORDER BY finished_at) = array_agg(msg_id ORDER BY msg_id)
	FROM dbqueue.history('kept', 1000)}), '300|t', 'finished_at only grows, though the clock steps back');

# It takes the connection, and never answers.
my $silent = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 5) or BAIL_OUT("listen: $!");
$admin->query(<<~"SQL");
	ALTER SYSTEM SET dbqueue.remote_timeout = '1.5 s';
	SELECT pg_reload_conf();
	CREATE SERVER site FOREIGN DATA WRAPPER dbqueue OPTIONS (host '127.0.0.1', port '${\ $silent->sockport }');
	CREATE USER MAPPING FOR CURRENT_USER SERVER site;
	SELECT dbqueue.create_data_source('far:site', 'site');
	SELECT dbqueue.create_transfer('remote', 'log', 'far:site:inbox');
	SELECT dbqueue.enqueue('log', '0');
	SQL
ok(IO::Select->new($silent)->can_read($PostgreSQL::Test::Utils::timeout_default), 'a transfer connects');
step_clock(-1);
wait_for_query($node, q{SELECT state FROM dbqueue.services WHERE name = 'remote'},
	'retrying', 'and gives up on a silent target on time');

$_->quit for $admin, $waiter, $holder;
done_testing();
