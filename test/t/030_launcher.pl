# QTMs start by themselves in every database, with and without preloading.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(crash enqueue_ids new_node wait_for_ids wait_for_query);
use Test::More;

my @databases = qw(postgres second third);
my $processes = 'SELECT count(pid) FROM dbqueue.qtms';

for my $preload (0, 1)
{
	my $mode = $preload ? 'preloaded' : 'not preloaded';
	my $node =
	  new_node("preload_$preload", preload => $preload, conf => 'restart_after_crash = on');
	my $sent = 0;

	my $check_all = sub {
		my ($when) = @_;
		$sent++;
		for my $database (@databases)
		{
			enqueue_ids($node, 'orders', $sent, $sent, dbname => $database);
			wait_for_ids(
				$node, 'plant',
				[ 1 .. $sent ],
				"$mode, $when: $database transfers",
				dbname => $database);
		}
	};

	is($node->safe_psql('postgres', $processes), 0, "$mode: no QTM runs without a service");
	for my $database (@databases)
	{
		if ($database ne 'postgres')
		{
			$node->safe_psql('postgres', "CREATE DATABASE $database");
			$node->safe_psql($database,  'CREATE EXTENSION dbqueue');
		}
		$node->safe_psql($database, <<~'SQL');
			SELECT dbqueue.create_queue('orders', role => 'source');
			SELECT dbqueue.create_queue('plant');
			SELECT dbqueue.create_transfer('ship', 'orders', 'plant');
			SQL
	}
	$check_all->('at once');

	$node->restart;
	if (!$preload)
	{
		$node->safe_psql('postgres', q{SELECT dbqueue.browse('plant')});
	}
	wait_for_query(
		$node,
		q{SELECT count(DISTINCT datname) FROM pg_stat_activity WHERE backend_type = 'dbqueue qtm'},
		3,
		"$mode: after a restart, QTMs run in databases that nobody has used");
	$check_all->('after a restart');

	crash($node);
	$check_all->('after a crash');

	$node->safe_psql('postgres', <<~'SQL');
		SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE backend_type ~ 'dbqueue'
		SQL
	$check_all->('after the launcher and the QTMs were terminated');

	my $offset = -s $node->logfile;
	kill 'KILL', $node->safe_psql('postgres', 'SELECT pid FROM dbqueue.qtms');
	$node->wait_for_log(qr/ready to accept connections/, $offset);
	$check_all->('after a QTM was killed');

	$node->safe_psql('postgres', q{SELECT dbqueue.drop_service('ship', force => true)});
	wait_for_query($node, $processes, 0, "$mode: the process ends with the last service");
	$node->stop;
}

done_testing();
