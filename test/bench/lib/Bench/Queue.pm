# A dbqueue queue, and the pgbench scripts that use it.
package Bench::Queue;

use strict;
use warnings FATAL => 'all';

use parent 'Bench::Store';

use Bench::Server qw(sql);

# new(DATABASE, NAME, LAYOUT, ordering => 'fifo', role => 'target')
sub new
{
	my ($class, $database, $name, $layout, %options) = @_;
	my $type = $layout eq 'visible' ? 'job' : 'json';
	my $ordering = $options{ordering} // 'fifo';
	my $role = $options{role} // 'target';
	sql($database, "SELECT dbqueue.create_queue('$name', '{$type}', '$layout', '$role', '$ordering')");
	return bless {
		database => $database,
		name => $name,
		layout => $layout,
		table => "dbq.$name",
		label => "dbqueue, $layout",
	}, $class;
}

# HEADER maps arguments of dbqueue.enqueue to SQL expressions, in which i counts the messages.
sub enqueue
{
	my ($self, $count, %header) = @_;
	my $name = $self->{name};
	my $visible = $self->{layout} eq 'visible';
	return "SELECT count(*) FROM dbqueue.enqueue_batch('$name', array_fill(:json::jsonb, '{$count}'));"
	  if $count > 1 && !$visible && !%header;

	my $call =
	  $visible
	  ? "dbq.enq_$name(:text" . _named('msg_', %header) . ')'
	  : "dbqueue.enqueue('$name', :json" . _named('', %header) . ')';
	return $count > 1 ? "SELECT count($call) FROM generate_series(1, $count) i;" : "SELECT $call;";
}

sub dequeue
{
	my ($self, $count, %filter) = @_;
	my $arguments = $count . _named('', %filter);
	return $self->{layout} eq 'visible'
	  ? "SELECT msg_no, payload FROM dbq.deq_$self->{name}($arguments);"
	  : "SELECT msg_no, body FROM dbqueue.dequeue('$self->{name}', $arguments);";
}

sub receive_and_ack
{
	my ($self, $count) = @_;
	return <<~"SQL";
		SELECT array_agg(receipt) AS receipts, array_agg(body) AS bodies
		FROM dbqueue.receive('$self->{name}', $count) \\gset
		SELECT dbqueue.ack_batch('$self->{name}', :receipts);
		SQL
}

# One statement that takes a message, and waits for it if need be.
sub dequeue_waiting
{
	my ($self) = @_;
	return $self->dequeue(1, wait => q{'5 s'});
}

sub _named
{
	my ($prefix, %arguments) = @_;
	return join '', map { ", $prefix$_ => $arguments{$_}" } sort keys %arguments;
}

1;
