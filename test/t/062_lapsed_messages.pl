# Messages that have expired neither keep a waiter busy, nor are kept by it.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(enqueue_ids new_node wait_for_ids wait_for_query);
use Test::More;

my $node = new_node('main', preload => 1);
my ($admin, $waiter) = map { DBQueue::Session->new($node) } 1 .. 2;
my $is_asleep = 'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $waiter->pid;
my $wait      = q{SELECT msg_id FROM dbqueue.dequeue('jobs', wait => '1 hour')};
my $scans     = q{SELECT pg_stat_get_xact_numscans('dbq."jobs$no"'::regclass)};

$admin->query(<<~'SQL');
	CREATE ROLE alice;
	SELECT dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('spare');
	SELECT dbqueue.create_queue('jobs', dead_letter => 'dead');
	ALTER TABLE dbq.jobs OWNER TO alice;
	GRANT INSERT ON dbq.spare TO alice;
	SELECT dbqueue.enqueue('jobs', '0', id => 1, ttl => '1 us');
	SQL

my $looks = $waiter->query(<<~"SQL");
	BEGIN;
	SELECT FROM dbqueue.dequeue('jobs', wait => '2 s');
	$scans;
	COMMIT;
	SQL
cmp_ok($looks =~ s/\s//gr, '<=', 8, 'a message with no dead-letter queue to go to is not polled');
wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'dbqueue keeper'},
	0, 'nor does the keeper stay for it');

# The waiter is woken at the commit, while the keeper has yet to start.
$waiter->send_query($wait);
wait_for_query($node, $is_asleep, 'Extension', 'a consumer waits');
$admin->query(q{SELECT dbqueue.set_option('queue', 'jobs', 'dead_letter', 'spare'::text)});
wait_for_ids($node, 'spare', [1], 'the dead letter does not wait for that consumer to commit');
is($admin->query_error(q{BEGIN; SET LOCAL lock_timeout = '10 s'; LOCK dbq.jobs, dbq.spare; COMMIT}),
	'', 'which holds no lock');
enqueue_ids($node, 'jobs', 2, 2);
is($waiter->wait_result, 2, 'and gets the next message');

like($waiter->query(<<~"SQL"), qr/^4\n0\z/m, 'one that need not sleep retires what it passes');
	BEGIN;
	SELECT FROM dbqueue.enqueue('jobs', '0', id => 3, ttl => '1 us');
	SELECT FROM dbqueue.enqueue('jobs', '0', id => 4);
	SELECT dbqueue.flush();
	$wait;
	SELECT count(*) FROM dbq.jobs;
	COMMIT;
	SQL

$_->quit for $admin, $waiter;
done_testing();
