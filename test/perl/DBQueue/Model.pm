# What a target queue should do, with no concurrency and no storage.
#
# A span of time is 'brief', and over before the next call, or 'long', and never over. So a due time
# is the count of calls so far, or $NEVER. A doomed message has expired or spent its last lease:
# nobody gets it any more, and it becomes a dead letter at some time.
package DBQueue::Model;

use strict;
use warnings FATAL => 'all';

my $NEVER = 9**9**9;

# new(by_priority => 0|1, capacity => N, max_attempts => N)
sub new
{
	my ($class, %options) = @_;
	return
	  bless { %options, clock => 0, last_number => 0, pending => [], stored => {}, dead => {} },
	  $class;
}

sub stored
{
	my ($self) = @_;
	my @messages = sort { $a->{number} <=> $b->{number} } values %{ $self->{stored} };
	return @messages;
}

sub dead
{
	my ($self) = @_;
	my @messages = sort { $a->{id} <=> $b->{id} } values %{ $self->{dead} };
	return @messages;
}

# 'yes', 'no', or 'maybe' if it depends on doomed messages.
sub has_room
{
	my ($self, $count) = @_;
	my $room = $self->{capacity} - @{ $self->{pending} } - keys %{ $self->{stored} };
	return 'yes' if $count <= $room;
	return $count > $room + grep({ $_->{is_doomed} } $self->stored) ? 'no' : 'maybe';
}

sub enqueue
{
	my ($self, $ids, %header) = @_;
	my $due = $self->_after($header{delay});
	push @{ $self->{pending} }, map {
		{
			id        => $_,
			subject   => $header{subject},
			priority  => $header{priority},
			due       => $due,
			attempts  => 0,
			is_doomed => ($header{ttl} // '') eq 'brief',
		}
	} @$ids;
	return;
}

sub flush
{
	my ($self) = @_;
	$self->{stored}{ $_->{id} } = { %$_, number => ++$self->{last_number} }
	  for splice @{ $self->{pending} };
	return;
}

sub dequeue
{
	my ($self, $count, %filter) = @_;
	return map { delete $self->{stored}{ $_->{id} } } $self->_next($count, %filter);
}

# The caller stores each message's receipt in it.
sub receive
{
	my ($self, $count, $lease, %filter) = @_;
	my @messages = $self->_next($count, %filter);
	my $due      = $self->_after($lease);

	for my $message (@messages)
	{
		$message->{attempts}++;
		$self->_lease_until($message, $due);
	}
	return @messages;
}

sub is_doomed
{
	my ($self, $id) = @_;
	return $self->{stored}{$id} && $self->{stored}{$id}{is_doomed};
}

sub ack
{
	my ($self, $id, $receipt) = @_;
	return $self->_held($id, $receipt) && $self->discard($id);
}

sub extend_lease
{
	my ($self, $id, $receipt, $lease) = @_;
	my $message = $self->_held($id, $receipt) or return 0;
	$self->_lease_until($message, $self->_after($lease));
	return 1;
}

sub nack
{
	my ($self, $id, $receipt, $delay, $retry) = @_;
	my $message = $self->_held($id, $receipt) or return 0;

	delete $message->{receipt};
	$message->{due} = $self->_after($delay);
	$self->_bury($message) if !$retry || $message->{attempts} >= $self->{max_attempts};
	return 1;
}

sub discard
{
	my ($self, $id) = @_;
	return defined delete $self->{stored}{$id};
}

sub bury_doomed
{
	my ($self) = @_;
	$self->_bury($_) for grep { $_->{is_doomed} } $self->stored;
	return;
}

sub redrive
{
	my ($self, $id) = @_;
	my $message = delete $self->{dead}{$id};
	$self->enqueue([$id], %$message{qw(subject priority)});
	return;
}

sub _after
{
	my ($self, $span) = @_;
	return !defined $span ? undef : $span eq 'long' ? $NEVER : ++$self->{clock};
}

sub _lease_until
{
	my ($self, $message, $due) = @_;
	$message->{due}       = $due;
	$message->{is_doomed} = $due < $NEVER && $message->{attempts} >= $self->{max_attempts};
	return;
}

sub _held
{
	my ($self, $id, $receipt) = @_;
	my $message = $self->{stored}{$id};
	return $message && ($message->{receipt} // '') eq $receipt ? $message : 0;
}

sub _bury
{
	my ($self, $message) = @_;
	$self->{dead}{ $message->{id} } = delete $self->{stored}{ $message->{id} };
	return;
}

# Highest priority first. Within one, messages that have fallen due come by due time, and that line
# is merged with the line of never delayed ones by the numbers at their heads.
sub _next
{
	my ($self, $count, %filter) = @_;
	my (%ranks, @order);

	for my $message ($self->stored)
	{
		next if $message->{is_doomed} || ($message->{due} // 0) == $NEVER;
		next if grep { ($message->{$_} // '') ne $filter{$_} } keys %filter;
		push @{ $ranks{ $self->{by_priority} ? $message->{priority} : 0 } }, $message;
	}
	for my $rank (sort { $b <=> $a } keys %ranks)
	{
		my @plain = grep { !defined $_->{due} } @{ $ranks{$rank} };
		my @due   = sort { $a->{due} <=> $b->{due} || $a->{number} <=> $b->{number} }
		  grep { defined $_->{due} } @{ $ranks{$rank} };

		push @order, $plain[0]{number} < $due[0]{number} ? shift @plain : shift @due
		  while @plain && @due;
		push @order, @plain, @due;
	}
	return splice @order, 0, $count;
}

1;
