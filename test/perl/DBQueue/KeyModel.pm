# What the manual promises of keys and limits, as a judge of a queue's answers. It knows nothing of
# the engine.
#
# The manual leaves some choices to the queue, and a deadline may fall during a call. So each
# question has two readings: what the queue MAY do at most, and what it MUST do at least.
#
# A message has a list of versions. The first is the committed one, and the others belong to the
# open transaction that is its "owner". A version has:
#
#   absent     'unborn', 'dequeued', 'dead' or 'removed', if the version is not in the queue
#   outcome    what the history is to say of one that is 'removed'
#   spooled    the place of an unborn one among its transaction's messages
#   no         its number
#   leases     how often it has been leased
#   attempts   likewise, less the leases that were released
#   receipt    that of its lease, running or not
#   due        the end of its delay, backoff or lease
#
# A moment is known only as [earliest, latest]. "now" is that of the call being judged.
package DBQueue::KeyModel;

use strict;
use warnings FATAL => 'all';

use Exporter   qw(import);
use List::Util qw(any first min uniq);

use constant { MAY => 1, MUST => 0, NO_KEY => '' };
our @EXPORT_OK = qw(MAY MUST);

# shares_allowance: whether the server may be past its memory limit for keys.
sub new
{
	my ($class, %arguments) = @_;
	return bless {
		%arguments,
		options   => {},
		messages  => {},
		dead      => [],
		outcomes  => {},
		claims    => {},
		hand_outs => [],
		overtaken => {},
		last_no   => 0,
		now       => [ 0, 0 ],
		reset_at  => 0,
	}, $class;
}

sub set_now
{
	my ($self, @moment) = @_;
	$self->{now} = \@moment;
	return;
}

sub after
{
	my ($self, $seconds) = @_;
	return defined $seconds ? [ map { $_ + $seconds } @{ $self->{now} } ] : undef;
}

# When a message that has failed is due again, by the queue's waits.
sub after_backoff
{
	my ($self, $attempts, @waits) = @_;
	my $wait = $waits[ min($attempts, scalar @waits) - 1 ];
	return [ $self->{now}[0] + $wait, $self->{now}[1] + 1.1 * $wait ];
}

# A release leaves a message at least one try.
sub attempts_after_release
{
	my ($self, $version) = @_;
	return min($version->{attempts}, $self->{options}{max_attempts} // ()) - 1;
}

# A rate is [N, seconds].
sub set_option
{
	my ($self, $name, $value) = @_;
	$self->{options}{$name} = $value;
	$self->restart if $name =~ /^key$|rate$/;
	$self->{overtaken} = {};
	return;
}

sub option
{
	my ($self, $name) = @_;
	return $self->{options}{$name};
}

sub restart
{
	my ($self) = @_;
	@$self{qw(hand_outs overtaken reset_at)} = ([], {}, $self->{now}[1]);
	return;
}

sub messages
{
	my ($self) = @_;
	my @messages = sort { $a->{id} <=> $b->{id} } values %{ $self->{messages} };
	return @messages;
}

sub message
{
	my ($self, $id) = @_;
	return $self->{messages}{$id};
}

sub dead_ids
{
	my ($self) = @_;
	my @ids = sort { $a <=> $b } @{ $self->{dead} };
	return @ids;
}

sub key_of
{
	my ($self, $message) = @_;
	return $message->{keys}{ $self->{options}{key} // return NO_KEY } // NO_KEY;
}

# Transactions

sub begin
{
	return { changed => [], savepoints => [] };
}

sub _owns
{
	my ($transaction, $message) = @_;
	return $message->{owner} && $message->{owner} == $transaction;
}

sub version
{
	my ($self, $transaction, $message) = @_;
	return $message->{versions}[ _owns($transaction, $message) ? -1 : 0 ];
}

sub change
{
	my ($self, $transaction, $message, %changes) = @_;
	my $position = push @{ $transaction->{changed} }, $message;

	$message->{owner} = $transaction;
	push @{ $message->{versions} }, { %{ $message->{versions}[-1] }, %changes, at => $position };
	delete $self->{overtaken}{ $self->key_of($message) };
	return;
}

# The message has id, subject, type, expires, and in "keys" its key under each value of the option.
sub enqueue
{
	my ($self, $transaction, $message, $due) = @_;
	$message->{versions} = [ { absent => 'unborn', leases => 0, attempts => 0, due => $due } ];
	$self->{messages}{ $message->{id} } = $message;
	$self->change($transaction, $message, spooled => ++$self->{last_spooled});
	return;
}

sub flush
{
	my ($self, $transaction) = @_;
	my @unborn = grep { ($_->{versions}[-1]{absent} // '') eq 'unborn' } uniq @{ $transaction->{changed} };

	$self->change($transaction, $_, absent => undef, no => ++$self->{last_no})
	  for sort { $a->{versions}[-1]{spooled} <=> $b->{versions}[-1]{spooled} } @unborn;
	return;
}

sub savepoint
{
	my ($self, $transaction) = @_;
	push @{ $transaction->{savepoints} }, scalar @{ $transaction->{changed} };
	return;
}

sub release
{
	my ($self, $transaction) = @_;
	pop @{ $transaction->{savepoints} };
	return;
}

# Undoes what came after the last savepoint, or everything if there is none.
sub roll_back
{
	my ($self, $transaction) = @_;
	for my $message (splice @{ $transaction->{changed} }, pop @{ $transaction->{savepoints} } // 0)
	{
		pop @{ $message->{versions} };
		next if @{ $message->{versions} } > 1;
		delete $message->{owner};
		delete $self->{messages}{ $message->{id} } if $message->{versions}[0]{absent};
	}
	return;
}

sub abort
{
	my ($self, $transaction) = @_;
	$transaction->{savepoints} = [];
	$self->roll_back($transaction);
	$transaction->{has_ended} = 1;
	return;
}

sub commit
{
	my ($self, $transaction) = @_;
	$self->flush($transaction);
	$transaction->{has_ended} = 1;
	for my $message (splice @{ $transaction->{changed} })
	{
		delete $message->{owner} or next;
		splice @{ $message->{versions} }, 0, -1;
		my $absent = $message->{versions}[0]{absent} or next;
		$self->{outcomes}{ $message->{id} } = $message->{versions}[0]{outcome} // 'done';
		$absent eq 'dead' ? $self->bury($message) : delete $self->{messages}{ $message->{id} };
	}
	return;
}

sub bury
{
	my ($self, $message) = @_;
	push @{ $self->{dead} }, $message->{id};
	$self->{outcomes}{ $message->{id} } =
	  !$message->{expires} ? 'dead' : $message->{versions}[0]{leases} ? 'dead or expired' : 'expired';
	delete $self->{messages}{ $message->{id} };
	return;
}

# Judges the history, given as lines "id|outcome". Returns what is wrong, or ''.
sub history_fault
{
	my ($self, @lines) = @_;
	my %expected = map { $_ => $self->{outcomes}{$_} } grep { $self->{outcomes}{$_} ne 'none' } keys %{ $self->{outcomes} };

	for my $line (@lines)
	{
		my ($id, $outcome) = split /[|]/, $line;
		my $allowed = delete $expected{$id} // 'nothing more';
		return "it has $line, and should have $allowed" if $allowed !~ /\b$outcome\b/;
	}
	return %expected ? 'it lacks ' . join ' ', sort keys %expected : '';
}

# Unique keys. A claim has the last transaction that made a call, and each message that the key has stood for.

sub _claimed_message
{
	my ($claim) = @_;
	return first { $_->{owner} || ($_->{versions}[0]{absent} // '') ne 'unborn' } reverse @{ $claim->{messages} };
}

# Whether another transaction has leased or dequeued the message, and has done nothing else to it before.
sub is_being_taken
{
	my ($self, $transaction, $message) = @_;
	return 0 if !$message->{owner} || _owns($transaction, $message);
	my ($before, $after) = @{ $message->{versions} };
	return $after->{leases} > $before->{leases} || ($after->{absent} // '') eq 'dequeued';
}

# Returns nothing if the call might wait. Otherwise it notes the call, and returns the key's claim and the
# message that may absorb the call, if there is one. That one must, unless it "may_be_passed_over".
sub claim
{
	my ($self, $transaction, $key) = @_;
	my $claim   = $self->{claims}{$key} //= { holder => $transaction, messages => [] };
	my $message = _claimed_message($claim);
	my $is_held = $message && $message->{owner} && !_owns($transaction, $message);

	return if $claim->{holder} != $transaction && !$claim->{holder}{has_ended};
	return if $is_held && !$self->is_being_taken($transaction, $message);
	$claim->{holder} = $transaction;
	return $claim if !$message || $is_held || !$self->{messages}{ $message->{id} };

	my $version = $message->{versions}[-1];
	return $claim, $version->{leases} || ($version->{absent} // 'unborn') ne 'unborn' ? () : $message;
}

# Only a stored message that is replaced without a delay keeps its number.
sub replace
{
	my ($self, $transaction, $message, $due) = @_;
	$self->change($transaction, $message, due => $due,
		$due || $message->{versions}[-1]{absent} ? (absent => 'unborn', spooled => ++$self->{last_spooled}) : ());
	return;
}

# An unborn message goes behind its transaction's others.
sub reschedule
{
	my ($self, $transaction, $message, $due) = @_;
	$self->change($transaction, $message, due => $due, receipt => undef, spooled => ++$self->{last_spooled});
	return;
}

# A consumer of that transaction looks for messages.
sub pass_over
{
	my ($self, $transaction) = @_;
	$_->{may_be_passed_over} = 1 for grep { $_->{owner} && !_owns($transaction, $_) } values %{ $self->{messages} };
	return;
}

# Time. In each of these, a doubt is resolved as $if_unsure.

sub _has_passed
{
	my ($self, $moment, $if_unsure) = @_;
	return $if_unsure ? $moment->[0] <= $self->{now}[1] : $moment->[1] < $self->{now}[0];
}

sub _is_due
{
	my ($self, $version, $if_unsure) = @_;
	return !$version->{due} || $self->_has_passed($version->{due}, $if_unsure);
}

sub is_leased
{
	my ($self, $version, $if_unsure) = @_;
	return !$version->{absent} && $version->{receipt} && !$self->_is_due($version, !$if_unsure);
}

sub is_spent
{
	my ($self, $version) = @_;
	return $version->{attempts} >= ($self->{options}{max_attempts} // return 0);
}

# Such a message becomes a dead letter at a time of the queue's choosing.
sub is_doomed
{
	my ($self, $message, $version, $if_unsure) = @_;
	return 0 if $self->is_leased($version, !$if_unsure);
	return $self->is_spent($version)
	  || $message->{expires} && $self->_has_passed($message->{expires}, $if_unsure);
}

# For what the queue may take a moment to notice, such as the end of a prepared transaction.
sub allow_grace
{
	my ($self, $until, @messages) = @_;
	$self->{grace}{$_} = $self->{last_grace} = $until for map { $self->key_of($_) } @messages;
	return;
}

sub has_grace
{
	my ($self, $key) = @_;
	return $self->{now}[0] < (($self->{options}{concurrency} ? $self->{last_grace} : $self->{grace}{$key}) // 0);
}

# Places

# The versions of another's message that may yet be the committed one.
sub _outcomes
{
	my ($message) = @_;
	my $versions = $message->{versions};
	my @restorable = grep {
		my ($from, $to) = map { $_->{at} } @$versions[ $_, $_ + 1 ];
		any { $from <= $_ && $_ < $to } @{ $message->{owner}{savepoints} };
	} 1 .. $#$versions - 1;
	return @$versions[ 0, @restorable, -1 ];
}

sub _has_lease_place
{
	my ($self, $transaction, $message, $reading) = @_;
	my $versions = $message->{versions};

	return $self->is_leased($versions->[-1], !$reading)
	  if !$message->{owner} || _owns($transaction, $message);
	return any { $self->is_leased($_, 0) } _outcomes($message) if $reading == MAY;

	# Others cannot see when an uncommitted lease runs out.
	return any { $_->{receipt} } @$versions;
}

# Returns the places in use, as {key => {holder => 1}}.
sub _places
{
	my ($self, $transaction, $reading) = @_;
	my %places;

	for my $message (values %{ $self->{messages} })
	{
		my $newest = $message->{versions}[-1];
		next if !$message->{owner} && !$newest->{receipt};
		my $key = $self->key_of($message);
		if (($newest->{absent} // '') eq 'dequeued')
		{
			$places{$key}{ $key eq NO_KEY ? $message : $message->{owner} } = 1;

			# A lease that the same transaction has ended before may count until it commits.
			$places{$key}{"lease of $message"} = 1
			  if $reading == MUST
			  && !_owns($transaction, $message)
			  && any { $self->is_leased($_, 1) } @{ $message->{versions} };
		}
		elsif ($self->_has_lease_place($transaction, $message, $reading))
		{
			$places{$key}{$message} = 1;
		}
	}
	return \%places;
}

sub _lacks_place
{
	my ($self, $places, $key) = @_;
	my ($for_key, $for_queue) = @{ $self->{options} }{qw(key_concurrency concurrency)};

	return 'key_concurrency' if $for_key && $key ne NO_KEY && keys %{ $places->{$key} // {} } >= $for_key;
	return 'concurrency' if $for_queue && (map { keys %$_ } values %$places) >= $for_queue;
	return '';
}

sub can_extend
{
	my ($self, $transaction, $message, $reading) = @_;
	return $self->is_leased($self->version($transaction, $message), $reading)
	  || !$self->_lacks_place($self->_places($transaction, $reading), $self->key_of($message));
}

# Rates

sub _exceeds
{
	my ($self, $option, $key, $reading) = @_;
	my ($count, $period) = @{ $self->{options}{$option} // return 0 };
	my $counts_all = !defined $key || $reading == MUST && $self->{shares_allowance};
	my @moments = map { $_->{at} } grep { $counts_all || $_->{key} eq $key } @{ $self->{hand_outs} };

	return @moments >= $count && $self->{now}[1] - $moments[ -$count ][0] < $period if $reading == MAY;

	# Hand-outs may be spread in any way, so only a quiet period obliges the queue.
	return $self->{now}[0] - (@moments ? $moments[-1][1] : $self->{reset_at}) <= $period;
}

# Order

# Of one key's messages, those that can be its head.
sub _heads
{
	my ($self, $transaction, $messages, $reading) = @_;
	my @heads;

	# Whether another transaction's lease commits is open, and with it which message is the head.
	return if any {
		$_->{owner} && !_owns($transaction, $_) && $_->{versions}[-1]{leases} > $_->{versions}[0]{leases}
		  && ($reading == MUST || $self->is_leased($_->{versions}[-1], 0))
	} @$messages;

	my @rows = grep { !$_->[1]{absent} } map { [ $_, $self->version($transaction, $_) ] } @$messages;
	return if $reading == MUST && any { $self->is_doomed(@$_, 1) } @rows;

	for my $row (sort { !$a->[1]{leases} <=> !$b->[1]{leases} || $a->[1]{no} <=> $b->[1]{no} } @rows)
	{
		my ($message, $version) = @$row;
		push @heads, $message if $reading == MAY;
		next if $self->is_doomed(@$row, 1);
		next if !$version->{leases} && !$self->_is_due($version, !$reading);
		return $reading == MAY ? @heads : $message;
	}
	return @heads;
}

sub _own_obstacle
{
	my ($self, $call, $message, $reading) = @_;
	my $version = $self->version($call->{transaction}, $message);

	return 'absence' if $version->{absent};
	return 'filter'  if any { ($message->{$_} // '') ne $call->{filter}{$_} } keys %{ $call->{filter} };
	return 'lock'    if $message->{owner} && !_owns($call->{transaction}, $message);
	return 'delay'   if !$self->_is_due($version, $reading);
	return 'doom'    if $self->is_doomed($message, $version, !$reading);
	return '';
}

# Returns {id => what keeps the call from taking that message next, or ''}. A call has
# "transaction", "filter" and "leases".
sub obstacles
{
	my ($self, $call, $reading, $only_key) = @_;
	my $transaction = $call->{transaction};
	my $places      = $self->_places($transaction, $reading);
	my $over_rate   = $self->_exceeds('rate', undef, $reading) && 'rate';
	my (%by_key, %obstacles);

	push @{ $by_key{ $self->key_of($_) } }, $_ for values %{ $self->{messages} };
	for my $key ($only_key // keys %by_key)
	{
		my $is_ordered = $key ne NO_KEY && ($self->{options}{key_concurrency} // 0) == 1;
		my $has_place  = !$call->{leases} && $places->{$key} && $places->{$key}{$transaction};
		my %is_head = map { $_ => 1 } $is_ordered ? $self->_heads($transaction, $by_key{$key}, $reading) : ();
		my $limit =
		     !$has_place && $self->_lacks_place($places, $key)
		  || $over_rate
		  || $key ne NO_KEY && $self->_exceeds('key_rate', $key, $reading) && 'key_rate';

		$obstacles{ $_->{id} } =
		  $self->_own_obstacle($call, $_, $reading) || $limit || ($is_ordered && !$is_head{$_} ? 'order' : '')
		  for @{ $by_key{$key} };
	}
	return \%obstacles;
}

# The messages that oblige the call to take one more.
sub owed
{
	my ($self, $call) = @_;
	my $obstacles = $self->obstacles($call, MUST);
	return map { $self->{messages}{$_} } sort { $a <=> $b } grep { !$obstacles->{$_} } keys %$obstacles;
}

# Counts a turn of $key against each key that is kept waiting, and returns one that has waited too long.
sub _count_turn
{
	my ($counts, $most, $key, $waiting) = @_;
	delete @$counts{ $key, grep { !$waiting->{$_} } keys %$counts };
	return first { ++$counts->{$_}{$key} > $most } grep { $_ ne $key } sort keys %$waiting;
}

# A key that the caller's transaction has changed may be blocked for all others, and so out of the rotation.
sub _can_expect_turn
{
	my ($self, $call, $key) = @_;
	return !$call->{own_keys}{$key} && !$self->has_grace($key);
}

sub _judge_choice
{
	my ($self, $call, $message) = @_;
	my $key  = $self->key_of($message);
	my @owed = $self->owed($call);
	my $version = $self->version($call->{transaction}, $message);

	if (!$version->{due})
	{
		my $older = first {
			my $other = $self->version($call->{transaction}, $_);
			$self->key_of($_) eq $key && $other->{no} < $version->{no} && !$other->{due}
		} @owed;
		return "it comes after $older->{id}" if $older;
	}

	# The subject's index may take over from the turns.
	return '' if defined $call->{filter}{subject} || $call->{own_keys}{$key} || !$self->{options}{key};

	my %waiting = map { $_ => 1 } grep { $self->_can_expect_turn($call, $_) } map { $self->key_of($_) } @owed;
	my $passed  = _count_turn($call->{overtaken} //= {}, 1, $key, \%waiting);

	# Between calls the rotation may start afresh, as it does after a change of option.
	$passed //= _count_turn($self->{overtaken}, 2, $key, \%waiting) if !%{ $call->{filter} };
	return defined $passed ? "it is the turn of the key '$passed'" : '';
}

# Judges one message of a call's answer. Returns what is wrong, or else takes it and returns ''.
sub take
{
	my ($self, $call, $id, $attempts, $receipt) = @_;
	my $message  = $self->{messages}{$id} or return 'it is not in the queue';
	my $key      = $self->key_of($message);
	my $obstacle = $self->obstacles($call, MAY, $key)->{$id};
	return "it is held back by: $obstacle" if $obstacle;

	my $expected = $self->version($call->{transaction}, $message)->{attempts} + ($call->{leases} ? 1 : 0);
	return "it has had $expected attempts" if $attempts != $expected;
	my $fault = $self->_judge_choice($call, $message);
	return $fault if $fault;

	my $leases = $self->version($call->{transaction}, $message)->{leases} + 1;
	$self->change($call->{transaction}, $message,
		$call->{leases}
		? (leases => $leases, attempts => $attempts, receipt => $receipt, due => $self->after($call->{leases}))
		: (absent => 'dequeued'));
	push @{ $self->{hand_outs} }, { key => $key, at => $self->{now} }
	  if $self->{options}{rate} || $self->{options}{key_rate};
	return '';
}

# Comes before a call's answer is judged. A key that it finds held back has not been kept waiting.
sub note_call
{
	my ($self, $call) = @_;
	$self->pass_over($call->{transaction});
	$call->{own_keys} = { map { $self->key_of($_) => 1 } @{ $call->{transaction}{changed} } };

	my %waiting = map { $self->key_of($_) => 1 } $self->owed($call);
	delete @{ $self->{overtaken} }{ grep { !$waiting{$_} } keys %{ $self->{overtaken} } };
	return;
}

sub describe
{
	my ($self) = @_;
	my $options = $self->{options};
	my $version = sub {
		my ($it) = @_;
		return join ' ', $it->{absent} // (), "attempts=$it->{attempts}/$it->{leases}", $it->{receipt} ? 'receipt' : (),
		  $it->{due} ? sprintf('due=%+.4f', $it->{due}[1] - $self->{now}[0]) : ();
	};

	return join(' ', map { "$_=" . (ref $options->{$_} ? "@{ $options->{$_} }" : $options->{$_} // 'null') } sort keys %$options),
	  map {
		sprintf "id=%d no=%s key='%s' %s%s: %s", $_->{id}, $_->{versions}[-1]{no} // '-', $self->key_of($_),
		  $_->{expires} ? sprintf('expires=%+.4f ', $_->{expires}[1] - $self->{now}[0]) : '',
		  $_->{owner} ? "owner=$_->{owner}{name}" : '', join ' -> ', map { $version->($_) } @{ $_->{versions} }
	  } $self->messages;
}

1;
