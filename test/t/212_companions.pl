# Companions as workers: idle, in an administrator's way, short of slots, and at shutdown.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('companions', preload => 1, conf => "autovacuum = off\nmax_logical_replication_workers = 0");
my $admin = DBQueue::Session->new($node);
$admin->query(<<~'SQL');
	CREATE TABLE jobs (id int);
	INSERT INTO jobs VALUES (0);
	CREATE FUNCTION handle(m dbqueue.message) RETURNS void LANGUAGE sql
		AS $$ SELECT pg_sleep((m.body -> 'id')::int) $$;
	SELECT dbqueue.create_queue('q');
	SELECT dbqueue.enqueue('q', '{}', delay => '1 h');
	SELECT dbqueue.create_poller('p', 'jobs', 'q', 'delete', polling_interval => '10 ms');
	SELECT dbqueue.create_handler('h', 'q', 'handle');
	SQL
wait_for_query($node, 'SELECT sum(delivered) FROM dbqueue.services', 2, 'a row goes through both services');
wait_for_query($node, q{SELECT n_tup_del FROM pg_stat_user_tables WHERE relname = 'jobs'},
	1, 'a companion flushes its statistics');

# The row is locked before the poller can see it.
$admin->query(q{SELECT dbqueue.pause('p'); INSERT INTO jobs VALUES (0)});
my $locker = DBQueue::Session->new($node);
$locker->query('BEGIN; SELECT FROM jobs FOR UPDATE');
$admin->query(q{SELECT dbqueue.resume('p')});
my $scans = q{SELECT seq_scan FROM pg_stat_user_tables WHERE relname = 'jobs'};
my $before = $admin->query('SELECT pg_current_xact_id()');
wait_for_query($node, "SELECT ($scans) > 20 + " . $admin->query($scans), 't', 'polls go on');
is($admin->query('SELECT pg_current_xact_id()'),
	$before + 1, 'with only a locked row and a delayed message, no transaction id is used');
$locker->quit;

# DROP EXTENSION locks a queue's indexes before its table, and a step the table first.
$admin->query(<<~'SQL');
	CREATE TABLE timeouts (setting text);
	CREATE FUNCTION note(m dbqueue.message) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO timeouts VALUES (current_setting('lock_timeout')) $$;
	SELECT dbqueue.create_queue('r'), dbqueue.create_handler('note', 'r', 'note');
	SQL
my $producer = DBQueue::Session->new($node);
$producer->query(q{SELECT dbqueue.enqueue('r', '0', delay => '1 h')});
$admin->query('BEGIN; ALTER INDEX dbq."r$due" SET TABLESPACE pg_default');
$producer->query(q{SELECT dbqueue.enqueue('r', '0')});
$producer->quit;
wait_for_query($node,
	q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND backend_type ~ 'companion'},
	't', 'a handler waits for an index');
is($admin->query_error('LOCK dbq.r; COMMIT'), '', 'and gives way to a lock on its table');
unlike(slurp_file($node->logfile), qr/deadlock detected/, 'before there is a deadlock');
wait_for_query($node, 'TABLE timeouts', 0, "the function then runs, with its owner's lock_timeout");

$admin->query(<<~'SQL');
	CREATE SEQUENCE calls;
	SELECT dbqueue.create_queue('once');
	CREATE UNIQUE INDEX ON dbq.once (msg_id);
	CREATE OR REPLACE FUNCTION note(m dbqueue.message) RETURNS void LANGUAGE sql
		AS $$ SELECT dbqueue.enqueue('once', to_jsonb(nextval('calls')), id => 1) $$;
	SQL
$admin->query(q{BEGIN; SELECT dbqueue.enqueue('once', '0', id => 1), dbqueue.flush()});
$node->safe_psql('postgres', q{SELECT dbqueue.enqueue('r', '0')});
wait_for_query($node, q{SELECT count(*) FROM pg_locks WHERE NOT granted AND waitstart < now() - interval '1 s'},
	1, 'what it enqueues may wait as long, at commit');
$admin->query('ROLLBACK');
wait_for_query($node, 'SELECT body FROM dbq.once', 1, 'so it is called only once');
$admin->query(q{SELECT dbqueue.drop_service('note')});

$admin->query('INSERT INTO jobs VALUES (3600)');
wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'PgSleep'}, 1, 'a call sleeps');
$admin->quit;

# The launcher, the QTM and one companion.
$node->append_conf('postgresql.conf', 'max_worker_processes = 3');
$node->restart;
wait_for_query(
	$node,
	q{SELECT bool_or(problem ~ 'waiting for a free background worker slot') FROM dbqueue.health
	  WHERE entity IN ('poller p', 'handler h')},
	't', 'a fast shutdown ends the call, and a missing slot shows in the health view');

done_testing();
