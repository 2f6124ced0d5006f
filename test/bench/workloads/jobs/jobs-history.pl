use strict;
use warnings FATAL => 'all';

use Bench::Jobs;
use Bench::Measure qw(compare ratio);
use Bench::Server qw(create_database);
use Bench::Settings qw(@LAYOUTS);
use Bench::Side qw(consumer);

my $pair = sub {
	my ($database, $layout) = @_;
	my @queues = (
		Bench::Jobs->new($database, "kept_$layout", $layout, label => "$layout, with history", history => '1 day'),
		Bench::Jobs->new($database, "plain_$layout", $layout, label => "$layout, without"));
	return [ map { consumer($_, 'receive_and_ack', 100) } @queues ];
};

return {
	about => 'receive and ack in a queue that keeps a history, against one that does not',
	run => sub {
		my $database = create_database('bench');
		my @pairs = map { $pair->($database, $_) } @LAYOUTS;
		compare('History, receive and ack 100',
			[ map { @$_ } @pairs ], map { ratio(@$_, must => 0.6, aim => 0.9) } @pairs);
	},
};
