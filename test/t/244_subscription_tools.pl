# Subscriptions behind PgBouncer, while pg_repack rewrites their cursors, and in the metrics.
# Needs: repack
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(connect_to need_clients run_program);
use DBQueue::Console;
use DBQueue::PgBouncer qw(start_pgbouncer);
use DBQueue::Session;
use DBQueue::Test           qw(enqueue_ids new_node wait_for wait_for_query);
use IPC::Run                ();
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

need_clients();
my $node      = new_node('main', preload => 1, conf => 'dbqueue.health_max_age = 0');
my $admin     = DBQueue::Session->new($node);
my $user      = $admin->query('SELECT session_user');
my $directory = start_pgbouncer($node, $user);
my $pooled    = "host=$directory port=${\ $node->port } dbname=postgres user=$user";
connect_to($node);

$admin->query(<<~'SQL');
	SELECT dbqueue.create_queue('log', role => 'source');
	SELECT dbqueue.create_subscription(name, 'log') FROM unnest('{busy,abandoned}'::text[]) name;
	CREATE TABLE done (place bigserial, id bigint);
	SQL
enqueue_ids($node, 'log', 1, 20_000);

my @clients = map { DBQueue::Session->new($node, connstr => $pooled) } 1 .. 3;
$_->query('BEGIN')  for @clients;
$_->query('COMMIT') for @clients;
my ($reader, $receipt) = split /\|/, $clients[0]->query(q{SELECT pg_backend_pid(), receipt FROM dbqueue.peek('abandoned', 1)});
like(
	$clients[0]->query("SELECT pg_backend_pid() <> $reader, dbqueue.confirm('abandoned', '$receipt')"),
	qr/^t\|t$/, 'behind PgBouncer, another backend confirms what one has shown');
$_->quit for @clients;

append_to_file("$directory/load.sql", q{INSERT INTO done (id) SELECT msg_id FROM dbqueue.consume('busy', 2, '1 s')});
my $load = IPC::Run::start([ qw(pgbench --no-vacuum --client=4 --rate=200 --time=600 --file), "$directory/load.sql", $pooled ],
	'>', \my $report, '2>', \my $errors);

sub await_load
{
	my $done = $admin->query('SELECT count(*) FROM done');
	return wait_for_query($node, "SELECT count(*) > $done + 20 FROM done", 't', 'consumers are at work');
}

await_load();
SKIP:
{
	skip 'this server has no pg_repack', 6
	  if !$admin->query(q{SELECT 1 FROM pg_available_extensions WHERE name = 'pg_repack'});
	$admin->query('CREATE EXTENSION pg_repack');
	for (1 .. 3)
	{
		my $file = $admin->query(q{SELECT pg_relation_filenode('dbqueue._progress')});
		run_program([qw(pg_repack --no-kill-backend --table dbqueue._progress)]);
		isnt($admin->query(q{SELECT pg_relation_filenode('dbqueue._progress')}), $file, 'the cursors are repacked');
		await_load();
	}
}
$load->pump_nb;
is($errors // '', '', 'no consumer has had an error');
$load->kill_kill;
wait_for(
	sub {
		$admin->query(q{INSERT INTO done (id) SELECT msg_id FROM dbqueue.consume('busy', 20000)});
		return $admin->query(q{SELECT backlog FROM dbqueue.services WHERE name = 'busy'});
	},
	0,
	'the rest is consumed');
is($admin->query('SELECT ARRAY(SELECT id FROM done ORDER BY place) = ARRAY(SELECT generate_series(1, 20000::bigint))'),
	't', 'each message once, in order');

wait_for_query($node, 'SELECT count(*) FROM dbq.log', 19_999, 'an abandoned subscription keeps its messages');
wait_for_query(
	$node,
	q{SELECT entity, problem FROM dbqueue.health WHERE entity LIKE 'subscription %'},
	qr/\Asubscription abandoned\|19999 messages have waited.*\z/,
	'health names it');
like(
	DBQueue::Console->new($node)->get('/metrics')->{content},
	qr/^dbqueue_service_backlog_messages\{service="abandoned",kind="subscription"\} 19999$/m,
	'and the metrics show its backlog');

$admin->quit;
done_testing();
