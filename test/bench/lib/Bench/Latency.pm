# Sides whose consumers wait for messages, for Bench::Measure. latency.c does the timing.
package Bench::Latency;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(body program sql);
use Bench::Settings qw(%SETTING);
use Bench::Side qw(named);
use Carp qw(croak);
use Exporter qw(import);
use IPC::Run ();

our @EXPORT_OK = qw(notified waiting);

sub _side
{
	my ($queue, $consumers, @statements) = @_;
	s/(?<!:):(text|json)\b/q{'} . body($1) . q{'}/ge for @statements;
	my @command =
	  (program('latency', 'pq'), "dbname=$queue->{database}", $consumers, 2 * $SETTING{seconds}, @statements);

	my $measure = sub {
		sql($queue->{database}, "TRUNCATE $queue->{table}; CHECKPOINT");
		local $ENV{PGOPTIONS} = $Bench::Server::PLANNING;
		IPC::Run::run(\@command, \undef, \my $output) or croak "$queue->{label}: the latency client failed";
		my %figures;
		@figures{qw(median p99 cpu wakeups)} = split ' ', $output;
		return \%figures;
	};
	return { named($queue), measure => $measure };
}

# waiting(Bench::Queue, CONSUMERS)
sub waiting
{
	my ($queue, $consumers) = @_;
	return _side($queue, $consumers, $queue->enqueue(1), $queue->dequeue_waiting);
}

# notified(Bench::Table, CONSUMERS): one statement inserts and notifies.
sub notified
{
	my ($table, $consumers) = @_;
	my $insert = $table->enqueue(1) =~ s/;\z/ RETURNING pg_notify('arrived', '')/r;
	return _side($table, $consumers, $insert, $table->dequeue(1), 'LISTEN arrived');
}

1;
