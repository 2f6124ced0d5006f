# A pool finishes every job while workers and the active scheduler are killed, and no worker ever
# holds more than its tasks.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Session;
use DBQueue::Test           qw(new_node);
use PostgreSQL::Test::Utils ();
use Test::More;
use Time::HiRes qw(time);

srand 311;

my $JOBS    = 600;
my $node    = new_node('main', preload => 1);
my $session = DBQueue::Session->new($node);
my $url     = 'ipc://' . PostgreSQL::Test::Utils::tempdir_short() . '/pool';
my $secret  = $session->query(<<~"SQL") =~ s/\s//gr;
	SELECT dbqueue.create_queue('q'), dbqueue.create_qtm('backup') \\g /dev/null
	SELECT dbqueue.create_worker_group('pool', 'q', '$url', '2 s');
	SELECT dbqueue.add_scheduler('pool', 'backup', 1);
	SELECT FROM generate_series(1, $JOBS) n, dbqueue.enqueue('q', '0', id => n);
	SQL

my @workers = map { +{ name => "w$_", tasks => $_, receipts => {} } } 1 .. 4;
my (%worked, %finished, %schedulers, @faults);
my ($worker_kills, $scheduler_kills) = (0, 0);

# Undef if the scheduler has gone. As with a REQ socket, the next request connects again.
sub ask
{
	my ($worker, %request) = @_;
	$worker->{client} //=
	  DBQueue::Client->new($url, worker => $worker->{name}, secret => $secret, tasks => $worker->{tasks});
	$worker->{client}->send_request(%request);

	my $reply = $worker->{client}->reply;
	delete $worker->{client} if !$reply;
	push @faults, $reply->{error}{message} if $reply && $reply->{error};
	return $reply;
}

sub work
{
	my ($worker) = @_;
	my $taken = ask($worker, op => 'take', wait_ms => 5) or return;

	$worker->{receipts}{ $_->{receipt} } = $_->{msg_id} for @{ $taken->{messages} };
	for my $receipt (grep { rand() < 0.6 } sort keys %{ $worker->{receipts} })
	{
		my $id = $worker->{receipts}{$receipt};
		$worked{$id} = 1;
		my $reply = ask($worker, op => 'done', receipts => [$receipt]) or return;
		delete $worker->{receipts}{$receipt};
		push @faults, "job $id was finished twice" if $reply->{done} && $finished{$id}++;
	}
	return;
}

sub kill_scheduler
{
	my $killed = $session->query('SELECT name FROM dbqueue.schedulers s JOIN dbqueue.qtms q ON q.name = s.qtm'
		  . ' WHERE CASE WHEN s.active THEN pg_terminate_backend(q.pid) END');
	$scheduler_kills++ if $killed;
	return;
}

my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;
my $left     = $JOBS;
for (my $turn = 1; $left > 0 && time < $deadline; $turn++)
{
	my $worker = $workers[ rand @workers ];

	work($worker);
	if (rand() < 0.05 && $left > 50)
	{
		delete $worker->{client};
		$worker->{receipts} = {};
		$worker_kills++;
	}

	($left, my $overloaded, my $active) = split /[|]/, $session->query(<<~'SQL'), -1;
		SELECT count(*),
			(SELECT min(msg_holder) FROM (
				SELECT msg_holder FROM dbq.q WHERE msg_lease IS NOT NULL AND msg_due > clock_timestamp()
				GROUP BY 1 HAVING count(*) > right(msg_holder, 1)::int) h),
			(SELECT string_agg(qtm, ',') FROM dbqueue.schedulers WHERE active)
		FROM dbq.q
		SQL
	push @faults, "$overloaded holds too many" if $overloaded;
	$schedulers{$active} = 1 if $active;
	kill_scheduler() if $turn % 40 == 0 && $scheduler_kills < 6;
}

is($left, 0, 'the queue is empty');
is(scalar keys %worked, $JOBS, 'every job was worked on');
is_deeply(\@faults, [], 'none was finished twice, and no worker held more than its tasks');
is_deeply([ sort keys %schedulers ], [qw(backup default)], 'each scheduler has been active, and never both');
cmp_ok($worker_kills,    '>', 3, 'workers were killed');
cmp_ok($scheduler_kills, '>', 3, 'and so were schedulers');

$session->quit;
done_testing();
