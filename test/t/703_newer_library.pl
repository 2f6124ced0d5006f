# Under a library that is newer than the installed extension nothing is touched, the errors say what
# to do, and ALTER EXTENSION UPDATE sets everything going again.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Sites          qw(new_pair new_route reach wait_for_status);
use DBQueue::Test           qw(enqueue_ids wait_for wait_for_ids);
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file);
use Test::More;

plan skip_all => 'only make test has an installation to add a script to' if !$ENV{DBQUEUE_SANDBOX};

my ($source, $target) = new_pair();
reach($source, 'site', $target);
new_route($source, $target, 'orders');
enqueue_ids($source, 'orders', 1, 3);
wait_for_ids($target, 'orders', [ 1 .. 3 ], 'messages flow');
$target->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('local', role => 'source'), dbqueue.create_queue('copy');
	SELECT dbqueue.create_transfer('local', 'local', 'copy'), dbqueue.stop_qtm('default');
	SQL
enqueue_ids($target, 'local', 1, 3);

# The extension passes for an older one, from which an empty script leads to this version.
my $version = $target->safe_psql('postgres', q{SELECT extversion FROM pg_extension WHERE extname = 'dbqueue'});
my ($sharedir) = run_command([qw(pg_config --sharedir)]);
append_to_file("$sharedir/extension/dbqueue--0.0.0--$version.sql", '');
$target->safe_psql('postgres', <<~'SQL');
	BEGIN;
	SELECT dbqueue.start_qtm('default');
	UPDATE pg_extension SET extversion = '0.0.0' WHERE extname = 'dbqueue';
	COMMIT;
	SQL
$target->restart;

my $mismatch = qr/the dbqueue library is version \Q$version\E, but the extension is version 0\.0\.0/;
my $remedy   = qr/ALTER EXTENSION dbqueue UPDATE/;
my $session  = DBQueue::Session->new($target);
for my $call (
	q{enqueue('orders', '0')}, q{dequeue('orders')}, q{receive('orders')}, q{browse('orders')},
	q{purge('orders')}, q{create_queue('more')}, q{drop_queue('copy', force => true)}, q{pause('local')})
{
	like($session->query_error("SELECT dbqueue.$call"), qr/55000: $mismatch/, "$call is refused");
	like($session->notices, $remedy, 'with the remedy');
}
like($session->query('SELECT * FROM dbqueue.health'), qr/^dbqueue\|error\|$mismatch\|.*$remedy/, 'dbqueue.health says the same');
wait_for(sub { slurp_file($target->logfile) }, qr/LOG: .*$mismatch\n.*$remedy/, 'so does the log');

enqueue_ids($source, 'orders', 4, 6);
wait_for_status($source, 'orders', qr/^\w+\|3\|.*$mismatch/, 'and the sender, which keeps its messages');
is($session->query('SELECT count(*) FROM dbq.orders; SELECT count(*) FROM dbq.copy'),
	"3\n0", 'plain SQL still reads the queues, and nothing has moved');

$session->query('ALTER EXTENSION dbqueue UPDATE');
wait_for_ids($target, 'copy',   [ 1 .. 3 ], 'after the update, services start by themselves');
wait_for_ids($target, 'orders', [ 1 .. 6 ], 'the sender goes on');
is($session->query(q{SELECT msg_id FROM dbqueue.dequeue('orders')}), 1, 'and so does an open session');
$session->quit;

done_testing();
