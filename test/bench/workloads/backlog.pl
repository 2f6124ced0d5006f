use strict;
use warnings FATAL => 'all';

use Bench::Measure qw(compare);
use Bench::Queue;
use Bench::Server qw(create_database drop_databases sql);
use Bench::Side qw(@LAYOUTS);

# Each round adds as many messages as it takes, behind the backlog. It takes few, or the small
# backlog would not stay small.
my $TRANSACTIONS = 5_000;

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
	sql($database, "VACUUM ANALYZE $queue->{table}");
	return $queue;
};

my $side = sub {
	my ($label, $queue, $header, $filter) = @_;
	return {
		label => $label,
		queue => $queue,
		script => "\\set id $FIRST_ID + :n * :clients + :client_id + 1\n\\set n :n + 1\n"
		  . $queue->dequeue(1, %$filter),
		messages => 1,
		change => -1,
		transactions => $TRANSACTIONS,
		prepare => sub { $queue->fill($_[0], %$header) },
	};
};

return {
	about => 'dequeue 1 with a million other messages in the queue, against ten thousand',
	run => sub {
		for my $layout (@LAYOUTS)
		{
			for my $state (qw(waiting delayed))
			{
				my $database = create_database('bench');
				my ($large, $small) =
				  map { $new_backlog->($database, $layout, $state, $_) } 1_000_000, 10_000;
				for (@WAYS)
				{
					my ($way, @arguments) = @$_;
					compare(
						"dequeue $way, $state backlog, $layout", 0.8,
						$side->('1,000,000', $large, @arguments),
						$side->('10,000', $small, @arguments));
				}
				drop_databases();
			}
		}
	},
};
