# Takes random steps on a queue and on a DBQueue::Model, and dies when their answers differ.
package DBQueue::Walk;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use DBQueue::Model;
use DBQueue::Random qw(chance pick weighted);
use DBQueue::Session;
use PostgreSQL::Test::Utils ();
use Storable                qw(dclone);
use Time::HiRes             qw(sleep time);

my %INTERVAL = (brief    => q{'10 microseconds'}, long         => q{'1 day'});
my %LIMITS   = (capacity => 150,                  max_attempts => 3);

my %STEPS = (
	enqueue     => [ 30, \&_enqueue ],
	dequeue     => [ 10, \&_dequeue ],
	receive     => [ 14, \&_receive ],
	use_receipt => [ 26, \&_use_receipt ],
	discard     => [ 2,  \&_discard ],
	redrive     => [ 1,  \&_redrive ],
	flush       => [ 3,  \&_flush ],
	open_level  => [ 5,  \&_open_level ],
	close_level => [ 9,  \&_close_level ],
	vacuum      => [ 1,  \&_vacuum ],
	compare     => [ 2,  \&_compare_contents ]);

# Creates a queue of that ordering and name, with a dead-letter queue.
sub new
{
	my ($class, $node, $ordering) = @_;
	my $session = DBQueue::Session->new($node);

	$session->query(<<~"SQL");
		SELECT dbqueue.create_queue('${ordering}_dead');
		SELECT dbqueue.create_queue('$ordering', ordering => '$ordering',
			capacity => $LIMITS{capacity}, max_attempts => $LIMITS{max_attempts},
			dead_letter => '${ordering}_dead');
		SQL
	return bless {
		session  => $session,
		queue    => $ordering,
		model    => DBQueue::Model->new(%LIMITS, by_priority => $ordering eq 'priority'),
		undo     => [],
		receipts => [],
		trail    => [],
		seen     => {},
	}, $class;
}

# Returns how often each kind of outcome was met.
sub run
{
	my ($self, $steps) = @_;
	my @weights = map { $_ => $STEPS{$_}[0] } sort keys %STEPS;

	$STEPS{ weighted(@weights) }[1]->($self) for 1 .. $steps;
	$self->_close_level while @{ $self->{undo} };
	$self->_await_dead_letters;
	$self->_compare_contents;
	$self->{session}->quit;
	return $self->{seen};
}

sub _query
{
	my ($self, $sql) = @_;
	push @{ $self->{trail} }, $sql;
	shift @{ $self->{trail} } if @{ $self->{trail} } > 30;
	return $self->{session}->query($sql);
}

sub _expect
{
	my ($self, $got, $expected) = @_;
	return if $got eq $expected;
	croak join "\n", 'the queue and the model differ after', @{ $self->{trail} }, 'queue:', $got,
	  'model:', $expected, '';
}

sub _arguments
{
	my (%values) = @_;
	return join '', map { ", $_ => " . ($INTERVAL{ $values{$_} } // "'$values{$_}'") }
	  grep { defined $values{$_} } sort keys %values;
}

sub _describe
{
	my (@messages) = @_;
	return join "\n", map {
		join '|', map { $_ // '' } @$_{qw(id subject priority attempts)}
	} @messages;
}

my $DESCRIPTION = 'msg_id, msg_subject, msg_priority, msg_attempts';

sub _end_statement
{
	my ($self) = @_;
	$self->{model}->flush if !@{ $self->{undo} };
	return;
}

sub _enqueue
{
	my ($self) = @_;
	my $count  = pick(1, 1, 1, 4, 15);
	my %header = (
		subject  => pick(undef, 'a', 'b'),
		priority => pick(-2,    0,   0, 7),
		delay    => chance(0.7) ? undef : weighted(brief => 12, long => 1),
		ttl      => chance(0.9) ? undef : pick('brief', 'long', 'long'));
	$header{delay} = undef if defined $header{ttl};
	my $bodies = "array_fill('1'::jsonb, '{$count}')";
	my $sql  = "SELECT dbqueue.enqueue_batch('$self->{queue}', $bodies" . _arguments(%header) . ')';
	my $room = $self->{model}->has_room($count);

	if ($room eq 'yes')
	{
		$self->{model}->enqueue([ split /\n/, $self->_query($sql) ], %header);
		$self->_end_statement;
	}
	elsif ($room eq 'no' && !@{ $self->{undo} })
	{
		$self->_expect($self->{session}->query_error($sql) =~ s/^ERROR:  (\w+).*/$1/sr, '53400');
		$self->{seen}{'full queue'}++;
	}
	return;
}

sub _filter
{
	my ($self) = @_;
	my $message = pick($self->{model}->stored);
	return (id => $message->{id}) if $message && chance(0.1);
	return chance(0.3) ? (subject => pick('a', 'b')) : ();
}

sub _dequeue
{
	my ($self) = @_;
	my ($count, %filter) = (pick(1, 1, 3, 20), $self->_filter);
	my $call = "dbqueue.dequeue('$self->{queue}', $count" . _arguments(%filter) . ')';

	$self->_expect(
		$self->_query("SELECT $DESCRIPTION FROM $call"),
		_describe($self->{model}->dequeue($count, %filter)));
	return;
}

sub _receive
{
	my ($self) = @_;
	my ($count, $lease, %filter) =
	  (pick(1, 1, 3, 12), weighted(brief => 3, long => 1), $self->_filter);
	my $call =
	  "dbqueue.receive('$self->{queue}', $count" . _arguments(%filter, lease => $lease) . ')';
	my @rows = map { [/^(.*)\|(.*)$/] } split /\n/,
	  $self->_query("SELECT $DESCRIPTION, receipt FROM $call");
	my @messages = $self->{model}->receive($count, $lease, %filter);

	$self->_expect(join("\n", map { $_->[0] } @rows), _describe(@messages));
	for my $message (@messages)
	{
		$message->{receipt} = (shift @rows)->[1];
		push @{ $self->{receipts} }, [ @$message{qw(id receipt)} ];
		$self->{seen}{redelivery}++ if $message->{attempts} > 1;
	}
	return;
}

# The receipt may be current, late, used before, or from a receive that was rolled back.
sub _use_receipt
{
	my ($self)  = @_;
	my $model   = $self->{model};
	my @current = map { [ @$_{qw(id receipt)} ] } grep { $_->{receipt} } $model->stored;
	splice @{ $self->{receipts} }, 0, -40 if @{ $self->{receipts} } > 40;
	my ($id, $receipt) = @{ pick(chance(0.6) ? @current : @{ $self->{receipts} }) // return };
	return if $model->is_doomed($id);

	my $call      = weighted(ack   => 5, nack => 3, extend_lease => 2);
	my $span      = weighted(brief => 8, long => 1);
	my $retry     = chance(0.85) ? 1 : 0;
	my $arguments = {
		ack          => '',
		nack         => _arguments(delay => $span, retry => $retry),
		extend_lease => _arguments(lease => $span),
	}->{$call};
	my $answer = $model->$call($id, $receipt, $span, $retry) ? 't' : 'f';

	$self->_expect($self->_query("SELECT dbqueue.$call('$self->{queue}', '$receipt'$arguments)"),
		$answer);
	$self->{seen}{ $answer eq 't' ? $call : "late $call" }++;
	return;
}

# Messages that are put off for long would otherwise fill the queue.
sub _discard
{
	my ($self) = @_;
	my @stored = grep { !$_->{is_doomed} && defined $_->{due} } $self->{model}->stored;

	for my $id (map { $_->{id} } splice @stored, 0, 3)
	{
		$self->{model}->discard($id);
		$self->_expect($self->_query(<<~"SQL"), 't');
			SELECT dbqueue.discard('$self->{queue}', msg_no)
			FROM dbq.$self->{queue} WHERE msg_id = $id
			SQL
	}
	return;
}

sub _redrive
{
	my ($self) = @_;
	my $message = pick($self->{model}->dead);
	return if !$message || @{ $self->{undo} } || $self->{model}->has_room(1) ne 'yes';

	$self->_expect(
		$self->_query("SELECT dbqueue.redrive('$self->{queue}_dead', id => $message->{id})"), 1);
	$self->{model}->redrive($message->{id});
	$self->_end_statement;
	$self->{seen}{redrive}++;
	return;
}

sub _flush
{
	my ($self) = @_;
	$self->_query('SELECT dbqueue.flush()');
	$self->{model}->flush;
	return;
}

sub _open_level
{
	my ($self) = @_;
	$self->_query(@{ $self->{undo} } ? 'SAVEPOINT s' : 'BEGIN');
	push @{ $self->{undo} }, dclone($self->{model});
	return;
}

sub _close_level
{
	my ($self)    = @_;
	my $before    = pop @{ $self->{undo} } or return;
	my $is_nested = @{ $self->{undo} };

	if (chance(0.5))
	{
		$self->_query($is_nested ? 'RELEASE s' : 'COMMIT');
		$self->_end_statement;
		return;
	}
	$self->_query($is_nested ? 'ROLLBACK TO s; RELEASE s' : 'ROLLBACK');
	$self->{model} = $before;
	$self->{seen}{rollback}++;
	return;
}

sub _vacuum
{
	my ($self) = @_;
	return if @{ $self->{undo} };
	$self->_query(chance(0.9) ? "VACUUM dbq.$self->{queue}" : "REINDEX TABLE dbq.$self->{queue}");
	$self->_await_dead_letters if chance(0.2);
	return;
}

sub _compare_contents
{
	my ($self) = @_;
	my @stored = $self->{model}->stored;
	my $doomed = join ',', map { $_->{id} } grep { $_->{is_doomed} } @stored;
	my $browse = "dbqueue.browse('$self->{queue}', 1000)";

	$self->_expect(
		$self->_query("SELECT $DESCRIPTION FROM $browse WHERE msg_id <> ALL ('{$doomed}')"),
		_describe(grep { !$_->{is_doomed} } @stored));
	return;
}

sub _await_dead_letters
{
	my ($self) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	$self->{model}->bury_doomed;
	my $stored = () = $self->{model}->stored;
	sleep 0.01
	  while $self->{session}->query("SELECT count(*) FROM dbq.$self->{queue}") > $stored
	  && time < $deadline;

	my @dead = map { $_->{id} } $self->{model}->dead;
	$self->_expect($self->_query("SELECT msg_id FROM dbq.$self->{queue}_dead ORDER BY 1"),
		join "\n", @dead);
	$self->{seen}{'dead letter'} = @dead;
	return;
}

1;
