# A package upgrade replaces the library under a running server. Two builds never share memory, and
# the extension cannot get ahead of a library that is still running.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(enqueue_ids new_node wait_for_ids);
use DBQueue::Versions       qw(earlier_commit install_over replaceable);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use Test::More;

my $earlier = earlier_commit();
my $install = replaceable($earlier);
my $node    = new_node('main', install_path => $install);
my $enqueue = q{SELECT dbqueue.enqueue('source', '0', id => 9)};
my $update  = 'ALTER EXTENSION dbqueue UPDATE';
my $restart = qr/55000: restart the server/;

sub error_in_new_session
{
	my ($sql) = @_;
	my $session = DBQueue::Session->new($node);
	my $error   = $session->query_error($sql);
	$session->quit;
	return $error;
}

my $old = DBQueue::Session->new($node);
$old->query(<<~'SQL');
	SELECT dbqueue.create_queue('source', role => 'source'), dbqueue.create_queue('target');
	SELECT dbqueue.create_transfer('across', 'source', 'target');
	SELECT dbqueue.enqueue('source', '0', id => 1);
	SQL
wait_for_ids($node, 'target', [1], 'the release runs, without being preloaded');

install_over($install, undef);
like(error_in_new_session($enqueue), $restart, 'a session with the new library refuses to meet the old');
like(error_in_new_session($update),  $restart, 'and to update the extension');
like($old->query_error($update),     $restart, 'as does a session with the old one');
$old->query(q{SELECT dbqueue.enqueue('source', '0', id => 2)});
wait_for_ids($node, 'target', [ 1, 2 ], 'which goes on working, with its QTM');
$old->quit;

# This time the old library is loaded, but the new one is the first to use shared memory.
install_over($install, $earlier);
$node->restart;
$old = DBQueue::Session->new($node);
$old->query(q{LOAD 'dbqueue'});
install_over($install, undef);
enqueue_ids($node, 'source', 3, 3);
like($old->query_error($enqueue), qr/ShmemIndex entry size is wrong/, 'the old library cannot attach');
wait_for_ids($node, 'target', [ 1 .. 3 ], 'and the new one is undisturbed');
$old->quit;

install_over($install, $earlier);
$node->append_conf('postgresql.conf', q{shared_preload_libraries = 'dbqueue'});
$node->restart;
install_over($install, undef);
enqueue_ids($node, 'source', 4, 4);
wait_for_ids($node, 'target', [ 1 .. 4 ], 'a preloaded library serves new sessions until the restart');
like(error_in_new_session($update), $restart, 'the update must wait for that');
like(error_in_new_session('BEGIN; DROP EXTENSION dbqueue CASCADE; CREATE EXTENSION dbqueue'),
	$restart, 'and so must a new install');

$node->adjust_conf('postgresql.conf', 'shared_preload_libraries', q{''});
$node->restart;
$node->safe_psql('postgres', $update);
enqueue_ids($node, 'source', 5, 5);
wait_for_ids($node, 'target', [ 1 .. 5 ], 'after the restart it works, and nothing was lost');

# Another build of the same version differs in its checksum.
my $library = (run_command([ "$install/bin/pg_config", '--pkglibdir' ]))[0] . '/dbqueue.so';
my $code    = slurp_file($library);
ok($code =~ s/\(build \K\d/x/g, 'the library names its build');
unlink $library or die "could not remove $library: $!";
append_to_file($library, $code);
like(error_in_new_session($enqueue), $restart, 'another build of this version refuses too');
like($node->safe_psql('postgres', 'SELECT * FROM dbqueue.health'),
	qr/^server\|error\|restart the server, since the dbqueue library has been replaced\|/, 'health says so');

done_testing();
