# Expired messages and spent leases are dealt with although no consumer calls. Only plain SELECTs
# watch them here.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(crash drain_ids enqueue_ids new_node wait_for_ids wait_for_query);
use Test::More;

my $setup = <<~'SQL';
	SELECT dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('jobs', max_attempts => 1, dead_letter => 'dead');
	SELECT dbqueue.create_queue('lossy');
	SQL

my $node    = new_node('main');
my $session = DBQueue::Session->new($node);
$session->query($setup . <<~'SQL');
	SELECT dbqueue.enqueue('jobs', '0', id => 1, ttl => '1 day');
	SELECT dbqueue.enqueue('jobs', '0', id => 2, ttl => '100 ms');
	SQL
wait_for_ids($node, 'dead', [2], 'an expired message becomes a dead letter');
is(drain_ids($node, 'jobs'), 1, 'one with time left stays');

enqueue_ids($node, 'jobs', 3, 4);
my $late = $session->query(q{SELECT receipt FROM dbqueue.receive('jobs', lease => '100 ms')});
$session->query(q{SELECT dbqueue.receive('jobs', lease => '1 day')});
wait_for_ids($node, 'dead', [ 2, 3 ], 'so does one whose last lease has run out');
is($session->query("SELECT dbqueue.ack('jobs', '$late')"), 'f', 'a late ack is refused');
like(
	$session->query(q{SELECT msg_headers #>> '{dead_letter,reason}' FROM dbq.dead ORDER BY msg_no}),
	qr/\A.*(?:expire|ttl).*\n.*(?:attempts|lease).*\z/, 'each says why');

$session->query(<<~'SQL');
	SELECT dbqueue.enqueue_batch('lossy', array_fill('0'::jsonb, '{5000}'), ttl => '1 ms');
	SELECT dbqueue.enqueue('lossy', '0', id => 1);
	SQL
wait_for_ids($node, 'lossy', [1], 'without a dead-letter queue, expired messages are dropped');

$session->query(<<~'SQL');
	SELECT dbqueue.purge('dead');
	BEGIN; SELECT dbqueue.enqueue('jobs', '0', id => 5, ttl => '1 ms'); PREPARE TRANSACTION 'p';
	SELECT dbqueue.enqueue('jobs', '0', id => 6, ttl => '1 ms');
	SQL
wait_for_ids($node, 'dead', [6], 'a prepared message is left alone');
$session->query(q{COMMIT PREPARED 'p'});
wait_for_ids($node, 'dead', [ 6, 5 ], 'until it is committed');

$session->query(q{SELECT dbqueue.purge('dead'); BEGIN; LOCK dbq.dead});
$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.enqueue('jobs', '0', id => 7, ttl => '1 ms');
	SELECT dbqueue.enqueue('lossy', '0', id => 2, ttl => '50 ms');
	SQL
wait_for_ids($node, 'lossy', [1], 'a locked dead-letter queue holds up no other queue');
$session->query('COMMIT');
wait_for_ids($node, 'dead', [7], 'and gets its letter afterwards');

$session->query(<<~'SQL');
	SELECT dbqueue.create_queue('feed', role => 'source');
	SELECT dbqueue.enqueue('feed', '0', id => 8, ttl => '1 ms');
	SELECT dbqueue.create_transfer('feed', 'feed', 'jobs');
	SQL
wait_for_ids($node, 'dead', [ 7, 8 ], 'a ttl from a source queue takes effect in the target');
$session->quit;
$node->stop;

$node = new_node('preloaded', preload => 1);
$node->safe_psql('postgres', 'CREATE DATABASE shop');
$node->safe_psql('shop',     "CREATE EXTENSION dbqueue; $setup" . <<~'SQL');
	SELECT dbqueue.enqueue('jobs', '0', id => 1);
	SELECT dbqueue.receive('jobs', lease => '2 s');
	SELECT dbqueue.enqueue('jobs', '0', id => 2, ttl => '2 s');
	SQL
crash($node);
wait_for_query(
	$node, 'SELECT msg_id FROM dbq.dead ORDER BY 1',
	"1\n2",
	'both kinds are dealt with after a crash',
	dbname => 'shop');

done_testing();
