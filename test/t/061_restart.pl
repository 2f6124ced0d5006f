# Leases, numbering and prepared transactions across crashes and restarts.
use strict;
use warnings FATAL => 'all';

use DBQueue::Test qw(crash drain_ids enqueue_ids new_node wait_for_ids);
use Test::More;

my $node = new_node('main', preload => 1);

sub sql
{
	my ($sql) = @_;
	return $node->safe_psql('postgres', $sql);
}

sql(<<~'SQL');
	SELECT dbqueue.create_queue('jobs');
	SELECT dbqueue.create_queue('small', capacity => 2);
	SELECT dbqueue.create_queue('orders', role => 'source');
	SELECT dbqueue.create_queue('plant');
	SELECT dbqueue.create_transfer('ship', 'orders', 'plant');
	SQL

enqueue_ids($node, 'jobs',  1, 4);
enqueue_ids($node, 'small', 1, 2);
my @receipts = split /\n/, sql(q{SELECT receipt FROM dbqueue.receive('jobs', 3, '1 day')});
crash($node);
is(drain_ids($node, 'jobs'),                          4,   'leases outlast a crash');
is(sql("SELECT dbqueue.ack('jobs', '$receipts[0]')"), 't', 'and so do their receipts');
sql("SELECT dbqueue.nack('jobs', '$receipts[1]', delay => '0')");
sql("SELECT dbqueue.extend_lease('jobs', '$receipts[2]', '1 ms')");
crash($node);
is(sql(q{SELECT msg_id, msg_attempts FROM dbqueue.receive('jobs', 9, '1 day')}),
	"2|2\n3|2", 'attempts are still counted');
is(sql("SELECT dbqueue.ack('jobs', '$receipts[2]')"), 'f', 'a receipt from before does not fit');
like(($node->psql('postgres', q{SELECT dbqueue.enqueue('small', '0')}))[2],
	qr/is full/, 'a full queue is still full');

sql(q{SELECT dbqueue.purge('jobs')});
my $pass_one =
  q{SELECT FROM dbqueue.enqueue('jobs', '0'); SELECT msg_no FROM dbqueue.dequeue('jobs')};
my $before = sql("$pass_one; VACUUM dbq.jobs");
crash($node);
cmp_ok(sql($pass_one), '>', $before, 'a number that left no trace is not used again');

for my $case ([qw(jobs jobs target)], [qw(orders plant source)])
{
	my ($input, $output, $role) = @$case;

	sql(<<~"SQL");
		BEGIN;
		SAVEPOINT s;
		SELECT dbqueue.enqueue('$input', '0', id => 1), dbqueue.flush();
		RELEASE s;
		SELECT dbqueue.enqueue('$input', '0', id => n) FROM generate_series(2, 3) n;
		PREPARE TRANSACTION 'kept';
		BEGIN; SELECT dbqueue.enqueue('$input', '0', id => 99); PREPARE TRANSACTION 'undone';
		SQL
	enqueue_ids($node, $input, 10, 30);
	wait_for_ids($node, $output, [ 10 .. 30 ], "$role: messages flow past prepared transactions");
	drain_ids($node, $output);

	crash($node);
	$node->restart;
	enqueue_ids($node, $input, 31, 50);
	wait_for_ids($node, $output, [ 31 .. 50 ], "$role: also after a restart");
	is(drain_ids($node, $output), join(' ', 31 .. 50), "$role: only those can be taken");

	sql(q{ROLLBACK PREPARED 'undone'; COMMIT PREPARED 'kept'});
	wait_for_ids($node, $output, [ 1 .. 3 ], "$role: prepared messages appear on commit alone");
	is(drain_ids($node, $output), '1 2 3', "$role: and can be taken");
	wait_for_ids($node, $input, [], "$role: nothing is left behind");
}

enqueue_ids($node, 'jobs', 1, 60);
sql(<<~'SQL');
	BEGIN; SELECT dbqueue.dequeue('jobs', 20); PREPARE TRANSACTION 'undone';
	BEGIN; SELECT dbqueue.dequeue('jobs', 20); PREPARE TRANSACTION 'kept';
	SQL
crash($node);
is(drain_ids($node, 'jobs'), join(' ', 41 .. 60), 'a prepared dequeue keeps its messages');
sql(q{ROLLBACK PREPARED 'undone'; COMMIT PREPARED 'kept'});
is(drain_ids($node, 'jobs'), join(' ', 1 .. 20), 'until it is rolled back');

sql(q{BEGIN; SELECT dbqueue.enqueue('orders', '0', id => 1); PREPARE TRANSACTION 'kept'});
sql(q{SELECT dbqueue.stop_qtm('default'); COMMIT PREPARED 'kept'});
crash($node);
sql(q{SELECT dbqueue.start_qtm('default')});
wait_for_ids($node, 'plant', [1], 'a message committed while no QTM ran is sent later');

done_testing();
