# An ordinary role administers a domain, through mappings with passwords.
use strict;
use warnings FATAL => 'all';

use DBQueue::Domain qw(new_site add_server implement);
use DBQueue::Test qw(wait_for_query);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $hq = new_site('hq');
my $site = new_site('site');
my @as_admin = (extra_params => ['--username=admin']);
my $password = 'correct-horse';

for my $node ($hq, $site)
{
	my $rules = $node->data_dir . '/pg_hba.conf';
	unlink $rules;
	append_to_file($rules, "local all agent scram-sha-256\nlocal all all trust\n");
	$node->safe_psql('postgres', "CREATE ROLE agent LOGIN PASSWORD '$password'");
	$node->restart;
	add_server($hq, $node->name, $node);
}
$hq->safe_psql(
	'postgres', qq{
	CREATE ROLE admin LOGIN;
	CREATE ROLE other LOGIN;
	GRANT CREATE ON SCHEMA dbq TO admin, other;
	GRANT USAGE ON FOREIGN SERVER site TO admin, other;
	CREATE USER MAPPING FOR admin SERVER site OPTIONS (user 'agent', password '$password');
	CREATE USER MAPPING FOR other SERVER site OPTIONS (user 'agent', password '$password');
	SET ROLE admin;
	SELECT create_domain('retail', 'hq'), create_data_source('site');
	SELECT create_message_type('sale', 'n int');
	SELECT create_queue('sales', '{sale}'), create_queue('site:till', '{sale}', role => 'source');
	SELECT create_transfer('up', 'site:till', 'sales')});

like(implement($hq, '', @as_admin), qr/\Asite connect .*GRANT CREATE ON SCHEMA dbq TO agent\z/,
	'the mapped user needs the right to create queues');
$site->safe_psql('postgres', 'GRANT CREATE ON SCHEMA dbq TO agent');
like(
	implement($hq, '', @as_admin),
	qr/^site create server hq: .*GRANT USAGE ON FOREIGN DATA WRAPPER dbqueue TO agent$/m,
	'and to create servers');
$site->safe_psql('postgres', 'GRANT USAGE ON FOREIGN DATA WRAPPER dbqueue TO agent');

my ($statement) = implement($hq, '', @as_admin) =~ /run: (CREATE USER MAPPING FOR agent SERVER hq .*)/;
is( $site->safe_psql(
		'postgres', q{SELECT owner FROM queue_options UNION SELECT owner FROM message_types WHERE name = 'sale'
		UNION SELECT srvowner::regrole FROM pg_foreign_server}),
	'agent',
	'what it creates belongs to the mapped user');
is($site->safe_psql('postgres', 'SELECT count(*) FROM pg_user_mapping'), 0, 'no mapping is copied');

$site->safe_psql('postgres', $statement =~ s/\Q...\E/agent/r =~ s/\Q...\E/$password/r);
$hq->safe_psql('postgres', 'GRANT INSERT ON dbq.sales TO agent; GRANT EXECUTE ON FUNCTION accept_transfer TO agent');
$site->safe_psql('postgres', q{SELECT enqueue('till', '{"n": 1}')});
wait_for_query($hq, 'SELECT count(*) FROM dbq.sales', 1, 'the statement that it reported starts the transfer');

$hq->safe_psql('postgres', q{SET ROLE admin; SELECT drop_service('up')});
is( implement($hq, '', extra_params => ['--username=other']),
	'site skip transfer up: its drop belongs to role admin, and is left for that role to implement',
	"a role does not implement another's plans, and says whose they are");
is(implement($hq, '', @as_admin), 'site drop transfer up', 'their owner does');

$site->safe_psql('postgres', q{SELECT create_queue('payroll', role => 'source')});
$hq->safe_psql(
	'postgres', q{SET ROLE admin;
	SELECT create_queue('site:payroll', role => 'source', capacity => 1), create_queue('loot'),
		create_transfer('leak', 'site:payroll', 'loot')});
like(
	implement($hq, '', @as_admin),
	qr/\Asite create queue payroll: must be owner.*\nsite create transfer leak: /,
	"a definition gives no right on another role's queue at the site");

$hq->safe_psql(
	'postgres', q{ALTER SERVER hq OPTIONS (ADD connect_timeout '7');
	SET ROLE admin; SELECT create_transfer('up', 'site:till', 'sales')});
like(implement($hq, '', @as_admin), qr/^site alter server hq$/m, "a site's server follows the catalog's");

$hq->safe_psql('postgres', q{ALTER USER MAPPING FOR admin SERVER site OPTIONS (SET password 'wrong-horse')});
my $refusal = implement($hq, '', @as_admin);
like($refusal, qr/password authentication failed/, 'a wrong password is reported');
unlike($refusal . slurp_file($hq->logfile) . slurp_file($site->logfile), qr/horse/, 'and no password is shown');

done_testing();
