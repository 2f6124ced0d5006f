# dbqueue work gives back what it has not started, in the best way that each release has.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(bodies connect_to dbqueue);
use DBQueue::Session;
use DBQueue::Test           qw(enqueue_ids new_node wait_for wait_for_query);
use DBQueue::Versions       qw(earlier_commit move_data);
use DBQueue::Work           qw(gated open_gate script_file wait_until_started work);
use PostgreSQL::Test::Utils ();
use Test::More;

my $node   = new_node('old', preload => 1, install_path => earlier_commit());
my $url    = 'ipc://' . PostgreSQL::Test::Utils::tempdir_short() . '/jobs';
my $broken = script_file('broken', "#!/no/such/interpreter\n");

sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }

sql("SELECT dbqueue.create_queue('jobs'), dbqueue.create_queue('direct')");
my $secret = sql("SELECT dbqueue.create_worker_group('crew', 'jobs', '$url')");
my $gates  = 0;

# Has message 2 arrive after a signal, in the reply to a "take" that the queue's lock has held up.
# Returns what was run, and the attempts of what is left. It tries again if no "take" was under way.
sub stop_during_take
{
	my $session = DBQueue::Session->new($node);
	my $outcome;

	wait_for(
		sub {
			my $gate = 'gate' . ++$gates;
			sql("SELECT dbqueue.purge('jobs')");
			enqueue_ids($node, 'jobs', 1, 1);
			my $worker = work([ $url, qw(--worker w --tasks 2) ], gated($gate), secret => $secret);
			wait_until_started($worker, 1, 'a command runs');
			$session->query("BEGIN; LOCK dbq.jobs; SELECT dbqueue.enqueue('jobs', '2')");
			$worker->signal('TERM');
			wait_for(sub { $worker->err }, qr/waiting for running commands/, 'the signal has come');
			$session->query('COMMIT');
			open_gate($gate);
			is($worker->finish, 0, 'the worker ends cleanly');
			$outcome = bodies($worker->out) . ':' . sql('SELECT msg_attempts FROM dbq.jobs');
			return sql('SELECT count(*) FROM dbq.jobs WHERE msg_due IS NULL');
		},
		0, 'the second message was taken');
	$session->quit;
	return $outcome;
}

sub test_queue_form
{
	my ($after_failed_start) = @_;

	connect_to($node);
	enqueue_ids($node, 'direct', 1, 1);
	my $worker = DBQueue::Command->start([ qw(work --queue direct --), $broken ]);
	is($worker->finish, 1, '--queue with a command that cannot start');
	like(sql("SELECT msg_attempts, last_error FROM dbqueue.inspect('direct') JOIN dbq.direct USING (msg_no)"), $after_failed_start, 'gives the message back');

	$worker = work([qw(--queue direct)], 'cat');
	wait_for_query($node, 'SELECT count(*) FROM dbq.direct', 0, 'and another command does it');
	is($worker->signal('TERM')->finish . bodies($worker->out), '01', 'once');
	return;
}

subtest 'the released server' => sub {
	is(stop_during_take(), '1|2:', 'a message that cannot be released is run');
	test_queue_form(qr/\A1\|could not run/);
};

$node = move_data($node);
subtest 'the new library, before the update' => sub {
	is(stop_during_take(), '1:0', 'a worker group releases it');
	test_queue_form(qr/\A1\|could not run/);
	like(join(':', dbqueue([qw(consume audit)])), qr/\A1::.*ALTER EXTENSION dbqueue UPDATE/s, 'consume asks for the update');
};

sql('ALTER EXTENSION dbqueue UPDATE');
subtest 'after the update' => sub { test_queue_form(qr/\A0\|\z/) };

done_testing();
