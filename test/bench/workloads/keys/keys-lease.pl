use strict;
use warnings FATAL => 'all';

use Bench::Keyed;
use Bench::Measure qw(compare ratio);
use Bench::Server qw(create_database);

my %TARGETS = (1 => [ must => 0.8, aim => 1 ], 100 => [ must => 0.5, aim => 0.9 ]);

return {
	about => 'receive and ack over 10,000 keys, against the same messages in a queue with no key',
	run => sub {
		my @twins = Bench::Keyed->twins(create_database('bench'));
		$_->fill($_->{customers}) for map { @$_ } @twins;
		for my $count (1, 100)
		{
			my @pairs = map { [ map { $_->receiver($count) } @$_ ] } @twins;
			compare("10,000 keys, receive and ack $count",
				[ map { @$_ } @pairs ], map { ratio(@$_, @{ $TARGETS{$count} }) } @pairs);
		}
	},
};
