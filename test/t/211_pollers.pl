# Pollers in the background: their pace, their status, and a race with kills.
use strict;
use warnings FATAL => 'all';

use DBQueue::Random qw(seed);
use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for_query);
use Test::More;

seed();

my $node = new_node('pollers', preload => 1);
my $admin = DBQueue::Session->new($node);
$admin->query(<<~'SQL');
	CREATE ROLE app LOGIN;
	GRANT CREATE ON SCHEMA dbq, public TO app;
	SELECT dbqueue.create_qtm('pair', 2, 2);
	SQL
my $app = DBQueue::Session->new($node, user => 'app');
$app->query(<<~'SQL');
	CREATE TABLE jobs (id serial PRIMARY KEY, state text DEFAULT 'N', pid int, xact xid8, who name);
	CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN
		SELECT pg_backend_pid(), pg_current_xact_id(), session_user INTO NEW.pid, NEW.xact, NEW.who;
		RETURN NEW;
	END $$;
	CREATE TRIGGER stamp BEFORE UPDATE ON jobs FOR EACH ROW EXECUTE FUNCTION stamp();
	SELECT dbqueue.create_queue('q');
	SQL

my $arguments = q{'p', 'jobs', 'q', 'logical_delete', 'state', 'N', 'R', '{id}'};
my $transactions = q{SELECT string_agg(n::text, ',' ORDER BY xact)
	FROM (SELECT xact, count(*) n FROM jobs WHERE state = 'R' GROUP BY xact) t};
my $status = q{SELECT state, last_error FROM dbqueue.services WHERE name = 'p'};

sub start_over
{
	my ($rows, $options) = @_;
	$app->query(<<~"SQL");
		SELECT dbqueue.drop_service('p', if_exists => true);
		TRUNCATE jobs, dbq.q RESTART IDENTITY;
		INSERT INTO jobs SELECT FROM generate_series(1, $rows);
		SELECT dbqueue.create_poller($arguments, $options);
		SQL
	return;
}

start_over(10, q{'1 h', max_transaction_size => 4, max_raise_size => 2});
wait_for_query($node, $transactions, '4,4,2', 'transactions take 4, 4 and 2 rows');
is($admin->query(q{SELECT count(*), min(jsonb_array_length(body)), min(msg_sender) FROM dbq.q}),
	'5|2|app', 'and make five messages of two');
is($admin->query('SELECT DISTINCT who FROM jobs'), 'app', 'in a session of the owner\'s');

start_over(100, q{'1 h', max_transaction_size => 10, rows_per_interval => 20, qtm => 'pair'});
wait_for_query($node, $transactions, '10,10,10,10', 'two primaries do two transactions each');
$app->query(q{SELECT dbqueue.pause('p')});
is($admin->query(q{SELECT count(*) FROM jobs WHERE state = 'R' GROUP BY pid}), "20\n20", 'and then sleep');
$app->query(q{SELECT dbqueue.set_option('poller', 'p', 'polling_interval', interval '10 ms'), dbqueue.resume('p')});
wait_for_query($node, 'SELECT delivered FROM dbqueue.services', 100, 'a shorter interval takes effect');

$admin->query('ALTER TABLE jobs ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY');
wait_for_query($node, $status, qr/^retrying\|.*row-level security/, 'row-level security shows in the status');
$admin->query(q{ALTER TABLE jobs DISABLE ROW LEVEL SECURITY, ADD note json; SELECT dbqueue.resume('p')});
$app->query(q{INSERT INTO jobs (note) VALUES ('"\u0000"'), (NULL)});
wait_for_query($node, $status, qr/^retrying\|row \(id\)=\(101\) cannot be enqueued/, 'so does a bad row');
wait_for_query($node, q{SELECT id FROM jobs WHERE state = 'N'}, 101, 'which alone stays unread');
$app->query('ALTER TABLE jobs DROP note');
wait_for_query($node, $status, 'running|', 'until it is put right');

# Two primaries and two callers of poll() race with a writer.
start_over(0, q{'1 ms', max_transaction_size => 7, max_raise_size => 3, qtm => 'pair'});
$app->query(<<~'SQL');
	CREATE PROCEDURE keep_polling() LANGUAGE plpgsql AS $$
	BEGIN
		LOOP
			IF dbqueue.poll('p') = 0 THEN
				PERFORM pg_sleep(0.002);
			END IF;
			COMMIT;
		END LOOP;
	END $$
	SQL

sub start_caller
{
	my $caller = DBQueue::Session->new($node, user => 'app');
	$caller->send_query('CALL keep_polling()');
	return $caller;
}

sub kill_caller
{
	my ($caller) = @_;
	$admin->query('SELECT pg_terminate_backend(' . $caller->pid . ')');
	$caller->wait_error;
	$caller->quit;
	return;
}

my @callers = (start_caller(), start_caller());
for my $round (1 .. 30)
{
	$app->query('INSERT INTO jobs SELECT FROM generate_series(1, 300)');
	my $victim = int rand 6;
	if ($victim < 2)
	{
		kill_caller($callers[$victim]);
		$callers[$victim] = start_caller();
	}
	elsif ($victim < 4)
	{
		my $type = $victim == 2 ? 'dbqueue companion' : 'dbqueue qtm';
		$admin->query("SELECT pg_terminate_backend(min(pid)) FROM pg_stat_activity WHERE backend_type = '$type'");
	}
}
kill_caller($_) for @callers;
$app->query('INSERT INTO jobs SELECT FROM generate_series(1, 1000)');
$_->quit for $app, $admin;
$node->stop('immediate');
$node->start;
wait_for_query($node, q{SELECT count(*) FROM jobs WHERE state = 'N'}, 0, 'every row is read, also after a crash');
is( $node->safe_psql(
		'postgres', q{SELECT count(*), count(DISTINCT r -> 'id') FROM dbq.q, jsonb_array_elements(body) r}),
	'10000|10000',
	'and was enqueued exactly once');

# A poller has no cursor, so it must not keep its source queue from being trimmed, or tie it to a QTM.
$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.drop_service('p'), dbqueue.create_queue('log', role => 'source'), dbqueue.create_queue('out');
	SELECT dbqueue.create_poller('drain', 'jobs', 'log', 'delete', qtm => 'pair');
	SELECT dbqueue.create_transfer('t', 'log', 'out');
	SQL
wait_for_query($node, 'SELECT (SELECT count(*) FROM dbq.out), (SELECT count(*) FROM dbq.log)',
	'10000|0', 'a poller feeds a transfer');
$node->safe_psql('postgres', q{SELECT dbqueue.set_option('poller', 'drain', 'qtm', NULL::text)});
is($node->safe_psql('postgres', 'SELECT name, qtm FROM dbqueue.services ORDER BY name'),
	"drain|\nt|default", 'and leaves its QTM alone');
wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE backend_type = 'dbqueue companion'},
	0, 'which ends its processes');

done_testing();
