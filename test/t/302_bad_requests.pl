# Bad requests get an error or a closed connection, in bounded memory, while 200 clients are parked.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Session;
use DBQueue::Test           qw(memory_below new_node process_kilobytes wait_for);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;
use Time::HiRes qw(sleep time);

srand 302;

my $node      = new_node('main', preload => 1);
my $directory = PostgreSQL::Test::Utils::tempdir_short();
my ($url, $group_url) = map { "ipc://$directory/$_" } qw(feed pool);
my ($secret, $group_secret) = split ' ', $node->safe_psql('postgres', <<~"SQL");
	SELECT dbqueue.create_queue('q', role => 'source');
	SELECT dbqueue.create_queue('jobs');
	SELECT dbqueue.create_publisher('feed', 'q', '$url', true);
	SELECT dbqueue.add_listener('feed', 'a');
	SELECT dbqueue.create_worker_group('pool', 'jobs', '$group_url');
	SELECT FROM dbqueue.enqueue('q', to_jsonb(repeat('x', 1000000)));
	SQL

sub listener { return DBQueue::Client->new($url, listener => 'a', secret => $secret) }

sub code_for_bytes
{
	my ($client, $bytes) = @_;
	$client->send_bytes($bytes);
	my $reply = $client->reply // return 'closed';
	return $reply->{error}{code} // 'accepted';
}

sub park
{
	my ($client) = @_;
	$client->send_request(op => 'fetch', after => 1, wait_ms => 30_000);
	return $client;
}

my $client = listener();
my $worker = DBQueue::Client->new($group_url, worker => 'w', secret => $group_secret);
my @parked = map { park(listener()) } 1 .. 200;
my $pid    = $node->safe_psql('postgres', 'SELECT pid FROM dbqueue.qtms');

sub megabytes { return process_kilobytes($pid)->{RssAnon} / 1024 }

sub descriptors
{
	my @open = glob "/proc/$pid/fd/*";
	return scalar @open;
}

my $start = qq({"op":"fetch","listener":"a","secret":"$secret","after":1);
for (
	[ 'nothing',           '',                                          '22P02' ],
	[ 'no JSON',           'hello',                                     '22P02' ],
	[ 'half a request',    $start,                                      '22P02' ],
	[ 'an array',          '[1]',                                       '22023' ],
	[ 'an empty object',   '{}',                                        '22023' ],
	[ 'a zero byte',       "$start}\0",                                 '22021' ],
	[ 'bad UTF-8',         qq($start,"x":"\xff"}),                      '22021' ],
	[ 'an escaped zero',   qq($start,"x":"\\u0000"}),                   '22P05' ],
	[ 'a huge number',     qq($start,"max":1e100000}),                  '22003' ],
	[ 'the deepest',       qq($start,"x":) . '[' x 7 . ']' x 7 . '}',   'accepted' ],
	[ 'one deeper',        qq($start,"x":) . '[' x 8 . ']' x 8 . '}',   '54000' ],
	[ 'far deeper',        '[' x 60_000,                                '54000' ],
	[ 'brackets in text',  qq($start,"x":"\\"[[[[[[[[[["}),             'accepted' ],
	[ 'the longest',       $start . ' ' x (65_535 - length $start) . '}', 'accepted' ],
	[ 'one byte more',     $start . ' ' x (65_536 - length $start) . '}', 'closed' ])
{
	my ($name, $bytes, $expected) = @$_;
	is(code_for_bytes($client, $bytes), $expected, "$name: $expected");
}

$client = listener();
for (
	[ $client, '28000', op => 'fetch',   secret   => 'wrong' ],
	[ $client, '28000', op => 'fetch',   secret   => '' ],
	[ $client, '28000', op => 'fetch',   listener => 'stranger' ],
	[ $client, '28000', op => 'confirm', upto     => 1, secret => $group_secret ],
	[ $client, '22023', op => 'take' ],
	[ $client, '22023', op => 'confirm' ],
	[ $client, '22023', op => 'fetch', max      => 0 ],
	[ $client, '22023', op => 'fetch', max      => 1.5 ],
	[ $client, '22023', op => 'fetch', after    => 'one' ],
	[ $client, '22023', op => 'fetch', wait_ms  => -1 ],
	[ $worker, '28000', op => 'take',  secret   => $secret ],
	[ $worker, '22023', op => 'fetch' ],
	[ $worker, '22023', op => 'done' ],
	[ $worker, '22023', op => 'take',  tasks    => 0 ],
	[ $worker, '54000', op => 'take',  tasks    => 1001 ],
	[ $worker, '22023', op => 'done',  receipts => ['junk'] ],
	[ $worker, '54000', op => 'done',  receipts => [ ('1:1') x 1001 ] ])
{
	my ($asker, $expected, %request) = @$_;
	is($asker->ask(%request)->{error}{code}, $expected, join(' ', sort keys %request) . ": $expected");
}
is($worker->ask(op => 'take', worker => 'w' x 49)->{error}{code}, '22023', 'a name is checked');

my $boaster = listener();
$boaster->write_raw(pack 'CQ>', 1, 2**40);
is($boaster->reply, undef, 'a terabyte is refused on its announcement');

# Each round has the same mix, so after the first nothing should grow.
sub round_of_noise
{
	for (1 .. 500)
	{
		my $bytes = qq($start,"max":5,"x":[{"y":"\\u00e9"}]});
		substr $bytes, rand length $bytes, 1, chr rand 256 for 0 .. rand 3;
		code_for_bytes($client, $bytes . ' ' x 30_000) ne 'closed' or die "closed by $bytes\n";
	}
	park(listener())->hang_up for 1 .. 100;
	return;
}

round_of_noise();
my ($memory, $descriptors) = (megabytes(), descriptors());
round_of_noise() for 1 .. 2;
memory_below(megabytes() - $memory, 8, 'memory levels off under noise');
wait_for(sub { descriptors() <= $descriptors }, 1, 'and so do descriptors');

my $deaf = listener();
$deaf->send_request(op => 'fetch') for 1 .. 300;
wait_for(sub { $deaf->send_request(op => 'fetch') }, 0,
	'a client that repeats its request and reads no reply is disconnected');
memory_below(megabytes() - $memory, 100, 'long before its 300 MB are in memory');

my $greedy = listener();
park($greedy) for 1 .. 1025;
is($greedy->reply->{error}{code}, '54000', 'parked requests are limited');
$greedy->hang_up;

# While the queue is locked nothing can be answered, so the rest must stay unread.
my $locker = DBQueue::Session->new($node);
my @pushers = map { listener() } 1 .. 100;
my @pushed;
$locker->query('BEGIN; LOCK dbq.q');
for (my $pushed_at = time; time - $pushed_at < 2 && @pushed < 4000; sleep 0.01)
{
	for my $pusher (grep { $_->takes_more } @pushers)
	{
		$pusher->send_request(op => 'confirm', upto => 0, padding => ' ' x 30_000);
		push @pushed, $pusher;
		$pushed_at = time;
	}
}
cmp_ok(scalar @pushed, '<', 4000, 'so are those that wait for a lock');
$locker->quit;
is(scalar(grep { defined $_->reply->{confirmed} } @pushed), scalar @pushed, 'and all are answered after it');
$_->hang_up for @pushers;

sub is_served
{
	my ($asker) = @_;
	return code_for_bytes($asker, qq({"op":"done","worker":"w","secret":"$group_secret","receipts":[]})) eq 'accepted';
}

ok(is_served($worker), 'a worker shows its secret');
my @strangers = grep { $_ } map { DBQueue::Client->try_new($group_url) } 1 .. 520;

# They stay silent until then, since nng 1.5 can hang if it closes a connection in mid-message.
wait_for(sub { scalar grep { !$_->has_reply } @strangers }, 511, 'the last to connect displace the first');
is(scalar(grep { code_for_bytes($_, '{}') ne 'closed' } @strangers), 511, 'so connections are limited');
my @crowd;
for (1 .. 520)
{
	my $newcomer = DBQueue::Client->try_new($group_url);
	push @crowd, $newcomer if $newcomer && is_served($newcomer);
	shift @strangers;    # spares this process's descriptors
}
is(scalar @crowd, 511, 'but strangers give way to clients with a secret');
is(scalar(grep { is_served($_) } $worker, @crowd), 512, 'and those give way to nobody');
@crowd = ();

# On a slow machine, some have used up their wait by now.
$node->safe_psql('postgres', "SELECT dbqueue.enqueue('q', '7')");
my @bodies = map { ($_->reply->{messages}[0] // park($_)->reply->{messages}[0])->{body} } @parked;
is_deeply(\@bodies, [ (7) x 200 ], 'all 200 parked clients get the next message');
is($node->safe_psql('postgres', 'SELECT pid FROM dbqueue.qtms'), $pid, 'from the same process');
unlike(slurp_file($node->logfile), qr/WARNING|ERROR|\Q$secret\E/, 'and the log is quiet');

$client->send_request(op => 'fetch', after => 2, wait_ms => 30_000);
ok($node->stop('fast'), 'a parked request does not hold up a shutdown');

done_testing();
