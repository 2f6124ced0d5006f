# A dropped queue's state stays until its last waiter has let go of the lock that lies in it.
use strict;
use warnings FATAL => 'all';

use DBQueue::Debugger;
use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for_query);
use Test::More;

# A keeper would wait for the stopped process.
my $node = new_node('main', conf => 'max_worker_processes = 0');
my ($admin, $waiter) = map { DBQueue::Session->new($node) } 1 .. 2;

$admin->query(q{SELECT dbqueue.create_queue('jobs')});
$waiter->query(q{SELECT FROM dbqueue.dequeue('jobs')});

my $debugger = DBQueue::Debugger->new($waiter->pid);
$debugger->run_to('wait_unregister', 'LWLockRelease');
$waiter->send_query(q{SELECT FROM dbqueue.dequeue('jobs', wait => '1 h')});
wait_for_query($node, 'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $waiter->pid,
	'Extension', 'a consumer waits');
$admin->query(q{SELECT dbqueue.drop_queue('jobs')});
like($debugger->wait_until_stopped, qr/in LWLockRelease/, 'it has left the list, and still has the lock');

# Removing the state would begin with a wait for that lock.
is( $admin->query(
		q{SELECT count(dbqueue.create_queue('q' || n, role => 'source')::text) FROM generate_series(1, 140) n}),
	140,
	'the search for dropped queues leaves its state alone');
$debugger->detach;
like($waiter->wait_error, qr/42704/, 'and it ends with the usual error');

$_->quit for $admin, $waiter;
done_testing();
