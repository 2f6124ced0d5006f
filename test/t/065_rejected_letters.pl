# A message that an index of the dead-letter queue rejects waits, and holds up no other.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Session;
use DBQueue::Test           qw(drain_ids enqueue_ids new_node wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils ();
use Test::More;

my $node = new_node('main', preload => 1);
$node->safe_psql('postgres', <<~'SQL');
	CREATE ROLE app LOGIN;
	CREATE ROLE stranger;
	GRANT CREATE ON SCHEMA dbq, public TO app;
	GRANT EXECUTE ON FUNCTION dbqueue.create_worker_group TO app;
	SQL

my $app = DBQueue::Session->new($node, user => 'app');
$app->query(<<~'SQL');
	SELECT dbqueue.create_queue('dead');
	CREATE UNIQUE INDEX one_each ON dbq.dead (msg_id);
	CREATE INDEX numbers ON dbq.dead (((body #>> '{}')::int));
	SELECT dbqueue.create_queue(q, max_attempts => 1, dead_letter => 'dead') FROM unnest('{jobs,handled,pooled}'::text[]) q;
	SQL

sub problem_of
{
	my ($queue, $role) = @_;
	return "SET ROLE $role; SELECT problem FROM dbqueue.health WHERE entity = '$queue' AND severity = 'error'";
}

$app->query(<<~'SQL');
	BEGIN;
	SELECT dbqueue.enqueue('jobs', body, id => id, ttl => '1 us')
	FROM (VALUES (1, '1'::jsonb), (2, '"secret"'), (1, '1'), (3, '3')) m (id, body);
	SELECT dbqueue.enqueue('jobs', '4', id => 4);
	COMMIT;
	SQL
is(drain_ids($node, 'jobs'), 4, 'a consumer gets the message behind them');
wait_for_ids($node, 'dead', [ 1, 3 ], 'the others become dead letters');
wait_for_query($node, problem_of('jobs', 'app'),
	qr/^message 2 cannot become a dead letter: .*integer: "secret"/, 'health names the first, and why');
is($node->safe_psql('postgres', problem_of('jobs', 'stranger')),
	'message 2 cannot become a dead letter', 'but quotes it only to those who may read the queue');
$app->query(q{SELECT dbqueue.discard('jobs', 2)});
wait_for_query($node, problem_of('jobs', 'app'), qr/^message 3 .*"one_each"/, 'and then the next');

$app->query(<<~'SQL');
	SELECT count(*) FROM dbqueue.enqueue_batch('jobs', array_fill('"text"'::jsonb, '{1100}'), ttl => '1 us');
	SELECT dbqueue.enqueue('jobs', '5', id => -5, ttl => '1 us');
	SQL
wait_for_ids($node, 'dead', [ 1, 3, -5 ], 'more of them than one step takes hold up no other');

$app->query(<<~'SQL');
	CREATE FUNCTION fail(m dbqueue.message) RETURNS int RETURN 1 / (m.body #>> '{}')::int;
	SELECT dbqueue.enqueue('handled', '"text"', id => -6), dbqueue.enqueue('handled', '0', id => -7),
		dbqueue.enqueue('handled', '1', id => -8);
	SELECT dbqueue.create_handler('h', 'handled', 'fail');
	SQL
wait_for_ids($node, 'handled', [-6], 'nor does one that a handler has failed');
wait_for_query($node, problem_of('handled', 'app'), qr/^message 1 cannot become/, 'which health names too');
is($app->query(q{SELECT state FROM dbqueue.inspect('handled')}), 'spent', 'and inspect does not call ready');

my $url    = 'ipc://' . PostgreSQL::Test::Utils::tempdir_short() . '/pool';
my $secret = $app->query("SELECT dbqueue.create_worker_group('pool', 'pooled', '$url', '1 h')");
my ($failing, $waiting) = map { DBQueue::Client->new($url, worker => $_, secret => $secret) } qw(a b);

enqueue_ids($node, 'pooled', 1, 1);
my $receipt = $failing->ask(op => 'take', wait_ms => 30_000)->{messages}[0]{receipt};
$waiting->send_request(op => 'take', wait_ms => 30_000);
wait_for_query($node, 'SELECT count(*) FROM dbqueue.workers', 2, 'a second worker waits');
is($failing->ask(op => 'fail', receipts => [$receipt])->{error}{code}, '23505', 'a worker is told of a rejection');
enqueue_ids($node, 'pooled', 9, 9);
is($waiting->reply->{messages}[0]{msg_id}, 9, 'and the other is not');

$app->query(q{DROP INDEX dbq.one_each, dbq.numbers; SELECT dbqueue.set_option('queue', 'jobs', 'capacity', 5000)});
wait_for_query($node, 'SELECT count(*) FROM dbq.jobs', 0,  'without the indexes they move');
wait_for_query($node, problem_of('jobs', 'app'),       '', 'and health is content');

$app->quit;
done_testing();
