use strict;
use warnings FATAL => 'all';

use Bench::Backlog qw(copy_pipe replication start_sites transfers);
use Bench::Measure qw(compare ratio);
use Bench::Settings qw(@LAYOUTS);

return {
	about => 'a backlog moves between two servers over loopback TCP',
	run => sub {
		my @sites = start_sites();
		my (@sides, @ratios);
		for my $layout (@LAYOUTS)
		{
			my ($rival, $ours, $limit) =
			  (replication(@sites, $layout), transfers(@sites, $layout, 1), copy_pipe(@sites, $layout));
			push @sides, $rival, $ours, $limit;
			push @ratios, ratio($ours, $rival, must => 2, aim => 3), ratio($ours, $limit);
		}
		compare('Transfer between servers', \@sides, @ratios);
	},
};
