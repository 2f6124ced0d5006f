use strict;
use warnings FATAL => 'all';

use Bench::Keyed;
use Bench::Measure qw(compare ratio);
use Bench::PgmqGroups;
use Bench::Report qw(number);
use Bench::Server qw(create_database);
use Bench::Settings qw(scaled);
use List::Util qw(max);

my ($KEYS, $BATCH) = (1000, 10);

return {
	about => "receive and ack $BATCH at a time over 1,000 keys, against the fastest of pgmq's grouped reads",
	run => sub {
		my $database = create_database('bench');
		my $waiting = max(20 * $KEYS, scaled(100_000));
		my $pgmq = Bench::PgmqGroups->new($database, $KEYS, $waiting);
		if (!$pgmq)
		{
			print "Skipped: set BENCH_PGMQ to the SQL file of a pgmq that has grouped reads, such as 1.12.\n\n";
			return;
		}

		my $rival = $pgmq->fastest_side($BATCH);
		my $queue = Bench::Keyed->new($database, 'keyed', customers => $KEYS, label => 'dbqueue, packaged');
		$queue->fill($waiting);
		my @sides = ($queue->receiver($BATCH), $rival);
		compare(number($waiting) . " waiting over 1,000 keys, receive and ack $BATCH",
			\@sides, ratio(@sides, must => 20, aim => 100));
	},
};
