# The last release's command, console and library work with the new server.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(bodies compile connect_to dbqueue run_program);
use DBQueue::Console;
use DBQueue::Test     qw(new_node wait_for wait_for_query);
use DBQueue::Versions qw(earlier_commit);
use Test::More;

earlier_commit();
my ($clients, $source) = @ENV{qw(DBQUEUE_EARLIER_CLIENTS DBQUEUE_EARLIER_SOURCE)};
local $ENV{PATH} = "$clients/bin:$ENV{PATH}";
is((dbqueue(['--version']))[1], "dbqueue 0.1.0\n", 'the command is the released one');

my $node = new_node('main', preload => 1);
connect_to($node);

my $program = compile('cc', "$source/test/client/library.c", "-I$clients/include", "-L$clients/lib", '-ldbqueue',
	"-Wl,-rpath,$clients/lib", split ' ', (run_program([qw(pkg-config --cflags --libs libpq)]))[1]);
is_deeply([ run_program([$program]) ], [ 0, "0.1.0\n", '' ], 'the released library passes its own test');

my $sockets = 'ipc://' . PostgreSQL::Test::Utils::tempdir_short();
my ($listener_secret, $group_secret) = $node->safe_psql('postgres', <<~"SQL") =~ /\w+/g;
	SELECT dbqueue.create_queue('news', role => 'source'), dbqueue.create_queue('copy'), dbqueue.create_queue('tasks');
	SELECT dbqueue.create_transfer('copy', 'news', 'copy'), dbqueue.create_transfer('tasks', 'news', 'tasks');
	SELECT dbqueue.create_publisher('plain', 'news', '$sockets/plain');
	SELECT dbqueue.create_publisher('sure', 'news', '$sockets/sure', certified => true);
	SELECT dbqueue.add_listener('sure', 'ear'), dbqueue.create_worker_group('pool', 'tasks', '$sockets/pool');
	SQL

is((dbqueue([qw(enqueue news)], "1\n2\n"))[0], 0, 'enqueue');
wait_for_query($node, 'SELECT count(*) FROM dbq.copy', 2, 'the messages are there');
is(bodies((dbqueue([qw(dequeue copy --count 2)]))[1]), '1|2', 'dequeue');

my $listener = DBQueue::Command->start([ 'subscribe', "$sockets/sure", qw(--listener ear) ], secret => $listener_secret);
wait_for(sub { bodies($listener->out) }, '1|2', 'subscribe --listener');
wait_for_query($node, 'SELECT backlog FROM dbqueue.listeners', 0, 'which confirms');

my $worker = DBQueue::Command->start([ 'work', "$sockets/pool", qw(--worker w -- cat) ], secret => $group_secret);
wait_for(sub { bodies($worker->out) }, '1|2', 'work');
wait_for_query($node, 'SELECT count(*) FROM dbq.tasks', 0, 'which completes');

my $subscriber = DBQueue::Command->start([ 'subscribe', "$sockets/plain" ]);
wait_for(sub { dbqueue([qw(enqueue news)], "3\n"); bodies($subscriber->out) }, qr/3/, 'subscribe');
$_->signal('KILL')->finish for $listener, $worker, $subscriber;

my ($status, $report) = dbqueue([qw(status --json --check)]);
is($status, 0, 'status finds no problem');
like($report, qr/"name": ?"news"/, 'and lists the queues');

my $console = DBQueue::Console->new($node);
is($console->post('run', create_queue => { name => 'made' })->{status}, 200, 'the console makes a queue');
is($console->get($_, queue => 'copy', text => '')->{status}, 200, "and serves $_") for qw(/api/state /api/domain /api/messages);
like($console->get('/metrics')->{content}, qr/^dbqueue_up 1$/m, 'and every metric');

done_testing();
