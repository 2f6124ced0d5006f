# Several QTMs wait for a synchronous standby at once. On a server with assertions, no two of them may
# wait for the same place in the WAL.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(new_copy new_node wait_for_query);
use Test::More;

my $node    = new_node('main', preload => 1, init => { allows_streaming => 1 });
my $sockets = PostgreSQL::Test::Utils::tempdir_short();
my @names   = qw(first second third);

for my $name (@names)
{
	$node->safe_psql('postgres', <<~"SQL");
		SELECT dbqueue.create_qtm('$name'), dbqueue.create_queue('$name', role => 'source');
		SELECT dbqueue.create_publisher('$name', '$name', 'ipc://$sockets/$name', qtm => '$name');
		SELECT dbqueue.pause('$name');
		SQL
}
my $standby = new_copy($node, 'standby', has_streaming => 1);
$standby->stop;
$node->append_conf('postgresql.conf', q{synchronous_standby_names = 'standby'});
$node->restart;

# One transaction, so that all the queues have the same last commit.
$node->safe_psql('postgres', <<~'SQL');
	CHECKPOINT;
	SET synchronous_commit = local;
	SELECT dbqueue.enqueue(name, '0'), dbqueue.resume(name) FROM dbqueue.services;
	SQL
wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE wait_event = 'SyncRep'}, 3, 'each QTM waits');
is($node->safe_psql('postgres', 'SELECT sum(delivered) FROM dbqueue.services'), 0, 'and sends nothing');
$standby->start;
wait_for_query($node, 'SELECT sum(delivered) FROM dbqueue.services', 3, 'until the standby has the messages');
unlike(PostgreSQL::Test::Utils::slurp_file($node->logfile), qr/TRAP|terminated by signal/, 'nothing has crashed');

done_testing();
