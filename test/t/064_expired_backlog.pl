# However many expired messages lie ahead of a live one, each costs consumers one visit in all.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(drain_ids new_node wait_for_query);
use Test::More;

my $EXPIRED = 5000;

# No keeper can start, so all that happens is the consumer's doing.
my $node    = new_node('main', preload => 1, conf => 'max_worker_processes = 0');
my $session = DBQueue::Session->new($node);
$session->query(q{SELECT dbqueue.create_queue('dead')});

# Takes the live message and rolls back. Returns its id, and the rows deleted and entries read.
sub try_dequeue
{
	my ($queue, $arguments) = @_;
	my $consumer = DBQueue::Session->new($node);
	my $answer   = $consumer->query(<<~"SQL");
		BEGIN;
		SELECT msg_id FROM dbqueue.dequeue('$queue' $arguments);
		SELECT pg_stat_get_xact_tuples_deleted('dbq.$queue'::regclass), sum(pg_stat_get_xact_tuples_returned(indexrelid))
		FROM pg_index WHERE indrelid = 'dbq.$queue'::regclass;
		ROLLBACK;
		SQL
	$consumer->quit;
	return split /[\n|]/, $answer;
}

my %cases = (
	plain   => [ 'fifo',     'NULL',    '' ],
	waiting => [ 'priority', 'NULL',    q{, wait => '1 h'} ],
	delayed => [ 'fifo',     q{'1 us'}, q{, subject => 's'} ]);

for my $queue (sort keys %cases)
{
	my ($ordering, $delay, $arguments) = @{ $cases{$queue} };

	$session->query(<<~"SQL");
		SELECT dbqueue.create_queue('$queue', ordering => '$ordering', dead_letter => 'dead');
		SELECT count(*) FROM dbqueue.enqueue_batch('$queue', array_fill('0'::jsonb, '{$EXPIRED}'),
			subject => 's', delay => $delay, ttl => '2 us');
		SELECT dbqueue.enqueue('$queue', '0', id => -1, subject => 's');
		SQL

	my ($id, $deleted) = try_dequeue($queue, $arguments);
	is($id, -1, "$queue: the live message is found");
	cmp_ok($deleted, '<=', 101, 'and few others are locked on the way');

	($id, undef, my $read) = try_dequeue($queue, $arguments);
	is($id, -1, 'it is found again after a rollback');
	cmp_ok($read, '<', 500, 'without another walk');
	is($session->query("SELECT ready, lapsed FROM dbqueue._census('dbq.$queue')"), "1|$EXPIRED", 'all are counted');
}

$session->query(<<~'SQL');
	SELECT dbqueue.create_queue('spent', max_attempts => 1, dead_letter => 'dead');
	SELECT dbqueue.enqueue('spent', '0', id => n) FROM generate_series(1, 200) n;
	SELECT count(*) FROM dbqueue.receive('spent', 200, '1 us');
	SQL
is(drain_ids($node, 'spent'), '', 'spent messages are passed over too');
$session->query(q{SELECT dbqueue.set_option('queue', 'spent', 'max_attempts', 2)});
is(drain_ids($node, 'spent'), join(' ', 101 .. 200), 'and those still there come back with a higher max_attempts');
$session->quit;

$node->append_conf('postgresql.conf', 'max_worker_processes = 4');
$node->restart;
wait_for_query($node, 'SELECT count(*) FROM dbq.dead', 3 * $EXPIRED + 100, 'a keeper finds every one');

done_testing();
