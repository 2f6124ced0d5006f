# Handlers: whatever one call does affects only its own message.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for_query);
use Test::More;

my $node = new_node('handlers', preload => 1);
my $admin = DBQueue::Session->new($node);
my $superuser = $admin->query('SELECT current_user');
$admin->query(<<~'SQL');
	CREATE ROLE friend;
	CREATE ROLE app LOGIN IN ROLE friend;
	CREATE ROLE heir;
	GRANT CREATE ON SCHEMA dbq, public TO app;
	SQL

my $app = DBQueue::Session->new($node, user => 'app');
$app->query(<<~'SQL');
	CREATE TABLE done (id bigint UNIQUE DEFERRABLE INITIALLY DEFERRED, who name DEFAULT current_user,
					   attempts int, place serial);
	GRANT ALL ON done, done_place_seq TO PUBLIC;
	CREATE FUNCTION handle(m dbqueue.message) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		INSERT INTO done (id, attempts) VALUES (m.msg_id, m.msg_attempts);
		EXECUTE m.body #>> '{}';
	END $$;

	CREATE TABLE late (statement text);
	CREATE FUNCTION run_late() RETURNS trigger LANGUAGE plpgsql AS
		'BEGIN EXECUTE NEW.statement; RETURN NULL; END';
	CREATE CONSTRAINT TRIGGER late AFTER INSERT ON late INITIALLY DEFERRED
	FOR EACH ROW EXECUTE FUNCTION run_late();

	SELECT dbqueue.create_queue('dead'), dbqueue.create_queue('q', max_attempts => 1, dead_letter => 'dead');
	SELECT dbqueue.create_handler('h', 'q', 'handle');
	SQL

my $last_id = 0;

# Enqueues a message whose handling runs the statement, and returns its id.
sub put
{
	my ($statement) = @_;
	$last_id++;
	$admin->query("SELECT dbqueue.enqueue('q', to_jsonb(\$s\$$statement\$s\$::text), id => $last_id)");
	return $last_id;
}

sub handled
{
	my ($id, $name, $who) = @_;
	return wait_for_query($node, "SELECT who FROM done WHERE id = $id", $who // 'app', $name);
}

sub status_is
{
	my ($expected, $name) = @_;
	return wait_for_query($node, q{SELECT state, last_error FROM dbqueue.services WHERE name = 'h'},
		$expected, $name);
}

sub companions_are
{
	my ($expected, $name) = @_;
	return wait_for_query($node,
		q{SELECT string_agg(usename, ',') FROM pg_stat_activity WHERE backend_type = 'dbqueue companion'},
		$expected, $name);
}

sub start_sleeper
{
	my $id = put('SELECT pg_sleep(3600)');
	wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'},
		1, 'a call sleeps');
	return $id;
}

handled(put('SELECT'), 'the function runs as the owner, with the owner\'s search_path');
is($admin->query('SELECT attempts, (SELECT count(*) FROM dbq.q) FROM done'), '1|0', 'and the message is gone');
companions_are('app', 'in one process');

for my $case (
	[ 'an error', 'SELECT 1 / 0', qr/division by zero/ ],
	[ 'a deferred constraint', 'INSERT INTO done VALUES (1)', qr/duplicate key/ ],
	[ 'SET ROLE', qq{SET ROLE "$superuser"}, qr/permission denied/ ],
	[ 'SET SESSION AUTHORIZATION', qq{SET SESSION AUTHORIZATION "$superuser"}, qr/permission denied/ ],
	[ 'RESET ROLE', 'RESET ROLE; RESET SESSION AUTHORIZATION; TABLE pg_authid', qr/permission denied/ ],
	[ 'a deferred trigger', q{INSERT INTO late VALUES ('ALTER ROLE app SUPERUSER')}, qr/superuser|denied/ ],
	[ 'a cancellation', 'SELECT pg_cancel_backend(pg_backend_pid()), pg_sleep(3600)', qr/canceling/ ],
	[ 'a failed commit', 'DECLARE c CURSOR WITH HOLD FOR SELECT 1 / n FROM generate_series(0, 1) n', qr/zero/ ],
	[ 'ending the process', 'SELECT pg_terminate_backend(pg_backend_pid()), pg_sleep(3600)', qr/process ended/ ])
{
	my ($name, $statement, $reason) = @$case;
	my $id = put($statement);
	handled(put('SELECT'), "the next message is handled after $name");
	wait_for_query($node, "SELECT msg_headers #>> '{dead_letter,reason}' FROM dbq.dead WHERE msg_id = $id",
		$reason, "$name makes a dead letter");
	is($admin->query("SELECT count(*) FROM done WHERE id = $id"), 0, 'whose work is undone');
}
status_is(qr/^running\|message \d+: .*process ended/, 'the status shows the last failure');

handled(put('SET ROLE friend; SET search_path = nowhere; SET default_transaction_read_only = on'),
	'a call may change settings');
handled(put('SELECT'), 'which the next does not inherit');

# A sleeping call holds up neither other messages nor administrators.
my $sleeper = start_sleeper();
handled(put('SELECT'), 'another message passes it');
$app->query(q{SELECT dbqueue.set_option('handler', 'h', 'timeout', interval '100 ms')});
my $slow = put('SELECT pg_sleep(3600)');
wait_for_query($node, "SELECT msg_headers #>> '{dead_letter,reason}' FROM dbq.dead WHERE msg_id = $slow",
	qr/timeout/, 'a call that outlasts the timeout fails');
$app->query(<<~'SQL');
	SELECT dbqueue.set_option('handler', 'h', 'timeout', NULL::text);
	SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE wait_event = 'PgSleep';
	SQL
wait_for_query($node, "SELECT count(*) FROM dbq.dead WHERE msg_id = $sleeper", 1, 'the sleeper is cancelled');
companions_are('app', 'and the second process leaves');

my $stopped = put('SELECT pg_sleep(3600) WHERE NOT EXISTS (TABLE late)');
wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'}, 1, 'a call sleeps');

# The next QTM is there before the call has ended.
my ($companion, $qtm) = split /[|]/,
  $admin->query(q{SELECT a.pid, q.pid FROM pg_stat_activity a, dbqueue.qtms q WHERE wait_event = 'PgSleep'});
kill 'STOP', $companion;
$admin->query("SELECT pg_terminate_backend($qtm); INSERT INTO late VALUES ('SELECT')");
wait_for_query($node, "SELECT count(*) FROM dbqueue.qtms WHERE state = 'primary' AND pid <> $qtm", 1, 'its QTM is replaced');
status_is(qr/^running/, 'and keeps the handler');
kill 'CONT', $companion;
wait_for_query($node, "SELECT count(*) FROM dbq.q WHERE msg_id = $stopped", 0, 'the call is cut short');
is($admin->query("SELECT attempts FROM done WHERE id = $stopped"), 1, 'which is not held against the message');

$app->query(q{SELECT dbqueue.set_option('queue', 'q', 'max_attempts', 5)});
my $flaky = put('SELECT 1 / (attempts - 1) FROM done WHERE place = lastval()');
wait_for_query($node, "SELECT attempts FROM done WHERE id = $flaky", 2, 'a failed message is tried again');

$app->query(q{SELECT dbqueue.pause('h')});
my $waiting = put('SELECT');
companions_are('', 'a paused handler has no process');
$app->query(q{ALTER FUNCTION handle RENAME TO hidden; SELECT dbqueue.resume('h')});
status_is(qr/^retrying\|function public.handle.* does not exist/, 'a missing function shows in the status');
$app->query('ALTER TABLE dbq.q ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
$app->query(q{ALTER FUNCTION hidden RENAME TO handle; SELECT dbqueue.resume('h')});
status_is(qr/^retrying\|.*row-level security/, 'so does row-level security');
is($admin->query('SELECT msg_id, msg_attempts FROM dbq.q'), "$waiting|0", 'neither costs an attempt');
$app->query(q{ALTER TABLE dbq.q DISABLE ROW LEVEL SECURITY; SELECT dbqueue.resume('h')});
handled($waiting, 'it goes on');
$app->query(q{BEGIN; SELECT dbqueue.drop_service('h'); ROLLBACK});
is($admin->query(q{SELECT delivered FROM dbqueue.services}),
	$admin->query('SELECT count(*) FROM done'), 'delivered counts the calls that succeeded, also after a drop that is undone');

$admin->query('REVOKE CONNECT ON DATABASE postgres FROM PUBLIC; GRANT CONNECT ON DATABASE postgres TO app');
$admin->query('ALTER TABLE dbq.q OWNER TO heir');
status_is(qr/^retrying\|its owner, role "heir", may not (log in|connect)/, 'an owner who cannot connect');
$admin->query(q{ALTER ROLE heir LOGIN; GRANT CONNECT ON DATABASE postgres TO heir; SELECT dbqueue.resume('h')});
handled(put('SELECT'), 'the handler follows its queue to a new owner', 'heir');
companions_are('heir', 'and leaves no process behind');

start_sleeper();
$admin->quit;
$app->quit;
$node->safe_psql('template1', 'DROP DATABASE postgres');
is($node->safe_psql('template1', q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'}),
	0, 'DROP DATABASE gets past a sleeping call');

done_testing();
