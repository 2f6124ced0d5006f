# A transfer that is paused, short of room, locked out or blocked loses nothing and stops no other.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(enqueue_ids new_node wait_for_ids wait_for_query);
use Test::More;

my $node    = new_node('main');
my $session = DBQueue::Session->new($node);
my $status  = q{SELECT state, backlog, last_error FROM dbqueue.services WHERE name = 'slow'};

$session->query(<<~'SQL');
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_queue(name) FROM unnest('{slow,quick}'::text[]) name;
	SELECT dbqueue.create_transfer(name, 'orders', name) FROM unnest('{slow,quick}'::text[]) name;
	SELECT dbqueue.pause('slow');
	SQL
enqueue_ids($node, 'orders', 1, 3);
wait_for_ids($node, 'quick', [ 1 .. 3 ], 'one transfer runs while the other is paused');
wait_for_query($node, $status, 'paused|3|', 'which shows its backlog');
wait_for_ids($node, 'orders', [ 1 .. 3 ], 'the source keeps it');
$session->query(q{SELECT dbqueue.resume('slow')});
wait_for_ids($node, 'slow',   [ 1 .. 3 ], 'resume sends it');
wait_for_ids($node, 'orders', [],         'and then the source is trimmed');

$session->query(q{SELECT dbqueue.set_option('queue', 'slow', 'capacity', 5)});
enqueue_ids($node, 'orders', 4, 20);
wait_for_ids($node, 'quick', [ 1 .. 20 ], 'a full target stops no other transfer');
wait_for_ids($node, 'slow',  [ 1 .. 5 ],  'its own fills it to the brim');
is( join(' ',
		map { $session->query(q{SELECT msg_id FROM dbqueue.dequeue('slow', wait => '1 day')}) }
		  1 .. 12),
	join(' ', 1 .. 12),
	'and goes on as a consumer makes room');
$session->query(q{SELECT dbqueue.set_option('queue', 'slow', 'capacity', 100)});
wait_for_ids($node, 'slow', [ 13 .. 20 ], 'or when the capacity is raised');

$session->query(q{SELECT dbqueue.purge('slow'); BEGIN; LOCK dbq.slow});
enqueue_ids($node, 'orders', 21, 22);
wait_for_ids($node, 'quick', [ 1 .. 22 ], 'a locked target stops no other transfer');
$session->query('COMMIT');
wait_for_ids($node, 'slow', [ 21, 22 ], 'its own goes on after the lock');

$session->query('CREATE INDEX picky ON dbq.slow ((1 / (msg_id - 25)))');
enqueue_ids($node, 'orders', 23, 27);
wait_for_ids($node, 'quick', [ 1 .. 27 ],  'a rejected message stops no other transfer');
wait_for_ids($node, 'slow',  [ 21 .. 24 ], 'its own sends all that comes before it');
my $number = $session->query('SELECT msg_no FROM dbq.orders WHERE msg_id = 25');
wait_for_query(
	$node, $status,
	qr/^blocked\|3\|.*\b$number\b.*division by zero/s,
	'and says which message, and why');
like(
	$session->query('SELECT entity, problem FROM dbqueue.health'),
	qr/slow.*division by zero/,
	'so does health');
$session->query('DROP INDEX dbq.picky');
wait_for_ids($node, 'slow', [ 21 .. 27 ], 'it goes on by itself once the cause is gone');
wait_for_query($node, $status, 'running|0|', 'and the error is cleared');

$session->query(q{SELECT dbqueue.set_option('transfer', 'quick', 'retention', '1 day'::interval)});
enqueue_ids($node, 'orders', 28, 28);
wait_for_query($node, 'SELECT sum(backlog), max(delivered) FROM dbqueue.services',
	'0|28', 'both have passed a message');
$session->quit;
$node->restart;
enqueue_ids($node, 'orders', 29, 29);
wait_for_ids($node, 'quick', [ 1 .. 29 ], 'a retained message is not sent again after a restart');
is($node->safe_psql('postgres', 'SELECT count(*) FROM dbq.orders WHERE msg_id >= 28'),
	2, 'the longest retention keeps it in the source');
$node->safe_psql('postgres',
	q{SELECT dbqueue.set_option('transfer', 'quick', 'retention', '1 s'::interval)});
wait_for_ids($node, 'orders', [], 'until that is over');

$node->safe_psql('postgres', q{SELECT dbqueue.pause('slow')});
enqueue_ids($node, 'orders', 30, 30);
wait_for_ids($node, 'quick', [ 1 .. 30 ], 'only a paused transfer still needs a message');
$node->safe_psql('postgres', q{SELECT dbqueue.drop_service('slow', force => true)});
wait_for_ids($node, 'orders', [], 'dropping it lets the message go');

done_testing();
