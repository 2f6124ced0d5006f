# Behind PgBouncer in transaction mode, each transaction may run in another backend.
use strict;
use warnings FATAL => 'all';

use DBQueue::PgBouncer qw(start_pgbouncer);
use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for_query);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my $node      = new_node('main');
my $port      = $node->port;
my $user      = $node->safe_psql('postgres', 'SELECT session_user');
my $directory = start_pgbouncer($node, $user);

my $pooled = "host=$directory port=$port dbname=postgres user=$user";
my ($alice, $bob, $carol) = map { DBQueue::Session->new($node, connstr => $pooled) } 1 .. 3;
$_->query('BEGIN')  for $alice, $bob, $carol;
$_->query('COMMIT') for $alice, $bob, $carol;

$alice->query(<<~'SQL');
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('jobs', max_attempts => 2, dead_letter => 'dead');
	SELECT dbqueue.create_transfer('ship', 'orders', 'jobs');
	SQL

$bob->send_query(
	q{SELECT pg_backend_pid(), receipt FROM dbqueue.receive('jobs', 1, '1 day', '1 day')});
wait_for_query($node, <<~'SQL', 1, 'a consumer waits');
	SELECT count(*) FROM pg_stat_activity
	WHERE backend_type = 'client backend' AND wait_event_type = 'Extension'
	SQL
$alice->query(q{BEGIN; SELECT dbqueue.enqueue('orders', '0', id => 99); ROLLBACK});
$alice->query(q{SELECT dbqueue.enqueue('orders', '0', id => 1)});
my ($receiver, $receipt) = split /\|/, $bob->wait_result;

my ($extender, $extended) = split /\|/,
  $bob->query("SELECT pg_backend_pid(), dbqueue.extend_lease('jobs', '$receipt', '1 day')");
isnt($extender, $receiver, 'its next statement runs in another backend');
is($extended, 't', 'which can extend the lease');
is( $carol->query(
		q{SELECT count(*) FROM dbqueue.receive('jobs') UNION ALL
	SELECT count(*) FROM dbqueue.receive('jobs') UNION ALL SELECT count(*) FROM dbq.jobs}),
	"0\n0\n1",
	'another client gets neither that message nor one that was rolled back');
is($bob->query("SELECT dbqueue.nack('jobs', '$receipt', delay => '0')"), 't', 'nack works');
$receipt = $carol->query(q{SELECT receipt FROM dbqueue.receive('jobs', lease => '1 day')});
$carol->quit;
is($bob->query("SELECT dbqueue.ack('jobs', '$receipt')"), 't', 'a lease outlasts its client');

$alice->query(<<~'SQL');
	BEGIN;
	SET LOCAL dbqueue.headers = '{"client": "alice"}';
	SELECT dbqueue.enqueue('dead', '0');
	COMMIT;
	SQL
$bob->query(q{SELECT dbqueue.enqueue('dead', '0')}) for 1 .. 3;
is($bob->query('SELECT count(*), count(msg_headers) FROM dbq.dead'), '4|1', 'headers stay with their transaction');

$alice->query(q{SELECT dbqueue.define('queue', 'asked', '{"history": "1 day"}')});
my $once = q{SELECT * FROM dbqueue.enqueue_unique('asked', 'k', '0', id => 7)};
is(join(' ', map { $_->query($once) } $alice, $bob, $alice), '7|enqueued 7|skipped 7|skipped', 'backends share a unique key');
$bob->send_query(q{SELECT state, result FROM dbqueue.track('asked', 7, '1 day')});
wait_for_query($node, <<~'SQL', 1, 'a caller waits for its job');
	SELECT count(*) FROM pg_stat_activity
	WHERE backend_type = 'client backend' AND wait_event_type = 'Extension'
	SQL
$receipt = $alice->query(q{SELECT receipt FROM dbqueue.receive('asked', lease => '1 day')});
$alice->query("SELECT dbqueue.complete('asked', '$receipt', '42')");
is($bob->wait_result, 'done|42', 'and gets its result');

$alice->query('CREATE TABLE done (id bigint); CREATE SEQUENCE ids');
append_to_file("$directory/work.sql", <<~'SQL');
	SELECT dbqueue.enqueue('orders', '0', id => nextval('ids'));
	SELECT msg_id, quote_literal(receipt) AS receipt
	FROM dbqueue.receive('jobs', 1, '1 day', wait => '1 day') \gset
	INSERT INTO done SELECT :msg_id WHERE dbqueue.ack('jobs', :receipt);
	SQL
$node->command_ok(
	[ qw(pgbench --no-vacuum --client=8 --transactions=50), "--file=$directory/work.sql", $pooled ],
	'eight clients share three backends');
is($alice->query('SELECT count(*), count(DISTINCT id) FROM done'),
	'400|400', 'and each message is done once');

$_->quit for $alice, $bob;
done_testing();
