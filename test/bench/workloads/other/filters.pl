use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare ratio);
use Bench::Queue;
use Bench::Report qw(number);
use Bench::Server qw(create_database drop_databases);
use Bench::Settings qw(@LAYOUTS %SETTING scaled);
use Bench::Side qw(scripted);

# Each round adds as many messages as it takes, behind the backlog. It takes few, or the small
# backlog would not stay small.
my $TRANSACTIONS = scaled(2_000);

# Above any generated id.
my $FIRST_ID = 1_000_000_000_000_000_000;

my %BACKLOG = (waiting => { subject => q{'other'} }, delayed => { subject => q{'other'}, delay => q{'1 day'} });

# The header of the added messages, and the filter that takes them.
my @WAYS = (
	[ 'plain', { subject => q{'other'} }, {} ],
	[ 'by subject', { subject => q{'wanted'} }, { subject => q{'wanted'} } ],
	[ 'by id', { id => "$FIRST_ID + i" }, { id => ':id' } ]);

my $new_backlog = sub {
	my ($database, $layout, $state, $size) = @_;
	my $queue = Bench::Queue->new($database, "backlog_$size", $layout);
	$queue->fill($size, %{ $BACKLOG{$state} });
	$queue->vacuum;
	$queue->{label} = number($size);
	return $queue;
};

my $side = sub {
	my ($queue, $header, $filter) = @_;
	return scripted(
		$queue,
		script => "\\set id $FIRST_ID + :n * :clients + :client_id + 1\n\\set n :n + 1\n"
		  . $queue->dequeue_all(1, %$filter),
		messages => 1,
		transactions => 1 + int($TRANSACTIONS / $SETTING{clients}),
		prepare => sub { $queue->fill($_[0] * $_[1], %$header) });
};

return {
	about => 'dequeue 1 with many other messages in the queue, against a hundredth of them',
	run => sub {
		for my $layout (@LAYOUTS)
		{
			for my $state (qw(waiting delayed))
			{
				my $database = create_database('bench');
				my @queues = map { $new_backlog->($database, $layout, $state, scaled($_)) } 1_000_000, 10_000;
				for (@WAYS)
				{
					my ($way, @arguments) = @$_;
					my @sides = map { $side->($_, @arguments) } @queues;
					compare("Dequeue $way, $state backlog, $layout", \@sides, ratio(@sides, must => 0.8));
				}
				drop_databases();
			}
		}
	},
};
