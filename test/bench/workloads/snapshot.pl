use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare);
use Bench::Queue;
use Bench::Server qw(create_database hold_snapshot start_pgbench);
use Bench::Side qw(@LAYOUTS);
use Bench::Table;

my $HOLD_SECONDS = 30;

# Every case has its queue in two databases, of which only one has a snapshot held in it.
my @CASES = (
	(
		map {
			(
				{ name => 'fifo', layout => $_, take => 'dequeue' },
				{ name => 'leases', layout => $_, take => 'receive_and_ack' },
				{ name => 'priority', layout => $_, take => 'dequeue', ordering => 'priority' })
		} @LAYOUTS),
	{ name => 'skip_locked', layout => 'packaged', take => 'dequeue', rival => 1 });

my $new_queue = sub {
	my ($case, $database) = @_;
	my $class = $case->{rival} ? 'Bench::Table' : 'Bench::Queue';
	my $queue = $class->new($database, "$case->{name}_$case->{layout}",
		$case->{layout}, ordering => $case->{ordering});
	$queue->fill(1000);
	return $queue;
};

my $script = sub {
	my ($case, $queue, $count) = @_;
	my $take = $case->{take};
	my @header = $case->{ordering} ? (priority => ':priority') : ();
	return join "\n", '\set priority random(0, 4)', $queue->enqueue($count, @header),
	  $queue->$take($count);
};

my $side = sub {
	my ($label, $case, $queue) = @_;
	return {
		label => $label,
		queue => $queue,
		script => $script->($case, $queue, 1),
		messages => 1,
		change => 0,
	};
};

return {
	about => "enqueue 1 and take 1, after $HOLD_SECONDS s of load behind a held snapshot",
	run => sub {
		for my $database (qw(held free))
		{
			create_database($database);
			$_->{$database} = $new_queue->($_, $database) for @CASES;
		}

		# The queues share the time, so they are loaded in batches to leave enough dead rows.
		my $release = hold_snapshot('held');
		my @loads =
		  map { start_pgbench('held', $script->($_, $_->{held}, 100), 1, "--time=$HOLD_SECONDS") } @CASES;
		$_->{passed} = 100 * ((shift @loads)->())[1] for @CASES;

		for my $case (@CASES)
		{
			compare(
				"$case->{name}, $case->{layout}, after $case->{passed} messages",
				$case->{rival} ? undef : 0.9,
				$side->('snapshot held', $case, $case->{held}),
				$side->('no snapshot', $case, $case->{free}));
		}
		$release->();
	},
};
