# The helpers that every other TAP test relies on.
use strict;
use warnings FATAL => 'all';

use DBQueue::Session;
use DBQueue::Test qw(new_node wait_for wait_for_query);
use Test::More;

my $node = new_node('main', preload => 1, conf => 'work_mem = 5MB');
my $session = DBQueue::Session->new($node);
my $pid = $session->pid;

is($session->query('SHOW server_encoding; SHOW work_mem; SHOW shared_preload_libraries'),
	"UTF8\n5MB\ndbqueue", 'the node has the settings asked for');
like(
	$session->query_error('SELECT 1/0; SELECT 1'),
	qr/^ERROR:  22012: division by zero\z/,
	'an error is reported although a later statement succeeds');
is($session->query_error(q{DO $$BEGIN RAISE NOTICE 'hello'; END$$}), '', 'a notice is no error');
like($session->notices, qr/hello/, 'but it is kept');
is(length $session->query(q{SELECT '} . 'x' x 500_000 . q{'}), 500_000, 'large texts pass');

my $holder = DBQueue::Session->new($node);
$holder->query('SELECT pg_advisory_lock(1)');
$session->send_query(q{SELECT 'locked' FROM pg_advisory_lock(1)});
wait_for_query($node, "SELECT wait_event FROM pg_stat_activity WHERE pid = $pid",
	'advisory', 'a query that was sent runs in the background');
ok(!$session->is_done, 'it is not done while it waits');
$holder->quit;
wait_for(sub { $session->is_done }, 1, 'it is done once the holder has quit');
is($session->wait_result, 'locked', 'its result is kept');

$session->send_query('SELECT pg_sleep(600)');
wait_for_query($node, "SELECT wait_event FROM pg_stat_activity WHERE pid = $pid",
	'PgSleep', 'the session sleeps');
$node->safe_psql('postgres', "SELECT pg_terminate_backend($pid)");
like($session->wait_error, qr/^FATAL:  57P01/, 'a terminated session reports why');
$session->quit;

done_testing();
