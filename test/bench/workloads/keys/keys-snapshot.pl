use strict;
use warnings FATAL => 'all';

use Bench::Keyed;
use Bench::Measure qw(compare ratio);
use Bench::Peer qw(start_peer);
use Bench::Report qw(number);
use Bench::Server qw(create_database hold pgbench sql);
use Bench::Settings qw(scaled);

# Messages a second through the queue while the snapshot ages.
my ($LOAD_RATE, $LOAD_BATCH) = (5000, 100);

return {
	about => 'receive and ack over 10,000 keys behind a held snapshot and a stuck message, against an undisturbed twin',
	run => sub {
		my $seconds = scaled(300);
		my $database = create_database('held');
		my $held = Bench::Keyed->new($database, 'orders', skips_vacuum => 1);

		# An open transaction that has taken a message holds back every database of its server.
		my $free = Bench::Keyed->new(start_peer('free')->{database}, 'orders', label => 'undisturbed');
		$_->fill($_->{customers}) for $held, $free;
		my @releases = map { hold($database, $_) } 'BEGIN ISOLATION LEVEL REPEATABLE READ;',
		  q{BEGIN; SELECT FROM dbqueue.dequeue('orders');};

		# The load goes round the customers, so that the backlog stays spread over all of them.
		my $load = join "\n", "\\set first :n * $LOAD_BATCH % $held->{customers}", '\set n :n + 1',
		  $held->orders($LOAD_BATCH, ':first::integer + i'), $held->receive_and_ack($LOAD_BATCH);
		my (undef, $batches) = pgbench($database, $load, 1, "--time=$seconds", '--rate=' . $LOAD_RATE / $LOAD_BATCH);
		$held->{label} = 'held for ' . number($batches * $LOAD_BATCH) . ' messages';

		# Each key now has index pages of its own, so after a checkpoint nearly every message of a short
		# round would log an image of one. There is only this one, and the batches go first to get past it.
		sql($database, 'CHECKPOINT');
		for my $count (100, 1)
		{
			my @sides = ($held->receiver($count, checkpoint => 0), $free->receiver($count));
			compare("Keys after $seconds s behind a held snapshot, receive and ack $count",
				\@sides, ratio(@sides, must => 0.9, aim => 1));
		}
		$_->() for @releases;
	},
};
