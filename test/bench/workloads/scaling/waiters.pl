use strict;
use warnings FATAL => 'all';

use Bench::Latency qw(notified waiting);
use Bench::Measure qw(compare ratio);
use Bench::Queue;
use Bench::Server qw(create_database);
use Bench::Table;

return {
	about => 'what one message costs while many consumers wait; a wake-up is a turn of a consumer\'s backend on a CPU',
	run => sub {
		my $database = create_database('bench');
		my $queue = Bench::Queue->new($database, 'packaged', 'packaged');
		my $table = Bench::Table->new($database, 'packaged', 'packaged');
		my @ours = map { +{ measure => waiting($queue, $_)->{measure}, label => "dbqueue, $_ waiting" } } 80, 8;
		my @theirs = map { +{ measure => notified($table, $_)->{measure}, label => "NOTIFY, $_ waiting" } } 80, 8;
		my @figures = qw(median cpu wakeups);
		compare(
			'Waiting consumers',
			[ @ours, @theirs ],
			(map { ratio(@ours, figure => $_, must => 1.25, aim => 1) } @figures),
			(map { ratio(@theirs, figure => $_) } @figures));
	},
};
