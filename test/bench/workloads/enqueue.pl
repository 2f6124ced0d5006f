use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare);
use Bench::Queue;
use Bench::Server qw(create_database);
use Bench::Side qw(@LAYOUTS producer);
use Bench::Table;

return {
	about => 'enqueue against a bare INSERT into a table with a primary key',
	run => sub {
		my $database = create_database('bench');
		for my $layout (@LAYOUTS)
		{
			my $queue = Bench::Queue->new($database, $layout, $layout);
			my $table = Bench::Table->new($database, $layout, $layout);
			for ([ 1, 0.9 ], [ 100, 0.8 ])
			{
				my ($count, $target) = @$_;
				compare("enqueue $count, $layout",
					$target, producer('dbqueue', $queue, $count), producer('INSERT', $table, $count));
			}
		}
	},
};
