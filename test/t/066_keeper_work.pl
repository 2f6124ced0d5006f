# The keeper visits the queues that have work, and finds what a lower max_attempts has made spent.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(enqueue_ids new_node wait_for_ids wait_for_query);
use Test::More;

my $node       = new_node('main', preload => 1);
my $sql        = sub { $node->safe_psql('postgres', @_) };
my $keepers    = q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'dbqueue keeper'};
my $idle_scans = q{SELECT sum(idx_scan) FROM pg_stat_user_indexes WHERE relname LIKE 'idle%'};

$sql->(<<~'SQL');
	SELECT dbqueue.create_queue('idle' || n) FROM generate_series(1, 10) n;
	SELECT dbqueue.create_queue('brief'), dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('jobs', max_attempts => 5, dead_letter => 'dead');
	SQL
$node->restart;
wait_for_query($node, "SELECT ($idle_scans) > 0 AND ($keepers) = 0", 't', 'after a restart every queue is swept');

my $before = $sql->($idle_scans);
$sql->(q{SELECT count(*) FROM dbqueue.enqueue_batch('brief', array_fill('0'::jsonb, '{5000}'), ttl => '1 us')});
wait_for_query($node, "SELECT count(*) + ($keepers) FROM dbq.brief", 0, 'a keeper has come and gone');
is($sql->($idle_scans), $before, 'without a look at the idle queues');

# The messages in question lie behind more delayed ones than one step looks at.
enqueue_ids($node, 'jobs', 1, 5);
my $receipt = $sql->(<<~'SQL');
	DO $$
	BEGIN
		PERFORM FROM dbqueue.enqueue_batch('jobs', array_fill('0'::jsonb, '{11000}'), delay => '1 h');
		PERFORM dbqueue.nack('jobs', receipt, '0') FROM dbqueue.receive('jobs', 4) WHERE msg_id < 4;
		PERFORM dbqueue.receive('jobs', id => 1, lease => '1 us');
		PERFORM dbqueue.nack('jobs', receipt, '1 d') FROM dbqueue.receive('jobs', id => 2);
	END $$;
	SELECT receipt FROM dbqueue.receive('jobs', id => 3, lease => '1 d');
	SQL
$sql->(q{SELECT dbqueue.set_option('queue', 'jobs', 'max_attempts', 2)});
wait_for_ids($node, 'dead', [ 1, 2 ], 'a lease that has run out and a message in backoff are now spent');
wait_for_query($node, 'SELECT msg_no FROM dbq.jobs WHERE msg_lease < 0', qr/^\d+$/, 'a running lease is the last');
is($sql->("SELECT dbqueue.ack('jobs', '$receipt')"), 't', 'and its receipt still works');
is($sql->('SELECT count(*) FROM dbq.jobs'), 11_002, 'the others stay');

done_testing();
