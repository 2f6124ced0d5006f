# The limits of docs/limits.md that take a transfer, a socket or a client to reach. Those of a single
# request are in 302_bad_requests.pl.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Command qw(need_clients);
use DBQueue::Console;
use DBQueue::Session;
use DBQueue::Sites qw(new_pair new_route reach);
use DBQueue::Test  qw(wait_for_query);
use IO::Socket::INET;
use Test::More;

need_clients();
my ($source, $target) = new_pair();
my $session = DBQueue::Session->new($source);
reach($source, 'site', $target);
new_route($source, $target, 'orders');

my $nested = sub { qq{(repeat('{"a":', $_[0]) || 1 || repeat('}', $_[0]))::jsonb} };
my $stack  = sub { $target->safe_psql('postgres', "ALTER SYSTEM SET max_stack_depth = '$_[0]'; SELECT pg_reload_conf()") };

like($session->query_error("SELECT dbqueue.enqueue('orders', " . $nested->(1_000_000) . ')'),
	qr/^ERROR:  54001/, 'a body can be nested too deep');
$stack->('200kB');
$target->restart;
$session->query("SELECT dbqueue.enqueue('orders', " . $nested->(5000) . ')');
wait_for_query($source, 'SELECT last_error FROM dbqueue.services', qr/stack depth/,
	'a target with a smaller stack refuses what the source took');
$stack->('2MB');
wait_for_query($target, 'SELECT length(body::text) FROM dbq.orders', 5000 * 7 + 1, 'until that is raised');

my $directory = PostgreSQL::Test::Utils::tempdir_short();
my ($secret, $group_secret) = split ' ', $source->safe_psql('postgres', <<~"SQL");
	SELECT dbqueue.create_queue('log', role => 'source');
	SELECT dbqueue.create_queue('jobs');
	SELECT dbqueue.create_publisher('feed', 'log', 'ipc://$directory/feed', true);
	SELECT dbqueue.add_listener('feed', 'a');
	SELECT dbqueue.create_worker_group('pool', 'jobs', 'ipc://$directory/pool');
	SELECT FROM dbqueue.enqueue('log', to_jsonb(repeat('x', 600000)));
	SELECT FROM dbqueue.enqueue('log', to_jsonb(repeat('x', 600000)));
	SELECT FROM dbqueue.enqueue('log', '3');
	SQL
my $listener = DBQueue::Client->new("ipc://$directory/feed", listener => 'a', secret => $secret);
$listener->send_request(op => 'fetch', max => 10_001, wait_ms => 30_001);
is_deeply([ $listener->reply_bytes =~ /"msg_no":(\d+)/g ], [ 1, 2 ],
	'max and wait_ms may be too large, and a reply ends with the message that crosses 1 MB');

my $workers = DBQueue::Client->new("ipc://$directory/pool", secret => $group_secret);
my @refused = grep { $_->[1] } map { [ $_, $workers->ask(op => 'take', worker => "w$_")->{error}{code} ] } 1 .. 1025;
is_deeply(\@refused, [ [ 1025, '54000' ] ], 'a group has 1,024 workers');

my $console = DBQueue::Console->new($source);
my $path    = '/' . $console->token . '/api/preview';
my $preview = sub { $console->request('POST', $path, { content => $_[0] }) };
my $LONGEST = 16 * 1024 * 1024;

is($preview->('[]' . ' ' x ($LONGEST - 2))->{status}, 200, 'the console takes 16 MB');
my $socket = IO::Socket::INET->new('127.0.0.1:' . $console->port);
print {$socket} "POST $path HTTP/1.1\r\nHost: localhost\r\nContent-Length: ", $LONGEST + 1, "\r\n\r\n";
like(scalar <$socket>, qr{^HTTP/1.1 413}, 'and refuses more before it is sent');
like($preview->('[' x 1_000_000)->{json}{error}{message}, qr/depth/, 'as it does a request that is nested too deep');
$console->stop;

$session->quit;
done_testing();
