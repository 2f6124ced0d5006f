# Nothing gets a transfer past its wait for a synchronous standby, at either end.
use strict;
use warnings FATAL => 'all';

use DBQueue::Sites qw(new_pair new_route reach wait_for_status);
use DBQueue::Test  qw(enqueue_ids new_copy wait_for wait_for_ids wait_for_query);
use Test::More;

my ($source, $target) = new_pair(init => { allows_streaming => 1 });
my $waiters = q{pg_stat_activity WHERE wait_event = 'SyncRep'};

sub require_standby
{
	my ($node, $name) = @_;
	return $node->safe_psql('postgres', "ALTER SYSTEM SET synchronous_standby_names = '$name'; SELECT pg_reload_conf()");
}

# Returns once a later transaction waits, or $has_gone_on.
sub cancel_wait
{
	my ($node, $has_gone_on) = @_;
	my $began = $node->safe_psql('postgres', "SELECT coalesce(max(xact_start), now()) FROM $waiters");

	$node->safe_psql('postgres', "SELECT pg_cancel_backend(pid) FROM $waiters");
	return wait_for(
		sub { $has_gone_on->() || $node->safe_psql('postgres', "SELECT count(*) FROM $waiters AND xact_start > '$began'") },
		1, 'the wait is cancelled');
}

$target->safe_psql('postgres', 'ALTER DATABASE postgres SET client_min_messages = error');
reach($source, 'site', $target);
new_route($source, $target, 'orders');
my $standby = new_copy($source, 'standby', has_streaming => 1);
require_standby($source, 'standby');
wait_for_query($source, 'SELECT sync_state FROM pg_stat_replication', 'sync', 'the source has a synchronous standby');
enqueue_ids($source, 'orders', 1, 1);
wait_for_status($source, 'orders', 'running|0|', 'a message is confirmed');

# Only the checkpointer tells backends that a standby is needed, so a checkpoint shows that it has.
sub hold_parcel
{
	my ($id) = @_;
	require_standby($target, 'absent');
	$target->safe_psql('postgres', 'CHECKPOINT') for 1, 2;
	enqueue_ids($source, 'orders', $id, $id);
	return wait_for_query($target, "SELECT count(*) FROM $waiters", 1, "message $id waits at the target");
}

hold_parcel(2);
my $is_confirmed = sub { $source->safe_psql('postgres', 'SELECT backlog FROM dbqueue.services') == 0 };
cancel_wait($target, $is_confirmed);
ok(!$is_confirmed->(), 'a target that shows its clients no warnings confirms nothing either');
require_standby($target, '');
wait_for_status($source, 'orders', 'running|0|', 'until it needs no standby');
wait_for_ids($source, 'orders', [], 'the source is trimmed');

# The QTM is stopped meanwhile, so that it finds an answer and a new message in the same step.
hold_parcel(3);
$standby->stop;
my $qtm = $source->safe_psql('postgres', 'SELECT pid FROM dbqueue.qtms');
kill 'STOP', $qtm;
require_standby($target, '');
wait_for_query($target, q{SELECT state FROM pg_stat_activity WHERE application_name = 'dbqueue'},
	'idle', 'the target has answered');
$source->safe_psql('postgres', q{SET synchronous_commit = local; SELECT dbqueue.enqueue('orders', '0', id => 4)});
kill 'CONT', $qtm;

my $has_left = sub { $target->safe_psql('postgres', 'SELECT count(*) FROM dbq.orders WHERE msg_id = 4') };
wait_for(sub { $has_left->() || $source->safe_psql('postgres', "SELECT count(*) FROM $waiters") }, 1, 'the QTM goes on');
ok(!$has_left->(), 'a step that takes an answer still waits before it sends');
cancel_wait($source, $has_left);
ok(!$has_left->(), 'and a cancel does not let the message out');
$standby->start;
wait_for_status($source, 'orders', 'running|0|', 'the standby does');

$source->wait_for_catchup($standby);
$standby->stop;
my $epochs = sub { $target->safe_psql('postgres', 'SELECT epoch FROM dbqueue._arrival ORDER BY step DESC LIMIT 1') };
my $epoch  = $epochs->();
$source->restart;
wait_for_query($source, "SELECT count(*) FROM $waiters", 1, 'after a restart, the new epoch waits');
cancel_wait($source, sub { $epochs->() ne $epoch });
is($epochs->(), $epoch, 'the target does not hear of an epoch that the standby lacks');

$source->stop('immediate');
$standby->start;
$standby->promote;
enqueue_ids($standby, 'orders', 5, 5);
wait_for_status($standby, 'orders', 'running|0|', 'so the promoted standby is not taken for a stranger');
wait_for_ids($target, 'orders', [ 1 .. 5 ], 'and each message has arrived once');

done_testing();
