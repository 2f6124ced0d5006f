# Calls of enqueue_unique race with one another and with consumers. No request is lost, and no message starves.
# DBQUEUE_SCALE=10 runs ten times as long.
use strict;
use warnings FATAL => 'all';

use DBQueue::Random   qw(scaled seed);
use DBQueue::Requests qw(requests_faults requests_schema);
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for);
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

# The timeout ends the clients that wait for one that has failed.
my $node = new_node('main', conf => <<~"CONF");
	max_connections = 70
	statement_timeout = ${PostgreSQL::Test::Utils::timeout_default}s
	CONF
my $session   = DBQueue::Session->new($node);
my $directory = PostgreSQL::Test::Utils::tempdir();
my $seed      = seed();
my $queues    = 0;

$session->query(requests_schema());

sub new_queue
{
	my ($key) = @_;
	my $queue = 'q' . ++$queues;

	$session->query(<<~"SQL");
		TRUNCATE requests, runs;
		SELECT dbqueue.define('queue', '$queue', jsonb_build_object('history', '1 day', 'key', nullif('$key', 'none')));
		SQL
	return $queue;
}

sub run_clients
{
	my ($name, $clients, $turns, $script) = @_;
	my $file = "$directory/$queues.sql";

	append_to_file($file, $script);
	return $node->command_ok(
		[
			'pgbench',               '--no-vacuum',         "--client=$clients", '--jobs=2',
			"--transactions=$turns", "--random-seed=$seed", "--file=$file",      $node->connstr('postgres')
		],
		"$name: no client meets an error");
}

sub check_books
{
	my ($name, $queue) = @_;
	wait_for(sub { $session->query("SELECT run_jobs('$queue', 100000); SELECT count(*) FROM dbq.$queue") },
		qr/^0$/m, "$name: no message is stranded");
	return is($session->query(requests_faults()), '', "$name: no request is lost, and the history has each message once");
}

# Fifty transactions have each key. Once all have come, they start at the same beat of the clock.
my $crowded = new_queue('none');
my $keys    = scaled(20);
$session->query(<<~'SQL');
	CREATE SEQUENCE arrivals MINVALUE 0 START 0;
	CREATE FUNCTION gather(OUT key bigint) LANGUAGE plpgsql AS $$
	BEGIN
		key := nextval('arrivals') / 50;
		WHILE (SELECT last_value FROM arrivals) < key * 50 + 49 LOOP
			PERFORM pg_sleep(0.02 - extract(epoch FROM clock_timestamp()) % 0.02);
		END LOOP;
	END $$;
	SQL
run_clients('fifty at once', 50, $keys, "SELECT gather() AS key \\gset\nCALL produce_requests('$crowded', :key::text);\n");
is($session->query("SELECT count(*) FROM dbq.$crowded"), $keys, 'fifty at once: there is one message for each key');
check_books('fifty at once', $crowded);

for my $case ([ 'none', 0 ], [ 'subject', 0 ], [ 'none', 1 ], [ 'subject', 1 ])
{
	my ($key, $has_handler) = @$case;
	my ($queue, $name) = (new_queue($key), "key $key" . ($has_handler ? ', with a handler' : ''));

	$session->query("SELECT dbqueue.create_handler('$queue', '$queue', 'handle_job')") if $has_handler;
	run_clients($name, 8, scaled(150), <<~"SQL");
		\\set key random(1, 3)
		\\if :client_id < 5
		CALL produce_requests('$queue', :key::text);
		\\else
		CALL consume_requests('$queue');
		\\endif
		SQL
	check_books($name, $queue);
	is($session->query('SELECT count(DISTINCT outcome) FROM requests'), 3, "$name: calls had every outcome");
	note($session->query('SELECT outcome, count(*) FROM requests GROUP BY 1; SELECT ending, count(*) FROM runs GROUP BY 1'));
}

# The next call is always waiting when a transaction ends, so the key is never free.
my @producers = map { DBQueue::Session->new($node) } 1, 2;

sub turns_until_taken
{
	my ($queue, $how, $backlog) = @_;
	my ($holder, $next) = @producers;
	my $enqueue = "SELECT dbqueue.enqueue('$queue', '0', subject => (n % 2)::text, id => -n) FROM generate_series";

	$session->query("$enqueue(1, $backlog) n; SELECT request('$queue', 'k', 'skip')");
	my $id = $session->query('SELECT id FROM requests');
	$holder->query("BEGIN; SELECT request('$queue', 'k', '$how')");

	my $turns = 0;
	while (++$turns < 40)
	{
		$next->send_query("BEGIN; SELECT request('$queue', 'k', '$how')");
		last if $session->query("SELECT bool_or(msg_id = $id) FROM dbqueue.dequeue('$queue', 2)") eq 't';
		$session->query("$enqueue(1, 2) n") if $backlog;
		$holder->query('COMMIT');
		$next->wait_result;
		($holder, $next) = ($next, $holder);
	}
	$holder->query('COMMIT');
	$next->wait_result if $turns < 40;
	$next->query('ROLLBACK');
	return $turns;
}

for my $key (qw(none subject))
{
	for my $how (qw(skip replace))
	{
		cmp_ok(turns_until_taken(new_queue($key), $how, $_), '<=', $_ + 3,
			"key $key: a stream of calls with $how does not starve a message behind $_ others")
		  for 0, 10;
	}
}
$_->quit for @producers;

# A lock that the skipped call left on its own message would make the replacement fail an assertion of the server.
my $own = new_queue('none');
is($session->query(<<~"SQL") =~ s/.*\n//sr, 'replaced', 'a message is replaced after a skip and a dequeue that was undone');
	BEGIN;
	SELECT request('$own', 'k', 'skip'), dbqueue.flush(), request('$own', 'k', 'skip');
	SAVEPOINT s; SELECT dbqueue.dequeue('$own'); ROLLBACK TO s; RELEASE s;
	SELECT outcome FROM dbqueue.enqueue_unique('$own', 'k',
		(SELECT jsonb_agg(md5(n::text)) FROM generate_series(1, 500) n), 'replace');
	COMMIT;
	SQL

# The checks themselves.
my $false = new_queue('none');
$session->query(<<~"SQL");
	SELECT request('$false', 'k', 'skip');
	SELECT run_jobs('$false', 1);
	INSERT INTO requests TABLE requests;
	INSERT INTO runs TABLE runs;
	SQL
is(join(' ', $session->query(requests_faults()) =~ /^(\w+):/mg),
	'not_enqueued_once not_run_once requests_lost not_recorded_once', 'the checks find the faults of false books');

$session->quit;
done_testing();
