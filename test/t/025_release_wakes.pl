# A release wakes those who wait for the message, or for the place that it frees. Each wait is far longer
# than the test's patience, so a missed wake-up fails.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(crash new_node wait_for_query);
use Test::More;

my $node = new_node('main');
my ($holder, $waiter) = map { DBQueue::Session->new($node) } 1, 2;

# Each case has the queue's options, the release's delay, and the message that the waiter then gets.
my @cases = (
	[ 'the message',                 '{"concurrency": 1}',                     '0',      1 ],
	[ 'the message, at its key',     '{"key": "queue"}',                       '0',      1 ],
	[ 'the message, once it is due', '{"key": "queue"}',                       '100 ms', 1 ],
	[ 'a place in the queue',        '{"concurrency": 1}',                     '1 day',  2 ],
	[ 'a place in a keyed queue',    '{"key": "id", "concurrency": 1}',        '1 day',  2 ],
	[ 'a place in the key',          '{"key": "queue", "key_concurrency": 2}', '1 day',  3, 2 ],
	[ 'the message, with no limit',  '{}',                                     '0',      1, 3 ]);
my $number = 0;

for my $case (@cases)
{
	my ($name, $options, $delay, $expected, $held) = @$case;
	my $queue = 'q' . ++$number;

	$holder->query(<<~"SQL");
		SELECT dbqueue.define('queue', '$queue', '$options');
		SELECT dbqueue.enqueue('$queue', '0', id => n) FROM generate_series(1, 3) n;
		SQL
	my ($receipt) = split /\n/, $holder->query("SELECT receipt FROM dbqueue.receive('$queue', " . ($held // 1) . ", '1 day')");

	$waiter->send_query("SELECT msg_id, msg_attempts FROM dbqueue.receive('$queue', wait => '1 day')");
	wait_for_query($node, 'SELECT wait_event_type FROM pg_stat_activity WHERE pid = ' . $waiter->pid,
		'Extension', 'a consumer waits');
	$holder->query("SELECT dbqueue.release('$queue', '$receipt', '$delay')");
	is($waiter->wait_result, "$expected|1", "and gets $name");
}

$holder->query(<<~'SQL');
	SELECT dbqueue.define('queue', 'kept', '{"key": "queue", "backoff": ["1 h"]}');
	SELECT dbqueue.enqueue('kept', '0', id => n) FROM generate_series(1, 2) n;
	SELECT dbqueue.release('kept', receipt, '1 day') FROM dbqueue.receive('kept');
	SQL
$_->quit for $holder, $waiter;

my $state = q{SELECT (SELECT count(*) FROM dbqueue.receive('kept')), (SELECT blocked_by FROM dbqueue.keys('kept')), backoff
	FROM dbqueue.queue_options WHERE name = 'kept'};
crash($node);
is($node->safe_psql('postgres', $state), '0|1|{01:00:00}', 'a released message heads its key after a crash');

my $dump = $node->basedir . '/dump';
$node->command_ok([ 'pg_dump', '--format=custom', "--file=$dump", 'postgres' ], 'the database is dumped');
$node->safe_psql('postgres', 'CREATE DATABASE restored');
$node->command_ok([ 'pg_restore', '--exit-on-error', '--dbname=restored', $dump ], 'and restored');
is($node->safe_psql('restored', $state), '0|1|{01:00:00}', 'and so it does there');

done_testing();
