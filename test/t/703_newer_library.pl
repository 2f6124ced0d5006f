# A database of the last release goes on working under the new library before it is updated. One that
# is ahead of the library is not touched, and says what to do.
use strict;
use warnings FATAL => 'all';

use DBQueue::Estate;
use DBQueue::Session;
use DBQueue::Test           qw(enqueue_ids new_node wait_for wait_for_ids wait_for_query);
use DBQueue::Versions       qw(earlier_commit move_data);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $earlier = earlier_commit();
my ($old, $branch) = map { new_node($_, preload => 1, install_path => $earlier) } qw(hq branch);
my $estate   = DBQueue::Estate->new($old, $branch);
my $messages = $estate->messages;
my $hq       = move_data($old);

$estate->move_to($hq);
is($estate->messages, $messages, 'the messages are whole');
$estate->carries_on;
like(
	$estate->query('SELECT * FROM dbqueue.health'),
	qr/^dbqueue\|error\|the dbqueue library is version .*\|Run ALTER EXTENSION dbqueue UPDATE/,
	'health asks for the update');

my $version = $estate->query('SELECT dbqueue._library_version()');
$estate->query(q{UPDATE pg_extension SET extversion = '99.0.0' WHERE extname = 'dbqueue'});
$hq->restart;

my $mismatch = qr/the dbqueue library is version \Q$version\E, but the extension is version 99\.0\.0/;
my $remedy   = qr/Install version 99\.0\.0 of dbqueue on this server, and restart/;
my $session  = DBQueue::Session->new($hq, dbname => 'shop');
for my $call (
	q{enqueue('quick', '0')}, q{dequeue('quick')},     q{receive('quick')}, q{browse('quick')},
	q{purge('quick')},        q{create_queue('more')}, q{drop_queue('quick', force => true)}, q{pause('quick')})
{
	like($session->query_error("SELECT dbqueue.$call"), qr/55000: $mismatch/, "$call is refused");
	like($session->notices,                             $remedy,              'with the remedy');
}
like($session->query('SELECT * FROM dbqueue.health'), qr/^dbqueue\|error\|$mismatch\|/, 'health says the same');
wait_for(sub { slurp_file($hq->logfile) }, qr/LOG: .*$mismatch\n.*$remedy/, 'so does the log');

enqueue_ids($branch, 'till', 7, 9);
wait_for_query($branch, q{SELECT backlog, last_error FROM dbqueue.services WHERE name = 'inward'},
	qr/^3\|.*$mismatch/, 'and a sender, which keeps its messages');
is($session->query('SELECT count(*) FROM dbq.takings'), 6, 'plain SQL still reads the queues, and nothing has moved');

$session->query(q{UPDATE pg_extension SET extversion = '0.1.0' WHERE extname = 'dbqueue'});
wait_for_ids($hq, 'takings', [ 1 .. 9 ], 'once the versions fit, the sender goes on', dbname => 'shop');
is($session->query(q{SELECT msg_id FROM dbqueue.dequeue('takings')}), 1, 'and so does an open session');
$session->quit;

done_testing();
