# The messages of a committed prepared transaction are a backlog even before a QTM has numbered them.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for_query);
use PostgreSQL::Test::Utils ();
use Test::More;

my $node    = new_node('main', preload => 1);
my $session = DBQueue::Session->new($node);
my $url     = 'ipc://' . PostgreSQL::Test::Utils::tempdir_short() . '/q';
my $backlog = q{SELECT backlog, oldest_age IS NOT NULL FROM dbqueue.services WHERE name = 'ship'};

$session->query(<<~"SQL");
	SELECT dbqueue.create_queue('q', role => 'source'), dbqueue.create_queue('plant');
	SELECT dbqueue.stop_qtm('default');
	SELECT dbqueue.create_transfer('ship', 'q', 'plant');
	SELECT dbqueue.create_publisher('feed', 'q', '$url', certified => true);
	SELECT dbqueue.add_listener('feed', name) FROM unnest('{a,b}'::text[]) name;
	BEGIN;
	SELECT dbqueue.enqueue('q', '0', id => n) FROM generate_series(1, 3) n;
	PREPARE TRANSACTION 'few';
	SQL
is($session->query($backlog), '0|f', 'nothing waits while the transaction is prepared');

$session->query(q{COMMIT PREPARED 'few'});
is($session->query('SELECT count(*) FROM dbq.q WHERE msg_no < 0'), 3, 'its commit numbers nothing');
is($session->query($backlog), '3|t', 'but the transfer has a backlog');
is($session->query('SELECT backlog FROM dbqueue.listeners'), "3\n3", 'and so has each listener');
like($session->query_error("BEGIN; SELECT dbqueue.$_; ROLLBACK"), qr/HINT: .*force/, "$_ needs force")
  for q{drop_service('ship')}, q{drop_listener('feed', 'a')};

# More than a census counts along the index.
$session->query(<<~'SQL');
	SELECT dbqueue.enqueue('q', '0', id => 0);
	BEGIN;
	SELECT dbqueue.enqueue('q', '0', id => n) FROM generate_series(4, 5000) n;
	PREPARE TRANSACTION 'many';
	COMMIT PREPARED 'many';
	SQL
is($session->query($backlog), '5001|t', 'a long backlog counts them too, beside numbered ones');

$session->query(q{SELECT dbqueue.start_qtm('default')});
wait_for_query($node, $backlog, '0|f', 'the QTM clears it');
is($session->query('SELECT count(*) FROM dbq.plant'), 5001, 'and all have arrived');

$session->quit;
done_testing();
