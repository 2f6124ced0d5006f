# Leases, late acks, delays, expiry, priorities, subjects, capacity, dead letters, unique keys,
# cancelling and history, step by step against a model.
use strict;
use warnings FATAL => 'all';

use DBQueue::Random qw(scaled seed);
use DBQueue::Session;
use DBQueue::Test qw(new_node);
use DBQueue::Walk;
use Test::More;

seed();
my $node   = new_node('main');
my $holder = DBQueue::Session->new($node);

for my $ordering (qw(fifo priority))
{
	my $walk = DBQueue::Walk->new($node, $ordering, $ordering eq 'fifo' ? () : (layout => 'visible', history => '1 day'));
	my $seen = eval { $walk->run(scaled(2500)) };

	is($@, '', "a $ordering queue does what the model does");
	cmp_ok($seen->{$_} // 0, '>', 0, "the walk met: $_")
	  for 'ack', 'nack', 'extend_lease', 'late ack', 'late nack', 'late extend_lease', 'redelivery',
	  'dead letter', 'redrive', 'full queue', 'rollback', 'complete', 'skipped', 'replaced', 'cancel', 'reschedule';

	# In the second walk, dead rows stay in the indexes.
	$holder->query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1') if $ordering eq 'fifo';
}
$holder->quit;

done_testing();
