# An application gets no error across a package upgrade and an update from the last release, other
# than the restart's, and each of its transactions takes effect once.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Sites          qw(add_server reach);
use DBQueue::Test           qw(new_node wait_for wait_for_query);
use DBQueue::Versions       qw(earlier_commit install_over replaceable);
use IPC::Run                ();
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $install = replaceable(earlier_commit());
my $node    = new_node('main', preload => 1, install_path => $install);

# Each order goes through a capture, a transfer to another database and back, and one kind of consumer.
$node->safe_psql('postgres', 'CREATE DATABASE hop');
$node->safe_psql('hop', <<~'SQL');
	CREATE EXTENSION dbqueue;
	SELECT dbqueue.create_domain('far', 'hop'), dbqueue.create_queue('hop', role => 'source');
	SQL
$node->safe_psql('postgres', <<~'SQL');
	CREATE TABLE orders (id serial);
	CREATE TABLE done (queue text, id int);
	CREATE FUNCTION note(m dbqueue.message) RETURNS void LANGUAGE sql
		AS $$ INSERT INTO public.done VALUES ('handled', (m.body #> '{new,id}')::int) $$;
	SELECT dbqueue.create_domain('near', 'main');
	SELECT dbqueue.create_queue('changes', role => 'source', capacity => 100000);
	SELECT dbqueue.create_queue(name) FROM unnest('{direct,returned,handled}'::text[]) name;
	SELECT dbqueue.create_capture('watch', 'orders', 'changes');
	SELECT dbqueue.create_transfer('local', 'changes', 'handled'), dbqueue.create_handler('note', 'handled', 'note');
	SQL
reach($node, 'hop', $node, dbname => 'hop');
$node->safe_psql('postgres', q{SELECT dbqueue.create_transfer('out', 'changes', 'far:hop:hop')});
add_server($node, 'main', $node, at => 'hop');
$node->safe_psql('hop', <<~'SQL');
	SELECT dbqueue.create_data_source('near:main', 'main'), dbqueue.create_transfer('back', 'hop', 'near:main:returned');
	SQL

my $consume = <<~'SQL';
	INSERT INTO done SELECT 'direct', msg_id FROM dbqueue.dequeue('direct', 100);
	INSERT INTO done SELECT 'returned', (body #> '{new,id}')::int
	FROM dbqueue.receive('returned', 100) WHERE dbqueue.ack('returned', receipt);
	SQL
my $script = $node->basedir . '/application.sql';
append_to_file($script, <<~"SQL");
	BEGIN;
	WITH o AS (INSERT INTO orders DEFAULT VALUES RETURNING id) SELECT dbqueue.enqueue('direct', '0', id => id) FROM o;
	$consume
	SELECT count(*) FROM dbqueue.queues;
	COMMIT;
	SQL

sub start_application
{
	my $errors  = '';
	my $process = IPC::Run::start(
		[ qw(pgbench --no-vacuum --client=4 --rate=100 --time=600 --protocol=prepared --file), $script, $node->connstr ],
		'>', \my $report, '2>', \$errors);
	return { process => $process, errors => \$errors };
}

sub goes_on
{
	my ($name) = @_;
	my $latest = $node->safe_psql('postgres', 'SELECT coalesce(max(id), 0) + 10 FROM orders');
	return wait_for_query($node, "SELECT count(DISTINCT queue) FROM done WHERE id > $latest", 3, $name);
}

sub stop_application
{
	my ($application, $name) = @_;
	$application->{process}->pump_nb;
	is(${ $application->{errors} }, '', "no error $name");
	$application->{process}->kill_kill;
	return;
}

my $application = start_application();
goes_on('the application runs on the release');
install_over($install, undef);
goes_on('and while the package is replaced');
stop_application($application, 'before the restart');

$node->restart;
$application = start_application();
goes_on('it runs on the new library');

my ($report, $update) = map { DBQueue::Session->new($node) } 1 .. 2;
$report->query('BEGIN; SELECT count(*) FROM dbqueue.services');
my $holder = 'is in use by .*the transaction of pid ' . $report->pid;
like($update->query_error(q{SET lock_timeout = '1 s'; ALTER EXTENSION dbqueue UPDATE; RESET lock_timeout}),
	qr/55P03: could not update dbqueue within lock_timeout\nDETAIL: .*$holder/, 'the update heeds lock_timeout');

$update->send_query('ALTER EXTENSION dbqueue UPDATE');
wait_for(sub { slurp_file($node->logfile) },
	qr/WARNING: +the update of dbqueue is waiting.*\n.*$holder/, 'or else names what it waits for');
goes_on('meanwhile it holds up nobody');
$report->quit;

# A transaction that has only used a queue is not waited for.
my $producer = DBQueue::Session->new($node);
$producer->query(q{BEGIN; INSERT INTO orders VALUES (0); SELECT dbqueue.enqueue('direct', '0', id => 0)});
$update->wait_result;
$node->safe_psql('hop', 'ALTER EXTENSION dbqueue UPDATE');
$producer->query('COMMIT');
$_->quit for $producer, $update;
goes_on('the application runs after the update');
stop_application($application, 'after the restart');

wait_for_query($node, <<~"SQL", 't', 'each order has come each way exactly once');
	$consume
	SELECT ARRAY(SELECT (queue, id) FROM done ORDER BY 1) =
		ARRAY(SELECT (queue, id) FROM orders, unnest('{direct,handled,returned}'::text[]) queue ORDER BY 1)
	SQL
wait_for_query($node, 'SELECT * FROM dbqueue.health', '', 'and all is well');

done_testing();
