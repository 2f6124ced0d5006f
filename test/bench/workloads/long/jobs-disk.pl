use strict;
use warnings FATAL => 'all';

use Bench::Disk qw($BATCH $RATE watch_sizes);
use Bench::Jobs;
use Bench::Peer qw(start_peer);
use Bench::Settings qw(scaled);
use List::Util qw(max);

return {
	about => "history and unique keys, while $RATE jobs a second pass through each of two queues. History and windows "
	  . 'last 10 s, and autovacuum looks every 15 s',
	run => sub {
		# With its default of a minute, so short a run would see too few of autovacuum's cycles.
		my $database = start_peer('steady', 'autovacuum = on', 'autovacuum_naptime = 15s')->{database};
		my ($plain, $windowed) = map { Bench::Jobs->new($database, $_, 'packaged', history => '10 s') } qw(plain windowed);
		watch_sizes(
			$database,
			max(12, scaled(240)),
			[
				$plain->unique_calls($BATCH) . "\n" . $plain->receive_and_ack($BATCH),
				$windowed->unique_calls($BATCH, q{within => '10 s'}) . "\n" . $windowed->dequeue_all($BATCH)
			],
			'history of acks' => "SELECT pg_total_relation_size('$plain->{history}')",
			'history of dequeues' => "SELECT pg_total_relation_size('$windowed->{history}')",
			'unique keys' => q{SELECT pg_total_relation_size('dbqueue._unique_key')});
	},
};
