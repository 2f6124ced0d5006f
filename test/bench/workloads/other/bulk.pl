use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Queue;
use Bench::Report qw(number);
use Bench::Server qw(create_database);
use Bench::Settings qw(scaled);
use Bench::Side qw(producer);

return {
	about => 'one transaction that enqueues very many messages, against one with a tenth of them',
	run => sub {
		my $queue = Bench::Queue->new(create_database('bench'), 'bulk', 'visible');
		my @sides = map { producer($queue, $_, label => number($_), clients => 1, transactions => 1) }
		  map { scaled($_) } 1_000_000, 100_000;
		compare('Enqueue in one transaction', \@sides, ratio(@sides, must => 0.8));
	},
};
