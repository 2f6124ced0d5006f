# A transfer to another server that is short of room, locked out or blocked loses nothing, and stops
# no other on the connection that they share.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Sites qw(new_pair new_route reach wait_for_status);
use DBQueue::Test  qw(enqueue_ids wait_for wait_for_ids wait_for_query);
use Test::More;

my ($source, $target) = new_pair();
my ($here, $there) = map { DBQueue::Session->new($_) } $source, $target;
my $health = q{SELECT severity, problem FROM dbqueue.health WHERE entity = 'transfer slow'};

reach($source, 'site', $target);
new_route($source, $target, $_) for qw(slow quick);

my $last_quick = 0;
my $other_goes_on = sub {
	my ($name) = @_;
	$last_quick++;
	enqueue_ids($source, 'quick', $last_quick, $last_quick);
	wait_for_ids($target, 'quick', [ 1 .. $last_quick ], "$name stops no other transfer");
};

$there->query(q{SELECT dbqueue.set_option('queue', 'slow', 'capacity', 5)});
enqueue_ids($source, 'slow', 1, 20);
wait_for_ids($target, 'slow', [ 1 .. 5 ], 'a target is filled to the brim');
wait_for_status($source, 'slow', qr/^retrying\|15\|.*is full/, 'the status says that it is full');
like($here->query($health), qr/^warning\|.*is full/, 'so does health');
$other_goes_on->('a full target');
wait_for_query($target,
	q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'dbqueue'},
	1, 'the two share a connection');
is( join(' ',
		map { $there->query(q{SELECT msg_id FROM dbqueue.dequeue('slow', wait => '1 day')}) }
		  1 .. 12),
	join(' ', 1 .. 12),
	'the transfer goes on as a consumer makes room');
$there->query(q{SELECT dbqueue.set_option('queue', 'slow', 'capacity', 100)});
wait_for_ids($target, 'slow', [ 13 .. 20 ], 'or when the capacity is raised');
wait_for_status($source, 'slow', 'running|0|', 'and the status is cleared');

$there->query(q{SELECT dbqueue.purge('slow'); BEGIN; LOCK dbq.slow});
enqueue_ids($source, 'slow', 21, 22);
wait_for_status($source, 'slow', qr/^retrying\|2\|.*lock/, 'a locked target shows');
$other_goes_on->('a locked target');
$there->query('COMMIT');
wait_for_ids($target, 'slow', [ 21, 22 ], 'the transfer goes on after the lock');

$there->query('CREATE INDEX picky ON dbq.slow ((1 / (msg_id - 25)))');
enqueue_ids($source, 'slow', 23, 27);
my $number = $here->query('SELECT msg_no FROM dbq.slow WHERE msg_id = 25');
wait_for_status(
	$source, 'slow',
	qr/^blocked\|3\|message $number: .*division by zero/,
	'a rejected message blocks, by name');
wait_for_ids($target, 'slow', [ 21 .. 24 ], 'all before it have arrived');
like($here->query($health), qr/^error\|.*division by zero/, 'health shows it');
$other_goes_on->('a rejected message');
$there->query('DROP INDEX dbq.picky');
wait_for_ids($target, 'slow', [ 21 .. 27 ], 'the transfer goes on once the cause is gone');
wait_for_status($source, 'slow', 'running|0|', 'and the error is cleared');

$here->query(<<~'SQL');
	SELECT dbqueue.create_queue('early', role => 'source');
	SELECT dbqueue.create_transfer('early', 'early', 'far:site:early');
	SQL
enqueue_ids($source, 'early', 1, 2);
wait_for_status(
	$source, 'early',
	qr/^retrying\|2\|.*"early" does not exist/,
	'a missing target shows');
$other_goes_on->('a missing target');
$there->query(q{SELECT dbqueue.create_queue('early')});
wait_for_ids($target, 'early', [ 1, 2 ], 'the transfer starts once it exists');

wait_for(sub { $here->query('SELECT * FROM dbqueue.health') }, '', 'all is well in the end');
is($here->query('SELECT name, delivered FROM dbqueue.services ORDER BY 1'),
	"early|2\nquick|4\nslow|27", 'and each message was counted once');

$_->quit for $here, $there;
done_testing();
