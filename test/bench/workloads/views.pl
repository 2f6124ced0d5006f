use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(time_query);
use Bench::Queue;
use Bench::Server qw(create_database);

return {
	about => 'reading the views with ten million messages waiting',
	opt_in => 1,
	run => sub {
		my $database = create_database('bench');
		Bench::Queue->new($database, 'backlog', 'packaged')->fill(10_000_000);
		time_query($database, "SELECT * FROM dbqueue.$_", 100) for qw(queues health);
	},
};
