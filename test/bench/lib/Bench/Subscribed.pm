# A dbqueue source queue with its subscriptions, each of which reads every message.
#
# A subscription has one consumer at a time, so no two clients share one. Every delivery counts.
# Trimming the queue is waited for between rounds, and is timed only if it begins during one.
package Bench::Subscribed;

use strict;
use warnings FATAL => 'all';

use parent 'Bench::Queue';

use Bench::Server qw(await sql);
use Bench::Settings qw(%SETTING);

# How the report names the two ways to read.
our %READS = (consume => 'Consume', peek_and_confirm => 'Peek and confirm');

# new(DATABASE, NAME, LAYOUT, clients => N, each => 1, label => TEXT, is_held => 0). Each client has EACH
# subscriptions, and goes round them. A queue that is held is neither vacuumed nor truncated.
sub new
{
	my ($class, $database, $name, $layout, %options) = @_;
	my $self = $class->SUPER::new($database, $name, $layout, role => 'source');
	%$self = (%$self, clients => $SETTING{clients}, each => 1, %options);
	sql($database, "SELECT dbqueue.create_subscription('${name}_' || (i - 1), '$name') "
		  . "FROM generate_series(1, $self->{clients} * $self->{each}) i");
	return $self;
}

sub _choose
{
	my ($self) = @_;
	return "\\set number :client_id * $self->{each} + :n % $self->{each}\n\\set n :n + 1\n";
}

sub consume
{
	my ($self, $count) = @_;
	return $self->_choose . "SELECT msg_no, body FROM dbqueue.consume('$self->{name}_' || :number, $count);";
}

# Two transactions, like the rivals' receive and ack.
sub peek_and_confirm
{
	my ($self, $count) = @_;
	my $subscription = "'$self->{name}_' || :number";
	return $self->_choose . <<~"SQL";
		SELECT (array_agg(receipt))[$count] AS receipt, array_agg(body) AS bodies
		FROM dbqueue.peek($subscription, $count) \\gset
		SELECT dbqueue.confirm($subscription, :receipt);
		SQL
}

# For the first subscription.
sub dequeue_waiting
{
	my ($self) = @_;
	return "SELECT msg_no, body FROM dbqueue.consume('$self->{name}_0', 1, wait => '5 s');";
}

# Falls by one for each delivery. The backlog would not do, since in a large table it is an estimate.
sub length_query
{
	my ($self) = @_;
	return "SELECT -sum(delivered) FROM dbqueue.services WHERE starts_with(name, '$self->{name}_')";
}

# Exactly what the round will read. peek needs it to be on disk, which the last statement's commit ensures.
sub stock
{
	my ($self, undef, $transactions, $count) = @_;
	$self->fill($transactions / $self->{each} * $count);
	$self->vacuum if !$self->{is_held};
	sql($self->{database}, q{SELECT pg_logical_emit_message(true, '', '')});
	return;
}

sub clear
{
	my ($self) = @_;
	await($self->{database}, "NOT EXISTS (SELECT FROM $self->{table})");
	$self->SUPER::clear if !$self->{is_held};
	return;
}

1;
