use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare);
use Bench::Queue;
use Bench::Server qw(create_database);
use Bench::Side qw(@LAYOUTS consumer);
use Bench::Table;

return {
	about => 'receive and ack against UPDATE and DELETE, each in a transaction of its own',
	run => sub {
		my $database = create_database('bench');
		for my $layout (@LAYOUTS)
		{
			my $queue = Bench::Queue->new($database, $layout, $layout);
			my $table = Bench::Table->new($database, $layout, $layout, leases => 1);
			compare(
				"receive and ack 100, $layout", 1.3,
				consumer('dbqueue', $queue, 'receive_and_ack', 100),
				consumer('UPDATE and DELETE', $table, 'receive_and_ack', 100));
		}
	},
};
