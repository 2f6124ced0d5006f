# A database "shop" with definitions of every kind and work under way, for the tests of upgrades.
#
#   my $estate = DBQueue::Estate->new($hq, $branch);    # leaves $branch stopped, with a backlog
#   $estate->move_to($successor);                       # if another node now has $hq's data
#   $estate->messages;                                  # as text, to compare
#   $estate->definitions;
#   $estate->carries_on;                                # tests: nothing is lost, repeated or held
package DBQueue::Estate;

use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Test           qw(enqueue_ids wait_for wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my @SHOP = (dbname => 'shop');
my $sockets;

# What the last release lacks is tried at the end, if the extension has it by then.
my $NEWER_KINDS = <<~'SQL';
	SELECT dbqueue.create_queue('ticks', role => 'source'), dbqueue.create_subscription('pulse', 'ticks');
	SELECT dbqueue.create_cron('beat', 'ticks', '1 s');
	SQL

sub new
{
	my ($class, $hq, $branch) = @_;
	my $self   = bless { hq => $hq, branch => $branch }, $class;
	my $script = slurp_file('test/perl/DBQueue/estate.sql');

	$sockets //= 'ipc://' . PostgreSQL::Test::Utils::tempdir_short();
	my %variables =
	  (host => $hq->host, hq_port => $hq->port, branch_port => $branch->port, sockets => $sockets);
	$hq->safe_psql('postgres', 'CREATE DATABASE shop');
	my $output = $self->query(join('', map { "\\set $_ '$variables{$_}'\n" } keys %variables) . $script);
	@$self{qw(listener_secret group_secret fence receipt)} = split /\|/, $output =~ s/.*\n//sr;
	$branch->safe_psql('postgres', 'CREATE USER MAPPING FOR CURRENT_USER SERVER hq');

	is(join(' ', grep { "$script $NEWER_KINDS" !~ /\b$_\(/ } split /\n/, $self->query(<<~'SQL')), '', 'no kind is left out');
		SELECT proname FROM pg_proc
		WHERE pronamespace = 'dbqueue'::regnamespace AND proname ~ '^(create|add)_'
		SQL
	$self->_start_work;
	$self->_start_jobs;
	return $self;
}

sub query
{
	my ($self, $sql) = @_;
	return $self->{hq}->safe_psql('shop', $sql);
}

sub move_to
{
	my ($self, $node) = @_;
	$self->{hq} = $node;
	return;
}

sub _listener
{
	my ($self) = @_;
	return DBQueue::Client->new("$sockets/ledger", listener => 'billing', secret => $self->{listener_secret});
}

sub _ids
{
	my ($reply) = @_;
	return $reply->{error} ? $reply->{error}{message} : join ' ', map { $_->{msg_id} } @{ $reply->{messages} };
}

sub _start_work
{
	my ($self) = @_;
	my ($hq, $branch) = @$self{qw(hq branch)};

	enqueue_ids($hq,     'orders', 1, 5, @SHOP);
	enqueue_ids($hq,     'tasks',  1, 2, @SHOP);
	enqueue_ids($branch, 'till',   1, 3);
	$self->query('INSERT INTO sales VALUES (1)');
	wait_for_ids($branch, 'orders',  [ 1 .. 5 ], 'messages go out');
	wait_for_ids($hq,     'takings', [ 1 .. 3 ], 'and come in', @SHOP);
	wait_for_query($hq, 'TABLE shipped', '1', 'a row is polled and handled', @SHOP);

	my $listener = $self->_listener;
	my $fetched  = $listener->ask(op => 'fetch', max => 3, wait_ms => 60_000);
	my $upto     = $fetched->{messages}[1]{msg_no};
	is($listener->ask(op => 'confirm', upto => $upto)->{confirmed}, $upto, 'a listener confirms two');
	$listener->hang_up;

	$branch->stop;
	enqueue_ids($hq, 'orders', 6, 8, @SHOP);
	wait_for_ids($hq, 'quick', [ 1 .. 8 ], 'one transfer is ahead of the others', @SHOP);
	return;
}

# With the last release, this has to wait for the update.
sub _start_jobs
{
	my ($self) = @_;

	return if $self->{has_jobs} || !$self->query(q{SELECT to_regproc('dbqueue.enqueue_unique')});
	$self->query(<<~'SQL');
		SET ROLE alice;
		SELECT dbqueue.define('queue', 'once', '{"history": "1 day"}');
		SELECT dbqueue.enqueue_unique('once', 'window', '0', id => 1, within => '1 day');
		SELECT dbqueue.complete('once', receipt, '42') FROM dbqueue.receive('once');
		SELECT dbqueue.enqueue_unique('once', 'waiting', '0', id => 2);
		SQL
	$self->{has_jobs} = 1;
	return;
}

# messages(COLUMNS): by default, all that the first release has.
sub messages
{
	my ($self, $columns) = @_;
	$columns //= 'msg_no, msg_id, msg_type, msg_subject, msg_priority, msg_time, msg_sender, '
	  . 'msg_origin, msg_headers, msg_due, msg_expires, msg_attempts, md5(body::text)';
	return $self->query(<<~"SQL");
		SELECT name, $columns FROM dbqueue.queues, dbqueue.browse(name)
		WHERE implemented AND address LIKE 'retail:hq:%' ORDER BY name, msg_no
		SQL
}

# These are the columns that the last release has.
sub definitions
{
	my ($self) = @_;
	return $self->query(<<~'SQL');
		SELECT name, address, layout, role, message_types, implemented FROM dbqueue.queues ORDER BY 2;
		SELECT name, kind, data_source, source, target FROM dbqueue.services ORDER BY 1;
		SELECT qtm, weight FROM dbqueue.schedulers ORDER BY 1;
		SELECT name, instance FROM dbqueue.qtms ORDER BY 1, 2;
		SELECT name, ordering, capacity, max_attempts, dead_letter, owner, expired, estimated
		FROM dbqueue.queue_options ORDER BY 1;
		-- Version 0.1.0 shows these two as NULL, so they are read where they are stored.
		SELECT name, kind, data_source, options - '{timeout,polling_interval}'::text[] FROM dbqueue.service_options ORDER BY 1;
		SELECT name, options -> 'timeout_ms', options -> 'polling_interval_ms' FROM dbqueue._service ORDER BY 1;
		SELECT t::text FROM dbqueue.message_types t ORDER BY 1;
		SELECT s::text FROM dbqueue.data_sources s ORDER BY 1;
		SELECT name, source_table, queue, operations, columns, enabled, owner, trigger_name
		FROM dbqueue.captures ORDER BY 1;
		SELECT name, tokens FROM dbqueue.token_groups ORDER BY 1;
		SQL
}

sub carries_on
{
	my ($self) = @_;

	$self->{branch}->start;
	$self->$_ for qw(_check_queues _check_transfers _check_sockets _check_adapter _check_jobs _check_newer_kinds
	  _check_administration);
	return;
}

# What the release stored can be exported, and changing it leaves an event.
sub is_exported_and_audited
{
	my ($self) = @_;
	my $export = $self->query('SELECT * FROM dbqueue.definitions()');
	my @outcomes = grep { /\w/ } split /\n/, $self->query("BEGIN; $export ROLLBACK");

	cmp_ok(scalar @outcomes, '>', 25, 'the export has its entities');
	is(join(' ', grep { $_ ne 'unchanged' } @outcomes), '', 'and running it changes none');
	is($self->query(<<~'SQL') =~ s/\A\n+//r, "queue jobs|capacity from 100 to 101\ntransfer quick|subject from null to \"a\"", 'changes are recorded');
		BEGIN;
		SELECT FROM dbqueue.set_option('queue', 'jobs', 'capacity', 101);
		SELECT FROM dbqueue.set_option('transfer', 'quick', 'subject', 'a'::text);
		SELECT entity, detail FROM dbqueue.events WHERE login IS NOT NULL;
		ROLLBACK;
		SQL
	return;
}

sub _check_queues
{
	my ($self) = @_;

	$self->query(q{SELECT dbq.enq_jobs('new', msg_id => 6, msg_priority => 1, colour => 'blue')});
	is($self->query('SELECT msg_id FROM dbq.deq_jobs(10)'), "2\n1\n6", 'order, leases and delays hold');
	is($self->query("SELECT dbqueue.ack('jobs', '$self->{receipt}')"), 't', 'so does a receipt');
	is($self->query(q{SELECT dbqueue.redrive('dead'); SELECT msg_id FROM dbq.deq_jobs(10)}),
		"1\n4", 'a dead letter finds its way back');
	cmp_ok($self->query(q{SELECT dbqueue.acquire_token('leaders', 'after')}),
		'>', $self->{fence}, 'fencing numbers grow');
	return;
}

sub _check_transfers
{
	my ($self) = @_;
	my ($hq, $branch) = @$self{qw(hq branch)};

	enqueue_ids($hq, 'orders', 9, 10, @SHOP);
	enqueue_ids($branch, 'till', 4, 6);
	wait_for_ids($hq, 'quick', [ 1 .. 10 ], 'a local transfer goes on from its cursor', @SHOP);
	wait_for_ids($branch, 'orders',  [ 1 .. 10 ], 'so does one to another server');
	wait_for_ids($hq,     'takings', [ 1 .. 6 ],  'and one from there', @SHOP);

	is($self->query('SELECT count(*) FROM (TABLE dbq.paused UNION ALL TABLE dbq.nightly) m'),
		0, 'a paused and a scheduled one wait');
	$self->query(q{SELECT dbqueue.resume('paused'), dbqueue.run_now('nightly')});
	wait_for_ids($hq, $_, [ 1 .. 10 ], "$_: until it is told to run", @SHOP) for qw(paused nightly);
	return;
}

sub _check_sockets
{
	my ($self) = @_;

	my $listener = $self->_listener;
	wait_for(sub { _ids($listener->ask(op => 'fetch', after => 0, max => 100)) },
		"@{[ 3 .. 10 ]}", 'the listener gets just what it had not confirmed');
	$listener->hang_up;

	# The group may still move from its reserve scheduler to its own.
	wait_for_query($self->{hq}, q{SELECT qtm, state FROM dbqueue.services WHERE name = 'pool'},
		'default|running', 'the worker group has its scheduler', @SHOP);
	my $worker = DBQueue::Client->new("$sockets/pool", worker => 'w', secret => $self->{group_secret});
	my $taken  = $worker->ask(op => 'take', tasks => 5, wait_ms => 60_000);
	is(_ids($taken), '1 2', 'a worker gets the waiting tasks');
	is($worker->ask(op => 'done', receipts => [ map { $_->{receipt} } @{ $taken->{messages} } ])->{done},
		2, 'and completes them');
	$worker->hang_up;

	wait_for_query($self->{hq}, q{SELECT state, backlog FROM dbqueue.services WHERE name = 'feed'},
		'running|0', 'the plain publisher has sent everything', @SHOP);
	return;
}

sub _check_adapter
{
	my ($self) = @_;

	$self->query('INSERT INTO sales VALUES (2)');
	is($self->query(q{SELECT body #> '{new,id}' FROM dbq.changes ORDER BY msg_no}),
		"1\n2", 'the capture goes on');
	wait_for_query($self->{hq}, 'TABLE shipped ORDER BY id', "1\n2", 'so do the poller and the handler', @SHOP);
	return;
}

sub _check_jobs
{
	my ($self) = @_;

	$self->_start_jobs;
	return if !$self->{has_jobs};
	is($self->query(<<~'SQL'), "1|skipped\n2|skipped\n1\n2|cancelled|\n1|done|42", 'unique keys and history hold');
		SET ROLE alice;
		SELECT * FROM dbqueue.enqueue_unique('once', 'window', '0', within => '1 s');
		SELECT * FROM dbqueue.enqueue_unique('once', 'waiting', '0');
		SELECT dbqueue.cancel('once', 2);
		SELECT msg_id, outcome, result FROM dbqueue.history('once');
		SQL
	return;
}

sub _check_newer_kinds
{
	my ($self) = @_;

	return if !$self->query(q{SELECT to_regproc('dbqueue.create_cron')});
	$self->query($NEWER_KINDS);
	wait_for_query($self->{hq}, 'SELECT count(*) > 0 FROM dbq.ticks', 't', 'a new cron ticks', @SHOP);
	is($self->query(q{SELECT count(*) FROM dbqueue.consume('pulse', 1, '170 s')}), 1, 'and a new subscription reads it');
	$self->query(q{SELECT dbqueue.drop_queue('ticks', force => true)});
	return;
}

sub _check_administration
{
	my ($self) = @_;

	is($self->query(<<~'SQL'), "branch|more|\nhq|planned|", 'the domain can be changed');
		SELECT dbqueue.create_queue('branch:more') IS NULL AS done \gset
		SELECT data_source, entity, error FROM dbqueue.implement() ORDER BY 1
		SQL
	wait_for_query($self->{hq},
		q{SELECT name, state, last_error FROM dbqueue.services WHERE state NOT IN ('running', 'scheduled')},
		'', 'no service is held or in trouble', @SHOP);
	return;
}

1;
