# The keeper hears of a change a moment before its caches do, and must not read the catalog in between.
# An isolation test cannot stop a commit there.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test           qw(new_node wait_for_ids wait_for_query);
use PostgreSQL::Test::Utils qw(append_to_file run_command system_or_bail);
use Test::More;

my $node      = new_node('main', preload => 1);
my $module    = PostgreSQL::Test::Utils::tempdir() . '/slow_commit.so';
my $hold      = $node->data_dir . '/hold_commit';
my ($headers) = run_command([ $ENV{PG_CONFIG}, '--includedir-server' ]);

system_or_bail(qw(cc -D_GNU_SOURCE -shared -fPIC test/shim/slow_commit.c -idirafter scripts/include),
	"-I$headers", '-o', $module);
$node->safe_psql('postgres', q{SELECT dbqueue.create_queue('orders', role => 'source'), dbqueue.create_queue('plant')});

my $admin = DBQueue::Session->new($node);
$admin->query(<<~"SQL");
	LOAD '$module';
	BEGIN;
	SELECT dbqueue.create_transfer('ship', 'orders', 'plant');
	SQL
append_to_file($hold, '');
$admin->send_query('COMMIT');

# A keeper that has read the catalog leaves at once.
wait_for_query($node, <<~'SQL', 'dbqueue keeper', 'the keeper stays for the end of the commit, and starts nothing');
	SELECT backend_type FROM pg_stat_activity
	WHERE backend_type IN ('dbqueue keeper', 'dbqueue qtm') AND backend_start < now() - interval '1 s'
	SQL
unlink $hold;
$admin->wait_result;
$admin->query(q{SELECT dbqueue.enqueue('orders', '1', id => 1)});
wait_for_ids($node, 'plant', [1], 'and then starts the QTM');
$admin->quit;

done_testing();
