# The SQL tests once more, in a database as teams have them: with an owner who is no superuser, changed
# default privileges, and other values for the settings that affect parsing, output, isolation and timeouts.
# Group: extra
use strict;
use warnings FATAL => 'all';

use DBQueue::Command        qw(connect_to run_program);
use DBQueue::Test           qw(new_node);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use Test::More;

my %settings = (
	array_nulls                         => 'off',
	backslash_quote                     => 'off',
	bytea_output                        => 'escape',
	check_function_bodies               => 'off',
	constraint_exclusion                => 'on',
	cursor_tuple_fraction               => '1',
	datestyle                           => 'SQL, DMY',
	default_toast_compression           => (run_command([qw(pg_config --configure)]))[0] =~ /--with-lz4/ ? 'lz4' : 'pglz',
	default_transaction_deferrable      => 'on',
	default_transaction_isolation       => 'serializable',
	escape_string_warning               => 'off',
	extra_float_digits                  => '-5',
	idle_in_transaction_session_timeout => '1min',
	idle_session_timeout                => '1min',
	intervalstyle                       => 'sql_standard',
	lock_timeout                        => '1min',
	plan_cache_mode                     => 'force_generic_plan',
	'plpgsql.check_asserts'             => 'off',
	'plpgsql.extra_errors'              => 'all',
	'plpgsql.variable_conflict'         => 'use_column',
	quote_all_identifiers               => 'on',
	row_security                        => 'off',
	search_path                         => 'nowhere',
	standard_conforming_strings         => 'off',
	statement_timeout                   => '2min',
	timezone                            => 'Pacific/Chatham',
	timezone_abbreviations              => 'India',
	transform_null_equals               => 'on',
	work_mem                            => '64kB',
	xmlbinary                           => 'hex',
	xmloption                           => 'document',
);
my $node = new_node('main', preload => 1, conf => join "\n", map { "$_ = '$settings{$_}'" } keys %settings);
connect_to($node);
$node->safe_psql('postgres', 'CREATE ROLE team LOGIN; CREATE ROLE web; CREATE DATABASE shop OWNER team');

# The tests make functions and tables of their own, for which they count on the usual privileges.
$node->safe_psql('shop', <<~'SQL');
	ALTER DEFAULT PRIVILEGES GRANT ALL ON TABLES TO web;
	ALTER DEFAULT PRIVILEGES REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
	CREATE EXTENSION dbqueue;
	GRANT CREATE ON SCHEMA dbq TO team;
	GRANT SET ON PARAMETER dbqueue.max_message_size, session_replication_role TO team;
	ALTER DEFAULT PRIVILEGES REVOKE ALL ON TABLES FROM web;
	ALTER DEFAULT PRIVILEGES GRANT EXECUTE ON FUNCTIONS TO PUBLIC;
	ALTER DEFAULT PRIVILEGES FOR ROLE team GRANT ALL ON TABLES TO web;
	ALTER DEFAULT PRIVILEGES FOR ROLE team REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
	SQL

for my $file (glob 'test/sql/*.sql')
{
	my ($name) = $file =~ m{(\w+)\.sql$};
	my $script = slurp_file($file);
	my $needs_superuser = $script =~ /CREATE (ROLE|EXTENSION)|create_qtm|pg_backend_memory_contexts|shared_preload_libraries/;
	my $user = $needs_superuser ? '' : '--username=team';

	my (undef, $seen) = run_program([ 'sh', '-c', "psql -X -a -q $user shop 2>&1" ], $script);
	my $expected = slurp_file("expected/$name.out");

	# Messages name objects as quote_all_identifiers asks.
	s/\\?"//g for $seen, $expected;

	my $directory = PostgreSQL::Test::Utils::tempdir();
	append_to_file("$directory/seen",     $seen);
	append_to_file("$directory/expected", $expected);
	ok($seen eq $expected, "$name, as " . ($needs_superuser ? 'a superuser' : 'the owner'))
	  or diag((run_command([ 'diff', '-u', "$directory/expected", "$directory/seen" ]))[0]);
}

done_testing();
