use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Queue;
use Bench::Server qw(create_database hold);
use Bench::Side qw(cycler);
use Bench::Table;

my $BATCH = 1000;

return {
	about => "enqueue and then dequeue as many, while others hold batches of $BATCH in open transactions",
	run => sub {
		my $database = create_database('bench');
		my (@queues, @releases);
		for ([ 'Bench::Queue', 80 ], [ 'Bench::Queue', 8 ], [ 'Bench::Queue', 0 ], [ 'Bench::Table', 8 ])
		{
			my ($class, $holders) = @$_;
			my $queue = $class->new($database, "held_by_$holders", 'packaged');
			$queue->fill(($holders + 2) * $BATCH);
			push @releases, map { hold($database, 'BEGIN;' . $queue->dequeue_all($BATCH)) } 1 .. $holders;
			@$queue{qw(label family)} = ("$queue->{label}, $holders holders");
			push @queues, $queue;
		}

		for my $count (1, 100)
		{
			my ($many, $few, $none, $rival) = my @sides = map { cycler($_, $count) } @queues;
			compare(
				"Beside held batches, $count to a transaction", \@sides,
				ratio($many, $few, must => 0.8, aim => 1),
				ratio($few, $none, must => 0.8, aim => 1),
				ratio($few, $rival));
		}
		$_->() for @releases;
	},
};
