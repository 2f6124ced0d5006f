# dbqueue.headers, when it is set before the library is loaded, or for a whole server or database.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = new_node('main');
my $send = q{SELECT FROM dbqueue.enqueue('q', '0');};
my $read = q{SELECT coalesce(msg_headers::text, 'none') FROM dbqueue.dequeue('q', 10)};

$node->safe_psql('postgres', q{CREATE ROLE app LOGIN; GRANT CREATE ON SCHEMA dbq, public TO app});
my $app = DBQueue::Session->new($node, user => 'app');
$app->query(q{SELECT dbqueue.create_queue('q')});

my $fresh = DBQueue::Session->new($node, user => 'app');
$fresh->query(qq{BEGIN; SET LOCAL dbqueue.headers = '{"a": 1}'; $send COMMIT; $send});
is($app->query($read), qq{{"a": 1}\nnone}, 'a value from before the library was loaded counts, until its transaction ends');
$fresh->quit;

$fresh = DBQueue::Session->new($node, user => 'app');
$fresh->query(qq(SET dbqueue.headers = '{"a": '; $send));
like($fresh->notices, qr/WARNING:.*invalid value for parameter "dbqueue.headers"/, 'a bad one gives a warning');
is($app->query($read), 'none', 'and the message goes without it');
$_->quit for $fresh, $app;

$node->append_conf('postgresql.conf', qq{shared_preload_libraries = dbqueue\ndbqueue.headers = '{"from": "server"}'});
$node->restart;
$node->append_conf('postgresql.conf', q(dbqueue.headers = '{"from": '));
$node->reload;
wait_for(sub { slurp_file($node->logfile) =~ /contains errors; unaffected changes were applied/ ? 1 : 0 },
	1, 'a bad value in the configuration is logged');
is($node->safe_psql('postgres', "$send $read"), '{"from": "server"}', 'and the server goes on with the old one');

$node->safe_psql('postgres', q{ALTER DATABASE postgres SET dbqueue.headers = '{"from": "database"}'});
$node->safe_psql('postgres', <<~'SQL', extra_params => ['--username=app']);
	SELECT dbqueue.create_queue('log', role => 'source'), dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('expiring', dead_letter => 'dead');
	SELECT dbqueue.define('queue', 'work', '{"backoff": ["1 day"]}');
	CREATE TABLE jobs (id int PRIMARY KEY);
	INSERT INTO jobs VALUES (1);
	CREATE FUNCTION pass_on(message dbqueue.message) RETURNS void LANGUAGE plpgsql AS $$
	BEGIN
		IF message.msg_id = 1 THEN
			PERFORM set_config('dbqueue.headers', '{"from": "handler"}', true);
		END IF;
		ASSERT message.msg_id <> 3;
		PERFORM dbqueue.enqueue('q', '0', subject => 'handled ' || message.msg_id);
	END $$;

	SET dbqueue.headers = '';
	SELECT dbqueue.enqueue('log', '0', subject => 'transferred'), dbqueue.enqueue('expiring', '0', ttl => '1 ms');
	SELECT dbqueue.enqueue('work', '0', id => n) FROM generate_series(1, 3) n;
	SELECT dbqueue.create_transfer('t', 'log', 'q'), dbqueue.create_handler('h', 'work', 'pass_on');
	SELECT dbqueue.create_poller('p', 'jobs', 'q', 'delete', subject => 'polled');
	SQL
wait_for_query($node, 'SELECT msg_subject, msg_headers FROM dbq.q ORDER BY 1', <<~'ROWS' =~ s/\n$//r,
	handled 1|{"from": "handler"}
	handled 2|{"from": "database"}
	polled|
	transferred|
	ROWS
	'services ignore it, but what a handler enqueues gets it');
wait_for_query($node, q{SELECT msg_headers - 'dead_letter' FROM dbq.dead}, '{}', 'the keeper ignores it');
wait_for_query($node, q{SELECT msg_attempts, msg_due > now() + '23 h' FROM dbq.work},
	'1|t', 'a handler that fails waits as the queue says');

done_testing();
