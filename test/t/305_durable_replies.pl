# A reply waits for the synchronous standby, and idle services write nothing.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Test           qw(new_node wait_for_query);
use PostgreSQL::Test::Utils ();
use Test::More;

my $node      = new_node('main', preload => 1, init => { allows_streaming => 1 }, conf => "autovacuum = off\n");
my $directory = PostgreSQL::Test::Utils::tempdir_short();
my ($secret, $group_secret) = split ' ', $node->safe_psql('postgres', <<~"SQL");
	SELECT dbqueue.create_queue('q', role => 'source');
	SELECT dbqueue.create_queue('jobs');
	SELECT dbqueue.create_publisher('feed', 'q', 'ipc://$directory/feed', true);
	SELECT dbqueue.add_listener('feed', 'a');
	SELECT dbqueue.create_worker_group('pool', 'jobs', 'ipc://$directory/pool');
	SELECT FROM dbqueue.enqueue('q', '1');
	SQL
my $listener = DBQueue::Client->new("ipc://$directory/feed", listener => 'a', secret => $secret);
my $worker   = DBQueue::Client->new("ipc://$directory/pool", worker   => 'w', secret => $group_secret);

$listener->ask(op => 'fetch');
wait_for_query($node, 'SELECT sent FROM dbqueue.listeners', 1, 'the message is marked as sent');

my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';
my $before   = $node->safe_psql('postgres', $next_xid);
for (1 .. 10)
{
	$listener->ask(op => 'fetch', after => 1, wait_ms => 10);
	$worker->ask(op => 'take', wait_ms => 10);
}
is($node->safe_psql('postgres', $next_xid), $before, 'requests that find nothing use no transaction id');

$node->safe_psql('postgres', "ALTER SYSTEM SET synchronous_standby_names = 'absent'");
$node->restart;
$listener = DBQueue::Client->new("ipc://$directory/feed", listener => 'a', secret => $secret);
$listener->send_request(op => 'confirm', upto => 1);
wait_for_query($node, "SELECT wait_event FROM pg_stat_activity WHERE backend_type = 'dbqueue qtm'",
	'SyncRep', 'a confirmation waits for the standby');
ok($node->stop('fast'), 'which does not hold up a shutdown');
is($listener->reply, undef, 'and it is never answered');

done_testing();
