use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Server qw(create_database);
use Bench::Settings qw(%SETTING);
use Bench::Side qw(consumer);
use Bench::Subscribed;
use POSIX qw(ceil);

my ($CLIENTS, $MOST_EACH) = (5, 10);

return {
	about => "$CLIENTS clients read one packaged queue, through $MOST_EACH subscriptions each or through one, "
	  . 'with the same total of deliveries',
	run => sub {
		my $database = create_database('bench');
		my @queues = map {
			Bench::Subscribed->new(
				$database, "each$_", 'packaged',
				clients => $CLIENTS,
				each => $_,
				label => $CLIENTS * $_ . ' subscriptions')
		} $MOST_EACH, 1;
		my %round = (clients => $CLIENTS, transactions => $MOST_EACH * ceil(100 * $SETTING{seconds}));
		for my $read (sort keys %Bench::Subscribed::READS)
		{
			my @sides = map { consumer($_, $read, 100, %round) } @queues;
			compare("$Bench::Subscribed::READS{$read}, 100, by the number of subscriptions",
				\@sides, ratio(@sides, must => 0.9, aim => 1));
		}
	},
};
