# A long search is done in steps, between which the QTM's other services have their turns.
#
# One transaction starts both a search and a transfer of three batches into the same queue. The
# answer has the transfer's last message only if all of those batches came before the search's end.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils ();
use Test::More;

my $node      = new_node('main', preload => 1);
my $session   = DBQueue::Session->new($node);
my $directory = PostgreSQL::Test::Utils::tempdir_short();

sub filler
{
	my ($queue, $count, $arguments) = @_;
	return "SELECT count(*) FROM dbqueue.enqueue_batch('$queue', array_fill('0'::jsonb, '{$count}'), $arguments);";
}

sub search_beside_transfer
{
	my ($queue, $count, $arguments) = @_;
	return $session->query('BEGIN;' . filler($queue, $count, $arguments) . filler("to_$queue", 4001, $arguments) . <<~"SQL");
		SELECT dbqueue.enqueue('$queue', '0', id => 1, subject => 'wanted');
		SELECT dbqueue.enqueue('to_$queue', '0', id => 2, subject => 'wanted');
		COMMIT;
		SQL
}

sub ids
{
	my ($reply) = @_;
	return join ' ', map { $_->{msg_id} } @{ $reply->{messages} };
}

$session->query(<<~"SQL");
	SELECT dbqueue.create_queue(q, role => 'source') FROM unnest('{to_jobs,to_log,log,sparse}'::text[]) q;
	SELECT dbqueue.create_queue('jobs'), dbqueue.create_queue('sink');
	SELECT dbqueue.create_transfer(q, 'to_' || q, q, subject => 'wanted') FROM unnest('{jobs,log}'::text[]) q;
	SELECT dbqueue.create_publisher('news', 'log', 'ipc://$directory/news', true, subject => 'wanted');
	SQL

my $worker = DBQueue::Client->new("ipc://$directory/pool",
	worker => 'a',
	secret => $session->query("SELECT dbqueue.create_worker_group('pool', 'jobs', 'ipc://$directory/pool', '1 h')"));
$worker->send_request(op => 'take', tasks => 10, wait_ms => 60_000);
wait_for_query($node, 'SELECT count(*) FROM dbqueue.workers', 1, 'a worker waits');
search_beside_transfer('jobs', 30_000, q{ttl => '1 us'});
is(ids($worker->reply), '1 2', 'its take passes expired messages in steps');

my $listener = DBQueue::Client->new("ipc://$directory/news",
	listener => 'a',
	secret   => $session->query(q{SELECT dbqueue.add_listener('news', 'a')}));
$listener->send_request(op => 'fetch', max => 10, wait_ms => 60_000);
search_beside_transfer('log', 100_000, q{subject => 'other'});
is(ids($listener->reply), '1 2', 'a fetch passes what its filter leaves out in steps');

# Those that follow check that a search which needs several steps misses nothing.
$session->query(filler('log', 25_000, q{subject => 'other'}) . q{SELECT dbqueue.enqueue('log', '0', id => 3, subject => 'wanted')});
is(ids($listener->ask(op => 'fetch', max => 10, wait_ms => 0, after => 0 + $session->query('SELECT max(msg_no) FROM dbq.log WHERE msg_id = 2'))),
	3, 'a fetch that may not wait still comes to the end');

my $locker = DBQueue::Session->new($node);
$session->query(filler('jobs', 12_000, q{subject => 'locked'}) . q{SELECT dbqueue.enqueue('jobs', '0', id => 4)});
$locker->query(q{BEGIN; DELETE FROM dbq.jobs WHERE msg_subject = 'locked'});
is(ids($worker->ask(op => 'take', tasks => 3, wait_ms => 0)), 4, 'and so does a take, behind rows that another holds');
$locker->query('COMMIT');
$locker->quit;

$session->query(filler('jobs', 12_000, q{delay => '30 min'}) . q{SELECT dbqueue.pause('pool')});
wait_for_query($node, 'SELECT count(*) FROM dbqueue.workers', 0, 'a paused group forgets its workers');
$session->query(q{SELECT dbqueue.resume('pool')});
wait_for_query($node, 'SELECT holding FROM dbqueue.workers', 3, 'and finds their leases again, behind delayed messages');

$session->query(filler('sparse', 45_000, q{subject => 'gone'}) . <<~'SQL');
	DELETE FROM dbq.sparse;
	SELECT dbqueue.enqueue('sparse', '0', id => 5);
	SELECT dbqueue.create_transfer('sparse', 'sparse', 'sink');
	SQL
wait_for_ids($node, 'sink', [5], 'a transfer gets past deleted messages');

$session->quit;
done_testing();
