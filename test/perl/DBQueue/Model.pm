# What a target queue should do, with no concurrency and no storage.
#
# A span of time is 'brief', and over before the next call, or 'long', and never over. So a due time
# is the count of calls so far, or $NEVER. A doomed message has expired or spent its last lease:
# nobody gets it any more, and it becomes a dead letter at some time.
#
# The history is one string of lines "id|outcome|result", so that a savepoint copies it cheaply.
package DBQueue::Model;

use strict;
use warnings FATAL => 'all';

use List::Util qw(all first max reduce);

my $NEVER = 9**9**9;

# new(by_priority => 0|1, capacity => N, max_attempts => N)
sub new
{
	my ($class, %options) = @_;
	return
	  bless { %options, clock => 0, last_number => 0, pending => [], stored => {}, dead => {}, history => '' },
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
			has_ttl   => defined $header{ttl},
			is_doomed => ($header{ttl} // '') eq 'brief',
		}
	} @$ids;
	return;
}

# Those that are stored, and the open transaction's own.
sub messages
{
	my ($self) = @_;
	return $self->stored, @{ $self->{pending} };
}

sub history
{
	my ($self, $id) = @_;
	return defined $id ? $self->{history} =~ /^($id\|.*)$/mg : split /\n/, $self->{history};
}

# The id of the message that a call with this unique key conflicts with, if any.
sub conflict
{
	my ($self, $key, $within) = @_;
	my $claim = $self->{claims}{$key} or return;

	return $claim->{id} if $within && $claim->{window} eq 'long';
	return              if $within && ($claim->{window} || $within eq 'brief');
	my $message = $self->_find($claim->{id});
	return $message && !$message->{attempts} && !$message->{is_doomed} ? $claim->{id} : ();
}

# A window that is in force outlasts the message that opened it.
sub claim
{
	my ($self, $key, $id, $within) = @_;
	my $window = $self->{claims}{$key} && $self->{claims}{$key}{window} eq 'long' ? 'long' : $within;
	$self->{claims}{$key} = { id => $id, window => $window // '' };
	return;
}

sub is_claimed
{
	my ($self, $id) = @_;
	return first { $_->{id} == $id } values %{ $self->{claims} };
}

sub replace
{
	my ($self, $id, %header) = @_;
	my $number = $self->_withdraw($id)->{number};

	$self->enqueue([$id], %header);
	$self->{stored}{$id} = { %{ pop @{ $self->{pending} } }, number => $number } if $number && !$header{delay};
	return;
}

sub cancel
{
	my ($self, $id) = @_;
	return $self->_idle($id) && $self->_finish($id, 'cancelled') ? 1 : 0;
}

# To 'long', or to a past time, which means now.
sub reschedule
{
	my ($self, $id, $span) = @_;
	my $message = $self->_idle($id) or return 0;

	delete $message->{receipt};
	$message->{due} = $self->_after($span);
	return 1 if $message->{number};

	# The transaction's own message is enqueued again.
	undef $message->{due} if $span ne 'long';
	$self->_withdraw($id);
	push @{ $self->{pending} }, $message;
	return 1;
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
	return map { $self->_finish($_->{id}, 'done') } $self->_next($count, %filter);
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
	return $self->_held($id, $receipt) && $self->_finish($id, 'done');
}

sub complete
{
	my ($self, $id, $receipt) = @_;
	return $self->_held($id, $receipt) && $self->_finish($id, 'done', $id);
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
	return $self->_finish($id, 'cancelled');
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

sub _find
{
	my ($self, $id) = @_;
	return $self->{stored}{$id} // first { $_->{id} == $id } @{ $self->{pending} };
}

# The message, unless it is under a running lease.
sub _idle
{
	my ($self, $id) = @_;
	my $message = $self->_find($id);
	return $message && !($message->{receipt} && $message->{due} == $NEVER) ? $message : 0;
}

sub _withdraw
{
	my ($self, $id) = @_;
	my $message = $self->_find($id);

	delete $self->{stored}{$id};
	$self->{pending} = [ grep { $_ != $message } @{ $self->{pending} } ];
	return $message;
}

sub _finish
{
	my ($self, $id, $outcome, $result) = @_;
	$self->{history} .= join('|', $id, $outcome, $result // '') . "\n";
	return $self->_withdraw($id);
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
	$self->{dead}{ $message->{id} } = $self->_finish($message->{id}, $message->{attempts} ? 'dead' : 'expired');
	return;
}

# The rules of "The order in which messages are taken" in docs/guarantees.md, for each message anew.
sub _next
{
	my ($self, $count, %filter) = @_;
	my @available = grep { _is_available($_, %filter) } $self->stored;
	my @taken;

	while (@available && @taken < $count)
	{
		my $next = $self->_first_of(@available);
		push @taken, $next;
		@available = grep { $_ != $next } @available;
	}
	return @taken;
}

sub _is_available
{
	my ($message, %filter) = @_;
	return !$message->{is_doomed}
	  && ($message->{due} // 0) != $NEVER
	  && all { ($message->{$_} // '') eq $filter{$_} } keys %filter;
}

sub _first_of
{
	my ($self, @messages) = @_;

	# Rule 1.
	my $highest = max map { $_->{priority} } @messages;
	@messages = grep { $_->{priority} == $highest } @messages if $self->{by_priority};

	# Rules 2 and 3.
	my $fresh    = _lowest('number', grep { !defined $_->{due} } @messages);
	my $earliest = _lowest('due',    grep { defined $_->{due} } @messages);
	my $due = $earliest && _lowest('number', grep { ($_->{due} // -1) == $earliest->{due} } @messages);

	# Rule 4.
	return _lowest('number', grep { defined } $fresh, $due);
}

sub _lowest
{
	my ($key, @messages) = @_;
	return scalar reduce { $b->{$key} < $a->{$key} ? $b : $a } @messages;
}

1;
