# A message that cannot be written as JSON holds up no worker, and a listener only until it is skipped.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Session;
use DBQueue::Sites          qw(qtm_pid);
use DBQueue::Test           qw(memory_below new_node peak_private_kilobytes wait_for);
use PostgreSQL::Test::Utils ();
use Test::More;

my $node      = new_node('main', preload => 1);
my $directory = PostgreSQL::Test::Utils::tempdir_short();

# Such a database may hold bytes that are not UTF-8.
$node->safe_psql('template1', q{DROP DATABASE postgres; CREATE DATABASE postgres ENCODING 'SQL_ASCII' TEMPLATE template0});
my $session = DBQueue::Session->new($node);
$session->query(<<~"SQL");
	CREATE EXTENSION dbqueue;
	SELECT dbqueue.create_queue('dead'), dbqueue.create_queue('jobs', max_attempts => 1, dead_letter => 'dead');
	SELECT dbqueue.create_queue('q', role => 'source');
	SELECT dbqueue.create_publisher('feed', 'q', 'ipc://$directory/feed', true, retention => '1 h');
	SELECT dbqueue.enqueue('q', '0', subject => CASE WHEN n % 2 = 0 THEN E'\\xff' END, id => n)
	FROM generate_series(1, 5) n;
	SQL

sub listener
{
	my ($name) = @_;
	return DBQueue::Client->new("ipc://$directory/feed",
		listener => $name, secret => $session->query("SELECT dbqueue.add_listener('feed', '$name')"));
}

sub fetch
{
	my ($listener, $after) = @_;
	my $reply = $listener->ask(op => 'fetch', after => $after // 0);
	return $reply->{error}{message} // join ' ', map { $_->{msg_id} } @{ $reply->{messages} };
}

sub state_becomes
{
	my ($expected, $name) = @_;
	my $sql = q{SELECT state, delivered, last_error FROM dbqueue.services WHERE name = 'feed'};
	return wait_for(sub { $session->query($sql) }, $expected, $name);
}

my $skip = q{SELECT dbqueue.skip('feed')};
my ($quick, $slow) = map { listener($_) } qw(quick slow);
like($session->query_error($skip), qr/not blocked/, 'there is nothing to skip at first');
is(fetch($quick), '1', 'a reply ends before a message that cannot be sent');
like(fetch($quick, 1), qr/^message 2 cannot be sent/, 'which is named');
state_becomes(qr/^blocked\|0\|message 2 cannot be sent/, 'in the status too');
like($session->query_error($skip), qr/no dead-letter queue/, 'skip needs somewhere to put it');
$session->query(q{SELECT dbqueue.set_option('queue', 'q', 'dead_letter', 'dead'::text)});

$session->query('BEGIN');
is($session->query($skip), 2, 'skip returns the message');
like($session->query_error($skip), qr/not blocked/, 'and cannot be repeated');
$session->query('ROLLBACK');
like(fetch($quick, 1), qr/^message 2 /, 'one that is rolled back does nothing');

$session->query($skip);
state_becomes('running|0|', 'after a skip the publisher runs');
is($session->query('SELECT msg_id FROM dbq.dead'), 2, 'the message is a dead letter');
is(fetch($quick, 1), '3', 'and the listener goes on');
state_becomes(qr/^blocked\|0\|message 4 /, 'to the next such message');
$session->query('DELETE FROM dbq.q WHERE msg_id = 4');
state_becomes('running|0|', 'which may be removed instead');

$session->quit;
$node->restart;
$session = DBQueue::Session->new($node);
($quick, $slow) = map { DBQueue::Client->new("ipc://$directory/feed", %{ $_->{members} }) } $quick, $slow;
is(fetch($_), '1 3 5', 'a listener that was behind misses only those, also after a restart') for $quick, $slow;
$_->ask(op => 'confirm', upto => 5) for $quick, $slow;
state_becomes('running|3|', 'a skipped message is not counted as delivered');
is($session->query(q{SELECT string_agg(status, '') FROM dbqueue.delivery_status('feed')}), 'CFCC', 'but as failed');

my $secret = $session->query("SELECT dbqueue.create_worker_group('pool', 'jobs', 'ipc://$directory/pool')");
my $worker = DBQueue::Client->new("ipc://$directory/pool", worker => 'w', secret => $secret);
$session->query(<<~'SQL');
	SELECT dbqueue.enqueue('jobs', to_jsonb(repeat('x', 4000000)), subject => E'\xff', id => 0)
	FROM generate_series(1, 60);
	SELECT dbqueue.enqueue('jobs', '0', id => 1);
	SQL
is($worker->ask(op => 'take', tasks => 100, wait_ms => 60_000)->{messages}[0]{msg_id},
	1, 'a worker gets past 240 MB that cannot be sent');
SKIP:
{
	skip 'needs /proc', 1 if !-e '/proc/self/status';
	memory_below(peak_private_kilobytes(qtm_pid($node)), 100 * 1024, 'which is never in memory at once');
}

# Each number takes a few bytes in the queue, and 131,072 as text.
$session->query(<<~'SQL');
	SELECT dbqueue.enqueue(queue, CASE id WHEN 7 THEN huge ELSE '0' END, id => id)
	FROM (SELECT jsonb_agg(1e131071) FROM generate_series(1, 8200)) h (huge),
		(VALUES ('q', 6), ('q', 7), ('q', 8), ('jobs', 7), ('jobs', 8)) v (queue, id);
	SQL
$worker = DBQueue::Client->new("ipc://$directory/pool", worker => 'other', secret => $secret);
my $taken = $worker->ask(op => 'take');
$taken = $worker->ask(op => 'take') if !@{ $taken->{messages} };
is($taken->{messages}[0]{msg_id}, 8, 'a worker gets past a message whose text would be over 1 GB');
is($session->query('SELECT max(msg_id) FROM dbq.dead'), 7, 'which costs that message an attempt');

is(fetch($quick), '6', 'a listener gets what comes before such a message');
state_becomes(qr/^blocked\|3\|message \d+ cannot be sent/, 'which blocks the publisher');
$session->query($skip);
is(fetch($quick), '6 8', 'until it is skipped');

$session->quit;
done_testing();
