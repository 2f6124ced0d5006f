# promtool accepts the alert rules and the console's metrics, and the rules ask only for series that the console has.
# Needs: promtool
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(need_clients);
use DBQueue::Console;
use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for);
use IPC::Run                ();
use List::Util              qw(uniq);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

need_clients();

# promtool(INPUT, ARGUMENTS) returns its complaints.
sub promtool
{
	my ($input, @arguments) = @_;
	my $is_content = IPC::Run::run([ 'promtool', @arguments ], '<', \$input, '>&', \my $output);
	return $is_content ? '' : "failed: $output";
}

is(promtool('', qw(check rules docs/alerts.yml)),      '', 'the rules are valid');
is(promtool('', qw(test rules test/alerts/cases.yml)), '', 'and fire when they should');

my $rules = slurp_file('docs/alerts.yml');
my $cases = slurp_file('test/alerts/cases.yml');
is_deeply([ grep { $cases !~ /alertname="$_"/ } $rules =~ /alert: (\w+)/g ], [], 'each is tested');

my $node    = new_node('main', preload => 1);
my $sockets = PostgreSQL::Test::Utils::tempdir_short();
my $session = DBQueue::Session->new($node);
$session->query(<<~"SQL");
	SET search_path = dbqueue;
	CREATE ROLE monitor LOGIN;
	SELECT create_domain('retail', 'hq'), create_qtm('idle'), stop_qtm('idle');
	SELECT create_queue('dead'), define('queue', 'jobs', '{"dead_letter": "dead", "alert_after": "90 s"}');
	SELECT create_queue('news', role => 'source');
	SELECT create_publisher('feed', 'news', 'ipc://$sockets/feed', true, time_limit => '1 ms'), add_listener('feed', 'billing');
	SELECT create_worker_group('pool', 'jobs', 'ipc://$sockets/pool', qtm => 'idle');
	SELECT enqueue('news', '0'), enqueue('jobs', '0') FROM generate_series(1, 9);
	SELECT nack('jobs', receipt, '1 day') FROM receive('jobs', 2);
	SELECT nack('jobs', receipt, retry => false) FROM receive('jobs');
	SELECT receive('jobs', lease => '1 day');
	BEGIN; SELECT dequeue('jobs', 5); ROLLBACK;
	BEGIN; SELECT dequeue('jobs', 4);
	SQL

my $console = DBQueue::Console->new($node, user => 'monitor', flags => ['--domain']);
my $metrics;
wait_for(
	sub { $metrics = $console->get('/metrics')->{content} },
	qr/^dbqueue_queue_oldest_lease_age_seconds\{queue="jobs"\} [1-9].*^dbqueue_listener_failed_total\{[^\n]* 9$/ms,
	'a lease ages, and a listener misses its messages');
like($metrics, qr/^dbqueue_\Q$_\E(\.0+)?$/m, $_)
  for 'up 1',
  'queue_retrying_messages{queue="jobs"} 2',
  'queue_taken_messages{queue="jobs"} 4',
  'queue_failed_total{queue="jobs"} 3',
  'queue_dead_lettered_total{queue="jobs"} 1',
  'queue_rolled_back_total{queue="jobs"} 5',
  'queue_alert_after_seconds{queue="jobs"} 90',
  'queue_alert_after_seconds{queue="news"} 300',
  'workers_connected{worker_group="pool"} 0',
  'service_state{service="pool",kind="worker_group",state="stopped"} 1',
  'health_entity_problems{severity="warning",entity="worker_group pool"} 1',
  'health_problems{severity="warning"} 3';
is(promtool($metrics, qw(check metrics)), '', 'promtool accepts the metrics');
is_deeply([ grep { $metrics !~ /^$_\b/m } uniq $rules =~ /\b(dbqueue_\w+)/g ], [], 'the rules ask for no other series');

$session->quit;
$console->stop;
done_testing();
