# dbqueue work in a worker group, and with it the library's worker.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command        qw(bodies compile dbqueue need_clients run_program);
use DBQueue::Test           qw(crash enqueue_ids new_node wait_for wait_for_query);
use DBQueue::Work           qw(gated open_gate wait_until_started);
use PostgreSQL::Test::Utils ();
use Test::More;

need_clients();
my $node      = new_node('main', preload => 1);
my $directory = PostgreSQL::Test::Utils::tempdir_short();
my $url       = "ipc://$directory/jobs";

sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }

sql("SELECT dbqueue.create_queue('dead'), dbqueue.create_queue('jobs')");
my $secret = sql("SELECT dbqueue.create_worker_group('crew', 'jobs', '$url', complete_time => '3 s')");
my $left   = 'SELECT count(*) FROM dbq.jobs';

sub work
{
	my ($script, @options) = @_;
	return DBQueue::Work::work([ $url, qw(--worker w), @options ], $script, secret => $secret);
}

enqueue_ids($node, 'jobs', 1, 100);
local $ENV{DBQUEUE_SECRET} = 'wrong';
like(join(':', dbqueue([ 'work', $url, qw(-- cat) ])), qr/\A2::.*needs --worker/, 'a name is needed');
like(join(':', dbqueue([ 'work', $url, qw(--worker w -- no-such-program) ])),
	qr/\A2::.*not a program/, 'and a program');
like(join(':', dbqueue([ 'work', $url, qw(--worker w --tasks 3 -- cat) ])),
	qr/\A1::.*authentication failed/s, 'and the secret');

my $worker = work('test -z "$DBQUEUE_SECRET" && cat', qw(--tasks 4 --weight 7));
wait_for(sub { $worker->pump; sql($left) }, 0, 'exit status 0 means done');
is(sql('SELECT tasks, weight FROM dbqueue.workers'), '4|7', '--tasks and --weight');
is($worker->signal('INT')->finish, 0, 'Ctrl-C ends an idle worker');
is(join(' ', sort { $a <=> $b } split /\|/, bodies($worker->out)), "@{[ 1 .. 100 ]}", 'each ran once');

# One request takes messages for several tasks, and a signal may come while it is under way.
enqueue_ids($node, 'jobs', 1, 20_000);
for my $round (1 .. 5)
{
	$worker = work('cat', qw(--tasks 16));
	wait_for(sub { scalar(() = $worker->out =~ /"receipt"/g) > 32 }, 1, 'a worker is busy');
	is($worker->signal('TERM')->finish . sql("$left WHERE msg_attempts > 0"),
		'00', 'its end costs no message an attempt');
}
sql("SELECT dbqueue.purge('jobs')");

enqueue_ids($node, 'jobs', 1, 4);
is((run_program([ compile('cc', 'test/client/unstarted.c'), $url, $secret ]))[0], 0, 'a program closes its worker early');
wait_for_query($node, 'SELECT msg_attempts, msg_due IS NOT NULL FROM dbq.jobs ORDER BY msg_no',
	"1|t\n0|t\n0|t\n0|f", 'which releases the messages that it was not given');
sql("SELECT dbqueue.purge('jobs')");

enqueue_ids($node, 'jobs', 1, 5);
$worker = work(gated('slow'), qw(--tasks 3));
wait_until_started($worker, 3, 'commands run side by side');
my $first_due = sql('SELECT max(msg_due) FROM dbq.jobs');
wait_for_query($node, "SELECT count(*) FROM dbq.jobs WHERE msg_due > '$first_due'::timestamptz + '3 s'",
	3, 'their leases are extended past complete_time');
$worker->signal('INT');
wait_for(sub { $worker->err }, qr/waiting for running commands/, 'Ctrl-C waits for them');
open_gate('slow');
is($worker->finish, 0, 'until they finish');
is(sql('SELECT msg_id, msg_attempts FROM dbq.jobs ORDER BY 1'), "4|0\n5|0", 'and takes no more');

$worker = work(gated('never'));
wait_until_started($worker, 1, 'a command hangs');
$worker->signal('INT');
wait_for(sub { $worker->err }, qr/waiting for running commands/, 'a first Ctrl-C waits');

# The command shares the worker's output, so this returns only once both have ended.
is($worker->signal('INT')->finish, 130, 'a second one ends the worker and the command');

$worker = work(gated('restart'), qw(--tasks 2));
wait_until_started($worker, 2, 'its message goes to the next worker');
crash($node);
open_gate('restart');
enqueue_ids($node, 'jobs', 6, 6);
wait_for(sub { $worker->pump; sql($left) }, 0, 'which carries on through a crash of the server');
is($worker->signal('TERM')->finish, 0, 'and ends cleanly');

sql(<<~'SQL');
	SELECT dbqueue.set_option('queue', 'jobs', 'dead_letter', 'dead');
	SELECT dbqueue.set_option('queue', 'jobs', 'max_attempts', 1);
	SELECT dbqueue.enqueue('jobs', to_jsonb(repeat('x', 1000000)));
	SQL
$worker = work('exit 5');
wait_for(
	sub { $worker->pump; sql("SELECT msg_headers #>> '{dead_letter,reason}' FROM dbq.dead") },
	qr/sh exited with status 5/, 'a command that fails, without reading, gives its reason');
is($worker->signal('INT')->finish, 0, 'the worker outlives that');

done_testing();
