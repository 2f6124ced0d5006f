# A client ends in a few seconds, whatever nng, the server or the reader of its output does.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(bodies compile connect_to need_clients);
use DBQueue::Proxy;
use DBQueue::Test qw(enqueue_ids new_node wait_for wait_for_query);
use IO::Select;
use IO::Socket::UNIX;
use POSIX                   qw(O_NONBLOCK O_RDWR mkfifo);
use PostgreSQL::Test::Utils qw(append_to_file);
use Test::More;

need_clients();
local $SIG{PIPE} = 'IGNORE';

# Room for a busy machine, and still far below the minute that a request waits for its reply.
my $PROMPT_SECONDS = 30;

my $directory = PostgreSQL::Test::Utils::tempdir_short();
my $closing   = compile('cc', 'test/client/closing.c');
my $shim      = compile('cc', 'test/shim/stuck_close.c',
	qw(-D_GNU_SOURCE -Wno-pedantic -shared -fPIC), '-Wl,--no-as-needed', '-lnng');
my $frame = pack 'CQ>/a*', 1, qq(q:\0{"msg_no":1,"msg_type":"json","msg_time":"","msg_sender":"","body":1});
my $feed  = IO::Socket::UNIX->new(Local => "$directory/feed", Listen => 1) or BAIL_OUT("could not listen: $!");

# Returns the next subscriber's connection, or nothing if none comes.
sub accept_subscriber
{
	IO::Select->new($feed)->can_read($PROMPT_SECONDS) or return;
	my $connection = $feed->accept;
	syswrite $connection, pack 'a4nn', "\0SP\0", 0x20, 0;
	return $connection;
}

sub with_stuck_close
{
	my ($start) = @_;

	# AddressSanitizer would refuse to start behind another library.
	local $ENV{ASAN_OPTIONS} = ($ENV{ASAN_OPTIONS} // '') . ':verify_asan_link_order=0';
	local @ENV{qw(LD_PRELOAD STUCK_CLOSE_FILE)} = ($shim, $directory);
	return $start->();
}

sub start { my (@arguments) = @_; return DBQueue::Command->start(@arguments); }

subtest 'a subscriber that closes amid a flood of frames leaves nng in working order' => sub {
	my ($rounds, $served) = (200, 0);
	my $program = start([ 'subscribers', "ipc://$directory/feed", $rounds ], program => $closing);

	while ($served < $rounds && (my $connection = accept_subscriber()))
	{
		1 while syswrite $connection, $frame x 100;
		$served++;
	}
	is($served, $rounds, 'it connects every time');
	is($program->finish_within($PROMPT_SECONDS) . $program->err, 0, 'and keeps no descriptors');
};

my $node = new_node('main', preload => 1);
sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }

sql(<<~"SQL");
	SELECT dbqueue.create_queue('bills', role => 'source'), dbqueue.create_queue('jobs'), dbqueue.create_queue('q');
	SELECT dbqueue.create_publisher('bills', 'bills', 'ipc://$directory/bills', certified => true);
	SQL
my %secret = map { $_ => sql("SELECT dbqueue.add_listener('bills', '$_')") } qw(command library);
$secret{worker} = sql("SELECT dbqueue.create_worker_group('crew', 'jobs', 'ipc://$directory/jobs')");
my %proxy = map { $_ => DBQueue::Proxy->new("$directory/$_") } qw(bills jobs);
enqueue_ids($node, 'bills', 1, 3);
wait_for(sub { scalar grep { -S "$directory/$_" } keys %proxy }, 2, 'the services listen');

sub start_listener
{
	my (@options) = @_;
	return start([ 'subscribe', 'ipc://' . $proxy{bills}->path, qw(--listener command), @options ],
		secret => $secret{command});
}

sub start_worker
{
	return start([ 'work', 'ipc://' . $proxy{jobs}->path, qw(--worker w -- cat) ], secret => $secret{worker});
}

subtest 'an nng_close that never returns' => sub {
	my ($subscriber, $listener, $worker) = with_stuck_close(
		sub {
			return (start([ 'subscribe', "ipc://$directory/feed", qw(--count 1) ]),
				start_listener(qw(--count 1)), start_worker());
		});
	my $connection = accept_subscriber();

	syswrite $connection, $frame;
	enqueue_ids($node, 'jobs', 1, 1);
	wait_for(sub { bodies($worker->out) }, 1, 'a worker is at work');
	$worker->signal('TERM');
	is($subscriber->finish_within($PROMPT_SECONDS), 0, 'does not hold up a subscriber');
	is($listener->finish_within($PROMPT_SECONDS),   0, 'nor a listener');
	is($worker->finish_within($PROMPT_SECONDS),     0, 'nor a worker');
};

subtest "the library's close, with a server that does not answer either" => sub {
	my $program = with_stuck_close(
		sub { start([ 'listener', 'ipc://' . $proxy{bills}->path, $secret{library} ], program => $closing) });

	wait_for(sub { $program->out }, qr/ready/, 'a listener has a message to confirm');
	$proxy{bills}->order('freeze');

	my $began = time;
	$program->send_input("\n");
	wait_for(sub { $program->out }, qr/closed/, 'its close returns');
	cmp_ok(time - $began, '<', $PROMPT_SECONDS, 'promptly');

	my $connections = $proxy{bills}->order('count');
	$proxy{bills}->order('cut');
	wait_for(sub { $proxy{bills}->order('count') > $connections }, 1, 'the socket that it left behind lives on');
	is($program->send_input("\n")->finish_within($PROMPT_SECONDS) . $program->err, 0, 'but calls the application no more');
};

subtest 'SIGTERM' => sub {
	my $gate    = "$directory/gate";
	my $patient = start(
		[ 'work', "ipc://$directory/jobs", qw(--worker patient -- sh -c), "cat; until [ -e $gate ]; do sleep 0.05; done" ],
		secret => $secret{worker});
	enqueue_ids($node, 'jobs', 2, 2);
	wait_for(sub { bodies($patient->out) }, 2, 'a long command runs');
	$patient->signal('TERM');
	wait_for(sub { $patient->err }, qr/waiting for running commands/, 'and is waited for');

	my ($listener, $worker) = (start_listener(), start_worker());
	enqueue_ids($node, 'jobs', 3, 3);
	wait_for(sub { bodies($listener->out) . ' ' . bodies($worker->out) }, '2|3 3', 'a listener and a worker are served');

	connect_to($node);
	my $database = DBQueue::Proxy->new($node);
	my @through  = ('-h', $database->host, '-p', $database->port);
	my $dequeue  = start([ @through, qw(dequeue q --wait 1000) ]);
	my $enqueue  = start([ @through, qw(enqueue q) ], input => "1\n")->pump;
	wait_for_query($node, <<~'SQL', 2, 'dequeue and enqueue are in their transactions');
		SELECT count(*) FROM pg_stat_activity
		WHERE backend_type = 'client backend' AND xact_start IS NOT NULL AND pid <> pg_backend_pid()
		SQL

	# Both of its outputs go to a pipe that nobody reads.
	mkfifo("$directory/pipe", oct 600) or BAIL_OUT("mkfifo: $!");
	sysopen my $pipe, "$directory/pipe", O_RDWR | O_NONBLOCK or BAIL_OUT("could not open the pipe: $!");
	my $unread = start([ '-c', "exec dbqueue subscribe ipc://$directory/feed >$directory/pipe 2>&1" ], program => 'sh');
	my $connection = accept_subscriber();
	syswrite $connection, $frame x 8000;
	wait_for(sub { IO::Select->new($pipe)->can_write(0) ? 'has room' : 'full' }, 'full', 'a subscriber fills its pipe');

	# This takes the last bytes that are free, so that the subscriber's next line cannot fit.
	1 while syswrite $pipe, 'x';

	$_->order('freeze') for $database, values %proxy;
	$_->signal('TERM')  for $listener, $worker, $dequeue, $enqueue, $unread;
	is($unread->finish_within($PROMPT_SECONDS),   143, 'ends a subscriber whose output is not read');
	is($listener->finish_within($PROMPT_SECONDS), 143, 'and a listener whose server is silent');
	like($listener->err, qr/gave up waiting for the server/, 'which says so');
	is($worker->finish_within($PROMPT_SECONDS),  143, 'and a worker');
	is($dequeue->finish_within($PROMPT_SECONDS), 143, 'and dequeue');
	is($enqueue->finish_within($PROMPT_SECONDS), 143, 'and enqueue');
	like($enqueue->err, qr/nothing was enqueued/, 'which says what became of its messages');

	append_to_file($gate, '');
	is($patient->finish . sql('SELECT count(*) FROM dbq.jobs WHERE msg_id = 2'), '00',
		'a command that takes longer than all that still finishes');
};

done_testing();
