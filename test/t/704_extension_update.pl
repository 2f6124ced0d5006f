# A database made by the commit UPGRADE_FROM and updated to the working tree keeps everything, and
# cannot be told from one that the working tree made.
use strict;
use warnings FATAL => 'all';

use DBQueue::Estate;
use DBQueue::Test           qw(new_node);
use DBQueue::Versions       qw(earlier_commit successor_of);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use Test::More;

my $earlier = earlier_commit();

# The name and the text of the install script.
sub install_script
{
	my ($pg_config) = @_;
	my ($sharedir)  = run_command([ $pg_config, '--sharedir' ]);
	my ($version)   = slurp_file("$sharedir/extension/dbqueue.control") =~ /^default_version *= *'(.*)'/m;
	return ($version, slurp_file("$sharedir/extension/dbqueue--$version.sql"));
}

my ($old_version, $old_script) = install_script("$earlier/bin/pg_config");
my ($new_version, $new_script) = install_script('pg_config');
plan skip_all => 'sql/ has uncommitted changes, to which no update leads from HEAD'
  if !$ENV{UPGRADE_FROM} && $old_version eq $new_version && $old_script ne $new_script;

# pg_dump leaves out an extension's members and their first privileges, so this sets them free.
sub dissolve_and_dump
{
	my ($node, $database, @options) = @_;
	my $membership = $node->safe_psql($database, <<~'SQL');
		SELECT extversion FROM pg_extension WHERE extname = 'dbqueue';
		SELECT 'dumps ' || config::regclass, condition
		FROM pg_extension, unnest(extconfig, extcondition) u (config, condition) ORDER BY 1;
		WITH members AS (
			DELETE FROM pg_depend
			WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'dbqueue')
			RETURNING classid, objid)
		SELECT pg_describe_object(classid, objid, 0) FROM members ORDER BY 1;
		DELETE FROM pg_init_privs WHERE privtype = 'e';
		UPDATE pg_extension SET extconfig = NULL, extcondition = NULL;
		SQL
	my ($dump, $error) = run_command([ 'pg_dump', @options, $node->connstr($database) ]);
	die "pg_dump failed: $error" if $error || $dump !~ /^CREATE FUNCTION dbqueue\.enqueue\(/m;

	$dump =~ s/^\\(un)?restrict .*//mg;
	$dump =~ s/port '\d+'/port/g;
	# Rows may lie in any order.
	$dump =~ s/^COPY .*\n\K((?s:.*?))(?=^\\\.$)/join '', sort split m{^}, $1/mge;
	return "$membership\n$dump\n";
}

# Uses the node up. Its database "postgres" holds the extension and nothing else.
sub outcome
{
	my ($node, $estate) = @_;
	my %outcome = (
		definitions => $estate->definitions,
		messages    => $estate->messages(
			'msg_type, msg_subject, msg_priority, msg_origin, msg_headers, msg_attempts, body'),
		'schema of a database in use'          => dissolve_and_dump($node, 'shop', '--schema-only'),
		'schema and rows of an empty database' => dissolve_and_dump($node, 'postgres'));
	$node->stop;
	return \%outcome;
}

# The branch is not updated, so the two versions also have to talk to each other.
my ($old, $branch) = map { new_node($_, preload => 1, install_path => $earlier) } qw(hq branch);
my $estate   = DBQueue::Estate->new($old, $branch);
my $messages = $estate->messages;
$old->stop;

my $new = successor_of($old);
rename $old->data_dir, $new->data_dir or die "could not move the data directory: $!";
$new->start;
$new->safe_psql($_, 'ALTER EXTENSION dbqueue UPDATE') for qw(postgres shop);
$estate->move_to($new);
is($estate->messages, $messages, "the messages are whole after the update from $old_version to $new_version");
$estate->carries_on;
my $updated = outcome($new, $estate);
$branch->stop;

my $fresh_node = new_node('fresh_hq', preload => 1);
$estate = DBQueue::Estate->new($fresh_node, new_node('fresh_branch', preload => 1));
$estate->carries_on;
my $fresh = outcome($fresh_node, $estate);

for my $part (sort keys %$fresh)
{
	my $directory = PostgreSQL::Test::Utils::tempdir();
	append_to_file("$directory/updated", "$updated->{$part}\n");
	append_to_file("$directory/fresh",   "$fresh->{$part}\n");
	ok($updated->{$part} eq $fresh->{$part}, "as in a fresh install: $part")
	  or diag((run_command([ 'diff', '-u', "$directory/updated", "$directory/fresh" ]))[0]);
}

done_testing();
