use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare);
use Bench::Queue;
use Bench::Server qw(create_database);
use Bench::Side qw(@LAYOUTS consumer);
use Bench::Table;

return {
	about => 'dequeue against DELETE with FOR UPDATE SKIP LOCKED',
	run => sub {
		my $database = create_database('bench');
		for my $layout (@LAYOUTS)
		{
			my $queue = Bench::Queue->new($database, $layout, $layout);
			my $table = Bench::Table->new($database, $layout, $layout);
			for ([ 1, 1.1 ], [ 100, 2 ])
			{
				my ($count, $target) = @$_;
				compare(
					"dequeue $count, $layout", $target,
					consumer('dbqueue', $queue, 'dequeue', $count),
					consumer('SKIP LOCKED', $table, 'dequeue', $count));
			}
		}
	},
};
