# Handlers and worker groups obey a queue's keys and limits.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Holds qw(holds_faults holds_schema);
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for);
use PostgreSQL::Test::Utils ();
use Test::More;

my $node    = new_node('main', preload => 1, conf => 'max_worker_processes = 24');
my $session = DBQueue::Session->new($node);

# A handler cannot see when it was asked for, so its start stands for both moments. A rate needs more than that.
$session->query(holds_schema() . <<~'SQL');
	CREATE FUNCTION handle(m dbqueue.message) RETURNS void LANGUAGE plpgsql SET search_path = public AS $$
	DECLARE
		began timestamptz := clock_timestamp();
	BEGIN
		PERFORM pg_sleep(0.005);
		IF m.msg_id % 50 = 0 AND m.msg_attempts <= 1 AND nextval('failures') <= 2 THEN
			RAISE 'try again';
		END IF;
		INSERT INTO holds
		SELECT queue, m.msg_headers ->> 'account', id, m.msg_no, 'dequeue', nextval('calls'), 1,
			began, began, clock_timestamp(), 'done'
		FROM offers WHERE id = m.msg_id;
	END $$;
	CREATE SEQUENCE failures;
	SELECT dbqueue.create_qtm('seats', instances => 4, tokens => 4);
	SQL

for my $case ([ ordered => 3, 'true' ], [ pairs => 1, 'true, 2' ], [ narrow => 0, 'false, concurrency => 2' ])
{
	my ($queue, $keys, $limits) = @$case;

	$session->query(<<~"SQL");
		CALL define_limited('$queue', $limits);
		CALL offer('$queue', 60, $keys);
		SELECT dbqueue.create_handler('$queue', '$queue', 'public.handle', qtm => 'seats');
		SQL
	wait_for(sub { $session->query(q{SELECT count(*) FROM dbqueue.qtms WHERE name = 'seats' AND state = 'primary'}) },
		4, "$queue: four instances have a seat");
	$session->query("CALL offer('$queue', 5, $keys)") for 1 .. 12;
	wait_for(sub { $session->query("SELECT count(*) FROM dbq.$queue") }, 0, "$queue: the handlers take every message");
	is($session->query(holds_faults()), '', "$queue: within the limits");
	note($session->query("SELECT max(of_key), max(of_queue) FROM places_in_use WHERE queue = '$queue'"));
}

my $url    = 'ipc://' . PostgreSQL::Test::Utils::tempdir_short() . '/pool';
my $secret = $session->query(<<~"SQL") =~ s/.*\n//sr;
	SELECT dbqueue.define('queue', 'jobs', '{"key": "subject", "concurrency": 2}');
	SELECT dbqueue.enqueue('jobs', to_jsonb(key || n), subject => key)
	FROM unnest('{a,b}'::text[]) key, generate_series(1, 2) n ORDER BY n;
	SELECT dbqueue.create_worker_group('pool', 'jobs', '$url', '1 h');
	SQL
my ($one, $two) = map { DBQueue::Client->new($url, worker => $_, secret => $secret, tasks => 10) } qw(one two);
my %receipt;

sub bodies
{
	my ($reply) = @_;
	return $reply->{error}{code} if $reply->{error};
	$receipt{ $_->{body} } = $_->{receipt} for @{ $reply->{messages} };
	return join ' ', sort map { $_->{body} } @{ $reply->{messages} };
}

sub take { my ($worker) = @_; return bodies($worker->ask(op => 'take', wait_ms => 0)) }
sub done { my ($worker, @bodies) = @_; return $worker->ask(op => 'done', receipts => [ @receipt{@bodies} ])->{done} }

# Requests of one connection are read in order, so the second reply shows that the first is parked.
sub after_parking
{
	my ($worker, $action) = @_;
	$worker->send_request(op => 'take', wait_ms => 30_000);
	done($worker);
	$action->();
	return bodies($worker->reply);
}

is(take($one), 'a1 b1', 'a worker gets the head of each key');
is(take($two), '',      'and another gets nothing of those keys');
is(after_parking($two, sub { done($one, 'a1') }), 'a2', 'until the head is done');

$session->query(q{SELECT dbqueue.enqueue('jobs', '"c1"', subject => 'c')});
is(take($one), '', 'a free key waits for a place in the queue');
is(after_parking($one, sub { $session->query("SELECT dbqueue.ack('jobs', '$receipt{a2}')") }),
	'c1', 'which an ack in SQL frees too');

$session->query(q{SELECT dbqueue.define('queue', 'jobs', '{"key": null, "concurrency": null, "rate": "3/h"}')});
$session->query(q{SELECT dbqueue.enqueue('jobs', to_jsonb('d' || n)) FROM generate_series(1, 9) n});
like(take($one) . ' ' . take($two), qr/^ ?(?:[bd]\d ?){1,3}$/, 'workers share a rate');

$session->query(<<~'SQL');
	CALL define_limited('slow', false, rate => 3, period => '1 h');
	CALL offer('slow', 20, 0);
	SELECT dbqueue.create_handler('slow', 'slow', 'public.handle', qtm => 'seats');
	SQL
wait_for(sub { $session->query('SELECT count(*) < 20 FROM dbq.slow') }, 't', 'handlers begin on a queue with a rate');
$session->query(q{CALL offer('ordered', 20, 3)});
wait_for(sub { $session->query('SELECT count(*) FROM dbq.ordered') }, 0, 'and get through another queue meanwhile');
cmp_ok($session->query('SELECT 20 - count(*) FROM dbq.slow'), '<=', 3, 'but take no more than the rate allows');

$session->quit;
done_testing();
