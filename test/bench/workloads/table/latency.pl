use strict;
use warnings FATAL => 'all';

use Bench::Latency qw(notified waiting);
use Bench::Measure qw(compare ratio);
use Bench::Queue;
use Bench::Server qw(create_database);
use Bench::Settings qw(@LAYOUTS %SETTING);
use Bench::Table;

return {
	about => 'the time from the start of an enqueue until one of the waiting consumers has the message',
	run => sub {
		my $database = create_database('bench');
		my (@sides, @ratios);
		for my $layout (@LAYOUTS)
		{
			my $table = Bench::Table->new($database, $layout, $layout, label => 'NOTIFY with SKIP LOCKED');
			my @pair = (
				waiting(Bench::Queue->new($database, $layout, $layout), $SETTING{clients}),
				notified($table, $SETTING{clients}));
			push @sides, @pair;
			push @ratios, ratio(@pair, figure => 'median', must => 0.8, aim => 0.5), ratio(@pair, figure => 'p99');
		}
		compare('From enqueue to a waiting consumer', \@sides, @ratios);
	},
};
