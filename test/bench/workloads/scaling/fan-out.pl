use strict;
use warnings FATAL => 'all';

use Bench::Backlog qw(start_sites transfers);
use Bench::Measure qw(compare ratio);

return {
	about => 'one packaged backlog that goes to many queues of another server, counting every delivery',
	run => sub {
		my @sites = start_sites();
		my @sides = map { +{ %{ transfers(@sites, 'packaged', $_, 0.2) }, label => "$_ transfers" } } 50, 5;
		compare('Transfers from one source', \@sides, ratio(@sides, must => 0.8, aim => 1));
	},
};
