# A waiting consumer holds no snapshot if its statement has no use for one. Else health names it.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for_query);
use Test::More;

my $node = new_node('main', conf => 'dbqueue.health_max_age = 0');
my $admin = DBQueue::Session->new($node);
$admin->query(<<~'SQL');
	CREATE ROLE app LOGIN;
	GRANT CREATE ON SCHEMA dbq, dbq_type, public TO app;
	SQL

my $waiter = DBQueue::Session->new($node, user => 'app');
my $pid    = $waiter->pid;
$waiter->query(<<~'SQL');
	SELECT dbqueue.create_message_type('job', 'n int');
	SELECT dbqueue.create_queue('jobs', '{job}', 'visible');
	CREATE TABLE notes (note text) WITH (autovacuum_enabled = off);
	CREATE FUNCTION first_note() RETURNS text STABLE LANGUAGE plpgsql PARALLEL SAFE
		AS 'BEGIN RETURN (SELECT min(note) FROM notes); END';
	CREATE FUNCTION next_job() RETURNS bigint LANGUAGE plpgsql AS $$
	DECLARE
		job record;
	BEGIN
		FOR job IN SELECT * FROM dbqueue.dequeue('jobs', wait => '1 h') LOOP
			RETURN job.msg_id;
		END LOOP;
	END $$;
	SQL

# While the statement waits, the only note is deleted and vacuumed.
sub check_wait
{
	my ($name, $sql, $keeps_rows, $result) = @_;

	$admin->query(q{INSERT INTO notes VALUES ('kept')});
	$waiter->send_query($sql);
	wait_for_query($node, "SELECT wait_event FROM pg_stat_activity WHERE pid = $pid", 'Extension', "$name waits");
	$admin->query('DELETE FROM notes; VACUUM notes');
	is($admin->query(q{SELECT pg_relation_size('notes') > 0}),
		$keeps_rows ? 't' : 'f', $keeps_rows ? 'with its snapshot' : 'and keeps no dead row');
	is($admin->query("SELECT count(*) FROM dbqueue.health WHERE problem LIKE 'the consumer of pid $pid %'"),
		$keeps_rows, 'health agrees');
	$admin->query('SELECT dbq.enq_jobs(7, msg_id => 1)');
	is($waiter->wait_result, $result, 'and its result is right');
	return;
}

my $dequeue = q{dbqueue.dequeue('jobs', wait => '1 h')};

check_wait('dequeue', "SELECT msg_id, body ->> 'n' FROM $dequeue", 0, '1|7');
check_wait('a call with no FROM', "SELECT $dequeue \\gset", 0, '');
check_wait('a typed function', q{SELECT sum(n) FROM dbq.deq_jobs(wait => '1 h')}, 0, '7');
check_wait('receive in a transaction',
	q{BEGIN; SELECT to_jsonb(m) -> 'body' FROM dbqueue.receive('jobs', lease => '1 d', wait => '1 h') m; COMMIT},
	0, '{"n": 7}');
check_wait('a join',            "SELECT note FROM $dequeue m JOIN notes ON length(note) > m.msg_id", 1, 'kept');
check_wait('a subquery',        "SELECT (SELECT note FROM notes) FROM $dequeue",                     1, 'kept');
check_wait('a stable function', "SELECT first_note() FROM $dequeue",                                 1, 'kept');
check_wait('a built-in query',
	"SELECT table_to_xml('notes', false, false, '')::text ~ 'kept' FROM $dequeue", 1, 't');
check_wait('a call beside a cursor',
	"BEGIN; DECLARE c CURSOR FOR TABLE notes; SELECT msg_id FROM $dequeue; FETCH c; COMMIT", 1, "1\nkept");
check_wait('a loop in a function', 'SELECT next_job(), first_note()', 1, '1|kept');

$admin->query(q{SELECT dbqueue.create_token_group('one'); GRANT USAGE ON dbq."one$tokens" TO app});
$admin->query(q{SELECT dbqueue.acquire_token('one', 'first')});
$waiter->send_query(q{SELECT dbqueue.acquire_token('one', 'second', wait => '1 h')});
wait_for_query($node, "SELECT wait_event, backend_xmin FROM pg_stat_activity WHERE pid = $pid",
	'Extension|', 'a wait for a token holds no snapshot either');
$admin->query(q{SELECT dbqueue.release_token('one')});
like($waiter->wait_result, qr/^\d+$/, 'and gets it');

$_->quit for $admin, $waiter;
done_testing();
