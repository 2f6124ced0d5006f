# A transaction that has given back a queue's lock can outlive the queue.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(enqueue_ids new_node wait_for_query);
use Test::More;

my $node = new_node('main');
my ($admin, $waiter, $holder) = map { DBQueue::Session->new($node) } 1 .. 3;

$admin->query(q{SELECT dbqueue.create_queue('jobs')});
enqueue_ids($node, 'jobs', 1, 1);
$holder->query('BEGIN; SELECT FROM dbq.jobs FOR UPDATE');
$waiter->query('BEGIN');
$waiter->send_query(q{SELECT msg_id FROM dbqueue.dequeue('jobs', wait => '1 h')});
wait_for_query($node, 'SELECT wait_event FROM pg_stat_activity WHERE pid = ' . $waiter->pid,
	'Extension', 'a consumer has tried a locked row, and waits');

$holder->query(<<~'SQL');
	SELECT dbqueue.drop_queue('jobs', force => true);
	SELECT dbqueue.create_queue('jobs');
	SELECT dbqueue.enqueue('jobs', '0', id => 2);
	COMMIT;
	SQL
is($waiter->wait_result, 2, 'it gets a message of the queue that has replaced the first');

# At 128 states the server frees those of dropped queues. It frees far more than it then needs, so
# that the first queue's is not just handed to another. With assertions, freed memory is wiped.
$admin->query(<<~'SQL');
	SELECT dbqueue.create_queue('old' || n, role => 'source') FROM generate_series(1, 120) n;
	SELECT format('DROP TABLE %s', string_agg('dbq.old' || n, ', ')) FROM generate_series(1, 120) n \gexec
	SELECT dbqueue.create_queue('new' || n, role => 'source') FROM generate_series(1, 10) n;
	SQL
is($waiter->query_error('COMMIT'), '', 'and commits');
is($admin->query('SELECT count(*) FROM dbq.jobs'), 0, 'for good');

$_->quit for $admin, $waiter, $holder;
done_testing();
