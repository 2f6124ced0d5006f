# Worker groups: capacities, weights, reassignment and the choice of scheduler.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for);
use PostgreSQL::Test::Utils ();
use Test::More;

my $node    = new_node('main', preload => 1);
my $session = DBQueue::Session->new($node);
my $url     = 'ipc://' . PostgreSQL::Test::Utils::tempdir_short() . '/pool';

$session->query(<<~'SQL');
	CREATE ROLE app;
	GRANT CREATE ON SCHEMA dbq, public TO app;
	GRANT EXECUTE ON FUNCTION dbqueue.create_worker_group TO app;
	SET ROLE app;
	SELECT dbqueue.create_queue('dead');
	SELECT dbqueue.create_queue('q', max_attempts => 3, dead_letter => 'dead');
	SQL
my $secret = $session->query("SELECT dbqueue.create_worker_group('pool', 'q', '$url', '1 h')");
$session->query('RESET ROLE');

sub worker
{
	my ($name, %members) = @_;
	return DBQueue::Client->new($url, worker => $name, secret => $secret, %members);
}

sub put
{
	my (@ids) = @_;
	return $session->query(
		"SELECT dbqueue.enqueue('q', '0', id => n) FROM unnest(ARRAY[" . join(',', @ids) . ']) n');
}

sub becomes
{
	my ($sql, $expected, $name) = @_;
	return wait_for(sub { $session->query($sql) }, $expected, $name);
}

my %receipt;

sub ids
{
	my ($reply) = @_;
	return $reply->{error}{code} if $reply->{error};
	$receipt{ $_->{msg_id} } = $_->{receipt} for @{ $reply->{messages} };
	return join ' ', map { $_->{msg_id} } @{ $reply->{messages} };
}

sub take { my ($worker, $wait) = @_; return ids($worker->ask(op => 'take', wait_ms => $wait // 0)) }
sub done { my ($worker, @ids) = @_; return $worker->ask(op => 'done', receipts => [ @receipt{@ids} ])->{done} }

# Requests of one connection are read in order, so the second reply shows that the first is parked.
sub park
{
	my ($worker) = @_;
	$worker->send_request(op => 'take', wait_ms => 30_000);
	done($worker);
	return $worker;
}

my $one = worker('one', tasks => 2);
put(1 .. 3);
is(take($one), '1 2', 'a worker gets as many as its tasks');
is(take($one), '',    'and no more by asking again');
is(take(worker('one', tasks => 2)), '', 'or on another connection');
is($session->query("SELECT DISTINCT holder FROM dbqueue.inspect('q') WHERE state = 'leased'"),
	'worker pool/one', 'the lease names it');
is($one->ask(op => 'extend', receipts => [ $receipt{1} ])->{extended}, 1, 'it can extend a lease');
is(done($one, 1), 1, 'done removes a message');
is(done($one, 1), 0, 'and can be repeated');
is(take($one), '3', 'which makes room for one');
is($session->query('SELECT worker_group, worker, tasks, weight, holding, done FROM dbqueue.workers'),
	'pool|one|2|1|2|1', 'the view shows the worker');

is($session->query('SELECT state, backlog, delivered FROM dbqueue.services'), 'running|0|1', 'and the group');

my $two = park(worker('two', tasks => 5));
$one->hang_up;
is(ids($two->reply), '2 3', 'what a worker holds goes to another when it disconnects');
is($two->ask(op => 'fail', receipts => [ $receipt{2} ], reason => 'no luck')->{failed}, 1, 'fail gives one back');
is($session->query("SELECT last_error FROM dbqueue.inspect('q') WHERE msg_id = 2"), 'no luck', 'with its reason');
is(take($two, 30_000), '2', 'and it comes again');

# An index makes the owner's code run when a dead letter is written.
$session->query(<<~'SQL');
	SET ROLE app;
	CREATE FUNCTION public.as_owner(bigint) RETURNS bigint IMMUTABLE LANGUAGE plpgsql
	AS $$ BEGIN ASSERT current_user = 'app'; RETURN $1; END $$;
	CREATE INDEX ON dbq.dead (public.as_owner(msg_id));
	CREATE INDEX ON dbq.q (public.as_owner(msg_id));
	RESET ROLE;
	SQL
is($two->ask(op => 'fail', receipts => [ $receipt{2} ], reason => 'again')->{failed}, 1, 'the last attempt fails');
$session->query('ALTER TABLE dbq.dead ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
is($two->ask(op => 'fail', receipts => [ $receipt{3} ], retry => \0)->{error}{code},
	'55000', 'a message with nowhere to go stays');
$session->query('ALTER TABLE dbq.dead DISABLE ROW LEVEL SECURITY');
$two->ask(op => 'fail', receipts => [ $receipt{3} ], reason => 'hopeless', retry => \0);
is($session->query("SELECT msg_id, msg_headers #>> '{dead_letter,reason}' FROM dbq.dead ORDER BY 1"),
	"2|again\n3|hopeless", 'dead letters are written, with the owner\'s rights');
is($session->query("SELECT DISTINCT msg_headers #>> '{dead_letter,holder}' FROM dbq.dead"),
	'worker pool/two', 'and name the worker');

$session->query("SELECT dbqueue.set_option('queue', 'q', 'backoff', '{1 day}')");
put(20);
is(take($two), '20', 'in a queue with a backoff');
$two->ask(op => 'fail', receipts => [ $receipt{20} ]);
is($session->query("DELETE FROM dbq.q WHERE msg_id = 20 RETURNING msg_due > now() + '23 h'"), 't', 'fail waits that long');
$session->query("SELECT dbqueue.set_option('queue', 'q', 'backoff', NULL)");

put(21 .. 23);
is(take($two), '21 22 23', 'a worker takes several');
is($two->ask(op => 'release', receipts => [ @receipt{ 21, 22 } ])->{released}, $_, "release counts $_") for 2, 0;
is($session->query('SELECT msg_attempts FROM dbq.q ORDER BY msg_no'), "0\n0\n1", 'and spends no attempt');
is(ids($two->ask(op => 'take', tasks => 3)), '21 22', 'the messages and the room are there at once');
$two->ask(op => 'fail', receipts => [ @receipt{ 21 .. 23 } ], retry => \0);
is($session->query('SELECT msg_id FROM dbq.dead WHERE msg_id > 20 ORDER BY msg_no'),
	"21\n22\n23", 'and they keep their order as dead letters');

my @waiting = map { park(worker("w$_", weight => $_)) } 1, 9, 5;
put(4, 5);
is(join(',', map { ids($_->reply) } @waiting[ 1, 2 ]), '4,5', 'the highest weight is served first');
ok(!$waiting[0]->has_reply, 'and the lowest still waits');
$waiting[0]->send_request(op => 'take', wait_ms => 30_000);
is(ids($waiting[0]->reply), '', 'a repeated take ends the one before it');
done($waiting[1], 4);

my $parting = $waiting[2];
$parting->send_request(op => 'done', receipts => [ $receipt{5} ]);
$parting->hang_up;
becomes('SELECT count(*) FROM dbq.q', 0, 'a last word before leaving counts');
$waiting[0]->hang_up;
becomes("SELECT count(*) FROM dbqueue.workers WHERE worker = 'w1'", 0, 'a worker that left is not listed');

$session->query("SELECT dbqueue.set_option('worker_group', 'pool', 'complete_time', interval '300 ms')");
my $stuck = worker('stuck', weight => 9);
put(6);
is(take($stuck, 30_000), '6', 'a worker takes a job');
my $old_receipt = $receipt{6};
$session->query("SELECT dbqueue.set_option('worker_group', 'pool', 'complete_time', interval '1 h')");
is(take($two, 30_000), '6', 'which goes to another after complete_time');
is($stuck->ask(op => $_, receipts => [$old_receipt])->{ $_ eq 'done' ? $_ : "${_}ed" }, 0, "a late $_ has no effect")
  for qw(done fail extend);
done($two, 6);
park($_) for $stuck, $two;
put(7);
is(ids($two->reply), '7', 'a worker that was late yields to the others');
$stuck->hang_up;

sub active_becomes
{
	my ($qtm, $name) = @_;
	return becomes(
		'SELECT s.qtm, string_agg(a.qtm, \',\') FROM dbqueue.services s, dbqueue.schedulers a WHERE a.active GROUP BY 1',
		"$qtm|$qtm", $name);
}

becomes("SELECT count(*) FROM dbqueue.workers WHERE worker = 'stuck'", 0, 'the late worker has left');
put(8, 9);
$session->query('SET dbqueue.health_max_age = 0');
becomes("SELECT remedy FROM dbqueue.health WHERE entity ~ 'pool'",
	'Check its workers in dbqueue.workers, or start more of them.', 'a backlog points to the workers');
$session->query(<<~'SQL');
	SELECT dbqueue.create_qtm('high'), dbqueue.create_qtm('reserve');
	SELECT dbqueue.add_scheduler('pool', 'high', 5), dbqueue.add_scheduler('pool', 'reserve', 0);
	SQL
active_becomes('high', 'the scheduler of highest weight takes over');
is($two->reply, undef, 'and the one before closes its socket');
$two = worker('two', tasks => 2);
is(take($two), '8', 'the new one knows what a worker already holds');
is(done($two, 7), 1, 'and accepts its receipts');

$session->query("SELECT dbqueue.stop_qtm('high')");
active_becomes('default', 'without it the next one does');
$session->query("SELECT dbqueue.stop_qtm('default')");
active_becomes('reserve', 'and weight 0 when no other is left');
$session->query("SELECT dbqueue.start_qtm('default')");
active_becomes('default', 'until one returns');

$two = worker('two', tasks => 2);
my $new_secret = $session->query("SELECT dbqueue.rotate_secret('pool')");
is(take($two), '28000', 'a rotated secret stops working');
is(ids($two->ask(op => 'take', secret => $new_secret)), '9', 'and the new one works');

$session->query("SELECT dbqueue.pause('pool')");
is($two->reply, undef, 'a paused group closes its socket');
is($session->query("SELECT count(*) FROM dbqueue.inspect('q') WHERE state = 'leased'"), 2, 'and ends no lease');

$session->query("SELECT dbqueue.resume('pool')");
$session->quit;
$two = worker('two');
$node->safe_psql('template1', 'DROP DATABASE postgres');
is($two->reply, undef, 'the database can be dropped while a worker is connected');

done_testing();
