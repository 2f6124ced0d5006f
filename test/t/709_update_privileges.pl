# The last release let ALTER DEFAULT PRIVILEGES reach the extension's own objects. The update puts that right.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command  qw(connect_to run_program);
use DBQueue::Test     qw(new_node);
use DBQueue::Versions qw(earlier_commit move_data);
use Test::More;

my $old      = new_node('old', preload => 1, install_path => earlier_commit());
my %defaults = (
	open => [ map { "GRANT ALL ON $_ TO web" } qw(FUNCTIONS SCHEMAS TABLES) ],
	shut => ['REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC']);

$old->safe_psql('postgres', 'CREATE ROLE web; CREATE DATABASE open; CREATE DATABASE shut; CREATE DATABASE restored');
$old->safe_psql($_, join '', map({ "ALTER DEFAULT PRIVILEGES $_;" } @{ $defaults{$_} }), 'CREATE EXTENSION dbqueue')
  for keys %defaults;

my $node = move_data($old);
connect_to($node);
$node->safe_psql($_, 'ALTER EXTENSION dbqueue UPDATE') for qw(postgres open shut);
$node->safe_psql('restored', (run_program([qw(pg_dump open)]))[1]);

sub functions_of_web
{
	my ($database, $pattern) = @_;
	return $node->safe_psql($database, <<~"SQL");
		SELECT DISTINCT proname FROM pg_proc
		WHERE pronamespace = 'dbqueue'::regnamespace AND proname ~ '$pattern' AND has_function_privilege('web', oid, 'EXECUTE')
		ORDER BY 1
		SQL
}

is(functions_of_web('shut', '.'), functions_of_web('postgres', '.'), 'what the defaults had shut is as in any database');
for my $database (qw(open restored))
{
	is(functions_of_web($database, '^_'), functions_of_web('postgres', '^_'), "$database: internal functions are closed");
	is(functions_of_web($database, '^accept_transfer'), 'accept_transfer', 'a right that a program may use stays');
	is($node->safe_psql($database, q{SELECT has_schema_privilege('web', 'dbq', 'CREATE')}), 't', 'so does that to create queues');
	is($node->safe_psql($database, 'SET ROLE web; TABLE dbqueue.health'), '', 'and nobody may write our tables');
}

done_testing();
