# pg_repack copies a table and replays what its trigger has seen. It is refused on a queue, whose
# engine fires no trigger, and works on a queue's indexes and on captured and polled tables.
# Needs: repack
use strict;
use warnings FATAL => 'all';

use DBQueue::Command        qw(connect_to run_program);
use DBQueue::Test           qw(enqueue_ids new_node wait_for_query);
use IPC::Run                ();
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my $node = new_node('main', preload => 1);
plan skip_all => 'this server has no pg_repack'
  if !$node->safe_psql('postgres', q{SELECT 1 FROM pg_available_extensions WHERE name = 'pg_repack'});
connect_to($node);

sub sql
{
	my ($query) = @_;
	return $node->safe_psql('postgres', $query);
}

sql(<<~'SQL');
	CREATE EXTENSION pg_repack;
	CREATE TABLE orders (id int GENERATED ALWAYS AS IDENTITY (START 20001) PRIMARY KEY, state text);
	CREATE TABLE done (id bigint);
	SELECT dbqueue.create_queue('jobs'), dbqueue.create_queue('changes'), dbqueue.create_queue('polled');
	SELECT dbqueue.set_option('queue', 'jobs', 'history', '1 day'), dbqueue.create_queue('once');
	SELECT dbqueue.create_capture('orders', 'orders', 'changes', '{insert}');
	SELECT dbqueue.create_poller('orders', 'orders', 'polled', status_column => 'state', read_value => 'read',
		polling_interval => '10 ms');
	SQL
enqueue_ids($node, 'jobs', 1, 20_000);

my $script = $node->basedir . '/load.sql';
append_to_file($script, <<~'SQL');
	WITH o AS (INSERT INTO orders DEFAULT VALUES RETURNING id) SELECT dbqueue.enqueue('jobs', '0', id => id) FROM o;
	INSERT INTO done SELECT msg_id FROM dbqueue.dequeue('jobs');
	SELECT dbqueue.enqueue_unique('once', (currval('orders_id_seq') / 3)::text, to_jsonb(currval('orders_id_seq') / 3));
	SQL
my $errors = '';
my $load   = IPC::Run::start([ qw(pgbench --no-vacuum --client=2 --rate=300 --time=600 --file), $script ],
	'>', \my $report, '2>', \$errors);

sub repack
{
	my (@options) = @_;
	my $orders = sql('SELECT count(*) FROM orders');
	wait_for_query($node, "SELECT count(*) > $orders + 10 FROM orders", 't', 'the load is running');
	return (run_program([ qw(pg_repack --no-kill-backend), @options ]))[2];
}

my $files =
  q{SELECT pg_relation_filenode('dbq.jobs'), pg_relation_filenode('dbq."jobs$no"'), pg_relation_filenode('orders')};
my @before = split /\|/, sql($files);
like(
	repack(qw(--table dbq.jobs)),
	qr/trigger "repack_trigger" does not fire.*\nHINT:.*VACUUM FULL/,
	'repacking a queue is refused, with what to do instead');
for my $table ('dbq."jobs$history"', 'dbqueue._unique_key')
{
	my $file = sql("SELECT pg_relation_filenode('$table')");
	like(repack('--table', $table), qr/ERROR: .*trigger/, "repacking $table is refused too");
	unlike(repack('--table', $table, '--only-indexes'), qr/ERROR/, 'but not with --only-indexes');
	is(sql("SELECT pg_relation_filenode('$table')"), $file, 'and it keeps its file');
}
unlike(repack(qw(--table dbq.jobs --only-indexes)), qr/ERROR|WARNING/, 'its indexes can be repacked');
unlike(repack(qw(--table orders)),                  qr/ERROR|WARNING/, 'so can a captured and polled table');
my $refusals = join ' ', repack(qw(--schema dbqueue)) =~ /^INFO: repacking table "(.*)"\n(?=ERROR)/mg;
is($refusals, 'dbqueue._unique_key', "and all but one of the extension's own tables");
my @after = split /\|/, sql($files);
is(join(' ', map { $before[$_] == $after[$_] ? 'same' : 'new' } 0 .. 2), 'same new new', 'as their files show');

$load->pump_nb;
is($errors, '', 'the application has had no error');

# A database that has not been updated lacks the event trigger.
sql('ALTER EVENT TRIGGER dbqueue_ddl_guard DISABLE');
repack(qw(--table dbq.jobs));
$load->kill_kill;
sql('ALTER EVENT TRIGGER dbqueue_ddl_guard ENABLE ALWAYS');
wait_for_query($node, q{SELECT count(*) FROM pg_stat_activity WHERE application_name = 'pgbench'}, 0, 'the load ends');

sql(q{INSERT INTO done SELECT msg_id FROM dbqueue.dequeue('jobs', 1000000)});
is(sql(<<~'SQL'), 't', 'with or without it, each message is taken once');
	SELECT ARRAY(SELECT id FROM done ORDER BY 1) =
		ARRAY(SELECT generate_series(1, 20000::bigint) UNION ALL SELECT id FROM orders ORDER BY 1)
	SQL
is(sql(q{SELECT ARRAY(SELECT msg_id FROM dbqueue.history('jobs', 1000000) ORDER BY 1) = ARRAY(TABLE done ORDER BY 1)}),
	't', 'and is in the history once');
is(sql('SELECT count(*) > 0, count(*) = count(DISTINCT body) FROM dbq.once'), 't|t', 'no unique key has two messages');
for my $route ([ changes => q{body #> '{new,id}'} ], [ polled => q{body -> 'id'} ])
{
	my ($queue, $id) = @$route;
	wait_for_query($node,
		"SELECT ARRAY(SELECT ($id)::int FROM dbq.$queue ORDER BY 1) = ARRAY(SELECT id FROM orders ORDER BY 1)",
		't', "$queue has each row once");
}
is(sql('SELECT * FROM dbqueue.health'), '', 'and nothing is left behind');

done_testing();
