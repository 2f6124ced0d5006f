# The dbqueue command: usage, connecting, status and dequeue.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(bodies connect_to dbqueue need_clients run_program);
use DBQueue::Test    qw(enqueue_ids new_node wait_for_query);
use JSON::PP         qw(decode_json);
use Test::More;

need_clients();
my $node = new_node('main');
connect_to($node);
$node->safe_psql('postgres', "SELECT dbqueue.create_queue('q')");

sub held { return $node->safe_psql('postgres', 'SELECT count(*) FROM dbq.q'); }

sub fails
{
	my ($arguments, $expected, $pattern) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;
	my ($status, $out, $err) = dbqueue($arguments);
	is("$status:$out", "$expected:", "dbqueue @$arguments exits with $expected");
	return like($err, $pattern, 'and says why');
}

my $version = $node->safe_psql('postgres', "SELECT extversion FROM pg_extension WHERE extname = 'dbqueue'");
is_deeply([ dbqueue(['--version']) ], [ 0, "dbqueue $version\n", '' ], '--version');
like(join(':', dbqueue($_)), qr/\A0:.*Usage:/s, "@$_") for ['--help'], ['-h'], [qw(console --help)];

fails([],                               2, qr/a command is needed/);
fails(['purge'],                        2, qr/unknown command "purge"/);
fails(['dequeue'],                      2, qr/dequeue needs a queue/);
fails([qw(dequeue q r)],                2, qr/unexpected argument "r"/);
fails([qw(dequeue q --colour)],         2, qr/unknown option --colour/);
fails([qw(dequeue q --tasks 2)],        2, qr/dequeue has no option --tasks/);
fails([qw(dequeue q --count)],          2, qr/--count needs a value/);
fails([ qw(dequeue q --count), $_ ],    2, qr/--count takes a whole number/) for 0, '1x', 9 x 20;
fails([ qw(dequeue q --wait), $_ ],     2, qr/--wait takes a number of seconds/) for -1, 'nan';
fails([qw(console --port 70000)],       2, qr/--port takes/);
fails([qw(dequeue nowhere)],            1, qr/"nowhere".*42704/);
fails([ 'dequeue', q{q'); --} ],        1, qr/q'\); --/);
fails([qw(status -d template1)],        1, qr/CREATE EXTENSION dbqueue/);
fails([qw(dequeue q -d template1)],     1, qr/CREATE EXTENSION dbqueue/);
fails([qw(status -d nowhere)],          3, qr/database "nowhere" does not exist/);
fails([qw(-U nobody_here console)],     3, qr/role "nobody_here" does not exist/);

{
	delete local @ENV{qw(PGHOST PGPORT PGDATABASE)};
	is((dbqueue([ '-d', $node->connstr('postgres'), 'status' ]))[0], 0, '-d takes a connection string');
	is((dbqueue([ 'status', '-h', $node->host, '-p', $node->port, '-dpostgres' ]))[0],
		0, 'connection options may follow the command');
}

enqueue_ids($node, 'q', 1, 3000);
my ($queue) = grep { $_->{view} eq 'queues' } map { decode_json($_) } split /\n/, (dbqueue(['status']))[1];
is("$queue->{name} $queue->{ready}", 'q 3000', 'status prints JSON Lines');
like(
	(run_program([ qw(script --quiet --command), 'dbqueue status', '/dev/null' ]))[1],
	qr/^  name  role    layout    ready .*\n  q     target  packaged  3000 /m,
	'and tables on a terminal');

$node->safe_psql('postgres', <<~'SQL');
	SELECT dbqueue.create_queue('vast');
	SELECT count(dbqueue.enqueue('vast', to_jsonb(repeat('x', 1500)))) FROM generate_series(1, 25000);
	SQL
like((run_program([ qw(script --quiet --command), 'dbqueue status', '/dev/null' ]))[1],
	qr/^  vast .* ~\d+ /m, 'which mark an estimate');

for my $redirection ('>/dev/full', '>&-', '| true')
{
	my (undef, undef, $err) = run_program([ 'sh', '-c', "dbqueue dequeue q --count 3000 $redirection" ]);
	like($err, qr/could not write.*nothing was dequeued/s, "dequeue $redirection fails");
	is(held(), 3000, 'and takes nothing');
}
is((run_program([ 'sh', '-c', 'dbqueue dequeue q >/dev/full' ]))[0], 1, 'nor with one message');

is(bodies((dbqueue([qw(dequeue q)]))[1]), 1, 'dequeue takes one message');
is(bodies((dbqueue([qw(dequeue q --count 2500)]))[1]), join('|', 2 .. 2501), 'or --count, in order');
is(bodies((dbqueue([qw(dequeue q --count 9999)]))[1]), join('|', 2502 .. 3000), 'or what there is');
is_deeply([ dbqueue([qw(dequeue q --wait 0.05)]) ], [ 0, '', '' ], 'an empty queue is no failure');

my $waiters = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active'"
  . " AND query LIKE '%row_to_json%' AND wait_event IS NOT NULL AND pid <> pg_backend_pid()";

sub start_waiting
{
	my $waiter = DBQueue::Command->start([qw(dequeue q --wait 1000)]);
	wait_for_query($node, $waiters, 1, 'dequeue waits');
	return $waiter;
}

my $waiter = start_waiting();
enqueue_ids($node, 'q', 7, 7);
is($waiter->finish . ':' . bodies($waiter->out), '0:7', 'until a message comes');

$waiter = start_waiting();
is($waiter->signal('INT')->finish, 130, 'or Ctrl-C');
wait_for_query($node, $waiters, 0, 'which ends the query too');

is((dbqueue([qw(status --check)]))[0], 0, '--check passes while all is well');
$node->safe_psql('postgres',
	"SELECT dbqueue.create_queue('full', capacity => 1); SELECT dbqueue.enqueue('full', '0')");
like(join(':', dbqueue([qw(status --check)])), qr/\A4:.*"view":"health"/s, 'and fails with a full queue');

# The password is typed once the prompt is on the screen, while the message comes through a pipe.
$node->safe_psql('postgres', "CREATE ROLE guarded LOGIN SUPERUSER PASSWORD 'sesame'");
my $hba   = $node->data_dir . '/pg_hba.conf';
my $rules = PostgreSQL::Test::Utils::slurp_file($hba);
unlink $hba;
PostgreSQL::Test::Utils::append_to_file($hba, "local all guarded scram-sha-256\n$rules");
$node->restart;
fails([qw(status -w -U guarded)], 3, qr/no password supplied/);
my $screen = PostgreSQL::Test::Utils::tempdir() . '/screen';
run_program(
	[
		'sh', '-c',
		"(until grep -qs Password: $screen; do sleep 0.05; done; echo sesame) |"
		  . " script --quiet --flush --command 'echo 42 | dbqueue enqueue q -U guarded' $screen"
	]);
like((dbqueue([qw(dequeue q)]))[1], qr/"guarded".*"body":42/, 'a password is asked for on the terminal');

$waiter = start_waiting();
$node->stop;
is($waiter->finish, 3, 'a server that goes away has its own exit status');

done_testing();
