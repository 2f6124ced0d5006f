# What dbqueue's queues and their rivals have in common. Each kind has the fields `database`, `table`
# and `label`, and the methods enqueue, dequeue and receive_and_ack, which take the number of
# messages to a transaction and return a pgbench script. A consumer reads a number and the body.
package Bench::Store;

use strict;
use warnings FATAL => 'all';

use Bench::Server qw(sql);

my $FILL_ROWS = 10_000;

sub length_query
{
	my ($self) = @_;
	return "SELECT count(*) FROM $self->{table}";
}

sub clear
{
	my ($self) = @_;
	sql($self->{database}, "TRUNCATE $self->{table}");
	return;
}

sub fill
{
	my ($self, $count, %header) = @_;
	my $rest = $count % $FILL_ROWS;
	sql($self->{database},
			'SET synchronous_commit = off;'
		  . $self->enqueue($FILL_ROWS, %header) x ($count / $FILL_ROWS)
		  . ($rest ? $self->enqueue($rest, %header) : ''));
	return;
}

sub vacuum
{
	my ($self) = @_;
	sql($self->{database}, "SET default_statistics_target = 1; VACUUM ANALYZE $self->{table}");
	return;
}

# Makes a backlog from which each of CLIENTS can take COUNT messages TRANSACTIONS times.
sub stock
{
	my ($self, $clients, $transactions, $count) = @_;
	$self->fill($clients * ($transactions + 1) * $count);
	$self->vacuum;
	return;
}

# Like dequeue, but pgbench fails unless it gets all COUNT messages. For tables too large to count.
sub dequeue_all
{
	my ($self, $count, %filter) = @_;
	my $take = $self->dequeue($count, %filter) =~ s/;\s*\z//r;
	return "$take \\gset\n" if $count == 1;
	return "WITH taken AS ($take) SELECT count(*) FROM taken HAVING count(*) = $count \\gset\n";
}

1;
