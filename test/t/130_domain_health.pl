# domain_health() has each site's problems, with remedies that work from the catalog or say where they do.
use strict;
use warnings FATAL => 'all';

use DBQueue::Database;
use DBQueue::Test           qw(new_node);
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

my $node = new_node('main', preload => 1);
my ($hq, $site) = map { DBQueue::Database->new($node, $_) } qw(hq site);
my $all = q{SELECT concat_ws(' | ', data_source, entity, severity, problem, remedy) FROM domain_health('3 min')};

sub remedy_of
{
	my ($entity, $prelude) = @_;
	return $hq->query(($prelude // '') . "SELECT remedy FROM domain_health('3 min') WHERE entity = '$entity'");
}

# Runs the first statements that a remedy has after "run", as the catalog's operator would.
sub paste
{
	my ($remedy, $database) = @_;
	my ($statements) = $remedy =~ /\b[Rr]un ((?:SELECT|GRANT|CREATE|ALTER) .*?)\.(?: |\z)/ or return fail("no statement: $remedy");
	return ($database // $hq)->query($statements =~ s/user '\.\.\.'/user 'agent'/r =~ s/'\.\.\.'/'sesame'/r);
}

is($hq->query($all), '', 'outside a domain it is this database that is well');
like($hq->messages("SELECT domain_health($_)"), qr/ERROR: +wait must/, "a wait of $_ is refused")
  for 'NULL', q{'0'}, q{'-1 s'}, q{'1000 years'};

$_->add_server(hq => $hq) for $hq, $site;
$hq->add_server(site => $site);
$hq->query(<<~'SQL');
	SELECT create_domain('retail', 'hq'), create_data_source('site'), create_message_type('sale', 'n int');
	SELECT create_queue('site:till', '{sale}', role => 'source'), create_queue('sales', '{sale}');
	SELECT create_queue('site:failed'), create_queue('failed'), create_qtm('site:night');
	SELECT create_queue('site:jobs', dead_letter => 'failed', max_attempts => 3);
	SELECT define('queue', 'site:keyed', '{"key": "subject", "rate": "5/s", "history": "1 day"}');
	SELECT create_transfer('up', 'site:till', 'sales', 'night', retention => '1 mon 2 h',
						   starts_at => '2020-03-04 05:06+07', every => '1 day', duration => '25 h');
	SQL
like($hq->query($all), qr/\Asite \| data source site \| error \| .*has not joined.*6 definitions wait[^\n]*\z/,
	'a site that has not joined is one row');
paste(remedy_of('data source site'));
is($hq->query($all), '', 'after its remedy all is well');

$hq->query(q{SELECT set_option('queue', 'site:jobs', 'capacity', 1), create_queue('later', implement => false)});
is($hq->query($all), <<~'ROWS' =~ s/\n\z//r, 'definitions that are due are warnings');
	hq | later | warning | its definition has not been implemented | Run SELECT * FROM dbqueue.implement('{hq}').
	site | jobs | warning | its definition has not been implemented | Run SELECT * FROM dbqueue.implement('{site}').
	ROWS
paste(remedy_of($_)) for qw(later jobs);
is($hq->query($all), '', 'until they are implemented');

$hq->query(q{SELECT stop_qtm('site:default'), create_queue('site:gone'); SELECT implement()});
$site->query(<<~'SQL');
	SELECT set_option('queue', 'jobs', 'capacity', 7), set_option('transfer', 'up', 'retention', '3 h'),
		   set_option('queue', 'keyed', 'rate', NULL::text), drop_queue('gone'), start_qtm('default');
	SQL
like($hq->query($all), qr/\Asite\ \|\ gone\ \|\ error\ .*no\ longer\ has\ it.*
	\nsite\ \|\ jobs\ \|\ warning\ .*capacity\ is\ 7,\ not\ 1.*
	\nsite\ \|\ keyed\ \|\ warning\ .*rate\ is\ null.*
	\nsite\ \|\ qtm\ default\ \|\ warning\ .*catalog\ has\ it\ stopped.*
	\nsite\ \|\ transfer\ up\ \|\ warning\ .*retention.*\z/x, 'so is whatever was changed at the site');
paste(remedy_of('gone'));
$hq->implement(q{SELECT start_qtm('site:default')});
is($hq->query($all), '', 'one remedy puts it all back');

$site->query(q{SELECT set_option('queue', 'jobs', 'capacity', 7), enqueue('jobs', '1')});
like($hq->implement(q{SELECT drop_queue('site:jobs')}), qr/\Asite drop queue jobs: /, 'a site refuses a drop');
like($hq->query($all), qr/\Asite \| jobs \| warning \| its drop could not be implemented: .*messages/, 'which is a row');
$hq->implement(q{SELECT create_queue('site:jobs', dead_letter => 'failed', max_attempts => 3, capacity => 1)});
like($hq->query($all), qr/\Asite \| jobs \| error \| the queue is full.* \| .*'site:jobs', 'capacity'.*implement[^\n]*\z/,
	"a site's problem keeps its severity, and has a remedy for the catalog");
is($hq->query('TABLE health'), '', "while the catalog's own health is empty");

$hq->query(q{SELECT enqueue('failed', '1')});
$site->query(q{SELECT purge('jobs'), enqueue('failed', '1')});
my ($purge) = remedy_of('failed') =~ /\ASee why .*\. At data source site: .*(dbqueue\.purge\(.*?\))/;
like($hq->messages("SELECT $purge"), qr/ERROR/, "a site's purge fails at the catalog");
is($hq->query('SELECT count(*) FROM dbq.failed'), 1, 'and spares its namesake');
$site->query("SELECT $purge");
$hq->query(q{SELECT purge('failed')});
is($hq->query($all), '', 'at the site it works');

my $at_once = q{SET dbqueue.health_max_age = '1 ms';};
$site->query(q{SELECT pause('up'); SELECT enqueue('till', '{"n": 1}')});
$hq->await("$at_once SELECT entity FROM domain_health('3 min')", 'transfer up', "the caller's threshold holds at a site");
paste(remedy_of('transfer up', $at_once));
$hq->await('SELECT count(*) FROM dbq.sales', 1, "the remedy for a site's paused transfer works at the catalog");

# A role that only watches.
my $rules = $node->data_dir . '/pg_hba.conf';
unlink $rules;
append_to_file($rules, "local all agent scram-sha-256\nlocal all all trust\n");
$hq->query(q{CREATE ROLE agent LOGIN PASSWORD 'sesame'; CREATE ROLE monitor});
$node->restart;
my $as_monitor = 'SET ROLE monitor;';
my $state      = "$as_monitor SELECT state, problem FROM domain_status() WHERE entity = 'site'";

like($hq->query("$as_monitor $all"), qr/\Asite \| data source site \| error \| .*no USAGE.*no user mapping[^\n]*\z/,
	'the rights that a role lacks are named');
like($hq->query($state), qr/\Adenied\|.*GRANT USAGE ON FOREIGN SERVER site TO monitor/, 'also by domain_status');
paste(remedy_of('data source site', $as_monitor));
$hq->await("$as_monitor $all", '', 'with the remedy, and no grant at the site, it sees that all is well');

$hq->query(q{ALTER USER MAPPING FOR monitor SERVER site OPTIONS (SET password 'wrong-horse')});
like($hq->query("$as_monitor $all"), qr/\A(?!.*horse).*password authentication failed[^\n]*\z/, 'a wrong password is one row');
paste(remedy_of('data source site', $as_monitor));
is($hq->query("$as_monitor $all"), '', 'with a remedy');

$hq->query(q{BEGIN; ALTER USER MAPPING FOR monitor SERVER site OPTIONS (DROP password); COMMIT});
like($hq->query($state), qr/\Adenied\|.*has no password/, 'a mapping without a password is denied');
$hq->query(q{ALTER USER MAPPING FOR monitor SERVER site OPTIONS (ADD password 'sesame')});
$site->query('REVOKE SELECT ON health FROM PUBLIC');
like($hq->query("$as_monitor $all"), qr/permission denied for view health.* \| At data source site: Grant/,
	'a right that is missing at the site is named');
like($hq->query($state), qr/\Adenied\|/, 'and the site does not count as unreachable');
$site->query('GRANT SELECT ON health TO PUBLIC; REVOKE CONNECT ON DATABASE site FROM PUBLIC');
like($hq->query($state), qr/\Adenied\|.*Grant CONNECT/, 'nor does it for want of CONNECT');
$site->query('GRANT CONNECT ON DATABASE site TO PUBLIC');

$hq->query(q{GRANT CREATE ON SCHEMA dbq TO monitor; SELECT create_queue('site:new'), create_queue('own', implement => false)});
$site->query('GRANT CREATE ON SCHEMA dbq TO agent');
my $owner = $hq->query('SELECT current_user::text::regrole');
like(remedy_of('new', $as_monitor), qr/\AAs role \Q$owner\E, run /, "a remedy says whose a definition is");
like($hq->query("$as_monitor SELECT problem FROM domain_status() WHERE entity = 'new'"), qr/ as role \Q$owner\E\z/, 'so does domain_status');
like(
	$hq->query("$as_monitor SELECT data_source, action, entity, error FROM implement(dry_run => $_) WHERE kind = 'queue'"),
	qr/\Ahq\|skip\|own\|.*belongs to role \Q$owner\E.*\nsite\|skip\|new\|.*belongs to role \Q$owner\E.*\z/,
	"and implement(dry_run => $_) says what it left")
  for qw(true false);
$hq->implement;

my $copy = $hq->clone('staging');
like($copy->query("$all WHERE data_source = 'site'"), qr/\Asite \| data source site \| error \| .*is a copy.*take_over_domain[^\n]*\z/,
	'a copy of the catalog says that it has checked no site');
$site->clone('spare');
$node->safe_psql('postgres', 'CREATE DATABASE bare');
for (
	[ spare   => qr/^site \| domain retail \| warning \| .*copy of a site.* \| At data source site: /m ],
	[ bare    => qr/\Asite \| data source site \| error \| .*does not have the extension.*CREATE EXTENSION[^\n]*\z/ ],
	[ staging => qr/\Asite \| data source site \| error \| .*is already "retail:hq"[^\n]*\z/ ],
	[ nowhere => qr/\Asite \| data source site \| error \| .*"nowhere" does not exist[^\n]*\z/ ])
{
	my ($database, $rows) = @$_;
	$hq->query("ALTER SERVER site OPTIONS (SET dbname '$database')");
	like($hq->query($all), $rows, "a server that leads to the database $database");
}
$hq->query(q{ALTER SERVER site OPTIONS (SET dbname 'site')});

$site->query(q{CREATE OR REPLACE FUNCTION dbqueue._report(request jsonb) RETURNS jsonb RETURN '{"health": 7}'::jsonb});
like($hq->query($all), qr/\Asite \| data source site \| error \| .*not understood[^\n]*\z/, 'an answer of another form');
$hq->query('DROP SERVER site CASCADE');
like($hq->query($all), qr/\Asite \| data source site \| error \| .* \| Run CREATE SERVER site /, 'a server that is gone');

done_testing();
