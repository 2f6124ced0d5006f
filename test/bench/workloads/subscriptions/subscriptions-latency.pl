use strict;
use warnings FATAL => 'all';

use Bench::Latency qw(notified waiting);
use Bench::Measure qw(compare ratio);
use Bench::Server qw(create_database);
use Bench::Settings qw(@LAYOUTS);
use Bench::Subscribed;
use Bench::Table;

return {
	about => 'the time from the start of an enqueue until a waiting consume has the message; each side has one consumer',
	run => sub {
		my $database = create_database('bench');
		my @pairs = map {
			[
				waiting(Bench::Subscribed->new($database, $_, $_, clients => 1), 1),
				notified(Bench::Table->new($database, $_, $_, label => 'NOTIFY with SKIP LOCKED'), 1)
			]
		} @LAYOUTS;
		compare(
			'From enqueue to a waiting subscription',
			[ map { @$_ } @pairs ],
			map { (ratio(@$_, figure => 'median', must => 0.8, aim => 0.5), ratio(@$_, figure => 'p99')) } @pairs);
	},
};
