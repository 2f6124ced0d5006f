# Steering a transfer whose cursor is on another server: retention, rewind, skip and a new target.
use strict;
use warnings FATAL => 'all';

use DBQueue::Proxy;
use DBQueue::Session;
use DBQueue::Sites qw(new_pair new_route reach wait_for_status);
use DBQueue::Test  qw(crash enqueue_ids wait_for_ids wait_for_query);
use Test::More;

my ($source, $target) = new_pair();
my $proxy = DBQueue::Proxy->new($target);
my $here  = sub { $source->safe_psql('postgres', @_) };
my $there = DBQueue::Session->new($target);

reach($source, 'site', $proxy);
new_route($source, $target, 'orders', q{retention => '1 day'});
$here->(<<~'SQL');
	SELECT dbqueue.create_queue('dead');
	SELECT dbqueue.set_option('queue', 'orders', 'dead_letter', 'dead'::text);
	SQL
my $rewind_to = sub {
	$here->("SELECT dbqueue.rewind('orders', msg_no) FROM dbq.orders WHERE msg_id = $_[0]");
};

enqueue_ids($source, 'orders', 1, 5);
wait_for_status($source, 'orders', 'running|0|', 'five messages are confirmed');
wait_for_ids($source, 'orders', [ 1 .. 5 ], 'and retained');
$rewind_to->(4);
wait_for_ids($target, 'orders', [ 1 .. 5, 4, 5 ], 'rewind sends them again from there');

wait_for_status($source, 'orders', 'running|0|', 'those are confirmed too');
$proxy->order('refuse');
$rewind_to->(5);
crash($source);
$proxy->order('pass');
enqueue_ids($source, 'orders', 6, 6);
wait_for_ids(
	$target, 'orders',
	[ 1 .. 5, 4, 5, 5, 6 ],
	'a rewind outlasts an absent target and a crash, and happens once');

$there->query(<<~'SQL');
	SELECT dbqueue.purge('orders');
	CREATE INDEX picky ON dbq.orders ((1 / ((msg_id - 8) * (msg_id - 11))));
	SQL
enqueue_ids($source, 'orders', 7, 13);
wait_for_status($source, 'orders', qr/^blocked\|6\|/, 'a message blocks');
is( $here->(q{SELECT dbqueue.skip('orders')}),
	$here->('SELECT msg_no FROM dbq.orders WHERE msg_id = 8'),
	'skip names it');
wait_for_status($source, 'orders', qr/^blocked\|3\|/, 'the transfer goes on to the next such');
wait_for_ids($target, 'orders', [ 7, 9, 10 ], 'without the skipped one');
wait_for_ids($source, 'dead',   [8],          'which is a dead letter');
like(
	($source->psql('postgres', q{SELECT dbqueue.skip_message('orders', msg_no) FROM dbq.orders WHERE msg_id = 8}))[2],
	qr/not blocked by message \d+\nDETAIL:  Message \d+ blocks it now/,
	'one who still means that message does not skip the next');

# The parcel waits for this lock after the QTM has asked where the target stands.
$here->(q{SELECT dbqueue.pause('orders')});
$there->query(<<~'SQL');
	DROP INDEX dbq.picky;
	CREATE FUNCTION gate(id bigint) RETURNS bigint IMMUTABLE LANGUAGE sql SET lock_timeout = 0
	AS 'SELECT pg_advisory_xact_lock_shared(1); SELECT id';
	CREATE INDEX gated ON dbq.orders (gate(msg_id));
	SELECT pg_advisory_lock(1);
	SQL
$here->(q{SELECT dbqueue.resume('orders')});
wait_for_query($target, 'SELECT count(*) FROM pg_locks WHERE NOT granted',
	1, 'the cause is gone, and a parcel is on its way');
$proxy->order('mute');
$there->query('SELECT pg_advisory_unlock(1)');
wait_for_ids($target, 'orders', [ 7, 9 .. 13 ], 'it arrives, unknown to the source');
$here->(q{SELECT dbqueue.skip_message('orders', msg_no) FROM dbq.orders WHERE msg_id = 11});
$proxy->order('cut');
enqueue_ids($source, 'orders', 14, 14);
wait_for_status($source, 'orders', 'running|0|', 'the transfer goes on after a skip that came late');
wait_for_ids($target, 'orders', [ 7, 9 .. 14 ], 'and repeats nothing');

my $retarget = sub { $here->("SELECT dbqueue.set_option('transfer', 'orders', 'target', '$_[0]'::text)") };
$there->query(q{SELECT dbqueue.purge('orders'), dbqueue.create_queue('other')});
$here->(q{SELECT dbqueue.create_queue('near')});
for (
	[ 15, 'far:site:other',  $target, 'other' ],
	[ 16, 'near',            $source, 'near' ],
	[ 17, 'far:site:orders', $target, 'orders' ])
{
	my ($id, $address, $node, $queue) = @$_;
	$retarget->($address);
	enqueue_ids($source, 'orders', $id, $id);
	wait_for_status($source, 'orders', 'running|0|', "the target changes to $address");
	wait_for_ids($node, $queue, [$id], 'which gets only what had not been sent');
}
is($here->(q{SELECT * FROM dbqueue.health WHERE entity = 'transfer orders'}),
	'', 'none of that is taken for a gap');

$here->(q{SELECT dbqueue.set_option('transfer', 'orders', 'retention', '100 ms'::interval)});
wait_for_ids($source, 'orders', [], 'the source is trimmed once the retention is over');

$there->quit;
done_testing();
