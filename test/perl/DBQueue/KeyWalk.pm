# Takes random steps on a queue with keys and limits, in several sessions but one step at a time, and
# dies at the first answer that DBQueue::KeyModel rejects.
#
# Deadlines are real, and the queue has choices. So a seed fixes the dice, but not the whole walk.
package DBQueue::KeyWalk;

use strict;
use warnings FATAL => 'all';

use Carp qw(croak);
use DBQueue::KeyModel qw(MAY MUST);
use DBQueue::Random   qw(chance pick weighted);
use DBQueue::Session;
use DBQueue::Test           qw(crash);
use List::Util              qw(any first max shuffle);
use PostgreSQL::Test::Utils ();
use Time::HiRes             qw(sleep time);

use constant {
	SESSIONS => 4,
	BACKLOG  => 45,

	# Messages that never fall due, each with a key of its own. They nearly fill 16 kB of key memory.
	BALLAST => 56,

	# Seconds
	BRIEF => 0.00001,
	LONG  => 86400,
	GRACE => 2,
};

my @BACKOFF = (0, 0.01, 0.03);

my %STEPS = (
	enqueue     => [ 150, \&_enqueue ],
	unique      => [ 90,  \&_enqueue_unique ],
	edit        => [ 35,  \&_edit ],
	take        => [ 340, \&_take ],
	use_receipt => [ 170, \&_use_receipt ],
	remove      => [ 25,  \&_remove ],
	flush       => [ 25,  \&_flush ],
	open_level  => [ 90,  \&_open_level ],
	close_level => [ 110, \&_close_level ],
	prepare     => [ 10,  \&_prepare ],
	resolve     => [ 25,  \&_resolve ],
	wait        => [ 10,  \&_wait ],
	set_option  => [ 14,  \&_change_option ],
	kill        => [ 3,   \&_kill ],
	vacuum      => [ 3,   \&_vacuum ]);

my %OPTIONS = (
	key             => [ ('body.k') x 5, 'subject', 'headers.h', 'headers.h', 'id', 'queue', undef ],
	key_concurrency => [ 1, 1, 1, 1, 2, 2, 3, undef ],
	concurrency     => [ undef, undef, undef, 1, 2, 4, 8 ],
	key_rate        => [ (undef) x 6, [ 1, 0.02 ], [ 3, 0.05 ] ],
	rate            => [ (undef) x 6, [ 2, 0.01 ], [ 8, 0.05 ] ],
	max_attempts    => [ undef, 1, 2, 4 ]);

# JSON values, and the keys that they are.
my @VALUES = (
	([ '"a"', 'a' ]) x 5, ([ '"b"', 'b' ]) x 2, [ '"A"', 'A' ], [ '7', '7' ], [ '7.0', '7' ], [ '"7"', '7' ],
	[ '"07"', '07' ], [ 'null', undef ], [ undef, undef ]);

# new(NODE, QUEUE, layout => LAYOUT, shares_allowance => 0|1, is_prompt => 0|1, options => {...},
#     weights => {STEP => N}, history => INTERVAL)
#
# Creates the queue, with a dead-letter queue and a message type. A prompt walk has no prepared
# transactions and no plain DELETE, whose time of grace could hide another delay.
sub new
{
	my ($class, $node, $queue, %arguments) = @_;
	my $is_visible = $arguments{layout} eq 'visible';
	my $self       = bless {
		node       => $node,
		queue      => $queue,
		is_visible => $is_visible,
		types      => [ $queue, $is_visible ? () : 'json' ],
		model      => DBQueue::KeyModel->new(shares_allowance => $arguments{shares_allowance}),
		weights    => [ map { $_ => $arguments{weights}{$_} // $STEPS{$_}[0] } sort keys %STEPS ],
		is_prompt  => $arguments{is_prompt},
		history    => $arguments{history},
		prepared   => [],
		trail      => [],
		seen       => {},
	}, $class;

	$self->_connect_all;
	$self->_query($self->{observer}, <<~"SQL");
		SELECT dbqueue.create_message_type('$queue', 'k text');
		SELECT dbqueue.create_queue('${queue}_dead');
		SELECT dbqueue.define('queue', '$queue', jsonb_build_object('layout', '$arguments{layout}',
			'message_types', '{@{[ join ',', @{ $self->{types} } ]}}'::text[],
			'dead_letter', '${queue}_dead', 'key', 'body.k', 'backoff', '{@{[ join ',', map { "$_ s" } @BACKOFF ]}}'));
		SELECT count(dbqueue.enqueue('$queue', jsonb_build_object('k', 'z' || n), '$queue', 'z' || n, -n,
			headers => jsonb_build_object('h', 'z' || n), delay => '1 day'))
		FROM generate_series(1, @{[ BALLAST ]}) n;
		SQL
	$self->{model}->set_option(key             => 'body.k');
	$self->{model}->set_option(key_concurrency => 1);
	$self->_set_option(history => $self->{history}) if $self->{history};
	$self->_set_option($_, $arguments{options}{$_}) for sort keys %{ $arguments{options} // {} };
	return $self;
}

# Takes that many steps, with crashes spread among them, and drains the queue. Returns how often each
# kind of outcome was met.
sub run
{
	my ($self, $steps, $crashes) = @_;
	for my $stretch (0 .. $crashes)
	{
		$self->_crash if $stretch;
		$STEPS{ weighted(@{ $self->{weights} }) }[1]->($self, pick(@{ $self->{clients} }))
		  for 1 .. $steps / ($crashes + 1);
	}
	$self->_drain;
	$_->{session}->quit for $self->_all_clients;
	return $self->{seen};
}

# Sessions. A client is a session with its open transaction, if it has one.

sub _connect
{
	my ($self, $name) = @_;
	my $session = DBQueue::Session->new($self->{node});
	return { name => $name, session => $session };
}

sub _connect_all
{
	my ($self) = @_;
	$self->{clients} = [ map { $self->_connect("s$_") } 1 .. SESSIONS ];
	$self->{$_} = $self->_connect($_) for qw(observer waiter);
	return;
}

sub _all_clients
{
	my ($self) = @_;
	return @{ $self->{clients} }, @$self{qw(observer waiter)};
}

sub _note
{
	my ($self, $line) = @_;
	push @{ $self->{trail} }, $line;
	shift @{ $self->{trail} } if @{ $self->{trail} } > 60;
	return;
}

sub _fail
{
	my ($self, $fault) = @_;
	croak join "\n", "$self->{queue}: $fault", 'after:', @{ $self->{trail} }, 'model:', $self->{model}->describe, '';
}

sub _query
{
	my ($self, $client, $sql) = @_;
	my $start  = time;
	my $answer = eval { $client->{session}->query($sql) } // $self->_fail($@);

	$self->{model}->set_now($start, time);
	$self->_note("$client->{name}: $sql -- " . $answer =~ tr/\n/ /r);
	return $answer;
}

sub _await
{
	my ($self, $what, $is_so) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
	until ($is_so->())
	{
		$self->_fail("timed out waiting until $what") if time > $deadline;
		sleep 0.002;
	}
	return;
}

sub _begin
{
	my ($self, $client) = @_;
	return { %{ $self->{model}->begin }, name => $client->{name} };
}

# Runs $work with the client's transaction, or with one that lasts for a statement.
sub _in_transaction
{
	my ($self, $client, $work) = @_;
	my $transaction = $client->{transaction} // $self->_begin($client);

	$self->{model}->set_now(time, time);
	$work->($transaction);
	$self->_end($transaction, 'commit') if !$client->{transaction};
	return;
}

sub _end
{
	my ($self, $transaction, $how) = @_;

	# After COMMIT PREPARED, ROLLBACK PREPARED or a plain DELETE, the queue may take a second to notice.
	$self->{model}->allow_grace(time + GRACE, @{ $transaction->{changed} }) if $transaction->{needs_grace};
	$self->{model}->$how($transaction);
	return;
}

sub _arguments
{
	my (%values) = @_;
	return join '', map { ", $_ => '$values{$_}'" } grep { defined $values{$_} } sort keys %values;
}

sub _interval
{
	my ($seconds) = @_;
	return defined $seconds ? sprintf('%f s', $seconds) : undef;
}

sub _span
{
	my ($brief, $short, $long) = @_;
	return weighted(BRIEF, $brief, pick(0.01, 0.03, 0.1), $short, LONG, $long);
}

# Producers

sub _enqueue
{
	my ($self, $client) = @_;
	return if $self->{model}->messages >= BACKLOG;
	my $is_spread = chance(0.15);

	$self->_in_transaction(
		$client,
		sub {
			my ($transaction) = @_;
			my @plans = map { $self->_plan_message($is_spread) } 1 .. ($is_spread ? 12 : pick(1, 1, 2, 5));

			$self->_query($client, 'SELECT ' . join ', ', map { $_->{call} } @plans);
			for my $plan (@plans)
			{
				$plan->{message}{expires} = $self->{model}->after($plan->{ttl});
				$self->{model}->enqueue($transaction, $plan->{message}, $self->{model}->after($plan->{delay}));
			}
		});
	return;
}

sub _plan_message
{
	my ($self, $has_rare_key, $is_unique) = @_;
	my ($id, $type, $subject) = (++$self->{last_id}, pick(@{ $self->{types} }), pick(undef, 'x', 'x', 'y'));
	my ($field, $header) = map { $has_rare_key ? [ qq{"r$id"}, "r$id" ] : pick(@VALUES) } 1, 2;
	my $delay = chance(0.15) ? _span(4, 8, 1) : undef;
	my $ttl = !$delay && !$is_unique && chance(0.08) ? _span(1, 4, 1) : undef;

	# The field of the queue's own type is text.
	$field = [ qq{"$field->[1]"}, $field->[1] ] if $type ne 'json' && defined $field->[1];
	my $body      = defined $field->[0] ? qq{{"k": $field->[0]}} : '{}';
	my $arguments = _arguments(
		message_type => $type,
		subject      => $subject,
		headers      => defined $header->[0] ? qq{{"h": $header->[0]}} : undef);
	my $times = _arguments(delay => _interval($delay), ttl => _interval($ttl));
	my %keys = ('body.k' => $field->[1], 'headers.h' => $header->[1], subject => $subject, id => $id, queue => 'all');

	return {
		call    => "dbqueue.enqueue('$self->{queue}', '$body'$arguments, id => $id$times)",
		content => "'$body'$arguments",
		message => { id => $id, subject => $subject, message_type => $type, keys => \%keys },
		delay   => $delay,
		ttl     => $ttl,
	};
}

# A replacement repeats the content, since a message of the model keeps its keys.
sub _enqueue_unique
{
	my ($self, $client) = @_;
	my $model = $self->{model};
	my ($key, $action) = (pick(1 .. 4), pick('skip', 'replace'));
	return if $model->messages >= BACKLOG + 10;

	$self->_in_transaction(
		$client,
		sub {
			my ($transaction) = @_;
			my ($claim, $old) = $model->claim($transaction, $key) or return;
			my $plan    = $old && $action eq 'replace' ? $self->_plan_again($old) : $self->_plan_message(0, 1);
			my $message = { %{ $plan->{message} }, content => $plan->{content} };
			my $call    = "'$self->{queue}', '$key', $plan->{content}"
			  . _arguments(id => $message->{id}, on_conflict => $action, delay => _interval($plan->{delay}));
			my $answer = $self->_query($client, "SELECT * FROM dbqueue.enqueue_unique($call)");
			my $due    = $model->after($plan->{delay});

			$self->{seen}{ $answer =~ s/.*[|]//r }++;
			if ($answer eq "$message->{id}|enqueued")
			{
				$self->_fail("message $old->{id} should have absorbed the call") if $old && !$old->{may_be_passed_over};
				$model->enqueue($transaction, $message, $due);
				return push @{ $claim->{messages} }, $message;
			}
			$self->_fail('the call should not have had that outcome')
			  if !$old || $answer ne "$old->{id}|" . ($action eq 'skip' ? 'skipped' : 'replaced');
			$action eq 'skip' ? $model->change($transaction, $old) : $model->replace($transaction, $old, $due);
		});
	return;
}

sub _plan_again
{
	my ($self, $old) = @_;
	my $id = ++$self->{last_id};
	return {
		content => $old->{content},
		message => { %$old{qw(subject message_type)}, id => $id, keys => { %{ $old->{keys} }, id => $id } },
		delay   => chance(0.4) ? _span(4, 8, 1) : undef,
	};
}

# Cancels or reschedules a message, which may be the transaction's own, or one that another is taking.
sub _edit
{
	my ($self, $client) = @_;
	my $model = $self->{model};

	$self->_in_transaction(
		$client,
		sub {
			my ($transaction) = @_;
			my @own   = grep { ($_->{versions}[-1]{absent} // '') eq 'unborn' && !$_->{expires} } @{ $transaction->{changed} };
			my @taken = grep { $model->is_being_taken($transaction, $_) } $model->messages;
			my $message = pick(@own, @taken, $self->_within_reach($transaction)) or return;
			my $span    = $message->{expires} || chance(0.4) ? undef : _span(4, 8, 1);
			my $call =
			  $span
			  ? "reschedule('$self->{queue}', $message->{id}, clock_timestamp() + '${\ _interval($span) }')"
			  : "cancel('$self->{queue}', $message->{id})";
			my ($version, $is_taken) = ($message->{versions}[-1], $model->is_being_taken($transaction, $message));

			if ($self->_query($client, "SELECT dbqueue.$call") eq '0')
			{
				$self->_fail("message $message->{id} was left alone")
				  if !$is_taken && !$model->is_leased($version, 1) && !$model->is_doomed($message, $version, 1);
				return;
			}
			$self->_fail("message $message->{id} was in flight") if $is_taken || $model->is_leased($version, 0);
			$span
			  ? $model->reschedule($transaction, $message, $model->after($span))
			  : $model->change($transaction, $message, absent => 'removed', outcome => 'cancelled');
			$self->{seen}{ $span ? 'reschedule' : 'cancel' }++;
		});
	return;
}

sub _flush
{
	my ($self, $client) = @_;
	return if !$client->{transaction};
	$self->_query($client, 'SELECT dbqueue.flush()');
	$self->{model}->flush($client->{transaction});
	return;
}

# Consumers

sub _filter
{
	my ($self) = @_;
	my $message = pick($self->{model}->messages);
	my $name    = weighted(none => 14, subject => 3, id => 2, message_type => 1);
	return { $message && defined $message->{$name} ? ($name => $message->{$name}) : () };
}

sub _take_sql
{
	my ($self, $call, $count, $wait) = @_;
	my $arguments = _arguments(%{ $call->{filter} }, lease => _interval($call->{leases}), wait => _interval($wait));
	my $queue     = $self->{queue};

	return "SELECT msg_id, msg_attempts, receipt FROM dbqueue.receive('$queue', $count$arguments)"
	  if $call->{leases};
	return "SELECT msg_id, msg_attempts FROM dbq.deq_$queue(max_messages => $count$arguments)"
	  if $self->{is_visible} && !$call->{filter}{message_type} && chance(0.5);
	return "SELECT msg_id, msg_attempts FROM dbqueue.dequeue('$queue', $count$arguments)";
}

# Returns the number of messages in the answer.
sub _judge
{
	my ($self, $call, $answer) = @_;
	my @rows = map { [ split /[|]/ ] } split /\n/, $answer;

	$self->{model}->note_call($call);
	for my $row (@rows)
	{
		my $fault = $self->{model}->take($call, @$row);
		$self->_fail("message $row->[0] was handed out, but $fault") if $fault;
		$self->{seen}{ $row->[1] > 1 ? 'retry' : 'hand-out' }++;
	}
	return scalar @rows;
}

sub _take
{
	my ($self, $client, %plan) = @_;
	my $model = $self->{model};
	my $count = pick(1, 1, 1, 1, 2, 4, 10);
	my @owed;

	%plan = (filter => $self->_filter, leases => chance(0.6) ? _span(2, 3, 5) : undef) if !%plan;
	$self->_find_dead_letters;

	# A plain DELETE sends no signal to its own transaction either.
	my $open = $client->{transaction};
	$model->allow_grace(time + GRACE, @{ $open->{changed} }) if $open && $open->{needs_grace};
	do
	{
		$self->_in_transaction(
			$client,
			sub {
				my $call  = { %plan, transaction => $_[0] };
				my $taken = $self->_judge($call, $self->_query($client, $self->_take_sql($call, $count)));

				$self->_fail('the batch is too large') if $taken > $count;
				@owed = $taken < $count ? $model->owed($call) : ();
				my $withheld = first { !$model->has_grace($model->key_of($_)) } @owed;
				$self->_fail("message $withheld->{id} was withheld") if $withheld;
				return if $taken;
				my %obstacles = reverse %{ $model->obstacles($call, MAY) };
				$self->{seen}{"held back by $_"}++ for grep { $_ } keys %obstacles;
			});
		sleep 0.05 if @owed;
	} while (@owed);
	return;
}

# The messages that the transaction can change without waiting for another.
sub _within_reach
{
	my ($self, $transaction) = @_;
	my $model = $self->{model};
	return grep {
		my $version = $model->version($transaction, $_);
		($_->{owner} // $transaction) == $transaction && !$version->{absent} && !$model->is_doomed($_, $version, 1)
	} $model->messages;
}

sub _use_receipt
{
	my ($self, $client) = @_;
	my $was_refused;

	$self->_in_transaction(
		$client,
		sub {
			my ($transaction) = @_;
			my $message = pick(grep { $_->{versions}[-1]{receipt} } $self->_within_reach($transaction)) or return;
			my $function = weighted(ack => 5, nack => 3, release => 2, extend_lease => 3);
			$was_refused = !$self->_settle($client, $transaction, $message, $function);
		});

	# A call that is refused may keep the row locked, which the model does not follow.
	$self->_finish($client, 'commit') if $was_refused;
	return;
}

# Calls ack, nack, release or extend_lease with the message's receipt, and returns the answer.
sub _settle
{
	my ($self, $client, $transaction, $message, $function) = @_;
	my ($model, $version) = ($self->{model}, $message->{versions}[-1]);
	my ($span,  $retry)   = ($function =~ /^(?:nack|release)$/ ? _span(6, 8, 1) : _span(1, 2, 4), chance(0.9) ? 1 : 0);

	undef $span if $function eq 'nack' && chance(0.3);
	my $arguments = {
		ack          => '',
		nack         => _arguments(delay => _interval($span), retry => $retry),
		release      => _arguments(delay => _interval($span)),
		extend_lease => _arguments(lease => _interval($span)),
	}->{$function};
	my $is_done =
	  $self->_query($client, "SELECT dbqueue.$function('$self->{queue}', '$version->{receipt}'$arguments)") eq 't';
	my $extends = $function eq 'extend_lease';

	$self->{seen}{ $is_done ? 'late extension' : 'refused extension' }++
	  if $extends && !$model->is_leased($version, 1);
	if (!$is_done)
	{
		$self->_fail("$function was refused")
		  if !$model->is_doomed($message, $version, 1)
		  && (!$extends || $model->can_extend($transaction, $message, MUST) && !$model->has_grace($model->key_of($message)));
		return 0;
	}

	# An extension that has run out by the end of its call needs no place.
	$self->_fail('a lease that had run out was extended without a free place')
	  if $extends
	  && $model->is_leased({ %$version, due => $model->after($span) }, 0)
	  && !$model->can_extend($transaction, $message, MAY);
	my $due = $model->after($span) // $model->after_backoff($version->{attempts}, @BACKOFF);
	my %changes =
	    $extends               ? (due    => $due)
	  : $function eq 'ack'     ? (absent => 'removed')
	  : $function eq 'release' ? (due => $due, receipt => undef, attempts => $model->attempts_after_release($version))
	  :                          (due => $due, receipt => undef);

	%changes = (absent => 'dead') if $function eq 'nack' && (!$retry || $model->is_spent($version));
	$model->change($transaction, $message, %changes);
	$self->{seen}{release}++ if $function eq 'release';
	return 1;
}

sub _is_put_off
{
	my ($message) = @_;
	my $due = $message->{versions}[-1]{due};
	return $due && $due->[0] > time + LONG / 2;
}

# Prefers what would otherwise fill the queue, and else the oldest, which are the heads of their keys.
sub _remove
{
	my ($self, $client, $message) = @_;
	my $is_plain = !$message && chance(0.4) && !$self->{is_prompt};

	$self->_in_transaction(
		$client,
		sub {
			my ($transaction) = @_;
			my @messages = $self->_within_reach($transaction);
			$message //= chance(0.6) && first { _is_put_off($_) } @messages;
			$message ||= $messages[ rand() * rand @messages ];
			return if !$message;
			my $rows = "FROM dbq.$self->{queue} WHERE msg_id = $message->{id}";
			my $sql = $is_plain ? "DELETE $rows RETURNING true" : "SELECT dbqueue.discard('$self->{queue}', msg_no) $rows";

			if ($self->_query($client, $sql) ne 't')
			{
				return if $self->{model}->is_doomed($message, $message->{versions}[-1], 1);
				$self->_fail("message $message->{id} is missing");
			}
			$self->{model}->change($transaction, $message, absent => 'removed', outcome => $is_plain ? 'none' : 'cancelled');
			$transaction->{needs_grace} ||= $is_plain;
		});
	return;
}

# Puts a consumer to sleep on a message that is held back, and clears the way until it must wake.
sub _wait
{
	my ($self) = @_;
	my ($model, $waiter) = @$self{qw(model waiter)};
	return if $model->option('rate') || $model->option('key_rate');

	$self->_find_dead_letters;
	$model->set_now(time, time);
	my $call      = { transaction => $self->_begin($waiter), filter => {} };
	my $obstacles = $model->obstacles($call, MAY);
	my @held      = grep { $obstacles->{ $_->{id} } =~ /concurrency|order|lock/ } $model->messages or return;
	$call->{filter} = { id => $held[ rand() * rand @held ]{id} } if any { !$_ } values %$obstacles;

	my ($session, $start) = ($waiter->{session}, time);
	my $sql = $self->_take_sql($call, 1, LONG);
	$self->_note("waiter: $sql");
	$model->pass_over($call->{transaction});
	$session->query('BEGIN');
	$session->send_query($sql);
	$self->_await('the consumer sleeps', sub { $session->is_done || $self->_is_asleep($session) });

	my @open = shuffle grep { $_->{transaction} } @{ $self->{clients} };
	my $is_owed;
	until ($is_owed = $model->owed($call))
	{
		if (@open) { $self->_finish(shift @open, pick('commit', 'abort')) }
		elsif (@{ $self->{prepared} }) { $self->_resolve }
		else                           { last if !$self->_ack_long_lease }
	}

	# A message can cease to be owed, as when it expires or a lower number falls due.
	$self->_await('the consumer wakes', sub { $model->set_now($start, time); $session->is_done || !$model->owed($call) });
	$self->{seen}{'wake-up'}++ if $is_owed && $session->is_done;
	$self->_await('the wait is cancelled',
		sub { $session->is_done || !$self->{observer}{session}->query('SELECT pg_cancel_backend(' . $session->pid . ')') });
	my $answer = eval { $session->wait_result } // ($@ =~ /57014/ ? '' : $self->_fail($@));

	# Its choice was made at an unknown step, so it is not judged, and neither are the turns around it.
	$self->_note("waiter: -- $answer");
	$self->_await('the consumer rolls back', sub { !$session->query_error('ROLLBACK') });
	$model->restart;
	return;
}

sub _is_asleep
{
	my ($self, $session) = @_;
	return $self->{observer}{session}
	  ->query("SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = " . $session->pid) eq 't';
}

sub _ack_long_lease
{
	my ($self) = @_;
	my $message = first { !$_->{owner} && $_->{versions}[0]{receipt} && _is_put_off($_) } $self->{model}->messages;
	return 0 if !$message;
	$self->_in_transaction($self->{observer}, sub { $self->_settle($self->{observer}, $_[0], $message, 'ack') });
	return 1;
}

# Transactions

sub _open_level
{
	my ($self, $client) = @_;
	$self->_query($client, $client->{transaction} ? 'SAVEPOINT s' : 'BEGIN');
	$self->{model}->savepoint($client->{transaction}) if $client->{transaction};
	$client->{transaction} //= $self->_begin($client);
	return;
}

sub _close_level
{
	my ($self, $client) = @_;
	my $transaction = $client->{transaction} or return;
	return $self->_finish($client, weighted(commit => 3, abort => 2)) if !@{ $transaction->{savepoints} } || chance(0.2);

	my $how = pick('release', 'roll_back');
	$self->_query($client, $how eq 'release' ? 'RELEASE s' : 'ROLLBACK TO s; RELEASE s');
	$self->_end($transaction, $how);
	return;
}

sub _finish
{
	my ($self, $client, $how) = @_;
	my $transaction = delete $client->{transaction} or return;
	$self->_query($client, uc $how);
	$self->_end($transaction, $how);
	return;
}

sub _finish_all
{
	my ($self) = @_;
	$self->_finish($_, pick('commit', 'abort')) for @{ $self->{clients} };
	$self->_resolve while @{ $self->{prepared} };
	return;
}

sub _prepare
{
	my ($self, $client) = @_;
	return if !$client->{transaction} || @{ $self->{prepared} } >= 3 || $self->{is_prompt};
	my $transaction = delete $client->{transaction};

	@$transaction{qw(name needs_grace savepoints)} = ('p' . ++$self->{seen}{prepare}, 1, []);
	$self->_query($client, "PREPARE TRANSACTION '$transaction->{name}'");
	$self->{model}->flush($transaction);
	push @{ $self->{prepared} }, $transaction;
	return;
}

sub _resolve
{
	my ($self) = @_;
	my $transaction = shift @{ $self->{prepared} } or return;
	my $commits     = chance(0.5);

	$self->_query($self->{observer}, ($commits ? 'COMMIT' : 'ROLLBACK') . " PREPARED '$transaction->{name}'");
	$self->_end($transaction, $commits ? 'commit' : 'abort');
	return;
}

# The operator

sub _change_option
{
	my ($self) = @_;
	my $name = pick(qw(key key_concurrency concurrency), sort keys %OPTIONS);
	return $self->_set_option($name, pick(@{ $OPTIONS{$name} }));
}

# set_option waits for open transactions. Raising max_attempts would race with the keeper.
sub _set_option
{
	my ($self, $name, $value) = @_;
	my $text = ref $value ? "'$value->[0]/$value->[1] s'" : defined $value ? "'$value'" : 'NULL';

	$self->_finish_all;
	if ($name eq 'max_attempts')
	{
		$self->_await('short leases have run out',
			sub { !any { !_is_put_off($_) && $_->{versions}[0]{due} && $_->{versions}[0]{due}[1] > time } $self->{model}->messages });
		$self->_await('dead letters have moved', sub { !$self->_find_dead_letters });
	}
	$self->_query($self->{observer}, "SELECT dbqueue.set_option('queue', '$self->{queue}', '$name', $text)");
	$self->{model}->set_option($name, $value);
	$self->{seen}{'change of option'}++;
	return;
}

sub _kill
{
	my ($self, $client) = @_;
	my $transaction = $client->{transaction} or return;
	my $pid         = $client->{session}->pid;

	$self->_query($self->{observer}, "SELECT pg_terminate_backend($pid)");
	$self->_await('the session has ended',
		sub { !$self->{observer}{session}->query("SELECT count(*) FROM pg_stat_activity WHERE pid = $pid") });
	$self->_end($transaction, 'abort');
	$client->{session}->quit;
	%$client = %{ $self->_connect($client->{name}) };
	$self->{seen}{kill}++;
	return;
}

sub _crash
{
	my ($self) = @_;

	# The keeper's commits may be asynchronous, and this one flushes them.
	$self->_query($self->{observer}, 'SELECT pg_logical_emit_message(true, \'\', \'\')');
	crash($self->{node});
	$self->_note('crash');
	for my $client ($self->_all_clients)
	{
		$self->{model}->abort($client->{transaction}) if $client->{transaction};
		$client->{session}->quit;
	}
	$self->_connect_all;
	$self->{model}->set_now(time, time);
	$self->{model}->restart;
	return;
}

sub _vacuum
{
	my ($self) = @_;
	$self->_query($self->{observer}, "VACUUM (SKIP_LOCKED) dbq.$self->{queue}");
	return;
}

# Tells the model which doomed messages have moved, and returns how many have not.
sub _find_dead_letters
{
	my ($self) = @_;
	my $model = $self->{model};

	$model->set_now(time, time);
	my @doomed = grep { !$_->{owner} && $model->is_doomed($_, $_->{versions}[0], 0) } $model->messages or return 0;
	my %is_stored = map { $_ => 1 } split /\n/, $self->{observer}{session}->query("SELECT msg_id FROM dbq.$self->{queue} WHERE msg_id > 0");

	for my $message (grep { !$is_stored{ $_->{id} } } @doomed)
	{
		$self->_note("message $message->{id} has become a dead letter");

		# The keeper's commit is visible a moment before the keeper has finished with it.
		$model->allow_grace(time + GRACE, $message);
		$model->bury($message);
	}
	return scalar grep { $is_stored{ $_->{id} } } @doomed;
}

# But for what is put off for a day, everything must come to a consumer that only asks.
sub _drain
{
	my ($self) = @_;
	my ($model, $observer) = @$self{qw(model observer)};

	$self->_finish_all;
	1 while $self->_ack_long_lease;
	$self->_remove($observer, $_) for grep { _is_put_off($_) } $model->messages;
	$self->_await('the queue is empty', sub { $self->_take($observer, filter => {}); !$model->messages });

	$self->_fail('messages are left') if $self->_query($observer, "SELECT count(*) FROM dbq.$self->{queue} WHERE msg_id > 0");
	$self->_fail('the dead letters should be ' . join ' ', $model->dead_ids)
	  if $self->_query($observer, "SELECT msg_id FROM dbq.$self->{queue}_dead ORDER BY 1") ne join "\n", $model->dead_ids;
	$self->{seen}{'dead letter'} = $model->dead_ids;
	return if !$self->{history};

	my $history = $observer->{session}->query("SELECT msg_id, outcome FROM dbqueue.history('$self->{queue}', 1000000)");
	my $fault   = $model->history_fault(split /\n/, $history);
	$self->_fail("the history is wrong: $fault") if $fault;
	return;
}

1;
