# dbqueue status --domain and --fail-on, and the metrics of dbqueue console --domain.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(connect_to dbqueue need_clients run_program);
use DBQueue::Console;
use DBQueue::Database;
use DBQueue::Proxy;
use DBQueue::Test qw(new_node);
use JSON::PP      qw(decode_json);
use Test::More;

need_clients();
my $node  = new_node('main', preload => 1);
my $hq    = DBQueue::Database->at($node, 'postgres');
my $site  = DBQueue::Database->new($node, 'site');
my $proxy = DBQueue::Proxy->new($node);
connect_to($node);

sub exit_of { my (@flags) = @_; return (dbqueue([ 'status', @flags ]))[0]; }

sub rows_of
{
	my ($view, @keys) = @_;
	my @rows = map { decode_json($_) } split /\n/, (dbqueue([qw(status --domain --wait 170)]))[1];
	return join '; ', map { "@$_{@keys}" } grep { $_->{view} eq $view } @rows;
}

$hq->add_server(site => $site);
$hq->implement(<<~'SQL');
	SELECT create_domain('retail', 'hq'), create_data_source('site'), create_queue('own');
	SELECT create_queue('site:till', role => 'source'), create_queue('site:jobs', capacity => 2);
	SELECT create_transfer('move', 'site:till', 'site:jobs');
	SQL
my @patient = qw(--domain --wait 170);
is(exit_of(@patient, '--check'), 0, 'a healthy domain passes the check');
is(exit_of(@$_), 2, "status @$_ is bad usage")
  for [qw(--fail-on fatal)], ['--fail-on'], [qw(--wait 1)], [qw(--domain --wait 0)], [qw(--domain --wait 100000)];
is((dbqueue([qw(dequeue own --domain)]))[0], 2, 'so is --domain for another command');

$hq->query(q{SELECT create_queue('site:new')});
is( join(' ', map { exit_of(@patient, @$_) } [], ['--check'], [qw(--check --fail-on error)], [qw(--fail-on warning)]),
	'0 4 0 4', 'a warning fails the check, unless only errors are to');
$hq->implement;

$site->enqueue('till', 1, 2);
$site->await_ids('jobs', [ 1, 2 ], "a site's queue fills up");
is(exit_of('--check'), 0, 'the catalog alone is well');
is(join(' ', map { exit_of(@patient, @$_) } [qw(--check --fail-on error)], [qw(--fail-on error)]), '4 4', 'the domain is not');
is(rows_of(qw(domain_health data_source entity severity)), 'site jobs error', 'the problem is printed');
is(rows_of(qw(data_sources data_source state)),            'hq up; site up',  'with the data sources');
is(rows_of(qw(queues data_source name)), 'hq own; site jobs; site new; site till', 'each queue once');
is(rows_of(qw(services data_source name target)), 'site move jobs',                'and the services');
like(
	(run_program([ qw(script --quiet --command), "dbqueue status @patient", '/dev/null' ]))[1],
	qr/^  site +jobs +target +packaged +2 .*^  site +move +transfer .*^  site +error +jobs +the queue is full/ms,
	'as tables on a terminal');
like(join(':', dbqueue([ qw(status -d site --check), @patient ])), qr/\A4:.*connect to its catalog/s, 'a site says that it is alone');

$site->query(q{SELECT purge('jobs'); SELECT create_queue('idle', role => 'source'), enqueue('idle', '1')});
is(join(' ', map { exit_of(qw(-d site --check), @$_) } [], [qw(--fail-on error)]), '4 0', '--fail-on also holds for one database');
$site->enqueue('jobs', 1, 2);
is(exit_of(qw(-d site --fail-on error)), 4, 'where an error fails too');

$site->query(q{SELECT nack('jobs', receipt, '0') FROM receive('jobs')});
unlike(DBQueue::Console->new($node)->get('/metrics')->{content}, qr/dbqueue_domain/, 'a plain console asks no site');
my $console = DBQueue::Console->new($node, flags => ['--domain']);
my $metrics;

sub has_metrics
{
	my ($name, @lines) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	return DBQueue::Test::wait_for(
		sub {
			$metrics = $console->get('/metrics')->{content};
			return join "\n", grep { $metrics !~ /^dbqueue_\Q$_\E$/m } @lines;
		},
		'', $name);
}

has_metrics(
	"the site's figures and problems are metrics",
	'up 1',
	'domain_up 1',
	'health_problems{severity="error"} 0',
	'domain_data_source_up{data_source="site"} 1',
	'domain_health_problems{data_source="hq",severity="error"} 0',
	'domain_health_problems{data_source="site",severity="error"} 1',
	'domain_health_problems{data_source="site",severity="warning"} 1',
	'domain_queue_ready_messages{data_source="hq",queue="own"} 0',
	'domain_queue_ready_messages{data_source="site",queue="jobs"} 2',
	'domain_health_entity_problems{data_source="site",severity="error",entity="jobs"} 1',
	'domain_queue_failed_total{data_source="site",queue="jobs"} 1',
	'domain_service_delivered_total{data_source="site",service="move",kind="transfer"} 2',
	'domain_service_state{data_source="site",service="move",kind="transfer",state="blocked"} 0',
	'domain_qtm_instances{data_source="site",qtm="default",state="primary"} 1');
my %seen;
is_deeply([ grep { $seen{$_}++ } $metrics =~ /^(# TYPE \S+|dbqueue\S+)/mg ], [], 'none of which comes twice');

$hq->query(sprintf q{ALTER SERVER site OPTIONS (SET host '%s', SET port '%s')}, $proxy->host, $proxy->port);
$proxy->order('freeze');
like(
	join(':', dbqueue([qw(status --domain --wait 0.5 --fail-on error)])),
	qr/\A4:.*"data_source":"site","state":"unreachable".*"entity":"data source site"/s,
	'a frozen site fails the check');
$proxy->order('refuse');
has_metrics(
	'a site that is down is a metric',
	'domain_up 1',
	'domain_data_source_up{data_source="hq"} 1',
	'domain_data_source_up{data_source="site"} 0',
	'domain_health_problems{data_source="site",severity="error"} 1');
unlike($metrics, qr/data_source="site",queue/, 'and has no figures');

$node->stop;
has_metrics('so is a catalog that is down', 'up 0', 'domain_up 0');

done_testing();
