# Watching a domain whose site or catalog still runs the last release.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(connect_to dbqueue need_clients);
use DBQueue::Console;
use DBQueue::Domain   qw(add_server implement new_site);
use DBQueue::Test     qw(new_node wait_for_query);
use DBQueue::Versions qw(earlier_commit move_data);
use Test::More;

need_clients();
my $old = new_node('old', preload => 1, install_path => earlier_commit(), conf => "search_path = 'public, dbqueue'\n");
my $new = new_site('new');
my $all = q{SELECT entity, severity, problem, remedy FROM domain_health('3 min')};

add_server($new, 'site', $old);
$new->safe_psql('postgres', <<~'SQL');
	SELECT create_domain('retail', 'hq'), create_data_source('site'), create_qtm('site:night');
	SELECT create_queue('site:till', role => 'source'), create_queue('site:jobs'), create_queue('site:gone');
	SELECT create_transfer('move', 'site:till', 'site:jobs');
	SQL
like($new->safe_psql('postgres', $all), qr/\Adata source site\|error\|.*has not joined[^\n]*\z/, 'an old site has not joined');
implement($new);
like(
	$new->safe_psql('postgres', $all),
	qr/\Adata source site\|warning\|it runs version 0\.1\.0.*ALTER EXTENSION dbqueue UPDATE\.\z/,
	'then what cannot be checked there is a warning');

$old->safe_psql('postgres', <<~'SQL');
	SELECT drop_queue('gone'), enqueue('till', '1');
	SQL
wait_for_query($old, 'SELECT count(*) FROM dbq.jobs', 1, 'a message passes');
$old->safe_psql('postgres', q{CREATE UNIQUE INDEX ON dbq.jobs (body); SELECT enqueue('till', '1')});
wait_for_query(
	$new,
	"$all WHERE severity = 'error'",
	qr/\Agone\|error\|.*no longer has it.*\ntransfer move\|error\|it is blocked.*\|(?!At data source)[^|]*skip\w*\('site:move'/s,
	'its problems, and what it lacks, are errors');

connect_to($new);
like(
	join(':', dbqueue([qw(status --domain --wait 170 --fail-on error)])),
	qr/\A4:.*"view":"services","data_source":"site",[^\n]*"blocked"/s,
	'the command shows its services');
my ($skip) = $new->safe_psql('postgres', $all) =~ /(dbqueue\.skip\(.*?\))/;
$old->safe_psql('postgres', "SELECT create_queue('failed'), set_option('queue', 'till', 'dead_letter', 'failed'); SELECT $skip");
wait_for_query($new, "$all WHERE entity = 'transfer move'", '', 'the remedy works there');

connect_to($old);
like(join(':', dbqueue([qw(status --domain)])), qr/\A1::.*ALTER EXTENSION dbqueue UPDATE/, '--domain needs an updated database');
is((dbqueue([qw(status --fail-on error)]))[0], 0, '--fail-on does not');
like(DBQueue::Console->new($old, flags => ['--domain'])->get('/metrics')->{content},
	qr/^dbqueue_up[ ]1$ .* ^dbqueue_domain_up[ ]0$/msx, 'the metrics cover what it has, and say that they lack the domain');

$old = move_data($old);
like($new->safe_psql('postgres', $all), qr/^dbqueue\|error\|the dbqueue library is version.*\|At data source site: /m,
	'a site with the new library asks for its update');
$old->safe_psql('postgres', 'ALTER EXTENSION dbqueue UPDATE');
is($new->safe_psql('postgres', q{SELECT string_agg(entity, ' ') FROM domain_health('3 min')}),
	'gone failed till', 'after which its options are compared too');

done_testing();
