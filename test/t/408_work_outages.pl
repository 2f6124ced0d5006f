# dbqueue work --queue runs each message once through lost connections, a crash and a failover.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Command   qw(bodies connect_to dbqueue need_clients);
use DBQueue::PgBouncer qw(start_pgbouncer);
use DBQueue::Proxy;
use DBQueue::Test qw(crash enqueue_ids new_copy new_node wait_for);
use DBQueue::Work qw(gated open_gate wait_until_started work);
use Test::More;

need_clients();

# A session that asks for synchronous commits waits for ever, with its commit already on disk.
my $node = new_node('main', init => { allows_streaming => 1 },
	conf => "synchronous_standby_names = 'absent'\nsynchronous_commit = local");
my $left = 'SELECT count(*) FROM dbq.jobs';
my $worker;

sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }

sub becomes
{
	my ($query, $expected, $name) = @_;
	return wait_for(sub { $worker->pump; sql($query) }, $expected, $name);
}

sub ends_having_run
{
	my ($expected, $name) = @_;
	becomes($left, 0, 'the queue is worked off');
	is($worker->signal('TERM')->finish, 0, 'the worker ends cleanly');
	return is(join(' ', sort { $a <=> $b } split /\|/, bodies($worker->out)), $expected, $name);
}

sub says
{
	my ($pattern, $name) = @_;
	return wait_for(sub { $worker->err }, $pattern, $name);
}

sql("SELECT dbqueue.create_queue('jobs'), dbqueue.create_queue('quiet')");
connect_to($node);

# This one runs beside the rest, since a server counts as silent only after many seconds.
my $frozen  = DBQueue::Proxy->new($node);
my $patient = work([ qw(--queue quiet -h), $frozen->host, '-p', $frozen->port ], gated('silent'));
enqueue_ids($node, 'quiet', 1, 1);
wait_until_started($patient, 1, 'a command runs');
$frozen->order('strand');
open_gate('silent');

subtest 'a result waits for the server, even past the end of its lease' => sub {
	my $proxy = DBQueue::Proxy->new($node);
	enqueue_ids($node, 'jobs', 1, 3);
	$worker = work([ qw(--queue jobs --tasks 6 -h), $proxy->host, '-p', $proxy->port ], gated('outage'));
	wait_until_started($worker, 3, 'commands run');
	$proxy->order('refuse');
	open_gate('outage');
	says(qr/retrying/, 'the connection is lost');
	is(sql("SELECT dbqueue.extend_lease('jobs', '$_', '1 us')"), 't', 'a lease runs out') for $worker->out =~ /"receipt":"(.*?)"/g;
	$proxy->order('pass');
	ends_having_run('1 2 3', 'and none runs again');
	like($worker->err, qr/the database answers again/, 'the end of the trouble is reported');
};

subtest 'a worker does not take its own message again' => sub {
	my $backends = q{FROM pg_stat_activity WHERE usename = 'app'};
	sql('CREATE ROLE app LOGIN; GRANT SELECT, DELETE ON dbq.jobs TO app');
	enqueue_ids($node, 'jobs', 1, 1);
	$worker = work([qw(--queue jobs --tasks 2 -U app)], gated('own'));
	wait_until_started($worker, 1, 'a command runs');
	becomes("SELECT string_agg(wait_event_type, ' ' ORDER BY wait_event_type) $backends", 'Client Extension',
		'one connection waits for more');

	# The connection that takes comes back, while the one that extends is held up.
	my $settler = sql("SELECT pid $backends AND wait_event_type IS DISTINCT FROM 'Extension'");
	my ($receipt) = $worker->out =~ /"receipt":"(.*?)"/;
	sql(<<~"SQL");
		ALTER ROLE app NOLOGIN;
		SELECT pg_terminate_backend(pid, 100000) $backends AND pid <> $settler;
		SELECT dbqueue.extend_lease('jobs', '$receipt', '1 us');
		SQL
	kill 'STOP', $settler;
	sql('ALTER ROLE app LOGIN');
	becomes("SELECT count(*) $backends AND pid <> $settler", 1, 'it reconnects once the lease has run out');
	kill 'CONT', $settler;
	open_gate('own');
	ends_having_run('1', 'and leaves the message alone');
};

subtest 'a lease that goes to someone else' => sub {
	enqueue_ids($node, 'jobs', 1, 1);
	$worker = work([qw(--queue jobs)], gated('lost'));
	wait_until_started($worker, 1, 'a command runs');
	my ($receipt) = $worker->out =~ /"receipt":"(.*?)"/;
	sql("BEGIN; SELECT dbqueue.release('jobs', '$receipt'); SELECT dbqueue.receive('jobs', 1, '1 day'); COMMIT");
	open_gate('lost');
	says(qr/may be run again: its lease was lost/, 'is reported');
	is($worker->signal('TERM')->finish . sql($left), '01', 'and left to its holder');
	sql("SELECT dbqueue.purge('jobs')");
};

my @synchronous = (qw(--queue jobs -d), "options='-c synchronous_commit=on'");
my $committing  = q{FROM pg_stat_activity WHERE wait_event = 'SyncRep'};

subtest 'the answer to a commit is lost' => sub {
	enqueue_ids($node, 'jobs', 1, 1);
	$worker = work(\@synchronous, 'cat');
	becomes("SELECT pg_terminate_backend(pid, 100000) $committing", 't', 'after it has leased a message');
	becomes("SELECT count(pg_cancel_backend(pid)) $committing; $left", qr/\n0\z/, 'which is done');
	ends_having_run('1', 'once');
	like($worker->out, qr/"msg_attempts":1,/, 'under that very lease');
};

subtest 'a signal comes during that commit' => sub {
	enqueue_ids($node, 'jobs', 1, 1);
	$worker = work(\@synchronous, 'cat');
	becomes("SELECT count(*) $committing", 1, 'a message is being leased');
	$worker->signal('TERM');
	becomes("SELECT count(pg_cancel_backend(pid)) $committing; $left WHERE msg_attempts = 0 AND msg_due IS NOT NULL",
		qr/\n1\z/, 'it is released');
	is($worker->finish . $worker->out, 0, 'and not run');
	sql("SELECT dbqueue.purge('jobs')");
};

subtest 'behind PgBouncer' => sub {
	my $pooler = start_pgbouncer($node, sql('SELECT session_user'));
	enqueue_ids($node, 'jobs', 1, 30);
	$worker = work([ qw(--queue jobs --tasks 4 -h), $pooler ], 'cat');
	becomes($left, 0, 'messages are done');
	sql(q{SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE query LIKE '%''jobs''%' AND pid <> pg_backend_pid()});
	enqueue_ids($node, 'jobs', 31, 40);
	ends_having_run("@{[ 1 .. 40 ]}", 'also after its connections to the server are ended');
};

wait_for(sub { $patient->pump; sql('SELECT count(*) FROM dbq.quiet') }, 0, 'a silent connection is replaced');
is($patient->signal('TERM')->finish . bodies($patient->out), '01', 'and the result arrives');

subtest 'a crash' => sub {
	enqueue_ids($node, 'jobs', 1, 2);
	$worker = work([qw(--queue jobs --tasks 3)], gated('crash'));
	wait_until_started($worker, 2, 'commands run');
	crash($node);
	open_gate('crash');
	enqueue_ids($node, 'jobs', 3, 3);
	ends_having_run('1 2 3', 'repeats nothing');
};

subtest 'a failover' => sub {
	my $standby = new_copy($node, 'standby', has_streaming => 1);
	like(join(':', dbqueue([ qw(work --queue jobs -p), $standby->port, qw(-- cat) ])),
		qr/\A3::.*read-only/, 'a standby alone will not do');

	enqueue_ids($node, 'jobs', 1, 2);
	$worker = work([ qw(--queue jobs --tasks 3 -h), join(',', $standby->host, $node->host), '-p', join(',', $standby->port, $node->port) ],
		gated('failover'));
	my $idle = work([ qw(--queue quiet -d), 'application_name=idle' ], 'cat');
	wait_until_started($worker, 2, 'the primary is found among the hosts');
	becomes(q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'idle' AND wait_event_type = 'Extension'},
		1, 'another worker is idle');
	$node->wait_for_catchup($standby, 'replay', $node->lsn('insert'));
	$node->stop('immediate');
	open_gate('failover');
	says(qr/retrying/, 'the primary is gone');
	wait_for(sub { $idle->err }, qr/retrying/, 'also for the idle worker');
	is($idle->signal('TERM')->finish, 0, 'which ends cleanly without it');

	$standby->promote;
	$node = $standby;
	enqueue_ids($node, 'jobs', 3, 3);
	ends_having_run('1 2 3', 'the results go to the new primary');
};

done_testing();
