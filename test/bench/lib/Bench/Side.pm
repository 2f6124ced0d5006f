# The usual sides of a comparison; Bench::Measure describes their fields.
package Bench::Side;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(sql);
use Exporter qw(import);

our @EXPORT_OK = qw(@LAYOUTS consumer producer);

our @LAYOUTS = qw(visible packaged);

# Enqueues COUNT messages to a transaction, starting each round from an empty queue.
sub producer
{
	my ($label, $queue, $count) = @_;
	return {
		label => $label,
		queue => $queue,
		script => $queue->enqueue($count),
		messages => $count,
		change => $count,
		prepare => sub { sql($queue->{database}, "TRUNCATE $queue->{table}") },
	};
}

# Takes COUNT messages to a transaction by METHOD, from a new and vacuumed backlog that outlasts
# the round.
sub consumer
{
	my ($label, $queue, $method, $count) = @_;
	return {
		label => $label,
		queue => $queue,
		script => $queue->$method($count),
		messages => $count,
		change => -$count,
		prepare => sub {
			my ($messages) = @_;
			sql($queue->{database}, "TRUNCATE $queue->{table}");
			$queue->fill($messages + 10_000);
			sql($queue->{database}, "VACUUM ANALYZE $queue->{table}");
		},
	};
}

1;
