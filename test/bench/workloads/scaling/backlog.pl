use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Queue;
use Bench::Report qw(number);
use Bench::Server qw(create_database pgbench sql);
use Bench::Settings qw(scaled);
use Bench::Side qw(cycler);

my $FILL_BATCH = 1000;

my $new_backlog = sub {
	my ($database, $usual) = @_;
	my $batches = scaled($usual / $FILL_BATCH / 2);
	my $queue = Bench::Queue->new($database, "backlog_$usual", 'packaged');
	pgbench($database, 'SET synchronous_commit = off;' . $queue->enqueue($FILL_BATCH), 2, "--transactions=$batches");
	$queue->{label} = number(2 * $batches * $FILL_BATCH) . ' waiting';
	return $queue;
};

# Each reading is the first of its connection.
my $view = sub {
	my ($database, $name) = @_;
	return {
		label => "dbqueue.$name",
		limits => { ms => 100 },
		measure => sub { +{ ms => 1000 / (pgbench($database, "SELECT * FROM dbqueue.$name", 1, '--transactions=1'))[0] } },
	};
};

return {
	about => 'enqueue and then dequeue as many, in a packaged queue with a long backlog',
	run => sub {
		my $database = create_database('bench');
		my @queues = map { $new_backlog->($database, $_) } 10_000_000, 1_000_000;
		sql($database, 'CHECKPOINT');
		for my $count (1, 100)
		{
			my @sides = map { cycler($_, $count) } @queues;
			compare("Backlog, $count to a transaction", \@sides, ratio(@sides, must => 0.8, aim => 1));
		}
		compare('Reading the views beside these backlogs', [ map { $view->($database, $_) } qw(queues health) ]);
	},
};
