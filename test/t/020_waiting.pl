# What wakes a waiting consumer, and what ends its wait. Each wait is far longer than the test's
# patience, so a missed wake-up fails.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(drain_ids enqueue_ids new_node wait_for_query);
use Test::More;

my $node   = new_node('main');
my $other  = DBQueue::Session->new($node);
my $waiter = DBQueue::Session->new($node);
$other->query(q{SELECT dbqueue.create_queue('jobs')});

sub start_waiting
{
	my ($session, $call) = @_;
	$call //= q{dequeue('jobs', wait => '1 day')};
	$session->send_query("SELECT msg_id FROM dbqueue.$call");
	return wait_for_query($node,
		'SELECT wait_event_type FROM pg_stat_activity WHERE pid = ' . $session->pid,
		'Extension', 'a consumer waits');
}

start_waiting($waiter);
enqueue_ids($node, 'jobs', 1, 1);
is($waiter->wait_result, 1, 'a commit wakes it');

start_waiting($waiter, q{receive('jobs', wait => '1 day', subject => 'mine')});
enqueue_ids($node, 'jobs', 2, 2);
$other->query(q{SELECT dbqueue.enqueue('jobs', '3', id => 3, subject => 'mine')});
is($waiter->wait_result, 3, 'with a filter it waits for a match');
$other->query(q{SELECT dbqueue.purge('jobs')});

# Enough messages for the taker to mark their range as empty.
my %undoings = (
	'a rollback'                => 'ROLLBACK',
	'a rollback to a savepoint' => 'ROLLBACK TO s',
	'an error'                  => 'SELECT 1/0',
	'ROLLBACK PREPARED'         => q{PREPARE TRANSACTION 'p'; ROLLBACK PREPARED 'p'});
for my $name (sort keys %undoings)
{
	enqueue_ids($node, 'jobs', 1, 30);
	$other->query(q{BEGIN; SAVEPOINT s; SELECT dbqueue.dequeue('jobs', 30)});
	start_waiting($waiter);
	$other->query_error($undoings{$name});
	is($waiter->wait_result, 1, "$name wakes it");
	$other->query('ROLLBACK');
	is(drain_ids($node, 'jobs'), join(' ', 2 .. 30), 'and the rest is in place');
}

enqueue_ids($node, 'jobs', 4, 4);
$other->query('BEGIN; DELETE FROM dbq.jobs');
start_waiting($waiter);
$other->query('ROLLBACK');
is($waiter->wait_result, 4, 'it notices the rollback of a plain DELETE');

start_waiting($waiter);
$other->query(q{BEGIN; SELECT dbqueue.enqueue('jobs', '5', id => 5); PREPARE TRANSACTION 'p'});
ok(!$waiter->is_done, 'PREPARE gives it nothing');
$other->query(q{COMMIT PREPARED 'p'});
is($waiter->wait_result, 5, 'COMMIT PREPARED does');

start_waiting($waiter);
$other->query(<<~'SQL');
	SELECT dbqueue.enqueue('jobs', '6', id => 6, delay => '1 day');
	SELECT dbqueue.enqueue('jobs', '7', id => 7, delay => '200 ms');
	SQL
is($waiter->wait_result, 7, 'it wakes when a message falls due');

enqueue_ids($node, 'jobs', 8, 8);
my $receipt = $other->query(q{SELECT receipt FROM dbqueue.receive('jobs', lease => '1 day')});
start_waiting($waiter);
$other->query("SELECT dbqueue.extend_lease('jobs', '$receipt', '200 ms')");
is($waiter->wait_result, 8, 'it wakes when a lease runs out');

enqueue_ids($node, 'jobs', 9, 9);
$receipt = $other->query(q{SELECT receipt FROM dbqueue.receive('jobs', lease => '1 day')});
start_waiting($waiter);
$other->query("SELECT dbqueue.nack('jobs', '$receipt', delay => '0')");
is($waiter->wait_result, 9, 'a nack wakes it');

is($waiter->query(<<~'SQL'), '0|t', 'a wait that runs out returns nothing, and not early');
	SELECT count(*), clock_timestamp() >= now() + '100 ms'
	FROM dbqueue.dequeue('jobs', wait => '100 ms')
	SQL
like($waiter->query_error(<<~'SQL'), qr/57014/, 'statement_timeout ends a wait');
	SET statement_timeout = '100 ms';
	SELECT dbqueue.dequeue('jobs', wait => '1 day');
	RESET statement_timeout
	SQL

start_waiting($waiter);
$other->query('SELECT pg_cancel_backend(' . $waiter->pid . ')');
like($waiter->wait_error, qr/57014/, 'so does a cancel');

my $vanishing = DBQueue::Session->new($node);
start_waiting($vanishing);
$vanishing->quit;
wait_for_query($node, 'SELECT count(*) FROM pg_stat_activity WHERE pid = ' . $vanishing->pid,
	0, 'the backend of a client that has gone ends');
enqueue_ids($node, 'jobs', 10, 10);
is(drain_ids($node, 'jobs'), 10, 'none of them takes a later message');

start_waiting($waiter);
for my $ddl (
	'TRUNCATE dbq.jobs',
	'VACUUM FULL dbq.jobs',
	'CREATE INDEX ON dbq.jobs (msg_time)',
	q{SELECT dbqueue.set_option('queue', 'jobs', 'capacity', 1000)})
{
	is($other->query_error($ddl), '', "a waiter does not block $ddl");
}
enqueue_ids($node, 'jobs', 11, 11);
is($waiter->wait_result, 11, 'and still wakes afterwards');

start_waiting($waiter);
$other->query(q{SELECT dbqueue.drop_queue('jobs', force => true)});
like($waiter->wait_error, qr/42704/, 'dropping the queue ends the wait with an error');

$_->quit for $waiter, $other;
done_testing();
