# What both workers in examples/workers must do, whatever their language.
#
#   my $workers = DBQueue::Workers->new('python3', 'py');    # the interpreter, and the files' ending
#   $workers->check_all;
#
# Most checks run test/workers/probe.*, whose handler does what a job's body says. A job that says
# "hold" runs until the worker gets a line of input.
package DBQueue::Workers;

use strict;
use warnings FATAL => 'all';

use DBQueue::Command   qw(connect_to);
use DBQueue::PgBouncer qw(start_pgbouncer);
use DBQueue::Proxy;
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $LONG_LEASE = 3600;

# A worker that a failed check leaves behind would try to reconnect for ever.
my @started;
END { local $? = $?; $_->finish_within(0) for grep { !$_->{is_finished} } @started }

sub new
{
	my ($class, $interpreter, $ending) = @_;
	my $node = new_node('main');

	connect_to($node);
	$node->safe_psql('postgres', slurp_file('examples/workers/setup.sql') . <<~'SQL');
		CREATE ROLE worker LOGIN;
		GRANT SELECT, DELETE ON dbq.emails TO worker;
		ALTER DEFAULT PRIVILEGES IN SCHEMA dbq GRANT SELECT, DELETE ON TABLES TO worker;
		SQL
	return bless { node => $node, interpreter => $interpreter, ending => $ending }, $class;
}

sub sql
{
	my ($self, $sql) = @_;
	return $self->{node}->safe_psql('postgres', $sql);
}

sub await
{
	my ($self, $sql, $expected, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	# A worker whose log is not read stops at a full pipe.
	return wait_for(sub { $_->pump for @started; $self->sql($sql) }, $expected, $name);
}

sub _start
{
	my ($self, $file, @arguments) = @_;
	local $ENV{PGUSER} = $self->{role} // 'worker';
	push @started, DBQueue::Command->start([ "$file.$self->{ending}", @arguments ], program => $self->{interpreter});
	return $started[-1];
}

# probe(QUEUE, BATCH, LEASE)
sub probe
{
	my ($self, @arguments) = @_;
	return $self->_start('test/workers/probe', @arguments);
}

# Makes a queue with a job for each action. Their ids count from 1.
sub fill
{
	my ($self, $queue, @actions) = @_;
	$self->sql(
		qq{SELECT dbqueue.define('queue', '$queue', '{"history": "1 h", "backoff": ["1 h"]}');}
		  . join '', map { _enqueue($queue, $_, $actions[ $_ - 1 ]) } 1 .. @actions);
	return;
}

sub _enqueue
{
	my ($queue, $id, $action) = @_;
	return qq{SELECT dbqueue.enqueue('$queue', '{"do": "$action"}', id => $id);};
}

# A query for the state and the attempts of the jobs 1 to COUNT.
sub states
{
	my ($queue, $count) = @_;
	return <<~"SQL";
		SELECT string_agg(state || ' ' || attempts, ', ' ORDER BY n)
		FROM generate_series(1, $count) n, dbqueue.track('$queue', n)
		SQL
}

sub _await_start
{
	my ($worker, $id) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return wait_for(sub { $worker->out }, qr/^start $id /m, "job $id starts");
}

sub _stops
{
	my ($worker, $signal) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return is($worker->signal($signal // 'TERM')->finish, 0, 'the worker stops when told to') || diag($worker->err);
}

sub _the_example
{
	my ($self) = @_;
	my $worker = $self->_start('examples/workers/worker');

	is($self->sql("SELECT state, result FROM dbqueue.track('emails', 1, wait => '170 s')"),
		'done|{"sent_to": "ann@example.com"}', 'it does the job, and stores the result');
	$self->sql(q{SELECT dbqueue.enqueue('emails', '{"to": "bob"}')});
	$self->await("SELECT msg_headers #>> '{dead_letter,reason}', msg_attempts FROM dbq.failed",
		qr/^Reject: bob is not an address\|/, 'a rejected job is a dead letter');
	is($self->sql("SELECT state, attempts FROM dbqueue.track('emails', 2)"), 'dead|1', 'at its first attempt');
	$self->await(<<~'SQL', 't', 'the waiting worker holds no snapshot');
		SELECT backend_xmin IS NULL FROM pg_stat_activity WHERE usename = 'worker' AND state = 'active'
		  AND wait_event_type = 'Extension'
		SQL
	_stops($worker, 'INT');
	my $code = slurp_file("examples/workers/worker.$self->{ending}") =~ s/\A.*\n+//r;
	like(slurp_file('docs/workers.md'), qr/^\Q$code\E```$/m, 'the manual shows the same code');
	is($worker->out, "job 1: sending an email to ann\@example.com\n", 'it has sent one email');
	return;
}

sub _large_numbers
{
	my ($self) = @_;
	my $body = <<~'JSON';
		{"do": "echo", "n": 9007199254740993, "9007199254740993": [-9223372036854775808, 1e40, 7, -0.5, 0.0,
		 0.1234567890123456, 1e-7, 39.90, true, null, {"__proto__": 9007199254740995}],
		 "text": "9007199254740993 \" 9007199254740993 \\u00001 \\", "more": "\u00e9\ud83d\ude00"}
		JSON

	$self->fill('numbers');
	$self->sql(<<~"SQL");
		SELECT dbqueue.enqueue('numbers', '$body', id => 9007199254740993, subject => 'big',
		                       headers => '{"trace": 18446744073709551615}');
		SELECT dbqueue.enqueue('numbers', '{"do": "echo", "n": 9007199254740993, "x": 9007199254740993.25}', id => 2);
		SQL
	my $worker = $self->probe('numbers', 1, $LONG_LEASE);
	is( $self->sql(<<~"SQL"), '9007199254740993|1|big|{"trace": 18446744073709551615}|9007199254740994|t',
			SELECT result -> 'id', result -> 'number', result ->> 'subject', result -> 'headers', result -> 'next',
			       result -> 'body' = '$body'
			FROM dbqueue.track('numbers', 9007199254740993, wait => '170 s')
			SQL
		'they reach the handler as numbers, and come back whole');
	is($self->sql("SELECT result #>> '{body,x}' FROM dbqueue.track('numbers', 2, wait => '170 s')"),
		'9007199254740993.25', 'a long fraction keeps its digits');
	_stops($worker);
	return;
}

sub _failures
{
	my ($self) = @_;
	$self->fill('failures', 'fail', 'return NUL', 'return a cycle', 'reject', 'postpone', 'nothing');
	my $worker = $self->probe('failures', 10, $LONG_LEASE);

	$self->await(states('failures', 6), 'delayed 1, ' x 4 . 'delayed 0, done 1',
		'a failure spends an attempt, Postpone does not, and the worker goes on');
	my @reasons = map { $self->sql("SELECT last_error FROM dbqueue.track('failures', $_)") } 1 .. 4;
	like($reasons[0], qr/^\w*Error: no luck /,      'the exception is the reason, less what text cannot hold');
	like($reasons[1], qr/unsupported Unicode/,      'a result that the server refuses is a failure');
	like($reasons[2], qr/circular|RecursionError/,  'so is one that is not JSON');
	like($reasons[3], qr/dead.letter/,              'Reject says so if there is no dead-letter queue');
	is($self->sql("SELECT due > now() + '50 min' FROM dbqueue.track('failures', 5)"), 't', 'Postpone sets the time');
	is($self->sql("SELECT result IS NULL FROM dbqueue.track('failures', 6)"),         't', 'a job need have no result');
	_stops($worker);
	like($worker->err, qr/job 1 failed.*probe\.\w+/s, 'the log has the stack');

	$worker = $self->probe('no_such_queue', 1, $LONG_LEASE);
	is($worker->finish, 1, 'a call that can never work ends the worker');
	like($worker->err, qr/"no_such_queue" does not exist/, 'with the cause');

	$self->sql('REVOKE DELETE ON dbq.failures FROM worker');
	$worker = $self->probe('failures', 1, $LONG_LEASE);
	like($worker->finish . $worker->err, qr/\A1.*permission denied/s, 'so does a missing right');
	return;
}

sub _first_connection
{
	my ($self) = @_;
	{
		local $ENV{PGDATABASE} = 'mistyped';
		my $worker = $self->probe('emails', 1, $LONG_LEASE);
		like($worker->finish . $worker->err, qr/\A1.*database "mistyped" does not exist/s, 'a wrong database ends it');
	}
	local $self->{role} = 'mistyped';
	my $worker = $self->probe('emails', 1, $LONG_LEASE);
	like($worker->finish . $worker->err, qr/\A1.*role "mistyped" does not exist/s, 'so does a wrong role');
	return;
}

sub _long_job
{
	my ($self) = @_;
	$self->fill('slow', 'hold', 'nothing');
	my $worker = $self->probe('slow', 2, 1);

	# A rival consumer would make this a test of speed: on a busy machine, an extension can be late.
	_await_start($worker, 1);
	my $first_end = $self->sql('SELECT max(msg_due) FROM dbq.slow');
	$self->await("SELECT count(*) FROM dbq.slow WHERE now() - '1 s'::interval > '$first_end' AND msg_due > now()",
		2, 'the running job and the next one stay leased for twice their lease');
	$worker->send_input("\n");
	$self->await(states('slow', 2), 'done 1, done 1', 'each is done in one attempt');
	_stops($worker);
	return;
}

sub _stop_in_mid_batch
{
	my ($self) = @_;
	$self->fill('batch', 'nothing', 'hold', 'nothing', 'nothing');
	my $worker = $self->probe('batch', 10, $LONG_LEASE);

	_await_start($worker, 2);
	is($self->sql(states('batch', 4)), 'done 1, leased 1, leased 1, leased 1', 'the worker has the whole batch');
	$worker->signal('TERM');
	$self->await(states('batch', 4), 'done 1, leased 1, ready 0, ready 0',
		'it gives back the rest while the job still runs, and they spend no attempt');
	is($worker->send_input("\n")->finish, 0, 'it ends after that job');
	is($self->sql(states('batch', 4)), 'done 1, done 1, ready 0, ready 0', 'which is done');

	$self->fill('twice', 'hold', 'nothing');
	$worker = $self->probe('twice', 10, 1);
	_await_start($worker, 1);
	$worker->signal('TERM');
	$self->await(states('twice', 2), 'leased 1, ready 0', 'another worker is told to stop');
	my $end = $self->sql('SELECT max(msg_due) FROM dbq.twice');
	$self->await("SELECT msg_due > '$end' FROM dbq.twice WHERE msg_id = 1", 't', 'it still extends its lease');
	is($worker->signal('TERM')->finish, 'signal 15', 'a second signal ends it at once');
	return;
}

sub _stop_while_receiving
{
	my ($self) = @_;
	my $producer = DBQueue::Session->new($self->{node});

	$self->fill('late', 'nothing');
	$producer->query('BEGIN; LOCK dbq.late');
	my $worker = $self->probe('late', 1, $LONG_LEASE);
	$self->await("SELECT wait_event_type FROM pg_stat_activity WHERE usename = 'worker' AND query ~ 'receive'",
		'Lock', 'the worker is in receive');
	$worker->signal('TERM');
	wait_for(sub { $worker->err }, qr/signalled/, 'the event loop has seen the signal') if $self->{ending} eq 'mjs';
	$producer->query('COMMIT');
	is($worker->finish . $worker->out, 0,         'it does not start a job that arrives after the signal');
	is($self->sql(states('late', 1)),  'ready 0', 'but gives it back');
	$producer->quit;
	return;
}

sub _restart
{
	my ($self) = @_;
	my $node = $self->{node};
	$self->fill('busy', 'hold', 'nothing');
	$self->fill($_, 'nothing') for qw(idle leaving);
	my %workers = map { $_ => $self->probe($_, 2, $LONG_LEASE) } qw(busy idle leaving);

	_await_start($workers{busy}, 1);
	$self->await(states($_, 1), 'done 1', "worker \"$_\" has nothing to do") for qw(idle leaving);
	$node->stop('immediate');
	$workers{busy}->send_input("\n");
	wait_for(sub { $workers{$_}->err }, qr/reconnecting in 0\.2 s/, "worker \"$_\" keeps trying") for sort keys %workers;
	_stops($workers{leaving});
	$node->start;

	$self->await(states('busy', 2), 'done 1, done 1', 'a job that ended during the crash is completed after it');
	$node->restart;
	$self->sql(_enqueue($_, 3, 'nothing')) for qw(busy idle);
	$self->await("SELECT state FROM dbqueue.track('$_', 3)", 'done', "worker \"$_\" also outlives a clean restart")
	  for qw(busy idle);
	_stops($workers{$_}) for qw(busy idle);
	is($workers{busy}->out, join('', map { "start $_ attempt 1\n" } 1 .. 3), 'no job ran twice');
	return;
}

sub _lost_leases
{
	my ($self) = @_;
	my $proxy = DBQueue::Proxy->new($self->{node});

	$self->fill('lost', 'hold', 'nothing');
	my $worker = do
	{
		local @ENV{qw(PGHOST PGPORT)} = ($proxy->host, $proxy->port);
		$self->probe('lost', 2, 1);
	};
	_await_start($worker, 1);
	$proxy->order('refuse');
	$self->sql("SELECT FROM dbqueue.receive('lost', lease => '1 h', wait => '170 s')") for 1, 2;
	$worker->send_input("\n");
	$proxy->order('pass');

	wait_for(sub { $worker->err }, qr/job $_ is no longer held/, "the worker says that it has lost job $_") for 1, 2;
	_stops($worker);
	is($worker->out,                  "start 1 attempt 1\n", 'it does not start a job that another has taken');
	is($self->sql(states('lost', 2)), 'leased 2, leased 2',  'and leaves the new leases alone');
	return;
}

sub _behind_a_pooler
{
	my ($self) = @_;
	local $ENV{PGHOST} = start_pgbouncer($self->{node}, 'worker');

	# The pooler opens a backend only when the others are busy.
	my @clients = map { DBQueue::Session->new($self->{node}, connstr => 'dbname=postgres user=worker') } 1 .. 3;
	$_->query('BEGIN')  for @clients;
	$_->query('COMMIT') for @clients;
	$_->quit            for @clients;

	$self->fill('pooled', ('nothing') x 12);
	my $worker = $self->probe('pooled', 1, $LONG_LEASE);
	$self->await(states('pooled', 12), join(', ', ('done 1') x 12), 'each statement may have another backend');
	_stops($worker);
	is($worker->err =~ s/^signalled\n//r, '', 'with nothing to log');
	return;
}

sub check_all
{
	my ($self) = @_;
	subtest 'the example'                   => sub { $self->_the_example };
	subtest 'large numbers'                 => sub { $self->_large_numbers };
	subtest 'failures'                      => sub { $self->_failures };
	subtest 'a failed first connection'     => sub { $self->_first_connection };
	subtest 'a job longer than its lease'   => sub { $self->_long_job };
	subtest 'a signal in mid-batch'         => sub { $self->_stop_in_mid_batch };
	subtest 'a signal during receive'       => sub { $self->_stop_while_receiving };
	subtest 'an outage longer than a lease' => sub { $self->_lost_leases };
	subtest 'a crash and a restart'         => sub { $self->_restart };
	subtest 'behind PgBouncer'              => sub { $self->_behind_a_pooler };
	return;
}

1;
