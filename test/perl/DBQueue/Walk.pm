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
	enqueue     => [ 34, \&_enqueue ],
	unique      => [ 14, \&_enqueue_unique ],
	edit        => [ 5,  \&_edit ],
	track       => [ 2,  \&_track ],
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

# new(NODE, ORDERING, layout => LAYOUT, history => INTERVAL)
#
# Creates a queue of that ordering and name, with a dead-letter queue.
sub new
{
	my ($class, $node, $ordering, %options) = @_;
	my $layout  = $options{layout} // 'packaged';
	my $session = DBQueue::Session->new($node);

	$session->query(<<~"SQL");
		SELECT dbqueue.create_queue('${ordering}_dead');
		SELECT dbqueue.create_message_type('$ordering', 'n int');
		SELECT dbqueue.create_queue('$ordering', '{$ordering}', '$layout', ordering => '$ordering',
			capacity => $LIMITS{capacity}, max_attempts => $LIMITS{max_attempts},
			dead_letter => '${ordering}_dead');
		SQL
	$session->query("SELECT dbqueue.set_option('queue', '$ordering', 'history', '$options{history}')")
	  if $options{history};
	return bless {
		history  => $options{history},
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
	$self->_compare_history if $self->{history};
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

sub _header
{
	my %header = (
		subject  => pick(undef, 'a', 'b'),
		priority => pick(-2,    0,   0, 7),
		delay    => chance(0.7) ? undef : weighted(brief => 12, long => 1),
		ttl      => chance(0.9) ? undef : pick('brief', 'long', 'long'));
	$header{delay} = undef if defined $header{ttl};
	return %header;
}

sub _enqueue
{
	my ($self) = @_;
	my $one_too_many = 1 + $LIMITS{capacity} - grep { !$_->{is_doomed} } $self->{model}->messages;
	my ($count, %header) = (chance(0.05) ? $one_too_many : pick(1, 1, 1, 4, 15), _header());
	my $bodies = "array_fill('{}'::jsonb, '{$count}')";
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

# A long window never ends, so the keys in use move on.
sub _enqueue_unique
{
	my ($self) = @_;
	my ($model, %header) = ($self->{model}, _header());
	my $key    = int(++$self->{unique_calls} / 30) + pick(0, 1);
	my $within = chance(0.8) ? undef : pick('brief', 'long');
	my $action = $within ? 'skip' : pick('skip', 'replace');
	my $old    = $model->conflict($key, $within);
	return if !$old && $model->has_room(1) ne 'yes';

	my $arguments = _arguments(%header, on_conflict => $action, within => $within);
	my $answer    = $self->_query("SELECT * FROM dbqueue.enqueue_unique('$self->{queue}', '$key', '{}'$arguments)");
	my $outcome   = !$old ? 'enqueued' : $action eq 'skip' ? 'skipped' : 'replaced';
	my $id        = $old // $answer =~ s/\|.*//r;

	$self->_expect($answer, "$id|$outcome");
	$model->enqueue([$id], %header)   if $outcome eq 'enqueued';
	$model->replace($id, %header)     if $outcome eq 'replaced';
	$model->claim($key, $id, $within) if $outcome ne 'skipped';
	$self->_end_statement;
	$self->{seen}{$outcome}++;
	return;
}

# Prefers the newest messages, which may be the transaction's own.
sub _edit
{
	my ($self) = @_;
	my @messages = grep { !$_->{is_doomed} } $self->{model}->messages or return;
	my $message  = $messages[ -1 - int(rand() * rand @messages) ];
	my $call     = pick('cancel', 'reschedule');
	my $span     = $message->{has_ttl} || chance(0.8) ? 'brief' : 'long';
	my $run_at   = $call eq 'cancel' ? '' : $span eq 'long' ? ", now() + $INTERVAL{long}" : q{, '2000-01-01'};
	my $count    = $self->{model}->$call($message->{id}, $span);

	$self->_expect($self->_query("SELECT dbqueue.$call('$self->{queue}', $message->{id}$run_at)"), $count);
	$self->{seen}{ $count ? $call : 'late edit' }++;
	return;
}

sub _track
{
	my ($self) = @_;
	my ($id) = @{ pick(@{ $self->{receipts} }) // return };
	return if $self->{model}->is_doomed($id);

	$self->_expect(
		$self->_query("SELECT $id, state, result FROM dbqueue.track('$self->{queue}', $id) WHERE finished_at IS NOT NULL"),
		join "\n", $self->{history} ? $self->{model}->history($id) : ());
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

	my $call      = weighted(ack   => 3, complete => 2, nack => 3, extend_lease => 2);
	my $span      = weighted(brief => 8, long => 1);
	my $retry     = chance(0.85) ? 1 : 0;
	my $arguments = {
		ack          => '',
		complete     => ", '$id'",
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

# The manual does not say whether a unique key stands for a message that has come back.
sub _redrive
{
	my ($self) = @_;
	my $message = pick(grep { !$self->{model}->is_claimed($_->{id}) } $self->{model}->dead);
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

# Reads it page by page, which skips a row if two share their time.
sub _compare_history
{
	my ($self) = @_;
	my ($before, @rows) = ('infinity');

	while (my $page = $self->_query(
		"SELECT msg_id, outcome, result, finished_at FROM dbqueue.history('$self->{queue}', 37, '$before')"))
	{
		push @rows, $page =~ /^(.*)\|/mg;
		$before = $page =~ s/.*\|//sr;
	}
	$self->_expect(join("\n", sort @rows), join "\n", sort { $a cmp $b } $self->{model}->history);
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
