# A database made by the last release and updated to the working tree keeps everything, and cannot be
# told from one that the working tree made.
use strict;
use warnings FATAL => 'all';

use DBQueue::Estate;
use DBQueue::Test           qw(new_node);
use DBQueue::Versions       qw(earlier_commit move_data);
use PostgreSQL::Test::Utils qw(append_to_file run_command);
use Test::More;

my $earlier = earlier_commit();

sub plain_dump
{
	my ($node, $database, @options) = @_;
	my ($dump, $error) = run_command([ 'pg_dump', @options, $node->connstr($database) ]);
	die "pg_dump failed: $error" if $error;

	$dump =~ s/^\\(un)?restrict .*//mg;
	$dump =~ s/port '\d+'/port/g;
	# Rows and grants may lie in any order.
	$dump =~ s/((?:^GRANT .*\n)+)/join '', sort split m{^}, $1/mge;
	$dump =~ s/^COPY .*\n\K((?s:.*?))(?=^\\\.$)/join '', sort split m{^}, $1/mge;
	return $dump;
}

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
	my $dump = plain_dump($node, $database, @options);
	die 'the dump lacks the members' if $dump !~ /^CREATE FUNCTION dbqueue\.enqueue\(/m;
	return "$membership\n$dump\n";
}

# The queue was made and filled by the last release, unless this is the fresh install.
sub set_key
{
	my ($estate) = @_;
	$estate->query(q{SELECT dbqueue.define('queue', 'takings', '{"key": "queue", "concurrency": 5}')});
	is($estate->query(q{SELECT msg_id FROM dbqueue.receive('takings', 10, lease => '1 day')}),
		1, 'a key can be set on a queue that holds messages');
	return;
}

# Uses the node up. Its database "postgres" holds the extension and nothing else.
sub outcome
{
	my ($node, $estate) = @_;
	my %outcome = (
		definitions => $estate->definitions,
		options     => $estate->query('TABLE dbqueue.queue_options ORDER BY 1; TABLE dbqueue.captures ORDER BY 1'),
		messages    => $estate->messages(
			'msg_type, msg_subject, msg_priority, msg_origin, msg_headers, msg_attempts, body'),
		'dump of what users made'              => plain_dump($node, 'shop', '--schema-only'),
		'schema of a database in use'          => dissolve_and_dump($node, 'shop', '--schema-only'),
		'schema and rows of an empty database' => dissolve_and_dump($node, 'postgres'));
	$node->stop;
	return \%outcome;
}

# The branch is not updated, so the two versions also have to talk to each other.
my ($old, $branch) = map { new_node($_, preload => 1, install_path => $earlier) } qw(hq branch);
my $estate   = DBQueue::Estate->new($old, $branch);
my $messages = $estate->messages;

# The update takes these away, so a fresh install is compared without them.
$estate->query('GRANT ALL ON dbqueue._service, dbqueue._site TO auditor; GRANT UPDATE (name) ON dbqueue._qtm TO PUBLIC');

my $new = move_data($old);
my $files = q{SELECT oid::regclass, relfilenode FROM pg_class WHERE relnamespace = 'dbq'::regnamespace ORDER BY 1};
my $files_before = $new->safe_psql('shop', $files);
$new->safe_psql($_, 'ALTER EXTENSION dbqueue UPDATE') for qw(postgres shop);
$estate->move_to($new);

# In a fresh install, the estate's grants on all objects also cover those that the release lacks.
$estate->query(<<~'SQL');
	SELECT format('GRANT %s ON %s %s TO auditor', right_, kind, o.identity)
	FROM pg_depend, pg_identify_object(classid, objid, 0) o,
		(VALUES ('function', 'EXECUTE', 'FUNCTION'), ('table', 'SELECT', 'TABLE'), ('view', 'SELECT', 'TABLE'))
			k (type, right_, kind)
	WHERE deptype = 'e' AND o.type = k.type AND objid > 'auditor'::regrole::oid \gexec
	SQL
is($estate->messages, $messages, 'the messages are whole after the update');
is($estate->query($files), $files_before, 'and no queue or index has been rewritten');
$estate->is_exported_and_audited;
$estate->carries_on;
set_key($estate);
my $updated = outcome($new, $estate);
$branch->stop;

my $fresh_node = new_node('fresh_hq', preload => 1);
$estate = DBQueue::Estate->new($fresh_node, new_node('fresh_branch', preload => 1));
$estate->carries_on;
set_key($estate);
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
