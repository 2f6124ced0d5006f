use strict;
use warnings FATAL => 'all';

use Bench::Jobs;
use Bench::Measure qw(compare ratio);
use Bench::Server qw(create_database);
use Bench::Settings qw(@LAYOUTS);
use Bench::Side qw(producer);

my $pair = sub {
	my ($queue, $count) = @_;
	return [
		producer($queue, $count, script => $queue->unique_calls($count), label => "$queue->{layout}, enqueue_unique"),
		producer($queue, $count, script => $queue->plain_calls($count), label => "$queue->{layout}, enqueue")
	];
};

return {
	about => 'enqueue_unique with new keys, against enqueue, with one call and a JSON body for each message',
	run => sub {
		my $database = create_database('bench');
		my @queues = map { Bench::Jobs->new($database, $_, $_) } @LAYOUTS;
		for my $count (1, 100)
		{
			my @pairs = map { $pair->($_, $count) } @queues;
			compare("New unique keys, $count to a transaction",
				[ map { @$_ } @pairs ], map { ratio(@$_, must => 0.6, aim => 0.9) } @pairs);
		}
	},
};
