# Base backups and asynchronous standbys of a source: what is safe, and exactly what is not.
use strict;
use warnings FATAL => 'all';

use DBQueue::Sites qw(new_pair new_route reach wait_for_status);
use DBQueue::Test  qw(drain_ids enqueue_ids new_copy wait_for_ids);
use PostgreSQL::Test::Cluster;
use Test::More;

my ($source, $target) = new_pair(init => { allows_streaming => 1 });
my $send = sub {
	my ($node, @range) = @_;
	enqueue_ids($node, 'orders', @range);
	wait_for_status($node, 'orders', 'running|0|', "messages $range[0] to $range[1] are confirmed");
};
my $is_blocked = qr/^blocked\|1\|another server has been sending/;

reach($source, 'site', $target);
new_route($source, $target, 'orders');

# The numbers run far ahead of the clock, as they seem to on a server whose clock is behind.
$source->safe_psql('postgres', <<~'SQL');
	SELECT set_config('search_path', '', false);
	SET check_function_bodies = off;
	INSERT INTO dbq.orders (msg_no, msg_id, msg_type, msg_priority, msg_time, msg_sender, msg_attempts, body)
	VALUES (8e15, 1, 'json', 0, now(), 'restore', 0, '1');
	SQL
$send->($source, 2, 2);

$source->backup('base');
my $clone = PostgreSQL::Test::Cluster->new('clone');
$clone->init_from_backup($source, 'base');
$clone->append_conf('postgresql.conf', 'max_worker_processes = 0');
$clone->start;
$clone->safe_psql('postgres', 'SELECT dbqueue.stop_qtm(name) FROM dbqueue.qtms WHERE instance = 1');
$clone->append_conf('postgresql.conf', 'max_worker_processes = 8');
$clone->restart;
enqueue_ids($clone, 'orders', 90, 90);
is($clone->safe_psql('postgres', 'SELECT state FROM dbqueue.qtms'),
	'stopped', 'a base backup that is started without workers can have its QTMs stopped');
$send->($source, 3, 3);
wait_for_ids($target, 'orders', [ 1 .. 3 ], 'so that its original goes on alone');

$clone->safe_psql('postgres', q{SELECT dbqueue.start_qtm('default')});
wait_for_ids($target, 'orders', [ 1 .. 3, 90 ], 'otherwise it is not held, and sends as a promoted standby does');
enqueue_ids($source, 'orders', 4, 4);
wait_for_status($source, 'orders', $is_blocked, 'the original, which never stopped, blocks');
like($source->safe_psql('postgres', 'SELECT remedy FROM dbqueue.health'), qr/dbqueue.rewind/, 'health has the remedy');
$clone->stop;
$source->safe_psql('postgres', q{SELECT dbqueue.rewind('orders', (SELECT msg_no FROM dbq.orders WHERE msg_id = 4))});
wait_for_ids($target, 'orders', [ 1 .. 3, 90, 4 ], 'and has kept its message for after a rewind');
wait_for_status($source, 'orders', 'running|0|', 'it runs again');
drain_ids($target, 'orders');

# The standby gets message 10 in a queue that feeds "orders", and 20 in one that is consumed here.
$source->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('inbox', role => 'source'), dbqueue.create_queue('jobs');
	SELECT dbqueue.create_transfer('hop', 'inbox', 'orders', starts_at => now() + '1 day');
	SELECT dbqueue.enqueue('inbox', '0', id => 10), dbqueue.enqueue('jobs', '0', id => 20);
	SQL
my $standby = new_copy($source, 'standby', has_streaming => 1);
$source->wait_for_catchup($standby);
$standby->stop;

$send->($source, 5, 7);
$source->safe_psql('postgres', q{SELECT dbqueue.run_now('hop')});
wait_for_ids($target, 'orders', [ 5 .. 7, 10 ], 'the primary goes on without its standby');
is(drain_ids($source, 'jobs'), 20, 'and a message is consumed');
$source->safe_psql('postgres', q{SELECT dbqueue.pause('orders')});
enqueue_ids($source, 'orders', 99, 99);

my $reused = $source->safe_psql('postgres', 'SELECT msg_no FROM dbq.orders WHERE msg_id = 99');
$source->stop('immediate');

$standby->start;
$standby->promote;
$standby->safe_psql('postgres', q{SELECT dbqueue.set_option('transfer', 'orders', 'retention', '1 day'::interval)});
$send->($standby, 8, 9);
cmp_ok($standby->safe_psql('postgres', 'SELECT msg_no FROM dbq.orders WHERE msg_id = 9'),
	'<', $reused - 1, 'with its clock behind, the promoted standby draws numbers that the target has passed');
wait_for_ids($target, 'orders', [ 5 .. 7, 10, 8, 9 ], 'yet they arrive; what was sent stays, and what was not is lost');
is(drain_ids($standby, 'jobs'), 20, 'a dequeue that the standby missed is undone');
$standby->safe_psql('postgres', q{SELECT dbqueue.run_now('hop')});
wait_for_ids($target, 'orders', [ 5 .. 7, 10, 8, 9, 10 ], 'and a hop that it missed is made again, as a new message');

done_testing();
