# A commit wakes only as many consumers as it has messages, so no wake-up may be wasted.
use strict;
use warnings FATAL => 'all';

use DBQueue::Random qw(pick scaled seed);
use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for_query);
use Test::More;

seed();
my $node     = new_node('main');
my $producer = DBQueue::Session->new($node);
my @waiters  = map { DBQueue::Session->new($node) } 1 .. 12;
$producer->query(q{SELECT dbqueue.create_queue('jobs')});

my $asleep = q{SELECT count(*) FROM pg_stat_activity
	WHERE backend_type = 'client backend' AND wait_event_type = 'Extension'};
my $take = q{SELECT msg_id FROM dbqueue.dequeue('jobs', wait => '1 day')};

sub enqueue
{
	my ($id, $delay) = @_;
	return "SELECT dbqueue.enqueue('jobs', '0', id => $id, delay => $delay);";
}

for my $round (1 .. scaled(12))
{
	my (@takers, @quitters);

	# Some roll back what they get, some give up, and some wait for what never comes.
	for my $waiter (@waiters)
	{
		my $kind = pick(qw(take take take undo impatient choosy));
		$waiter->send_query(
			{
				take      => $take,
				undo      => "BEGIN; SELECT FROM ($take) t; ROLLBACK; $take",
				impatient =>
				  q{BEGIN; SELECT FROM dbqueue.dequeue('jobs', wait => '30 ms'); ROLLBACK},
				choosy =>
				  q{SELECT FROM dbqueue.dequeue('jobs', wait => '50 ms', subject => 'none')},
			}->{$kind});
		push @{ $kind =~ /take|undo/ ? \@takers : \@quitters }, $waiter;
	}

	my @enqueues = map { enqueue($_, pick('NULL', 'NULL', q{'20 ms'}, q{'60 ms'})) } 1 .. @takers;
	$producer->query(pick("@enqueues", "BEGIN; @enqueues COMMIT"));

	is( join(' ', sort { $a <=> $b } map { $_->wait_result } @takers),
		join(' ', 1 .. @takers),
		"round $round: each waiter gets one message");
	$_->wait_result for @quitters;
}

# These bring messages that the waiters have seen uncommitted.
my $batch = join '', map { enqueue($_, 'NULL') } 1 .. @waiters;
for ([ 'a prepared commit', "BEGIN; $batch PREPARE TRANSACTION 'p'", "COMMIT PREPARED 'p'" ],
	[ 'the end of leases', "BEGIN; $batch SELECT dbqueue.flush()", "SELECT FROM dbqueue.receive('jobs', 99, '50 ms'); COMMIT" ])
{
	my ($name, $before, $after) = @$_;
	$producer->query($before);
	$_->send_query($take) for @waiters;
	wait_for_query($node, $asleep, scalar @waiters, 'all wait');
	$producer->query($after);
	is(join(' ', sort { $a <=> $b } map { $_->wait_result } @waiters),
		join(' ', 1 .. @waiters), "$name: each waiter gets one message");
}

# Each commit tells only the first waiter, which is asleep again by the next. So each that leaves
# must wake another.
for ([ 'together', '0' ], [ 'one after another', '30 ms' ])
{
	my ($name, $step) = @$_;
	$_->send_query($take) for @waiters;
	wait_for_query($node, $asleep, scalar @waiters, 'all wait');
	my $due = $producer->query(q{SELECT now() + '2 s'});
	$node->safe_psql('postgres', enqueue($_, "greatest('$due' - clock_timestamp(), '0') + $_ * interval '$step'"))
	  for 1 .. @waiters;
	is(join(' ', sort { $a <=> $b } map { $_->wait_result } @waiters),
		join(' ', 1 .. @waiters), "messages fall due $name: each waiter gets one");
}

$_->send_query($take) for @waiters;
wait_for_query($node, $asleep, scalar @waiters, 'all wait');
$producer->query(enqueue(1, q{'300 ms'}) . <<~'SQL');
	SELECT pg_cancel_backend(pid) FROM pg_stat_activity
	WHERE backend_type = 'client backend' AND wait_event_type = 'Extension'
	ORDER BY query_start LIMIT 11
	SQL
wait_for_query($node, 'SELECT count(*) FROM dbq.jobs',
	0, 'the last waiter gets a delayed message of which only cancelled ones were told');

$_->quit for $producer, @waiters;
done_testing();
