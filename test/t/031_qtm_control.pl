# Stopping and starting QTMs, standby instances, and a shortage of worker slots.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test           qw(enqueue_ids new_node wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node   = new_node('main', preload => 1, conf => 'max_worker_processes = 7');
my $states = q{SELECT string_agg(state, ' ' ORDER BY state) FROM dbqueue.qtms WHERE name = 'pair'};

$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_queue('plant');
	SELECT dbqueue.create_qtm('pair', instances => 2);
	SELECT dbqueue.create_transfer('ship', 'orders', 'plant', qtm => 'pair');
	SQL
wait_for_query($node, $states, 'primary standby', 'one instance of two is the primary');
enqueue_ids($node, 'orders', 1, 3);
wait_for_ids($node, 'plant', [ 1 .. 3 ], 'it transfers');

my $instance = q{SELECT instance, pid FROM dbqueue.qtms WHERE name = 'pair' AND state = };
my $standby  = $node->safe_psql('postgres', "$instance 'standby'");
$node->safe_psql('postgres', "SELECT pg_terminate_backend(pid) FROM ($instance 'primary') q");
wait_for_query($node, "$instance 'primary'",
	$standby, 'the standby takes over, and keeps its number');
wait_for_query($node, $states, 'primary standby', 'the other instance returns as a standby');
enqueue_ids($node, 'orders', 4, 6);
wait_for_ids($node, 'plant', [ 1 .. 6 ], 'the new primary goes on where the old one stopped');

my $processes = q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'dbqueue qtm'};
$node->safe_psql('postgres', q{SELECT dbqueue.stop_qtm('pair')});
wait_for_query($node, $processes, 0, 'stop_qtm ends both processes');
enqueue_ids($node, 'orders', 7, 9);
$node->restart;
$node->safe_psql('postgres', q{BEGIN; SELECT dbqueue.start_qtm('pair'); ROLLBACK});
is( $node->safe_psql('postgres', $states),
	'stopped stopped',
	'it stays stopped over a restart, and after a start that is rolled back');
is($node->safe_psql('postgres', 'SELECT count(*) FROM dbq.plant'), 6, 'and moves nothing');
$node->safe_psql('postgres', q{SELECT dbqueue.start_qtm('pair')});
wait_for_ids($node, 'plant', [ 1 .. 9 ], 'start_qtm sends the backlog');

$node->safe_psql('postgres', q{SELECT dbqueue.set_option('qtm', 'pair', 'instances', 1)});
wait_for_query($node, $processes, 1, 'the number of instances can be lowered');

$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('in' || n, role => 'source'),
		dbqueue.create_transfer('move' || n, 'in' || n, 'plant', qtm => 'pair')
	FROM generate_series(1, 20) n;
	SELECT dbqueue.enqueue('in' || n, '0') FROM generate_series(1, 20) n;
	SQL
wait_for_query($node, 'SELECT count(*) FROM dbq.plant', 29, 'twenty more transfers run');
is($node->safe_psql('postgres', $processes), 1, 'in the same process');

my $offset = -s $node->logfile;
$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.purge('plant');
	SELECT dbqueue.set_option('qtm', 'pair', 'instances', 8);
	SQL
wait_for_query($node, $states, qr/primary.*standby.*waiting/, 'instances without a slot wait');
$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('late', role => 'source');
	SELECT dbqueue.create_transfer('late', 'late', 'plant');
	SQL
enqueue_ids($node, 'late', 1, 1);
wait_for_query($node, q{SELECT state FROM dbqueue.qtms WHERE name = 'default'},
	'waiting', 'so does a QTM that comes later');
wait_for_query($node,
	q{SELECT count(*) > 0 FROM dbqueue.health WHERE remedy ~ 'max_worker_processes'},
	't', 'health names the setting to raise');
$node->wait_for_log(qr/max_worker_processes/, $offset);

$node->safe_psql('postgres', q{SELECT dbqueue.set_option('qtm', 'pair', 'instances', 1)});
wait_for_ids($node, 'plant', [1], 'it starts when a slot comes free');
my $complaints = () = slurp_file($node->logfile, $offset) =~ /max_worker_processes/g;
ok($complaints >= 1 && $complaints <= 10, "the log has a few lines on it: $complaints");

wait_for_query($node, 'SELECT count(*) FROM dbq.late', 0, 'its source is trimmed');
$node->safe_psql('postgres', 'DROP TABLE dbq.late CASCADE');
wait_for_query($node, $processes, 1, 'a QTM ends when its idle source is dropped by hand');

done_testing();
