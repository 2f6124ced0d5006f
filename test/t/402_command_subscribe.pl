# dbqueue subscribe, and with it the library's subscriber and listener.
use strict;
use warnings FATAL => 'all';

use DBQueue::Command qw(bodies compile dbqueue need_clients run_program);
use DBQueue::Test    qw(crash enqueue_ids new_node wait_for wait_for_query);
use IO::Socket::INET;
use Test::More;

need_clients();
my $directory = PostgreSQL::Test::Utils::tempdir_short();
for my $name (qw(server other))
{
	PostgreSQL::Test::Utils::system_or_bail(
		qw(openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes),
		'-subj', '/CN=localhost', '-keyout', "$directory/$name.key", '-out', "$directory/$name.crt");
}
my $node = new_node('main', preload => 1, conf => <<~"CONF");
	dbqueue.tls_cert_file = '$directory/server.crt'
	dbqueue.tls_key_file = '$directory/server.key'
	CONF

sub sql { my ($query) = @_; return $node->safe_psql('postgres', $query); }

sub publish
{
	my ($name, $url, $is_certified) = @_;
	sql(    "SELECT dbqueue.create_queue('$name', role => 'source');"
		  . "SELECT dbqueue.create_publisher('$name', '$name', '$url', certified => $is_certified)");
	return;
}

# A PUB socket drops what it sends before the subscriber is there, so this sends until it is heard.
sub hears
{
	my ($subscriber, $body, $name) = @_;
	return wait_for(
		sub {
			sql("SELECT dbqueue.enqueue('news', '$body', subject => s) FROM unnest('{slow,rush}'::text[]) s");
			return $subscriber->out;
		},
		qr/"body":\Q$body\E\}/,
		$name);
}

my $plain = "ipc://$directory/plain";
my $all   = DBQueue::Command->start([ 'subscribe', $plain ]);
wait_for(sub { $all->err }, qr/waiting for/, 'a subscriber waits for its publisher');
publish('news', $plain, 'false');
hears($all, '0.1000000000000000000000001', 'and then prints exact bodies');

my $rush = DBQueue::Command->start([ 'subscribe', $plain, qw(--topic news:rush --count 1) ]);
hears($rush, 1, '--topic');
is($rush->finish, 0, '--count ends it');
like($rush->out, qr/\A\{"seq":\d+,.*"msg_subject":"rush".*\n\z/, 'with one message of that topic');

# While the subscriber is stopped, the publisher's socket closes and opens again, and sends.
$all->signal('STOP');
crash($node);
enqueue_ids($node, 'news', 1, 50);
wait_for_query($node, "SELECT backlog FROM dbqueue.services WHERE name = 'news'", 0, 'frames go unheard');
$all->signal('CONT');
hears($all, 2, 'a subscriber reconnects');
like($all->err, qr/missed \d+ before seq/, 'and tells of the gap');
is($all->signal('INT')->finish, 0, 'Ctrl-C is its normal end');

my $certified = "ipc://$directory/certified";
publish('bills', $certified, 'true');
my $secret  = sql("SELECT dbqueue.add_listener('bills', 'billing')");
my @listen  = ('subscribe', $certified, qw(--listener billing));
my $waiting = "SELECT count(*) FROM dbqueue.delivery_status('bills') WHERE status <> 'C'";
enqueue_ids($node, 'bills', 1, 300);

like(join(':', dbqueue(\@listen)), qr/\A2::.*set DBQUEUE_SECRET/, 'a listener needs a secret');
local $ENV{DBQUEUE_SECRET} = 'wrong';
like(join(':', dbqueue(\@listen)), qr/\A1::.*authentication failed/s, 'the right one');
local $ENV{DBQUEUE_SECRET} = $secret;
is((dbqueue([ @listen, qw(--topic bills) ]))[0], 2, 'and takes no topic');
like(join(':', dbqueue([qw(subscribe nonsense)])), qr/\A2::.*invalid url/, 'a bad url');

my $mistaken = DBQueue::Command->start([ 'subscribe', $certified ]);
wait_for(sub { $mistaken->err }, qr/another kind of service/, 'a forgotten --listener is explained');
$mistaken->signal('INT')->finish;

is((run_program([ 'sh', '-c', "dbqueue @listen >/dev/full" ]))[0], 1, 'output that fails');
my $disk = compile('cc', 'test/client/failing_disk.c', qw(-shared -fPIC));

# AddressSanitizer would refuse to start behind another library.
my $preload = "ASAN_OPTIONS=\$ASAN_OPTIONS:verify_asan_link_order=0 LD_PRELOAD=$disk";
like(
	join(':', run_program([ 'sh', '-c', "$preload dbqueue @listen --count $_ >$directory/bills" ])),
	qr/\A1::.*could not write.*will come again/s,
	'or does not reach the disk') for 1, 150;
is(bodies((dbqueue([ @listen, qw(--count 150) ]))[1]), join('|', 1 .. 150), 'confirms nothing');
is(sql($waiting), 150, '--count confirms just what it printed');

my $listener = DBQueue::Command->start(\@listen, secret => $secret);
wait_for(sub { $listener->pump; sql($waiting) }, 0, 'a running listener confirms by itself');
crash($node);
enqueue_ids($node, 'bills', 301, 310);
wait_for(sub { bodies($listener->out) }, join('|', 151 .. 310), 'and goes on after a crash');
is($listener->signal('TERM')->finish . sql($waiting), '00', 'it ends with everything confirmed');

my $large = '"' . 'x' x 3_000_000 . '"';
for my $scheme (qw(tcp ws tls+tcp wss))
{
	my $name = $scheme =~ tr/+/_/r;
	my $port = PostgreSQL::Test::Cluster::get_free_port();
	my @once = ('subscribe', "$scheme://localhost:$port", qw(--listener l --count 1));

	publish($name, "$scheme://localhost:$port", 'true');
	local $ENV{DBQUEUE_SECRET} = sql("SELECT dbqueue.add_listener('$name', 'l')");
	sql("SELECT dbqueue.enqueue('$name', '$large')");
	my ($status, $out, $err) = dbqueue([ @once, '--ca-file', "$directory/server.crt" ]);
	ok($status eq '0' && bodies($out) eq $large, "a large message over $scheme") or diag($err);
	next if $scheme !~ /tls|wss/;
	like(join(':', dbqueue(\@once)), qr/\A2::.*needs a CA file/, 'which needs a CA file');
	like(join(':', dbqueue([ @once, '--ca-file', "$directory/other.crt" ])),
		qr/\A3::.*could not connect/, 'that vouches for the server');
}

my $late_port = PostgreSQL::Test::Cluster::get_free_port();
my $patient   = DBQueue::Command->start([ 'subscribe', "ws://127.0.0.1:$late_port" ]);
wait_for(sub { $patient->err }, qr/waiting for/, 'a subscriber dials in the background');
my $mute = IO::Socket::INET->new(
	LocalAddr => "127.0.0.1:$late_port",
	Listen    => 5,
	Blocking  => 0) or BAIL_OUT("could not listen: $!");
my @calls;
wait_for(sub { push @calls, $mute->accept // (); scalar @calls },
	2, 'and again, when a handshake never ends');
is($patient->signal('INT')->finish, 0, 'it can be stopped meanwhile');

done_testing();
