# The server and the clients work where cancelling a finished operation overwrites its result.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command        qw(bodies need_clients);
use DBQueue::Test           qw(enqueue_ids new_node wait_for);
use PostgreSQL::Test::Utils qw(system_or_bail);
use Test::More;

need_clients();
plan skip_all => 'the sanitizers need LD_PRELOAD for themselves' if $ENV{SANITIZE};

my $directory = PostgreSQL::Test::Utils::tempdir_short();
system_or_bail(qw(cc -D_GNU_SOURCE -shared -fPIC test/shim/late_cancel.c),
	'-Wl,--no-as-needed', '-lnng', '-o', "$directory/shim.so");
local $ENV{LD_PRELOAD} = "$directory/shim.so";

my $node = new_node('main', preload => 1);
sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }

sql(<<~"SQL");
	SELECT dbqueue.create_queue('bills', role => 'source'), dbqueue.create_queue('jobs');
	SELECT dbqueue.create_publisher('bills', 'bills', 'ipc://$directory/bills', certified => true);
	SQL
my $listener_secret = sql("SELECT dbqueue.add_listener('bills', 'l')");
my $worker_secret   = sql("SELECT dbqueue.create_worker_group('crew', 'jobs', 'ipc://$directory/jobs')");
enqueue_ids($node, $_, 1, 3) for qw(bills jobs);

my $listener = DBQueue::Command->start([ 'subscribe', "ipc://$directory/bills", qw(--listener l --count 3) ],
	secret => $listener_secret);
wait_for(sub { bodies($listener->out) }, '1|2|3', 'a listener gets its messages');
is($listener->finish . sql("SELECT count(*) FROM dbqueue.delivery_status('bills') WHERE status <> 'C'"),
	'00', 'and confirms them');

my $worker =
  DBQueue::Command->start([ 'work', "ipc://$directory/jobs", qw(--worker w -- cat) ], secret => $worker_secret);
wait_for(sub { bodies($worker->out) }, '1|2|3', 'a worker gets its messages');
is($worker->signal('TERM')->finish . sql('SELECT count(*) FROM dbq.jobs'), '00', 'and settles them');

done_testing();
