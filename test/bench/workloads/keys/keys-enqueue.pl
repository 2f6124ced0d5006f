use strict;
use warnings FATAL => 'all';

use Bench::Keyed;
use Bench::Measure qw(compare ratio);
use Bench::Server qw(create_database);
use Bench::Side qw(producer);

return {
	about => 'enqueue over 10,000 keys, against the same messages in a queue with no key',
	run => sub {
		my @twins = Bench::Keyed->twins(create_database('bench'));
		for my $count (1, 100)
		{
			my @pairs = map { [ map { producer($_, $count) } @$_ ] } @twins;
			compare("10,000 keys, enqueue $count",
				[ map { @$_ } @pairs ], map { ratio(@$_, must => 0.8, aim => 0.95) } @pairs);
		}
	},
};
