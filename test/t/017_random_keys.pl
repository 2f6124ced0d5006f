# Keys, turns and limits, step by step against a model: nothing passes a limit or its key's order,
# nothing that could be taken is withheld, and in the end the queue drains.
use strict;
use warnings FATAL => 'all';

use DBQueue::KeyWalk;
use DBQueue::Random qw(scaled seed);
use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for);
use Test::More;

seed();
my $node = new_node('main', preload => 1);

# The walks meet these cases only now and then.
my ($holder, $other) = map { DBQueue::Session->new($node) } 1, 2;
$holder->query(<<~'SQL');
	SELECT dbqueue.define('queue', 'fixed', '{"key": "subject"}');
	SELECT dbqueue.enqueue('fixed', '1', subject => 'a', id => 1);
	BEGIN;
	SELECT FROM dbqueue.receive('fixed', lease => '10 microseconds');
	SQL
is($other->query("SELECT msg_id FROM dbqueue.dequeue('fixed')"), '', 'an open lease holds its message');
is($holder->query("SELECT msg_id FROM dbqueue.receive('fixed', lease => '10 microseconds')"),
	1, 'but not from its own transaction, once it has run out');
$other->query("SELECT FROM dbqueue.dequeue('fixed')");
$holder->query('COMMIT');
is($other->query("SELECT msg_id FROM dbqueue.dequeue('fixed')"),
	1, 'a lease that has run out by its commit frees its key at once');

$holder->query(<<~'SQL');
	SELECT dbqueue.enqueue('fixed', '1', subject => 'a', id => n) FROM generate_series(2, 3) n;
	SELECT FROM dbqueue.receive('fixed', lease => '1 day');
	SELECT FROM dbqueue.dequeue('fixed');
	DELETE FROM dbq.fixed WHERE msg_id = 2;
	SQL
wait_for(sub { $other->query("SELECT msg_id FROM dbqueue.dequeue('fixed')") },
	3, 'a plain DELETE of a leased head frees its key');

$holder->query(<<~'SQL');
	SELECT dbqueue.enqueue('fixed', '1', subject => 'a', id => 4);
	SELECT receipt FROM dbqueue.receive('fixed', lease => '1 day') \gset
	BEGIN;
	SELECT dbqueue.ack('fixed', :'receipt');
	SELECT FROM dbqueue.receive('fixed');
	SELECT FROM dbqueue.receive('fixed');
	SQL
$other->query("SELECT dbqueue.enqueue('fixed', '1', subject => 'a', id => 5)");
is($other->query("SELECT msg_id FROM dbqueue.dequeue('fixed')"),
	'', 'an open ack keeps its place, however often its transaction has looked again');
$holder->query('COMMIT');
is($other->query("SELECT msg_id FROM dbqueue.dequeue('fixed')"), 5, 'until it commits');

$other->query(<<~'SQL');
	SELECT dbqueue.define('queue', 'relimited', '{"concurrency": 20}');
	SELECT dbqueue.enqueue('relimited', '1') FROM generate_series(1, 30);
	SELECT array_agg(receipt) AS receipts FROM dbqueue.receive('relimited', 20, '1 day') \gset
	SELECT dbqueue.ack_batch('relimited', :'receipts');
	SELECT FROM dbqueue.dequeue('relimited');
	SELECT dbqueue.set_option('queue', 'relimited', 'concurrency', NULL);
	SELECT FROM dbqueue.receive('relimited', lease => '1 h');
	SELECT dbqueue.set_option('queue', 'relimited', 'concurrency', 1);
	SQL
is($other->query("SELECT count(*) FROM dbqueue.dequeue('relimited')"),
	0, 'a lease from a time without a concurrency counts when that is set again');
$_->quit for $holder, $other;

# A rate excuses most of what is withheld, so the walk that starts with rates is a short one.
my @walks = (
	[ '64MB', layout => 'packaged', steps => 300, options => { key_rate => [ 1, 0.2 ], rate => [ 4, 0.1 ] } ],
	[ '64MB', layout => 'packaged', is_prompt => 1 ],
	[ '64MB', layout => 'visible', history => '1 day' ],
	[ '16kB', layout => 'visible', is_prompt => 1 ],
	[ '16kB', layout => 'packaged', history => '1 day' ],
	[ '0',    layout => 'packaged' ],

	# With so few keys, transactions often come back to one that they have changed.
	[ '64MB', layout => 'packaged', options => { key => 'subject' }, history => '1 day',
		weights => { set_option => 0, use_receipt => 300 } ]);
my (%seen, $number);

for my $plan (@walks)
{
	my ($memory, %arguments) = @$plan;

	# The restart also frees the memory of the walk before.
	$node->append_conf('postgresql.conf', "dbqueue.key_memory = $memory");
	$node->restart;
	my $walk = DBQueue::KeyWalk->new($node, 'walk' . ++$number, %arguments, shares_allowance => $memory ne '64MB');
	my $met = eval { $walk->run(scaled($arguments{steps} // 900), scaled(1)) };

	is($@, '', "a $arguments{layout} queue does what the model allows, with $memory for keys");
	last if !$met;
	$seen{$_} += $met->{$_} for keys %$met;
}

note("$_: $seen{$_}") for sort keys %seen;
cmp_ok($seen{$_} // 0, '>', 0, "the walks met: $_")
  for 'retry', 'release', 'dead letter', 'change of option', 'prepare', 'late extension', 'wake-up',
  'skipped', 'replaced', 'cancel', 'reschedule',
  map { "held back by $_" } qw(concurrency key_concurrency order);

done_testing();
