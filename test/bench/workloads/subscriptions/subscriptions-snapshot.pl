use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Peer qw(start_peer);
use Bench::Report qw(number);
use Bench::Server qw(create_database hold pgbench);
use Bench::Settings qw(scaled);
use Bench::Side qw(consumer);
use Bench::Subscribed;

# Messages a second while the snapshot ages. The batches are small, since each moves every cursor.
my ($LOAD_RATE, $LOAD_BATCH) = (5000, 10);

return {
	about => 'subscriptions of a packaged queue behind a held snapshot, against an undisturbed twin on another server',
	run => sub {
		my $seconds = scaled(300);
		my $database = create_database('held');
		my $held = Bench::Subscribed->new($database, 'orders', 'packaged', is_held => 1);
		my $free = Bench::Subscribed->new(start_peer('free')->{database}, 'orders', 'packaged', label => 'undisturbed');
		my $release = hold($database, 'BEGIN ISOLATION LEVEL REPEATABLE READ;');

		# pgbench fails unless each subscription gets the whole batch.
		my $load = $held->enqueue($LOAD_BATCH) . <<~"SQL";

			SELECT count(*) FROM generate_series(0, $held->{clients} - 1) i, dbqueue.consume('orders_' || i, $LOAD_BATCH)
			HAVING count(*) = $held->{clients} * $LOAD_BATCH \\gset
			SQL
		my (undef, $batches) = pgbench($database, $load, 1, "--time=$seconds", '--rate=' . $LOAD_RATE / $LOAD_BATCH);
		$held->{label} = 'held for ' . number($batches * $LOAD_BATCH) . ' messages';

		for my $read (sort keys %Bench::Subscribed::READS)
		{
			for my $count (1, 100)
			{
				my @sides = map { consumer($_, $read, $count) } $held, $free;
				compare("$Bench::Subscribed::READS{$read}, $count, after $seconds s behind a held snapshot",
					\@sides, ratio(@sides, must => 0.9, aim => 1));
			}
		}
		$release->();
	},
};
