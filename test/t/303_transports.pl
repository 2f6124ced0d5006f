# nngcat as a listener and as a worker on each transport; TLS, ipc permissions and urls in use.
use strict;
use warnings FATAL => 'all';

use DBQueue::Client;
use DBQueue::Test qw(new_node wait_for wait_for_query);
use IO::Socket::INET;
use IPC::Run                ();
use JSON::PP                qw(decode_json encode_json);
use PostgreSQL::Test::Utils qw(append_to_file slurp_file);
use Test::More;

my $directory = PostgreSQL::Test::Utils::tempdir_short();
for my $name (qw(server stranger))
{
	IPC::Run::run(
		[
			qw(openssl req -x509 -newkey rsa:2048 -nodes -days 2 -subj /CN=127.0.0.1),
			'-keyout', "$directory/$name.key", '-out', "$directory/$name.crt"
		],
		'2>', \my $errors) or BAIL_OUT('openssl failed');
}

my $node = new_node('main', preload => 1, conf => <<~"CONF");
	dbqueue.tls_cert_file = '$directory/server.crt'
	dbqueue.tls_key_file = '$directory/server.key'
	CONF
my $secret = $node->safe_psql('postgres', <<~"SQL") =~ s/\s//gr;
	SELECT dbqueue.create_queue('q', role => 'source');
	SELECT dbqueue.create_publisher('feed', 'q', 'ipc://$directory/first', true);
	SELECT FROM dbqueue.enqueue('q', '"hello"');
	SELECT dbqueue.add_listener('feed', 'a');
	SQL

sub nngcat
{
	my ($url, $request, @options) = @_;
	IPC::Run::run([ qw(nngcat --req --raw --recv-timeout 5), @options, '--dial', $url, '--data', encode_json($request) ],
		'>', \my $reply, '2>', \my $errors);
	return $reply ? decode_json($reply) : undef;
}

sub fetch
{
	my ($url, @options) = @_;
	my $reply = nngcat($url, { op => 'fetch', listener => 'a', secret => $secret }, @options);
	return $reply && $reply->{messages}[0]{body};
}

sub move_to
{
	my ($url) = @_;
	$node->safe_psql('postgres', "SELECT dbqueue.set_option('publisher', 'feed', 'url', text '$url')");
	return $url;
}

sub free_address { return '127.0.0.1:' . PostgreSQL::Test::Cluster::get_free_port() }
sub mode_of { my ($file) = @_; return sprintf '%o', (stat "$directory/$file")[2] & oct 777 }

wait_for(sub { fetch("ipc://$directory/first") }, 'hello', 'ipc');
is(mode_of('first'), '600', 'by default the socket is for the server\'s user');
$node->safe_psql('postgres', "ALTER SYSTEM SET dbqueue.ipc_permissions = '0660'");
$node->restart;
wait_for(sub { mode_of('first') }, '660', 'dbqueue.ipc_permissions widens that');

for my $scheme (qw(tcp ws tls+tcp wss))
{
	my $url    = move_to("$scheme://" . free_address() . ($scheme =~ /ws/ ? '/feed' : ''));
	my $is_tls = $scheme =~ /tls|wss/;

	wait_for(sub { fetch($url, $is_tls ? ('--cacert', "$directory/server.crt") : ()) }, 'hello', $scheme);
	is(fetch($url, '--cacert', "$directory/stranger.crt"), undef, "$scheme: a client can tell the wrong server")
	  if $is_tls;
}

my $status = "SELECT state || ': ' || last_error FROM dbqueue.services WHERE name = 'feed'";
my $holder = IO::Socket::INET->new(LocalAddr => '127.0.0.1', Listen => 1) or BAIL_OUT("no socket: $!");
my $url    = move_to('tcp://127.0.0.1:' . $holder->sockport);
wait_for_query($node, $status, qr/^retrying: .*in use/, 'a url in use shows in the status');
close $holder;
is(DBQueue::Client->new($url, listener => 'a', secret => $secret)->ask(op => 'fetch')->{messages}[0]{body},
	'hello', 'and is served once it is free');

append_to_file("$directory/file", 'precious');
move_to("ipc://$directory/file");
wait_for_query($node, $status, qr/^retrying: .*not a socket/, 'so does a file at the path');
is(slurp_file("$directory/file"), 'precious', 'which is left alone');

$url = 'tls+tcp://' . free_address();
my $group_secret = $node->safe_psql('postgres', <<~"SQL") =~ s/\s//gr;
	SELECT dbqueue.create_queue('jobs');
	SELECT FROM dbqueue.enqueue('jobs', '"job"');
	SELECT dbqueue.create_worker_group('pool', 'jobs', '$url');
	SQL
my %worker = (worker => 'cat', secret => $group_secret);
my @trust  = ('--cacert', "$directory/server.crt");
my $job;
wait_for(sub { $job = nngcat($url, { %worker, op => 'take' }, @trust)->{messages}[0]; $job->{body} },
	'job', 'nngcat takes a job over TLS');
wait_for_query($node, "SELECT last_error FROM dbqueue.inspect('jobs')", 'worker disconnected',
	'and loses it by leaving');

done_testing();
