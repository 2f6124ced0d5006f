use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare);
use Bench::Queue;
use Bench::Server qw(create_database);
use Bench::Side qw(producer);

return {
	about => 'one transaction that enqueues a million messages, against one with a tenth of that',
	opt_in => 1,
	run => sub {
		my $queue = Bench::Queue->new(create_database('bench'), 'bulk', 'visible');
		my @sides = map { +{ %{ producer($_, $queue, $_) }, clients => 1, transactions => 1 } }
		  1_000_000, 100_000;
		compare('enqueue in one transaction, visible', 0.8, @sides);
	},
};
