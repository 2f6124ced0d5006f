# The faults of nng that src/net/socket/watchdog.h describes.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Test qw(new_node wait_for wait_for_query);
use IO::Socket::INET;
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils qw(append_to_file run_command slurp_file system_or_bail);
use Socket                  qw(SHUT_WR SOL_SOCKET SO_LINGER);
use Test::More;

plan skip_all => 'the sanitizers need LD_PRELOAD for themselves' if $ENV{SANITIZE};

my $has_fault = (run_command([qw(nngcat --version)]))[0] =~ /^(?:\D*)1\.[0-5]\./;
my $directory = PostgreSQL::Test::Utils::tempdir_short();
system_or_bail(qw(cc -D_GNU_SOURCE -shared -fPIC test/shim/stuck_close.c),
	'-Wl,--no-as-needed', '-lnng', '-o', "$directory/shim.so");
system_or_bail(qw(openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1),
	'-keyout', "$directory/key", '-out', "$directory/crt");

my $node = do {
	local @ENV{qw(LD_PRELOAD STUCK_CLOSE_FILE)} = ("$directory/shim.so", "$directory/stuck");
	new_node('main', preload => 1, conf => <<~"CONF");
		dbqueue.tls_cert_file = '$directory/crt'
		dbqueue.tls_key_file = '$directory/key'
		CONF
};
my %url = (
	ipc => "ipc://$directory/ipc",
	map { $_->[0] => "$_->[1]://127.0.0.1:" . PostgreSQL::Test::Cluster::get_free_port() }
	  [qw(tcp tcp)], [qw(calm tcp)], [qw(tls tls+tcp)]);
$node->safe_psql('postgres', "SELECT dbqueue.create_queue('q', role => 'source');" . join '',
	map { "SELECT dbqueue.create_publisher('$_', 'q', '$url{$_}', true);" } sort keys %url);
wait_for_query($node, "SELECT count(*) FROM dbqueue.services WHERE state = 'running'", 4);

sub qtm_pid { return $node->safe_psql('postgres', 'SELECT pid FROM dbqueue.qtms') }

sub connect_to
{
	my ($name) = @_;
	my $address = (split m{://}, $url{$name})[1];
	return $name eq 'ipc' ? IO::Socket::UNIX->new(Peer => $address) : IO::Socket::INET->new($address);
}

# Any answer shows that the connection has reached the service.
sub answer_to
{
	my ($client) = @_;
	$client->send_bytes('{}');
	return $client->has_reply(1) && $client->reply ? 'answered' : 'silence';
}

# While the QTM stands still, peers are sure to be gone before it writes its handshake.
sub hang_up_early
{
	my ($pid) = @_;
	kill 'STOP', $pid;
	wait_for(sub { scalar grep { slurp_file($_) !~ /\) T / } glob "/proc/$pid/task/*/stat" },
		0, 'the QTM stands still');
	for my $name (qw(ipc tcp))
	{
		my $peer = connect_to($name);
		$peer->shutdown(SHUT_WR);
		$peer->setsockopt(SOL_SOCKET, SO_LINGER, pack 'ii', 1, 0);
		$peer->close;
	}
	connect_to($_)->close for qw(calm tls);

	# So the first probes of this one fail, as they do for want of descriptors.
	rename "$directory/ipc", "$directory/hidden" or die "could not hide the socket: $!";
	kill 'CONT', $pid;
	return;
}

my ($bystander, @early) = map { DBQueue::Client->new($url{$_}) } qw(calm ipc tcp);
wait_for(sub { answer_to($_) }, 'answered', 'a client is served') for $bystander, @early;
wait_for(sub { slurp_file('/proc/net/tcp') },
	qr/:@{[ sprintf '%04X', $url{tls} =~ s{.*:}{}r ]} \S+ 0A/, 'TLS is listened for');
my $pid = qtm_pid();
hang_up_early($pid);

for my $name (qw(tcp ipc))
{
	rename "$directory/hidden", "$directory/ipc" or die "could not put the socket back: $!" if $name eq 'ipc';
	wait_for(sub { answer_to(DBQueue::Client->new($url{$name})) },
		'answered', "$name: a peer that left before the handshake keeps nobody out");
}

SKIP:
{
	skip 'later versions of nng do not have the fault', 1 if !$has_fault;
	like(slurp_file($node->logfile), qr/anew on "\Q$url{ipc}/, 'since the QTM listens anew');
}
wait_for(sub { answer_to($bystander) }, 'answered', 'a harmless hang-up costs nobody a connection');
unlike(slurp_file($node->logfile), qr/anew on "(?:\Q$url{calm}\E|\Q$url{tls}\E)/, 'nor a listener its place');
is(qtm_pid(), $pid, 'and the process is the same');

append_to_file("$directory/stuck", '');
$bystander->hang_up;
wait_for(sub { slurp_file($node->logfile) },
	qr/nng can no longer end connections/, 'the QTM notices that connections no longer end');
wait_for(sub { qtm_pid() =~ /^(?!$pid$)\d+/ && answer_to(DBQueue::Client->new($url{calm})) },
	'answered', 'and a new process takes over');

ok($node->stop('fast'), 'a socket that never closes does not hold up a shutdown');

done_testing();
